//! The program under examination: starting it, hearing from it, and ending it.
//!
//! Nothing that it does can hold the exam up or fill its memory. Threads serve its three pipes,
//! and each keeps a bounded amount.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

/// A longer line is heard in pieces.
const MAX_LINE: u64 = 1024;

/// How many lines may wait to be heard. Then the child's writes block.
const MAX_UNHEARD: usize = 1024;

/// How much of the end of its log is kept, and how many lines of that are shown.
const LOG_BYTES: usize = 2048;
const LOG_LINES: usize = 20;

/// How long it has to leave when asked, before it is killed.
const GRACE: Duration = Duration::from_millis(500);

/// The process ids of the children that have not been ended.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// What becomes of a child's standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdout {
    /// It is for [`Child::hear`].
    Lines,
    /// It joins standard error in the log, whose end [`Child::explain`] quotes.
    Logged,
}

/// A running command. Dropping it ends the command and whatever that has started.
pub struct Child {
    process: process::Child,
    said: Sender<String>,
    heard: Receiver<String>,
    log: Log,
    loggers: Vec<JoinHandle<()>>,
}

impl Child {
    pub fn start(command: &[OsString], stdout: Stdout) -> Result<Self> {
        let (program, arguments) = command.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // A group of its own lets one signal reach what a shell or `cargo run` starts.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);

        let mut running = lock(&RUNNING);
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start `{}`", program.to_string_lossy()))?;
        running.push(process.id());
        drop(running);

        let (said, to_say) = mpsc::channel::<String>();
        let (to_hear, heard) = mpsc::sync_channel(MAX_UNHEARD);
        let log = Log::default();
        let mut loggers = Vec::from_iter(process.stderr.take().map(|pipe| log.follow(pipe)));
        if let Some(mut pipe) = process.stdin.take() {
            thread::spawn(move || {
                let mut lines = to_say.iter();
                lines.try_for_each(|line| pipe.write_all(line.as_bytes()))
            });
        }
        match (process.stdout.take(), stdout) {
            (Some(pipe), Stdout::Lines) => drop(thread::spawn(move || pass_lines(pipe, &to_hear))),
            (pipe, _) => loggers.extend(pipe.map(|pipe| log.follow(pipe))),
        }
        Ok(Self {
            process,
            said,
            heard,
            log,
            loggers,
        })
    }

    /// Writes a line to its standard input, without waiting for it to be read.
    pub fn say(&self, line: impl Display) {
        // A child that has closed the pipe shows it by not answering.
        let _ = self.said.send(format!("{line}\n"));
    }

    /// The next line of its standard output, if one comes within `wait`.
    pub fn hear(&self, wait: Duration) -> Option<String> {
        let line = self.heard.recv_timeout(wait);
        if line == Err(RecvTimeoutError::Disconnected) {
            thread::sleep(wait);
        }
        line.ok()
    }

    /// How it ended, if it has.
    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok().flatten()
    }

    /// An error that says `what` went wrong, whether the command has ended, and what it last wrote.
    pub fn explain(&mut self, what: impl Display) -> anyhow::Error {
        let mut message = what.to_string();
        if let Some(status) = self.exit() {
            message.push_str(&format!(" ({status})"));
            wait_until(|| self.loggers.iter().all(JoinHandle::is_finished));
        }
        let log = self.log.end();
        if !log.is_empty() {
            message.push_str(&format!("; it last wrote:\n{log}"));
        }
        anyhow!(message)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let id = self.process.id();
        if signal_group(id, Signal::Terminate) {
            wait_until(|| self.exit().is_some());
        }
        signal_group(id, Signal::Kill);
        // These fail only for a process that has gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
        lock(&RUNNING).retain(|running| *running != id);
    }
}

/// For a process that is about to leave without dropping its children.
pub fn kill_all() {
    for id in lock(&RUNNING).iter() {
        signal_group(*id, Signal::Kill);
    }
}

enum Signal {
    Terminate,
    Kill,
}

/// Whether anyone was there to be signalled.
#[cfg(unix)]
fn signal_group(leader: u32, signal: Signal) -> bool {
    use nix::sys::signal::{SIGKILL, SIGTERM, killpg};
    let signal = match signal {
        Signal::Terminate => SIGTERM,
        Signal::Kill => SIGKILL,
    };
    i32::try_from(leader).is_ok_and(|id| killpg(nix::unistd::Pid::from_raw(id), signal).is_ok())
}

/// Elsewhere a child shares the console, and so gets Ctrl-C itself.
#[cfg(not(unix))]
fn signal_group(_: u32, _: Signal) -> bool {
    false
}

/// Waits for no longer than [`GRACE`].
fn wait_until(mut done: impl FnMut() -> bool) {
    let until = Instant::now() + GRACE;
    while !done() && Instant::now() < until {
        thread::sleep(Duration::from_millis(1));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pass_lines(pipe: impl Read, lines: &SyncSender<String>) {
    let mut pipe = BufReader::new(pipe);
    let mut line = Vec::new();
    while let Ok(1..) = pipe.by_ref().take(MAX_LINE).read_until(b'\n', &mut line) {
        let text = String::from_utf8_lossy(&line).trim().to_owned();
        if lines.send(text).is_err() {
            return;
        }
        line.clear();
    }
}

/// The last bytes that a child wrote for people to read.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    fn follow(&self, mut pipe: impl Read + Send + 'static) -> JoinHandle<()> {
        let mut log = self.clone();
        thread::spawn(move || drop(io::copy(&mut pipe, &mut log)))
    }

    fn end(&self) -> String {
        let mut bytes = lock(&self.0);
        let text = String::from_utf8_lossy(bytes.make_contiguous());
        let lines: Vec<_> = text.trim().lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = lock(&self.0);
        kept.extend(bytes);
        let surplus = kept.len().saturating_sub(LOG_BYTES);
        kept.drain(..surplus);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
