//! Plays the scenarios, several at once, each at a driver of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result};
use flow_conformance::scenario::{Failure, Kit, Outcome, Report, Role, Scenario};

use super::sitting::{Part, Setup, Sitting, Trouble, TroubleKind, TroubleSlot};
use super::{amqp10, amqp091, mqtt5};
use crate::interrupt;
use crate::net::Protocol;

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
/// A worker whose wait has run out takes no more scenarios. So a driver that always hangs costs one
/// timeout, and one that hangs at a single move still has the rest played.
pub fn play_all(setup: &Setup<'_>, scenarios: &[Scenario], jobs: usize) -> Result<Vec<Ending>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut endings = Vec::new();
        while !interrupt::is_interrupted() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(scenario) = scenarios.get(index) else {
                break;
            };
            let (outcome, trouble) = play(setup, scenario)?;
            let timed_out = trouble
                .as_ref()
                .is_some_and(|it| it.kind == TroubleKind::Timeout);
            endings.push((index, ending(outcome, trouble)));
            if timed_out {
                break;
            }
        }
        anyhow::Ok(endings)
    };
    let mut endings: Vec<_> = scenarios.iter().map(|_| Ending::NotRun).collect();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(scenarios.len()))
            .map(|_| scope.spawn(work))
            .collect();
        for worker in workers {
            for (index, ending) in worker.join().ok().context("a worker panicked")?? {
                endings[index] = ending;
            }
        }
        Ok(endings)
    })
}

fn play(setup: &Setup<'_>, scenario: &Scenario) -> Result<(Outcome, Option<Trouble>)> {
    /// The kit asks for a subject once for each scenario, and is given one scenario.
    fn once<P: Part>(
        setup: &Setup<'_>,
        trouble: &TroubleSlot,
    ) -> Result<impl FnMut() -> Sitting<P> + use<P>> {
        let mut sitting = Some(Sitting::start(setup, trouble.clone())?);
        Ok(move || {
            sitting
                .take()
                .expect("a role's scenarios have different names")
        })
    }
    let (kit, trouble) = (Kit::new().only(scenario.name), TroubleSlot::default());
    let report: Report = match (setup.protocol, scenario.role) {
        (Protocol::Amqp10, Role::Sender) => {
            kit.amqp10_sender(once::<amqp10::Broker>(setup, &trouble)?)
        }
        (Protocol::Amqp10, _) => kit.amqp10_receiver(once::<amqp10::Broker>(setup, &trouble)?),
        (Protocol::Mqtt5, Role::Sender) => {
            kit.mqtt5_sender(once::<mqtt5::Broker>(setup, &trouble)?)
        }
        (Protocol::Mqtt5, _) => kit.mqtt5_receiver(once::<mqtt5::Broker>(setup, &trouble)?),
        (Protocol::Amqp091, _) => kit.amqp091_receiver(once::<amqp091::Broker>(setup, &trouble)?),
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
