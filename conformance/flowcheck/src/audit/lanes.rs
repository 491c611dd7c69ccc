//! What the terminal report and the page say of each connection and lane.

use std::cmp::Reverse;
use std::fmt::Write;

use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::{
    Blocked, Elapsed, Ending, Finding, Lane, Limit, Manner, Protocol, Side, Spell, Waits,
};

use super::causes::{Causes, Subject};
use super::collect::{Audit, Connection};
use super::point::{self, MAX_SHOWN, Weight, packet};
use super::unread::count;
use crate::output::Grouped;
use crate::units::show_number;

/// The connections and lanes to show, in their own order. If there are too many, those with
/// causes, those with findings and then the busiest are chosen, and the sentence says so.
pub fn featured<'a>(
    audit: &'a Audit,
    causes: &'a Causes,
) -> (Vec<(&'a Connection, Vec<Subject<'a>>)>, Option<String>) {
    let mut rows = Vec::new();
    for (index, connection) in audit.connections.iter().enumerate() {
        let report = &connection.report;
        let is_mqtt = matches!(report.protocol, Protocol::Mqtt5 | Protocol::Mqtt311);
        let messages = |lane: &Lane| lane.totals.deliveries + lane.activity.at_most_once;
        let in_use = report.lanes.iter().any(|lane| messages(lane) > 0);
        for subject in Subject::all(causes, index, connection) {
            let lane = subject.lane;
            let own = subject.causes().filter(|found| found.lane == Some(lane.id));
            let weight = own
                .map(point::weight)
                .fold(weight(connection.findings_on(lane)), Weight::min);
            // MQTT has both directions whether or not they are used.
            if !(is_mqtt && in_use && messages(lane) == 0 && weight == Weight::Clean) {
                rows.push(((weight, Reverse(messages(lane))), connection, Some(subject)));
            }
        }
        if report.lanes.is_empty() {
            let weight = causes
                .on(index)
                .map(point::weight)
                .fold(weight(report.findings.iter()), Weight::min);
            rows.push(((weight, Reverse(0)), connection, None));
        }
    }
    rows.sort_by_key(|&(rank, ..)| rank);
    let rest = (rows.len() > MAX_SHOWN).then(|| {
        let rest = (rows.len() - MAX_SHOWN) as u64;
        let rest = count(
            rest,
            "more link or consumer is",
            "more links and consumers are",
        );
        format!("{rest} listed by --json.")
    });
    rows.truncate(MAX_SHOWN);
    rows.sort_by_key(|(_, connection, subject)| {
        (connection.number, subject.map(|each| each.lane.id))
    });
    let groups = rows.chunk_by(|a, b| a.1.number == b.1.number);
    let groups = groups.map(|rows| (rows[0].1, rows.iter().filter_map(|row| row.2).collect()));
    (groups.collect(), rest)
}

fn weight<'a>(findings: impl Iterator<Item = &'a Finding>) -> Weight {
    let weights = findings.map(|finding| match finding.kind.is_violation() {
        true => Weight::Violation,
        false => Weight::Note,
    });
    weights.min().unwrap_or(Weight::Clean)
}

pub fn connection_title(connection: &Connection) -> String {
    let Connection {
        number,
        client,
        server,
        report,
        ..
    } = connection;
    format!(
        "Connection {number}: {}, client {client}, server {server}",
        report.protocol
    )
}

/// Sentences on what belongs to no one lane.
pub fn connection_facts(Connection { report, .. }: &Connection) -> Vec<String> {
    let mut facts = Vec::new();
    match report.to_server.deliveries {
        published @ 1.. if report.protocol == Protocol::Amqp091 => {
            facts.push(format!(
                "The client published {}.",
                count(published, "message", "messages")
            ));
        }
        _ if report.lanes.is_empty() => facts.push("No link or consumer was seen.".into()),
        _ => {}
    }
    facts.extend(
        report
            .round_trip()
            .map(|time| format!("A round trip takes about {}.", Elapsed(time))),
    );
    let mut spells = |what: &str, waits: &Waits| {
        let open = waits.open().map(|wait| wait.length);
        let (times, total) = (
            waits.count() + u64::from(open.is_some()),
            waits.total() + open.unwrap_or_default(),
        );
        facts.extend((times > 0).then(|| {
            format!(
                "{what} {}, for {} in all.",
                count(times, "time", "times"),
                Elapsed(total)
            )
        }));
    };
    spells("The server blocked the connection", &report.blocked);
    spells(
        "The client's TCP window was zero",
        &report.client.zero_window,
    );
    spells(
        "The server's TCP window was zero",
        &report.server.zero_window,
    );
    facts.extend(report.closures.iter().filter_map(|closure| {
        let deed = match closure.manner {
            Manner::Dropped => "closed its socket without the protocol's own close",
            Manner::Reset => "reset the connection",
            _ => return None,
        };
        Some(format!(
            "The {} {deed} at packet {}.",
            closure.by,
            packet(closure.at)
        ))
    }));
    facts
}

/// Deliveries a second, from the first to the last.
pub fn rate(lane: &Lane) -> Option<f64> {
    let period = lane.activity.first_delivery?.until(lane.last_delivery?);
    (!period.is_zero()).then(|| (lane.totals.deliveries - 1) as f64 / period.as_secs_f64())
}

/// A lane's figures, each under a label.
pub fn lane_facts(subject: Subject<'_>) -> Vec<(&'static str, String)> {
    let (lane, activity) = (subject.lane, &subject.lane.activity);
    let limit = match (
        subject.connection.report.protocol,
        lane.asked,
        lane.in_force,
    ) {
        (Protocol::Mqtt311, ..) => "not on the wire in this version, so there is no verdict".into(),
        (Protocol::Amqp091, ..) if lane.sender == Side::Client => {
            "the publisher's own, and not on the wire".into()
        }
        (_, Limit::Unknown, Limit::Unknown) => "not in the capture".into(),
        (Protocol::Amqp10, asked, left) => format!("credit of up to {asked} granted, {left} left"),
        (_, Limit::Unlimited, in_force) => format!("none asked for, {in_force} in force"),
        (_, asked, in_force) => format!("{asked} asked for, {in_force} in force"),
    };
    let mut sent = format!(
        "{} by the {}, at most {} unacknowledged",
        Grouped(lane.totals.deliveries),
        lane.sender,
        Grouped(lane.totals.peak_unacked.into())
    );
    if activity.redelivered > 0 {
        _ = write!(sent, ", {} redelivered", Grouped(activity.redelivered));
    }
    let mut facts = vec![("limit", limit), ("deliveries", sent)];
    if activity.at_most_once > 0 {
        let messages = count(activity.at_most_once, "message", "messages");
        facts.push((
            "besides",
            format!("{messages} of QoS 0, which no window counts"),
        ));
    }
    facts.extend(rate(lane).map(|rate| ("rate", format!("{} a second", show_number(rate)))));
    if let Some(mean) = activity.mean_time_to_ack() {
        let outcomes = [
            (activity.accepted, "accepted"),
            (activity.refused, "refused"),
            (activity.returned, "handed back"),
        ];
        let outcomes = outcomes.iter().filter(|(number, _)| *number > 0);
        let outcomes =
            Vec::from_iter(outcomes.map(|(number, name)| format!("{} {name}", Grouped(*number))));
        let (mean, slowest) = (Elapsed(mean), Elapsed(activity.slowest_ack));
        facts.push((
            "answers",
            format!(
                "{}, in {mean} on average and {slowest} at most",
                outcomes.join(", ")
            ),
        ));
    }
    if let Some(backlog) = &activity.backlog {
        let age = Elapsed(backlog.oldest.at.until(lane.closed));
        let mut text = format!(
            "{} at the end, the oldest for {age}",
            Grouped(backlog.count)
        );
        if backlog.skipped > 0 {
            _ = write!(
                text,
                "; {} passed over for later ones",
                Grouped(backlog.skipped)
            );
        }
        facts.push(("unanswered", text));
    }
    for Blocked { total, longest, .. } in lane.blocked.iter().filter(|each| !each.total.is_zero()) {
        facts.push((
            "blocked",
            format!("{} on {}", Elapsed(*total), longest.gate),
        ));
        facts.push(("longest", spell(longest)));
    }
    facts.extend(ending(subject).map(|text| ("at the end", text)));
    facts
}

fn spell(spell: &Spell) -> String {
    let mut text = format!(
        "{} from packet {}",
        Elapsed(spell.length),
        packet(spell.since)
    );
    if let Some(id) = spell.oldest {
        _ = write!(
            text,
            ", with {} {id} the oldest unacknowledged",
            spell.gate.delivery_noun()
        );
    }
    text
}

pub fn ending(subject: Subject<'_>) -> Option<String> {
    let (lane, mover) = (subject.lane, subject.whose_move()?);
    let cause = subject
        .causes()
        .find(|found| found.ongoing && found.cause != Cause::Violation);
    let mut text = format!("the {mover}'s move");
    if let Some(found) = cause {
        _ = write!(text, " ({})", found.cause);
    }
    match lane.ending {
        Ending::Shut(shut) => _ = write!(text, ": shut on {} for {}", shut.gate, spell(&shut)),
        Ending::Open { room, idle, .. } => {
            let room = room
                .count()
                .map_or("any number".into(), |room| format!("{room} more"));
            _ = write!(text, ": room for {room}");
            if idle >= subject.connection.report.stall_after && !idle.is_zero() {
                _ = write!(text, ", and nothing sent for {}", Elapsed(idle));
                if lane.refused > 0 {
                    _ = write!(
                        text,
                        " ({} refused by PUBREC)",
                        count(lane.refused, "delivery", "deliveries")
                    );
                }
                if cause.is_none() {
                    text += "; the wire cannot show whether more was queued";
                }
            }
        }
        _ => {}
    }
    Some(text)
}
