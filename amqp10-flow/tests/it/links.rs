//! Link credit, drain and echo (sections 2.6.7 to 2.6.10 and 2.7.4).

use amqp10_flow::{
    Attach, Blocked, LinkFlow, Misuse, Policy, Receiver, Sender, ViolationKind as Kind,
};

use crate::script::*;

/// Section 2.6.7.
#[test]
fn nothing_is_sent_before_credit() {
    let mut sender = Sender::default();
    assert_eq!(sender.can_send(), Err(Blocked::NotAttached));
    sender.sent_attach(&sender_attach(20)).unwrap();
    assert_eq!(sender.can_send(), Err(Blocked::NotAttached));
    sender.on_attach(&receiver_attach()).unwrap();
    assert_eq!(
        refused(&sender, |s| s.sent_transfer(&whole(0))),
        Blocked::LinkCredit.into()
    );
    assert_eq!(
        (sender.state(), sender.available(), sender.is_draining()),
        ((20, 0), 0, false)
    );
    assert_eq!(sender.flow_due(), None);
}

/// Section 2.6.7: the receiver's count + credit - the sender's count, and never below 0.
#[test]
fn a_flow_sets_the_limit() {
    for (initial, sent, count, amount, left) in [
        (0, 0, 0, 10, 10),
        (0, 6, 5, 10, 9),
        (0, 7, 6, 0, 0),
        (0, 7, 0, 3, 0),
        (u32::MAX - 1, 4, u32::MAX - 1, 10, 6),
        (5, 0, 5, u32::MAX, u32::MAX),
        (5, 2, 5, 1 << 31, (1 << 31) - 2),
    ] {
        let mut sender = granted_sender(initial, 8);
        sender.deliver(0..sent);
        for _ in 0..2 {
            sender.on_flow(&flow(count, amount)).unwrap();
            assert_eq!(sender.state(), (initial.wrapping_add(sent), left));
        }
    }
}

/// Sections 2.6.7 and 2.7.4.
#[test]
fn a_flow_without_a_count_runs_from_the_initial_count() {
    let mut sender = sender(100);
    sender.on_flow(&flow(None, 10)).unwrap();
    sender.deliver(0..3);
    sender.on_flow(&flow(None, 10)).unwrap();
    assert_eq!(sender.state(), (103, 7));

    sender.on_flow(&flow(103, 1)).unwrap();
    assert_eq!(
        applied(sender.on_flow(&flow(None, 9))),
        Kind::MissingDeliveryCount
    );
    assert_eq!(sender.state(), (103, 6));
}

/// Section 2.7.4.
#[test]
fn credit_may_arrive_before_our_attach() {
    let mut sender = Sender::new();
    sender.on_attach(&receiver_attach()).unwrap();
    sender.on_flow(&flow(None, 10)).unwrap();
    assert_eq!(
        (sender.allowance(), sender.can_send()),
        (0, Err(Blocked::NotAttached))
    );
    sender.sent_attach(&sender_attach(1000)).unwrap();
    assert_eq!(sender.state(), (1000, 10));
}

/// Section 2.7.4. It leaves the same credit whether it is read before our `attach` or after.
#[test]
fn a_guessed_count_is_applied_as_written() {
    for (guess, initial, left) in [(1000, 1000, 10), (0, u32::MAX - 4, 15), (0, 1000, 0)] {
        let mut early = Sender::new();
        early.on_attach(&receiver_attach()).unwrap();
        let kind = applied(early.on_flow(&flow(guess, 10)));
        assert_eq!(kind, Kind::EarlyDeliveryCount { reported: n(guess) });
        let mut corrected = early.clone();
        early.sent_attach(&sender_attach(initial)).unwrap();
        assert_eq!(early.state(), (initial, left));

        corrected.on_flow(&flow(None, 3)).unwrap();
        corrected.sent_attach(&sender_attach(initial)).unwrap();
        assert_eq!(corrected.state(), (initial, 3));

        let mut late = sender(initial);
        late.on_flow(&flow(guess, 10)).ok();
        assert_eq!(late.state(), (initial, left));
    }
}

/// Section 2.7.4.
#[test]
fn a_receiver_states_a_count_exactly_when_it_has_one() {
    let mut receiver = Receiver::new(Policy::Manual, credit(10));
    assert_eq!(receiver.flow_due(), None);
    receiver.sent_attach(&receiver_attach()).unwrap();
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(0, 10))),
        Kind::EarlyDeliveryCount { reported: n(0) }.into()
    );
    assert_eq!(receiver.flush(), Some(flow(None, 10)));

    receiver.on_attach(&sender_attach(1000)).unwrap();
    assert_eq!((receiver.state(), receiver.flow_due()), ((1000, 10), None));
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(None, 10))),
        Kind::MissingDeliveryCount.into()
    );
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(1001, 10))),
        Kind::DeliveryCountAhead {
            reported: n(1001),
            actual: n(1000)
        }
        .into()
    );
}

/// Section 2.7.3.
#[test]
fn only_the_senders_attach_gives_the_count() {
    let countless = Attach {
        initial_delivery_count: None,
        ..sender_attach(0)
    };
    let mut receiver = Receiver::new(Policy::Manual, credit(0));
    assert_eq!(
        applied(receiver.on_attach(&countless)),
        Kind::MissingInitialCount
    );
    assert_eq!(
        refused(&Sender::new(), |s| s.sent_attach(&countless)),
        Kind::MissingInitialCount.into()
    );

    let mut sender = Sender::new();
    sender.sent_attach(&sender_attach(7)).unwrap();
    sender
        .on_attach(&Attach {
            initial_delivery_count: Some(n(99)),
            ..receiver_attach()
        })
        .unwrap();
    assert_eq!(sender.delivery_count(), n(7));
}

#[test]
fn a_flow_without_credit_leaves_the_limit() {
    let silent = LinkFlow {
        link_credit: None,
        ..flow(0, 0)
    };
    let mut sender = granted_sender(0, 10);
    sender.on_flow(&silent).unwrap();
    assert_eq!(sender.allowance(), 10);
    sender.sent_flow(&silent).unwrap();

    let mut receiver = granting(Policy::Manual, 10);
    receiver.sent_flow(&silent).unwrap();
    receiver.on_flow(&silent).unwrap();
    assert_eq!(
        (
            receiver.state(),
            receiver.allowance(),
            receiver.is_stopped()
        ),
        ((0, 10), 10, false)
    );
}

#[test]
fn no_grant_is_above_the_greatest_serial_sum() {
    let mut receiver = receiver(Policy::Manual, u32::MAX, 0);
    assert_eq!(receiver.flush(), Some(flow(0, MAX_GRANT)));
    receiver.request(credit(u32::MAX));
    assert_eq!(
        (receiver.window(), receiver.flow_due()),
        (credit(MAX_GRANT), None)
    );
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(0, 1 << 31))),
        Misuse::GrantTooLarge {
            credit: credit(1 << 31)
        }
    );
}

/// Section 2.6.7.
#[test]
fn a_delivery_beyond_the_credit_is_counted_and_reported() {
    let mut receiver = granting(Policy::Manual, 2);
    receiver.deliver(0..2);
    for id in [2, 3] {
        let overrun = receiver.on_transfer(&whole(id));
        assert_eq!(overrun.unwrap_err().part().unwrap().delivery().id(), n(id));
        assert_eq!(
            applied(overrun),
            Kind::CreditOverrun {
                delivery_count: n(id + 1),
                limit: n(2)
            }
        );
    }
    assert_eq!((receiver.state(), receiver.outstanding()), ((4, 0), 4));

    // A flow that grants nothing does not move the limit up to the count.
    receiver.sent_flow(&flow(4, 0)).unwrap();
    assert_eq!(
        applied(receiver.on_transfer(&whole(4))),
        Kind::CreditOverrun {
            delivery_count: n(5),
            limit: n(2)
        }
    );
}

/// Section 2.6.7: only the receiver decides credit and drain.
#[test]
fn a_senders_old_flow_takes_no_credit_away() {
    let mut receiver = granting(Policy::Manual, 3);
    receiver.request(credit(7));
    receiver.flush().unwrap();
    receiver.on_flow(&drain(0, 3)).unwrap();
    assert_eq!((receiver.state(), receiver.is_draining()), ((0, 10), false));
}

/// Section 2.6.7.
#[test]
fn a_senders_flow_must_match_a_grant() {
    for (count, amount) in [(0, 11), (0, 9), (11, 0), (4, 7)] {
        let mut receiver = granting(Policy::Manual, 10);
        let unknown = Kind::UnknownGrant {
            delivery_count: n(count),
            link_credit: credit(amount),
            limit: n(10),
        };
        assert_eq!(applied(receiver.on_flow(&flow(count, amount))), unknown);
        assert_eq!(receiver.state(), (count, 10_u32.saturating_sub(count)));
    }
    let mut receiver = granting(Policy::Manual, 10);
    assert_eq!(
        applied(receiver.on_flow(&with_backlog(3, flow(None, 10)))),
        Kind::MissingDeliveryCount
    );
    assert_eq!(receiver.available(), 3);
}

/// Section 2.7.4.
#[test]
fn our_flow_as_sender_must_be_current() {
    let mut sender = granted_sender(0, 10);
    sender.deliver(0..1);
    for (flow, misuse) in [
        (flow(None, 9), Kind::MissingDeliveryCount.into()),
        (
            flow(0, 10),
            Misuse::Stale {
                field: "flow.delivery-count",
            },
        ),
        (
            flow(11, 0),
            Misuse::Stale {
                field: "flow.delivery-count",
            },
        ),
        (
            flow(1, 10),
            Misuse::Stale {
                field: "flow.link-credit",
            },
        ),
    ] {
        assert_eq!(refused(&sender, |s| s.sent_flow(&flow)), misuse);
    }
}

#[test]
fn deliveries_that_arrive_after_a_flow_is_built_count_against_it() {
    let mut receiver = granting(Policy::OnArrival, 10);
    receiver.deliver(0..5);
    let refill = receiver.flow_due().unwrap();
    receiver.deliver(5..7);
    receiver.sent_flow(&refill).unwrap();
    assert_eq!(receiver.state(), (7, 8));
}

#[test]
fn a_lowered_grant_binds_once_the_sender_confirms_it() {
    let mut receiver = granting(Policy::Manual, 10);
    receiver.set_window(credit(3));
    assert_eq!(receiver.flush(), Some(echo(0, 3)));
    receiver.deliver(0..1);
    assert_eq!((receiver.state(), receiver.allowance()), ((1, 2), 9));
    receiver.on_flow(&flow(1, 9)).unwrap();
    assert_eq!(receiver.allowance(), 9);
    receiver.on_flow(&flow(1, 2)).unwrap();
    assert_eq!(receiver.allowance(), 2);
}

#[test]
fn a_report_that_an_older_grant_explains_confirms_nothing() {
    for (grants, report, allowance) in [
        (&[3, 10, 3][..], 3, 10),
        (&[3, 10, 4], 4, 4),
        (&[3, 5, 10, 3], 3, 10),
        (&[3, 5, 10, 4], 4, 4),
        (&[6, 2, 10, 6], 6, 10),
        (&[6, 2, 10, 7], 7, 7),
    ] {
        let mut receiver = receiver(Policy::Manual, 0, 0);
        for amount in grants {
            receiver.sent_flow(&flow(0, *amount)).unwrap();
        }
        receiver.on_flow(&flow(0, report)).unwrap();
        assert_eq!(receiver.allowance(), allowance, "{grants:?}");
    }
}

/// Section 2.6.7: the last figure, less the deliveries since, and never below 0.
#[test]
fn available_is_a_hint() {
    let (mut sender, mut receiver) = (granted_sender(0, 10), granting(Policy::Manual, 10));
    sender.set_available(2);
    assert_eq!(sender.flow_due(), None);
    sender.announce();
    let hint = sender.flush().unwrap();
    assert_eq!(hint, with_backlog(2, flow(0, 10)));
    receiver.on_flow(&hint).unwrap();
    receiver.on_flow(&flow(0, 10)).unwrap();
    for (id, waiting) in [(0, 1), (1, 0), (2, 0)] {
        sender.deliver([id]);
        receiver.deliver([id]);
        assert_eq!(
            (sender.available(), receiver.available()),
            (waiting, waiting)
        );
        receiver.request_echo();
        assert_eq!(receiver.flush().unwrap().available.unwrap_or(0), waiting);
    }
}

/// Section 2.7.4.
#[test]
fn an_echo_is_answered_once_and_without_echo() {
    let (mut sender, mut receiver) = (granted_sender(0, 10), granting(Policy::Manual, 10));
    sender.request_echo();
    receiver.request_echo();
    sender.sent_flow(&flow(0, 10)).unwrap();
    receiver.sent_flow(&flow(0, 10)).unwrap();
    let asks = (sender.flush().unwrap(), receiver.flush().unwrap());
    assert_eq!(asks, (with_backlog(0, echo(0, 10)), echo(0, 10)));
    for _ in 0..2 {
        receiver.on_flow(&asks.0).unwrap();
        sender.on_flow(&asks.1).unwrap();
    }
    let answers = (sender.flush().unwrap(), receiver.flush().unwrap());
    receiver.on_flow(&answers.0).unwrap();
    sender.on_flow(&answers.1).unwrap();
    assert_eq!((sender.flow_due(), receiver.flow_due()), (None, None));
}

/// Section 2.6.8.
#[test]
fn synchronous_get() {
    let (mut sender, mut receiver) = (sender(20), receiver(Policy::Manual, 0, 20));
    assert_eq!(receiver.flow_due(), None);
    receiver.request(credit(1));
    assert_eq!(receiver.flush(), Some(flow(20, 1)));
    sender.on_flow(&flow(20, 1)).unwrap();
    assert_eq!((sender.state(), sender.flow_due()), ((20, 1), None));
    sender.deliver([0]);
    receiver.deliver([0]);
    assert_eq!([sender.state(), receiver.state()], [(21, 0); 2]);
    assert_eq!(receiver.flow_due(), None);
}

/// Section 2.6.8: with no message, and with one that crosses the drain.
#[test]
fn timed_get() {
    for messages in [0, 1] {
        let (mut sender, mut receiver) = (sender(20), receiver(Policy::Manual, 1, 20));
        sender.on_flow(&receiver.flush().unwrap()).unwrap();
        sender.deliver(0..messages);
        receiver.drain();
        assert_eq!(receiver.flush(), Some(drain(20, 1)));
        sender.on_flow(&drain(20, 1)).unwrap();
        assert!(sender.is_draining());

        receiver.deliver(0..messages);
        assert_eq!(receiver.is_draining(), messages == 0);
        let answer = sender.flush().unwrap();
        assert_eq!(answer, with_backlog(0, drain(21, 0)));
        receiver.on_flow(&answer).unwrap();
        assert_eq!([sender.state(), receiver.state()], [(21, 0); 2]);
        assert_eq!(
            (
                sender.is_draining(),
                receiver.is_draining(),
                receiver.flow_due()
            ),
            (false, false, None)
        );
    }
}

/// Section 2.6.7: the sender first sends what it has.
#[test]
fn partial_drain() {
    let (mut sender, mut receiver) = (sender(0), granting(Policy::OnDemand, 10));
    sender.set_available(3);
    sender.on_flow(&drain(0, 10)).unwrap();
    assert_eq!(sender.flow_due(), None);
    sender.announce();
    assert_eq!(sender.flush(), Some(with_backlog(3, drain(0, 10))));

    sender.deliver(0..3);
    receiver.deliver(0..3);
    assert_eq!([sender.state(), receiver.state()], [(3, 7); 2]);
    receiver.on_flow(&sender.flush().unwrap()).unwrap();
    assert_eq!([sender.state(), receiver.state()], [(10, 0); 2]);
    receiver.request(credit(1));
    assert_eq!(receiver.flush(), Some(drain(10, 1)));
}

/// Section 2.6.7: the mode is whatever the receiver's latest flow said.
#[test]
fn only_the_receiver_ends_the_drain_mode() {
    let mut sender = sender(0);
    sender.on_flow(&drain(0, 5)).unwrap();
    sender.flush().unwrap();
    sender.announce();
    assert_eq!(sender.flush(), Some(with_backlog(0, drain(5, 0))));

    sender.on_flow(&drain(5, 5)).unwrap();
    sender.on_flow(&flow(5, 5)).unwrap();
    assert_eq!((sender.state(), sender.flow_due()), ((5, 5), None));
}

#[test]
fn a_drain_may_move_the_count_by_more_than_half_its_range() {
    for amount in [1 << 31, u32::MAX - 5] {
        let mut sender = sender(3);
        sender.on_flow(&drain(3, amount)).unwrap();
        sender.flush().unwrap();
        sender.on_flow(&flow(3, 10)).unwrap();
        assert_eq!(sender.state(), (3 + amount, 0));
        sender.on_flow(&flow(3 + amount, 10)).unwrap();
        assert_eq!(sender.allowance(), 10);
    }
}

/// Section 2.6.9.
#[test]
fn asynchronous_notification() {
    let (mut sender, mut receiver) = (granted_sender(0, 10), granting(Policy::OnArrival, 10));
    sender.deliver(0..6);
    receiver.deliver(0..4);
    assert_eq!(receiver.flow_due(), None);
    receiver.deliver([4]);
    assert_eq!(receiver.flush(), Some(flow(5, 10)));
    sender.on_flow(&flow(5, 10)).unwrap();
    receiver.deliver([5]);
    assert_eq!([sender.state(), receiver.state()], [(6, 9); 2]);
}

/// Section 2.6.10.
#[test]
fn stopping_a_link() {
    let (mut sender, mut receiver) = (granted_sender(0, 10), granting(Policy::Manual, 10));
    sender.deliver(0..7);
    receiver.deliver(0..6);
    receiver.pause();
    assert_eq!(receiver.flush(), Some(echo(6, 0)));
    sender.on_flow(&echo(6, 0)).unwrap();
    let answer = sender.flush().unwrap();
    assert_eq!(answer, with_backlog(0, flow(7, 0)));

    receiver.deliver([6]);
    receiver.on_flow(&flow(7, 3)).unwrap();
    assert!(!receiver.is_stopped(), "an earlier flow is no answer");
    receiver.on_flow(&answer).unwrap();
    assert_eq!((receiver.is_stopped(), receiver.allowance()), (true, 0));
}

/// Section 2.6.10.
#[test]
fn a_link_that_was_never_used_stops_on_the_senders_word() {
    let mut receiver = granting(Policy::Manual, 10);
    receiver.on_flow(&flow(0, 0)).unwrap();
    assert!(
        !receiver.is_stopped(),
        "that was sent before the grant arrived"
    );
    receiver.pause();
    receiver.flush().unwrap();
    receiver.on_flow(&flow(0, 0)).unwrap();
    receiver.sent_flow(&flow(0, 0)).unwrap();
    assert!(receiver.is_stopped());

    let mut contradicted = receiver.clone();
    contradicted.deliver([0]);
    receiver.resume();
    receiver.flush().unwrap();
    assert_eq!(
        (contradicted.is_stopped(), receiver.is_stopped()),
        (false, false)
    );
}
