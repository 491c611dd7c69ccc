//! The report as JSON.

use std::time::Duration;

use flow_conformance::monitor::{Ending, Finding, Lane, Limit, Spell, Totals};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::collect::{Audit, Connection};
use super::{unread, words};

#[derive(Serialize)]
pub struct Document<'a> {
    conclusion: String,
    violations: u64,
    deliveries: u64,
    capture: Value,
    #[serde(serialize_with = "one_by_one")]
    connections: &'a [Connection],
}

impl<'a> Document<'a> {
    pub fn new(audit: &'a Audit) -> Self {
        Self {
            conclusion: words::conclusion(audit).label,
            violations: audit.violations,
            deliveries: audit.deliveries,
            capture: unread::json(audit),
            connections: &audit.connections,
        }
    }
}

/// Holds one connection's JSON at a time.
fn one_by_one<S: Serializer>(connections: &[Connection], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(connections.iter().map(connection))
}

fn connection(
    Connection {
        client,
        server,
        report,
        ..
    }: &Connection,
) -> Value {
    let findings = report
        .findings
        .iter()
        .map(|each| finding(each, &report.lanes));
    json!({
        "protocol": report.protocol.id(),
        "client": client.to_string(),
        "server": server.to_string(),
        "to_client": totals(report.to_client),
        "to_server": totals(report.to_server),
        "findings": Value::from_iter(findings),
        "lanes": Value::from_iter(report.lanes.iter().map(lane)),
    })
}

fn totals(totals: Totals) -> Value {
    json!({"deliveries": totals.deliveries, "peak_unacked": totals.peak_unacked})
}

fn finding(finding: &Finding, lanes: &[Lane]) -> Value {
    json!({
        "severity": if finding.kind.is_violation() { "violation" } else { "note" },
        "kind": finding.kind.to_string(),
        "by": finding.by.map(|side| side.to_string()),
        "packet": finding.at.packet,
        "message": finding.message,
        "section": finding.section,
        "count": finding.count,
        "lane": lanes.iter().position(|lane| Some(lane.id) == finding.lane),
    })
}

fn lane(lane: &Lane) -> Value {
    let (sender, receiver) = (lane.sender.to_string(), lane.sender.peer().to_string());
    let blocked = lane.blocked.iter().map(|blocked| {
        json!({
            "window": blocked.longest.gate.to_string(),
            "move": receiver,
            "seconds": seconds(blocked.total),
            "stalls": blocked.stalls,
            "longest": spell(&blocked.longest),
        })
    });
    let ending = match lane.ending {
        Ending::Shut(shut) => json!({
            "state": "shut",
            "move": receiver,
            "window": shut.gate.to_string(),
            "spell": spell(&shut),
        }),
        Ending::Open { room, since, idle } => json!({
            "state": "open",
            "move": sender,
            "room": limit(room),
            "spell": {"packet": since.packet, "seconds": seconds(idle)},
        }),
        _ => json!({"state": "unknown"}),
    };
    json!({
        "name": lane.name,
        "address": lane.address,
        "sender": sender,
        "asked": limit(lane.asked),
        "in_force": limit(lane.in_force),
        "deliveries": lane.totals.deliveries,
        "peak_unacked": lane.totals.peak_unacked,
        "unacked": lane.unacked,
        "refused": lane.refused,
        "blocked": Value::from_iter(blocked),
        "ending": ending,
    })
}

fn spell(spell: &Spell) -> Value {
    json!({"packet": spell.since.packet, "seconds": seconds(spell.length), "oldest": spell.oldest})
}

fn limit(limit: Limit) -> Value {
    match limit {
        Limit::Unknown => Value::Null,
        Limit::Unlimited => "unlimited".into(),
        Limit::Count(count) => count.into(),
    }
}

fn seconds(time: Duration) -> f64 {
    time.div_duration_f64(Duration::from_secs(1))
}
