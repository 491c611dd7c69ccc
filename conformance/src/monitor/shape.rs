//! Says whether some bytes have the shape of a frame's beginning, for each protocol.
//!
//! A probe is stricter than a decoder. It may turn down a lawful but unusual frame, since the
//! search in `resync` then takes the next one, and what it accepts is only a candidate.

use amqp091_qos::wire::{self as wire091, MethodId};
use mqtt5_flow::wire::{self as mqtt, PacketType};

use super::options::Side;

/// Says whether a frame could start here. It must answer within a few hundred bytes.
pub(super) type Probe = fn(&[u8]) -> Shape;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    No,
    TooShort,
    Frame(Sighting),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub len: usize,
    /// Whether other data is very unlikely to look like this.
    pub distinctive: bool,
    /// The only side that sends such a frame.
    pub author: Option<Side>,
    pub stake: Stake,
}

/// What is risked by believing a frame that is really part of a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stake {
    /// Ordinary data does not take this shape, or the frame can count against nobody.
    Low,
    /// An MQTT PUBLISH. A digit and a string with a 16-bit length make one, and it would count
    /// against its sender's quota for ever.
    Delivery,
    /// An MQTT CONNECT or CONNACK, whose limit outlasts any later loss.
    Handshake,
}

const fn frame(len: usize, distinctive: bool, author: Option<Side>) -> Shape {
    staked(Stake::Low, len, distinctive, author)
}

const fn staked(stake: Stake, len: usize, distinctive: bool, author: Option<Side>) -> Shape {
    Shape::Frame(Sighting {
        len,
        distinctive,
        author,
        stake,
    })
}

/// An AMQP 1.0 frame header without an extension, then a performative's descriptor (2.3).
pub(super) fn amqp10(input: &[u8]) -> Shape {
    let (size, body) = match *input {
        [b'A', b'M', b'Q', b'P', 0 | 3, 1, 0, 0, ..] => return frame(8, true, None),
        [0, 0, 0, 8, 2, 0, 0, 0, ..] => return frame(8, false, None),
        [a, b, c, d, 2, 0 | 1, _, _, ref body @ ..] => (u32::from_be_bytes([a, b, c, d]), body),
        [_, _, _, _, _, _, _, _, ..] => return Shape::No,
        _ => return Shape::TooShort,
    };
    let code = match *body {
        [0, 0x53, code, 0x45 | 0xc0 | 0xd0, ..]
        | [0, 0x80, 0, 0, 0, 0, 0, 0, 0, code, 0x45 | 0xc0 | 0xd0, ..] => code,
        [0, 0xa3, _, b'a', b'm', b'q', b'p', b':', ..] => 0x10,
        [] | [0, ..] if body.len() < 11 => return Shape::TooShort,
        _ => return Shape::No,
    };
    let author = match code {
        0x10..=0x18 => None,
        0x40 | 0x42 | 0x44 => Some(Side::Server),
        0x41 | 0x43 => Some(Side::Client),
        _ => return Shape::No,
    };
    match usize::try_from(size) {
        Ok(len @ 12..) => frame(len, true, author),
        _ => Shape::No,
    }
}

/// An AMQP 0-9-1 frame header, then a known method or the frame's end byte (4.2.3).
pub(super) fn amqp091(input: &[u8]) -> Shape {
    let (kind, size, payload) = match *input {
        _ if input.starts_with(&wire091::PROTOCOL_HEADER) => {
            return frame(8, true, Some(Side::Client));
        }
        [8, 0, 0, 0, 0, 0, 0, 0xce, ..] => return frame(8, false, None),
        [kind @ 1..=3, _, _, 0, a, b, c, ref payload @ ..] => {
            (kind, u32::from_be_bytes([0, a, b, c]), payload)
        }
        [1..=3 | 8 | b'A', ..] if input.len() < 8 => return Shape::TooShort,
        _ => return Shape::No,
    };
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    let len = size.saturating_add(8);
    match (kind, payload) {
        _ if payload.get(size).is_some_and(|&end| end != 0xce) => Shape::No,
        (1, &[0, class, 0, method, ..]) => {
            let id = MethodId::new(class.into(), method.into());
            id.name()
                .map_or(Shape::No, |name| frame(len, true, author(name)))
        }
        (2, [0, 60, 0, 0, ..]) | (3, _) => frame(len, false, None),
        (_, [_, _, _, _, ..]) => Shape::No,
        _ => Shape::TooShort,
    }
}

/// The side that sends a method, for the common ones that only one side sends.
fn author(name: &str) -> Option<Side> {
    match name {
        "connection.start-ok"
        | "channel.open"
        | "queue.declare"
        | "basic.qos"
        | "basic.consume"
        | "basic.publish"
        | "basic.get"
        | "basic.reject" => Some(Side::Client),
        "connection.start" | "channel.open-ok" | "queue.declare-ok" | "basic.qos-ok"
        | "basic.consume-ok" | "basic.deliver" | "basic.get-ok" | "basic.get-empty" => {
            Some(Side::Server)
        }
        _ => None,
    }
}

/// An MQTT packet of any version. Only a topic or a protocol name sets one apart from noise.
pub(super) fn mqtt(input: &[u8]) -> Shape {
    /// Packets without a payload are taken to be short.
    const SHORT: usize = 256;
    let Some(&first) = input.first().filter(|&&first| mqtt_first_byte(first)) else {
        return Shape::No;
    };
    let body = match mqtt_body(input) {
        Some(body) => body,
        None if input.len() < 5 => return Shape::TooShort,
        None => return Shape::No,
    };
    let topic = match (first >> 4, body) {
        (3, [0, len, rest @ ..]) => rest.get(..usize::from(*len)).unwrap_or(rest),
        (3, [1..=0xff, ..]) => return Shape::No,
        _ => &[],
    };
    if topic.iter().any(u8::is_ascii_control) {
        return Shape::No;
    }
    let (outline, len) = match mqtt::decode_outline(input, mqtt::MaxSize::ANY) {
        Ok(mqtt::Decoded::Complete { value, used }) => {
            (value, used.saturating_add(value.remaining))
        }
        Ok(mqtt::Decoded::NeedMore(_)) => return Shape::TooShort,
        Err(_) => return Shape::No,
    };
    let (fits, author) = match outline.packet_type {
        PacketType::Publish if core::str::from_utf8(topic).is_err() => return Shape::No,
        PacketType::Publish => return staked(Stake::Delivery, len, !topic.is_empty(), None),
        PacketType::Connect if body.len() < 8 => return Shape::TooShort,
        PacketType::Connect if is_mqtt_name(body) => {
            return staked(Stake::Handshake, len, true, Some(Side::Client));
        }
        PacketType::Connect | PacketType::Auth => return Shape::No,
        PacketType::Pingreq => (len == 2, Some(Side::Client)),
        PacketType::Pingresp => (len == 2, Some(Side::Server)),
        // Or it gives a reason, in properties whose length is exactly the rest (section 3.14.2).
        PacketType::Disconnect => match body {
            [_, length @ 1..0x80, ..] => (usize::from(*length).saturating_add(4) == len, None),
            _ => (len <= 4, None),
        },
        PacketType::Connack => (matches!(body, [0 | 1, 0, ..]), Some(Side::Server)),
        PacketType::Subscribe | PacketType::Unsubscribe => {
            (matches!(body, [_, _, 0 | 2, ..]), Some(Side::Client))
        }
        PacketType::Suback | PacketType::Unsuback => (len <= 16, Some(Side::Server)),
        _ => (len <= 6, None),
    };
    match outline.packet_type {
        _ if !fits || len >= SHORT => Shape::No,
        PacketType::Connack => staked(Stake::Handshake, len, false, author),
        _ => frame(len, false, author),
    }
}

const fn mqtt_first_byte(byte: u8) -> bool {
    matches!(byte, 0x30..=0x3d | 0x62 | 0x82 | 0xa2)
        || matches!(
            byte,
            0x10 | 0x20 | 0x40 | 0x50 | 0x70 | 0x90 | 0xb0 | 0xc0 | 0xd0 | 0xe0
        )
}

/// What follows the Remaining Length.
fn mqtt_body(input: &[u8]) -> Option<&[u8]> {
    let rest = input.get(1..)?;
    let last = rest.iter().take(4).position(|&byte| byte < 0x80)?;
    rest.get(last..)?.get(1..)
}

fn is_mqtt_name(body: &[u8]) -> bool {
    body.starts_with(b"\0\x04MQTT") || body.starts_with(b"\0\x06MQIsdp")
}
