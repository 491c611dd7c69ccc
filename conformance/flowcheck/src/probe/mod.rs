//! `flowcheck probe`: measures what a live broker does with a window.
//!
//! Experiments are data. The runner takes them through one `Session` for each protocol, every
//! connection is recorded, and the monitor judges the recordings.

mod amqp091;
mod amqp10;
mod diagnose;
mod experiment;
mod judge;
mod lab;
mod mqtt5;
mod report;
mod runner;
mod target;
mod tls;
mod transport;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::output::{self, Escaped, Output, Status};
use crate::units;
use lab::Lab;
use report::Report;
use target::{Protocol, Target};

const PASSWORD_VARIABLE: &str = "FLOWCHECK_PASSWORD";

/// Measure what a live broker does with each window, and whether it keeps it
///
/// Publishes small messages to temporary queues and topics of its own, counts what comes back,
/// and removes them again. A password may be given in the variable FLOWCHECK_PASSWORD.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  flowcheck probe mqtt://localhost:1883")]
#[allow(
    clippy::doc_markdown,
    rustdoc::broken_intra_doc_links,
    rustdoc::bare_urls
)]
pub struct Args {
    /// mqtt://, amqp:// (0-9-1) or amqp10://, then [USER[:PASSWORD]@]HOST[:PORT][/PATH]
    ///
    /// For TLS use mqtts://, amqps:// or amqp10s://. PATH is the virtual host, or in MQTT the
    /// start of each topic.
    url: String,

    /// Taken here because the parser's own complaint would quote it, and it may be a password.
    #[arg(hide = true)]
    surplus: Vec<String>,

    /// Log in as this user, if the URL names none
    #[arg(long, env = "FLOWCHECK_USER")]
    user: Option<String>,

    /// Trust the certificates in this file, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,

    /// Use this empty, unused AMQP 1.0 queue, in place of temporary ones
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    address: Option<String>,

    /// Run only these experiments, after `one`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,

    /// How long nothing must arrive before a count is taken (five times that if some are missing)
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = parse_silence)]
    silence: Duration,

    /// The longest wait for an answer
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = parse_timeout)]
    timeout: Duration,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let lab = Rc::new(set_up(args)?);
    lab::catch_interrupts()?;
    output::inform(format_args!(
        "Probing {} as {}",
        Escaped(&lab.target.to_string()),
        lab.name
    ));
    let trials = match lab.target.protocol {
        Protocol::Amqp091 => runner::run::<amqp091::Amqp091>(&lab, &args.only),
        Protocol::Amqp10 => runner::run::<amqp10::Amqp10>(&lab, &args.only),
        Protocol::Mqtt5 => runner::run::<mqtt5::Mqtt5>(&lab, &args.only),
    }?;
    let report = Report { lab: &lab, trials };
    report.write(out)?;
    Ok(Status::passed_if(report.violations() == 0))
}

fn set_up(args: &Args) -> Result<Lab> {
    ensure!(
        args.surplus.is_empty(),
        "probe takes one URL, in which a space is written %20"
    );
    let mut target = Target::parse(&args.url)?;
    target.user = target
        .user
        .or(args.user.clone())
        .filter(|user| !user.is_empty());
    if let (None, Some(password)) = (&target.password, std::env::var_os(PASSWORD_VARIABLE)) {
        let password = password.into_string().ok();
        let password = password.with_context(|| format!("{PASSWORD_VARIABLE} is not UTF-8"))?;
        target.password = Some(password).filter(|password| !password.is_empty());
    }
    // MQTT takes a password alone, as a token.
    ensure!(
        target.password.is_none() || target.user.is_some() || target.protocol == Protocol::Mqtt5,
        "there is a password but no user; name one in the URL or with --user"
    );
    ensure!(
        args.ca.is_none() || target.tls,
        "--ca needs a TLS URL: mqtts://, amqps:// or amqp10s://"
    );
    ensure!(
        args.address.is_none() || target.protocol == Protocol::Amqp10,
        "--address is for amqp10:// URLs; {} needs none",
        target.protocol
    );
    Ok(Lab {
        tls: target
            .tls
            .then(|| tls::config(args.ca.as_deref()))
            .transpose()?,
        target,
        address: args.address.clone(),
        name: lab::unique_name(),
        timeout: args.timeout,
        silence: args.silence,
        facts: Default::default(),
        tapes: Default::default(),
        step: Default::default(),
        phase: Default::default(),
    })
}

/// A longer one would outlast a connection's keep-alive, and the expiry of the messages.
fn parse_silence(text: &str) -> Result<Duration> {
    time_within(text, Duration::from_millis(1)..=Duration::from_secs(2))
}

fn parse_timeout(text: &str) -> Result<Duration> {
    time_within(text, Duration::from_millis(1)..=Duration::from_secs(60))
}

fn time_within(text: &str, range: RangeInclusive<Duration>) -> Result<Duration> {
    let time = units::parse_time(text)?;
    ensure!(
        range.contains(&time),
        "expected {:?} to {:?}",
        range.start(),
        range.end()
    );
    Ok(time)
}
