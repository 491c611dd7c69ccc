//! A broker's packets as bytes, and a client's bytes as the kit's packets.

use flow_conformance::scenario::Report;
use flow_conformance::scenario::mqtt5::{AckKind, Packet, Publish};
use mqtt5_flow::wire::{self, Decoded, MaxSize};

pub fn connack(receive_maximum: Option<u16>, session_present: bool) -> Vec<u8> {
    match receive_maximum.map(u16::to_be_bytes) {
        Some([high, low]) => vec![0x20, 6, session_present.into(), 0, 3, 0x21, high, low],
        None => vec![0x20, 3, session_present.into(), 0, 0],
    }
}

pub fn publish(qos: u8, packet_id: u16, dup: bool) -> Vec<u8> {
    let id = if qos == 0 {
        &[][..]
    } else {
        &packet_id.to_be_bytes()
    };
    let first = 0x30 | u8::from(dup) << 3 | qos << 1;
    [&[first, 4 + id.len() as u8, 0, 1, b't'], id, &[0]].concat()
}

pub fn ack(kind: AckKind, packet_id: u16, reason_code: u8) -> Vec<u8> {
    let first = match kind {
        AckKind::Puback => 0x40,
        AckKind::Pubrec => 0x50,
        AckKind::Pubrel => 0x62,
        AckKind::Pubcomp => 0x70,
    };
    let [high, low] = packet_id.to_be_bytes();
    vec![first, 4, high, low, reason_code, 0]
}

/// The PUBACK or PUBREC that answers `publish`.
pub fn answer(publish: Publish, reason_code: u8) -> Vec<u8> {
    let kind = if publish.qos == 1 {
        AckKind::Puback
    } else {
        AckKind::Pubrec
    };
    ack(kind, publish.packet_id, reason_code)
}

pub fn suback(packet_id: u16) -> Vec<u8> {
    let [high, low] = packet_id.to_be_bytes();
    vec![0x90, 4, high, low, 0, 0]
}

/// Reads one packet that a client wrote.
pub fn read(bytes: &[u8]) -> Option<Packet> {
    let Ok(Decoded::Complete { value, .. }) = wire::decode(bytes, MaxSize::ANY) else {
        panic!("the client wrote {bytes:02x?}");
    };
    match value {
        wire::Packet::Publish(publish) => Some(Packet::Publish {
            packet_id: publish.delivery.packet_id().map_or(0, |id| id.to_wire()),
            qos: publish.delivery.qos().to_wire(),
            dup: publish.dup,
        }),
        wire::Packet::Ack(ack) => Some(ack.into()),
        wire::Packet::Other(other) => other.packet_id().map(|id| Packet::Subscribe {
            packet_id: id.to_wire(),
        }),
        _ => None,
    }
}

/// Holds both roles' reports to the record of what the library does.
#[track_caller]
pub fn assert_recorded(sender: &Report, receiver: &Report, record: &str) {
    let now = format!("As a sender\n\n{sender}\n\nAs a receiver\n\n{receiver}\n");
    assert!(now == record, "the results are now:\n{now}");
}
