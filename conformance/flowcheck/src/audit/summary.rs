//! What the terminal report and the page lead with: the headline, the causes and the findings.

use std::collections::HashMap;

use flow_conformance::diagnosis::{Cause, Diagnosis};
use flow_conformance::monitor::{Ending, Finding, Kind, Protocol, Report, Side};

use super::causes::{Causes, Subject};
use super::collect::Audit;
use super::lanes;
use super::point::{MAX_SHOWN, Point, Weight};
use super::unread::{self, count};

/// How many times one side's same cause is shown.
const MAX_ALIKE: usize = 3;

/// Each finding, with its connection's index.
fn findings(audit: &Audit) -> impl Iterator<Item = (usize, &Finding)> {
    let connections = audit.connections.iter().enumerate();
    connections.flat_map(|(index, each)| std::iter::repeat(index).zip(&each.report.findings))
}

/// Whether any rule was broken, without a full stop.
fn verdict(audit: &Audit) -> String {
    let blamed = |side| findings(audit).any(|(_, f)| f.kind.is_violation() && f.by == Some(side));
    if audit.violations > 0 {
        let by = match (blamed(Side::Client), blamed(Side::Server)) {
            (true, false) => "the client",
            (false, true) => "the server",
            _ => "both sides",
        };
        format!(
            "{}, by {by}",
            count(audit.violations, "violation", "violations")
        )
    } else if (audit.connections.iter()).all(|each| each.report.protocol == Protocol::Mqtt311) {
        "No verdict: before version 5, MQTT has no window on the wire".into()
    } else if unread::shortfall(audit).is_some()
        || findings(audit).any(|(_, f)| f.kind == Kind::PartialCapture)
    {
        "No violations in what the capture shows".into()
    } else {
        "No violations".into()
    }
}

/// A sentence, with a space before it, on whatever went unread or unlisted.
fn omissions(audit: &Audit) -> Option<String> {
    let mut clauses = Vec::from_iter(unread::shortfall(audit));
    let mut unlisted = |number: fn(&Report) -> u64, one, many| {
        let sum = audit
            .connections
            .iter()
            .map(|each| number(&each.report))
            .sum();
        clauses
            .extend((sum > 0).then(|| format!("{} counted but not listed", count(sum, one, many))));
    };
    unlisted(
        |report| report.unlisted_violations,
        "violation is",
        "violations are",
    );
    unlisted(
        |report| report.unlisted_lanes,
        "link or consumer is",
        "links or consumers are",
    );
    (!clauses.is_empty())
        .then(|| format!(" This is not the whole of it: {}.", clauses.join(", and ")))
}

/// The JSON report's `conclusion`, which always begins with the verdict.
pub fn conclusion(audit: &Audit, causes: &Causes) -> String {
    let cause = causes.all.first().filter(|_| audit.violations == 0);
    let cause = cause
        .map(|found| format!(" {}", found.message))
        .unwrap_or_default();
    format!(
        "{}.{cause}{}",
        verdict(audit),
        omissions(audit).unwrap_or_default()
    )
}

/// The report's first words: the chief cause, or else that there is none.
pub fn headline(audit: &Audit, causes: &Causes) -> Point {
    let (verdict, omissions) = (verdict(audit), omissions(audit));
    let extent = format!(
        "{} {}.",
        count(audit.deliveries, "delivery", "deliveries"),
        unread::extent(audit)
    );
    let (weight, label, text) = match causes.all.first() {
        Some(first) if first.cause == Cause::Violation => (
            Weight::Violation,
            format!("{verdict}. {}", first.message),
            extent,
        ),
        _ if audit.violations > 0 => (Weight::Violation, format!("{verdict}."), extent),
        Some(first) => (
            Weight::Trouble,
            first.message.clone(),
            format!("{verdict}. {extent}"),
        ),
        None if omissions.is_some() => (Weight::Trouble, format!("{verdict}."), extent),
        None => (Weight::Clean, format!("{verdict}."), extent),
    };
    Point::new(weight, label + &omissions.unwrap_or_default(), text)
}

/// The causes, then the findings, the gravest first, and then what to know about the capture.
pub fn points(audit: &Audit, causes: &Causes) -> Vec<Point> {
    let number = |index: usize| audit.connections[index].number;
    let mut alike = HashMap::<_, usize>::new();
    let shown = Vec::from_iter(causes.all.iter().filter(|found| {
        let seen = alike.entry((found.cause, found.by)).or_default();
        *seen += 1;
        *seen <= MAX_ALIKE
    }));
    let mut rest = Vec::from_iter(findings(audit));
    let mut points = Vec::new();
    for found in &shown {
        let mut point = Point::cause(number(found.connection), found);
        // A violation is shown once, under the name of its kind.
        let place = rest
            .iter()
            .position(|&(index, finding)| is_about(found, index, finding));
        if let Some((index, finding)) = place.map(|place| rest.remove(place)) {
            point.label = Point::finding(number(index), finding).label;
        }
        if points.is_empty() {
            point.text.clear();
        }
        points.push(point);
    }
    let more = |more: usize, one, many| {
        let text = format!("{} listed by --json.", count(more as u64, one, many));
        (more > 0).then(|| Point::new(Weight::Note, "and more".into(), text))
    };
    points.extend(more(
        causes.all.len() - shown.len(),
        "more such cause is",
        "more such causes are",
    ));

    rest.sort_by_key(|(_, f)| {
        (
            !f.kind.is_violation(),
            f.kind == Kind::PartialCapture,
            f.at.packet,
        )
    });
    points.extend(rest.iter().take(MAX_SHOWN).map(|&(index, finding)| {
        let mut point = Point::finding(number(index), finding);
        let lane = finding
            .lane
            .and_then(|id| audit.connections[index].report.lane(id));
        if let Some(address) = lane.and_then(|lane| lane.address.as_ref()) {
            point.text = format!("On \"{address}\", {}", point.text);
        }
        point.text += stall_in_context(causes, index, finding);
        point
    }));
    points.extend(more(
        rest.len().saturating_sub(MAX_SHOWN),
        "more finding is",
        "more findings are",
    ));
    points.extend(idle_after_refusals(audit, causes).take(MAX_SHOWN));
    let remarks = unread::remarks(audit).into_iter();
    points.extend(remarks.map(|text| Point::new(Weight::Trouble, "capture".into(), text)));
    points
}

fn is_about(found: &Diagnosis, connection: usize, finding: &Finding) -> bool {
    (found.cause == Cause::Violation && finding.kind.is_violation())
        && (found.connection, found.lane, found.by, found.at)
            == (connection, finding.lane, finding.by, finding.at)
}

/// A stall's note knows only that the window was shut, so it must not be read as blame.
fn stall_in_context(causes: &Causes, connection: usize, finding: &Finding) -> &'static str {
    let Some(lane) = finding.lane.filter(|_| finding.kind == Kind::Stall) else {
        return "";
    };
    match causes.on(connection).find(|found| found.concerns(lane)) {
        None => ". That is in keeping with the lane's work, and no fault.",
        Some(found) if found.by == finding.by => "",
        Some(_) => ". See the cause above before blaming that side.",
    }
}

/// The one way that the wire hints at a sender that has lost count of its quota.
fn idle_after_refusals<'a>(audit: &'a Audit, causes: &'a Causes) -> impl Iterator<Item = Point> {
    let connections = audit.connections.iter().enumerate();
    let subjects =
        connections.flat_map(|(index, connection)| Subject::all(causes, index, connection));
    subjects.filter_map(|subject| {
        let Subject {
            connection, lane, ..
        } = subject;
        let is_idle =
            matches!(lane.ending, Ending::Open { idle, .. } if idle >= audit.options.stall_after);
        let ending = (lane.refused > 0 && is_idle).then(|| lanes::ending(subject))??;
        let label = format!("idle with room on connection {}", connection.number);
        Some(Point::new(
            Weight::Note,
            label,
            format!("{}: {ending}", lane.title()),
        ))
    })
}
