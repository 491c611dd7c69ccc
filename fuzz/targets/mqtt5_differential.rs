//! Our codec beside rumqttc: when both accept a packet the fields agree, it reads what we write,
//! and only these differences are allowed.
//!
//! | Difference | Reason |
//! |---|---|
//! | It accepts much that we refuse: Receive Maximum 0, repeated properties, wildcards and bad UTF-8 in a topic, reserved flags. | Sections 2.1.3, 3.1.2.11.3 and 3.3.2.1 forbid them. |
//! | It refuses a DISCONNECT that ends before its property length. | Section 3.14.2.2.1 allows it. |
//! | It refuses reason code 0x8C in a DISCONNECT. | Section 2.4 lists it, and section 3.14.2.1 does not. |
//! | It refuses a password that is not UTF-8. | Section 3.1.3.6 makes it binary. |
//! | It can take properties after a Subscription Identifier for payload. | It counts that property one byte too long. |

#![no_main]

use bytes::BytesMut;
use mqtt5_flow::wire::{Decoded, MaxSize, Packet, decode};
use mqtt5_flow::{AckKind, PacketId, Property, ReceiveMaximum};
use rumqttc::v5::mqttbytes::v5::Packet as Theirs;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = input;
    while let Ok(Decoded::Complete { value, used }) = decode(rest, MaxSize::ANY) {
        let (bytes, later) = rest.split_at(used);
        rest = later;
        if matches!(value, Packet::Other(_)) || has_subscription_identifier(value) {
            continue;
        }
        let mut written = Vec::new();
        value.put(&mut written).expect("what decodes, encodes");
        for bytes in [bytes, &written] {
            match Theirs::read(&mut BytesMut::from(bytes), None) {
                Ok(theirs) => assert!(agree(value, &theirs), "{value:?} is not {theirs:?}"),
                Err(error) => assert!(is_known_refusal(value, bytes), "{value:?}: {error:?}"),
            }
        }
    }
});

fn has_subscription_identifier(packet: Packet) -> bool {
    let is_one = |property| matches!(property, Property::SubscriptionIdentifier(_));
    matches!(packet, Packet::Publish(publish) if publish.properties.iter().any(is_one))
}

fn is_known_refusal(packet: Packet, bytes: &[u8]) -> bool {
    match packet {
        Packet::Disconnect(it) => bytes.len() <= 3 || it.reason_code.to_wire() == 0x8c,
        Packet::Connect(it) => it
            .password
            .is_some_and(|bytes| str::from_utf8(bytes).is_err()),
        _ => false,
    }
}

#[rustfmt::skip]
fn agree(ours: Packet, theirs: &Theirs) -> bool {
    let limit = |limit: Option<ReceiveMaximum>| limit.map(ReceiveMaximum::to_wire);
    match (ours, theirs) {
        (Packet::Connect(a), Theirs::Connect(b, will, _)) => {
            (a.clean_start, a.keep_alive, a.client_id) == (b.clean_start, b.keep_alive, &b.client_id)
                && limit(a.receive_maximum) == b.properties.as_ref().and_then(|p| p.receive_maximum)
                && a.will.map(|w| (w.topic.as_bytes(), w.payload)) == will.as_ref().map(|w| (&w.topic[..], &w.message[..]))
        }
        (Packet::Connack(a), Theirs::ConnAck(b)) => {
            a.session_present == b.session_present
                && limit(a.receive_maximum) == b.properties.as_ref().and_then(|p| p.receive_max)
                && a.reason_code.to_wire() == rewritten(theirs, 1)
        }
        (Packet::Publish(a), Theirs::Publish(b)) => {
            (a.delivery.qos().to_wire(), a.dup, a.retain) == (b.qos as u8, b.dup, b.retain)
                && a.delivery.packet_id().map_or(0, PacketId::to_wire) == b.pkid
                && (a.topic_name.as_bytes(), a.payload) == (&b.topic[..], &b.payload[..])
        }
        (Packet::Ack(a), _) => {
            let (kind, id) = match theirs {
                Theirs::PubAck(b) => (AckKind::Puback, b.pkid),
                Theirs::PubRec(b) => (AckKind::Pubrec, b.pkid),
                Theirs::PubRel(b) => (AckKind::Pubrel, b.pkid),
                Theirs::PubComp(b) => (AckKind::Pubcomp, b.pkid),
                _ => return false,
            };
            (a.kind, a.packet_id.to_wire(), a.reason_code.to_wire()) == (kind, id, rewritten(theirs, 2))
        }
        (Packet::Disconnect(a), Theirs::Disconnect(b)) => a.reason_code.to_wire() == b.reason_code as u8,
        _ => false,
    }
}

/// A byte of the body as they write it, or 0 if they leave it out. Their reason codes have no
/// other way to a number.
fn rewritten(theirs: &Theirs, offset: usize) -> u8 {
    let mut bytes = BytesMut::new();
    theirs
        .write(&mut bytes, None)
        .expect("they write what they read");
    let length_bytes = 1 + bytes[1..].iter().take_while(|byte| **byte >= 0x80).count();
    bytes.get(1 + length_bytes + offset).copied().unwrap_or(0)
}
