//! A cause or a finding, as the terminal and the page show it. Names from the wire are not yet
//! escaped.

use std::fmt::Write;

use flow_conformance::diagnosis::{Cause, Diagnosis};
use flow_conformance::monitor::{Finding, Stamp};

use crate::output::Grouped;

/// How many findings, connections and lanes a person is shown. The JSON has the rest.
pub const MAX_SHOWN: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Violation,
    Trouble,
    Note,
    Clean,
}

pub struct Point {
    pub weight: Weight,
    pub label: String,
    pub text: String,
    pub evidence: Vec<String>,
    pub advice: Option<String>,
}

impl Point {
    pub const fn new(weight: Weight, label: String, text: String) -> Self {
        Self {
            weight,
            label,
            text,
            evidence: Vec::new(),
            advice: None,
        }
    }

    pub fn cause(connection: usize, found: &Diagnosis) -> Self {
        let mut label = cause_label(found);
        _ = write!(label, ", connection {connection}");
        if !found.ongoing {
            label += " (recovered)";
        }
        Self {
            evidence: found.evidence.clone(),
            advice: Some(found.advice.clone()),
            ..Self::new(weight(found), label, found.message.clone())
        }
    }

    pub fn finding(connection: usize, finding: &Finding) -> Self {
        let violation = finding.kind.is_violation();
        let mut label = finding.kind.to_string();
        if let (true, Some(side)) = (violation, finding.by) {
            _ = write!(label, " by the {side}");
        }
        _ = write!(
            label,
            " at packet {}, connection {connection}",
            packet(finding.at)
        );
        if finding.count > 1 {
            _ = write!(label, " ({} times)", Grouped(finding.count));
        }
        let mut text = finding.message.clone();
        if let Some(section) = &finding.section {
            _ = write!(text, " [{section}]");
        }
        let weight = if violation {
            Weight::Violation
        } else {
            Weight::Note
        };
        Self::new(weight, label, text)
    }
}

pub fn weight(found: &Diagnosis) -> Weight {
    match found.cause {
        Cause::Violation => Weight::Violation,
        _ => Weight::Trouble,
    }
}

pub fn cause_label(found: &Diagnosis) -> String {
    let by = found.by.map(|side| format!(" by the {side}"));
    format!(
        "{}{} at packet {}",
        found.cause,
        by.unwrap_or_default(),
        packet(found.at)
    )
}

pub fn packet(at: Stamp) -> u64 {
    at.packet.unwrap_or_default()
}
