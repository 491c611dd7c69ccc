//! Standard output and standard error, for every command.

mod table;
mod text;

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;

pub use table::{Cell, Table};
pub use text::{Escaped, Grouped, hex};

/// Write `{GOOD}text{GOOD:#}`. Styles are dropped off a terminal and under `NO_COLOR`.
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const HEADING: Style = Style::new().bold();

/// How a job that was done came out. A job that could not be done is an `Err`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Status {
    Passed,
    Failed,
}

impl Status {
    pub fn passed_if(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}

/// Buffered standard output. Once the reader has gone it discards what is written, so a closed
/// pipe changes neither the work nor the exit status.
pub struct Output {
    stream: Option<BufWriter<AutoStream<StdoutLock<'static>>>>,
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let stream = Some(BufWriter::new(AutoStream::auto(io::stdout().lock())));
        Self { stream, json }
    }

    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.json
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(text::HardenedJson(&mut *self), value)?;
        writeln!(self)
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.flush().context("cannot write to standard output")
    }

    fn unless_closed(
        &mut self,
        operation: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        match self.stream.as_mut().map(|stream| operation(stream)) {
            Some(Err(error)) if error.kind() == ErrorKind::BrokenPipe => {
                self.stream = None;
                Ok(())
            }
            result => result.unwrap_or(Ok(())),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|stream| stream.write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(|stream| stream.flush())
    }
}

/// A JSON array whose items are made as they are written, so that it is never held whole.
pub struct Streamed<I>(RefCell<I>);

impl<I> Streamed<I> {
    pub fn new(items: I) -> Self {
        Self(RefCell::new(items))
    }
}

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn inform(message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{message}");
}

/// Writes the error and its causes. They may quote input, so only line breaks stay unescaped.
pub fn report_error(error: &anyhow::Error) {
    let message = format!("{error:#}");
    let lines: Vec<_> = message.lines().map(|l| Escaped(l).to_string()).collect();
    inform(format_args!("{BAD}error:{BAD:#} {}", lines.join("\n  ")));
}
