//! What a capture's connections are handed to.

use std::{net::SocketAddr, time::Duration};

/// Where in the capture something was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The packet's number as Wireshark shows it, from 1.
    pub packet: u64,
    /// Since the Unix epoch. A few kinds of record carry no time.
    pub time: Option<Duration>,
}

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Client,
    Server,
}

impl End {
    pub fn peer(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    /// Its place in a pair that has the client first.
    pub fn index(self) -> usize {
        usize::from(self == Self::Server)
    }
}

/// The two ends of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoints {
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// Without the TCP handshake, the ends are told apart by their ports.
    pub guessed: bool,
}

/// What TCP itself shows about one end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// It advertises a window of zero, so it is not reading.
    WindowShut,
    WindowOpen,
    Fin,
    Reset,
    /// The shortest time so far from the point of capture to this end and back.
    RoundTrip(Duration),
}

/// Why nothing more will come on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    /// The connection or the capture ended.
    Ended,
    /// The file broke off while the connection was open.
    CutOff,
    /// It made room for others. If it speaks again it is opened again, with its ends guessed.
    Evicted,
}

/// Receives each connection's bytes once and in order.
///
/// The two directions are interleaved causally, whatever the order of the file: a segment comes
/// after every byte, seen or lost, that its TCP header acknowledges.
pub trait Sink {
    /// What the sink keeps for one connection.
    type Stream;

    /// A connection has its first bytes.
    fn open(&mut self, endpoints: Endpoints, first_packet: u64) -> Self::Stream;
    /// The next bytes from one end.
    fn data(&mut self, stream: &mut Self::Stream, from: End, bytes: &[u8], at: Position);
    /// The next `len` bytes from one end are not in the capture.
    fn gap(&mut self, stream: &mut Self::Stream, from: End, len: u64, at: Position);
    /// A signal, after the bytes of the packets before it.
    fn signal(&mut self, stream: &mut Self::Stream, from: End, signal: Signal, at: Position);
    /// Nothing more will come. `at` is the first FIN or RST, or else the end of the capture.
    fn close(&mut self, stream: Self::Stream, at: Position, closing: Closing);
}
