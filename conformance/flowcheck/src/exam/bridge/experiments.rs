//! The experiments, which follow one another on the same connections.
//!
//! A bridge that the user has started cannot be restarted between them, and a window cannot be
//! narrowed without a race, or in MQTT at all. So the destination starts with little room, and the
//! two experiments that may make a bridge leave come last.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use flow_conformance::Window;

use super::expectation::Expectation;
use super::faults;
use super::journal::{Counts, Journal, Number};
use super::port::Conduct;
use super::report::{Report, Trial};
use super::rig::{Rig, Waited};
use super::role::Room;
use crate::finding::Severity;
use crate::net::Protocol;
use crate::output;

/// Enough messages to see a bridge work, and few enough for a slow one.
const FEW: u32 = 5;

/// The most link credit that is used up in place of those few.
const MAX_GRANT_TO_USE: u32 = 50;

/// A bridge that goes on taking is given this many waits to empty the backlog, or to stop.
const WAITS_FOR_STILLNESS: u32 = 3;

/// Whether the exam goes on after an experiment.
enum Then {
    GoOn,
    /// This experiment was not run, for this reason.
    Skipped(&'static str),
    /// The rest cannot be run, for this reason.
    Stop(&'static str),
}

type Experiment = fn(&mut Exam) -> Result<Then>;

/// Each with its name, and what the destination does in it.
const PLAN: [(&str, &str, Experiment); 7] = [
    ("window", "has little room, and accepts", Exam::window),
    ("no-room", "grants no credit, or is blocked", Exam::no_room),
    ("room-returns", "has room again", Exam::room_returns),
    ("settles-nothing", "settles nothing", Exam::settles_nothing),
    ("settles-again", "accepts again", Exam::recover),
    ("refusal", "refuses one message", Exam::refusal),
    ("drop", "drops the connection midway", Exam::drop_midway),
];

const NO_WAY_TO_SHUT: &str = "MQTT 5 cannot shut a window";

pub struct Exam {
    rig: Rig,
    report: Report,
    backlog: u32,
    expectation: Option<Expectation>,
    /// The first message that an experiment has yet to see through.
    first_open: Number,
    /// The size of a backlog that the bridge took whole and could not pass on.
    took_unchecked: Option<u32>,
    /// The bridge changes the bodies, so nothing can be said of any message.
    is_illegible: bool,
}

impl Exam {
    pub fn new(
        rig: Rig,
        from: Protocol,
        to: Protocol,
        backlog: u32,
        expectation: Option<Expectation>,
    ) -> Self {
        Self {
            rig,
            report: Report::new(from, to),
            backlog,
            expectation,
            first_open: 0,
            took_unchecked: None,
            is_illegible: false,
        }
    }

    pub fn run(mut self) -> Report {
        let mut stopped = None;
        for (name, destination, experiment) in PLAN {
            let mut skipped = stopped;
            if stopped.is_none() {
                output::inform(format_args!("Running `{name}`"));
                self.rig.journal.experiment = name;
                match experiment(&mut self) {
                    Ok(Then::GoOn) => {}
                    Ok(Then::Skipped(reason)) => skipped = Some(reason),
                    Ok(Then::Stop(reason)) => stopped = Some(reason),
                    Err(error) => {
                        self.report.failure = Some((name, error));
                        stopped = Some("the exam broke off");
                    }
                }
            }
            self.report.trials.push(Trial {
                name,
                destination,
                skipped,
                counts: std::mem::take(&mut self.rig.journal.counts),
            });
        }
        let (journal, mut report) = (&self.rig.journal, self.report);
        report.asked = journal.asked;
        if !self.is_illegible {
            faults::enter(journal, &mut report);
        }
        // A bridge that left before it consumed has not shown what it makes of its setting.
        let has_shown = journal.asked.is_some() || report.failure.is_none();
        if let Some(expectation) = self.expectation.filter(|_| has_shown) {
            report.enter(expectation.judge(journal.asked, self.took_unchecked));
        }
        let place = |name| PLAN.iter().position(|(it, ..)| *it == name);
        (report.findings).sort_by_key(|finding| place(finding.experiment));
        report
    }

    /// The control: a bridge that moves nothing would otherwise pass all the rest.
    fn window(&mut self) -> Result<Then> {
        let has_asked = |journal: &Journal| journal.asked.is_some_and(|it| it.limit() != Some(0));
        self.rig.wait(self.rig.patience.silence, has_asked)?;
        let waited = self.pass_some()?;
        let Counts {
            taken, forwarded, ..
        } = self.rig.journal.counts;
        let has_illegal_window = (self.rig.journal.asked).is_some_and(|it| it.window().is_err());
        if taken > 0 && forwarded == 0 && self.rig.journal.strangers >= taken.min(2) {
            self.is_illegible = true;
            bail!("no message at the destination has the text of one from the source in its body");
        }
        match waited {
            Waited::Quiet | Waited::Gone if has_illegal_window => self.stalled(),
            Waited::Quiet if taken == 0 && self.rig.destination.state().has_consumer => {
                bail!("the bridge consumes only from the destination; are the two URLs swapped?")
            }
            Waited::Quiet if taken == 0 => self.stalled(),
            Waited::Quiet if self.rig.destination.state().opened == 0 => Err(self
                .rig
                .explain("the bridge took messages, but never logged in at the destination")),
            waited => self.require_movement(waited),
        }
    }

    fn no_room(&mut self) -> Result<Then> {
        // Credit that runs out is the only bar there, so what it lets through is accepted.
        let conduct = match self.report.to {
            Protocol::Mqtt5 => return Ok(Then::Skipped(NO_WAY_TO_SHUT)),
            Protocol::Amqp10 => Conduct::Accept,
            Protocol::Amqp091 => Conduct::Hold,
        };
        self.rig.destination.state().room = Room::None;
        self.press(
            conduct,
            |counts| counts.taken > 0,
            self.rig.patience.silence,
        )
    }

    fn room_returns(&mut self) -> Result<Then> {
        if self.report.to == Protocol::Mqtt5 {
            return Ok(Then::Skipped(NO_WAY_TO_SHUT));
        }
        self.rig.destination.state().room = Room::Ample;
        self.recover()
    }

    fn settles_nothing(&mut self) -> Result<Then> {
        self.press(
            Conduct::Hold,
            |counts| counts.forwarded > 0,
            self.rig.patience.timeout,
        )
    }

    fn recover(&mut self) -> Result<Then> {
        self.rig.destination.state().conduct = Conduct::Accept;
        let waited = self.pass_some()?;
        self.require_movement(waited)
    }

    /// A bridge may retry a refused message, hand it back, reject it, pause, or leave.
    fn refusal(&mut self) -> Result<Then> {
        self.rig.destination.state().conduct = Conduct::RefuseOne;
        let waited = self.pass_some()?;
        let was_refused = self.rig.journal.counts.refused > 0;
        match waited {
            Waited::Gone if was_refused => {
                self.note(
                    "left",
                    "the command ended after a refusal, and was started again",
                );
                self.rig.restart()?;
                self.rig.destination.state().conduct = Conduct::Accept;
                self.pass_some()?;
            }
            Waited::Quiet if was_refused => {
                let timeout = self.rig.patience.timeout;
                self.note(
                    "paused",
                    format!("nothing moved for {timeout:?} after a refusal"),
                );
                self.find_lost(Waited::Quiet)?;
                return Ok(Then::Stop("the bridge did not go on"));
            }
            Waited::Done if !was_refused => {
                return Ok(Then::Skipped("its publishes cannot be refused"));
            }
            waited => return self.require_movement(waited),
        }
        Ok(Then::GoOn)
    }

    fn drop_midway(&mut self) -> Result<Then> {
        let patience = self.rig.patience;
        self.rig.destination.state().conduct = Conduct::Hold;
        self.rig.journal.offer(FEW);
        self.rig
            .wait(patience.timeout, |journal| journal.counts.forwarded > 0)?;
        self.rig.wait(patience.silence / 4, |_| false)?;

        let opened = self.rig.destination.state().opened;
        self.rig.destination.hang_up();
        self.rig.destination.state().conduct = Conduct::Accept;
        let waited = self.pass_some()?;
        let timeout = patience.timeout;
        match (self.rig.destination.state().opened > opened, waited) {
            (false, Waited::Gone) => {
                self.note("no-reconnect", "the command ended, and did not reconnect");
            }
            (false, _) => self.note(
                "no-reconnect",
                format!("the bridge did not reconnect within {timeout:?}"),
            ),
            (true, Waited::Quiet) => self.note(
                "paused",
                format!("the bridge reconnected, but then nothing moved for {timeout:?}"),
            ),
            _ => {}
        }
        self.find_lost(waited)?;
        Ok(Then::GoOn)
    }

    /// Offers a whole backlog that the destination will not take, and waits until all is still.
    /// The bridge first has `patience` to show that it `has_begun`.
    fn press(
        &mut self,
        conduct: Conduct,
        has_begun: fn(&Counts) -> bool,
        patience: Duration,
    ) -> Result<Then> {
        // A bridge may fill a wide window, and with link credit a buffer of that size as well.
        let asked = self.rig.journal.asked;
        let limit = asked.and_then(|asked| asked.limit());
        let backlog = self.backlog.max(limit.map_or(0, |limit| 2 * limit + 100));
        self.rig.destination.state().conduct = conduct;
        self.rig.journal.offer(backlog);
        self.rig
            .wait(patience, |journal| has_begun(&journal.counts))?;
        let mut waited = Waited::Busy;
        for _ in 0..WAITS_FOR_STILLNESS {
            if waited == Waited::Busy {
                waited = self.rig.wait(self.rig.patience.silence, |_| false)?;
            }
        }

        // A bridge that acknowledges early has nothing to stop it, so it may only have paused.
        if waited == Waited::Quiet && self.rig.journal.counts.faults.acknowledged_early > 0 {
            let is_emptied = |journal: &Journal| journal.next().is_none();
            waited = self.rig.wait(self.rig.patience.timeout / 2, is_emptied)?;
        }

        let journal = &mut self.rig.journal;
        let Counts {
            taken, accepted, ..
        } = journal.counts;
        // The window may have been widened meanwhile, and then the backlog proves nothing.
        let limit = journal.asked.and_then(|asked| asked.limit());
        let is_emptied = journal.next().is_none() && limit.is_none_or(|limit| taken > limit);
        journal.offer(0);
        if is_emptied && accepted < taken / 2 && self.took_unchecked.is_none() {
            self.took_unchecked = Some(taken);
            let asked = journal.asked.map(|asked| asked.describe());
            let message = format!(
                "it took all {taken} messages while the destination accepted {accepted}; \
                 it asks the source for {}",
                asked.unwrap_or_default()
            );
            self.find(Severity::Violation, "unbounded", message);
        } else if waited == Waited::Busy && !is_emptied {
            let message = format!(
                "it was still at work after taking {taken} of {backlog}; \
                 raise --timeout to see whether it stops"
            );
            self.note("unfinished", message);
        }
        match waited {
            Waited::Gone => self.require_movement(waited),
            _ => Ok(Then::GoOn),
        }
    }

    /// Offers a few messages, and waits until they and the earlier ones are through.
    fn pass_some(&mut self) -> Result<Waited> {
        // Some bridges renew link credit only when it has run out. Passing whole grants lets the
        // next experiment start with a full one.
        let few = match self.rig.journal.asked.and_then(|asked| asked.limit()) {
            Some(credit @ 1..=MAX_GRANT_TO_USE) if self.report.from == Protocol::Amqp10 => {
                FEW.next_multiple_of(credit)
            }
            _ => FEW,
        };
        let rig = &mut self.rig;
        let (first, end) = (self.first_open, rig.journal.taken() + few as usize);
        let half = rig.patience.timeout / 2;
        rig.journal.offer(few);
        let mut all_are_through = all(first..end, Journal::is_through);
        let mut waited = rig.wait(half, &mut all_are_through)?;
        if waited == Waited::Quiet {
            // It may be waiting to fill a batch, or have set one message aside.
            let is_starved = rig.journal.next().is_none();
            let accepted = rig.journal.counts.accepted;
            let mut quiet = half;
            if is_starved {
                rig.journal.offer(self.backlog);
                quiet = rig.patience.timeout;
            }
            waited = rig.wait(quiet, |journal| {
                all_are_through(journal) || is_starved && journal.counts.accepted > accepted + FEW
            })?;
            rig.longest_pause += half;
        }
        rig.journal.offer(0);
        if waited == Waited::Done {
            // A slow bridge needs a longer silence before it can be said to have stopped taking.
            let patience = &mut rig.patience;
            patience.silence = (rig.longest_pause * 2).clamp(patience.silence, patience.timeout);
            // Acknowledgements belong to this experiment's counts, but a bridge may batch them.
            let silence = patience.silence;
            rig.wait(silence, all(first..end, Journal::is_given_up))?;
            self.first_open = end;
        }
        Ok(waited)
    }

    fn require_movement(&mut self, waited: Waited) -> Result<Then> {
        let source = self.rig.source.state();
        let has_left = source.present == 0 && source.opened == 1;
        match waited {
            Waited::Done | Waited::Busy => Ok(Then::GoOn),
            Waited::Gone => Err(self.rig.explain("the command ended before the exam did")),
            Waited::Quiet if has_left => Err(self
                .rig
                .explain("the bridge left the source, and did not come back")),
            Waited::Quiet => self.stalled(),
        }
    }

    fn stalled(&mut self) -> Result<Then> {
        let (journal, timeout) = (&self.rig.journal, self.rig.patience.timeout);
        let Counts {
            taken, forwarded, ..
        } = journal.counts;
        let asked = match journal.asked {
            Some(asked) => format!("it asks the source for {}", asked.describe()),
            None => "it starts no consumer".to_owned(),
        };
        let is_shut = journal
            .asked
            .is_none_or(|it| it.window() == Ok(Window::Stopped));
        let is_as_told = is_shut && self.expectation.is_some_and(Expectation::is_stop);
        let again = match self.rig.source.state().opened {
            0 | 1 => String::new(),
            count => format!(", and has connected {count} times"),
        };
        let message = format!(
            "it took {taken} and forwarded {forwarded}, then moved nothing for up to {timeout:?} \
             although the destination had room; {asked}{again}"
        );
        if is_as_told {
            self.note("idle", format!("as its setting says, {message}"));
        } else {
            self.find(Severity::Violation, "stopped", message);
        }
        self.find_lost(Waited::Quiet)?;
        Ok(Then::Stop("the bridge has stopped"))
    }

    /// What a bridge has acknowledged may still be in its memory, so only what is missing once it
    /// has stopped or left is lost.
    fn find_lost(&mut self, mut waited: Waited) -> Result<()> {
        if waited == Waited::Done {
            let is_there = |journal: &Journal, n| journal.is_through(n) || !journal.is_given_up(n);
            let numbers = 0..self.rig.journal.taken();
            waited = self
                .rig
                .wait(self.rig.patience.timeout, all(numbers, is_there))?;
        }
        let journal = &self.rig.journal;
        if let (Waited::Quiet | Waited::Gone, Some(first)) = (waited, journal.missing().next()) {
            let message = format!(
                "the source was rid of {} that the destination never accepted or refused",
                faults::messages(journal.missing().count())
            );
            self.report
                .find(first, Severity::Violation, "lost", message);
        }
        Ok(())
    }

    fn note(&mut self, kind: &str, message: impl Into<String>) {
        self.find(Severity::Note, kind, message.into());
    }

    fn find(&mut self, severity: Severity, kind: &str, message: String) {
        (self.report).find(self.rig.journal.experiment, severity, kind, message);
    }
}

/// Tells whether `holds` is true of all the messages, and does not ask again of one that passed.
fn all(
    mut numbers: Range<Number>,
    holds: fn(&Journal, Number) -> bool,
) -> impl FnMut(&Journal) -> bool {
    move |journal| {
        while !numbers.is_empty() && holds(journal, numbers.start) {
            numbers.start += 1;
        }
        numbers.is_empty()
    }
}
