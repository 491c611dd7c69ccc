//! The report as JSON.

use std::time::Duration;

use flow_conformance::diagnosis::Diagnosis;
use flow_conformance::monitor::{
    Backlog, Closure, Ending, Finding, Lane, LaneId, Limit, Manner, Report, Scope, Spell, Totals,
    Wait, Waits,
};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::causes::{Causes, Subject};
use super::collect::{Audit, Connection};
use super::{lanes, summary, unread};

pub struct Document<'a> {
    audit: &'a Audit,
    causes: Causes,
}

impl<'a> Document<'a> {
    pub fn new(audit: &'a Audit) -> Self {
        Self {
            audit,
            causes: Causes::new(audit),
        }
    }
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { audit, causes } = self;
        let diagnoses = causes
            .all
            .iter()
            .map(|found| diagnosis(found, &audit.connections[found.connection].report));
        let connections = audit.connections.iter().enumerate();
        let connections = connections.map(|(index, each)| connection(causes, index, each));
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("conclusion", &summary::conclusion(audit, causes))?;
        map.serialize_entry("violations", &audit.violations)?;
        map.serialize_entry("deliveries", &audit.deliveries)?;
        map.serialize_entry("diagnosis", &OneByOne(diagnoses))?;
        map.serialize_entry("capture", &unread::json(audit))?;
        map.serialize_entry("connections", &OneByOne(connections))?;
        map.end()
    }
}

/// A list that holds one item's JSON at a time.
struct OneByOne<I>(I);

impl<I: Iterator<Item = Value> + Clone> Serialize for OneByOne<I> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.clone())
    }
}

fn diagnosis(found: &Diagnosis, report: &Report) -> Value {
    json!({
        "cause": found.cause.to_string(),
        "by": found.by.map(|side| side.to_string()),
        "connection": found.connection,
        "lane": place(found.lane, &report.lanes),
        "packet": found.at.packet,
        "seconds": seconds(found.length),
        "ongoing": found.ongoing,
        "message": found.message,
        "evidence": found.evidence,
        "advice": found.advice,
    })
}

fn place(id: Option<LaneId>, lanes: &[Lane]) -> Option<usize> {
    lanes.iter().position(|lane| Some(lane.id) == id)
}

fn connection(causes: &Causes, index: usize, connection: &Connection) -> Value {
    let report = &connection.report;
    let findings = report
        .findings
        .iter()
        .map(|each| finding(each, &report.lanes));
    let closures = report
        .closures
        .iter()
        .map(|each| closure(each, &report.lanes));
    json!({
        "protocol": report.protocol.id(),
        "client": connection.client.to_string(),
        "server": connection.server.to_string(),
        "to_client": totals(report.to_client),
        "to_server": totals(report.to_server),
        "round_trip_seconds": report.round_trip().map(seconds),
        "blocked": waits(&report.blocked),
        "blocked_reason": report.blocked_reason,
        "zero_window": {"client": waits(&report.client.zero_window), "server": waits(&report.server.zero_window)},
        "closures": Value::from_iter(closures),
        "findings": Value::from_iter(findings),
        "lanes": Value::from_iter(Subject::all(causes, index, connection).map(lane)),
        "unlisted_violations": report.unlisted_violations,
        "unlisted_lanes": report.unlisted_lanes,
    })
}

/// Null if there were none.
fn waits(waits: &Waits) -> Value {
    let wait = |wait: Wait| json!({"packet": wait.since.packet, "seconds": seconds(wait.length)});
    if waits.open().or(waits.longest()).is_none() {
        return Value::Null;
    }
    json!({
        "ended": waits.count(),
        "seconds": seconds(waits.total()),
        "longest": waits.longest().map(wait),
        "open": waits.open().map(wait),
    })
}

fn closure(closure: &Closure, lanes: &[Lane]) -> Value {
    let (scope, lane) = match closure.scope {
        Scope::Session(_) => ("session", None),
        Scope::Channel(_) => ("channel", None),
        Scope::Lane(id) => ("lane", Some(id)),
        Scope::UnknownLink => ("lane", None),
        Scope::Subscription => ("subscription", None),
        _ => ("connection", None),
    };
    let (manner, reason) = match &closure.manner {
        Manner::Error(reason) => ("error", Some(reason)),
        Manner::Cancelled => ("cancelled", None),
        Manner::Reset => ("reset", None),
        _ => ("dropped", None),
    };
    json!({
        "by": closure.by.to_string(),
        "scope": scope,
        "lane": place(lane, lanes),
        "manner": manner,
        "reason": reason,
        "packet": closure.at.packet,
    })
}

fn backlog(backlog: &Backlog, lane: &Lane) -> Value {
    json!({
        "count": backlog.count,
        "oldest": backlog.oldest.id,
        "packet": backlog.oldest.at.packet,
        "seconds": seconds(backlog.oldest.at.until(lane.closed)),
        "skipped": backlog.skipped,
        "first_skipped": Value::from_iter(backlog.first_skipped.iter().map(|each| each.id)),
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
        "lane": place(finding.lane, lanes),
    })
}

fn lane(subject: Subject<'_>) -> Value {
    let (lane, activity) = (subject.lane, &subject.lane.activity);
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
    let mut ending = match lane.ending {
        Ending::Shut(shut) => json!({
            "state": "shut",
            "window": shut.gate.to_string(),
            "spell": spell(&shut),
        }),
        Ending::Open { room, since, idle } => json!({
            "state": "open",
            "room": limit(room),
            "spell": {"packet": since.packet, "seconds": seconds(idle)},
        }),
        _ => json!({"state": "unknown"}),
    };
    if let Some(side) = subject.whose_move() {
        ending["move"] = side.to_string().into();
    }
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
        "accepted": activity.accepted,
        "rejected": activity.refused,
        "returned": activity.returned,
        "redelivered": activity.redelivered,
        "qos0": activity.at_most_once,
        "per_second": lanes::rate(lane),
        "seconds_to_ack": activity.mean_time_to_ack().map(|mean| json!({"mean": seconds(mean), "max": seconds(activity.slowest_ack)})),
        "backlog": activity.backlog.as_deref().map(|each| backlog(each, lane)),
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
