//! The steps and facts of a receiver's scenarios.

use alloc::vec::Vec;

use super::{AckKind, Packet, Publish, Receiver, require_client, wire};
use crate::System;
use crate::scenario::script::{self, Fact, Watch};
use crate::scenario::{Role, Stop, Value};

type Action = script::Action<Seen>;

#[derive(Clone, Default)]
pub struct Seen {
    /// This step's.
    packets: Vec<Packet>,
    delivered: Vec<u32>,
}

impl Seen {
    fn acks(&self, wanted: AckKind) -> Value {
        Value::list(self.packets.iter().filter_map(|packet| match *packet {
            Packet::Ack {
                kind, packet_id, ..
            } if kind == wanted => Some(packet_id),
            _ => None,
        }))
    }
}

impl Watch for Seen {
    type Subject = dyn Receiver;
    const SIDE: (System, Role) = (System::Mqtt5, Role::Receiver);

    fn wait_for_more(receiver: &mut Self::Subject) -> bool {
        receiver.wait_for_more()
    }

    fn collect(&mut self, receiver: &mut Self::Subject) -> Result<(), Stop> {
        self.packets.clear();
        self.packets = receiver.written()?;
        Ok(())
    }
}

pub const PUBACKS: Fact<Seen> = Fact::new("pubacks", |seen, _| seen.acks(AckKind::Puback));
pub const PUBRECS: Fact<Seen> = Fact::new("pubrecs", |seen, _| seen.acks(AckKind::Pubrec));
pub const PUBCOMPS: Fact<Seen> = Fact::new("pubcomps", |seen, _| seen.acks(AckKind::Pubcomp));
/// The PUBACK packets that are no refusal.
pub const ACCEPTED: Fact<Seen> = Fact::new("accepted", |seen, _| {
    Value::list(seen.packets.iter().filter_map(|packet| match *packet {
        Packet::Ack {
            kind: AckKind::Puback,
            packet_id,
            reason_code: ..0x80,
        } => Some(packet_id),
        _ => None,
    }))
});
pub const DELIVERED: Fact<Seen> = Fact::new("delivered", |seen, _| {
    Value::list(seen.delivered.iter().copied())
});

/// The scenario's `number`th PUBLISH.
pub const fn message(number: u32, qos: u8, packet_id: u16) -> Publish {
    Publish {
        number,
        packet_id,
        qos,
        dup: false,
    }
}

/// `first` again, as the scenario's `number`th PUBLISH.
pub const fn repeat(number: u32, first: Publish) -> Publish {
    Publish {
        number,
        dup: true,
        ..first
    }
}

pub fn is_client() -> Action {
    Action::new("is_client", |receiver, _| {
        require_client(receiver.is_client())
    })
}

pub fn connect(limit: u16) -> Action {
    let action = Action::new("connect", move |receiver, _| receiver.connect(limit));
    wire::handshake(action.with("receive_maximum", limit), None, false)
}

pub fn reconnect(limit: u16, session_present: bool) -> Action {
    let action = Action::new("reconnect", move |receiver, _| {
        receiver.reconnect(limit, session_present)
    })
    .with("receive_maximum", limit)
    .with("session_present", session_present);
    wire::handshake(action, None, session_present)
}

pub fn publish(publish: Publish) -> Action {
    Action::new("on_publish", move |receiver, seen| {
        seen.delivered
            .extend(receiver.on_publish(publish)?.then_some(publish.number));
        Ok(())
    })
    .with("number", publish.number)
    .with("packet_id", publish.packet_id)
    .with("qos", publish.qos)
    .with("dup", publish.dup)
    .wire([wire::publish(publish)])
}

pub fn acknowledge(publish: Publish, reason_code: u8) -> Action {
    Action::new("acknowledge", move |receiver, _| {
        receiver.acknowledge(publish, reason_code)
    })
    .with("number", publish.number)
    .with("reason_code", reason_code)
}

pub fn pubrel(packet_id: u16) -> Action {
    Action::new("on_pubrel", move |receiver, _| {
        receiver.on_pubrel(packet_id)
    })
    .with("packet_id", packet_id)
    .wire(wire::ack(AckKind::Pubrel, packet_id, 0))
}
