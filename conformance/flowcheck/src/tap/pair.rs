//! Forwards bytes between a client and the broker, and says what passed.
//!
//! Each direction holds at most one read. Until the other side has taken all of it, no more is
//! read, so back-pressure passes through. The directions are independent: either can be stuck or
//! closed while the other runs.

use std::io::{self, ErrorKind, Read, Write};

use super::socket::Socket;
use crate::capture::{End, Signal};

/// How many reads one direction gets before the other connections have their turn.
const READS_PER_TURN: usize = 4;

pub enum Seen<'a> {
    Data(End, &'a [u8]),
    Signal(End, Signal),
    /// TLS with the broker failed after its handshake.
    Fault(io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing can move until a socket is ready.
    Waiting,
    /// Its turn ended with more to do.
    Busy,
    Closed,
}

/// A socket, and the bytes on their way out of it to the other.
struct Half {
    socket: Socket,
    /// Sockets report only changes, so this holds until a read would block.
    readable: bool,
    /// Read from this socket, and not yet taken by the other.
    pending: Vec<u8>,
    /// A read has met the end.
    ended: bool,
    /// The other side has been told of that end, or is past telling.
    forwarded_end: bool,
    /// A write to this socket is waiting.
    full: bool,
    /// It was reset, so what is meant for it is dropped.
    broken: bool,
}

/// The client's half first.
pub struct Pair([Half; 2]);

impl Pair {
    pub fn new(client: Socket, broker: Socket) -> Self {
        Self([client, broker].map(|socket| Half {
            socket,
            readable: true,
            pending: Vec::new(),
            ended: false,
            forwarded_end: false,
            full: false,
            broken: false,
        }))
    }

    /// Notes what a socket has reported. A reset is told at once, even if bytes from that side
    /// still wait for a peer that is not reading.
    pub fn wake(&mut self, end: End, event: &mio::event::Event, see: &mut impl FnMut(Seen<'_>)) {
        let half = &mut self.0[end.index()];
        half.readable |= event.is_readable() || event.is_read_closed() || event.is_error();
        if event.is_error() && !half.pending.is_empty() {
            half.break_off(end, see);
        }
    }

    pub fn run(&mut self, buffer: &mut [u8], see: &mut impl FnMut(Seen<'_>)) -> Progress {
        let [client, broker] = &mut self.0;
        let busy = forward(End::Client, client, broker, buffer, see)
            | forward(End::Server, broker, client, buffer, see);
        let is_gone = |half: &Half| half.broken && half.forwarded_end;
        if client.forwarded_end && broker.forwarded_end || is_gone(client) || is_gone(broker) {
            Progress::Closed
        } else if busy {
            Progress::Busy
        } else {
            Progress::Waiting
        }
    }
}

/// Moves what can move in one direction. True if there may be more.
fn forward(
    from: End,
    source: &mut Half,
    sink: &mut Half,
    buffer: &mut [u8],
    see: &mut impl FnMut(Seen<'_>),
) -> bool {
    if source.forwarded_end {
        return false;
    }
    let taken = sink.take(&source.pending, from.peer(), see);
    source.pending.drain(..taken);
    if source.pending.is_empty() {
        source.pending.shrink_to_fit();
    }
    for _ in 0..READS_PER_TURN {
        if sink.full {
            return false;
        }
        if source.ended {
            let told = sink.socket.shut_down();
            source.forwarded_end = !told.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            return false;
        }
        if !source.readable {
            return false;
        }
        match source.socket.read(buffer) {
            Ok(0) => {
                source.ended = true;
                if !source.broken {
                    see(Seen::Signal(from, Signal::Fin));
                }
            }
            Ok(len) => {
                // The bytes go on before they are judged, so that judging adds no delay. What
                // the write shows is told after them.
                let mut signals = Vec::new();
                let taken = sink.take(&buffer[..len], from.peer(), &mut |seen| {
                    if let Seen::Signal(end, signal) = seen {
                        signals.push(Seen::Signal(end, signal));
                    }
                });
                source.pending.extend_from_slice(&buffer[taken..len]);
                see(Seen::Data(from, &buffer[..len]));
                signals.into_iter().for_each(&mut *see);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => source.readable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                if error.kind() == ErrorKind::InvalidData {
                    see(Seen::Fault(error));
                }
                source.ended = true;
                source.break_off(from, see);
            }
        }
    }
    true
}

impl Half {
    /// Writes as much as the socket takes, and returns how much that was.
    fn take(&mut self, bytes: &[u8], end: End, see: &mut impl FnMut(Seen<'_>)) -> usize {
        let mut rest = bytes;
        let mut write = || {
            while !rest.is_empty() {
                rest = &rest[self.socket.write(rest)?..];
            }
            self.socket.flush()
        };
        let result = if self.broken { Ok(()) } else { write() };
        let full = (result.as_ref()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if result.is_err() && !full {
            self.break_off(end, see);
        }
        if self.broken {
            self.full = false;
            return bytes.len();
        }
        // A side that took something has read something, even if it is full again.
        let opened = self.full && (!full || rest.len() < bytes.len());
        if opened {
            see(Seen::Signal(end, Signal::WindowOpen));
        }
        if full && (opened || !self.full) {
            see(Seen::Signal(end, Signal::WindowShut));
        }
        self.full = full;
        bytes.len() - rest.len()
    }

    fn break_off(&mut self, end: End, see: &mut impl FnMut(Seen<'_>)) {
        if !std::mem::replace(&mut self.broken, true) {
            see(Seen::Signal(end, Signal::Reset));
        }
    }
}
