//! The rule about closes, cancels and dropped sockets.

use alloc::{format, string::String, vec::Vec};

use super::{
    case::{Case, at_packet, deliveries, ids, name},
    cause::{Cause, Diagnosis, Rank},
};
use crate::monitor::{Closure, Elapsed, Kind, Lane, Manner, Protocol, Report, Scope, Side};

pub(super) fn closed(report: &Report, closure: &Closure) -> Option<Diagnosis> {
    let Closure {
        by,
        scope,
        ref manner,
        at,
    } = *closure;
    let was_ended = |lane: &&Lane| match scope {
        Scope::Lane(id) => lane.id == id,
        Scope::Connection => lane.closed.time >= at.time,
        Scope::Session(_) | Scope::Channel(_) => lane.closed == at,
        Scope::UnknownLink | Scope::Subscription => false,
    };
    let ended = Vec::from_iter(
        report
            .lanes
            .iter()
            .filter(was_ended)
            .map(|lane| Case::new(report, lane)),
    );
    let holding = || {
        ended
            .iter()
            .filter(|case| case.held() > 0 && case.acks_would_show())
    };
    let held = holding().fold(0_u64, |sum, case| sum.saturating_add(case.held()));
    let chief = holding()
        .chain(&ended)
        .min_by_key(|case| (case.held() == 0, case.lane.totals.deliveries == 0));
    let lane = chief
        .map(|case| case.lane)
        .filter(|lane| scope != Scope::Connection || lane.totals.deliveries > 0);

    let deed = deed(report.protocol, scope, lane);
    let message = match manner {
        Manner::Error(error) => format!("The {by} {deed}: \"{error}\"."),
        Manner::Cancelled => format!("The {by} {deed}."),
        Manner::Dropped | Manner::Reset if held == 0 => return None,
        Manner::Dropped => format!(
            "The {by} closed its socket without a word, with {} unacknowledged.",
            deliveries(held)
        ),
        Manner::Reset => format!(
            "The {by} reset the connection, with {} unacknowledged.",
            deliveries(held)
        ),
    };

    let mut evidence = Vec::from([format!("It did so{}.", at_packet(at))]);
    if let Some(case) = chief.filter(|_| held > 0) {
        evidence.push(format!(
            "The {} held {}, which may be sent again.",
            case.receiver,
            deliveries(case.held())
        ));
    }
    let peer = by.peer();
    let silence = report.peer(peer).last_heard.map(|heard| heard.until(at));
    if let Some(silence) =
        silence.filter(|&silence| silence >= report.stall_after && scope == Scope::Connection)
    {
        evidence.push(format!(
            "The {peer} had sent nothing, not even a heartbeat, for {}.",
            Elapsed(silence)
        ));
    }
    let is_clear = |kind: Kind, who| {
        kind != Kind::PartialCapture && !(kind.is_violation() && who == Some(peer))
    };
    let was_sent_to = ended
        .iter()
        .any(|case| case.receiver == by && case.lane.totals.deliveries > 0);
    if was_sent_to
        && matches!(manner, Manner::Error(_))
        && report.findings.iter().all(|f| is_clear(f.kind, f.by))
    {
        evidence.push(format!(
            "The {peer} had kept within every limit on the wire."
        ));
    }

    // A side that gives up on a peer who has stopped acknowledging is the effect, not the cause.
    let waited = holding().any(|case| case.sender == by && case.overdue_ack().is_some());
    let (rank, advice) = match (manner, by) {
        (Manner::Error(error), _) if waited && speaks_of_time(error) => (Rank::Effect, GAVE_UP),
        (Manner::Cancelled, _) if waited => (Rank::Effect, GAVE_UP),
        (Manner::Error(_), Side::Server) => (
            Rank::Close,
            "Act on the server's reason, and see its log. Make sure that the client notices the close, and opens again what it lost.",
        ),
        (Manner::Error(_), Side::Client) => (
            Rank::Close,
            "See the client's log. If its reason names a limit that the server kept, the client's library miscounts.",
        ),
        (Manner::Cancelled, _) => (
            Rank::Close,
            "The queue was probably deleted, or its node went down. Make the client handle the cancellation and subscribe again.",
        ),
        (_, Side::Server) => (
            Rank::Effect,
            "See the broker's log for missed heartbeats or a restart, and check the idle timeout of any proxy on the way.",
        ),
        (_, Side::Client) => (
            Rank::Departure,
            "Find out whether the client crashed or was killed. It should finish or hand back its messages, and then close.",
        ),
    };
    let is_later = |lane: &Lane| lane.opened.or_later(at) != at && lane.totals.deliveries > 0;
    let carried_on = ended.is_empty() && report.lanes.iter().any(is_later);
    Some(Diagnosis {
        lane: lane.map(|lane| lane.id),
        ongoing: !carried_on,
        message,
        evidence,
        advice: advice.into(),
        also: ids(ended.iter().map(|case| case.lane)),
        ..Diagnosis::new(Cause::Closed, Some(by), rank, at)
    })
}

const GAVE_UP: &str = "It gave up waiting. Acknowledge sooner, or raise its timeout if the work really takes this long.";

/// No protocol has a code for a consumer's timeout, so only the text can say.
fn speaks_of_time(error: &str) -> bool {
    let error = error.to_ascii_lowercase();
    ["timeout", "timed out", "time-out"]
        .iter()
        .any(|word| error.contains(word))
}

fn deed(protocol: Protocol, scope: Scope, lane: Option<&Lane>) -> String {
    let title = lane.map(name);
    let with_lane = |deed: String| match &title {
        Some(title) => format!("{deed}, and with it {title}"),
        None => deed,
    };
    match scope {
        Scope::Connection => "closed the connection".into(),
        Scope::Subscription => "refused a subscription".into(),
        Scope::Session(channel) => with_lane(format!("ended the session on channel {channel}")),
        Scope::Channel(channel) => with_lane(format!("closed channel {channel}")),
        Scope::Lane(_) | Scope::UnknownLink => {
            let (verb, noun) = match protocol {
                Protocol::Amqp10 => ("detached", "a link"),
                _ => ("cancelled", "a consumer"),
            };
            format!("{verb} {}", title.as_deref().unwrap_or(noun))
        }
    }
}
