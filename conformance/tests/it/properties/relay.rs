//! A producer, a relay and a consumer over four delayed queues, with a plain record of every message.
//!
//! Whatever the order of [`Action`]s, the relay stays within its bound, nobody sees a violation,
//! the producer hears only outcomes that somebody gave, nothing stalls, and a clean stop ends with
//! every finished message acknowledged.

#[path = "fan.rs"]
pub mod fan;
#[path = "legs.rs"]
pub mod legs;
#[path = "peers.rs"]
mod peers;

use std::collections::{BTreeMap, BTreeSet};

use arbitrary::{Arbitrary, Unstructured};
use flow_conformance::Window;
use flow_conformance::relay::{
    Admission, Cause, Config, Exhausted, Overrun, Relay, Release, Token, Unwindowed, Wait,
};
use flow_conformance::window::{Outcome, Receiver};

use legs::{Amqp10, Amqp091, Leg, Mqtt5, Slots};
use peers::{Consumer, Message, Outcomes, Producer, until_still};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Arbitrary)]
pub enum Action {
    Produce,
    /// The oldest frame on one of the four queues arrives.
    ReachRelayFromProducer,
    ReachProducer,
    ReachConsumer,
    ReachRelayFromConsumer,
    /// The consumer settles its oldest or its newest message.
    Accept {
        newest: bool,
    },
    Reject,
    Release,
    Pause,
    Resume {
        wide: bool,
    },
    Drain,
    LoseUpstream,
    LoseDownstream,
    /// The next frame reaches the relay, and the bridge does not forward its message.
    Filter(Verdict),
    Command(Command),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Arbitrary)]
pub enum Verdict {
    Accept,
    Reject,
    Release,
    Park,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Arbitrary)]
pub enum Command {
    Narrow,
    Widen,
    Pause,
    Resume,
    Unpark,
    ReleaseWithheld,
    ShutDown,
    Abandon,
}

/// What the bridge knows from the relay's answers alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Bridge {
    kept: BTreeSet<Message>,
    /// The outcomes that it gave itself, or that the cap on attempts gave.
    outcomes: Outcomes,
    /// Under a cap: how often each message was handed back, by the bridge or the consumer.
    handed_back: BTreeMap<Message, u32>,
    attempts: Option<u32>,
    is_stopping: bool,
    has_abandoned: bool,
}

impl Bridge {
    fn hand_back(&mut self, message: Option<Message>) {
        if let Some(message) = message.filter(|_| self.attempts.is_some()) {
            *self.handed_back.entry(message).or_default() += 1;
        }
    }

    fn release(&mut self, release: Release) {
        let message = message_of(release.token);
        assert!(self.kept.remove(&message));
        if release.cause == Cause::Exhausted {
            assert!(
                Some(self.handed_back[&message]) >= self.attempts,
                "given up too soon"
            );
            self.outcomes
                .insert((message, release.outcome == Outcome::Accepted));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World<U: Leg, D: Leg> {
    producer: Producer<U>,
    relay: Relay<U::Receiver, D::Sender, Slots>,
    bound: u32,
    bridge: Bridge,
    consumer: Consumer<D>,
}

impl<U: Leg, D: Leg> World<U, D> {
    /// `bound` is the relay's window and `window` the consumer's, each from 1 to 4.
    pub fn new(messages: Message, bound: u32, window: u32, cap: Option<(u32, Exhausted)>) -> Self {
        let mut config = Config::new(bound.try_into().unwrap(), Unwindowed::Drop, Overrun::Close);
        if let Some((attempts, then)) = cap {
            config = config.with_attempts(attempts.try_into().unwrap(), then);
        }
        let mut world = Self {
            producer: Producer::new(0..messages),
            relay: Relay::new(U::ends().1, D::ends().0, config).unwrap(),
            bound,
            bridge: Bridge {
                attempts: cap.map(|(attempts, _)| attempts),
                ..Bridge::default()
            },
            consumer: Consumer::new(window),
        };
        world.flush();
        world
    }

    /// Takes one action, and panics if a promise breaks.
    pub fn apply(&mut self, action: Action) {
        let Self {
            producer,
            relay,
            bridge,
            consumer,
            ..
        } = self;
        match action {
            Action::Produce => producer.produce(),
            Action::ReachRelayFromProducer => drop(self.reach_relay_from_producer()),
            Action::ReachProducer => producer.receive(|message, is_accepted| {
                let claim = (message, is_accepted);
                consumer.outcomes.contains(&claim) || bridge.outcomes.contains(&claim)
            }),
            Action::ReachConsumer => consumer.receive(),
            Action::ReachRelayFromConsumer => {
                if let Some(frame) = consumer.to_relay.pop_front() {
                    relay
                        .on_downstream_with(&frame, |release| bridge.release(release))
                        .unwrap();
                }
            }
            Action::Accept { newest } => drop(consumer.settle(newest, Outcome::Accepted)),
            Action::Reject => drop(consumer.settle(false, Outcome::Rejected)),
            Action::Release => bridge.hand_back(consumer.settle(false, Outcome::Released)),
            Action::Pause => consumer.set_window(0),
            Action::Resume { wide } => consumer.resume(wide),
            Action::Drain => drop(consumer.receiver.drain()),
            Action::LoseUpstream => {
                producer.disconnect();
                relay.upstream_disconnected_with(|release| bridge.release(release));
            }
            Action::LoseDownstream => {
                consumer.disconnect();
                relay.downstream_disconnected();
            }
            Action::Filter(verdict) => self.filter(verdict),
            Action::Command(command) => self.command(command),
        }
        self.flush();
        let (counts, kept) = (self.relay.counts(), &self.bridge.kept);
        assert_eq!(self.relay.held(), kept.len());
        assert_eq!(
            counts.waiting + counts.in_flight + counts.parked,
            kept.len()
        );
        assert!(
            kept.len() + counts.withheld <= self.bound as usize,
            "the relay is over its bound"
        );
    }

    /// From any state, a consumer that resumes and accepts everything gets every message, and in
    /// each round as many as both windows allow. A relay that is shutting down ends instead.
    pub fn finish(mut self) {
        self.apply(Action::Resume { wide: true });
        self.apply(Action::Command(Command::Resume));
        self.apply(Action::Command(Command::Widen));
        for _ in 0..600 {
            while !self.consumer.working.is_empty() {
                self.apply(Action::Accept { newest: false });
            }
            until_still(&mut self, Self::carry);
            assert!(
                !self.consumer.receiver.is_draining(),
                "a drain got no answer"
            );
            if self.relay.is_shut_down() {
                assert_eq!(self.relay.waits_for(), Wait::Nothing);
                let is_clean = self.relay.counts().withheld == 0 || self.bridge.has_abandoned;
                return assert!(is_clean, "a clean stop left acknowledgements unsent");
            }
            let left = self.producer.left();
            if left == 0 {
                return assert_eq!(self.relay.held(), 0);
            }
            // A finished message keeps its place while MQTT's order holds its acknowledgement back.
            let outcomes = || self.consumer.outcomes.union(&self.bridge.outcomes);
            let is_finished = |message: &&Message| outcomes().any(|(done, _)| done == *message);
            let finished = self
                .producer
                .unacknowledged
                .values()
                .filter(is_finished)
                .count();
            let room = match self.bridge.is_stopping {
                true => 1,
                false => left.min(self.bound as usize) - finished,
            };
            let room = room.clamp(1, self.consumer.window as usize);
            assert!(
                self.consumer.working.len() >= room,
                "stalled with room: {self:?}"
            );
        }
        panic!("the backlog never ends");
    }

    fn carry(&mut self) {
        for action in [
            Action::Produce,
            Action::ReachRelayFromProducer,
            Action::ReachConsumer,
            Action::ReachRelayFromConsumer,
            Action::ReachProducer,
            Action::Command(Command::Unpark),
        ] {
            self.apply(action);
        }
    }

    /// Everyone sends what is due.
    fn flush(&mut self) {
        self.producer.flush();
        self.consumer.flush();
        loop {
            if let Some(frame) = self.relay.upstream_due() {
                self.relay.sent_upstream(&frame).unwrap();
                self.producer.post(frame);
            } else if let Some((frame, token)) = self.relay.downstream_due() {
                self.relay
                    .sent_downstream(&frame, |_| panic!("released before it was settled"))
                    .unwrap();
                let message = token.map(message_of);
                assert!(message.is_none_or(|message| self.bridge.kept.contains(&message)));
                self.consumer.from_relay.push_back((frame, message));
            } else {
                return;
            }
        }
    }

    /// Gives the message that the relay took, if any.
    fn reach_relay_from_producer(&mut self) -> Option<Message> {
        let (frame, message) = self.producer.to_relay.pop_front()?;
        let token = Token(message.map_or(u64::MAX, u64::from));
        let expected = match message {
            None => Admission::NoMessage,
            Some(_) if self.bridge.is_stopping => Admission::Dropped,
            Some(_) => Admission::Held,
        };
        assert_eq!(self.relay.on_upstream(&frame, token).unwrap(), expected);
        let message = message.filter(|_| expected == Admission::Held)?;
        assert!(self.bridge.kept.insert(message));
        Some(message)
    }

    fn filter(&mut self, verdict: Verdict) {
        let Some(message) = self.reach_relay_from_producer() else {
            return;
        };
        let token = Token(message.into());
        let outcome = match verdict {
            Verdict::Accept => Outcome::Accepted,
            Verdict::Reject => Outcome::Rejected,
            Verdict::Release => Outcome::Released,
            Verdict::Park => return self.relay.park(token).unwrap(),
        };
        if verdict == Verdict::Release {
            self.bridge.hand_back(Some(message));
        } else {
            self.bridge
                .outcomes
                .insert((message, verdict == Verdict::Accept));
        }
        match self.relay.finish(token, outcome).unwrap() {
            Some(release) => self.bridge.release(release),
            None => assert_eq!(verdict, Verdict::Release),
        }
    }

    fn command(&mut self, command: Command) {
        let Self { relay, bridge, .. } = self;
        match command {
            Command::Narrow => drop(relay.set_window(Window::room_for(1))),
            Command::Widen => drop(relay.set_window(Window::Unlimited)),
            Command::Pause => relay.pause(),
            Command::Resume => relay.resume(),
            Command::Unpark => {
                let latest = relay.parked().next();
                latest
                    .into_iter()
                    .for_each(|token| relay.unpark(token).unwrap());
            }
            Command::ReleaseWithheld => relay.release_withheld(),
            Command::ShutDown => {
                bridge.is_stopping = true;
                relay.shut_down();
            }
            Command::Abandon => {
                (bridge.is_stopping, bridge.has_abandoned) = (true, true);
                relay.abandon_unsent(|release| bridge.release(release));
            }
        }
    }
}

fn message_of(token: Token) -> Message {
    token.0.try_into().unwrap()
}

fn run<U: Leg, D: Leg>(input: &mut Unstructured) -> arbitrary::Result<()> {
    let ends = [Exhausted::Reject, Exhausted::Discard, Exhausted::Park];
    let cap = (input.int_in_range(1..=2)?, *input.choose(&ends)?);
    let mut world = World::<U, D>::new(
        input.int_in_range(0..=24)?,
        input.int_in_range(1..=4)?,
        input.int_in_range(1..=4)?,
        input.arbitrary::<bool>()?.then_some(cap),
    );
    while !input.is_empty() {
        // Losses and stops are made rare, or few runs would get past their handshakes.
        match input.arbitrary()? {
            Action::LoseUpstream | Action::LoseDownstream | Action::Pause
                if input.ratio(7, 8)? => {}
            Action::Command(Command::ShutDown | Command::Abandon) if input.ratio(39, 40)? => {}
            action => world.apply(action),
        }
    }
    world.finish();
    Ok(())
}

pub type Property = fn(&mut Unstructured) -> arbitrary::Result<()>;

/// One run for each of the nine pairs of protocols.
pub const PAIRS: [Property; 9] = [
    run::<Amqp10, Amqp10>,
    run::<Amqp10, Mqtt5>,
    run::<Amqp10, Amqp091>,
    run::<Mqtt5, Amqp10>,
    run::<Mqtt5, Mqtt5>,
    run::<Mqtt5, Amqp091>,
    run::<Amqp091, Amqp10>,
    run::<Amqp091, Mqtt5>,
    run::<Amqp091, Amqp091>,
];
