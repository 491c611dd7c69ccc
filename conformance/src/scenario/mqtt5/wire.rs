//! The peer's packets, encoded.

use alloc::vec::Vec;

use mqtt5_flow::wire::{Other, Packet, PacketType};
use mqtt5_flow::{
    Ack, AckKind, Connack, Connect, Delivery, PacketId, Properties, Property, Publish, ReasonCode,
    ReceiveMaximum,
};

use crate::scenario::script::{Action, Watch, encoded};

fn encode(packet: Packet<'_>) -> Vec<u8> {
    encoded(|out| packet.encode(out))
}

/// Adds the peer's half of a handshake, as a client and as a server would get it.
pub fn handshake<W: Watch>(
    action: Action<W>,
    limit: Option<u16>,
    session_present: bool,
) -> Action<W> {
    // The codec has no way to write 0, so it writes 1 and the byte is cleared.
    let receive_maximum =
        limit.map(|n| ReceiveMaximum::from_wire(n).unwrap_or(ReceiveMaximum::MIN));
    let encode = |packet| {
        let mut bytes = encode(packet);
        let property = bytes.windows(3).position(|bytes| bytes == [0x21, 0, 1]);
        let value = property.and_then(|at| bytes.get_mut(at.saturating_add(2)));
        if let (Some(0), Some(byte)) = (limit, value) {
            *byte = 0;
        }
        bytes
    };
    let connack = Connack {
        session_present,
        receive_maximum,
        ..Connack::default()
    };
    let connect = Connect {
        clean_start: !session_present,
        receive_maximum,
        properties: Properties::new(&[Property::SessionExpiryInterval(3600)]),
        client_id: "kit",
        ..Connect::default()
    };
    action
        .wire([encode(Packet::Connack(connack))])
        .wire_to_server(encode(Packet::Connect(connect)))
}

pub fn ack(kind: AckKind, packet_id: u16, reason_code: u8) -> Option<Vec<u8>> {
    let ack = Ack::new(kind, PacketId::from_wire(packet_id)?);
    Some(encode(Packet::Ack(
        ack.with_reason(ReasonCode::from_wire(reason_code)),
    )))
}

pub fn suback(packet_id: u16) -> Vec<u8> {
    let [high, low] = packet_id.to_be_bytes();
    encode(Packet::Other(Other {
        packet_type: PacketType::Suback,
        body: &[high, low, 0, 0],
    }))
}

pub fn publish(publish: super::Publish) -> Vec<u8> {
    let delivery = match PacketId::from_wire(publish.packet_id) {
        None => Delivery::AtMostOnce,
        Some(id) if publish.qos == 1 => Delivery::AtLeastOnce(id),
        Some(id) => Delivery::ExactlyOnce(id),
    };
    encode(Packet::Publish(Publish {
        dup: publish.dup,
        ..Publish::new(delivery, "t", b"m")
    }))
}
