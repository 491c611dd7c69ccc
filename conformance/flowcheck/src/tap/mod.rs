//! `flowcheck tap`: stand between a client and its broker, and audit what passes.

mod commentary;
mod dialer;
mod forwarder;
mod pair;
mod socket;

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mio::net::TcpListener;

use crate::audit::{Audit, ReportArgs};
use crate::net::{self, Target, TlsArgs};
use crate::output::{self, Escaped, Output, Status, WARN};
use crate::{interrupt, units};
use dialer::Route;
use forwarder::{Forwarder, MAX_CLIENTS};

/// Forward a client's connections to its broker, and audit them as they pass
///
/// Needs no capture and no root. Point the client at the tap, with TLS off. Findings and causes
/// appear on standard error, and the report comes on Ctrl-C or after --for.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  flowcheck tap amqps://broker.example --listen 5673")]
#[allow(
    clippy::doc_markdown,
    rustdoc::broken_intra_doc_links,
    rustdoc::bare_urls
)]
pub struct Args {
    /// The broker: mqtt://, amqp:// or amqp10://, then HOST[:PORT]
    ///
    /// For TLS use mqtts://, amqps:// or amqp10s://. A login or a path in it is not used, since
    /// the client sends its own.
    url: String,

    /// Taken here because the parser's own complaint would quote it, and it may be a password.
    #[arg(hide = true)]
    surplus: Vec<String>,

    /// Where clients connect: a port on loopback, or IP:PORT [default: a free port on loopback]
    #[arg(long, value_name = "ADDRESS", value_parser = net::parse_listen)]
    listen: Option<SocketAddr>,

    /// Stop and report after this long [default: on Ctrl-C]
    #[arg(long = "for", value_name = "TIME", value_parser = units::parse_time)]
    limit: Option<Duration>,

    #[command(flatten)]
    tls: TlsArgs,

    /// The longest wait to connect to the broker
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = units::parse_time)]
    timeout: Duration,

    /// What each socket may queue. A distant broker needs more to reach its full rate.
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = parse_buffer)]
    buffer: usize,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    ensure!(
        args.surplus.is_empty(),
        "tap takes one URL, in which a space is written %20"
    );
    ensure!(
        (Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&args.timeout),
        "--timeout must be from 1 ms to 1 h"
    );
    args.report.check(out)?;
    args.report.check_folder()?;
    let target = Target::parse(&args.url)?;
    let tls = args.tls.config(&target)?;
    let wanted = args.listen.unwrap_or(net::LOOPBACK);
    let listener =
        TcpListener::bind(wanted).with_context(|| format!("cannot listen on {wanted}"))?;
    let address = listener.local_addr()?;
    ensure!(
        !leads_to(&target, address),
        "the URL names the tap itself; give it the broker's address, and --listen another port"
    );
    // A fleet of clients may connect at once, and each takes two descriptors. If the system
    // refuses more, the tap says so when it runs out.
    socket2::SockRef::from(&listener).listen(4096)?;
    _ = rlimit::increase_nofile_limit(2 * MAX_CLIENTS as u64 + 100);
    interrupt::catch(|| {})?;
    announce(&target, address);

    let broker = target.to_string();
    let route = Route {
        target,
        tls,
        timeout: args.timeout,
        buffer: args.buffer,
    };
    let audit =
        Forwarder::new(listener, route, Audit::new(args.report.options()))?.run(args.limit)?;
    let subject = format!("the traffic to {broker}");
    args.report.write(&audit, &subject, &subject, out)
}

fn announce(target: &Target, address: SocketAddr) {
    let how = if target.tls {
        "over TLS"
    } else {
        "without TLS"
    };
    output::inform(format_args!(
        "Listening on {address}, and forwarding to {} {how}. Ctrl-C gives the report.",
        Escaped(&target.to_string())
    ));
    if address.ip().is_loopback() {
        output::inform(
            "The leg from the client to the tap is not encrypted, and stays on this machine.",
        );
    } else {
        output::inform(format_args!(
            "{WARN}warning:{WARN:#} the leg from the client to the tap is not encrypted, and other \
             machines can reach it. Passwords and messages cross that network in the clear."
        ));
    }
}

/// Whether each client would make the tap connect to itself, without end.
fn leads_to(target: &Target, tap: SocketAddr) -> bool {
    let is_tap = |broker: SocketAddr| {
        let is_local =
            |address: SocketAddr| address.ip().is_loopback() || address.ip().is_unspecified();
        let any = tap.ip().is_unspecified() || broker.ip().is_unspecified();
        broker.ip() == tap.ip() || any && is_local(broker) && is_local(tap)
    };
    target.port == tap.port()
        && ((&*target.host, target.port).to_socket_addrs()).is_ok_and(|mut all| all.any(is_tap))
}

fn parse_buffer(text: &str) -> Result<usize> {
    let bytes = usize::try_from(units::parse_size(text)?.0).ok();
    (bytes.filter(|bytes| (4 << 10..=64 << 20).contains(bytes)))
        .context("it must be from 4KiB to 64MiB")
}
