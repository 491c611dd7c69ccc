//! What every connection of a run shares.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustls::ClientConfig;

use super::tape::Tape;
use crate::interrupt;
use crate::net::Target;

/// How long the broker keeps what a probe that was killed outright has left.
pub const EXPIRY_SECONDS: u32 = 120;

pub struct RunState {
    pub target: Target,
    pub tls: Option<Arc<ClientConfig>>,
    /// An existing AMQP 1.0 address to use.
    pub address: Option<String>,
    /// Starts every name that the run gives to something, and the body of each message.
    pub name: String,
    /// The longest wait for an answer.
    pub timeout: Duration,
    /// How long nothing must arrive before a count is taken.
    pub silence: Duration,
    /// How this broker's AMQP 1.0 `open` names the virtual host, once that is known.
    pub hostname: OnceCell<String>,
    /// What the broker has said about itself.
    pub facts: RefCell<Vec<(&'static str, String)>>,
    /// The traffic of the current experiment's connections.
    pub tapes: RefCell<Vec<Tape>>,
    /// Which of its steps is under way, from 0.
    pub step: Cell<Option<u64>>,
    pub phase: Cell<Option<Phase>>,
}

/// An experiment, or the clean-up after one.
#[derive(Clone, Copy)]
pub struct Phase {
    began: Instant,
    is_clean_up: bool,
}

impl RunState {
    /// Keeps the first value given for each name.
    pub fn learn(&self, name: &'static str, value: impl ToString) {
        let mut facts = self.facts.borrow_mut();
        if facts.iter().all(|(known, _)| *known != name) {
            facts.push((name, value.to_string()));
        }
    }

    /// How long to wait for a message that the window has room for.
    pub fn patience(&self) -> Duration {
        self.silence * 5
    }

    pub fn start_experiment(&self) {
        self.start(false);
    }

    /// From here on Ctrl-C stops nothing.
    pub fn start_cleaning_up(&self) {
        self.start(true);
    }

    fn start(&self, is_clean_up: bool) {
        let began = Instant::now();
        self.step.set(None);
        self.phase.set(Some(Phase { began, is_clean_up }));
    }

    /// Fails after Ctrl-C, or once a broker that answers every wait in time has still taken too
    /// long over all of them.
    pub fn check(&self) -> Result<()> {
        let Some(phase) = self.phase.get() else {
            return Ok(());
        };
        if !phase.is_clean_up {
            interrupt::check()?;
        }
        let limit = (self.timeout + self.patience()) * 4;
        ensure!(
            phase.began.elapsed() < limit,
            "it took more than {limit:?}; try a longer --timeout"
        );
        Ok(())
    }
}

/// A name that no other run has.
pub fn unique_name() -> String {
    // The standard library keys its hasher from the system's random numbers.
    let random = RandomState::new().hash_one(std::process::id());
    // With an experiment's number and a letter it fits the 23 letters and digits that every MQTT
    // server takes as a client identifier (MQTT-3.1.3-5).
    format!("flowcheck{:010x}", random >> 24)
}
