//! The cross-check of this project's own mappings, and the table of zeros that introduces it.

use std::io::{self, Write};

use flow_conformance::Window;
use flow_conformance::check::{self, Answer, Report, Row};
use flow_conformance::mapping::{self, Mapped, System, Value, ValueError};
use serde_json::json;

use super::verdicts::{row_json, style, summary, summary_json};
use crate::output::{BAD, Cell, Grouped, HEADING, Output, Table};

const ZERO: Value = Value::Number(0);

/// The values at which a mapping most often goes wrong. JSON lists these rows and counts the rest.
pub const LANDMARKS: [Value; 8] = [
    Value::Absent,
    ZERO,
    Value::Number(1),
    Value::Number(0xffff),
    Value::Number(0x1_0000),
    Value::Number(0x7fff_ffff),
    Value::Number(0x8000_0000),
    Value::Number(0xffff_ffff),
];

pub fn check(out: &mut Output) -> io::Result<Report> {
    let sweeps =
        pairs().map(|(from, to)| check::sweep(from, to, |number| ours(from, number.into(), to)));
    let report: Report = sweeps.sum();

    if out.wants_json() {
        let mut rows = landmark_rows();
        let unlisted: Vec<_> = report.faults().filter(|row| !rows.contains(row)).collect();
        rows.extend(unlisted);
        let rows: Vec<_> = rows.iter().map(row_json).collect();
        out.write_json(&json!({ "rows": rows, "summary": summary_json(&report) }))?;
        return Ok(report);
    }

    writeln!(
        out,
        "{HEADING}Each protocol reads zero its own way{HEADING:#}\n\n{}",
        meanings()
    )?;
    writeln!(
        out,
        "{HEADING}So copying the number goes wrong{HEADING:#}\n\n{}",
        crossings()
    )?;
    writeln!(
        out,
        "Ran {} values, for all nine pairs, through the codecs and senders.",
        Grouped(report.total())
    )?;
    report
        .faults()
        .try_for_each(|row| writeln!(out, "{BAD}{}{BAD:#}: {row}", row.verdict))?;
    writeln!(out, "{}", summary(&report))?;
    Ok(report)
}

fn pairs() -> impl Iterator<Item = (System, System)> {
    System::PROTOCOLS
        .into_iter()
        .flat_map(|from| System::PROTOCOLS.map(|to| (from, to)))
}

fn ours(from: System, value: Value, to: System) -> Answer {
    mapping::translate(from, value, to).into()
}

fn landmark_rows() -> Vec<Row> {
    let rows = pairs().flat_map(|(from, to)| {
        LANDMARKS.map(|value| Row::judge(from, value, to, ours(from, value, to)))
    });
    rows.filter(|row| row.source != Err(ValueError::OutOfRange))
        .collect()
}

fn meanings() -> Table<4> {
    let mut table = Table::new(["Name", "Setting", "0 means", "Absent means"]);
    for system in System::PROTOCOLS {
        let meaning = |value| {
            Cell::new(words(
                Row::judge(system, value, system, Answer::Refuse).source,
            ))
        };
        let (name, setting) = (Cell::new(system), Cell::new(system.setting()));
        table.push([name, setting, meaning(ZERO), meaning(Value::Absent)]);
    }
    table
}

fn crossings() -> Table<4> {
    let mut table = Table::new(["From", "To", "A copy would be", "Safe mapping"]);
    for from in System::PROTOCOLS {
        for value in [ZERO, Value::Absent] {
            for to in System::PROTOCOLS.into_iter().filter(|to| *to != from) {
                let copy = Row::judge(from, value, to, Answer::Set(value));
                let effect = copy.target.map(words).unwrap_or_default();
                let safe = match mapping::translate(from, value, to) {
                    Ok(Mapped::Exact(number)) => number.to_string(),
                    Ok(Mapped::Narrowed(number)) => format!("{number} (narrowed)"),
                    Ok(Mapped::Inexpressible(remedy)) => format!("none: {remedy}"),
                    Err(_) => "none: refuse it".to_owned(),
                };
                table.push([
                    Cell::new(format_args!("{from} {value}")),
                    Cell::new(to),
                    Cell::styled(format_args!("{}: {effect}", copy.verdict), style(&copy)),
                    Cell::new(safe),
                ]);
            }
        }
    }
    table
}

fn words(window: Result<Window, ValueError>) -> String {
    window.map_or("an error".to_owned(), |window| window.to_string())
}
