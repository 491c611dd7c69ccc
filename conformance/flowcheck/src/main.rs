//! The `flowcheck` command.

mod audit;
mod capture;
mod check;
mod decode;
mod exam;
mod finding;
mod input;
mod interrupt;
mod map;
mod net;
mod output;
mod page;
mod probe;
mod setting;
mod simulate;
mod size;
mod tap;
mod units;
mod vectors;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use output::{Output, Status};

/// Flow control in AMQP 1.0, MQTT 5 and AMQP 0-9-1.
///
/// With no command, runs `check`.
#[derive(Debug, Parser)]
#[command(version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

const EXIT_STATUS: &str = "\
Exit status:
  0  all is well
  1  a violation, a failing verdict, or a value that cannot be mapped
  2  the job could not be done";

/// Each command is a module with an `Args` and a `run`. The doc comment on `Args` is its help.
#[derive(Debug, Subcommand)]
enum Command {
    Check(check::Args),
    Map(map::Args),
    Decode(decode::Args),
    Audit(audit::Args),
    Tap(tap::Args),
    Probe(probe::Args),
    Exam(exam::Args),
    Vectors(vectors::Args),
    Size(size::Args),
    Simulate(simulate::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = Output::new(cli.json);
    let result = run(cli.command, &mut out);
    let flushed = out.finish();
    match result.and_then(|status| flushed.map(|()| status)) {
        Ok(Status::Passed) => ExitCode::SUCCESS,
        Ok(Status::Failed) => ExitCode::from(1),
        Err(error) => {
            output::report_error(&error);
            ExitCode::from(2)
        }
    }
}

fn run(command: Option<Command>, out: &mut Output) -> anyhow::Result<Status> {
    match command.unwrap_or(Command::Check(check::Args::default())) {
        Command::Check(args) => check::run(&args, out),
        Command::Map(args) => map::run(&args, out),
        Command::Decode(args) => decode::run(&args, out),
        Command::Audit(args) => audit::run(&args, out),
        Command::Tap(args) => tap::run(&args, out),
        Command::Probe(args) => probe::run(&args, out),
        Command::Exam(args) => exam::run(&args, out),
        Command::Vectors(args) => vectors::run(&args, out),
        Command::Size(args) => size::run(&args, out),
        Command::Simulate(args) => simulate::run(&args, out),
    }
}
