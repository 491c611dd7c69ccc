//! The steps and facts of a sender's scenarios.
//!
//! A sender chooses its identifiers, so scenarios speak of exchanges: the nth new QoS 1 or QoS 2
//! PUBLISH or SUBSCRIBE is exchange n. Their bytes are for a sender whose identifiers count from 1.

use alloc::vec::Vec;

use super::{AckKind, Packet, Sender, require_client, wire};
use crate::System;
use crate::scenario::script::{self, Fact, Watch};
use crate::scenario::{Role, Stop, Value};

type Action = script::Action<Seen>;

#[derive(Default)]
pub struct Seen {
    exchanges: Vec<(u16, Stage)>,
    /// This step's packets, each with its exchange.
    packets: Vec<(Packet, u64)>,
    resent: Vec<u64>,
    clashes: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    /// Open, and not yet sent on this connection.
    Carried,
    Over,
}

impl Seen {
    fn packet_id(&self, exchange: u16) -> u16 {
        let found = self.exchanges.get(usize::from(exchange).wrapping_sub(1));
        found.map_or(exchange, |(id, _)| *id)
    }

    fn finish(&mut self, exchange: u16) {
        if let Some((_, stage)) = self
            .exchanges
            .get_mut(usize::from(exchange).wrapping_sub(1))
        {
            *stage = Stage::Over;
        }
    }

    /// The latest exchange with this identifier.
    fn find(&mut self, packet_id: u16) -> Option<(u64, &mut Stage)> {
        let numbered = (1..).zip(&mut self.exchanges);
        let (number, (_, stage)) = numbered.filter(|(_, (id, _))| *id == packet_id).last()?;
        Some((number, stage))
    }

    fn number(&mut self, packet: Packet) -> u64 {
        let (packet_id, resendable) = match packet {
            Packet::Publish { qos: 0, .. } => return 0,
            Packet::Publish { packet_id, .. } => (packet_id, true),
            Packet::Subscribe { packet_id } => (packet_id, false),
            Packet::Ack { packet_id, .. } => return self.find(packet_id).map_or(0, |(n, _)| n),
        };
        let in_use = match self.find(packet_id) {
            Some((number, stage @ Stage::Carried)) if resendable => {
                *stage = Stage::Open;
                self.resent.push(number);
                return number;
            }
            found => found.is_some_and(|(_, stage)| *stage != Stage::Over),
        };
        self.clashes = self
            .clashes
            .saturating_add((in_use || packet_id == 0).into());
        self.exchanges.push((packet_id, Stage::Open));
        self.exchanges.len().try_into().unwrap_or(u64::MAX)
    }

    fn exchanges_of(&self, wanted: fn(Packet) -> bool) -> impl Iterator<Item = u64> {
        let packets = self.packets.iter();
        packets.filter_map(move |&(packet, exchange)| wanted(packet).then_some(exchange))
    }
}

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Mqtt5, Role::Sender);

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        self.packets.clear();
        self.resent.clear();
        for packet in sender.written()? {
            let exchange = self.number(packet);
            self.packets.push((packet, exchange));
        }
        Ok(())
    }
}

pub const PUBLISHES: Fact<Seen> = Fact::new("publishes", |seen, _| {
    Value::count(seen.exchanges_of(|packet| matches!(packet, Packet::Publish { qos: 1.., .. })))
});
pub const SUBSCRIBES: Fact<Seen> = Fact::new("subscribes", |seen, _| {
    Value::count(seen.exchanges_of(|packet| matches!(packet, Packet::Subscribe { .. })))
});
pub const PUBRELS: Fact<Seen> = Fact::new("pubrels", |seen, _| {
    Value::list(seen.exchanges_of(|packet| {
        matches!(
            packet,
            Packet::Ack {
                kind: AckKind::Pubrel,
                ..
            }
        )
    }))
});
pub const DUPS: Fact<Seen> = Fact::new("dups", |seen, _| {
    Value::list(seen.exchanges_of(|packet| matches!(packet, Packet::Publish { dup: true, .. })))
});
pub const RESENT: Fact<Seen> = Fact::new("resent", |seen, _| Value::List(seen.resent.clone()));
pub const ID_CLASHES: Fact<Seen> = Fact::new("id_clashes", |seen, _| seen.clashes.into());

pub fn is_client() -> Action {
    Action::new("is_client", |sender, _| require_client(sender.is_client()))
}

pub fn connect(limit: impl Into<Option<u16>>) -> Action {
    let limit = limit.into();
    let action = Action::new("connect", move |sender, _| sender.connect(limit));
    wire::handshake(action.with("receive_maximum", limit), limit, false)
}

pub fn reconnect(limit: impl Into<Option<u16>>, session_present: bool) -> Action {
    let limit = limit.into();
    let action = Action::new("reconnect", move |sender, seen| {
        for (_, stage) in &mut seen.exchanges {
            let goes_on = session_present && *stage != Stage::Over;
            *stage = if goes_on { Stage::Carried } else { Stage::Over };
        }
        sender.reconnect(limit, session_present)
    })
    .with("receive_maximum", limit)
    .with("session_present", session_present);
    wire::handshake(action, limit, session_present)
}

pub fn queue(messages: u32, qos: u8) -> Action {
    Action::new("queue", move |sender, _| {
        (0..messages).try_for_each(|_| sender.queue(qos))
    })
    .with("messages", messages)
    .with("qos", qos)
}

pub fn puback(exchange: u16, reason_code: u8) -> Action {
    ack(AckKind::Puback, "puback", exchange, reason_code)
}

pub fn pubrec(exchange: u16, reason_code: u8) -> Action {
    ack(AckKind::Pubrec, "pubrec", exchange, reason_code)
}

pub fn pubcomp(exchange: u16, reason_code: u8) -> Action {
    ack(AckKind::Pubcomp, "pubcomp", exchange, reason_code)
}

fn ack(kind: AckKind, name: &str, exchange: u16, reason_code: u8) -> Action {
    Action::new("on_ack", move |sender, seen| {
        if kind != AckKind::Pubrec || reason_code >= 0x80 {
            seen.finish(exchange);
        }
        sender.on_ack(kind, seen.packet_id(exchange), reason_code)
    })
    .with("kind", name)
    .with("exchange", exchange)
    .with("reason_code", reason_code)
    .wire(wire::ack(kind, exchange, reason_code))
}

pub fn set_own_limit(limit: u16) -> Action {
    Action::new("set_own_limit", move |sender, _| {
        sender.set_own_limit(limit)
    })
    .with("limit", limit)
}

pub fn subscribe() -> Action {
    Action::new("subscribe", |sender, _| sender.subscribe())
}

pub fn suback(exchange: u16) -> Action {
    Action::new("on_suback", move |sender, seen| {
        seen.finish(exchange);
        sender.on_suback(seen.packet_id(exchange))
    })
    .with("exchange", exchange)
    .wire([wire::suback(exchange)])
}

pub fn fail_write(qos: u8) -> Action {
    Action::new("fail_write", move |sender, _| sender.fail_write(qos)).with("qos", qos)
}
