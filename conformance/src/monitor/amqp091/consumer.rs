//! One consumer's readings.

use alloc::{format, string::String};

use amqp091_qos::{
    AckMode, Allowance, Blocked, ConsumerId, Growable, LimitScope, Prefetch, Receiver,
};

use crate::monitor::{
    journal::Journal,
    lane::{Gate, Limit},
    meter::{Meter, Room},
    options::Side,
    timeline::Level,
};

pub(super) type Ledger = Receiver<Growable, Growable>;

/// How much of a consumer's history has been seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knowledge {
    /// Its whole channel's.
    Full,
    /// Enough to know an upper bound on its window.
    Bound,
    /// Only its deliveries.
    None,
}

#[derive(Clone, Debug)]
pub(super) struct Consumer {
    pub id: ConsumerId,
    pub meter: Meter,
    pub knowledge: Knowledge,
    /// `None` if its `basic.consume` was not seen.
    pub mode: Option<AckMode>,
    pub awaits_consume_ok: bool,
    /// Its limit is the queue's own, and not one that the client set.
    pub capped: bool,
}

impl Consumer {
    pub fn new(id: ConsumerId, tag: &str, channel: u16, journal: &mut Journal) -> Self {
        let mut consumer = Self {
            id,
            meter: Meter::new(String::new(), Side::Server, journal),
            knowledge: Knowledge::None,
            mode: None,
            awaits_consume_ok: false,
            capped: false,
        };
        consumer.rename(tag, channel);
        consumer
    }

    pub fn rename(&mut self, tag: &str, channel: u16) {
        self.meter.lane.name = format!("consumer \"{tag}\" on channel {channel}");
    }

    pub fn observe(&mut self, ledger: &Ledger, journal: &mut Journal) {
        let exact = self.knowledge == Knowledge::Full;
        let limit = match ledger.prefetch(self.id).map(limit_of) {
            Some(limit @ Limit::Count(_)) => limit,
            Some(unlimited) if exact || self.mode == Some(AckMode::NoAck) => unlimited,
            _ => Limit::Unknown,
        };
        let room = match (ledger.allowance(self.id), exact) {
            (Allowance::Limited(0), _) => {
                gate(ledger.can_send(self.id).err()).map_or(Room::Unknown, Room::Shut)
            }
            (_, false) => Room::Unknown,
            (Allowance::Limited(room), true) => Room::Open(Limit::Count(room.into())),
            (Allowance::Unlimited, true) => Room::Open(Limit::Unlimited),
        };
        let level = Level {
            in_flight: ledger.outstanding_for(self.id),
            limit: limit.count(),
        };
        self.meter.lane.in_force = limit;
        self.meter.observe(level, room, journal);
    }

    pub fn note_if_unlimited(&mut self, journal: &mut Journal) {
        if self.meter.lane.in_force == Limit::Unlimited {
            let why = match (self.mode, self.meter.lane.asked) {
                (Some(AckMode::NoAck), _) => "no prefetch applies to a no-ack consumer",
                (_, Limit::Count(_)) => "its basic.qos does not reach it",
                _ => "its prefetch is 0 or was never set, so the broker may send the whole queue",
            };
            self.meter.note_unlimited(journal, why);
        }
    }

    pub fn retire(mut self, journal: &mut Journal) {
        self.note_if_unlimited(journal);
        self.meter.retire(journal);
    }
}

pub(super) fn limit_of(prefetch: Prefetch) -> Limit {
    match prefetch {
        Prefetch::Unlimited => Limit::Unlimited,
        Prefetch::Limited(count) => Limit::Count(count.get().into()),
    }
}

fn gate(blocked: Option<Blocked>) -> Option<Gate> {
    match blocked? {
        Blocked::Count { scope, .. } | Blocked::Size { scope, .. } => Some(match scope {
            LimitScope::Consumer => Gate::ConsumerPrefetch,
            LimitScope::Channel => Gate::ChannelPrefetch,
            LimitScope::Connection => Gate::ConnectionPrefetch,
        }),
        Blocked::Paused => Some(Gate::ChannelFlow),
        _ => None,
    }
}
