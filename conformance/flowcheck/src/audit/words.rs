//! What the terminal report and the page lead with. Names from the wire are not yet escaped.

use std::fmt::Write;

use flow_conformance::monitor::{Ending, Finding, Kind, Protocol, Side, Stamp};

use super::collect::{Audit, Connection};
use super::details::ending;
use super::unread::{self, count, remarks};
use crate::output::Grouped;

/// How many findings, connections and lanes a person is shown. The JSON has the rest.
pub const MAX_SHOWN: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Violation,
    Note,
    Clean,
}

/// Something that the report leads with.
pub struct Point {
    pub weight: Weight,
    pub label: String,
    pub text: String,
}

pub fn deliveries(number: u64) -> String {
    count(number, "delivery", "deliveries")
}

pub fn packet(at: Stamp) -> u64 {
    at.packet.unwrap_or_default()
}

fn findings(audit: &Audit) -> impl Iterator<Item = (&Connection, &Finding)> {
    let connections = audit.connections.iter();
    connections
        .flat_map(|connection| std::iter::repeat(connection).zip(&connection.report.findings))
}

pub fn conclusion(audit: &Audit) -> Point {
    let blamed = |side| findings(audit).any(|(_, f)| f.kind.is_violation() && f.by == Some(side));
    let has = |kind| findings(audit).any(|(_, finding)| finding.kind == kind);
    let unjudged = |connection: &Connection| connection.report.protocol == Protocol::Mqtt311;
    let (weight, label) = if audit.violations > 0 {
        let by = match (blamed(Side::Client), blamed(Side::Server)) {
            (true, false) => "the client",
            (false, true) => "the server",
            _ => "both sides",
        };
        let violations = count(audit.violations, "violation", "violations");
        (Weight::Violation, format!("{violations}, by {by}."))
    } else if audit.connections.iter().all(unjudged) {
        (
            Weight::Note,
            "No verdict: before version 5, MQTT has no window on the wire.".into(),
        )
    } else {
        let seen = if has(Kind::PartialCapture) {
            " in what the capture shows"
        } else {
            ""
        };
        match has(Kind::Stall) {
            true => (
                Weight::Note,
                format!("No violations{seen}, but a window stayed shut."),
            ),
            false => (Weight::Clean, format!("No violations{seen}.")),
        }
    };
    let text = format!(
        "{} {}.",
        deliveries(audit.deliveries),
        unread::extent(audit)
    );
    Point {
        weight,
        label,
        text,
    }
}

/// The findings, the gravest first, and then what the reader should know about the capture.
pub fn points(audit: &Audit) -> Vec<Point> {
    let mut all: Vec<_> = findings(audit).collect();
    all.sort_by_key(|(_, f)| {
        (
            !f.kind.is_violation(),
            f.kind == Kind::PartialCapture,
            f.at.packet,
        )
    });
    let shown = all.iter().take(MAX_SHOWN);
    let mut points: Vec<_> = shown
        .map(|(connection, f)| finding(connection, f))
        .collect();
    let note = |label: &str, text| Point {
        weight: Weight::Note,
        label: label.into(),
        text,
    };
    if let Some(more @ 1..) = all.len().checked_sub(MAX_SHOWN) {
        let more = count(more as u64, "more finding is", "more findings are");
        points.push(note("and more", format!("{more} listed by --json.")));
    }
    // The one way that the wire hints at a sender that has lost count of its quota.
    let silent = audit.connections.iter().flat_map(|connection| {
        connection.report.lanes.iter().filter_map(|lane| {
            let Ending::Open { idle, .. } = lane.ending else {
                return None;
            };
            let label = format!("idle with room on connection {}", connection.number);
            let text = || format!("{}: {}", lane.name, ending(audit, lane).unwrap_or_default());
            (lane.refused > 0 && idle >= audit.options.stall_after).then(|| note(&label, text()))
        })
    });
    points.extend(silent.take(MAX_SHOWN));
    points.extend(remarks(audit).into_iter().map(|text| note("capture", text)));
    points
}

fn finding(connection: &Connection, finding: &Finding) -> Point {
    let violation = finding.kind.is_violation();
    let mut label = finding.kind.to_string();
    if let (true, Some(side)) = (violation, finding.by) {
        _ = write!(label, " by the {side}");
    }
    _ = write!(
        label,
        " at packet {}, connection {}",
        packet(finding.at),
        connection.number
    );
    if finding.count > 1 {
        _ = write!(label, " ({} times)", Grouped(finding.count));
    }
    let mut text = finding.message.clone();
    if let Some(section) = &finding.section {
        _ = write!(text, " [{section}]");
    }
    let weight = if violation {
        Weight::Violation
    } else {
        Weight::Note
    };
    Point {
        weight,
        label,
        text,
    }
}
