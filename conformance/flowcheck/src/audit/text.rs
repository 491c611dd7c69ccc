//! The report for a terminal.

use std::io::{self, Write};

use anstyle::Style;

use super::collect::Audit;
use super::details;
use super::words::{self, Point, Weight};
use crate::output::{BAD, Escaped, GOOD, HEADING, Output, WARN};

pub fn write(audit: &Audit, out: &mut Output) -> io::Result<()> {
    let Point {
        weight,
        label,
        text,
    } = words::conclusion(audit);
    writeln!(out, "{0}{label}{0:#} {text}", style(weight))?;
    for Point {
        weight,
        label,
        text,
    } in words::points(audit)
    {
        writeln!(
            out,
            "\n{0}{label}{0:#}\n  {1}",
            style(weight),
            Escaped(&text)
        )?;
    }
    let (featured, rest) = details::featured(audit);
    for (connection, lanes) in featured {
        writeln!(
            out,
            "\n{HEADING}{}{HEADING:#}",
            details::connection_title(connection)
        )?;
        if let Some(summary) = details::connection_summary(connection) {
            writeln!(out, "  {summary}")?;
        }
        for lane in lanes {
            writeln!(out, "  {}", Escaped(&details::lane_title(lane)))?;
            for (label, fact) in details::lane_facts(audit, connection.report.protocol, lane) {
                writeln!(out, "    {label:12}{fact}")?;
            }
        }
    }
    rest.map_or(Ok(()), |rest| writeln!(out, "\n{rest}"))
}

fn style(weight: Weight) -> Style {
    match weight {
        Weight::Violation => BAD,
        Weight::Note => WARN,
        Weight::Clean => GOOD,
    }
}
