//! Verdicts as text and as JSON.

use anstyle::Style;
use flow_conformance::check::{Answer, Report, Row, Verdict};
use serde_json::{Value as Json, json};

use crate::output::{BAD, GOOD, Grouped, WARN};
use crate::setting;

pub fn label(row: &Row) -> String {
    let warning = if row.is_warning() { " (warning)" } else { "" };
    format!("{}{warning}", row.verdict)
}

pub fn style(row: &Row) -> Style {
    match (row.verdict.passes(), row.is_warning()) {
        (false, _) => BAD,
        (true, true) => WARN,
        (true, false) => GOOD,
    }
}

pub fn summary(report: &Report) -> String {
    let counts = Verdict::ALL.map(|verdict| (verdict, report.count(verdict)));
    let counts = counts.iter().filter(|(_, count)| *count > 0);
    let counts: Vec<_> = counts
        .map(|(verdict, n)| format!("{} {verdict}", Grouped(*n)))
        .collect();
    let (word, style) = match (report.failures(), report.warnings()) {
        (0, 0) => ("Passed", GOOD),
        (0, _) => ("Passed with warnings", WARN),
        _ => ("Failed", BAD),
    };
    format!("{style}{word}{style:#}: {}.", counts.join(", "))
}

pub fn row_json(row: &Row) -> Json {
    json!({
        "from": row.from.name(),
        "value": setting::to_json(row.value),
        "to": row.to.name(),
        "mapped": match row.answer {
            Answer::Set(value) => setting::to_json(value),
            Answer::Refuse => row.answer.to_string().into(),
        },
        "verdict": row.verdict.to_string(),
        "warning": row.is_warning(),
        "message": row.to_string(),
    })
}

pub fn summary_json(report: &Report) -> Json {
    let mut summary = json!({
        "checked": report.total(),
        "failures": report.failures(),
        "warnings": report.warnings(),
    });
    for verdict in Verdict::ALL {
        summary[verdict.to_string()] = report.count(verdict).into();
    }
    summary
}
