//! The rules about a whole connection: broken rules, a side that does not read, and silence.

use alloc::{format, string::String, vec, vec::Vec};

use super::{
    case::{at_packet, deliveries, ids, name, overlap, patience},
    cause::{Cause, Diagnosis, Rank},
};
use crate::monitor::{Elapsed, Finding, Kind, Lane, Limit, Report, Side, Wait, Waits};

/// One entry for each kind of rule that each side broke.
pub(super) fn violations(report: &Report) -> Vec<Diagnosis> {
    let mut firsts = Vec::<(&Finding, u64)>::new();
    for finding in report.violations() {
        match (firsts.iter_mut())
            .find(|(first, _)| (first.kind, first.by) == (finding.kind, finding.by))
        {
            Some((_, times)) => *times = times.saturating_add(finding.count),
            None => firsts.push((finding, finding.count)),
        }
    }
    let found = firsts
        .into_iter()
        .filter_map(|(first, times)| violation(report, first, times));
    found.collect()
}

fn violation(report: &Report, finding: &Finding, times: u64) -> Option<Diagnosis> {
    let (by, lane) = (finding.by?, finding.lane.and_then(|id| report.lane(id)));
    let peer = by.peer();
    let deed = match finding.kind {
        Kind::Overrun => format!("sent more than the {peer} allowed"),
        Kind::BadAck => "acknowledged something that was not outstanding".into(),
        Kind::BadFlow => "sent a flow frame that cannot be right".into(),
        Kind::Malformed => "sent bytes that are not a frame".into(),
        _ => "sent a value that the protocol forbids".into(),
    };
    let place = lane.map_or_else(String::new, |lane| format!(" on {}", name(lane)));
    let mut evidence = vec![finding.message.clone()];
    if times > finding.count {
        evidence.push(format!("It happened {times} times, on more than one lane."));
    }
    if let Some(refused @ 1..) = lane.map(|lane| lane.activity.refused) {
        evidence.push(format!(
            "The receiver refused {}, which may be lost.",
            deliveries(refused)
        ));
    }
    let rule = finding.section.as_deref().unwrap_or("the specification");
    let meanwhile = match finding.kind {
        Kind::Overrun => format!(" Until then, the {peer} cannot count on its limit."),
        _ => String::new(),
    };
    Some(Diagnosis {
        lane: finding.lane,
        message: format!("The {by} {deed}{place}."),
        evidence,
        advice: format!("Upgrade or fix the {by}, which breaks {rule}.{meanwhile}"),
        ..Diagnosis::new(Cause::Violation, Some(by), Rank::Connection, finding.at)
    })
}

/// A diagnosis that holds up every lane that was open during `wait`.
fn holdup(report: &Report, cause: Cause, by: Side, waits: &Waits, wait: Wait) -> Diagnosis {
    let was_open =
        |lane: &&Lane| lane.closed.time >= wait.since.time && lane.opened.time <= wait.end();
    let ongoing = waits.open() == Some(wait);
    let end = if ongoing {
        "had not ended when the traffic did"
    } else {
        "then ended"
    };
    let mut evidence = vec![format!(
        "It began{}, lasted {}, and {end}.",
        at_packet(wait.since),
        Elapsed(wait.length)
    )];
    if waits.count() > u64::from(!ongoing) {
        let (count, total) = (waits.count(), Elapsed(waits.total()));
        evidence.push(format!(
            "The spells that ended, {count} in all, came to {total}."
        ));
    }
    Diagnosis {
        length: wait.length,
        ongoing,
        evidence,
        also: ids(report.lanes.iter().filter(was_open)),
        ..Diagnosis::new(cause, Some(by), Rank::Connection, wait.since)
    }
}

pub(super) fn blocked(report: &Report) -> Option<Diagnosis> {
    let wait = report.blocked.open().or(report.blocked.longest())?;
    let reason = report.blocked_reason.as_deref().unwrap_or_default();
    Some(Diagnosis {
        message: format!(
            "The server blocked the connection for {}: \"{reason}\".",
            Elapsed(wait.length)
        ),
        advice:
            "Clear the broker's memory or disk alarm. A blocked connection is not read at all, \
                 acknowledgements included, so consume on a connection that does not publish."
                .into(),
        ..holdup(report, Cause::Blocked, Side::Server, &report.blocked, wait)
    })
}

pub(super) fn not_reading(report: &Report, side: Side) -> Option<Diagnosis> {
    let waits = &report.peer(side).zero_window;
    // A server that has said that it blocks has explained why it does not read.
    let is_long = |wait: &Wait| {
        let explained = (side == Side::Server).then(|| overlap(&report.blocked, *wait));
        wait.length.saturating_sub(explained.unwrap_or_default()) >= patience(report)
    };
    let wait = [waits.open(), waits.longest()]
        .into_iter()
        .flatten()
        .find(is_long)?;
    let mut found = holdup(report, Cause::NotReading, side, waits, wait);
    found.message = format!(
        "The {side} stopped reading its socket: its TCP window was zero for {}.",
        Elapsed(wait.length)
    );
    let incoming = report
        .lanes
        .iter()
        .filter(|lane| lane.sender != side && lane.totals.deliveries > 0);
    if let Some(lane) = incoming.max_by_key(|lane| lane.totals.deliveries) {
        found.lane = Some(lane.id);
        let limit = match lane.in_force {
            Limit::Count(count) if !lane.activity.by_credit => {
                format!(", under a limit of {count}")
            }
            Limit::Unlimited => ", under no limit".into(),
            _ => String::new(),
        };
        found.evidence.push(format!(
            "It had been sent {} on {}{limit}.",
            deliveries(lane.totals.deliveries),
            name(lane)
        ));
    }
    found.advice = match side {
        Side::Client => "Take a thread dump of the client: whatever reads the socket is blocked or busy. \
                         Keep work off that thread, and set a window that the client can hold.",
        Side::Server => "Look for a memory or disk alarm, or an overloaded queue, on the broker or on a proxy before it.",
    }
    .into();
    Some(found)
}

/// Whether nothing but heartbeats and the like passed.
pub(super) fn is_silent(report: &Report) -> bool {
    let deliveries = report.to_client.deliveries | report.to_server.deliveries;
    deliveries == 0
        && report
            .lanes
            .iter()
            .all(|lane| lane.activity.at_most_once == 0)
}

/// For a silent connection whose beginning was missed.
pub(super) fn unknown(report: &Report) -> Diagnosis {
    let start = report
        .findings
        .iter()
        .find(|finding| finding.kind == Kind::PartialCapture);
    let at = start.map_or(report.ended, |finding| finding.at);
    Diagnosis {
        message: "The capture shows too little to tell: it began after the connection did, and holds no delivery.".into(),
        evidence: vec![
            "An idle consumer looks the same as one whose window filled before the capture.".into(),
        ],
        advice: CAPTURE_AGAIN.into(),
        ..Diagnosis::new(Cause::Unknown, None, Rank::Departure, at)
    }
}

pub(super) const CAPTURE_AGAIN: &str = "Start the capture first, then restart the consumer or make it reconnect, \
    and capture until it is stuck again. Meanwhile, the broker's count of unacknowledged messages shows whether it holds any.";
