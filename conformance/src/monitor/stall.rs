//! The note on a window that stayed shut.

use core::fmt;

use super::{
    finding::Kind,
    journal::Journal,
    lane::{Gate, Lane, Spell},
    text::Elapsed,
};

pub(super) fn note_stalls(lane: &Lane, journal: &mut Journal) {
    let stalled = || lane.blocked.iter().filter(|each| each.stalls > 0);
    let Some(worst) = stalled().max_by_key(|each| each.longest.length) else {
        return;
    };
    let Spell { gate, length, .. } = worst.longest;
    let (name, receiver) = (&lane.name, lane.sender.peer());
    let (id, at) = (Some(lane.id), worst.longest.since);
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
