//! What real brokers and clients do, legal or not, and how the machines take it.

use amqp10_flow::{Blocked, Condition, Misuse, Policy, SessionWindow, ViolationKind as Kind};

use crate::script::*;

/// RabbitMQ 4.1 starts just below the wrap.
const RABBIT_COUNT: u32 = 4_294_967_291;

/// The flows that RabbitMQ 4 sends after a drain of 10 or 0.
#[test]
fn our_sender_answers_a_drain_as_rabbitmq_4_does() {
    for (amount, queued, sent, available) in [
        (10, 3, 3, 0),
        (10, 0, 0, 0),
        (10, 10, 10, 0),
        (10, 40, 10, 30),
        (0, 40, 0, 40),
    ] {
        let mut sender = sender(RABBIT_COUNT);
        sender.set_available(queued);
        sender.on_flow(&drain(RABBIT_COUNT, amount)).unwrap();
        while sender.flow_due().is_none() {
            sender.deliver([sender.outstanding()]);
        }
        assert_eq!(sender.outstanding(), sent);
        assert_eq!(
            sender.flush(),
            Some(with_backlog(
                available,
                drain(RABBIT_COUNT.wrapping_add(amount), 0)
            ))
        );
    }
}

/// RabbitMQ 4 grants 170 again after each 85, and 400 frames after each 200.
#[test]
fn our_receiver_refills_as_rabbitmq_4_does() {
    let mut receiver = granting(Policy::OnArrival, 170);
    let refills: Vec<_> = (0..200)
        .filter_map(|id| {
            receiver.deliver([id]);
            receiver.flush()
        })
        .collect();
    assert_eq!(refills, [flow(85, 170), flow(170, 170)]);
}

/// rhea ignores the initial count, so against RabbitMQ 4.1 its flows are 5 ahead and get 15.
#[test]
fn a_count_that_is_ahead_is_applied_as_written() {
    let mut sender = sender(RABBIT_COUNT);
    let ahead = Kind::DeliveryCountAhead {
        reported: n(0),
        actual: n(RABBIT_COUNT),
    };
    for _ in 0..2 {
        assert_eq!(applied(sender.on_flow(&flow(0, 10))), ahead);
        assert_eq!(sender.allowance(), 15);
    }
}

/// RabbitMQ ends the session with this condition.
#[test]
fn an_id_that_is_ahead_is_a_window_violation() {
    let mut session = session(4_294_967_292, 10, 10);
    let violation = session.on_flow(&window(1, 10)).unwrap_err();
    assert_eq!(violation.code(), Condition::WindowViolation);
    assert_eq!(session.remote_incoming_window(), 15);
}

/// RabbitMQ 4 ends the session at 2^31, for credit and for the window.
#[test]
fn nothing_that_we_build_exceeds_what_rabbitmq_4_can_add() {
    let flow = consumer(Policy::OnArrival, u32::MAX, u32::MAX)
        .session()
        .flow();
    assert_eq!([flow.incoming_window, flow.outgoing_window], [MAX_GRANT; 2]);
    assert_eq!(
        granting(Policy::OnArrival, u32::MAX).state(),
        (0, MAX_GRANT)
    );
}

/// Under an alarm RabbitMQ 4 shuts the window, still grants 170, and tolerates late frames.
#[test]
fn a_memory_alarm_blocks_on_the_window() {
    let mut producer = producer(170, 400);
    producer.on_flow(&window(0, 0)).unwrap();
    assert_eq!(
        (producer.can_send(), producer.link().allowance()),
        (Err(Blocked::SessionWindow), 170)
    );

    let mut old = session(0, 400, 0);
    old.set_window(SessionWindow::frames(0));
    old.sent_flow(&old.flow()).unwrap();
    assert_eq!(old.on_transfer(), Ok(()));
    assert!(session(0, 0, 0).on_transfer().is_err());
}

/// RabbitMQ 3.10 leaves the count out of its first grant, which follows its `attach`.
#[test]
fn a_first_grant_without_a_count_is_usable() {
    let mut sender = sender(1000);
    assert_eq!(sender.on_flow(&flow(None, 65_536)), Ok(()));
    assert_eq!(sender.allowance(), 65_536);
}

/// RabbitMQ 3.10's quorum queues answer a drain of 10 with count 7, and then send their 3.
#[test]
fn a_drain_that_is_answered_before_its_transfers_still_ends() {
    let mut receiver = granting(Policy::OnDemand, 10);
    assert!(matches!(
        applied(receiver.on_flow(&drain(7, 0))),
        Kind::UnknownGrant { .. }
    ));
    receiver.deliver(0..3);
    assert_eq!((receiver.state(), receiver.is_draining()), ((10, 0), false));
}

/// RabbitMQ 3.10 answers a stop with no credit, and then sends all 30.
#[test]
fn deliveries_after_a_reported_stop_are_within_the_old_grant() {
    let mut receiver = granting(Policy::Manual, 30);
    receiver.pause();
    receiver.flush().unwrap();
    receiver.on_flow(&flow(0, 0)).unwrap();
    receiver.deliver(0..30);
    assert!(receiver.is_stopped());
}

/// RabbitMQ 3.10 reports credit 241 for a limit that is 15 behind its count.
#[test]
fn a_senders_invented_credit_is_not_adopted() {
    let mut receiver = granting(Policy::Manual, 15);
    receiver.deliver(0..15);
    assert!(matches!(
        applied(receiver.on_flow(&flow(15, 241))),
        Kind::UnknownGrant { .. }
    ));
    assert_eq!((receiver.state(), receiver.allowance()), ((15, 0), 0));
}

/// After an overrun Proton's credit goes below 0, and it sends that as 4294967295.
#[test]
fn our_credit_stays_at_zero_after_an_overrun() {
    let mut receiver = granting(Policy::OnSettlement, 1);
    receiver.deliver([0]);
    receiver.on_transfer(&whole(1)).unwrap_err();
    receiver.request_echo();
    assert_eq!(receiver.flush(), Some(echo(2, 0)));
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(2, u32::MAX))),
        Misuse::GrantTooLarge {
            credit: credit(u32::MAX)
        }
    );
}
