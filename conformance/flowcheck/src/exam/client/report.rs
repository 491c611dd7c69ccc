//! How a client fared, as text or JSON.

use std::io::{self, Write};

use flow_conformance::scenario::{Basis, Failure, Scenario};
use serde_json::{Value, json};

use super::causes;
use super::play::{Ending, Played};
use crate::net::Protocol;
use crate::output::{BAD, Escaped, GOOD, HEADING, Output, WARN};
use crate::vectors;

pub struct Report {
    pub protocol: Protocol,
    pub played: Vec<Played>,
}

/// Failures that have one cause. The first shows it most plainly.
type Cause<'a> = Vec<(&'a Played, &'a Failure)>;

impl Report {
    pub fn count(&self, wanted: impl Fn(&Ending) -> bool) -> usize {
        self.played
            .iter()
            .filter(|played| wanted(&played.ending))
            .count()
    }

    /// Whether exactly the known failures failed.
    pub fn is_as_expected(&self) -> bool {
        self.played.iter().all(|played| match played.ending {
            Ending::Passed => !played.is_known,
            Ending::Failed(_) => played.is_known,
            _ => true,
        })
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        if out.wants_json() {
            return out.write_json(&self.to_json());
        }
        let causes = self.causes();
        for cause in &causes {
            write_cause(out, cause)?;
        }
        self.write_reasons(out, "Skipped", |played| match &played.ending {
            Ending::Skipped(reason) => Some(reason),
            _ => None,
        })?;
        self.write_reasons(out, "Not judged", |played| match &played.ending {
            Ending::Error(reason) => Some(reason),
            _ => None,
        })?;
        self.write_reasons(out, "Passed", |played| {
            let is_mended = played.is_known && matches!(played.ending, Ending::Passed);
            is_mended.then_some("take these off the list of known failures")
        })?;

        let passed = self.count(|ending| matches!(ending, Ending::Passed));
        let style = if passed > 0 && self.is_as_expected() {
            GOOD
        } else {
            BAD
        };
        let failures = || causes.iter().flatten();
        write!(
            out,
            "{style}{}: {passed} passed, {} failed",
            self.protocol,
            failures().count()
        )?;
        if !causes.is_empty() {
            let musts = failures()
                .filter(|(_, f)| f.check.basis == Basis::Must)
                .count();
            let plural = if causes.len() == 1 { "" } else { "s" };
            write!(
                out,
                " ({} cause{plural}; {musts} against the specification",
                causes.len()
            )?;
            match failures().filter(|(played, _)| played.is_known).count() {
                0 => write!(out, ")")?,
                known => write!(out, "; {known} known)")?,
            }
        }
        write!(
            out,
            ", {} skipped",
            self.count(|ending| matches!(ending, Ending::Skipped(_)))
        )?;
        for (count, what) in [
            (
                self.count(|ending| matches!(ending, Ending::Error(_))),
                "not judged",
            ),
            (
                self.count(|ending| matches!(ending, Ending::NotRun)),
                "not run",
            ),
        ] {
            if count > 0 {
                write!(out, ", {count} {what}")?;
            }
        }
        writeln!(out, ".{style:#}")
    }

    fn causes(&self) -> Vec<Cause<'_>> {
        let played = self.played.iter();
        let failed: Cause<'_> = played.filter_map(|it| Some((it, it.failure()?))).collect();
        let failures: Vec<(&Scenario, _)> =
            failed.iter().map(|(it, f)| (&it.scenario, *f)).collect();
        let groups = causes::group(&failures).into_iter();
        groups
            .map(|group| group.into_iter().map(|index| failed[index]).collect())
            .collect()
    }

    /// Each reason once, with the scenarios that it holds for.
    fn write_reasons(
        &self,
        out: &mut Output,
        heading: &str,
        reason: impl Fn(&Played) -> Option<&str>,
    ) -> io::Result<()> {
        // What follows the first line is the driver's log, which differs from run to run.
        let mut reasons: Vec<(&str, Vec<String>)> = Vec::new();
        for (reason, played) in self.played.iter().filter_map(|it| Some((reason(it)?, it))) {
            let same = |(known, _): &&mut (&str, _)| known.lines().next() == reason.lines().next();
            match reasons.iter_mut().find(same) {
                Some((_, titles)) => titles.push(played.title()),
                None => reasons.push((reason, vec![played.title()])),
            }
        }
        for (reason, titles) in reasons {
            let lines: Vec<_> = reason
                .lines()
                .map(|line| Escaped(line).to_string())
                .collect();
            writeln!(
                out,
                "{HEADING}{heading}:{HEADING:#} {}",
                lines.join("\n  | ")
            )?;
            for titles in titles.chunks(3) {
                writeln!(out, "  {}", titles.join(", "))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn to_json(&self) -> Value {
        let causes = self.causes().into_iter().map(|cause| {
            let (played, failure) = cause[0];
            json!({
                "rule": played.scenario.summary,
                "basis": failure.check.basis.to_string(),
                "section": failure.check.section,
                "scenarios": Vec::from_iter(cause.iter().map(|(played, _)| played.title())),
            })
        });
        json!({
            "protocol": self.protocol.system().name(),
            "scenarios": Vec::from_iter(self.played.iter().map(scenario_to_json)),
            "causes": Vec::from_iter(causes),
        })
    }
}

fn write_cause(out: &mut Output, cause: &Cause<'_>) -> io::Result<()> {
    let (plainest, failure) = cause[0];
    let (basis, section) = (failure.check.basis, failure.check.section);
    let style = if basis == Basis::Must { BAD } else { WARN };
    let rule = plainest.scenario.summary;
    writeln!(out, "{style}Failed ({basis}, {section}):{style:#} {rule}")?;
    for (played, failure) in cause {
        let known = if played.is_known { " (known)" } else { "" };
        writeln!(out, "  {}{known}", played.title())?;
        writeln!(out, "    {}", Escaped(&failure.to_string()))?;
        for (step, check) in &failure.not_reached {
            let (fact, section) = (check.fact, check.section);
            writeln!(
                out,
                "    not reached: step {step}, {fact} (must, {section})"
            )?;
        }
    }
    writeln!(out)
}

fn scenario_to_json(played: &Played) -> Value {
    let (outcome, reason) = match &played.ending {
        Ending::Passed => ("passed", None),
        Ending::Failed(_) => ("failed", None),
        Ending::Skipped(reason) => ("skipped", Some(reason)),
        Ending::Error(reason) => ("error", Some(reason)),
        Ending::NotRun => ("not-run", None),
    };
    let failure = played.failure().map(|failure| {
        let not_reached = failure.not_reached.iter();
        let not_reached =
            not_reached.map(|(step, check)| json!({"step": step, "check": vectors::check(check)}));
        json!({
            "step": failure.step_number,
            "action": failure.step.to_string(),
            "check": vectors::check(&failure.check),
            "actual": vectors::value(&failure.actual),
            "message": failure.to_string(),
            "not_reached": Vec::from_iter(not_reached),
        })
    });
    json!({
        "name": played.scenario.name,
        "role": played.scenario.role.to_string(),
        "outcome": outcome,
        "known": played.is_known,
        "reason": reason,
        "failure": failure,
    })
}
