//! A report as a page: figures against the window for a sweep, and against time for one run.

use super::report::{Case, Figures, Report, Sample};
use crate::page::{Chart, Page, Shape, Tone};

type Plot<T> = (&'static str, fn(&T) -> Option<f64>);

const BY_WINDOW: [Plot<Figures>; 4] = [
    ("messages a second", |all| Some(all.throughput)),
    ("mean wait, ms", |all| Some(all.mean_wait_s * 1e3)),
    ("most held by one client", |all| Some(all.peak_held as f64)),
    ("redeliveries", |all| {
        (all.redeliveries > 0).then_some(all.redeliveries as f64)
    }),
];

const BY_TIME: [Plot<Sample>; 5] = [
    ("messages in the queue", |sample| Some(sample.queued as f64)),
    ("messages held by clients", |sample| {
        Some(sample.held as f64)
    }),
    ("pool in use, %", |sample| Some(sample.pool_use? * 100.0)),
    ("messages done", |sample| Some(sample.completed as f64)),
    ("messages accepted", |sample| Some(sample.accepted as f64)),
];

pub fn page(report: &Report) -> Page {
    let mut page = Page::new(&report.title);
    for case in &report.cases {
        page.heading(&case.heading());
        for (label, caveat) in case.caveats() {
            page.callout(Tone::Warning, label, &caveat);
        }
        page.table(&case.columns(), case.rows().into_iter().map(Vec::from));
        for note in case.notes() {
            page.paragraph(&note);
        }
        for (kept, verdict) in case.verdicts() {
            let (tone, label) = if kept {
                (Tone::Good, "kept")
            } else {
                (Tone::Bad, "broken")
            };
            page.callout(tone, label, &verdict);
        }
    }
    let (single, sweeps): (Vec<_>, _) = report
        .cases
        .iter()
        .partition(|case| case.only_run().is_some());
    if !sweeps.is_empty() {
        page.heading("By window");
        plot_by_window(&mut page, &sweeps);
    }
    if !single.is_empty() {
        page.heading("Over time");
        plot_by_time(&mut page, &single);
    }
    page
}

/// Windows span orders of magnitude, so they stand evenly spaced, in order.
fn plot_by_window(page: &mut Page, cases: &[&Case]) {
    let runs = cases.iter().flat_map(|case| &case.runs);
    let mut windows = Vec::from_iter(runs.map(|run| (run.window.as_i64(), run.label())));
    windows.sort();
    windows.dedup();
    let labels = Vec::from_iter(windows.into_iter().map(|(_, label)| label));
    for (what, figure) in BY_WINDOW {
        let mut chart = Chart::new("window", what);
        chart.name_ticks(&labels);
        add_chart(page, chart, cases, |case| {
            let point = |(place, label): (u32, &String)| {
                let run = case.runs.iter().find(|run| run.label() == *label)?;
                Some((place.into(), figure(&run.results.all)?))
            };
            (0..).zip(&labels).filter_map(point).collect()
        });
    }
}

fn plot_by_time(page: &mut Page, cases: &[&Case]) {
    for (what, figure) in BY_TIME {
        add_chart(page, Chart::new("seconds", what), cases, |case| {
            let samples = case.runs.iter().flat_map(|run| &run.results.timeline);
            samples
                .filter_map(|sample| Some((sample.time_s, figure(sample)?)))
                .collect()
        });
    }
}

/// Draws a line for each case, and leaves out a chart that would have none.
fn add_chart(
    page: &mut Page,
    mut chart: Chart,
    cases: &[&Case],
    points: impl Fn(&Case) -> Vec<(f64, f64)>,
) {
    let mut has_points = false;
    for (n, case) in cases.iter().enumerate() {
        let points = points(case);
        if !points.is_empty() {
            has_points = true;
            chart.series(&case.heading(), Tone::Series(n), Shape::Line, points);
        }
    }
    if has_points {
        page.chart(&chart);
    }
}
