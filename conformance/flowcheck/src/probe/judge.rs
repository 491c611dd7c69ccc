//! From an experiment's traffic and counts to findings.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::{Context, Result};
use flow_conformance::monitor::{self, Kind, Monitor, Options, Side, Stamp};

use super::experiment::Expected;
use super::report::{Observation, Trial};
use super::tape::Tape;
use crate::finding::{Finding, Severity};

/// The monitor says which rules were broken. The counts add what no traffic shows, such as a
/// message that could have come and did not.
///
/// `known` holds the faults of earlier experiments, and `name` is this one's name on the broker.
pub fn findings(
    tapes: &[Tape],
    trial: &Trial,
    name: &str,
    known: &mut HashSet<String>,
) -> Result<Vec<Finding>> {
    let (experiment, steps) = (trial.name, &trial.steps);
    let mut violations = Vec::new();
    for tape in tapes {
        violations.extend(replay(tape)?.violations().cloned());
    }
    // A fault in a broker's handshake would otherwise be reported for every connection.
    violations.retain(|v| v.kind == Kind::Overrun || known.insert(v.message.replace(name, "")));
    let overran = violations
        .iter()
        .any(|violation| violation.kind == Kind::Overrun);
    let mut findings: Vec<_> = violations
        .iter()
        .filter_map(|v| broken_rule(v, trial))
        .collect();
    for step in steps {
        let finding = match step.expected {
            // More might have come, or the refusal.
            Expected::Refusal if step.is_cut_short && step.messages == 0 => None,
            Expected::Messages(count) if step.is_cut_short && step.messages <= count => None,
            Expected::Refusal => accepted(experiment, step),
            // The surplus has its finding already.
            Expected::Messages(count) if overran && step.messages > count => None,
            Expected::Messages(count) => difference(experiment, step, count),
        };
        findings.extend(finding);
        if step.unanswered_drain {
            findings.push(note(
                experiment,
                "unanswered-drain",
                step,
                "the broker did not end the drain",
            ));
        }
    }
    Ok(findings)
}

/// A finding's packet number is that of its step.
fn replay(tape: &Tape) -> Result<monitor::Report> {
    let mut monitor = Monitor::new(Options::default());
    for chunk in tape {
        let at = Stamp {
            packet: chunk.step,
            time: None,
        };
        monitor.feed(chunk.from, &chunk.bytes, at);
    }
    monitor
        .finish(Stamp::default())
        .context("cannot judge a connection")
}

fn broken_rule(violation: &monitor::Finding, trial: &Trial) -> Option<Finding> {
    let step = violation
        .at
        .packet
        .and_then(|number| trial.steps.get(usize::try_from(number).ok()?));
    let by = violation.by.unwrap_or(Side::Server);
    let context = match step.map(|step| (step, step.expected)) {
        // That one is the stimulus.
        Some((_, Expected::Refusal)) if by == Side::Client => return None,
        Some((step, Expected::Messages(count)))
            if violation.kind == Kind::Overrun && step.messages > count =>
        {
            format!("{}: {} came where {count} may", step.label, step.messages)
        }
        Some((step, _)) => step.label.clone(),
        None => "outside the steps".to_owned(),
    };
    let section = violation
        .section
        .as_ref()
        .map(|section| format!(" ({section})"));
    Some(Finding {
        severity: Severity::Violation,
        kind: violation.kind.to_string(),
        by: Some(by),
        experiment: trial.name,
        message: format!(
            "{context}: {}{}",
            violation.message,
            section.unwrap_or_default()
        ),
    })
}

fn accepted(experiment: &'static str, step: &Observation) -> Option<Finding> {
    let Observation {
        label,
        messages,
        published,
        ..
    } = step;
    let reading = if messages == published {
        ", as if unlimited"
    } else {
        ""
    };
    (step.closed.is_none() || *messages > 0).then(|| Finding {
        severity: Severity::Violation,
        kind: Kind::IllegalValue.to_string(),
        by: Some(Side::Server),
        experiment,
        message: format!(
            "{label}: the broker accepted a value that it must refuse, \
             and sent {messages} of {published}{reading}"
        ),
    })
}

fn difference(experiment: &'static str, step: &Observation, expected: u32) -> Option<Finding> {
    if let Some(closed) = &step.closed {
        return Some(note(experiment, "refused", step, &closed.to_string()));
    }
    let observed = step.messages;
    let (kind, what) = match observed.cmp(&expected) {
        Ordering::Equal => return None,
        Ordering::Less if observed == 0 => (
            "stall",
            format!("nothing came, though the window has room for {expected}"),
        ),
        Ordering::Less => (
            "fewer",
            format!("{observed} came where {expected} may; the broker has a limit of its own"),
        ),
        Ordering::Greater => (
            "ineffective-limit",
            format!(
                "{observed} came where the specification lets {expected} through; \
                 the broker reads the limit another way"
            ),
        ),
    };
    Some(note(experiment, kind, step, &what))
}

fn note(experiment: &'static str, kind: &str, step: &Observation, what: &str) -> Finding {
    Finding {
        severity: Severity::Note,
        kind: kind.into(),
        by: Some(Side::Server),
        experiment,
        message: format!("{}: {what}", step.label),
    }
}
