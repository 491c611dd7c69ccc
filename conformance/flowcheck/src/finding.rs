//! What an experiment found, as the probe and the exam of a bridge report it.

use std::io::{self, Write};

use flow_conformance::monitor::Side;
use serde::{Serialize, Serializer};

use crate::output::{BAD, Escaped, GOOD, WARN};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Violation,
    Note,
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: String,
    /// Which side of the probe's connection did it. The exam has only one party to judge.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "side")]
    pub by: Option<Side>,
    pub experiment: &'static str,
    pub message: String,
}

fn side<S: Serializer>(side: &Option<Side>, serializer: S) -> Result<S::Ok, S::Error> {
    side.map(|side| side.to_string()).serialize(serializer)
}

pub fn violations<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> usize {
    let findings = findings.into_iter();
    findings
        .filter(|finding| finding.severity == Severity::Violation)
        .count()
}

/// Writes a line for each finding, and for each experiment that failed, and then the total.
pub fn write_all<'a>(
    out: &mut impl Write,
    findings: impl Iterator<Item = &'a Finding> + Clone,
    failures: &[(&str, String)],
) -> io::Result<()> {
    for finding in findings.clone() {
        let (style, severity) = match finding.severity {
            Severity::Violation => (BAD, "violation"),
            Severity::Note => (WARN, "note"),
        };
        let by = match finding.by {
            Some(Side::Client) => " by the probe",
            _ => "",
        };
        let (kind, experiment) = (&finding.kind, finding.experiment);
        let message = Escaped(&finding.message);
        writeln!(
            out,
            "{style}{severity}{style:#} ({kind}){by} in `{experiment}`: {message}"
        )?;
    }
    for (experiment, reason) in failures {
        let reason = Escaped(reason.lines().next().unwrap_or_default());
        writeln!(out, "{BAD}failed{BAD:#} in `{experiment}`: {reason}")?;
    }
    match violations(findings) {
        0 if !failures.is_empty() => writeln!(out, "No violations in what was measured."),
        0 => writeln!(out, "{GOOD}No violations.{GOOD:#}"),
        1 => writeln!(out, "{BAD}1 violation.{BAD:#}"),
        count => writeln!(out, "{BAD}{count} violations.{BAD:#}"),
    }
}
