//! `flowcheck exam client`: plays the kit's scenarios at a real client, as its broker.
//!
//! The kit runs each scenario and makes every check. What it takes for the implementation is a
//! `Sitting`, which passes the application's moves to a driver and the peer's moves to a socket.

mod amqp091;
mod amqp10;
mod causes;
mod junit;
mod mqtt5;
mod play;
mod report;
mod said;
mod sitting;

use std::ffi::OsString;
use std::fs::File;
use std::io::BufWriter;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flow_conformance::scenario::{Kit, Scenario};

use crate::net::{self, Protocol};
use crate::output::{Output, Status};
use crate::{input, interrupt, units};
use play::{Ending, Played};
use report::Report;
use sitting::{Pace, Setup};

/// Play the scenarios at a client in any language, as its broker
///
/// COMMAND is a driver: a small program around the client, which takes the application's moves as
/// lines on standard input. It is started afresh for each scenario. The manual's page
/// docs/drivers.md has the lines.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  flowcheck exam client mqtt5 -- python3 driver.py")]
pub struct Args {
    /// What the client speaks
    protocol: Protocol,

    /// The driver and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,

    /// Play only these scenarios, each a NAME, sender/NAME, receiver/NAME, sender or receiver
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,

    /// Leave out the scenarios of later editions
    #[arg(long, value_name = "N", default_value_t = Kit::EDITION)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(Kit::EDITION)))]
    edition: u32,

    /// Expect the scenarios named in this file, one to a line, to fail
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,

    /// Also write the outcomes to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    #[allow(clippy::doc_markdown)]
    junit: Option<PathBuf>,

    /// How many drivers run at once
    #[arg(long, value_name = "N", default_value_t = 32)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,

    /// Listen here, in place of free ports on loopback. A port other than 0 means one job.
    #[arg(long, value_name = "[IP:]PORT", value_parser = net::parse_listen)]
    listen: Option<SocketAddr>,

    /// How long nothing must arrive before a step is over
    #[arg(long, value_name = "TIME", default_value = "150ms", value_parser = parse_wait)]
    silence: Duration,

    /// How long a frame that a check asks for may take
    #[arg(long, value_name = "TIME", default_value = "4s", value_parser = parse_wait)]
    patience: Duration,

    /// How long the driver may take to start, to connect, or to answer a move
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = parse_wait)]
    timeout: Duration,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let mut scenarios = play::scenarios(args.protocol);
    let known = args.known_failures.as_deref().map(read_names).transpose()?;
    let known = known.unwrap_or_default();
    require_names(args.protocol, &scenarios, &known).context("in the known failures")?;
    require_names(args.protocol, &scenarios, &args.only)?;
    scenarios.retain(|it| {
        it.edition <= args.edition && (args.only.is_empty() || is_named(it, &args.only))
    });
    let junit = args.junit.as_deref().map(|path| {
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()));
        file.map(BufWriter::new)
    });
    let junit = junit.transpose()?;

    let setup = Setup {
        protocol: args.protocol,
        command: &args.command,
        listen: args.listen.unwrap_or(net::LOOPBACK),
        pace: Pace {
            silence: args.silence,
            patience: args.patience,
            timeout: args.timeout,
        },
    };
    let jobs = if setup.listen.port() == 0 {
        args.jobs
    } else {
        1
    };
    let endings = play::play_all(&setup, &scenarios, jobs.into())?;
    let played = scenarios
        .into_iter()
        .zip(endings)
        .map(|(scenario, ending)| Played {
            is_known: is_named(&scenario, &known),
            scenario,
            ending,
        });
    let report = Report {
        protocol: args.protocol,
        played: played.collect(),
    };
    report.write(out)?;
    if let Some(file) = junit {
        junit::write(&report, file).context("cannot write the JUnit file")?;
    }

    interrupt::check()?;
    for played in &report.played {
        if let Ending::Error(reason) = &played.ending {
            bail!("in {}: {reason}", played.title());
        }
    }
    ensure!(
        report.count(|ending| matches!(ending, Ending::Passed | Ending::Failed(_))) > 0,
        "no scenario could be played"
    );
    Ok(Status::passed_if(report.is_as_expected()))
}

/// A `#` starts a comment.
fn read_names(path: &Path) -> Result<Vec<String>> {
    let text = input::read_text(path, 1)?;
    let names = text
        .lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim);
    Ok(names
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect())
}

fn is_named(scenario: &Scenario, names: &[String]) -> bool {
    let role = scenario.role.to_string();
    names.iter().any(|name| match name.split_once('/') {
        Some(title) => title == (&role, scenario.name),
        None => *name == role || name == scenario.name,
    })
}

fn require_names(protocol: Protocol, scenarios: &[Scenario], names: &[String]) -> Result<()> {
    for name in names {
        if !scenarios
            .iter()
            .any(|it| is_named(it, std::slice::from_ref(name)))
        {
            let all: Vec<_> = scenarios
                .iter()
                .map(|it| format!("{}/{}", it.role, it.name))
                .collect();
            let name: String = name.chars().take(80).collect();
            bail!(
                "{protocol} has no client scenario `{name}`; it has {}",
                all.join(", ")
            );
        }
    }
    Ok(())
}

fn parse_wait(text: &str) -> Result<Duration> {
    let time = units::parse_time(text)?;
    let range = Duration::from_millis(1)..=Duration::from_secs(600);
    ensure!(range.contains(&time), "expected 1ms to 600s");
    Ok(time)
}
