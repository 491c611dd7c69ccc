//! Turns a packet capture into the byte streams of its TCP connections.
//!
//! This module knows nothing of messaging, and nothing of the rest of the crate.

mod connection;
mod file;
mod link;
mod tcp;

use std::{collections::BTreeSet, io::Read, net::SocketAddr, time::Duration};

pub use file::{Ending, Error};
pub use tcp::{MAX_CONNECTIONS, MAX_HELD_BYTES};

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

/// The two ends of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoints {
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// Without the TCP handshake, the ends are told apart by their ports.
    pub guessed: bool,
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
    /// Nothing more will come. `at` is the first FIN or RST, or else the last packet read.
    /// `cut_off` says that the file broke off while the connection was open.
    fn close(&mut self, stream: Self::Stream, at: Position, cut_off: bool);
}

/// What a capture held, apart from its streams.
#[derive(Debug, Default)]
pub struct Summary {
    pub packets: u64,
    /// The earliest and latest timestamps.
    pub period: Option<(Duration, Duration)>,
    /// Packets that the snap length cut short.
    pub snapped: u64,
    /// Link-layer types whose packets were passed over.
    pub unknown_links: BTreeSet<i32>,
    /// Times that [`MAX_HELD_BYTES`] ended the wait for a missing segment.
    pub waits_abandoned: u64,
    /// Connections closed early to stay within [`MAX_CONNECTIONS`].
    pub evicted: u64,
    pub ending: Ending,
}

/// Reads a pcap or pcapng file, gzipped or not, to its end.
///
/// A file that is cut off or damaged part of the way is read up to there: see [`Summary::ending`].
pub fn read(input: impl Read, sink: &mut impl Sink) -> Result<Summary, Error> {
    let mut summary = Summary::default();
    let mut table = tcp::Table::new(sink);
    let mut last = Position::default();
    summary.ending = file::for_each_packet(input, |packet| {
        last = Position {
            time: packet.at.time.max(last.time),
            ..packet.at
        };
        summary.count(&packet);
        match link::segment(&packet) {
            Ok(Some(segment)) => table.add(&segment),
            Ok(None) => {}
            Err(link::UnknownLink) => {
                summary.unknown_links.insert(packet.link.0);
            }
        }
    })?;
    table.finish(last, &mut summary);
    Ok(summary)
}

impl Summary {
    fn count(&mut self, packet: &file::Packet<'_>) {
        self.packets = packet.at.packet;
        self.snapped += u64::from(packet.snapped > 0);
        if let Some(time) = packet.at.time {
            let (first, last) = self.period.unwrap_or((time, time));
            self.period = Some((first.min(time), last.max(time)));
        }
    }
}
