//! The report for a terminal.

use std::io::{self, Write};

use anstyle::Style;

use super::causes::Causes;
use super::collect::Audit;
use super::point::{Point, Weight};
use super::{lanes, summary};
use crate::output::{BAD, Escaped, GOOD, HEADING, Output, WARN};

pub fn write(audit: &Audit, out: &mut Output) -> io::Result<()> {
    let causes = Causes::new(audit);
    let Point {
        weight,
        label,
        text,
        ..
    } = summary::headline(audit, &causes);
    let gap = if weight == Weight::Clean { ' ' } else { '\n' };
    writeln!(
        out,
        "{0}{1}{0:#}{gap}{text}",
        style(weight),
        Escaped(&label)
    )?;
    for point in summary::points(audit, &causes) {
        writeln!(out)?;
        write_point(out, &point)?;
    }
    let (featured, rest) = lanes::featured(audit, &causes);
    for (connection, subjects) in featured {
        writeln!(
            out,
            "\n{HEADING}{}{HEADING:#}",
            lanes::connection_title(connection)
        )?;
        for fact in lanes::connection_facts(connection) {
            writeln!(out, "  {fact}")?;
        }
        for subject in subjects {
            writeln!(out, "  {}", Escaped(&subject.lane.title()))?;
            for (label, fact) in lanes::lane_facts(subject) {
                writeln!(out, "    {label:12}{fact}")?;
            }
        }
    }
    rest.map_or(Ok(()), |rest| writeln!(out, "\n{rest}"))
}

fn write_point(out: &mut impl Write, point: &Point) -> io::Result<()> {
    writeln!(out, "{0}{1}{0:#}", style(point.weight), point.label)?;
    if !point.text.is_empty() {
        writeln!(out, "  {}", Escaped(&point.text))?;
    }
    for line in &point.evidence {
        writeln!(out, "  - {}", Escaped(line))?;
    }
    match &point.advice {
        Some(advice) => writeln!(out, "  {HEADING}Next:{HEADING:#} {}", Escaped(advice)),
        None => Ok(()),
    }
}

fn style(weight: Weight) -> Style {
    match weight {
        Weight::Violation => BAD,
        Weight::Trouble => WARN,
        Weight::Note => HEADING,
        Weight::Clean => GOOD,
    }
}
