//! The report as a page, with a timeline for each lane.

use std::time::Duration;

use flow_conformance::monitor::{Lane, Protocol};

use super::collect::{Audit, Connection};
use super::details;
use super::words::{self, Weight};
use crate::page::{Chart, Page, Shape, Tone};

pub fn page(audit: &Audit, capture: &str) -> Page {
    let mut page = Page::new(&format!("Audit of {capture}"));
    let conclusion = words::conclusion(audit);
    page.callout(tone(conclusion.weight), &conclusion.label, &conclusion.text);
    for point in words::points(audit) {
        page.callout(
            tone(point.weight),
            &format!("{}:", point.label),
            &point.text,
        );
    }
    let origin = audit.capture.period.unwrap_or_default().0;
    let (featured, rest) = details::featured(audit);
    for (connection, lanes) in featured {
        page.heading(&details::connection_title(connection));
        if let Some(summary) = details::connection_summary(connection) {
            page.paragraph(&summary);
        }
        for lane in lanes {
            page.subheading(&details::lane_title(lane));
            match timeline(connection, lane, origin) {
                Some(chart) => page.chart(&chart),
                None if lane.totals.deliveries == 0 => {}
                None => page.paragraph("No timeline: its packets have no times, or the limit on timelines was reached."),
            }
            page.facts(details::lane_facts(audit, connection.report.protocol, lane));
        }
    }
    if let Some(rest) = rest {
        page.paragraph(&rest);
    }
    page
}

fn tone(weight: Weight) -> Tone {
    match weight {
        Weight::Violation => Tone::Bad,
        Weight::Note => Tone::Warning,
        Weight::Clean => Tone::Good,
    }
}

fn timeline(connection: &Connection, lane: &Lane, origin: Duration) -> Option<Chart> {
    let seconds = |time: Duration| time.saturating_sub(origin).as_secs_f64();
    let mut levels: Vec<_> = lane.timeline.levels().collect();
    let &(latest, last) = levels.last()?;
    levels.push((lane.closed.time?.max(latest), last));

    let mut chart = Chart::new("seconds into the capture", "deliveries");
    let stalls = lane.timeline.stalls().iter();
    chart.spans(
        "stall",
        Tone::Warning,
        stalls.map(|&(from, to)| (seconds(from), seconds(to))),
    );
    let in_flight = levels
        .iter()
        .map(|&(time, level)| (seconds(time), level.in_flight.into()));
    chart.series("in flight", Tone::Series(0), Shape::Step, in_flight);

    // A limit far above the traffic would flatten it against the axis.
    let ceiling = lane.totals.peak_unacked.saturating_mul(10).max(256);
    let mut label = match connection.report.protocol {
        Protocol::Amqp10 => "limit (in flight plus credit left)".to_owned(),
        _ => "limit".to_owned(),
    };
    if let Some(highest) = levels.iter().filter_map(|(_, level)| level.limit).max() {
        if highest > ceiling {
            label += &format!(", which reaches {highest} and is not drawn above {ceiling}");
        }
        let limits = levels.iter().map(|&(time, level)| {
            let drawn = level.limit.filter(|&limit| limit <= ceiling);
            (seconds(time), drawn.map_or(f64::NAN, f64::from))
        });
        chart.series(&label, Tone::Plain, Shape::Step, limits);
    }

    let period = lane.opened.time..=lane.closed.time.max(Some(latest));
    for finding in connection.report.violations() {
        // A violation of the session or the channel concerns every lane that was open.
        let concerns = finding
            .lane
            .map_or(period.contains(&finding.at.time), |id| id == lane.id);
        if let (true, Some(time)) = (concerns, finding.at.time) {
            let label = format!("{}, packet {}", finding.kind, words::packet(finding.at));
            chart.marker(&label, Tone::Bad, seconds(time));
        }
    }
    Some(chart)
}
