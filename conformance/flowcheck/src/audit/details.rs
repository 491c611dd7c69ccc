//! What the terminal report and the page say of each connection and lane.

use std::cmp::Reverse;
use std::fmt::Write;

use flow_conformance::monitor::{
    Blocked, Elapsed, Ending, Finding, Lane, Limit, Protocol, Side, Spell,
};

use super::collect::{Audit, Connection};
use super::unread::count;
use super::words::{MAX_SHOWN, Weight, deliveries, packet};
use crate::output::Grouped;

/// The connections and lanes to show, in their own order. If there are too many, those with
/// findings and then the busiest are chosen, and the sentence says so.
pub fn featured(audit: &Audit) -> (Vec<(&Connection, Vec<&Lane>)>, Option<String>) {
    let mut rows = Vec::new();
    for connection in &audit.connections {
        let report = &connection.report;
        let is_mqtt = matches!(report.protocol, Protocol::Mqtt5 | Protocol::Mqtt311);
        let in_use = report.to_client.deliveries + report.to_server.deliveries > 0;
        for lane in &report.lanes {
            let weight = weight(connection.findings_on(lane));
            // MQTT has both directions whether or not they are used.
            if !(is_mqtt && in_use && lane.totals.deliveries == 0 && weight == Weight::Clean) {
                rows.push((
                    (weight, Reverse(lane.totals.deliveries)),
                    connection,
                    Some(lane),
                ));
            }
        }
        if report.lanes.is_empty() {
            rows.push((
                (weight(report.findings.iter()), Reverse(0)),
                connection,
                None,
            ));
        }
    }
    rows.sort_by_key(|&(rank, ..)| rank);
    let rest = rows
        .len()
        .checked_sub(MAX_SHOWN)
        .filter(|&rest| rest > 0)
        .map(|rest| {
            let rest = count(
                rest as u64,
                "more link or consumer is",
                "more links and consumers are",
            );
            format!("{rest} listed by --json.")
        });
    rows.truncate(MAX_SHOWN);
    rows.sort_by_key(|(_, connection, lane)| (connection.number, lane.map(|lane| lane.id)));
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

/// For deliveries that belong to no lane: 0-9-1's publishes.
pub fn connection_summary(Connection { report, .. }: &Connection) -> Option<String> {
    match report.to_server.deliveries {
        published @ 1.. if report.protocol == Protocol::Amqp091 => Some(format!(
            "The client published {}.",
            count(published, "message", "messages")
        )),
        _ => report
            .lanes
            .is_empty()
            .then(|| "No link or consumer was seen.".into()),
    }
}

pub fn lane_title(lane: &Lane) -> String {
    match (&lane.address, lane.sender) {
        (Some(address), Side::Server) => format!("{}, from \"{address}\"", lane.name),
        (Some(address), Side::Client) => format!("{}, to \"{address}\"", lane.name),
        (None, _) => lane.name.clone(),
    }
}

/// A lane's figures, each under a label.
pub fn lane_facts(audit: &Audit, protocol: Protocol, lane: &Lane) -> Vec<(&'static str, String)> {
    let limit = match (protocol, lane.asked, lane.in_force) {
        (Protocol::Mqtt311, ..) => "not on the wire in this version, so there is no verdict".into(),
        (_, Limit::Unknown, Limit::Unknown) => "not in the capture".into(),
        (Protocol::Amqp10, asked, left) => format!("credit of up to {asked} granted, {left} left"),
        (_, Limit::Unlimited, in_force) => format!("none asked for, {in_force} in force"),
        (_, asked, in_force) => format!("{asked} asked for, {in_force} in force"),
    };
    let sent = format!(
        "{} by the {}, at most {} unacknowledged",
        Grouped(lane.totals.deliveries),
        lane.sender,
        Grouped(lane.totals.peak_unacked.into())
    );
    let mut facts = vec![("limit", limit), ("deliveries", sent)];
    let lasting = lane
        .blocked
        .iter()
        .filter(|blocked| !blocked.total.is_zero());
    for Blocked { total, longest, .. } in lasting {
        let (gate, receiver) = (longest.gate, lane.sender.peer());
        facts.push((
            "blocked",
            format!("{} on {gate}, the {receiver}'s move", Elapsed(*total)),
        ));
        facts.push(("longest", spell(longest)));
    }
    facts.extend(ending(audit, lane).map(|text| ("at the end", text)));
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

pub fn ending(audit: &Audit, lane: &Lane) -> Option<String> {
    let sender = lane.sender;
    match lane.ending {
        Ending::Shut(shut) => Some(format!(
            "the {}'s move: shut on {} for {}",
            sender.peer(),
            shut.gate,
            spell(&shut)
        )),
        Ending::Open { room, idle, .. } => {
            let room = room
                .count()
                .map_or("any number".into(), |room| format!("{room} more"));
            let mut text = format!("the {sender}'s move: room for {room}");
            if idle >= audit.options.stall_after && !idle.is_zero() {
                _ = write!(text, ", and nothing sent for {}", Elapsed(idle));
                if lane.refused > 0 {
                    _ = write!(text, " ({} refused by PUBREC)", deliveries(lane.refused));
                }
                text += "; the wire cannot show whether more was queued";
            }
            Some(text)
        }
        _ => None,
    }
}
