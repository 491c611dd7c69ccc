//! Writes a scenario, and ties its steps to a role's trait.

use alloc::{boxed::Box, vec, vec::Vec};

use super::{Basis, Check, Expected, Role, Scenario, Step, Stop, Value};
use crate::System;

/// What the peer of one role has seen.
pub(super) trait Watch: Clone + Default {
    /// The role's trait.
    type Subject: ?Sized;
    const SIDE: (System, Role);

    /// Whether the subject has written more in this step, after waiting for it to.
    fn wait_for_more(subject: &mut Self::Subject) -> bool;

    /// Takes what the subject wrote during a step.
    fn collect(&mut self, subject: &mut Self::Subject) -> Result<(), Stop>;

    /// What the specification demands of this step, worked out from what the two sides have really
    /// exchanged, each with its section. It stands in for the script's own numbers once the
    /// subject has left the script's path.
    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        Vec::new()
    }
}

type Call<W> = Box<dyn Fn(&mut <W as Watch>::Subject, &mut W) -> Result<(), Stop>>;
type Adapt<W> = Box<dyn Fn(&W) -> Option<Action<W>>>;

/// A step, with the call that takes it.
pub(super) struct Action<W: Watch> {
    pub step: Step,
    pub call: Call<W>,
    pub adapt: Option<Adapt<W>>,
}

impl<W: Watch> Action<W> {
    pub fn new(
        action: &'static str,
        call: impl Fn(&mut W::Subject, &mut W) -> Result<(), Stop> + 'static,
    ) -> Self {
        let step = Step {
            action,
            arguments: Vec::new(),
            wire: Vec::new(),
            wire_to_server: None,
            may_close: false,
            checks: Vec::new(),
        };
        Self {
            step,
            call: Box::new(call),
            adapt: None,
        }
    }

    /// What a lawful peer does in this step's place once the subject has left the script's path.
    /// It cannot acknowledge a message that was never sent, say, and `None` leaves the step out.
    pub fn adapted(mut self, adapt: impl Fn(&W) -> Option<Self> + 'static) -> Self {
        self.adapt = Some(Box::new(adapt));
        self
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.step.arguments.push((name, value.into()));
        self
    }

    pub fn wire(mut self, frames: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.step.wire = frames.into_iter().flatten().collect();
        self
    }

    pub fn wire_to_server(mut self, frame: Vec<u8>) -> Self {
        self.step.wire_to_server = Some(frame);
        self
    }
}

/// The bytes that `encode` writes. The scenarios' frames are short and legal, as a test shows.
pub(super) fn encoded<E>(encode: impl FnOnce(&mut [u8]) -> Result<usize, E>) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    let len = encode(&mut bytes).unwrap_or(0);
    bytes.truncate(len);
    bytes
}

pub(super) enum Source<W> {
    Watch(fn(&W, u32) -> Value),
    Closed,
    Code,
}

/// Something that a check can measure.
pub(super) struct Fact<W> {
    name: &'static str,
    of: Option<u32>,
    source: Source<W>,
}

impl<W> Clone for Source<W> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<W> Copy for Source<W> {}

impl<W> Fact<W> {
    const CLOSED: Self = Self::from_source("closed", Source::Closed);
    const CODE: Self = Self::from_source("code", Source::Code);

    /// `read` gets the link or consumer that [`of`](Self::of) names.
    pub const fn new(name: &'static str, read: fn(&W, u32) -> Value) -> Self {
        Self::from_source(name, Source::Watch(read))
    }

    const fn from_source(name: &'static str, source: Source<W>) -> Self {
        Self {
            name,
            of: None,
            source,
        }
    }

    pub const fn of(self, of: u32) -> Self {
        Self {
            of: Some(of),
            ..self
        }
    }

    pub fn is(&self, value: impl Into<Value>) -> Claim<W> {
        self.claim(Expected::Equals(value.into()))
    }

    pub fn equals(&self, number: u64) -> Claim<W> {
        self.is(number)
    }

    pub fn lists<const N: usize>(&self, numbers: [u64; N]) -> Claim<W> {
        self.is(Value::list(numbers))
    }

    pub fn at_most(&self, most: u64) -> Claim<W> {
        self.claim(Expected::AtMost(most))
    }

    pub fn at_least(&self, least: u64) -> Claim<W> {
        self.claim(Expected::AtLeast(least))
    }

    const fn claim(&self, expected: Expected) -> Claim<W> {
        Claim(Self { ..*self }, expected)
    }
}

pub(super) struct Claim<W>(Fact<W>, Expected);

impl<W> Claim<W> {
    pub fn check(self, basis: Basis, section: &'static str) -> (Check, Source<W>) {
        let Self(fact, expected) = self;
        let check = Check {
            fact: fact.name,
            of: fact.of,
            expected,
            basis,
            section,
        };
        (check, fact.source)
    }
}

pub(super) fn closed<W>(closed: bool) -> Claim<W> {
    Fact::CLOSED.is(closed)
}

pub(super) fn code<W>(code: impl Into<Value>) -> Claim<W> {
    Fact::CODE.is(code)
}

/// A scenario, with each step's call and the source of each of its checks.
pub(super) struct Script<W: Watch> {
    pub scenario: Scenario,
    pub moves: Vec<Move<W>>,
    section: &'static str,
}

/// The code behind one of a scenario's steps.
pub(super) struct Move<W: Watch> {
    pub call: Call<W>,
    pub adapt: Option<Adapt<W>>,
    pub sources: Vec<Source<W>>,
}

impl<W: Watch> Script<W> {
    pub fn new(name: &'static str, section: &'static str, summary: &'static str) -> Self {
        let (protocol, role) = W::SIDE;
        let scenario = Scenario {
            protocol,
            role,
            name,
            edition: 1,
            summary,
            section,
            reports: Vec::new(),
            steps: Vec::new(),
        };
        Self {
            scenario,
            moves: Vec::new(),
            section,
        }
    }

    /// The edition that added the scenario, if it is not the first.
    pub const fn edition(mut self, edition: u32) -> Self {
        self.scenario.edition = edition;
        self
    }

    pub fn report(mut self, address: &'static str) -> Self {
        self.scenario.reports.push(address);
        self
    }

    pub fn then(mut self, action: Action<W>) -> Self {
        self.scenario.steps.push(action.step);
        self.moves.push(Move {
            call: action.call,
            adapt: action.adapt,
            sources: Vec::new(),
        });
        self
    }

    pub fn then_all(self, actions: impl IntoIterator<Item = Action<W>>) -> Self {
        actions.into_iter().fold(self, Self::then)
    }

    /// The checks from here on cite `section`.
    pub const fn under(mut self, section: &'static str) -> Self {
        self.section = section;
        self
    }

    pub fn may_close(mut self) -> Self {
        if let Some(step) = self.scenario.steps.last_mut() {
            step.may_close = true;
        }
        self
    }

    pub fn must(self, claim: Claim<W>) -> Self {
        self.check(Basis::Must, claim)
    }

    pub fn should(self, claim: Claim<W>) -> Self {
        self.check(Basis::Should, claim)
    }

    pub fn policy(self, claim: Claim<W>) -> Self {
        self.check(Basis::Policy, claim)
    }

    /// The window has room for `room` messages. Every protocol lets a sender use less.
    pub fn fills(self, sent: Fact<W>, room: u64) -> Self {
        self.must(sent.at_most(room)).policy(sent.at_least(room))
    }

    /// As [`fills`](Self::fills), where a sender that uses none of the room has stalled for good,
    /// since nothing more is due to it.
    pub fn opens(self, sent: Fact<W>, room: u64) -> Self {
        if room == 1 {
            self.must(sent.equals(1))
        } else {
            self.must(sent.at_least(1)).fills(sent, room)
        }
    }

    fn check(mut self, basis: Basis, claim: Claim<W>) -> Self {
        let last = self.scenario.steps.last_mut().zip(self.moves.last_mut());
        if let Some((step, Move { sources, .. })) = last {
            let (check, source) = claim.check(basis, self.section);
            step.may_close |= matches!(source, Source::Closed);
            step.checks.push(check);
            sources.push(source);
        }
        self
    }
}
