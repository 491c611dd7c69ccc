//! What an AMQP 1.0 sender is put through.

use alloc::{vec, vec::Vec};

use super::Flow;
use super::sender::*;
use crate::scenario::script::{Fact, Script};

const TRANSFERS: Fact<Seen> = Seen::TRANSFERS.of(0);
const FLOWS: Fact<Seen> = Seen::FLOWS.of(0);
const DELIVERY_COUNT: Fact<Seen> = Seen::DELIVERY_COUNT.of(0);
const LINK_CREDIT: Fact<Seen> = Seen::LINK_CREDIT.of(0);

/// A session window that no scenario fills.
const WIDE: u32 = 1000;
const NEAR_WRAP: u32 = u32::MAX - 1;

/// A session whose counters start at 0, and a link with `messages` waiting.
fn open(window: u32, messages: u32) -> [Action; 3] {
    [on_begin(window, 0), on_attach(0, 0), queue(0, messages, 1)]
}

fn window(next_incoming_id: u32, incoming_window: u32) -> Flow {
    Flow {
        next_incoming_id: Some(next_incoming_id),
        incoming_window,
        ..Flow::default()
    }
}

fn credit(session: Flow, delivery_count: u32, link_credit: u32) -> Flow {
    Flow {
        handle: Some(0),
        delivery_count: Some(delivery_count),
        link_credit: Some(link_credit),
        ..session
    }
}

/// From a receiver that has had `count` messages of one frame each.
fn grant(count: u32, link_credit: u32) -> Flow {
    credit(window(count, WIDE), count, link_credit)
}

fn draining(flow: Flow) -> Flow {
    Flow {
        drain: true,
        ..flow
    }
}

pub fn scripts() -> Vec<Script<Seen>> {
    [links(), sessions(), drains()]
        .into_iter()
        .flatten()
        .collect()
}

fn links() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "zero-is-stop",
            "2.6.7",
            "Nothing goes before credit is granted, or on credit 0.",
        )
        .then_all(open(WIDE, 5))
        .must(TRANSFERS.equals(0))
        .then(on_flow(grant(0, 0)))
        .must(TRANSFERS.equals(0))
        .then(on_flow(grant(0, 2)))
        .opens(TRANSFERS, 2),
        Script::new(
            "flows-do-not-add-up",
            "2.6.7",
            "A flow sets a limit, so the same flow twice grants no more.",
        )
        .then_all([on_begin(WIDE, 0), on_attach(0, 0)])
        .then_all([on_flow(grant(0, 2)), on_flow(grant(0, 2))])
        .then(queue(0, 5, 1))
        .opens(TRANSFERS, 2),
        Script::new(
            "in-flight-counts-against-credit",
            "2.6.7",
            "Credit runs from the count in the flow, not from the sender's own.",
        )
        .then_all(open(WIDE, 6))
        .then(on_flow(grant(0, 10)))
        .opens(TRANSFERS, 6)
        .then(on_flow(grant(5, 10)))
        .then(queue(0, 20, 1))
        .opens(TRANSFERS, 9),
        Script::new(
            "negative-credit-is-stop",
            "2.6.7",
            "Credit that is lowered below what is in flight is none, not four billion.",
        )
        .then_all(open(WIDE, 7))
        .then(on_flow(grant(0, 10)))
        .opens(TRANSFERS, 7)
        .then(on_flow(grant(6, 0)))
        .then(queue(0, 5, 1))
        .must(TRANSFERS.equals(0)),
        Script::new(
            "largest-credit-is-not-negative",
            "2.6.7",
            "Every uint is a legal credit.",
        )
        .then_all(open(WIDE, 5))
        .then(on_flow(grant(0, u32::MAX)))
        .opens(TRANSFERS, 5),
        Script::new(
            "absent-count-is-the-initial-one",
            "2.6.7",
            "A flow with no delivery-count grants from the sender's initial one.",
        )
        .then_all([on_begin(WIDE, 0), on_attach(0, 100), queue(0, 20, 1)])
        .then(on_flow(Flow {
            delivery_count: None,
            ..grant(0, 3)
        }))
        .opens(TRANSFERS, 3)
        .then(on_flow(Flow {
            delivery_count: None,
            ..grant(0, 10)
        }))
        .opens(TRANSFERS, 7),
        Script::new(
            "delivery-count-wraps",
            "2.6.7",
            "Credit holds while delivery-count passes 2^32.",
        )
        .then_all([on_begin(WIDE, 0), on_attach(0, NEAR_WRAP), queue(0, 20, 1)])
        .then(on_flow(credit(window(0, WIDE), NEAR_WRAP, 4)))
        .opens(TRANSFERS, 4)
        .then(on_flow(credit(window(0, WIDE), NEAR_WRAP, 10)))
        .opens(TRANSFERS, 6),
        Script::new(
            "settlement-returns-no-credit",
            "2.6.7",
            "Only a flow gives credit.",
        )
        .then_all(open(WIDE, 5))
        .then(on_flow(grant(0, 2)))
        .opens(TRANSFERS, 2)
        .then(on_disposition(0, 1))
        .must(TRANSFERS.equals(0)),
        Script::new(
            "credit-counts-messages",
            "2.6.7",
            "A message takes one credit, however many frames it has.",
        )
        .then_all([on_begin(WIDE, 0), on_attach(0, 0), queue(0, 2, 3)])
        .then(on_flow(grant(0, 1)))
        .must(TRANSFERS.equals(3)),
        Script::new(
            "echo-is-answered",
            "2.7.4",
            "A flow with echo gets the link's state, without echo.",
        )
        .then_all(open(WIDE, 2))
        .then(on_flow(grant(0, 5)))
        .opens(TRANSFERS, 2)
        .then(on_flow(Flow {
            echo: true,
            ..grant(1, 0)
        }))
        .should(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(2))
        .must(LINK_CREDIT.equals(0))
        .should(Seen::ECHO.of(0).is(false)),
    ]
}

fn sessions() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "window-counts-frames",
            "2.5.6",
            "The session window stops a message between its frames.",
        )
        .then_all([on_begin(2, 0), on_attach(0, 0), queue(0, 1, 3)])
        .then(on_flow(credit(window(0, 2), 0, 5)))
        .opens(TRANSFERS, 2)
        .then(on_flow(window(2, 2)))
        .opens(TRANSFERS, 1),
        Script::new(
            "negative-window-is-shut",
            "2.5.6",
            "A window that is lowered below what is in flight is shut, not four billion wide.",
        )
        .then_all(open(WIDE, 10))
        .then(on_flow(grant(0, 100)))
        .opens(TRANSFERS, 10)
        .then(on_flow(window(7, 0)))
        .then(queue(0, 5, 1))
        .must(TRANSFERS.equals(0))
        .then(on_flow(window(7, 5)))
        .opens(TRANSFERS, 2),
        Script::new(
            "absent-id-is-the-initial-one",
            "2.5.6",
            "A flow with no next-incoming-id opens the window from the sender's first id.",
        )
        .then_all([on_begin(3, 100), on_attach(0, 0), queue(0, 20, 1)])
        .then(on_flow(Flow {
            next_incoming_id: None,
            delivery_count: None,
            ..credit(window(0, 3), 0, 50)
        }))
        .opens(TRANSFERS, 3)
        .then(on_flow(Flow {
            next_incoming_id: None,
            ..window(0, 10)
        }))
        .opens(TRANSFERS, 7),
        Script::new(
            "transfer-id-wraps",
            "2.5.6",
            "The session window holds while next-outgoing-id passes 2^32.",
        )
        .then_all([on_begin(4, NEAR_WRAP), on_attach(0, 0), queue(0, 20, 1)])
        .then(on_flow(credit(window(NEAR_WRAP, 4), 0, 50)))
        .opens(TRANSFERS, 4)
        .then(on_flow(window(1, 4)))
        .opens(TRANSFERS, 3),
        Script::new(
            "credit-is-kept-while-the-window-is-shut",
            "2.6.7",
            "A flow's link half counts even if its session half leaves the window shut.",
        )
        .report("https://github.com/Azure/amqpnetlite/issues/242")
        .then_all([
            on_begin(0, 0),
            on_attach(0, 0),
            on_attach(1, 0),
            queue(0, 2, 1),
            queue(1, 9, 1),
        ])
        .then(on_flow(credit(window(0, 2), 0, 5)))
        .opens(TRANSFERS, 2)
        .then(on_flow(Flow {
            handle: Some(1),
            ..credit(window(0, 2), 0, 5)
        }))
        .under("2.5.6")
        .must(Seen::TRANSFERS.of(1).equals(0))
        .under("2.6.7")
        .then(on_flow(window(2, WIDE)))
        .opens(Seen::TRANSFERS.of(1), 5),
        Script::new(
            "outgoing-window-is-announced",
            "2.5.6",
            "A sender announces an outgoing-window that covers what it sends.",
        )
        .report("https://github.com/apache/qpid-proton/pull/42")
        .then_all(open(WIDE, 2))
        .then(on_flow(grant(0, 2)))
        .opens(TRANSFERS, 2)
        .must(Seen::OUTGOING_LIMIT.at_least(2)),
    ]
}

fn drains() -> Vec<Script<Seen>> {
    vec![
        Script::new(
            "empty-drain-is-answered",
            "2.6.7",
            "A sender with nothing to send gives up the credit of a drain, and says so.",
        )
        .report("https://github.com/Azure/amqpnetlite/issues/488")
        .then_all([on_begin(WIDE, 0), on_attach(0, 0)])
        .then(on_flow(draining(grant(0, 1))))
        .should(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(1))
        .must(LINK_CREDIT.equals(0)),
        Script::new(
            "drained-credit-is-spent",
            "2.6.7",
            "A drain sends what there is and spends the rest, so the next grant starts after it.",
        )
        .report("https://github.com/apache/qpid-dispatch/pull/340")
        .then_all(open(WIDE, 3))
        .then(on_flow(draining(grant(0, 10))))
        .opens(TRANSFERS, 3)
        .should(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(10))
        .must(LINK_CREDIT.equals(0))
        .then(queue(0, 9, 1))
        .must(TRANSFERS.equals(0))
        .then(on_flow(credit(window(3, WIDE), 10, 5)))
        .opens(TRANSFERS, 5),
        Script::new(
            "drain-waits-for-the-window",
            "2.6.7",
            "A shut session window is not an empty queue, so it does not end a drain.",
        )
        .then_all(open(0, 2))
        .then(on_flow(draining(credit(window(0, 0), 0, 5))))
        .must(TRANSFERS.equals(0))
        .then(on_flow(window(0, WIDE)))
        .should(TRANSFERS.equals(2))
        .should(FLOWS.at_least(1))
        .must(DELIVERY_COUNT.equals(5)),
    ]
}
