//! Reads the captures that the user named: files in the order of their times, or a pipe.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use flow_conformance::monitor::Options;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::collect::{Audit, Origin};
use crate::capture::{self, Reader};
use crate::{input, interrupt};

/// A shorter capture is done before a progress bar could be read.
const LONG_CAPTURE_BYTES: u64 = 32 << 20;
/// Ctrl-C reaches tcpdump too, which then writes out what it has buffered. This is the wait for it.
const LAST_WORDS: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

pub fn read(paths: &[PathBuf], options: Options) -> Result<Audit> {
    let started = now();
    // A pipe has no length.
    let length = |path: &PathBuf| match is_standard_input(path) {
        true => Ok(None),
        false => (path
            .metadata()
            .map(|file| (file.is_file() || file.is_dir()).then_some(file.len())))
        .with_context(|| cannot_read(path)),
    };
    let lengths: Vec<_> = paths.iter().map(length).collect::<Result<_>>()?;
    let total: Option<u64> = lengths.iter().copied().sum();
    let mut sources: Vec<_> = paths.iter().zip(lengths).collect();
    if total.is_none() {
        interrupt::catch(|| {})?;
    } else if sources.len() > 1 {
        // A shell puts `file10` before `file2`, and a ring of files starts anywhere.
        sources.sort_by_cached_key(|(path, _)| {
            let time = File::open(path)
                .ok()
                .and_then(|file| capture::first_time(file).ok()?);
            time.unwrap_or(Duration::MAX)
        });
    }

    let (bar, abandoned) = (progress_bar(total)?, Cell::new(false));
    let mut audit = Audit::new(options);
    let mut reader = Reader::new(&mut audit);
    for (path, length) in sources {
        let source: Box<dyn Read> = match length {
            Some(_) => Box::new(File::open(path).with_context(|| cannot_read(path))?),
            None => Box::new(Pipe::open(path.clone(), &abandoned)),
        };
        match reader.read(&input::name(path), bar.wrap_read(source)) {
            // tcpdump has opened its newest file, and written nothing yet.
            Err(capture::Error::Empty) if paths.len() > 1 => {}
            result => result.with_context(|| cannot_read(path))?,
        }
    }
    // A live capture has run until now, so the silence since its last packet is evidence. That
    // holds only if the writer closed the pipe: otherwise it may have packets in its buffer.
    let is_live = reader
        .latest()
        .is_some_and(|latest| latest + LAST_WORDS >= started);
    if interrupt::is_interrupted() && is_live && !abandoned.get() {
        reader.run_until(now());
    }
    let summary = reader.finish();
    if abandoned.get() {
        audit.origin = Origin::InterruptedPipe;
    }
    audit.complete(summary);
    Ok(audit)
}

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", input::name(path))
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// It draws only on a terminal.
fn progress_bar(length: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match length {
        Some(..LONG_CAPTURE_BYTES) => (ProgressBar::hidden(), ""),
        Some(length) => (
            ProgressBar::new(length),
            "{wide_bar} {bytes} of {total_bytes}, {eta} left",
        ),
        None => (
            ProgressBar::no_length(),
            "{bytes} read; Ctrl-C gives the report so far",
        ),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

/// A pipe that ends soon after Ctrl-C, even if its writer goes on. A thread does the reading,
/// since a read cannot be given a time limit.
struct Pipe<'a> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    deadline: Option<Instant>,
    abandoned: &'a Cell<bool>,
}

impl<'a> Pipe<'a> {
    fn open(path: PathBuf, abandoned: &'a Cell<bool>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(4);
        std::thread::spawn(move || {
            let copy = || -> io::Result<()> {
                let mut source: Box<dyn Read> = match is_standard_input(&path) {
                    true => Box::new(io::stdin()),
                    false => Box::new(File::open(&path)?),
                };
                let mut buffer = vec![0; 64 << 10];
                loop {
                    match source.read(&mut buffer) {
                        Ok(len) if len > 0 && sender.send(Ok(buffer[..len].to_vec())).is_ok() => {}
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        last => return last.map(drop),
                    }
                }
            };
            if let Err(error) = copy() {
                // It fails only if nobody is reading any more.
                _ = sender.send(Err(error));
            }
        });
        Self {
            chunks,
            chunk: Cursor::default(),
            deadline: None,
            abandoned,
        }
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let len @ 1.. = self.chunk.read(buffer)? {
                return Ok(len);
            }
            let now = Instant::now();
            if interrupt::is_interrupted() && now > *self.deadline.get_or_insert(now + LAST_WORDS) {
                self.abandoned.set(true);
                return Ok(0);
            }
            match self.chunks.recv_timeout(TICK) {
                Ok(chunk) => self.chunk = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            }
        }
    }
}
