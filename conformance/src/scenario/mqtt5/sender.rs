//! The steps and facts of a sender's scenarios.
//!
//! A sender chooses its identifiers, so scenarios speak of exchanges: the nth new QoS 1 or QoS 2
//! PUBLISH or SUBSCRIBE is exchange n. Their bytes are for a sender whose identifiers count from 1.

use alloc::{vec, vec::Vec};

use super::{AckKind, Packet, Sender, require_client, wire};
use crate::System;
use crate::scenario::script::{self, Claim, Fact, Watch};
use crate::scenario::value::count;
use crate::scenario::{Role, Stop, Value};

type Action = script::Action<Seen>;

#[derive(Clone, Default)]
pub struct Seen {
    exchanges: Vec<Exchange>,
    /// This step's packets, each with its exchange.
    packets: Vec<(Packet, u64)>,
    resent: Vec<u64>,
    clashes: u32,
    /// This connection's Receive Maximum.
    limit: Option<u16>,
    /// At least this many QoS 1 and QoS 2 messages have yet to be sent for the first time.
    waiting: u32,
    is_client: bool,
}

#[derive(Clone)]
struct Exchange {
    packet_id: u16,
    stage: Stage,
    is_publish: bool,
    /// A PUBREC has accepted it, so only its PUBREL is ever sent again.
    received: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    /// Open, and not yet sent on this connection.
    Carried,
    Over,
}

impl Seen {
    fn exchange(&self, number: u16) -> Option<&Exchange> {
        self.exchanges.get(usize::from(number).checked_sub(1)?)
    }

    fn packet_id(&self, number: u16) -> u16 {
        self.exchange(number).map_or(number, |e| e.packet_id)
    }

    /// The peer answers an exchange, and ends it unless a PUBREL is to follow.
    fn answer(&mut self, number: u16, ends: bool) {
        if let Some(exchange) = self.exchanges.get_mut(usize::from(number).wrapping_sub(1)) {
            exchange.received = true;
            if ends {
                exchange.stage = Stage::Over;
            }
        }
    }

    fn awaits(&self, number: u16, kind: AckKind) -> bool {
        self.exchange(number).is_some_and(|exchange| match kind {
            AckKind::Pubcomp => exchange.received && exchange.stage != Stage::Over,
            _ => !exchange.received && exchange.stage == Stage::Open,
        })
    }

    /// The latest exchange with this identifier.
    fn find(&mut self, packet_id: u16) -> Option<(u64, &mut Stage)> {
        let numbered = (1..).zip(&mut self.exchanges);
        let (number, exchange) = numbered.filter(|(_, e)| e.packet_id == packet_id).last()?;
        Some((number, &mut exchange.stage))
    }

    fn number(&mut self, packet: Packet) -> u64 {
        let (packet_id, is_publish) = match packet {
            Packet::Publish { qos: 0, .. } => return 0,
            Packet::Publish { packet_id, .. } => (packet_id, true),
            Packet::Subscribe { packet_id } => (packet_id, false),
            Packet::Ack { packet_id, .. } => return self.find(packet_id).map_or(0, |(n, _)| n),
        };
        let in_use = match self.find(packet_id) {
            Some((number, stage @ Stage::Carried)) if is_publish => {
                *stage = Stage::Open;
                self.resent.push(number);
                return number;
            }
            found => found.is_some_and(|(_, stage)| *stage != Stage::Over),
        };
        self.clashes = self
            .clashes
            .saturating_add((in_use || packet_id == 0).into());
        self.waiting = self.waiting.saturating_sub(is_publish.into());
        self.exchanges.push(Exchange {
            packet_id,
            stage: Stage::Open,
            is_publish,
            received: false,
        });
        count(&self.exchanges)
    }

    /// The numbers of the messages that `wanted` picks.
    fn messages(&self, wanted: fn(&Exchange) -> bool) -> impl Iterator<Item = u64> {
        let numbered = (1..).zip(&self.exchanges);
        numbered.filter_map(move |(number, e)| (e.is_publish && wanted(e)).then_some(number))
    }

    fn publishes(&self) -> u64 {
        count(self.exchanges_of(|packet| matches!(packet, Packet::Publish { qos: 1.., .. })))
    }

    fn exchanges_of(&self, wanted: fn(Packet) -> bool) -> impl Iterator<Item = u64> {
        let packets = self.packets.iter();
        packets.filter_map(move |&(packet, exchange)| wanted(packet).then_some(exchange))
    }
}

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Mqtt5, Role::Sender);

    fn wait_for_more(sender: &mut Self::Subject) -> bool {
        sender.wait_for_more()
    }

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        self.packets.clear();
        self.resent.clear();
        for packet in sender.written()? {
            let exchange = self.number(packet);
            self.packets.push((packet, exchange));
        }
        Ok(())
    }

    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        let in_flight = count(self.messages(|e| e.stage == Stage::Open));
        let before = in_flight.saturating_sub(self.publishes());
        let room = u64::from(self.limit.unwrap_or(u16::MAX)).saturating_sub(before);
        let to_resend = || self.messages(|e| e.stage == Stage::Carried && !e.received);
        let mut rules = vec![
            (PUBLISHES.at_most(room), "4.9"),
            (ID_CLASHES.equals(0), "2.2.1"),
            (DUPS.is(Value::List(self.resent.clone())), "3.3.1.1"),
        ];
        if self.is_client {
            let mut oldest: Vec<_> = self.resent.iter().copied().chain(to_resend()).collect();
            oldest.sort_unstable();
            oldest.truncate(self.resent.len());
            rules.push((RESENT.is(Value::List(oldest)), "4.6"));
        }
        // With nothing in flight no acknowledgement is coming, so to wait is to stall for good.
        let releasing = count(self.messages(|e| e.stage == Stage::Carried && e.received));
        if (in_flight, releasing) == (0, 0) && (self.waiting > 0 || count(to_resend()) > 0) {
            rules.push((PUBLISHES.at_least(1), "4.9"));
        }
        rules
    }
}

pub const PUBLISHES: Fact<Seen> = Fact::new("publishes", |seen, _| seen.publishes().into());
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
    Action::new("is_client", |sender, seen| {
        seen.is_client = true;
        require_client(sender.is_client())
    })
}

pub fn connect(limit: impl Into<Option<u16>>) -> Action {
    let limit = limit.into();
    let action = Action::new("connect", move |sender, seen| {
        seen.limit = limit;
        sender.connect(limit)
    });
    wire::handshake(action.with("receive_maximum", limit), limit, false)
}

pub fn reconnect(limit: impl Into<Option<u16>>, session_present: bool) -> Action {
    let limit = limit.into();
    let action = Action::new("reconnect", move |sender, seen| {
        seen.limit = limit;
        if !session_present {
            // What waited may go with the session.
            seen.waiting = 0;
        }
        for Exchange { stage, .. } in &mut seen.exchanges {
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
    Action::new("queue", move |sender, seen| {
        if qos > 0 {
            seen.waiting = seen.waiting.saturating_add(messages);
        }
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

fn ack(kind: AckKind, name: &'static str, exchange: u16, reason_code: u8) -> Action {
    Action::new("on_ack", move |sender, seen| {
        seen.answer(exchange, kind != AckKind::Pubrec || reason_code >= 0x80);
        sender.on_ack(kind, seen.packet_id(exchange), reason_code)
    })
    .with("kind", name)
    .with("exchange", exchange)
    .with("reason_code", reason_code)
    .wire(wire::ack(kind, exchange, reason_code))
    .adapted(move |seen| {
        seen.awaits(exchange, kind)
            .then(|| ack(kind, name, exchange, reason_code))
    })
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
        seen.answer(exchange, true);
        sender.on_suback(seen.packet_id(exchange))
    })
    .with("exchange", exchange)
    .wire([wire::suback(exchange)])
}

pub fn fail_write(qos: u8) -> Action {
    Action::new("fail_write", move |sender, _| sender.fail_write(qos)).with("qos", qos)
}
