//! `flowcheck exam bridge`: is the source and the destination of a running bridge.
//!
//! A `role` speaks one protocol on one connection, and reports what happened in neutral terms. A
//! `port` serves one end's connections and enters that in the `journal`, which follows each numbered
//! message. The `rig` turns both ports and waits. The `experiments` change how the destination
//! behaves, and judge the journal.

mod expectation;
mod experiments;
mod faults;
mod journal;
mod port;
mod report;
mod rig;
mod role;
mod window;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::net::{self, Listener, Protocol};
use crate::output::{self, Output, Status};
use crate::{finding, interrupt, units};
use expectation::Expectation;
use experiments::Exam;
use port::End;
use rig::{Patience, Rig};

/// Be the source and the destination of a running bridge, and see what it takes and acknowledges
///
/// Any login, virtual host, queue, address and topic is accepted. The bridge must keep the text of
/// each message's body, which holds its number.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  flowcheck exam bridge mqtt5 amqp091 -- ./bridge {source} {destination}")]
pub struct Args {
    /// The protocol in which the bridge consumes
    from: Protocol,

    /// The protocol in which it publishes
    to: Protocol,

    /// The setting that the bridge was given, to compare with what it does, as in `amqp10 0`
    #[arg(long, num_args = 2, value_names = ["SYSTEM", "VALUE"], allow_negative_numbers = true,
          action = clap::ArgAction::Set)]
    expect: Vec<String>,

    /// Where the source listens: a port on loopback, or IP:PORT [default: any free port]
    #[arg(long, value_name = "ADDRESS", value_parser = net::parse_listen)]
    source: Option<SocketAddr>,

    /// Where the destination listens
    #[arg(long, value_name = "ADDRESS", value_parser = net::parse_listen)]
    destination: Option<SocketAddr>,

    /// How many messages wait at the source (more, if the bridge asks for a wide window)
    #[arg(long, value_name = "COUNT", default_value_t = 3000,
          value_parser = clap::value_parser!(u32).range(100..=200_000))]
    backlog: u32,

    /// How long the bridge has to connect [default: 30s, or 10m with no command]
    #[arg(long, value_name = "TIME", value_parser = parse_wait)]
    start: Option<Duration>,

    /// How long nothing must move before a count is taken (longer, if the bridge is slow)
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_wait)]
    silence: Duration,

    /// How long a bridge that has room may move nothing
    #[arg(long, value_name = "TIME", default_value = "12s", value_parser = parse_wait)]
    timeout: Duration,

    /// Starts the bridge. With none, the URLs are printed for a bridge that you start
    ///
    /// {source} and {destination} become the two URLs, and {source-address} and
    /// {destination-address} their HOST:PORT.
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let expectation = match args.expect.as_slice() {
        [system, value] => Some(Expectation::parse(system, value)?),
        _ => None,
    };
    let source = Listener::bind(args.source.unwrap_or(net::LOOPBACK))?;
    let destination = Listener::bind(args.destination.unwrap_or(net::LOOPBACK))?;
    let urls = [source.url(args.from), destination.url(args.to)];
    output::inform(format_args!(
        "source: {}\ndestination: {}",
        urls[0], urls[1]
    ));
    let places = [
        ("{source}", urls[0].clone()),
        ("{destination}", urls[1].clone()),
        ("{source-address}", source.address().to_string()),
        ("{destination-address}", destination.address().to_string()),
    ];
    let command = args.command.iter().map(|word| fill_in(word, &places));
    let mut rig = Rig::new(
        port::serve(source, args.from, End::Source),
        port::serve(destination, args.to, End::Destination),
        command.collect(),
        Patience {
            silence: args.silence,
            timeout: args.timeout.max(args.silence),
        },
    );
    let usual_start = Duration::from_secs(if args.command.is_empty() { 600 } else { 30 });
    rig.start(args.start.unwrap_or(usual_start))?;

    let exam = Exam::new(rig, args.from, args.to, args.backlog, expectation);
    let report = exam.run();
    report.write(out)?;
    interrupt::check()?;
    // A violation stands whatever else went wrong, but a clean result needs every experiment.
    let has_violations = finding::violations(&report.findings) > 0;
    match report.failure {
        Some((_, error)) if !has_violations => return Err(error),
        Some((_, error)) => output::report_error(&error),
        None => {}
    }
    Ok(Status::passed_if(!has_violations))
}

fn fill_in(word: &OsString, places: &[(&str, String)]) -> OsString {
    let Some(text) = word.to_str() else {
        return word.clone();
    };
    let fill = |text: String, (name, value): &(&str, String)| text.replace(name, value);
    places.iter().fold(text.to_owned(), fill).into()
}

fn parse_wait(text: &str) -> Result<Duration> {
    let time = units::parse_time(text)?;
    let range = Duration::from_millis(1)..=Duration::from_secs(3600);
    ensure!(range.contains(&time), "expected 1ms to 1h");
    Ok(time)
}
