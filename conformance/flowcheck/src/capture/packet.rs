//! A packet as a file holds it, and the TCP segment inside.

use std::{fmt, net::SocketAddr, time::Duration};

use pcap_parser::Linktype;

use super::sink::Position;

/// One record of a capture file.
pub enum Record<'a> {
    Packet(Packet<'a>),
    /// Another pcapng section begins.
    Section,
    /// The header of another capture, as `cat` leaves it. What follows is read on.
    Joined,
    /// When the capture stopped, in each unit that the writer may have meant.
    Stopped([Option<Duration>; 2]),
    Other,
}

pub struct Packet<'a> {
    pub time: Option<Duration>,
    pub link: Linktype,
    pub data: &'a [u8],
    /// How many bytes the snap length took off the end.
    pub snapped: usize,
}

impl<'a> Packet<'a> {
    pub fn new(link: Linktype, time: Option<Duration>, data: &'a [u8], wire_len: u32) -> Self {
        Self {
            time,
            link,
            data,
            snapped: (wire_len as usize).saturating_sub(data.len()),
        }
    }
}

pub struct Segment<'a> {
    pub at: Position,
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub seq: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    /// Its sender advertises a window of zero.
    pub shut: bool,
    pub payload: &'a [u8],
    /// Payload that was on the wire but is not in the file.
    pub missing: usize,
}

/// Why a packet gave no TCP segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skipped {
    /// A link-layer type that is not read.
    Link(i32),
    /// A wrapping that is not read, and that may well hold TCP.
    Wrapping(&'static str),
    /// Something that is not known to hold TCP.
    Udp,
    IpProtocol(u8),
    EtherType(u16),
    /// Too short or too broken to tell.
    Undecodable,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Link(link) => write!(f, "link-layer type {link}"),
            Self::Wrapping(name) => f.write_str(name),
            Self::Udp => f.write_str("UDP"),
            Self::IpProtocol(number) => match etherparse::IpNumber(number).keyword_str() {
                Some(name) => f.write_str(name),
                None => write!(f, "IP protocol {number}"),
            },
            Self::EtherType(0x0806) => f.write_str("ARP"),
            Self::EtherType(number) => write!(f, "Ethernet type {number:#06x}"),
            Self::Undecodable => f.write_str("headers that cannot be decoded"),
        }
    }
}
