//! The report as a page, with a timeline for each lane.

use std::time::Duration;

use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol;

use super::causes::{Causes, Subject};
use super::collect::Audit;
use super::point::{self, Weight};
use super::{lanes, summary};
use crate::page::{Chart, Page, Shape, Tone};

pub fn page(audit: &Audit, capture: &str) -> Page {
    let mut page = Page::new(&format!("Audit of {capture}"));
    let causes = Causes::new(audit);
    let headline = summary::headline(audit, &causes);
    page.headline(tone(headline.weight), &headline.label, &headline.text);
    for point in summary::points(audit, &causes) {
        let (tone, label) = (tone(point.weight), format!("{}:", point.label));
        match &point.advice {
            Some(advice) => page.argument(tone, &label, &point.text, &point.evidence, advice),
            None => page.callout(tone, &label, &point.text),
        }
    }
    let origin = audit.capture.period.unwrap_or_default().0;
    let (featured, rest) = lanes::featured(audit, &causes);
    for (connection, subjects) in featured {
        page.heading(&lanes::connection_title(connection));
        let facts = lanes::connection_facts(connection);
        if !facts.is_empty() {
            page.paragraph(&facts.join(" "));
        }
        for subject in subjects {
            page.subheading(&subject.lane.title());
            match timeline(subject, origin) {
                Some(chart) => page.chart(&chart),
                None if subject.lane.totals.deliveries == 0 => {}
                None => page.paragraph("No timeline: its packets have no times, or the limit on timelines was reached."),
            }
            page.facts(lanes::lane_facts(subject));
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
        Weight::Trouble => Tone::Warning,
        Weight::Note => Tone::Quiet,
        Weight::Clean => Tone::Good,
    }
}

fn timeline(subject: Subject<'_>, origin: Duration) -> Option<Chart> {
    let Subject {
        connection, lane, ..
    } = subject;
    let seconds = |time: Duration| time.saturating_sub(origin).as_secs_f64();
    let mut levels: Vec<_> = lane.timeline.levels().collect();
    let &(latest, last) = levels.last()?;
    levels.push((lane.closed.time?.max(latest), last));

    let mut chart = Chart::new("seconds into the capture", "deliveries");
    let stalls = lane.timeline.stalls().iter();
    chart.spans(
        "window full",
        Tone::Quiet,
        stalls.map(|&(from, to)| (seconds(from), seconds(to))),
    );
    // Violations are marked one by one below.
    for found in subject
        .causes()
        .filter(|found| found.cause != Cause::Violation)
    {
        let (Some(time), label) = (found.at.time, point::cause_label(found)) else {
            continue;
        };
        if found.length.is_zero() {
            chart.marker(&label, Tone::Warning, seconds(time));
        } else {
            chart.spans(
                &label,
                Tone::Warning,
                [(seconds(time), seconds(time + found.length))],
            );
        }
    }
    let in_flight = levels
        .iter()
        .map(|&(time, level)| (seconds(time), level.in_flight.into()));
    chart.series("unacknowledged", Tone::Series(0), Shape::Step, in_flight);

    // A limit far above the traffic would flatten it against the axis.
    let ceiling = lane.totals.peak_unacked.saturating_mul(10).max(256);
    let mut label = match connection.report.protocol {
        Protocol::Amqp10 => "limit (unacknowledged plus credit left)".to_owned(),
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
            let label = format!("{}, packet {}", finding.kind, point::packet(finding.at));
            chart.marker(&label, Tone::Bad, seconds(time));
        }
    }
    Some(chart)
}
