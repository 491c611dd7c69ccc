//! What a run found, as text or JSON.

use std::io::{self, Write};

use flow_conformance::monitor::Side;
use serde::Serialize;
use serde_json::{Value, json};

use super::experiment::Expected;
use super::run_state::RunState;
use crate::net::Closed;
use crate::output::{BAD, Cell, Escaped, GOOD, HEADING, Output, Table, WARN};

/// One experiment as it went.
pub struct Trial {
    pub name: &'static str,
    /// Why it could not be run on this broker.
    pub skipped: Option<String>,
    pub steps: Vec<Observation>,
    pub findings: Vec<Finding>,
}

impl Trial {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            skipped: None,
            steps: Vec::new(),
            findings: Vec::new(),
        }
    }
}

/// What followed one step.
pub struct Observation {
    pub label: String,
    pub expected: Expected,
    pub messages: u32,
    /// How many the experiment has published so far.
    pub published: u32,
    pub closed: Option<Closed>,
    pub unanswered_drain: bool,
}

impl Observation {
    fn is_as_expected(&self) -> bool {
        match self.closed {
            Some(_) => self.expected == Expected::Refusal,
            None => self.expected == Expected::Messages(self.messages) && !self.unanswered_drain,
        }
    }

    fn observed(&self) -> String {
        match (self.messages, &self.closed) {
            (0, Some(_)) => "refusal".to_owned(),
            (count, Some(_)) => format!("{count}, then refusal"),
            (count, None) if self.unanswered_drain => format!("{count}, drain unanswered"),
            (count, None) => count.to_string(),
        }
    }

    fn to_json(&self) -> Value {
        let expected = match self.expected {
            Expected::Messages(count) => json!(count),
            Expected::Refusal => json!("refusal"),
        };
        json!({
            "step": self.label,
            "expected": expected,
            "observed": self.messages,
            "refusal": self.closed.as_ref().map(Closed::to_string),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Violation,
    Note,
}

/// Something that the broker did, or else the probe.
pub struct Finding {
    pub severity: Severity,
    pub kind: String,
    pub by: Side,
    pub message: String,
}

pub struct Report<'a> {
    pub run: &'a RunState,
    pub trials: Vec<Trial>,
}

impl Report<'_> {
    pub fn violations(&self) -> usize {
        let findings = self.findings();
        findings
            .filter(|(_, finding)| finding.severity == Severity::Violation)
            .count()
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        if out.wants_json() {
            return out.write_json(&self.to_json());
        }
        let target = &self.run.target;
        let place = target.to_string();
        writeln!(
            out,
            "{HEADING}{} at {}{HEADING:#}",
            target.protocol,
            Escaped(&place)
        )?;
        for (name, value) in self.run.facts.borrow().iter() {
            writeln!(out, "  {name}: {}", Escaped(value))?;
        }
        writeln!(
            out,
            "\nMessages that arrived after each step:\n{}",
            self.table()
        )?;
        for (experiment, finding) in self.findings() {
            let (style, severity) = match finding.severity {
                Severity::Violation => (BAD, "violation"),
                Severity::Note => (WARN, "note"),
            };
            let (kind, message) = (&finding.kind, Escaped(&finding.message));
            let by = if finding.by == Side::Client {
                " by the probe"
            } else {
                ""
            };
            writeln!(
                out,
                "{style}{severity}{style:#} ({kind}){by} in `{experiment}`: {message}"
            )?;
        }
        match self.violations() {
            0 => writeln!(out, "{GOOD}No violations.{GOOD:#}"),
            1 => writeln!(out, "{BAD}1 violation.{BAD:#}"),
            count => writeln!(out, "{BAD}{count} violations.{BAD:#}"),
        }
    }

    fn findings(&self) -> impl Iterator<Item = (&'static str, &Finding)> {
        let trials = self.trials.iter();
        trials.flat_map(|trial| trial.findings.iter().map(|finding| (trial.name, finding)))
    }

    fn table(&self) -> Table<4> {
        let mut table = Table::new(["experiment", "step", "expected", "observed"]);
        for trial in &self.trials {
            if let Some(reason) = &trial.skipped {
                table.push([trial.name, &format!("not run: {reason}"), "", ""].map(Cell::new));
            }
            for (number, step) in trial.steps.iter().enumerate() {
                let expected = match step.expected {
                    Expected::Messages(count) => Cell::new(count),
                    Expected::Refusal => Cell::new("refusal"),
                };
                let style = if step.is_as_expected() { GOOD } else { WARN };
                table.push([
                    Cell::new(if number == 0 { trial.name } else { "" }),
                    Cell::new(&step.label),
                    expected,
                    Cell::styled(step.observed(), style),
                ]);
            }
        }
        table
    }

    fn to_json(&self) -> Value {
        let facts = self.run.facts.borrow();
        let facts = facts
            .iter()
            .map(|(name, value)| (name.replace([' ', '-'], "_"), json!(value)));
        let experiments = self.trials.iter().map(|trial| {
            let steps: Vec<_> = trial.steps.iter().map(Observation::to_json).collect();
            json!({"name": trial.name, "skipped": trial.skipped, "steps": steps})
        });
        let findings = self.findings().map(|(experiment, finding)| {
            json!({
                "severity": finding.severity,
                "kind": finding.kind,
                "by": finding.by.to_string(),
                "experiment": experiment,
                "message": finding.message,
            })
        });
        json!({
            "protocol": self.run.target.protocol.system().name(),
            "broker": self.run.target.to_string(),
            "run": self.run.name,
            "announced": facts.collect::<serde_json::Map<_, _>>(),
            "experiments": experiments.collect::<Vec<_>>(),
            "findings": findings.collect::<Vec<_>>(),
        })
    }
}
