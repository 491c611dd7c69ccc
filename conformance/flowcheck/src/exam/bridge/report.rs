//! What the exam of a bridge found, as text or JSON.

use std::io::{self, Write};

use flow_conformance::Window;
use serde::Serialize;
use serde_json::{Value, json};

use super::expectation::Judged;
use super::journal::Counts;
use super::window::Asked;
use crate::finding::{self, Finding, Severity};
use crate::net::Protocol;
use crate::output::{Cell, Grouped, HEADING, Output, Table};
use crate::setting;

/// One experiment as it went.
#[derive(Serialize)]
pub struct Trial {
    pub name: &'static str,
    /// How the destination behaved.
    pub destination: &'static str,
    /// Why it was not run.
    pub skipped: Option<&'static str>,
    #[serde(flatten)]
    pub counts: Counts,
}

pub struct Report {
    pub from: Protocol,
    pub to: Protocol,
    pub asked: Option<Asked>,
    pub judged: Option<Judged>,
    pub trials: Vec<Trial>,
    pub findings: Vec<Finding>,
    /// The experiment at which the exam broke off, and why.
    pub failure: Option<(&'static str, anyhow::Error)>,
}

impl Report {
    pub fn new(from: Protocol, to: Protocol) -> Self {
        Self {
            from,
            to,
            asked: None,
            judged: None,
            trials: Vec::new(),
            findings: Vec::new(),
            failure: None,
        }
    }

    pub fn find(
        &mut self,
        experiment: &'static str,
        severity: Severity,
        kind: &str,
        message: String,
    ) {
        self.findings.push(Finding {
            severity,
            kind: kind.to_owned(),
            by: None,
            experiment,
            message,
        });
    }

    /// Adds the verdict on `--expect`. One that fails is a finding, with the verdict as its kind.
    pub fn enter(&mut self, judged: Judged) {
        if !judged.verdict.passes() {
            let kind = judged.verdict.to_string();
            self.find("window", Severity::Violation, &kind, judged.message.clone());
        }
        self.judged = Some(judged);
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        if out.wants_json() {
            return out.write_json(&self.to_json());
        }
        let (from, to) = (self.from, self.to);
        writeln!(out, "{HEADING}A bridge from {from} to {to}{HEADING:#}")?;
        match self.asked {
            Some(asked) => writeln!(out, "  It asks the source for {}.", asked.describe())?,
            None => writeln!(out, "  It starts no consumer at the source.")?,
        }
        if let Some(Judged {
            verdict, message, ..
        }) = &self.judged
        {
            writeln!(out, "  Against --expect, that is {verdict}: {message}")?;
        }
        writeln!(out, "\nMessages in each experiment:\n{}", self.table())?;
        let failure = self.failure.iter();
        let failure = failure.map(|(experiment, error)| (*experiment, format!("{error:#}")));
        finding::write_all(out, self.findings.iter(), &Vec::from_iter(failure))
    }

    fn table(&self) -> Table<7> {
        let mut table = Table::new([
            "experiment",
            "the destination",
            "taken",
            "forwarded",
            "accepted",
            "acknowledged",
            "handed back",
        ]);
        for trial in &self.trials {
            let counts = trial.counts;
            let count = |count: u32| match trial.skipped {
                Some(_) => Cell::new(""),
                None => Cell::new(Grouped(count.into())),
            };
            table.push([
                Cell::new(trial.name),
                match trial.skipped {
                    Some(reason) => Cell::new(format!("not run: {reason}")),
                    None => Cell::new(trial.destination),
                },
                count(counts.taken),
                count(counts.forwarded),
                count(counts.accepted),
                count(counts.acknowledged),
                count(counts.returned.saturating_add(counts.rejected)),
            ]);
        }
        table
    }

    fn to_json(&self) -> Value {
        let window = self.asked.map(|asked| {
            json!({
                "value": asked.value.map(setting::to_json),
                "means": match asked.window() {
                    Ok(Window::Bounded(count)) => json!(count.get()),
                    Ok(Window::Stopped) => json!("stopped"),
                    Ok(Window::OnDemand) => json!("on-demand"),
                    Ok(Window::Unlimited) => json!("unlimited"),
                    Err(_) => json!("illegal"),
                },
                "consumers": asked.consumers,
                "acknowledges": asked.acknowledges,
            })
        });
        let expect = self.judged.as_ref().map(|judged| {
            json!({
                "system": judged.expectation.system.name(),
                "value": setting::to_json(judged.expectation.value),
                "verdict": judged.verdict.to_string(),
                "message": judged.message,
            })
        });
        json!({
            "from": self.from.system().name(),
            "to": self.to.system().name(),
            "window": window,
            "expect": expect,
            "experiments": self.trials,
            "findings": self.findings,
            "failed": self.failure.as_ref().map(|(_, error)| format!("{error:#}")),
        })
    }
}
