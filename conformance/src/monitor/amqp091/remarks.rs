//! Puts what a 0-9-1 frame says, or the rule that it broke, into the journal.

use amqp091_qos::{Caveats, Close, Qos, Violation, ViolationKind};

use crate::monitor::{finding::Kind, journal::Journal, lane::Lane, options::Side, report::Scope};

pub(super) fn close(by: Side, scope: Scope, close: &Close<'_>, journal: &mut Journal) {
    // Success is 200, though many clients send 0.
    if close.reply_code.to_wire() < 300 {
        journal.close(by, scope, None);
    } else {
        let (code, text) = (close.reply_code.to_wire(), close.reply_text);
        journal.close(by, scope, Some(&format_args!("{code} {text}")));
    }
}

pub(super) fn ineffective(channel: u16, qos: Qos, mut caveats: Caveats, journal: &mut Journal) {
    caveats.may_miss_running_consumers = false;
    if caveats.is_empty() {
        return;
    }
    let (count, at) = (qos.prefetch_count, journal.now);
    let global = if qos.global { " with global" } else { "" };
    if let Some(note) = journal.note(
        Kind::IneffectiveLimit,
        Side::Client,
        None,
        at,
        format_args!("basic.qos {count}{global} on channel {channel} falls short: {caveats}"),
    ) {
        note.section = Some("AMQP 0-9-1 basic.qos global".into());
    }
}

/// Reports a violation, if it is one of flow control.
pub(super) fn violation(
    violation: &Violation,
    by: Side,
    channel: u16,
    lane: Option<&Lane>,
    journal: &mut Journal,
) {
    use ViolationKind as V;
    let kind = match violation.kind() {
        _ if violation.is_harmless() => Kind::Deviation,
        V::Overrun { .. } | V::SizeOverrun { .. } | V::Paused | V::NotConsuming(_) => Kind::Overrun,
        V::UnknownTag(_) | V::ZeroTag => Kind::BadAck,
        V::TagNotRising { .. } => Kind::IllegalValue,
        _ => return,
    };
    let (id, rule) = (lane.map(|lane| lane.id), violation.section());
    let mut accuse = |place: &dyn core::fmt::Display| {
        let section = alloc::format!("AMQP 0-9-1 {rule}");
        journal.accuse(kind, by, id, section, format_args!("{place}: {violation}"));
    };
    match lane {
        Some(lane) => accuse(&lane.name),
        None => accuse(&format_args!("channel {channel}")),
    }
}
