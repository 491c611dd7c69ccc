//! A producer, a relay and a consumer over four delayed queues, with a plain record of every message.
//!
//! Whatever the order of [`Action`]s, the relay stays within its bound, nobody sees a violation,
//! the producer hears only outcomes that the consumer gave, and nothing stalls.

#[path = "legs.rs"]
pub mod legs;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU32;

use arbitrary::{Arbitrary, Unstructured};
use flow_conformance::Window;
use flow_conformance::relay::{Admission, Config, Overrun, Relay, Token, Unwindowed};
use flow_conformance::window::{
    Delivery, DeliveryId, Endpoint, Event, Outcome, Receiver, Sender, SettleError,
};

use legs::{Amqp10, Amqp091, Leg, Mqtt5, Slots};

type Message = u8;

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
    /// Opens the consumer's window: to 1 or 2 where credit can resize it, and otherwise as it began.
    Resume {
        wide: bool,
    },
    Drain,
    LoseUpstream,
    LoseDownstream,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Wire<F> {
    forward: VecDeque<(F, Option<Message>)>,
    back: VecDeque<F>,
}

impl<F> Wire<F> {
    fn new() -> Self {
        Self {
            forward: VecDeque::new(),
            back: VecDeque::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World<U: Leg, D: Leg> {
    backlog: VecDeque<Message>,
    producer: U::Sender,
    unacknowledged: BTreeMap<DeliveryId, Message>,
    upstream: Wire<U::Frame>,
    relay: Relay<U::Receiver, D::Sender, Slots>,
    bound: u32,
    /// What the bridge keeps for the relay. A message's number is its token.
    kept: BTreeSet<Message>,
    downstream: Wire<D::Frame>,
    consumer: D::Receiver,
    first_window: u32,
    window: u32,
    working: VecDeque<(DeliveryId, Message)>,
    /// The final outcomes that the consumer has given: true for accepted.
    outcomes: BTreeSet<(Message, bool)>,
}

impl<U: Leg, D: Leg> World<U, D> {
    /// `bound` is the relay's window and `window` the consumer's, each from 1 to 4.
    pub fn new(messages: Message, bound: u32, window: u32) -> Self {
        let ((producer, inlet), (outlet, mut consumer)) = (U::ends(), D::ends());
        let config = Config::new(
            NonZeroU32::new(bound).unwrap(),
            Unwindowed::Drop,
            Overrun::Close,
        );
        consumer.set_window(Window::room_for(window));
        let mut world = Self {
            backlog: (0..messages).collect(),
            producer,
            unacknowledged: BTreeMap::new(),
            upstream: Wire::new(),
            relay: Relay::new(inlet, outlet, config).unwrap(),
            bound,
            kept: BTreeSet::new(),
            downstream: Wire::new(),
            consumer,
            first_window: window,
            window,
            working: VecDeque::new(),
            outcomes: BTreeSet::new(),
        };
        world.flush();
        world
    }

    /// Takes one action, and panics if a promise breaks.
    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Produce => self.produce(),
            Action::ReachRelayFromProducer => self.reach_relay_from_producer(),
            Action::ReachProducer => self.reach_producer(),
            Action::ReachConsumer => self.reach_consumer(),
            Action::ReachRelayFromConsumer => self.reach_relay_from_consumer(),
            Action::Accept { newest } => self.settle(newest, Outcome::Accepted),
            Action::Reject => self.settle(false, Outcome::Rejected),
            Action::Release => self.settle(false, Outcome::Released),
            Action::Pause => self.set_window(0),
            Action::Resume { wide } if D::Receiver::GRANTS_CREDIT => {
                self.set_window(1 + u32::from(wide));
            }
            Action::Resume { .. } => self.set_window(self.first_window),
            Action::Drain => drop(self.consumer.drain()),
            Action::LoseUpstream => self.lose_upstream(),
            Action::LoseDownstream => {
                self.downstream = Wire::new();
                self.working.clear();
                self.consumer.disconnected();
                self.relay.downstream_disconnected();
            }
        }
        self.flush();
        assert_eq!(self.relay.held(), self.kept.len());
        assert!(
            self.kept.len() <= self.bound as usize,
            "the relay is over its bound"
        );
    }

    /// From any state, a consumer that resumes and accepts everything gets every message, and in
    /// each round as many as both windows allow.
    pub fn finish(mut self) {
        self.apply(Action::Resume { wide: true });
        for _ in 0..600 {
            while !self.working.is_empty() {
                self.apply(Action::Accept { newest: false });
            }
            self.carry_all();
            assert!(!self.consumer.is_draining(), "a drain got no answer");
            let left = self.backlog.len() + self.unacknowledged.len();
            if left == 0 {
                return assert_eq!(self.relay.held(), 0);
            }
            // A finished message keeps its place while MQTT's order holds its acknowledgement back.
            let is_finished =
                |message: &&Message| self.outcomes.iter().any(|(done, _)| done == *message);
            let finished = self.unacknowledged.values().filter(is_finished).count();
            let room = (left.min(self.bound as usize) - finished).clamp(1, self.window as usize);
            assert!(self.working.len() >= room, "stalled with room: {self:?}");
        }
        panic!("the backlog never ends");
    }

    fn carry_all(&mut self) {
        use Action::*;
        for _ in 0..1000 {
            let before = self.clone();
            for action in [
                Produce,
                ReachRelayFromProducer,
                ReachConsumer,
                ReachRelayFromConsumer,
                ReachProducer,
            ] {
                self.apply(action);
            }
            if *self == before {
                return;
            }
        }
        panic!("frames never stop");
    }

    /// Everyone sends what is due.
    fn flush(&mut self) {
        if self.backlog.is_empty() {
            self.producer.finish_drain();
        }
        while let Some(frame) = self.producer.poll_frame() {
            self.upstream.forward.push_back((frame, None));
        }
        while let Some(frame) = self.consumer.poll_frame() {
            self.downstream.back.push_back(D::carry_back(frame));
        }
        loop {
            if let Some(frame) = self.relay.upstream_due() {
                self.relay.sent_upstream(&frame).unwrap();
                self.upstream.back.push_back(U::carry_back(frame));
            } else if let Some((frame, token)) = self.relay.downstream_due() {
                self.relay
                    .sent_downstream(&frame, |_| panic!("released before it was settled"))
                    .unwrap();
                let message = token.map(message_of);
                assert!(message.is_none_or(|message| self.kept.contains(&message)));
                self.downstream.forward.push_back((frame, message));
            } else {
                return;
            }
        }
    }

    fn produce(&mut self) {
        let Some(&message) = self.backlog.front() else {
            return;
        };
        if let Some((Delivery::Unsettled(id), frame)) = self.producer.send() {
            self.backlog.pop_front();
            assert_eq!(self.unacknowledged.insert(id, message), None);
            self.upstream.forward.push_back((frame, Some(message)));
        }
    }

    fn reach_relay_from_producer(&mut self) {
        let Some((frame, message)) = self.upstream.forward.pop_front() else {
            return;
        };
        let token = Token(message.map_or(u64::MAX, u64::from));
        let expected = message.map_or(Admission::NoMessage, |_| Admission::Held);
        assert_eq!(self.relay.on_upstream(&frame, token).unwrap(), expected);
        assert!(message.is_none_or(|message| self.kept.insert(message)));
    }

    fn reach_producer(&mut self) {
        let Some(frame) = self.upstream.back.pop_front() else {
            return;
        };
        let settled = |id, outcome| {
            let message = self.unacknowledged.remove(&id).unwrap();
            if outcome == Outcome::Released {
                self.backlog.push_front(message);
            } else {
                let claim = (message, outcome == Outcome::Accepted);
                assert!(
                    self.outcomes.contains(&claim),
                    "acknowledged upstream and lost"
                );
            }
        };
        self.producer.on_frame(&frame, settled).unwrap();
    }

    fn reach_consumer(&mut self) {
        let Some((frame, message)) = self.downstream.forward.pop_front() else {
            return;
        };
        match (self.consumer.on_frame(&frame).unwrap(), message) {
            (Some(Event::Arrived(Delivery::Unsettled(id))), Some(message)) => {
                self.working.push_back((id, message));
            }
            (None | Some(Event::Dry), None) => {}
            other => panic!("{other:?}"),
        }
    }

    fn reach_relay_from_consumer(&mut self) {
        let Some(frame) = self.downstream.back.pop_front() else {
            return;
        };
        let release = |token| assert!(self.kept.remove(&message_of(token)));
        self.relay.on_downstream(&frame, release).unwrap();
    }

    fn settle(&mut self, newest: bool, outcome: Outcome) {
        let index = if newest {
            self.working.len().saturating_sub(1)
        } else {
            0
        };
        let Some(&(id, message)) = self.working.get(index) else {
            return;
        };
        match self.consumer.settle(id, outcome) {
            Err(SettleError::CannotRelease) => return,
            result => result.unwrap(),
        }
        self.working.remove(index);
        if outcome != Outcome::Released {
            self.outcomes
                .insert((message, outcome == Outcome::Accepted));
        }
    }

    fn set_window(&mut self, window: u32) {
        self.window = window;
        self.consumer.set_window(Window::room_for(window));
    }

    fn lose_upstream(&mut self) {
        self.upstream = Wire::new();
        self.producer.disconnected();
        self.backlog
            .extend(std::mem::take(&mut self.unacknowledged).into_values());
        self.relay
            .upstream_disconnected(|token| assert!(self.kept.remove(&message_of(token))));
    }
}

fn message_of(token: Token) -> Message {
    token.0.try_into().unwrap()
}

fn run<U: Leg, D: Leg>(input: &mut Unstructured) -> arbitrary::Result<()> {
    let mut world = World::<U, D>::new(
        input.int_in_range(0..=24)?,
        input.int_in_range(1..=4)?,
        input.int_in_range(1..=4)?,
    );
    while !input.is_empty() {
        // Losses are made rare, or few runs would get past their handshakes.
        match input.arbitrary()? {
            Action::LoseUpstream | Action::LoseDownstream | Action::Pause
                if input.ratio(7, 8)? => {}
            action => world.apply(action),
        }
    }
    world.finish();
    Ok(())
}

/// One run for each of the nine pairs of protocols.
pub const PAIRS: [fn(&mut Unstructured) -> arbitrary::Result<()>; 9] = [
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
