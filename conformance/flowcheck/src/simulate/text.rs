//! A report in words and rows, for the terminal and the page alike.

use std::io::{self, Write};

use super::report::{Case, Figures, Report, Results, Run, Unit, Verdict};
use crate::output::{BAD, Cell, Escaped, GOOD, Grouped, HEADING, Output, Table, WARN};

/// More consumers than this are shown only in JSON.
const MOST_ROWS: usize = 12;

pub type Row = [String; 11];

pub fn write(report: &Report, out: &mut Output) -> io::Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#}", Escaped(&report.title))?;
    for case in &report.cases {
        writeln!(out, "\n{HEADING}{}{HEADING:#}", Escaped(&case.heading()))?;
        for (label, caveat) in case.caveats() {
            writeln!(out, "  {WARN}{label}:{WARN:#} {}", Escaped(&caveat))?;
        }
        let mut table = Table::new(case.columns());
        for row in case.rows() {
            table.push(row.map(Cell::new));
        }
        write!(out, "{table}")?;
        for note in case.notes() {
            writeln!(out, "  {note}")?;
        }
        for (kept, verdict) in case.verdicts() {
            let (style, label) = if kept {
                (GOOD, "kept")
            } else {
                (BAD, "broken")
            };
            writeln!(out, "  {style}{label}:{style:#} {verdict}")?;
        }
    }
    Ok(())
}

impl Case {
    /// The run, unless this is a sweep.
    pub fn only_run(&self) -> Option<&Run> {
        self.runs.first().filter(|_| self.runs.len() == 1)
    }

    pub fn heading(&self) -> String {
        let setting = match self.only_run() {
            Some(run) => format!("{} {}", self.setting, run.label()),
            None => self.setting.to_owned(),
        };
        if self.name.is_empty() {
            setting
        } else {
            format!("{} ({setting})", self.name)
        }
    }

    /// What the figures rest on, each with a label.
    pub fn caveats(&self) -> Vec<(&'static str, String)> {
        let mut caveats = Vec::new();
        if self.model {
            let system = self.protocol;
            caveats.push((
                "model",
                format!("{system} is a small model, not one of the real machines"),
            ));
        }
        if !self.assumed.is_empty() {
            caveats.push(("assumed", self.assumed.join(", ")));
        }
        caveats
    }

    #[rustfmt::skip]
    pub fn columns(&self) -> [&'static str; 11] {
        let (first, share) = match self.only_run() {
            Some(_) => ("Consumer", "Share"),
            None => ("Window", "Top share"),
        };
        [first, "Done", share, "Busy", "Rate", "Wait", "Held", "Memory", "Redelivered", "Lag", "Limited by"]
    }

    /// One for each consumer, or in a sweep for each window.
    pub fn rows(&self) -> Vec<Row> {
        let Some(Run { results, .. }) = self.only_run() else {
            let row = |run: &Run| {
                let shares = run.results.consumers.iter().map(|consumer| consumer.share);
                run.results.all.row(run.label(), shares.fold(0.0, f64::max))
            };
            return self.runs.iter().map(row).collect();
        };
        let consumers = &results.consumers;
        let mut shown = Vec::from_iter((1_usize..).zip(consumers));
        if shown.len() > MOST_ROWS {
            shown.sort_by_key(|(_, figures)| figures.completed);
            shown.drain(1..shown.len() - 1);
        }
        let rows = shown
            .iter()
            .map(|(number, figures)| figures.row(number.to_string(), figures.share));
        let mut rows = Vec::from_iter(rows);
        if consumers.len() > 1 {
            rows.push(
                results
                    .all
                    .row(format!("all {}", consumers.len()), results.all.share),
            );
        }
        rows
    }

    pub fn notes(&self) -> Vec<String> {
        self.only_run()
            .map_or(Vec::new(), |run| run.results.notes())
    }

    /// Each limit, and whether it was kept. A sweep gives only those that were broken.
    pub fn verdicts(&self) -> Vec<(bool, String)> {
        let mut verdicts = Vec::new();
        for run in &self.runs {
            for &Verdict {
                key,
                limit,
                measured,
                kept,
                unit,
            } in &run.limits
            {
                let [limit, measured] = [limit, measured].map(|value| unit.show(value));
                let verdict = format!("{key} is {limit}, and the run reached {measured}");
                match self.only_run() {
                    Some(_) => verdicts.push((kept, verdict)),
                    None if kept => {}
                    None => verdicts.push((kept, format!("at window {}, {verdict}", run.label()))),
                }
            }
        }
        verdicts
    }
}

impl Run {
    pub fn label(&self) -> String {
        self.window
            .as_str()
            .map_or_else(|| self.window.to_string(), str::to_owned)
    }
}

impl Figures {
    fn row(&self, label: String, share: f64) -> Row {
        let memory = self
            .peak_memory_bytes
            .map(|bytes| Unit::Bytes.show(bytes as f64));
        let time = Unit::Share.show(self.limited_share);
        let limit = self
            .limited_by
            .map(|limit| format!("{} ({time})", limit.name()));
        [
            label,
            Grouped(self.completed).to_string(),
            Unit::Share.show(share),
            Unit::Share.show(self.utilisation),
            Unit::PerSecond.show(self.throughput),
            Unit::Seconds.show(self.mean_wait_s),
            Grouped(self.peak_held).to_string(),
            memory.unwrap_or("-".to_owned()),
            Grouped(self.redeliveries).to_string(),
            Unit::Seconds.show(self.peak_lag_s),
            limit.unwrap_or("-".to_owned()),
        ]
    }
}

impl Results {
    fn notes(&self) -> Vec<String> {
        let time = |seconds| Unit::Seconds.show(seconds);
        let mut notes = vec![format!(
            "After {}: {} of {} accepted, {} dead-lettered, {} unfinished; peak queue {}; p99 wait {}.",
            time(self.elapsed_s),
            Grouped(self.accepted),
            Grouped(self.offered),
            Grouped(self.dead_lettered),
            Grouped(self.unfinished),
            Grouped(self.peak_queued),
            time(self.p99_wait_s),
        )];
        if self.consumers.len() > MOST_ROWS {
            notes.push(
                "The rows are the consumers that did least and most; --json has all.".to_owned(),
            );
        }
        if self.crashes > 0 {
            let (crashes, repeated) = (Grouped(self.crashes), Grouped(self.repeated));
            notes.push(format!(
                "Crashes: {crashes}. Jobs repeated because of them: {repeated}."
            ));
        }
        notes.extend(
            self.saturated_s
                .map(|s| format!("The pool was saturated for {}.", time(s))),
        );
        notes.extend(self.paused_share.map(|share| {
            format!(
                "The governor paused clients for {} of the time.",
                Unit::Share.show(share)
            )
        }));
        notes.extend(self.requests.map(|requests| {
            format!(
                "Requests: {}, of which {} came back empty. The largest batch was {}, and the \
                 longest poll {}.",
                Grouped(requests.count),
                Grouped(requests.empty),
                requests.largest_batch,
                time(requests.longest_poll_s),
            )
        }));
        notes
    }
}
