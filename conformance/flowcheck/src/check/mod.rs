//! `flowcheck check`: cross-check our own mappings, or a user's table.

mod own;
mod table;
mod verdicts;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flow_conformance::check::Report;
use serde::Serialize;
use serde_json::Value as Json;

use crate::output::{Cell, GOOD, Output, Status, Streamed, Table};
use crate::{input, setting};
pub use own::LANDMARKS;
use verdicts::{label, row_json, style, summary, summary_json};

const TABLE_LIMIT_MIB: u32 = 16;

/// Cross-check the zero-value mappings, or your own table of them
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:\n  flowcheck check\n  flowcheck check --table bridge.csv")]
pub struct Args {
    /// Check this CSV file (`-` is standard input), with the columns from,value,to,mapped
    ///
    /// `value` and `mapped` are integers or `absent`, and `mapped` may be `refuse`.
    /// `flowcheck map --help` lists the systems.
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
}

#[derive(Serialize)]
struct Checked<Rows> {
    rows: Rows,
    summary: Json,
    notes: Vec<String>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let report = match &args.table {
        Some(path) => check_table(path, out)?,
        None => own::check(out)?,
    };
    Ok(Status::passed_if(report.failures() == 0))
}

fn check_table(path: &Path, out: &mut Output) -> Result<Report> {
    let text = input::read_text(path, TABLE_LIMIT_MIB)?;
    let lines = table::judge(&text).map_err(|error| error.context(input::name(path)))?;
    let report: Report = lines.iter().map(|line| line.row).collect();
    let mut seen = HashSet::new();
    let pairs = lines.iter().map(|line| (line.row.from, line.row.to));
    let mut notes: Vec<_> = pairs
        .filter(|pair| seen.insert(*pair))
        .flat_map(|(from, to)| setting::caveats(from, to))
        .collect();
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));

    if out.wants_json() {
        let rows = lines.iter().map(|line| {
            let mut row = row_json(&line.row);
            row["line"] = line.number.into();
            row
        });
        out.write_json(&Checked {
            rows: Streamed::new(rows),
            summary: summary_json(&report),
            notes,
        })?;
        return Ok(report);
    }

    let mut shown = Table::new(["Line", "From", "Value", "To", "Mapped", "Verdict"]);
    for table::Line { number, row } in &lines {
        shown.push([
            Cell::new(number),
            Cell::new(row.from),
            Cell::new(row.value),
            Cell::new(row.to),
            Cell::new(row.answer),
            Cell::styled(label(row), style(row)),
        ]);
    }
    writeln!(out, "{shown}")?;
    for table::Line { number, row } in lines.iter().filter(|line| style(&line.row) != GOOD) {
        let (label, style) = (label(row), style(row));
        writeln!(out, "Line {number}, {style}{label}{style:#}: {row}\n")?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    writeln!(
        out,
        "{}{}",
        if notes.is_empty() { "" } else { "\n" },
        summary(&report)
    )?;
    Ok(report)
}
