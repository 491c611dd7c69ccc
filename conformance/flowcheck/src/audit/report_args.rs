//! The options that `audit` and `tap` share, and the writing of the report that they ask for.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use amqp091_qos::Dialect;
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use flow_conformance::monitor::{Options, Protocol};

use super::collect::Audit;
use super::{html, json, text, unread};
use crate::output::{Output, Status};
use crate::{capture, units};

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Also write a self-contained page with a timeline for each link or consumer (`-` prints it in place of the report)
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
    /// As rabbitmq, but a limit also reaches running consumers
    Lavinmq,
    /// One limit on each channel, whatever global says
    QpidBrokerJ,
}

impl ReportArgs {
    pub fn options(&self) -> Options {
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
            DialectArg::Lavinmq => Dialect::LAVINMQ,
            DialectArg::QpidBrokerJ => Dialect::QPID_BROKER_J,
        });
        options
    }

    fn page_file(&self) -> Option<&Path> {
        self.html.as_deref().filter(|&page| page != Path::new("-"))
    }

    /// Refuses, before any work is done, a report that could not be written.
    pub fn check(&self, out: &Output) -> Result<()> {
        let Some(page) = self.page_file() else {
            ensure!(
                self.html.is_none() || !out.wants_json(),
                "--json and `--html -` both want standard output; give --html a file"
            );
            return Ok(());
        };
        ensure!(
            !is_capture(page),
            "--html would overwrite the capture {}; name another file for the page",
            page.display()
        );
        Ok(())
    }

    /// For a run that cannot be repeated: refuses a page whose folder is not there.
    pub fn check_folder(&self) -> Result<()> {
        match self.page_file().and_then(Path::parent) {
            Some(folder) if folder != Path::new("") && !folder.is_dir() => {
                bail!(
                    "cannot write the page: there is no folder {}",
                    folder.display()
                )
            }
            _ => Ok(()),
        }
    }

    /// `subject` names what was audited in an error, and `title` does so on the page.
    pub fn write(
        &self,
        audit: &Audit,
        subject: &str,
        title: &str,
        out: &mut Output,
    ) -> Result<Status> {
        ensure!(
            !audit.connections.is_empty(),
            "nothing in {subject} could be audited\n{}",
            unread::why_nothing(audit).join("\n")
        );
        if self.html.is_some() && self.page_file().is_none() {
            write!(out, "{}", html::page(audit, title))?;
        } else if out.wants_json() {
            out.write_json(&json::Document::new(audit))?;
        } else {
            text::write(audit, out)?;
        }
        if let Some(path) = self.page_file() {
            // A pipe or a tap can run for hours, and a capture may have taken the name since.
            self.check(out)?;
            let page = html::page(audit, title).to_string();
            fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Status::passed_if(audit.violations == 0))
    }
}

/// Whether a file exists and is, or may be, a capture: by its first bytes or else by its name.
fn is_capture(path: &Path) -> bool {
    use capture::Error::{Empty, UnknownFormat};
    let named = path.extension().is_some_and(|extension| {
        (["pcap", "pcapng", "cap"].iter()).any(|known| extension.eq_ignore_ascii_case(known))
    });
    let opens = |file| !matches!(capture::first_time(file), Err(Empty | UnknownFormat));
    path.is_file() && (named || File::open(path).is_ok_and(opens))
}
