//! `flowcheck audit`: replay a packet capture through the machines.

mod collect;
mod details;
mod html;
mod json;
mod text;
mod unread;
mod words;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use amqp091_qos::Dialect;
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use flow_conformance::monitor::{Options, Protocol};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::{Output, Status};
use crate::{input, units};
use collect::Audit;

/// A shorter file is done before a progress bar could be read.
const LONG_FILE_BYTES: u64 = 32 << 20;

/// Find who broke a window, and what stalled a consumer, in a packet capture
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A pcap or pcapng file, gzipped or not, or `-` for standard input
    capture: PathBuf,
    /// Also write a self-contained page with a timeline for each link or consumer
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How long a window must stay shut to be a stall
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = units::parse_time)]
    stall_after: Duration,
    /// Look for this protocol alone [default: detected from the bytes, on any port]
    #[arg(long)]
    protocol: Option<ProtocolArg>,
    /// How an AMQP 0-9-1 broker reads basic.qos [default: as connection.start announces]
    #[arg(long)]
    dialect: Option<DialectArg>,
}

const EXAMPLE: &str = "\
Example:
  tcpdump -i any -w stuck.pcap port 5672
  flowcheck audit stuck.pcap --html stuck.html";

#[derive(Clone, Copy, Debug, ValueEnum)]
enum ProtocolArg {
    Amqp10,
    Amqp091,
    Mqtt5,
    Mqtt311,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DialectArg {
    /// Limits on the channel and, with global, on the connection
    #[value(alias = "specification")]
    Spec,
    /// Limits on each new consumer and, with global, on the channel
    Rabbitmq,
    /// Limits on each new consumer, whatever global says
    #[value(name = "rabbitmq-4.3")]
    Rabbitmq43,
}

impl Args {
    fn options(&self) -> Options {
        let mut options = Options::default();
        options.stall_after = self.stall_after;
        options.timelines = self.html.is_some();
        options.protocol = self.protocol.map(|protocol| match protocol {
            ProtocolArg::Amqp10 => Protocol::Amqp10,
            ProtocolArg::Amqp091 => Protocol::Amqp091,
            ProtocolArg::Mqtt5 => Protocol::Mqtt5,
            ProtocolArg::Mqtt311 => Protocol::Mqtt311,
        });
        options.dialect = self.dialect.map(|dialect| match dialect {
            DialectArg::Spec => Dialect::SPECIFICATION,
            DialectArg::Rabbitmq => Dialect::RABBITMQ,
            DialectArg::Rabbitmq43 => Dialect::RABBITMQ_4_3,
        });
        options
    }
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let name = input::name(&args.capture);
    if let Some(page) = args.html.as_ref().and_then(|page| page.canonicalize().ok()) {
        let overwrites = args.capture.canonicalize().is_ok_and(|path| path == page);
        ensure!(
            !overwrites,
            "--html would overwrite {name}; name another file"
        );
    }
    let source = open(&args.capture).with_context(|| format!("cannot read {name}"))?;
    let audit =
        Audit::read(source, args.options()).with_context(|| format!("cannot read {name}"))?;
    if audit.connections.is_empty() {
        bail!(
            "nothing in {name} could be audited\n{}",
            unread::why_nothing(&audit).join("\n")
        );
    }
    if out.wants_json() {
        out.write_json(&json::Document::new(&audit))?;
    } else {
        text::write(&audit, out)?;
    }
    if let Some(path) = &args.html {
        let title = args.capture.file_name().filter(|file| *file != "-");
        let title = title.map_or(name.into(), |file| file.to_string_lossy());
        let page = html::page(&audit, &title).to_string();
        fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Status::passed_if(audit.violations == 0))
}

/// Opens the capture behind a progress bar, which draws only on a terminal.
fn open(path: &Path) -> Result<impl Read> {
    let (source, length): (Box<dyn Read>, _) = if path == Path::new("-") {
        (Box::new(io::stdin().lock()), None)
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        (Box::new(file), metadata.is_file().then_some(metadata.len()))
    };
    let (bar, template) = match length {
        Some(..LONG_FILE_BYTES) => (ProgressBar::hidden(), ""),
        Some(length) => (
            ProgressBar::new(length),
            "{wide_bar} {bytes} of {total_bytes}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{bytes} read"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear).wrap_read(source))
}
