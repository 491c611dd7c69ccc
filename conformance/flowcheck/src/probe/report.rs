//! What a run found, as text or JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::experiment::Expected;
use super::run_state::RunState;
use crate::finding::{self, Finding};
use crate::net::Closed;
use crate::output::{Cell, Escaped, GOOD, HEADING, Output, Table, WARN};

/// One experiment as it went.
pub struct Trial {
    pub name: &'static str,
    /// Why it could not be run on this broker.
    pub skipped: Option<String>,
    /// Why it broke off, or could not clean up.
    pub failure: Option<anyhow::Error>,
    pub steps: Vec<Observation>,
    pub findings: Vec<Finding>,
}

impl Trial {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            skipped: None,
            failure: None,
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
    /// The experiment failed during the step, so more messages might have come.
    pub is_cut_short: bool,
}

impl Observation {
    fn is_as_expected(&self) -> bool {
        match self.closed {
            _ if self.is_cut_short => false,
            Some(_) => self.expected == Expected::Refusal,
            None => self.expected == Expected::Messages(self.messages) && !self.unanswered_drain,
        }
    }

    fn observed(&self) -> String {
        match (self.messages, &self.closed) {
            (0, Some(_)) => "refusal".to_owned(),
            (count, Some(_)) => format!("{count}, then refusal"),
            (count, None) if self.unanswered_drain => format!("{count}, drain unanswered"),
            (count, None) if self.is_cut_short => format!("{count}, then it failed"),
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

pub struct Report<'a> {
    pub run: &'a RunState,
    pub trials: Vec<Trial>,
}

impl Report<'_> {
    pub fn violations(&self) -> usize {
        finding::violations(self.findings())
    }

    /// The experiments that failed, each with the reason.
    pub fn failures(&self) -> impl Iterator<Item = (&'static str, String)> {
        let trials = self.trials.iter();
        trials.filter_map(|trial| Some((trial.name, format!("{:#}", trial.failure.as_ref()?))))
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
        finding::write_all(out, self.findings(), &Vec::from_iter(self.failures()))
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.trials.iter().flat_map(|trial| &trial.findings)
    }

    fn table(&self) -> Table<4> {
        let mut table = Table::new(["experiment", "step", "expected", "observed"]);
        for trial in &self.trials {
            if let Some(reason) = &trial.skipped {
                table.push([trial.name, &format!("not run: {reason}"), "", ""].map(Cell::new));
            }
            if trial.failure.is_some() && trial.steps.is_empty() {
                table.push([trial.name, "failed", "", ""].map(Cell::new));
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
            let failed = trial.failure.as_ref().map(|error| format!("{error:#}"));
            json!({"name": trial.name, "skipped": trial.skipped, "failed": failed, "steps": steps})
        });
        json!({
            "protocol": self.run.target.protocol.system().name(),
            "broker": self.run.target.to_string(),
            "run": self.run.name,
            "announced": facts.collect::<serde_json::Map<_, _>>(),
            "experiments": experiments.collect::<Vec<_>>(),
            "findings": Vec::from_iter(self.findings()),
        })
    }
}
