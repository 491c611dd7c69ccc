//! `flowcheck audit`: replay packet captures through the machines.

mod causes;
mod collect;
mod html;
mod json;
mod lanes;
mod point;
mod report_args;
mod sources;
mod stream;
mod summary;
mod text;
mod unread;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::input;
use crate::output::{Output, Status};
pub use collect::{Audit, Origin};
pub use report_args::ReportArgs;
pub use stream::Stream;
pub use unread::explain;

/// Find who broke a window, and what stalled a consumer, in a packet capture
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A pcap or pcapng file, gzipped or not, or `-` for standard input. Several are read as one.
    #[arg(required = true)]
    capture: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
}

const EXAMPLE: &str = "\
Examples:
  tcpdump -i any -w stuck.pcap port 5672
  flowcheck audit stuck.pcap --html stuck.html

  tcpdump -i any -U -w - port 5672 | flowcheck audit -    # Ctrl-C gives the report";

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    args.report.check(out)?;
    let piped = args
        .capture
        .iter()
        .filter(|path| sources::is_standard_input(path));
    ensure!(piped.count() <= 1, "standard input can be read only once");
    let audit = sources::read(&args.capture, args.report.options())?;
    let (subject, title) = match &args.capture[..] {
        [path] => {
            let name = input::name(path);
            let file = path.file_name().filter(|file| *file != "-");
            (
                name.clone(),
                file.map_or(name, |file| file.to_string_lossy().into()),
            )
        }
        several => {
            let files = format!("{} files", several.len());
            (format!("these {files}"), files)
        }
    };
    args.report.write(&audit, &subject, &title, out)
}
