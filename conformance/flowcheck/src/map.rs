//! `flowcheck map`: translate one setting.

use std::io::Write;

use anstyle::Style;
use anyhow::{Result, bail};
use flow_conformance::Window;
use flow_conformance::mapping::{self, Kind, Mapped, System, Value, ValueError};
use serde_json::json;

use crate::output::{BAD, GOOD, Output, Status, WARN};
use crate::setting;

/// Translate one setting without widening or inverting it
#[derive(Debug, clap::Args)]
#[command(after_help = help())]
pub struct Args {
    /// The system that the value is from
    from: System,
    /// An integer, or `absent`
    #[arg(value_parser = setting::parse_value, allow_negative_numbers = true)]
    value: Value,
    /// The system to translate it for
    to: System,
}

fn help() -> String {
    let systems = System::ALL.iter();
    let systems = systems.map(|system| format!("  {:20}{}\n", system.name(), system.setting()));
    let systems: String = systems.collect();
    format!("Systems:\n{systems}\nExample:\n  flowcheck map amqp091 0 amqp10")
}

pub fn run(&Args { from, value, to }: &Args, out: &mut Output) -> Result<Status> {
    let source = format!("{} {value}", from.setting());
    let window = from.read(value);
    let mapped = mapping::translate(from, value, to);
    if let Err(error @ ValueError::Unconfirmed) = mapped {
        bail!("{source} {error}");
    }
    let (fidelity, style) = fidelity(mapped);
    let number = mapped.ok().and_then(|mapped| mapped.value().ok());
    let remedy = mapped.ok().and_then(|mapped| mapped.value().err());
    let message = match window {
        Ok(window) => explain(&source, window, to),
        Err(error) => format!("{source} {error}."),
    };
    let mut notes = setting::caveats(from, to);
    if window == Ok(Window::OnDemand) && number.is_some() && to.kind() == Kind::Credit {
        notes.insert(
            0,
            "Grant 1 each time the application asks, or credit 0 is a stop.".into(),
        );
    }

    if out.wants_json() {
        out.write_json(&json!({
            "from": from.name(),
            "value": setting::to_json(value),
            "to": to.name(),
            "mapped": number,
            "fidelity": fidelity,
            "remedy": remedy.map(|remedy| remedy.to_string()),
            "message": message,
            "notes": notes,
        }))?;
    } else {
        match number {
            Some(number) => writeln!(out, "{number} ({style}{fidelity}{style:#})")?,
            None => writeln!(out, "{style}{fidelity}{style:#}")?,
        }
        writeln!(out, "{message}")?;
        notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    }
    Ok(Status::passed_if(number.is_some()))
}

pub fn fidelity<T>(mapped: Result<Mapped<T>, ValueError>) -> (&'static str, Style) {
    match mapped {
        Ok(Mapped::Exact(_)) => ("exact", GOOD),
        Ok(Mapped::Narrowed(_)) => ("narrowed", WARN),
        Ok(Mapped::Inexpressible(_)) => ("inexpressible", BAD),
        Err(_) => ("illegal", BAD),
    }
}

fn explain(source: &str, window: Window, to: System) -> String {
    let target = to.setting();
    let outcome = match to.write(window) {
        Mapped::Exact(number) => format!("So does {target} {number}."),
        Mapped::Narrowed(number) => format!("{target} goes no wider than {number}."),
        Mapped::Inexpressible(remedy) => format!("No {target} says that: {remedy}."),
    };
    format!("{source} means \"{window}\". {outcome}")
}
