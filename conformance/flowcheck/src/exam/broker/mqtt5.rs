//! Yes to MQTT 5's SUBSCRIBE, UNSUBSCRIBE and PINGREQ.

use anyhow::{Context, Result};
use mqtt5_flow::QoS;
use mqtt5_flow::wire::{Other, Packet, PacketType};

use super::reply::Reply;
use crate::net::mqtt5::{decode, encode};

/// The bits of a subscription's options that hold its QoS (3.8.3.1).
const QOS_BITS: u8 = 0b11;

pub(super) fn reply(packet: &[u8]) -> Result<Reply> {
    // A packet that cannot be read is the caller's to judge.
    let request = match decode(packet) {
        Ok(Packet::Other(request)) => request,
        decoded => {
            return Ok(Reply {
                opens: matches!(decoded, Ok(Packet::Connect(_))),
                ..Reply::default()
            });
        }
    };
    // Each answer has the request's identifier, no properties and a code for each filter.
    let with_codes = |codes: Vec<u8>| [&request.body[..2], &[0], &codes].concat();
    let (packet_type, body) = match request.packet_type {
        PacketType::Subscribe => {
            let filters = filters(request).context("cannot read SUBSCRIBE")?;
            let granted = filters.iter().map(|(_, qos)| qos.to_wire());
            (PacketType::Suback, with_codes(granted.collect()))
        }
        PacketType::Unsubscribe => {
            let filters = filters(request).context("cannot read UNSUBSCRIBE")?;
            (PacketType::Unsuback, with_codes(vec![0; filters.len()]))
        }
        PacketType::Pingreq => (PacketType::Pingresp, Vec::new()),
        _ => return Ok(Reply::default()),
    };
    let body = &body;
    let answer = encode(Packet::Other(Other { packet_type, body }))?;
    Ok(Reply::with([answer]))
}

/// The topic filters of a SUBSCRIBE with the QoS of each, or those of an UNSUBSCRIBE with QoS 0
/// (3.8.2 and 3.10.2). `None` if the packet is malformed.
pub fn filters(request: Other<'_>) -> Option<Vec<(&str, QoS)>> {
    let rest = request.body.get(2..)?;
    // The length of the properties has seven bits in each byte, the lowest first (1.5.5).
    let last = rest.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let (digits, rest) = rest.split_at(last + 1);
    let properties = (digits.iter().rev()).fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    let (mut rest, mut filters) = (rest.get(properties..)?, Vec::new());
    while !rest.is_empty() {
        let (length, tail) = rest.split_first_chunk()?;
        let (filter, tail) = tail.split_at_checked(u16::from_be_bytes(*length).into())?;
        let (options, tail) = match request.packet_type {
            PacketType::Subscribe => tail.split_first()?,
            _ => (&0, tail),
        };
        let qos = QoS::from_wire(options & QOS_BITS)?;
        filters.push((std::str::from_utf8(filter).ok()?, qos));
        rest = tail;
    }
    Some(filters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_filter_gets_the_qos_that_it_asks_for() {
        // With a subscription identifier, and No Local on the second filter.
        let subscribe = b"\x82\x0f\0\x07\x02\x0b\x01\0\x01a\x01\0\x03b/#\x06";
        let suback = b"\x90\x05\0\x07\0\x01\x02";
        assert_eq!(reply(subscribe).unwrap().frames, [suback]);
        assert!(reply(b"\x82\x05\0\x07\0\0\x09").is_err());
    }
}
