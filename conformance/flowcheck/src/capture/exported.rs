//! Wireshark's exported PDUs (link type 252), which is how decrypted TLS reaches us.
//!
//! A PDU has addresses and bytes but no sequence number, so each is given one here and then goes
//! the way of any TCP segment.
//!
//! What is exported is each buffer that Wireshark handed to a dissector. With the `data` dissector
//! that is every byte once. With `amqp` or `mqtt`, a frame that spans TLS records is exported
//! twice: first its beginning, at the end of one PDU, and then the whole of it. Such a repeat gets
//! the number that its beginning had, and reassembly drops the overlap.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
};

use pcap_parser::data::parse_many_exported_tlv;

use super::{
    packet::{Packet, Segment, Skipped},
    sink::Position,
};

// Tags, from Wireshark's exported_pdu_tlvs.h. Each destination's is one more than the source's.
const DISSECTOR: u16 = 12;
const IPV4_SOURCE: u16 = 20;
const IPV6_SOURCE: u16 = 22;
const PORT_TYPE: u16 = 24;
const SOURCE_PORT: u16 = 25;
const TCP: &[u8] = &[0, 0, 0, 2];

const MAX_DIRECTIONS: usize = 500_000;
/// How much of an unfinished frame is kept, to know it again.
const REMEMBERED_BYTES: usize = 32;
/// A jump in the numbers that reassembly takes for another connection.
const NEW_CONNECTION: u32 = 1 << 30;

#[derive(Default)]
pub struct Numbering {
    directions: HashMap<(SocketAddr, SocketAddr), Direction>,
}

#[derive(Default)]
struct Direction {
    next: u32,
    started: bool,
    /// How much the latest PDU had of a frame that it left unfinished, and how that began.
    unfinished: (usize, Box<[u8]>),
}

impl Numbering {
    pub fn segment<'a>(
        &mut self,
        packet: &Packet<'a>,
        at: Position,
    ) -> Result<Segment<'a>, Skipped> {
        let (payload, tags) = parse_many_exported_tlv(packet.data).or(Err(Skipped::Undecodable))?;
        let tag = |wanted| tags.iter().find(|tag| tag.t == wanted).map(|tag| tag.v);
        let address = |end: u16| {
            let v4 = tag(IPV4_SOURCE + end).and_then(<[u8]>::first_chunk::<4>);
            let v6 = tag(IPV6_SOURCE + end).and_then(<[u8]>::first_chunk::<16>);
            let ip = v4
                .copied()
                .map(IpAddr::from)
                .or(v6.copied().map(IpAddr::from))?;
            let port = u16::from_be_bytes(*tag(SOURCE_PORT + end)?.last_chunk()?);
            Some(SocketAddr::new(ip, port))
        };
        let (Some(source), Some(destination), TCP) =
            (address(0), address(1), tag(PORT_TYPE).unwrap_or(TCP))
        else {
            return Err(Skipped::Wrapping("exported PDUs without TCP addresses"));
        };
        let key = (source, destination);
        if self.directions.len() >= MAX_DIRECTIONS && !self.directions.contains_key(&key) {
            return Err(Skipped::Wrapping(
                "exported PDUs beyond the limit of 250,000 connections",
            ));
        }
        if opens_connection(payload) && self.directions.get(&key).is_some_and(|own| own.started) {
            for key in [key, (destination, source)] {
                let direction = self.directions.entry(key).or_default();
                *direction = Direction {
                    next: direction.next.wrapping_add(NEW_CONNECTION),
                    ..Direction::default()
                };
            }
        }
        let dissector = tag(DISSECTOR).unwrap_or_default();
        let direction = self.directions.entry(key).or_default();
        Ok(Segment {
            at,
            source,
            destination,
            seq: direction.number(payload, packet.snapped, dissector),
            ack: None,
            syn: false,
            fin: false,
            rst: false,
            shut: false,
            payload,
            missing: packet.snapped,
        })
    }
}

impl Direction {
    fn number(&mut self, payload: &[u8], missing: usize, dissector: &[u8]) -> u32 {
        let wrapped = |len: usize| u32::try_from(len).unwrap_or(u32::MAX);
        let (len, beginning) = &self.unfinished;
        let repeats = payload.len() > *len && payload.starts_with(beginning);
        let seq = self
            .next
            .wrapping_sub(if repeats { wrapped(*len) } else { 0 });
        self.next = seq.wrapping_add(wrapped(payload.len().saturating_add(missing)));
        let rest = unfinished(payload, dissector);
        self.unfinished = (rest.len(), rest[..rest.len().min(REMEMBERED_BYTES)].into());
        self.started = true;
        seq
    }
}

/// The part of a frame that a PDU ends with, as the dissector would see it.
fn unfinished<'a>(mut pdu: &'a [u8], dissector: &[u8]) -> &'a [u8] {
    let frame_len = match dissector {
        [b'a', b'm', b'q', b'p', ..] => amqp_len,
        [b'm', b'q', b't', b't', ..] => mqtt_len,
        _ => return &[],
    };
    while let Some(rest) = frame_len(pdu).and_then(|len| pdu.get(len..)) {
        pdu = rest;
    }
    pdu
}

fn amqp_len(bytes: &[u8]) -> Option<usize> {
    let len = match *bytes {
        [b'A', b'M', b'Q', b'P', ..] => 8,
        // 0-9-1 begins with the frame's type, and 1.0 with a length.
        [1..=8, _, _, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]).saturating_add(8),
        [0, b, c, d, ..] => u32::from_be_bytes([0, b, c, d]).max(8),
        _ => return None,
    };
    Some(len as usize)
}

fn mqtt_len(bytes: &[u8]) -> Option<usize> {
    let last = bytes
        .iter()
        .skip(1)
        .take(4)
        .position(|&digit| digit < 0x80)?
        + 1;
    let digits = bytes[1..=last].iter().rev();
    Some(last + 1 + digits.fold(0, |len, digit| len << 7 | usize::from(digit & 0x7f)))
}

/// Whether these are bytes that only ever start a connection. An export has no SYN to show that
/// a port was used again.
fn opens_connection(pdu: &[u8]) -> bool {
    let connect = || pdu.windows(6).take(6).any(|name| name == b"\0\x04MQTT");
    matches!(
        pdu,
        b"AMQP\0\0\x09\x01" | [b'A', b'M', b'Q', b'P', 3, 1, 0, 0, ..]
    ) || pdu.first() == Some(&0x10) && connect()
}
