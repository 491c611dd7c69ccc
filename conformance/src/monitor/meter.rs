//! Turns a machine's readings into a lane's figures, whatever the protocol.

use alloc::{format, string::String, vec::Vec};
use core::{fmt, time::Duration};

use super::{
    Blocked, Elapsed, Ending, Gate, Kind, Lane, Level, Limit, Side, Spell, Stamp, Timeline, Totals,
    journal::Journal,
};

/// What a machine says of a lane's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Unknown,
    Shut(Gate),
    Open(Limit),
}

#[derive(Clone, Debug)]
pub(super) struct Meter {
    pub lane: Lane,
    room: Room,
    /// When the window last opened or shut.
    since: Stamp,
    unlimited_noted: bool,
    stopped: bool,
}

impl Meter {
    pub fn new(name: String, sender: Side, journal: &mut Journal) -> Self {
        let lane = Lane {
            id: journal.next_lane(),
            name,
            address: None,
            sender,
            opened: journal.now,
            closed: journal.now,
            asked: Limit::Unknown,
            in_force: Limit::Unknown,
            totals: Totals::default(),
            last_delivery: None,
            unacked: 0,
            refused: 0,
            blocked: Vec::new(),
            ending: Ending::Unknown,
            timeline: Timeline::default(),
        };
        Self {
            lane,
            room: Room::Unknown,
            since: journal.now,
            unlimited_noted: false,
            stopped: false,
        }
    }

    pub fn count_delivery(&mut self, journal: &mut Journal) {
        self.lane.totals.deliveries = self.lane.totals.deliveries.saturating_add(1);
        self.lane.last_delivery = Some(journal.now);
        journal.count_delivery(self.lane.sender);
    }

    /// Takes a reading after a frame. `oldest` may be slow: it is called only when the longest
    /// spell so far ends.
    pub fn observe(
        &mut self,
        level: Level,
        room: Room,
        journal: &mut Journal,
        oldest: impl FnOnce() -> Option<u64>,
    ) {
        self.gauge(level, journal);
        if self.stopped {
            return;
        }
        if !matches!((self.room, room), (Room::Open(_), Room::Open(_))) && self.room != room {
            self.end_spell(journal, oldest);
            self.since = journal.now;
        }
        self.room = room;
    }

    /// Takes a reading after a frame that neither opens nor shuts a window.
    pub fn gauge(&mut self, level: Level, journal: &mut Journal) {
        self.lane.unacked = level.in_flight;
        for totals in [
            &mut self.lane.totals,
            journal.totals.of_mut(self.lane.sender),
        ] {
            totals.peak_unacked = totals.peak_unacked.max(level.in_flight);
        }
        if let (true, Some(time)) = (journal.options.timelines, journal.now.time) {
            self.lane.timeline.record(time, level);
        }
    }

    /// The window's state is no longer known.
    pub fn lose(&mut self, journal: &mut Journal, oldest: impl FnOnce() -> Option<u64>) {
        let level = Level {
            in_flight: 0,
            limit: None,
        };
        self.observe(level, Room::Unknown, journal, oldest);
    }

    pub fn note_unlimited(&mut self, journal: &mut Journal, why: impl fmt::Display) {
        if !core::mem::replace(&mut self.unlimited_noted, true) {
            let Lane { id, name, .. } = &self.lane;
            let (by, at) = (self.lane.sender.peer(), journal.now);
            journal.note(
                Kind::Unlimited,
                by,
                Some(*id),
                at,
                format_args!("{name} has no limit: {why}"),
            );
        }
    }

    /// One side has begun to close the lane, so nobody waits on its window any more. Deliveries
    /// that cross the close still count.
    pub fn stop(&mut self, journal: &Journal, oldest: impl FnOnce() -> Option<u64>) {
        if core::mem::replace(&mut self.stopped, true) {
            return;
        }
        let oldest = matches!(self.room, Room::Shut(_)).then(oldest).flatten();
        self.lane.closed = journal.now;
        self.lane.ending = match self.room {
            Room::Unknown => Ending::Unknown,
            Room::Shut(gate) => Ending::Shut(self.spell(gate, journal, oldest)),
            Room::Open(room) => {
                let last = self.lane.last_delivery.unwrap_or(self.since);
                let since = core::cmp::max_by_key(last, self.since, |at| (at.time, at.packet));
                let idle = since.until(journal.now);
                Ending::Open { room, since, idle }
            }
        };
        self.end_spell(journal, || oldest);
    }

    /// Call [`stop`](Self::stop) first.
    pub fn retire(self, journal: &mut Journal) {
        self.note_stalls(journal);
        journal.retire(self.lane);
    }

    fn spell(&self, gate: Gate, journal: &Journal, oldest: Option<u64>) -> Spell {
        Spell {
            gate,
            since: self.since,
            length: self.since.until(journal.now),
            oldest,
        }
    }

    fn end_spell(&mut self, journal: &Journal, oldest: impl FnOnce() -> Option<u64>) {
        let Room::Shut(gate) = self.room else { return };
        let spell = self.spell(gate, journal, None);
        let stalled = spell.length >= journal.options.stall_after && !spell.length.is_zero();
        let period = self.since.time.zip(journal.now.time);
        if let (true, Some((from, until))) = (stalled && journal.options.timelines, period) {
            self.lane.timeline.record_stall(from, until);
        }
        let named = || Spell {
            oldest: oldest(),
            ..spell
        };
        match (self.lane.blocked.iter_mut()).find(|blocked| blocked.longest.gate == gate) {
            Some(blocked) => {
                blocked.total = blocked.total.saturating_add(spell.length);
                blocked.stalls = blocked.stalls.saturating_add(stalled.into());
                if spell.length > blocked.longest.length {
                    blocked.longest = named();
                }
            }
            None => self.lane.blocked.push(Blocked {
                total: spell.length,
                stalls: stalled.into(),
                longest: named(),
            }),
        }
    }

    fn note_stalls(&self, journal: &mut Journal) {
        let stalled = || self.lane.blocked.iter().filter(|each| each.stalls > 0);
        let Some(worst) = stalled().max_by_key(|each| each.longest.length) else {
            return;
        };
        let Spell { gate, length, .. } = worst.longest;
        let (name, receiver) = (&self.lane.name, self.lane.sender.peer());
        let (id, at) = (Some(self.lane.id), worst.longest.since);
        if let Some(note) = journal.note(
            Kind::Stall,
            receiver,
            id,
            at,
            format_args!(
                "{name} was blocked on {gate} for {}; it was the {receiver}'s move to {}{}",
                Elapsed(length),
                remedy(gate),
                Holder(worst.longest),
            ),
        ) {
            note.count = stalled().map(|each| each.stalls).sum();
            note.section = Some(section(gate).into());
        }
    }
}

/// A name from the wire, cut to a length that is fit to keep and to show.
pub(super) fn clip(name: &str) -> String {
    const MAX_CHARS: usize = 200;
    let cut = (name.char_indices().nth(MAX_CHARS)).and_then(|(at, _)| name.get(..at));
    cut.map_or_else(|| name.into(), |start| format!("{start}…"))
}

impl Stamp {
    fn until(self, later: Self) -> Duration {
        let period = self.time.zip(later.time);
        period.map_or(Duration::ZERO, |(from, to)| to.saturating_sub(from))
    }
}

const fn remedy(gate: Gate) -> &'static str {
    match gate {
        Gate::LinkCredit => "grant more",
        Gate::SessionWindow => "reopen it",
        Gate::ChannelFlow => "resume",
        _ => "acknowledge",
    }
}

const fn section(gate: Gate) -> &'static str {
    match gate {
        Gate::LinkCredit => "AMQP 1.0 section 2.6.7",
        Gate::SessionWindow => "AMQP 1.0 section 2.5.6",
        Gate::ReceiveMaximum => "MQTT 5 section 4.9",
        Gate::ChannelFlow => "AMQP 0-9-1 channel.flow",
        _ => "AMQP 0-9-1 basic.qos",
    }
}

/// The clause that names a spell's oldest delivery, if it has one.
struct Holder(Spell);

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.0.gate.delivery_noun();
        (self.0.oldest).map_or(Ok(()), |id| {
            write!(f, " (oldest unacknowledged: {noun} {id})")
        })
    }
}
