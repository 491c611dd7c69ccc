//! One scenario's driver and connection, and every wait for them.
//!
//! The hard part is knowing when a step is over, as no protocol says "that was all". Three things
//! decide it:
//!
//! 1. A round trip through the driver, which a busy or stopped process cannot answer.
//! 2. A short silence on the wire, and another round trip. The silence grows by the longest that
//!    this client has taken to react, so a slow client's overrun is seen in the right step.
//! 3. If a check then still lacks a frame, the kit asks for more, and only then is the long
//!    patience spent. So a client is accused of a stall only after seconds, and one that does all
//!    it should never waits that long.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::fmt::Display;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use flow_conformance::scenario::{Stop, Value};

use super::said::{Said, VERSION};
use crate::exam::broker::{Exchange, Guest};
use crate::exam::child::{Child, Stdout};
use crate::interrupt;
use crate::net::{self, Listener, Protocol};

/// How long one of the two inputs is waited on before the other is looked at.
const TURN: Duration = Duration::from_millis(2);

/// The most frames and lines, together, that a scenario takes. The longest needs about 700.
const MAX_INPUTS: u32 = 5_000;

/// The AMQP 1.0 max-frame-size that is announced. It is small so that a message can have several
/// frames, and has room for any client's `attach`.
pub const FRAME_SIZE: u32 = 1024;

/// What every sitting of a run shares.
pub struct Setup<'a> {
    pub protocol: Protocol,
    pub command: &'a [OsString],
    pub listen: SocketAddr,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How long nothing must arrive before a step is over.
    pub silence: Duration,
    /// How long a frame that a check asks for may take.
    pub patience: Duration,
    /// How long a driver's answer, or a handshake, may take.
    pub timeout: Duration,
}

/// The broker's side of one protocol.
pub trait Part: Default {
    /// What the kit is told of.
    type Frame: Clone;

    /// Takes in one of the client's frames. What is left in `answers` is sent.
    fn hear(&mut self, frame: &[u8], answers: &mut Vec<Vec<u8>>) -> Result<Heard<Self::Frame>>;

    /// Whether the client awaits an answer that a later step gives. Its driver may be blocked then.
    fn owes_an_answer(&self) -> bool {
        false
    }
}

pub enum Heard<F> {
    Nothing,
    Frame(F),
    /// The client closed, with this code.
    Closed(Value),
    /// The client did something lawful that the scenario cannot follow.
    Unfit(String),
}

/// Why a scenario could not be judged.
pub struct Trouble {
    pub error: anyhow::Error,
    pub kind: TroubleKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    /// The driver exited, and its connection went with it. That is one way to close.
    Exit,
    /// A wait ran out.
    Timeout,
    Other,
}

/// Where a sitting leaves its trouble, since the kit drops the sitting.
pub type TroubleSlot = Rc<RefCell<Option<Trouble>>>;

pub struct Sitting<P: Part> {
    pub part: P,
    protocol: Protocol,
    pace: Pace,
    driver: Child,
    listener: Listener,
    guest: Option<Guest>,
    /// The moves that the driver has yet to answer, oldest first.
    unanswered: VecDeque<String>,
    /// The numbers of the messages that the application has been given.
    given: HashSet<u32>,
    /// This step's frames, and how many of them the kit has had.
    frames: Vec<P::Frame>,
    told: usize,
    inputs: u32,
    /// When the last move was made, and when the client last did something that counts.
    moved: Instant,
    stirred: Instant,
    /// The longest that the client has taken to react, and to connect.
    lag: Duration,
    connecting: Duration,
    /// Once this is set, it is the answer to everything.
    stop: Option<Stop>,
    trouble: TroubleSlot,
}

impl<P: Part> Sitting<P> {
    /// Starts the driver, and waits until it has agreed to the protocol.
    pub fn start(setup: &Setup<'_>, trouble: TroubleSlot) -> Result<Self> {
        let listener = Listener::bind(setup.listen)?;
        let address = listener.address();
        let host = match address.ip() {
            IpAddr::V4(any) if any.is_unspecified() => net::LOOPBACK.ip(),
            IpAddr::V6(any) if any.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            host => host,
        };
        let mut sitting = Self {
            part: P::default(),
            protocol: setup.protocol,
            pace: setup.pace,
            driver: Child::start(setup.command, Stdout::Lines)?,
            listener,
            guest: None,
            unanswered: VecDeque::new(),
            given: HashSet::new(),
            frames: Vec::new(),
            told: 0,
            inputs: 0,
            moved: Instant::now(),
            stirred: Instant::now(),
            lag: Duration::ZERO,
            connecting: Duration::ZERO,
            stop: None,
            trouble,
        };
        let (name, port) = (setup.protocol.system().name(), address.port());
        // A failure stays in `stop`, where the first step finds it.
        let _ = (sitting.ask(format_args!("exam {VERSION} {name} {host} {port}")))
            .and_then(|()| sitting.await_answers());
        Ok(sitting)
    }

    /// Has the application make a move.
    pub fn ask(&mut self, line: impl Display) -> Result<(), Stop> {
        self.check()?;
        self.driver.say(&line);
        self.unanswered.push_back(line.to_string());
        self.moved = Instant::now();
        Ok(())
    }

    /// Makes a move of the broker's.
    pub fn send(&mut self, bytes: Result<Vec<u8>>) -> Result<(), Stop> {
        self.check()?;
        self.moved = Instant::now();
        let sent = bytes.and_then(|bytes| match &mut self.guest {
            Some(guest) => guest.send(&bytes),
            None => Err(anyhow!("the client is not connected")),
        });
        sent.map_err(|error| self.fail(TroubleKind::Other, format_args!("{error:#}")))
    }

    /// Drops the connection, if there is one, and asks for another with the move `line`.
    pub fn connect(&mut self, line: impl Display) -> Result<(), Stop> {
        let is_first = self.guest.is_none();
        if !is_first {
            self.ask("drop")?;
            self.await_answers()?;
            self.guest = None;
        }
        self.ask(line)?;
        let lag = self.lag;
        self.require("the client did not connect", |this| {
            this.guest.is_some() || this.accept()
        })?;
        self.require("the client did not finish its handshake", |this| {
            this.guest.as_ref().is_some_and(Guest::is_open)
        })?;
        // Clients back off before they reconnect, which says nothing of how fast they react.
        self.lag = lag;
        if is_first {
            self.connecting = self.moved.elapsed();
        }
        self.moved = Instant::now();
        Ok(())
    }

    pub fn was_given(&self, message: u32) -> bool {
        self.given.contains(&message)
    }

    /// Waits until the application has this message, so that it can be asked to acknowledge it.
    pub fn await_message(&mut self, message: u32) -> Result<(), Stop> {
        if self.hope(|this| this.was_given(message))? {
            return Ok(());
        }
        Err(self.skip("the client keeps a message from its application"))
    }

    /// Ends the scenario as one that this client cannot be put through.
    pub fn skip(&mut self, reason: &str) -> Stop {
        self.stop.get_or_insert(Stop::unsupported(reason)).clone()
    }

    /// Waits for something that a lawful client may never do. False if it did not.
    pub fn hope(&mut self, done: impl FnMut(&mut Self) -> bool) -> Result<bool, Stop> {
        self.wait(Instant::now() + self.patience(), done)
    }

    /// Waits for something without which the exam cannot go on.
    pub fn require(&mut self, lack: &str, done: impl FnMut(&mut Self) -> bool) -> Result<(), Stop> {
        let timeout = self.pace.timeout;
        if self.wait(Instant::now() + timeout, done)? {
            return Ok(());
        }
        Err(self.fail(TroubleKind::Timeout, format!("{lack} within {timeout:?}")))
    }

    /// Waits until the step is over, and gives its frames.
    pub fn written(&mut self) -> Result<Vec<P::Frame>, Stop> {
        self.frames.drain(..std::mem::take(&mut self.told));
        self.await_silence()?;
        self.told = self.frames.len();
        Ok(self.frames.clone())
    }

    /// Waits for a silence between two round trips.
    pub fn await_silence(&mut self) -> Result<(), Stop> {
        self.round_trip()?;
        let began = Instant::now();
        loop {
            let stirred = self.stirred;
            let until = Instant::now() + self.pace.silence + self.lag;
            if !self.wait(until, |this| this.stirred != stirred)? {
                self.round_trip()?;
            }
            if self.stirred == stirred {
                return Ok(());
            }
            let limit = self.pace.timeout;
            if self.stirred > began + limit {
                let what = format!("the client did not fall silent within {limit:?}");
                return Err(self.fail(TroubleKind::Timeout, what));
            }
        }
    }

    /// The kit's `wait_for_more`.
    pub fn wait_for_more(&mut self) -> bool {
        let stirred = self.stirred;
        let until = stirred.max(self.moved) + self.patience();
        let until = until.min(self.moved + self.patience() + self.pace.timeout);
        // A client that closes has done something, too.
        let more = self.wait(until, |this| this.stirred != stirred) != Ok(false);
        if more {
            self.told = 0;
        }
        more
    }

    fn patience(&self) -> Duration {
        self.pace.patience + self.lag.max(self.connecting) * 2
    }

    fn round_trip(&mut self) -> Result<(), Stop> {
        if self.part.owes_an_answer() {
            return self.check();
        }
        let moved = self.moved;
        self.ask("sync")?;
        self.moved = moved;
        self.await_answers()
    }

    /// Each answer has the whole timeout, so a long run of moves does not make a driver late.
    fn await_answers(&mut self) -> Result<(), Stop> {
        while let Some(oldest) = self.unanswered.front() {
            let lack = match oldest.split_once(' ') {
                Some(("exam", _)) => "the driver did not answer its first line, `exam`,".to_owned(),
                _ => format!("the driver did not answer `{oldest}`"),
            };
            let count = self.unanswered.len();
            self.require(&lack, |this| this.unanswered.len() < count)?;
        }
        self.check()
    }

    /// Takes in lines and frames until `done`. False if it is `until` first.
    fn wait(
        &mut self,
        until: Instant,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Result<bool, Stop> {
        let mut is_late = false;
        loop {
            self.check()?;
            if done(self) {
                return Ok(true);
            }
            if is_late {
                return Ok(false);
            }
            // If this process is held up, what came meanwhile is still read before the time is up.
            is_late = Instant::now() >= until;
            if let Err(error) = self.listen() {
                return Err(self.fail(TroubleKind::Other, format_args!("{error:#}")));
            }
        }
    }

    fn check(&self) -> Result<(), Stop> {
        self.stop.clone().map_or(Ok(()), Err)
    }

    fn accept(&mut self) -> bool {
        let socket = self.listener.accept(Instant::now()).transpose();
        match socket.map(|socket| Guest::new(socket?, self.protocol, "the client")) {
            Some(Ok(guest)) => self.guest.insert(guest).announce_max_frame_size(FRAME_SIZE),
            Some(Err(error)) => drop(self.fail(TroubleKind::Other, format_args!("{error:#}"))),
            None => {}
        }
        self.guest.is_some()
    }

    /// Takes in all that has come, after waiting a moment for it.
    fn listen(&mut self) -> Result<()> {
        interrupt::check()?;
        let exited = self.driver.exit().is_some();
        // The lines come first, as a driver that declines a move may also hang up.
        let mut wait = if self.guest.is_some() && !exited {
            Duration::ZERO
        } else {
            TURN
        };
        while let Some(line) = self.driver.hear(std::mem::take(&mut wait)) {
            self.on_line(&line)?;
        }
        let until = Instant::now() + TURN;
        while let Some(guest) = self.guest.as_mut().filter(|_| self.stop.is_none()) {
            match guest.receive_unanswered(until) {
                Ok(Some(exchange)) => self.on_frame(exchange)?,
                Ok(None) => break,
                Err(error) => self.on_hang_up(error.downcast()?)?,
            }
        }
        if exited && self.stop.is_none() {
            return Err(anyhow!("the driver exited early"));
        }
        Ok(())
    }

    fn on_line(&mut self, line: &str) -> Result<()> {
        self.count_input()?;
        let said = Said::parse(line).ok_or_else(|| {
            let start: String = line.chars().take(60).collect();
            anyhow!(
                "the driver wrote `{start}`, where `ok`, `no` or `message NUMBER` was expected; \
                 anything else belongs on standard error"
            )
        })?;
        if let Said::Message(number) = said {
            self.given.insert(number);
            self.stir();
            return Ok(());
        }
        let asked = self.unanswered.pop_front();
        let asked =
            asked.ok_or_else(|| anyhow!("the driver gave more answers than it had moves"))?;
        if let Said::No(reason) = said {
            let word = asked.split(' ').next().unwrap_or_default();
            let colon = if reason.is_empty() { "" } else { ": " };
            let declined = format!("the driver declines `{word}`{colon}{reason}");
            if word == "exam" {
                let protocol = self.protocol;
                return Err(anyhow!(
                    "{declined}; it was offered {protocol} and version {VERSION}"
                ));
            }
            self.skip(&declined);
        }
        Ok(())
    }

    fn on_frame(&mut self, mut exchange: Exchange) -> Result<()> {
        self.count_input()?;
        let heard = self.part.hear(&exchange.frame, &mut exchange.answers);
        match heard.map_err(|error| error.context("the client sent a bad frame"))? {
            Heard::Nothing => {}
            Heard::Frame(frame) => {
                self.frames.push(frame);
                self.stir();
            }
            Heard::Closed(code) => self.stop = Some(Stop::closed(code)),
            Heard::Unfit(reason) => drop(self.skip(&reason)),
        }
        match &mut self.guest {
            Some(guest) if !exchange.answers.is_empty() => guest.send(&exchange.answers.concat()),
            _ => Ok(()),
        }
    }

    fn on_hang_up(&mut self, closed: net::Closed) -> Result<()> {
        if !self.guest.take().is_some_and(|guest| guest.is_open()) {
            return Err(anyhow!("{closed} during its handshake"));
        }
        // A process's sockets close a moment before it can be seen to have exited.
        let until = Instant::now() + self.pace.silence;
        while self.driver.exit().is_none() && Instant::now() < until {
            std::thread::sleep(TURN);
        }
        self.stop = Some(closed.into());
        if self.driver.exit().is_some() {
            self.fail(TroubleKind::Exit, "the driver exited early");
        }
        Ok(())
    }

    fn count_input(&mut self) -> Result<()> {
        self.inputs += 1;
        if self.inputs > MAX_INPUTS {
            return Err(anyhow!(
                "the client floods: more than {MAX_INPUTS} frames and lines came"
            ));
        }
        Ok(())
    }

    fn stir(&mut self) {
        let now = Instant::now();
        self.lag = self.lag.max(now - self.stirred.max(self.moved));
        self.stirred = now;
    }

    fn fail(&mut self, kind: TroubleKind, what: impl Display) -> Stop {
        let error = self.driver.explain(what);
        self.trouble
            .borrow_mut()
            .get_or_insert(Trouble { error, kind });
        self.skip("trouble")
    }
}
