//! Model checks on the real machines. Run them with `--release`.

mod explore;
mod faults;
mod pair;
#[expect(dead_code, reason = "its random runs are for other tests")]
#[path = "../../../../tests/it/properties/relay.rs"]
mod relay;

use std::io::{Write, stderr};

use explore::{Subject, explore};
use faults::{
    AckIsLost, AcksEverything, CreditIsOneOver, CreditIsOneShort, LimitIsDropped, PrefetchIsZero,
};
use pair::Pair;
use relay::legs::{Amqp10, Amqp091, Leg, Mqtt5};
use relay::{Action, World};

/// Four messages take the AMQP 1.0 counters across the wrap, and reuse each place of a window.
fn pair<L: Leg>() -> Result<usize, String> {
    explore([1, 2].map(|window| Pair::<L>::new(4, window)), 3)
}

fn relay<U: Leg, D: Leg>() -> Result<usize, String> {
    let sizes = [(1, 1), (1, 2), (2, 1), (2, 2)];
    explore(
        sizes.map(|(bound, window)| World::<U, D>::new(3, bound, window)),
        2,
    )
}

impl<U: Leg, D: Leg> Subject for World<U, D> {
    type Action = Action;

    const ROUTINE: &[Action] = &[
        Action::Produce,
        Action::ReachRelayFromProducer,
        Action::ReachProducer,
        Action::ReachConsumer,
        Action::ReachRelayFromConsumer,
        Action::Accept { newest: false },
        Action::Accept { newest: true },
    ];
    const UPSETS: &[Action] = &[
        Action::Reject,
        Action::Release,
        Action::Pause,
        Action::Resume { wide: false },
        Action::Resume { wide: true },
        Action::Drain,
        Action::LoseUpstream,
        Action::LoseDownstream,
    ];

    fn take(&mut self, action: Action) {
        self.apply(action);
    }

    fn at_rest(&self) {
        self.clone().finish();
    }
}

macro_rules! holds {
    ($($name:ident: $check:expr,)*) => {$(
        #[test]
        fn $name() {
            match $check() {
                // Unlike `eprintln!`, this is shown when the test passes.
                Ok(states) => writeln!(stderr(), "{}: {states} states", stringify!($name)).unwrap(),
                Err(trace) => panic!("{trace}"),
            }
        }
    )*};
}

holds! {
    pair_amqp10: pair::<Amqp10>,
    pair_mqtt5: pair::<Mqtt5>,
    pair_amqp091: pair::<Amqp091>,
    relay_amqp10_to_amqp10: relay::<Amqp10, Amqp10>,
    relay_amqp10_to_mqtt5: relay::<Amqp10, Mqtt5>,
    relay_amqp10_to_amqp091: relay::<Amqp10, Amqp091>,
    relay_mqtt5_to_amqp10: relay::<Mqtt5, Amqp10>,
    relay_mqtt5_to_mqtt5: relay::<Mqtt5, Mqtt5>,
    relay_mqtt5_to_amqp091: relay::<Mqtt5, Amqp091>,
    relay_amqp091_to_amqp10: relay::<Amqp091, Amqp10>,
    relay_amqp091_to_mqtt5: relay::<Amqp091, Mqtt5>,
    relay_amqp091_to_amqp091: relay::<Amqp091, Amqp091>,
}

#[test]
fn each_planted_fault_breaks_the_promise_that_it_should() {
    let cases = [
        (pair::<CreditIsOneOver>(), "beyond the window"),
        (pair::<LimitIsDropped>(), "beyond the window"),
        (pair::<PrefetchIsZero>(), "beyond the window"),
        (pair::<CreditIsOneShort>(), "stalled"),
        (pair::<AcksEverything>(), "disagree"),
        (relay::<PrefetchIsZero, Mqtt5>(), "Overrun"),
        (relay::<Mqtt5, AckIsLost>(), "stalled"),
        (
            relay::<Amqp10, AcksEverything>(),
            "acknowledged upstream and lost",
        ),
    ];
    for (result, reason) in cases {
        assert!(
            result.as_ref().is_err_and(|trace| trace.contains(reason)),
            "{reason}: {result:?}"
        );
    }
}
