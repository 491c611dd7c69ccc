//! The two ports and the bridge between them, and waiting for something to happen there.

use std::ffi::OsString;
use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::journal::Journal;
use super::port::Port;
use crate::exam::child::{Child, Stdout};

/// How long a command that has succeeded is given for the bridge that it may have set going.
const LAUNCH: Duration = Duration::from_secs(3);

/// A wait that never lacks progress ends after so many timeouts.
const TIMEOUTS_PER_WAIT: u32 = 2;

#[derive(Clone, Copy)]
pub struct Patience {
    /// How long nothing must move before a count is taken.
    pub silence: Duration,
    /// How long a bridge that has room may move nothing.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    Done,
    /// Nothing moved for as long as the caller allowed.
    Quiet,
    /// Messages were still moving when the time was up.
    Busy,
    /// The command has ended, and its connections with it.
    Gone,
}

pub struct Rig {
    pub source: Box<dyn Port>,
    pub destination: Box<dyn Port>,
    pub journal: Journal,
    pub patience: Patience,
    /// The longest pause between two moves in the last wait.
    pub longest_pause: Duration,
    command: Vec<OsString>,
    child: Option<Child>,
    /// The command only set the bridge going, as `rabbitmqctl` does a shovel.
    is_launcher: bool,
    start_time: Duration,
}

impl Rig {
    pub fn new(
        source: Box<dyn Port>,
        destination: Box<dyn Port>,
        command: Vec<OsString>,
        patience: Patience,
    ) -> Self {
        Self {
            source,
            destination,
            journal: Journal::new(),
            patience,
            longest_pause: Duration::ZERO,
            command,
            child: None,
            is_launcher: false,
            start_time: Duration::ZERO,
        }
    }

    /// Runs the command, if there is one, and waits for a handshake with the source.
    pub fn start(&mut self, within: Duration) -> Result<()> {
        self.start_time = within;
        self.child = None;
        if !self.command.is_empty() {
            self.child = Some(Child::start(&self.command, Stdout::Logged)?);
        }
        let opened = self.source.state().opened;
        let mut until = Instant::now() + within;
        // A connection that is refused for its window has shown something too.
        let asked = self.journal.asked;
        let is_awaited =
            |rig: &mut Self| rig.source.state().opened == opened && rig.journal.asked == asked;
        while is_awaited(self) {
            let was_busy = self.turn()?;
            let exit = self.child.as_mut().and_then(Child::exit);
            let now = Instant::now();
            match exit {
                Some(status) if status.success() => until = until.min(now + LAUNCH),
                Some(_) if !was_busy => until = now,
                _ => {}
            }
            if now >= until && is_awaited(self) {
                let what = self.how_far_it_got();
                return Err(self.explain(match exit {
                    Some(_) => format!("the command ended, and {what}"),
                    None => format!("within {within:?}, {what}"),
                }));
            }
        }
        Ok(())
    }

    pub fn restart(&mut self) -> Result<()> {
        self.start(self.start_time)
    }

    fn how_far_it_got(&mut self) -> &'static str {
        match (self.source.state(), self.destination.state()) {
            (_, destination) if destination.has_consumer => {
                "the bridge consumed only from the destination; are the two URLs swapped?"
            }
            (source, _) if source.connected > 0 => {
                "the bridge did not finish its handshake with the source"
            }
            (_, destination) if destination.connected > 0 => {
                "the bridge connected to the destination but not to the source"
            }
            _ => "nothing connected to the source or the destination",
        }
    }

    /// Serves the bridge until `is_done`, or until nothing has moved for `quiet`.
    pub fn wait(
        &mut self,
        quiet: Duration,
        mut is_done: impl FnMut(&Journal) -> bool,
    ) -> Result<Waited> {
        let began = Instant::now();
        let (mut moved, mut progress) = (began, self.journal.progress);
        self.longest_pause = Duration::ZERO;
        loop {
            // The clock is read first, so that a pause of our own is never held against the bridge.
            let now = Instant::now();
            let has_ended = self.has_ended();
            let was_busy = self.turn()?;
            if self.journal.progress != progress {
                self.longest_pause = self.longest_pause.max(now - moved);
                (moved, progress) = (now, self.journal.progress);
            }
            let is_connected = self.source.state().present + self.destination.state().present > 0;
            if is_done(&self.journal) {
                return Ok(Waited::Done);
            } else if has_ended && !is_connected && !was_busy {
                return Ok(Waited::Gone);
            } else if now - moved >= quiet {
                self.is_launcher |= has_ended;
                return Ok(Waited::Quiet);
            } else if moved - began >= self.patience.timeout * TIMEOUTS_PER_WAIT {
                return Ok(Waited::Busy);
            }
        }
    }

    /// An error that says `what`, and how the command ended and what it last wrote.
    pub fn explain(&mut self, what: impl Display) -> anyhow::Error {
        match &mut self.child {
            Some(child) => child.explain(what),
            None => anyhow!("{what}"),
        }
    }

    fn has_ended(&mut self) -> bool {
        !self.is_launcher && self.child.as_mut().and_then(Child::exit).is_some()
    }

    fn turn(&mut self) -> Result<bool> {
        // The source comes first. An acknowledgement that has arrived is then entered before the
        // destination answers the same message.
        let at_source = self.source.turn(&mut self.journal)?;
        let was_busy = self.destination.turn(&mut self.journal)? || at_source;
        if !was_busy {
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(was_busy)
    }
}
