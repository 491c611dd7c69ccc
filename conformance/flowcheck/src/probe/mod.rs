//! `flowcheck probe`: measures what a live broker does with a window.
//!
//! Experiments are data. The runner takes them through one `Session` for each protocol, every
//! connection is recorded, and the monitor judges the recordings.

mod amqp091;
mod amqp10;
mod experiment;
mod judge;
mod mqtt5;
mod recording;
mod report;
mod run_state;
mod runner;
mod tape;
mod wrong_protocol;

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::net::{Protocol, Target, TlsArgs};
use crate::output::{self, Escaped, Output, Status};
use crate::{interrupt, units};
use report::Report;
use run_state::RunState;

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

    #[command(flatten)]
    tls: TlsArgs,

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
    let run = Rc::new(set_up(args)?);
    interrupt::catch(|| {})?;
    output::inform(format_args!(
        "Probing {} as {}",
        Escaped(&run.target.to_string()),
        run.name
    ));
    let trials = match run.target.protocol {
        Protocol::Amqp091 => runner::run::<amqp091::Amqp091>(&run, &args.only),
        Protocol::Amqp10 => runner::run::<amqp10::Amqp10>(&run, &args.only),
        Protocol::Mqtt5 => runner::run::<mqtt5::Mqtt5>(&run, &args.only),
    }?;
    let report = Report { run: &run, trials };
    report.write(out)?;
    interrupt::check()?;
    // A violation stands whatever else went wrong, but a clean result needs every experiment.
    match report.failures().next() {
        _ if report.violations() > 0 => Ok(Status::Failed),
        Some((experiment, reason)) => bail!("in the experiment `{experiment}`: {reason}"),
        None => Ok(Status::Passed),
    }
}

fn set_up(args: &Args) -> Result<RunState> {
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
        args.address.is_none() || target.protocol == Protocol::Amqp10,
        "--address is for amqp10:// URLs; {} needs none",
        target.protocol
    );
    Ok(RunState {
        tls: args.tls.config(&target)?,
        target,
        address: args.address.clone(),
        name: run_state::unique_name(),
        timeout: args.timeout,
        silence: args.silence,
        hostname: Default::default(),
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
