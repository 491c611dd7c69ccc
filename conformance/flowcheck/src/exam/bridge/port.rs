//! One end of the bridge: a port, and the connections that the bridge has made to it.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::journal::{Answer, Journal, Number};
use super::role::{Amqp10, Amqp091, Fact, Malformed, Mqtt5, Outbox, Outgoing, Role, Room, Sent};
use super::window::Asked;
use crate::exam::broker::Guest;
use crate::interrupt;
use crate::net::{Closed, Listener, Protocol};

const MAX_CONNECTIONS: usize = 64;

/// The most frames that one connection sends or receives before the others have their turn.
const FRAMES_PER_TURN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Source,
    Destination,
}

/// What an end does with the messages that are published to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conduct {
    Accept,
    /// It leaves them unanswered.
    Hold,
    /// It refuses the next one, and then accepts.
    RefuseOne,
}

/// What the experiments set, and what they see of the connections.
pub struct State {
    pub conduct: Conduct,
    pub room: Room,
    /// How many connections have been made, and how many got through their handshake.
    pub connected: u32,
    pub opened: u32,
    /// How many are there at present.
    pub present: usize,
    pub has_consumer: bool,
}

/// A [`Connections`] of any protocol.
pub trait Port {
    /// Does what can be done without waiting, and tells whether there was anything.
    fn turn(&mut self, journal: &mut Journal) -> Result<bool>;

    /// Cuts every connection without a word. Messages that had no answer are gone.
    fn hang_up(&mut self);

    fn state(&mut self) -> &mut State;
}

pub fn serve(listener: Listener, protocol: Protocol, end: End) -> Box<dyn Port> {
    match protocol {
        Protocol::Amqp10 => Box::new(Connections::<Amqp10>::new(listener, protocol, end)),
        Protocol::Amqp091 => Box::new(Connections::<Amqp091>::new(listener, protocol, end)),
        Protocol::Mqtt5 => Box::new(Connections::<Mqtt5>::new(listener, protocol, end)),
    }
}

struct Connections<R: Role> {
    listener: Listener,
    protocol: Protocol,
    end: End,
    state: State,
    all: Vec<Connection<R>>,
}

impl<R: Role> Connections<R> {
    fn new(listener: Listener, protocol: Protocol, end: End) -> Self {
        let state = State {
            conduct: Conduct::Accept,
            room: match end {
                End::Source => Room::Ample,
                End::Destination => Room::Little,
            },
            connected: 0,
            opened: 0,
            present: 0,
            has_consumer: false,
        };
        Self {
            listener,
            protocol,
            end,
            state,
            all: Vec::new(),
        }
    }

    fn serve_all(&mut self, journal: &mut Journal) -> Result<bool> {
        let mut was_busy = false;
        if let Some(socket) = self.listener.accept(Instant::now())? {
            ensure!(
                self.all.len() < MAX_CONNECTIONS,
                "the bridge has more than {MAX_CONNECTIONS} connections"
            );
            let guest = Guest::new(socket, self.protocol, "the bridge")?;
            self.all.push(Connection::new(guest));
            self.state.connected += 1;
            was_busy = true;
        }
        for mut connection in std::mem::take(&mut self.all) {
            let was_open = connection.guest.is_open();
            let served = connection.turn(self.end, &mut self.state, journal);
            self.state.opened += u32::from(!was_open && connection.guest.is_open());
            match served {
                Ok(is_busy) if !connection.outbox.hangs_up => {
                    was_busy |= is_busy;
                    self.all.push(connection);
                }
                // A broker closes that one connection. RabbitMQ's shovel sends such a frame as it
                // restarts.
                Err(error) if connection.guest.is_open() && error.is::<Malformed>() => {
                    journal.remark("broken-rule", format!("{error:#}"));
                    connection.end(self.end, journal)?;
                }
                Err(error) if !error.is::<Closed>() => return Err(error),
                _ => connection.end(self.end, journal)?,
            }
        }
        self.state.present = self.all.len();

        let asked = self
            .all
            .iter()
            .filter_map(|connection| connection.role.asked());
        if let Some(asked) = asked.reduce(Asked::and) {
            self.state.has_consumer = true;
            if self.end == End::Source {
                journal.on_asked(asked);
            }
        }
        Ok(was_busy)
    }
}

impl<R: Role> Port for Connections<R> {
    fn turn(&mut self, journal: &mut Journal) -> Result<bool> {
        interrupt::check()?;
        self.serve_all(journal).context(match self.end {
            End::Source => "at the source",
            End::Destination => "at the destination",
        })
    }

    fn hang_up(&mut self) {
        self.all.clear();
        self.state.present = 0;
    }

    fn state(&mut self) -> &mut State {
        &mut self.state
    }
}

struct Connection<R: Role> {
    guest: Guest,
    role: R,
    outbox: Outbox<R::Receipt>,
    /// The publishes that have had no answer, oldest first, each with the messages in it.
    unanswered: VecDeque<(Vec<Number>, Option<R::Receipt>)>,
}

impl<R: Role> Connection<R> {
    fn new(guest: Guest) -> Self {
        Self {
            guest,
            role: R::default(),
            outbox: Outbox::default(),
            unanswered: VecDeque::new(),
        }
    }

    fn turn(&mut self, end: End, state: &mut State, journal: &mut Journal) -> Result<bool> {
        let heard = self.listen(end, journal);
        // What came just before a close is answered too, or it would seem to have been lost.
        self.answer(&mut state.conduct, journal);
        let has_heard = heard?;
        if self.guest.is_open() && !self.outbox.hangs_up {
            self.role.make_room(state.room, &mut self.outbox)?;
            self.role.flush(&mut self.outbox)?;
            self.deliver(end, journal)?;
            self.role.flush(&mut self.outbox)?;
        }
        self.take_facts(end, journal)?;
        let bytes = std::mem::take(&mut self.outbox.bytes);
        if !bytes.is_empty() {
            self.guest.send(&bytes)?;
        }
        Ok(has_heard || !bytes.is_empty())
    }

    fn listen(&mut self, end: End, journal: &mut Journal) -> Result<bool> {
        for count in 0..FRAMES_PER_TURN {
            let Some(exchange) = self.guest.receive_unanswered(Instant::now())? else {
                return Ok(count > 0);
            };
            self.role.on_frame(&exchange.frame, &mut self.outbox)?;
            for answer in &exchange.answers {
                self.role.send_answer(answer, &mut self.outbox)?;
            }
            // A client that sends several requests at once must get the answers in that order.
            self.role.flush(&mut self.outbox)?;
            self.take_facts(end, journal)?;
            if self.outbox.hangs_up {
                break;
            }
        }
        Ok(true)
    }

    fn end(mut self, end: End, journal: &mut Journal) -> Result<()> {
        // A broker keeps what needed no answer, however soon the publisher leaves.
        for (numbers, _) in self
            .unanswered
            .iter()
            .filter(|(_, receipt)| receipt.is_none())
        {
            for &number in numbers {
                journal.on_answer(number, Answer::Accept, false);
            }
        }
        self.role.disconnect(&mut self.outbox);
        self.take_facts(end, journal)
    }

    fn take_facts(&mut self, end: End, journal: &mut Journal) -> Result<()> {
        for fact in self.outbox.facts.drain(..) {
            match fact {
                Fact::Parted(number, parting) => journal.on_parting(number, parting),
                Fact::Published(body, receipt) => {
                    journal.on_publish()?;
                    let mut numbers = journal.numbers_in(&body);
                    if end == End::Source {
                        numbers
                            .drain(..)
                            .for_each(|number| journal.on_parked(number));
                    } else if numbers.is_empty() {
                        journal.strangers = journal.strangers.saturating_add(1);
                    }
                    journal.has_unanswerable |= receipt.is_none() && !numbers.is_empty();
                    numbers.sort_unstable();
                    numbers.dedup();
                    numbers
                        .iter()
                        .for_each(|number| journal.on_forwarded(*number));
                    self.unanswered.push_back((numbers, receipt));
                }
                Fact::Overrun(words) if end == End::Destination => journal.on_overrun(words),
                Fact::Overrun(words) | Fact::BrokenRule(words) => {
                    journal.remark("broken-rule", words);
                }
                Fact::Remark(kind, words) => journal.remark(kind, words.to_owned()),
                Fact::IllegalWindow(asked) if end == End::Source => journal.on_asked(asked),
                Fact::IllegalWindow(asked) => {
                    let asked = asked.describe();
                    journal.remark("broken-rule", format!("it connected with {asked}"));
                }
            }
        }
        Ok(())
    }

    /// Answers in order. A message of the bridge's own, such as its status, is always accepted.
    fn answer(&mut self, conduct: &mut Conduct, journal: &mut Journal) {
        while let Some((numbers, receipt)) = self.unanswered.front() {
            let answer = match conduct {
                _ if numbers.is_empty() => Answer::Accept,
                Conduct::Hold => break,
                Conduct::RefuseOne if receipt.is_some_and(R::can_refuse) => {
                    *conduct = Conduct::Accept;
                    Answer::Refuse
                }
                _ => Answer::Accept,
            };
            // Its link or channel may have closed meanwhile, which discards the message.
            let is_there = receipt.is_none_or(|it| self.role.settle(it, answer, &mut self.outbox));
            for &number in numbers.iter().filter(|_| is_there) {
                journal.on_answer(number, answer, receipt.is_some());
            }
            self.unanswered.pop_front();
        }
    }

    fn deliver(&mut self, end: End, journal: &mut Journal) -> Result<()> {
        for _ in 0..FRAMES_PER_TURN {
            let Some(number) = journal.next().filter(|_| end == End::Source) else {
                return self.role.run_dry(&mut self.outbox);
            };
            let message = Outgoing {
                number,
                body: journal.body(number),
                is_again: number < journal.taken(),
            };
            match self.role.deliver(&message, &mut self.outbox)? {
                Some(sent) => journal.on_taken(sent == Sent::AwaitsAcknowledgement),
                None => break,
            }
        }
        Ok(())
    }
}
