//! What an AMQP 1.0 receiver is put through.
//!
//! When to grant is the receiver's choice. So a policy check comes before any transfer that needs
//! the grant, and counters are tested on windows of 1, which every policy refills alike.

use alloc::{vec, vec::Vec};

use super::receiver::*;
use super::{Flow, Transfer};
use crate::scenario::Value;
use crate::scenario::script::{self, Fact, closed, code};

type Script = script::Script<Seen>;

const FLOWS: Fact<Seen> = Seen::FLOWS.of(0);
const FLOWS_SO_FAR: Fact<Seen> = Seen::FLOWS_SO_FAR.of(0);
const DELIVERY_COUNT: Fact<Seen> = Seen::DELIVERY_COUNT.of(0);
const DELIVERY_LIMIT: Fact<Seen> = Seen::DELIVERY_LIMIT.of(0);
const NEXT_INCOMING_ID: Fact<Seen> = Seen::NEXT_INCOMING_ID;
const INCOMING_LIMIT: Fact<Seen> = Seen::INCOMING_LIMIT;

/// A window that no scenario fills.
const WIDE: u32 = 1000;

impl Script {
    /// A wide session and one link, with counters that start at 0 and the whole window granted.
    fn open(self, window: u32) -> Self {
        self.then_all([
            begin(WIDE),
            on_begin(0, WIDE),
            attach(0, window),
            on_attach(0, 0),
        ])
        .policy(DELIVERY_LIMIT.equals(window.into()))
    }

    /// A session with this window, and one wide link.
    fn open_session(self, window: u32, peer: Action) -> Self {
        self.then_all([begin(window), peer, attach(0, WIDE), on_attach(0, 0)])
            .policy(DELIVERY_LIMIT.at_least(100))
    }

    /// Messages arrive one at a time, and the session window has room for another after each.
    fn trickle(self, messages: u32) -> Self {
        (0..messages).fold(self, |script, id| {
            let room = INCOMING_LIMIT.at_least(u64::from(id).saturating_add(2));
            script
                .then(arrive(id, id))
                .policy(closed(false))
                .policy(room)
        })
    }
}

fn arrive(first: u32, last: u32) -> Action {
    on_transfers(whole(0, first), last)
}

/// The sender's state, after it has sent this many frames.
fn state(frames: u32, delivery_count: u32, link_credit: u32) -> Flow {
    Flow {
        next_incoming_id: Some(0),
        next_outgoing_id: frames,
        outgoing_window: WIDE,
        handle: Some(0),
        delivery_count: Some(delivery_count),
        link_credit: Some(link_credit),
        ..Flow::default()
    }
}

pub fn scripts() -> Vec<Script> {
    [counters(), grants(), sessions()]
        .into_iter()
        .flatten()
        .collect()
}

fn counters() -> Vec<Script> {
    vec![
        Script::new(
            "early-flow-has-no-counters",
            "2.7.4",
            "A flow leaves out each counter until the peer has given its start.",
        )
        .report("https://github.com/Azure/amqpnetlite/issues/575")
        .then_all([begin(WIDE), attach(0, 10)])
        .must(NEXT_INCOMING_ID.is(Value::Absent))
        .must(DELIVERY_COUNT.is(Value::Absent))
        .then(on_begin(u32::MAX - 3, WIDE))
        .must(DELIVERY_COUNT.is(Value::Absent)),
        Script::new(
            "count-starts-where-the-sender-says",
            "2.6.7",
            "Credit is granted from the sender's initial-delivery-count.",
        )
        .report("https://github.com/rabbitmq/rabbitmq-amqp1.0/pull/10")
        .then_all([
            begin(WIDE),
            on_begin(0, WIDE),
            attach(0, 100),
            on_attach(0, 1000),
        ])
        .policy(FLOWS_SO_FAR.at_least(1))
        .must(DELIVERY_LIMIT.at_least(1000))
        .policy(DELIVERY_LIMIT.equals(1100)),
        Script::new(
            "delivery-count-wraps",
            "2.6.7",
            "delivery-count goes from 4294967295 to 0.",
        )
        .then_all([
            begin(WIDE),
            on_begin(0, WIDE),
            attach(0, 1),
            on_attach(0, u32::MAX),
        ])
        .policy(Seen::LINK_CREDIT.of(0).equals(1))
        .then_all([arrive(0, 0), settle(0, 0, 0)])
        .policy(FLOWS_SO_FAR.at_least(2))
        .must(DELIVERY_COUNT.equals(0)),
        Script::new(
            "credit-counts-messages",
            "2.6.7",
            "A message counts once, however many frames it has.",
        )
        .open(1)
        .then_all([true, true, false].map(|more| {
            on_transfers(
                Transfer {
                    more,
                    ..whole(0, 0)
                },
                0,
            )
        }))
        .then(settle(0, 0, 0))
        .policy(FLOWS_SO_FAR.at_least(2))
        .must(DELIVERY_COUNT.equals(1)),
        Script::new(
            "presettled-takes-credit",
            "2.6.7",
            "A message that comes settled counts like any other.",
        )
        .open(1)
        .then(on_transfers(
            Transfer {
                settled: true,
                ..whole(0, 0)
            },
            0,
        ))
        .then(on_flow(Flow {
            echo: true,
            ..state(1, 1, 0)
        }))
        .policy(FLOWS_SO_FAR.at_least(2))
        .must(DELIVERY_COUNT.equals(1))
        .policy(DELIVERY_LIMIT.equals(2)),
        Script::new(
            "sender-does-not-set-credit",
            "2.6.7",
            "The credit in a sender's flow may predate the grant, and does not replace it.",
        )
        .open(10)
        .then(on_flow(state(0, 0, 0)))
        .policy(DELIVERY_LIMIT.equals(10))
        .then(arrive(0, 9)),
        Script::new(
            "drained-credit-is-written-off",
            "2.6.7",
            "After a drain the next grant starts from the sender's new count.",
        )
        .report("https://github.com/apache/qpid-dispatch/pull/340")
        .open(10)
        .then_all([arrive(0, 2), drain(0)])
        .policy(Seen::DRAIN.of(0).is(true))
        .policy(DELIVERY_LIMIT.equals(10))
        .then_all([
            on_flow(Flow {
                drain: true,
                ..state(3, 10, 0)
            }),
            settle(0, 0, 2),
            set_window(0, 5),
        ])
        .policy(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(10))
        .policy(DELIVERY_LIMIT.equals(15)),
        Script::new(
            "echo-is-answered",
            "2.7.4",
            "A flow with echo gets the link's state, without echo.",
        )
        .open(10)
        .then(arrive(0, 1))
        .then(on_flow(Flow {
            echo: true,
            ..state(2, 2, 8)
        }))
        .should(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(2))
        .should(Seen::ECHO.of(0).is(false)),
    ]
}

fn grants() -> Vec<Script> {
    vec![
        Script::new("window-bounds-unsettled", "2.6.7", "Credit comes back when a message is settled, not when it arrives.")
            .report("https://github.com/Azure/amqpnetlite/issues/270")
            .open(100)
            .then(arrive(0, 99)).policy(DELIVERY_LIMIT.at_most(100)),
        Script::new("count-and-credit-are-of-one-moment", "2.6.7", "A grant allows for the messages that have arrived and that the application has not seen.")
            .report("https://github.com/Azure/amqpnetlite/issues/315")
            .open(10)
            .then_all([arrive(0, 9), settle(0, 0, 1)]).policy(DELIVERY_LIMIT.at_most(12))
            .then(settle(0, 2, 9)).policy(DELIVERY_LIMIT.at_most(20)).policy(DELIVERY_LIMIT.at_least(11)),
        Script::new("refill-comes-by-the-last-message", "2.6.7", "A sender stops at credit 0, so a refill cannot wait for another message.")
            .report("https://github.com/Azure/azure-uamqp-c/pull/465")
            .open(2)
            .then_all([arrive(0, 1), settle(0, 0, 1)]).policy(DELIVERY_LIMIT.at_least(3)),
        Script::new("resizing-loses-no-credit", "2.6.7", "With nothing unsettled, a resized window is granted whole.")
            .report("https://github.com/Azure/amqpnetlite/issues/326")
            .open(200)
            .then_all([arrive(0, 98), settle(0, 0, 98), set_window(0, 202)])
            .policy(DELIVERY_LIMIT.equals(301))
            .then_all([arrive(99, 198), settle(0, 99, 198), set_window(0, 204)])
            .policy(DELIVERY_LIMIT.equals(403)),
        Script::new("zero-is-not-unset", "2.6.7", "A window of 0 grants nothing, and is not replaced by a default.")
            .report("https://github.com/Particular/NServiceBus.Transport.AzureServiceBus/issues/63")
            .open(0)
            .then(set_window(0, 1)).policy(DELIVERY_LIMIT.equals(1)),
        Script::new("lowered-credit-lets-in-flight-land", "2.6.7", "Messages that crossed a lower grant are accepted.")
            .open(10)
            .then(set_window(0, 0)).policy(DELIVERY_LIMIT.equals(0))
            .then(arrive(0, 2)).policy(closed(false)),
        Script::new("overrun-detaches", "2.6.7", "A message beyond every grant detaches the link.")
            .open(2)
            .then(arrive(0, 1)).policy(DELIVERY_LIMIT.equals(2))
            .then(arrive(2, 2)).policy(closed(true)).must(code("amqp:link:transfer-limit-exceeded")),
    ]
}

fn sessions() -> Vec<Script> {
    vec![
        Script::new(
            "session-refills-by-itself",
            "2.5.6",
            "The session window reopens even when no link needs a flow.",
        )
        .report("https://github.com/rabbitmq/rabbitmq-server/pull/13574")
        .open_session(4, on_begin(0, WIDE))
        .trickle(5),
        Script::new(
            "outgoing-window-does-not-underflow",
            "2.5.6",
            "A peer that outruns its own outgoing-window does not stop the refills.",
        )
        .report("https://github.com/Azure/go-amqp/pull/48")
        .open_session(2, on_begin(0, 2))
        .trickle(6),
        Script::new(
            "outgoing-window-is-not-copied",
            "2.5.6",
            "The peer's outgoing-window of 0 does not become our incoming-window.",
        )
        .report("https://github.com/apache/qpid-proton/pull/42")
        .open_session(4, on_begin(0, 0))
        .policy(INCOMING_LIMIT.at_least(1)),
        Script::new(
            "transfer-id-wraps",
            "2.5.6",
            "next-incoming-id goes from 4294967295 to 0.",
        )
        .report("https://github.com/minghuaw/fe2o3-amqp/pull/169")
        .open_session(1, on_begin(u32::MAX - 1, WIDE))
        .then(arrive(0, 0))
        .policy(INCOMING_LIMIT.equals(1 << 32))
        .then(arrive(1, 1))
        .then(on_truthful_flow(Flow {
            echo: true,
            ..state(0, 2, WIDE - 2)
        }))
        .under("2.7.4")
        .should(FLOWS.at_least(1))
        .under("2.5.6")
        .must(NEXT_INCOMING_ID.equals(0)),
        Script::new(
            "one-held-message-takes-one-slot",
            "2.5.6",
            "A message left unsettled on one link does not shut the window for the others.",
        )
        .report("https://github.com/amqp/rhea/issues/452")
        .open_session(8, on_begin(0, WIDE))
        .then_all([attach(1, WIDE), on_attach(1, 0)])
        .policy(Seen::DELIVERY_LIMIT.of(1).at_least(7))
        .then_all([arrive(0, 0), on_transfers(whole(1, 1), 7), settle(1, 1, 7)])
        .policy(INCOMING_LIMIT.at_least(9)),
        Script::new(
            "window-overrun-ends-the-session",
            "2.5.6",
            "A frame beyond the session window ends the session.",
        )
        .open_session(0, on_begin(0, WIDE))
        .policy(INCOMING_LIMIT.equals(0))
        .then(arrive(0, 0))
        .policy(closed(true))
        .under("2.8.17")
        .must(code("amqp:session:window-violation")),
        Script::new(
            "refusal-without-a-count-spares-the-session",
            "2.6.3",
            "A link refused by an attach with no initial-delivery-count leaves the others running.",
        )
        .edition(2)
        .open(1)
        .then_all([attach(1, 1), on_refusal(1)])
        .policy(closed(false))
        .then_all([arrive(0, 0), settle(0, 0, 0)])
        .policy(DELIVERY_LIMIT.equals(2)),
    ]
}
