//! Plays the scenarios, several at once, each at a driver of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use anyhow::{Context, Result};
use flow_conformance::scenario::{Failure, Kit, Outcome, Role, Scenario};

use super::sitting::{Part, Setup, Sitting, Trouble, TroubleKind, TroubleSlot};
use super::{amqp10, amqp091, mqtt5};
use crate::interrupt;
use crate::net::Protocol;

/// Held while a driver starts. It is false once a start has timed out.
type Gate = Mutex<bool>;

pub struct Played {
    pub scenario: Scenario,
    pub ending: Ending,
    /// Whether the list of known failures has it.
    pub is_known: bool,
}

pub enum Ending {
    Passed,
    Failed(Box<Failure>),
    Skipped(String),
    /// It could not be judged, for this reason.
    Error(String),
    NotRun,
}

impl Played {
    /// Its role and name, which together are unique.
    pub fn title(&self) -> String {
        format!("{}/{}", self.scenario.role, self.scenario.name)
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.ending {
            Ending::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

/// Every scenario that a client of the protocol can be put through.
pub fn scenarios(protocol: Protocol) -> Vec<Scenario> {
    let mut scenarios = Kit::new().scenarios();
    scenarios.retain(|scenario| {
        // In AMQP 0-9-1 the sender is the broker.
        let is_for_brokers = protocol == Protocol::Amqp091 && scenario.role == Role::Sender;
        scenario.protocol == protocol.system() && !is_for_brokers
    });
    scenarios
}

/// Fails only if the driver cannot be started at all.
///
/// A scenario is mostly waiting, so many are played at once. Starting a driver is work, though, and
/// a crowd of starts would make each of them late. So the workers share a few gates, and hold one
/// until their driver has answered its first line.
///
/// A worker whose wait has run out takes no more scenarios, and neither do those behind its gate if
/// it held that. So a driver that always hangs costs one timeout, and one that hangs at a single
/// move still has the rest played.
pub fn play_all(setup: &Setup<'_>, scenarios: &[Scenario], jobs: usize) -> Result<Vec<Ending>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let gates: Vec<Gate> = (0..cores * 2).map(|_| Mutex::new(true)).collect();
    let next = AtomicUsize::new(0);
    let work = |gate: &Gate| {
        let mut endings = Vec::new();
        while let Some(turn) = gate.lock().ok().filter(|is_open| **is_open) {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(scenario) = scenarios
                .get(index)
                .filter(|_| !interrupt::is_interrupted())
            else {
                break;
            };
            let (outcome, trouble) = play(setup, scenario, turn)?;
            let timed_out = is_timeout(trouble.as_ref());
            endings.push((index, ending(outcome, trouble)));
            if timed_out {
                break;
            }
        }
        anyhow::Ok(endings)
    };
    let mut endings: Vec<_> = scenarios.iter().map(|_| Ending::NotRun).collect();
    thread::scope(|scope| {
        let workers: Vec<_> = (gates.iter().cycle().take(jobs))
            .map(|gate| scope.spawn(move || work(gate)))
            .collect();
        for worker in workers {
            for (index, ending) in worker.join().ok().context("a worker panicked")?? {
                endings[index] = ending;
            }
        }
        Ok(endings)
    })
}

fn is_timeout(trouble: Option<&Trouble>) -> bool {
    trouble.is_some_and(|trouble| trouble.kind == TroubleKind::Timeout)
}

/// Starts a driver. The kit asks for a subject once for each scenario, and is given one scenario.
fn start<P: Part>(
    setup: &Setup<'_>,
    trouble: &TroubleSlot,
    mut turn: MutexGuard<'_, bool>,
) -> Result<impl FnMut() -> Sitting<P> + use<P>> {
    let mut sitting = Some(Sitting::start(setup, trouble.clone())?);
    *turn = !is_timeout(trouble.borrow().as_ref());
    Ok(move || sitting.take().expect("a role's names all differ"))
}

fn play(
    setup: &Setup<'_>,
    scenario: &Scenario,
    turn: MutexGuard<'_, bool>,
) -> Result<(Outcome, Option<Trouble>)> {
    let (kit, trouble) = (Kit::new().only(scenario.name), TroubleSlot::default());
    let report = match (setup.protocol, scenario.role) {
        (Protocol::Amqp10, Role::Sender) => {
            kit.amqp10_sender(start::<amqp10::Broker>(setup, &trouble, turn)?)
        }
        (Protocol::Amqp10, _) => {
            kit.amqp10_receiver(start::<amqp10::Broker>(setup, &trouble, turn)?)
        }
        (Protocol::Mqtt5, Role::Sender) => {
            kit.mqtt5_sender(start::<mqtt5::Broker>(setup, &trouble, turn)?)
        }
        (Protocol::Mqtt5, _) => kit.mqtt5_receiver(start::<mqtt5::Broker>(setup, &trouble, turn)?),
        (Protocol::Amqp091, _) => {
            kit.amqp091_receiver(start::<amqp091::Broker>(setup, &trouble, turn)?)
        }
    };
    let (_, outcome) = report
        .outcomes()
        .next()
        .context("the kit has no such scenario")?;
    Ok((outcome.clone(), trouble.take()))
}

fn ending(outcome: Outcome, trouble: Option<Trouble>) -> Ending {
    // To exit is to close without a code, which is judged like any close where the step allows one.
    let may_have_closed = match &outcome {
        Outcome::Failed(failure) => failure.check.fact == "code",
        _ => true,
    };
    match trouble {
        Some(_) if interrupt::is_interrupted() => return Ending::NotRun,
        Some(trouble) if trouble.kind != TroubleKind::Exit || !may_have_closed => {
            return Ending::Error(format!("{:#}", trouble.error));
        }
        _ => {}
    }
    match outcome {
        Outcome::Passed => Ending::Passed,
        Outcome::Failed(failure) => Ending::Failed(failure),
        Outcome::Skipped(reason) => Ending::Skipped(reason),
        other => Ending::Error(format!("the kit answered {other:?}")),
    }
}
