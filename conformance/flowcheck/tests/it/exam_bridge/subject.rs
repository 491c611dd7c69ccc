//! A small bridge, with a fault of choice.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use bytes::BytesMut;

use super::legs::{self, Heard, Leg, Parting, Use};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Sound,
    /// It takes this long over each publish.
    Slow(Duration),
    /// It publishes nothing until it has four messages.
    Batches,
    RejectsWhatIsRefused,
    DoesNotReconnect,
    /// It asks the destination for no answer, and acknowledges as it publishes.
    AcknowledgesOnPublish,
    TakesWithoutAcknowledgement,
    AcknowledgesWhatIsRefused,
    NeverAcknowledges,
    IgnoresTheWindow,
    /// Once the destination has had no room, it sends nothing more.
    MissesRoomThatReturns,
    RejectsOnADrop,
    RewritesBodies,
    RepeatsItself,
    LeavesAtOnce,
}

struct Connection {
    leg: Box<dyn Leg>,
    socket: TcpStream,
    buffer: BytesMut,
}

impl Connection {
    fn open(url: &str, purpose: Use) -> Option<Self> {
        let (leg, socket) = legs::connect(url, purpose)?;
        let buffer = BytesMut::new();
        Some(Self {
            leg,
            socket,
            buffer,
        })
    }

    /// What has come, or `None` once the connection has closed.
    fn listen(&mut self) -> Option<Vec<Heard>> {
        let mut chunk = [0; 16 * 1024];
        self.socket.set_nonblocking(true).ok()?;
        match self.socket.read(&mut chunk) {
            Ok(length @ 1..) => self.buffer.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return None,
        }
        self.socket.set_nonblocking(false).ok()?;
        let mut heard = Vec::new();
        while let Some(frame) = self.leg.split(&mut self.buffer) {
            heard.extend(self.leg.hear(&frame));
        }
        Some(heard)
    }

    fn settle(&mut self, id: u64, parting: Parting) {
        let _ = self.socket.write_all(&self.leg.settle(id, parting));
    }
}

/// Runs until the source closes.
pub fn run(urls: &[String; 2], window: u16, habit: Habit) -> Option<()> {
    let acknowledges = habit != Habit::TakesWithoutAcknowledgement;
    let is_answered = acknowledges && habit != Habit::AcknowledgesOnPublish;
    let mut source = Connection::open(
        &urls[0],
        Use::Consume {
            window,
            acknowledges,
        },
    )?;
    let reconnect = || Connection::open(&urls[1], Use::Publish { is_answered });
    let mut destination = reconnect()?;
    // Each message as its id at the source and its body, and once sent its id at the destination.
    let mut waiting = VecDeque::<(u64, Vec<u8>)>::new();
    let mut sent = Vec::<(u64, (u64, Vec<u8>))>::new();
    let mut is_stuck = false;
    loop {
        sleep(Duration::from_millis(1));
        for heard in source.listen()? {
            match heard {
                Heard::Message(..) if habit == Habit::LeavesAtOnce => return None,
                Heard::Message(id, body) => waiting.push_back((id, body)),
                Heard::Answer(..) => {}
            }
        }
        let Some(answers) = destination.listen() else {
            for (_, message) in sent.drain(..).rev() {
                match habit {
                    Habit::RejectsOnADrop => source.settle(message.0, Parting::Reject),
                    _ => waiting.push_front(message),
                }
            }
            if habit == Habit::DoesNotReconnect {
                loop {
                    sleep(Duration::from_millis(10));
                    source.listen()?;
                }
            }
            destination = reconnect()?;
            continue;
        };
        for heard in answers {
            let Heard::Answer(id, is_accepted) = heard else {
                continue;
            };
            let (_, message) = sent.remove(sent.iter().position(|(sent, _)| *sent == id)?);
            match (habit, is_accepted) {
                (Habit::NeverAcknowledges, _) => {}
                (_, true) | (Habit::AcknowledgesWhatIsRefused, _) => {
                    source.settle(message.0, Parting::Acknowledge);
                }
                (Habit::RejectsWhatIsRefused, _) => source.settle(message.0, Parting::Reject),
                _ => waiting.push_front(message),
            }
        }
        let is_filling = habit == Habit::Batches && waiting.len() < 4 && sent.is_empty();
        while let Some(has_room) = destination.leg.has_room().filter(|_| !is_filling) {
            is_stuck |= !has_room && habit == Habit::MissesRoomThatReturns;
            if is_stuck || !has_room && habit != Habit::IgnoresTheWindow {
                break;
            }
            let Some(message) = waiting.pop_front() else {
                break;
            };
            let (mut body, mut copies) = (message.1.as_slice(), 1);
            match habit {
                Habit::Slow(pause) => sleep(pause),
                Habit::RewritesBodies => body = b"other",
                Habit::RepeatsItself => copies = usize::MAX,
                Habit::AcknowledgesOnPublish => source.settle(message.0, Parting::Acknowledge),
                _ => {}
            }
            let mut id = 0;
            for _ in 0..copies {
                let frames;
                (id, frames) = destination.leg.publish(body);
                if destination.socket.write_all(&frames).is_err() {
                    break;
                }
            }
            if is_answered {
                sent.push((id, message));
            }
        }
    }
}
