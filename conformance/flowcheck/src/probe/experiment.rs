//! Experiments as data, and the ones that all three protocols share.

use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use flow_conformance::mapping::{System, ValueError};

use super::run_state::RunState;

/// Enough messages to fill the small windows several times.
pub const FEW: u32 = 40;

/// More than the limits that brokers commonly apply unasked.
pub const MANY: u32 = 200;

/// A consumer and a publisher on a queue, topic or node of their own, for one experiment.
pub trait Session: Sized {
    /// The stimuli that only this protocol has.
    type Special: Copy;

    const SYSTEM: System;

    /// What the window is called.
    const SETTING: &'static str;

    /// The widest window to ask for.
    const MAXIMUM: u32;

    /// Whether an acknowledgement lets another message through.
    const REOPENS: bool;

    /// The experiments that only this protocol has.
    fn experiments() -> Vec<Experiment<Self::Special>>;

    /// Makes sure that it is safe to start.
    fn inspect(_lab: &Rc<RunState>) -> Result<()> {
        Ok(())
    }

    /// Connects. Whatever is made on the broker from here on has `name` in its own.
    fn open(run: &Rc<RunState>, name: String) -> Result<Self>;

    /// Starts a consumer with this wire value as its window.
    fn consume(&mut self, window: Option<u32>) -> Result<()>;

    /// Publishes messages, and waits until the broker has taken them.
    fn publish(&mut self, count: u32) -> Result<()>;

    /// Acknowledges the oldest delivery in full, if there is one.
    fn acknowledge(&mut self) -> Result<()>;

    fn perform(&mut self, special: Self::Special) -> Result<()>;

    /// Takes in one of the consumer's frames. False if none came by `until`.
    fn listen(&mut self, until: Instant) -> Result<bool>;

    /// Asks the broker something and waits for the answer, which shows that it is keeping up.
    fn round_trip(&mut self) -> Result<()>;

    /// How many messages have arrived in all.
    fn delivered(&self) -> u32;

    /// How many messages the broker has had to send besides those of `publish`.
    fn backlog_not_published(&self) -> u32 {
        0
    }

    /// Whether a drain awaits its answer.
    fn is_draining(&self) -> bool {
        false
    }

    /// Disconnects, and removes what the experiment made, in whatever state it ended.
    fn clean_up(self) -> Result<()>;
}

/// The broker lacks what the experiment needs. It reads as "the broker …".
#[derive(Debug, thiserror::Error)]
#[error("the broker {0}")]
pub struct Unsupported(pub String);

#[derive(Clone, Copy, Debug)]
pub enum Action<S> {
    Consume(Option<u32>),
    Publish(u32),
    Acknowledge,
    Special(S),
}

/// What the specification says follows a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// The window lets this many more messages through.
    Messages(u32),
    /// The step is illegal, so the broker must close the connection.
    Refusal,
}

pub struct Step<S> {
    pub label: String,
    pub actions: Vec<Action<S>>,
    pub expected: Expected,
}

pub struct Experiment<S> {
    pub name: &'static str,
    pub steps: Vec<Step<S>>,
}

impl<S> Experiment<S> {
    pub fn new(name: &'static str) -> Self {
        let steps = Vec::new();
        Self { name, steps }
    }

    /// Adds a step after which the window lets `expected` more messages through.
    pub fn step(self, label: &str, actions: impl Into<Vec<Action<S>>>, expected: u32) -> Self {
        self.expecting(label, actions, Expected::Messages(expected))
    }

    fn expecting(
        mut self,
        label: &str,
        actions: impl Into<Vec<Action<S>>>,
        expected: Expected,
    ) -> Self {
        self.steps.push(Step {
            label: label.to_owned(),
            actions: actions.into(),
            expected,
        });
        self
    }
}

/// Every experiment of a protocol. The first is the control, which any working broker passes.
pub fn plan<S: Session>() -> Result<Vec<Experiment<S::Special>>> {
    let mut plan = vec![
        fill::<S>("one", Some(1), FEW)?,
        fill::<S>("zero", Some(0), MANY)?,
        fill::<S>("absent", None, MANY)?,
        fill::<S>("maximum", Some(S::MAXIMUM), MANY)?,
        fill::<S>("release", Some(5), FEW)?.step(
            "acknowledge one",
            [Action::Acknowledge],
            S::REOPENS.into(),
        ),
    ];
    plan.extend(S::experiments());
    Ok(plan)
}

/// Offers a window more messages than it may take, and acknowledges none.
pub fn fill<S: Session>(
    name: &'static str,
    window: Option<u32>,
    backlog: u32,
) -> Result<Experiment<S::Special>> {
    let expected = match S::SYSTEM.read(window.into()) {
        Ok(window) => Expected::Messages(window.ahead().unwrap_or(backlog).min(backlog)),
        Err(ValueError::ProtocolError) => Expected::Refusal,
        Err(error) => return Err(error.into()),
    };
    let label = match window {
        Some(value) => format!("{} {value}, publish {backlog}", S::SETTING),
        None => format!("no {}, publish {backlog}", S::SETTING),
    };
    let actions = [Action::Consume(window), Action::Publish(backlog)];
    Ok(Experiment::new(name).expecting(&label, actions, expected))
}
