//! Bytes to packets.

use super::{
    DecodeError, DecodeErrorKind as Kind, Decoded, MaxSize, Packet, PacketType, body,
    error::Fault,
    field::Field,
    header::{Header, Stop},
    primitive::{length, varint},
    sink::sum,
};
use crate::{Ack, PacketId};

/// Reads the packet at the start of `input`.
///
/// # Errors
///
/// The packet is above `max`, is not MQTT 5, is malformed or holds a protocol error. To go on
/// past it, take its length from [`decode_outline`](super::decode_outline).
#[inline]
pub fn decode(input: &[u8], max: MaxSize) -> Result<Decoded<Packet<'_>>, DecodeError> {
    if let Some(ack) = bare_ack(input, max) {
        return Ok(Decoded::Complete {
            value: Packet::Ack(ack),
            used: 4,
        });
    }
    match input
        .first()
        .and_then(|byte| PacketType::of_first_byte(*byte))
    {
        Some(PacketType::Publish) => publish(input, max),
        _ => any_packet(input, max),
    }
}

/// What [`any_packet`] does for a PUBLISH, without the cost of providing for the others.
fn publish(input: &[u8], max: MaxSize) -> Result<Decoded<Packet<'_>>, DecodeError> {
    match Header::read(input, max).and_then(|header| Ok((header, header.body()?))) {
        Ok((header, body)) => Ok(Decoded::Complete {
            value: Packet::Publish(body::publish(&header, body)?),
            used: sum([header.len, body.len()]),
        }),
        Err(stop) => stop.into_result(),
    }
}

/// An acknowledgement in its shortest form (3.4.2.1), as half of all packets are.
#[inline]
fn bare_ack(input: &[u8], max: MaxSize) -> Option<Ack<'static>> {
    let (&[first_byte, 2, high, low, ..], MaxSize(4..)) = (input, max) else {
        return None;
    };
    let packet_type =
        PacketType::of_first_byte(first_byte).filter(|it| it.first_byte() == first_byte)?;
    Some(Ack::new(
        packet_type.ack_kind()?,
        PacketId::from_wire(u16::from_be_bytes([high, low]))?,
    ))
}

fn any_packet(input: &[u8], max: MaxSize) -> Result<Decoded<Packet<'_>>, DecodeError> {
    let whole = Header::read_strictly(input, max).and_then(|header| Ok((header, header.body()?)));
    match whole {
        Ok((header, body)) => {
            let used = sum([header.len, body.len()]);
            body::packet(&header, body, |value| Decoded::Complete { value, used })
        }
        Err(stop) => stop.into_result(),
    }
}

/// A packet without the payload of a PUBLISH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Head<'a> {
    /// The packet. A PUBLISH has an empty payload here, and any other packet is whole.
    pub packet: Packet<'a>,
    /// How many bytes of payload follow the bytes used.
    pub remaining: usize,
}

/// Like [`decode`], but stops before the payload of a PUBLISH, so that a large message need not
/// be buffered.
///
/// # Errors
///
/// As for [`decode`]. `max` still applies to the whole packet.
#[inline]
pub fn decode_head(input: &[u8], max: MaxSize) -> Result<Decoded<Head<'_>>, DecodeError> {
    let head =
        Header::read_strictly(input, max).and_then(|header| Ok((header, before_payload(&header)?)));
    match head {
        Ok((header, body)) => {
            let used = sum([header.len, body.len()]);
            let remaining = header.body_len.saturating_sub(body.len());
            body::packet(&header, body, |packet| Decoded::Complete {
                value: Head { packet, remaining },
                used,
            })
        }
        Err(stop) => stop.into_result(),
    }
}

#[inline]
fn before_payload<'a>(header: &Header<'a>) -> Result<&'a [u8], Stop> {
    if header.packet_type != PacketType::Publish {
        return header.body();
    }
    let start = header.publish_start()?.len();
    let arrived = header.body_start(header.rest.len())?;
    match varint(Field::Properties, arrived.get(start..).unwrap_or_default()).map_err(Fault::from) {
        Ok((rest, len)) => {
            header.body_start(sum([arrived.len().saturating_sub(rest.len()), length(len)]))
        }
        // Asks for one more byte. If the packet has none, parsing it names the field at fault.
        Err(Fault(_, Kind::Truncated)) => header.body_start(sum([arrived.len(), 1])),
        // Parsing names the first fault, which may lie before this one.
        Err(_) => Ok(arrived),
    }
}
