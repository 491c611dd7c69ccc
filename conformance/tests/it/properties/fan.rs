//! Two producers, a relay and two consumers. The first of each speaks protocol `A`, the second `B`.
//!
//! Whatever the order of [`Action`]s, no source exceeds its share, a producer hears only an outcome
//! that both consumers' outcomes bear out, and a source that is lost leaves the other running.

use std::collections::BTreeSet;

use arbitrary::{Arbitrary, Unstructured};
use flow_conformance::relay::{Admission, Config, Overrun, Relay, Release, Token, Unwindowed};
use flow_conformance::window::Either::{Left, Right};
use flow_conformance::window::{Destinations, Outcome, Quorum, Receiver, Sources};

use super::legs::{Amqp10, Amqp091, Leg, Mqtt5, Slots};
use super::peers::{Consumer, Message, Producer, until_still};

/// The second producer's messages start here.
const SECOND: Message = 100;

/// Each is taken by the first or the second producer or consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Arbitrary)]
pub enum Action {
    Produce,
    ReachRelayFromProducer,
    ReachProducer,
    ReachConsumer,
    ReachRelayFromConsumer,
    Accept,
    AcceptNewest,
    Reject,
    Release,
    Pause,
    Resume,
    Drain,
    LoseSource,
    LoseDestination,
    /// Its connections can be written to again.
    Reconnect,
}

type In<A, B> = Sources<(<A as Leg>::Receiver, <B as Leg>::Receiver)>;
type Out<A, B> = Destinations<(<A as Leg>::Sender, <B as Leg>::Sender), Slots>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fan<A: Leg, B: Leg> {
    producers: (Producer<A>, Producer<B>),
    relay: Relay<In<A, B>, Out<A, B>, Slots>,
    bound: usize,
    kept: BTreeSet<Message>,
    consumers: (Consumer<A>, Consumer<B>),
}

/// Runs the body on the first or the second of a pair, with `$side` to wrap its frames.
macro_rules! either {
    ($second:expr, $pair:expr, |$one:ident, $side:ident| $body:expr) => {
        if $second {
            let ($one, $side) = (&mut $pair.1, Right);
            $body
        } else {
            let ($one, $side) = (&mut $pair.0, Left);
            $body
        }
    };
    ($second:expr, $pair:expr, $($call:tt)*) => {
        if $second { $pair.1.$($call)* } else { $pair.0.$($call)* }
    };
}

impl<A: Leg, B: Leg> Fan<A, B> {
    /// `bound` is the relay's window, from 2 to 4.
    pub fn new(messages: [Message; 2], bound: u32, windows: [u32; 2]) -> Self {
        let sources = Sources::new((A::ends().1, B::ends().1));
        let destinations = Destinations::new((A::ends().0, B::ends().0), Quorum::All);
        let config = Config::new(bound.try_into().unwrap(), Unwindowed::Drop, Overrun::Close);
        let mut fan = Self {
            producers: (
                Producer::new(0..messages[0]),
                Producer::new(SECOND..SECOND + messages[1]),
            ),
            relay: Relay::new(sources, destinations, config).unwrap(),
            bound: bound as usize,
            kept: BTreeSet::new(),
            consumers: (Consumer::new(windows[0]), Consumer::new(windows[1])),
        };
        fan.flush();
        fan
    }

    /// Takes one action, and panics if a promise breaks.
    pub fn apply(&mut self, action: Action, second: bool) {
        let Self {
            producers,
            relay,
            kept,
            consumers,
            ..
        } = self;
        let leg = usize::from(second);
        let release = |release: Release| assert!(kept.remove(&release.token.0.try_into().unwrap()));
        match action {
            Action::Produce => either!(second, producers, produce()),
            Action::ReachRelayFromProducer => {
                let next = either!(second, producers, |producer, side| {
                    producer
                        .to_relay
                        .pop_front()
                        .map(|(frame, message)| (side(frame), message))
                });
                if let Some((frame, message)) = next {
                    let admission = relay.on_upstream(&frame, Token(message.map_or(0, u64::from)));
                    let expected = message.map_or(Admission::NoMessage, |_| Admission::Held);
                    assert_eq!(admission.unwrap(), expected);
                    assert!(message.is_none_or(|message| kept.insert(message)));
                }
            }
            Action::ReachProducer => {
                let outcomes = [&consumers.0.outcomes, &consumers.1.outcomes];
                let is_true = |message, is_accepted| {
                    let said = |claim| outcomes.map(|said| said.contains(&(message, claim)));
                    let (accepted, rejected) = (said(true), said(false));
                    let all_settled = (0..2).all(|leg| accepted[leg] || rejected[leg]);
                    all_settled
                        && if is_accepted {
                            accepted == [true; 2]
                        } else {
                            rejected != [false; 2]
                        }
                };
                either!(second, producers, receive(is_true));
            }
            Action::ReachConsumer => either!(second, consumers, receive()),
            Action::ReachRelayFromConsumer => {
                let next = either!(second, consumers, |consumer, side| consumer
                    .to_relay
                    .pop_front()
                    .map(side));
                if let Some(frame) = next {
                    relay.on_downstream_with(&frame, release).unwrap();
                }
            }
            Action::Accept => _ = either!(second, consumers, settle(false, Outcome::Accepted)),
            Action::AcceptNewest => {
                _ = either!(second, consumers, settle(true, Outcome::Accepted));
            }
            Action::Reject => _ = either!(second, consumers, settle(false, Outcome::Rejected)),
            Action::Release => _ = either!(second, consumers, settle(false, Outcome::Released)),
            Action::Pause => either!(second, consumers, set_window(0)),
            Action::Resume => either!(second, consumers, resume(true)),
            Action::Drain => _ = either!(second, consumers, receiver.drain()),
            Action::LoseSource => {
                either!(second, producers, disconnect());
                relay.source_disconnected(leg, release);
            }
            Action::LoseDestination => {
                either!(second, consumers, disconnect());
                relay.destination_disconnected(leg);
            }
            Action::Reconnect => {
                relay.set_source_writable(leg, true);
                relay.set_destination_writable(leg, true);
            }
        }
        self.flush();
        assert_eq!(self.relay.held(), self.kept.len());
        let held = [
            self.kept.range(..SECOND).count(),
            self.kept.range(SECOND..).count(),
        ];
        assert!(
            held[0] <= self.bound.div_ceil(2) && held[1] <= self.bound / 2,
            "a source is over its share"
        );
    }

    /// From any state, the second producer gets all its messages through while the first is silent.
    /// Then the first does.
    pub fn finish(mut self) {
        for second in [false, true] {
            self.relay.set_destination_writable(second.into(), true);
            self.apply(Action::Resume, second);
        }
        for second in [true, false] {
            self.apply(Action::Reconnect, second);
            until_still(&mut self, |fan| {
                use Action::*;
                for action in [Produce, ReachRelayFromProducer, ReachProducer] {
                    fan.apply(action, second);
                }
                for action in [ReachConsumer, Accept, ReachRelayFromConsumer] {
                    fan.apply(action, false);
                    fan.apply(action, true);
                }
            });
            assert_eq!(
                either!(second, self.producers, left()),
                0,
                "stalled with room: {self:?}"
            );
        }
        assert_eq!(self.relay.held(), 0);
        let is_draining =
            self.consumers.0.receiver.is_draining() || self.consumers.1.receiver.is_draining();
        assert!(!is_draining, "a drain got no answer");
    }

    /// Everyone sends what is due.
    fn flush(&mut self) {
        for second in [false, true] {
            either!(second, self.producers, flush());
            either!(second, self.consumers, flush());
        }
        loop {
            if let Some(frame) = self.relay.upstream_due() {
                self.relay.sent_upstream(&frame).unwrap();
                match frame {
                    Left(frame) => self.producers.0.post(frame),
                    Right(frame) => self.producers.1.post(frame),
                }
            } else if let Some((frame, token)) = self.relay.downstream_due() {
                let early = |_| panic!("released before it was settled");
                self.relay.sent_downstream(&frame, early).unwrap();
                let message = token.map(|token| token.0.try_into().unwrap());
                assert!(message.is_none_or(|message| self.kept.contains(&message)));
                match frame {
                    Left(frame) => self.consumers.0.from_relay.push_back((frame, message)),
                    Right(frame) => self.consumers.1.from_relay.push_back((frame, message)),
                }
            } else {
                return;
            }
        }
    }
}

fn run<A: Leg, B: Leg>(input: &mut Unstructured) -> arbitrary::Result<()> {
    let mut fan = Fan::<A, B>::new(
        [input.int_in_range(0..=12)?, input.int_in_range(0..=12)?],
        input.int_in_range(2..=4)?,
        [input.int_in_range(1..=4)?, input.int_in_range(1..=4)?],
    );
    while !input.is_empty() {
        match input.arbitrary()? {
            Action::LoseSource | Action::LoseDestination | Action::Pause
                if input.ratio(7, 8)? => {}
            action => fan.apply(action, input.arbitrary()?),
        }
    }
    fan.finish();
    Ok(())
}

/// Each protocol has a run as the first and as the second.
pub const FANS: [fn(&mut Unstructured) -> arbitrary::Result<()>; 3] = [
    run::<Amqp10, Mqtt5>,
    run::<Mqtt5, Amqp091>,
    run::<Amqp091, Amqp10>,
];
