//! When a receiver grants credit, and how much.

use amqp10_flow::{Policy, Threshold};

use crate::script::*;

const ALL: [Policy; 4] = [
    Policy::Manual,
    Policy::OnArrival,
    Policy::OnSettlement,
    Policy::OnDemand,
];

#[test]
fn manual_credit_is_spent_once() {
    let mut receiver = granting(Policy::Manual, 10);
    receiver.deliver(0..1);
    receiver.request(credit(1));
    assert_eq!(receiver.flush(), Some(flow(1, 10)));
    receiver.deliver(1..11);
    release(&mut receiver, 0..11);
    assert_eq!((receiver.window(), receiver.flow_due()), (credit(0), None));
    assert!(receiver.is_stopped());
}

#[test]
fn a_threshold_sets_the_batch() {
    for (window, percent, batch) in [
        (10, 50, 5),
        (10, 0, 10),
        (10, 79, 3),
        (10, 100, 1),
        (10, 255, 1),
        (1, 0, 1),
        (1, 50, 1),
        (1, 255, 1),
        (3, 50, 2),
    ] {
        for policy in [Policy::OnArrival, Policy::OnSettlement] {
            let mut receiver = granting(policy, window);
            receiver.set_threshold(Threshold::percent(percent));
            for id in 1..=3 * batch {
                receiver.deliver([id]);
                release(&mut receiver, [id]);
                let due = (id % batch == 0).then(|| flow(id, window));
                assert_eq!(receiver.flush(), due, "{policy:?}, {window} at {percent}%");
            }
        }
    }
}

#[test]
fn the_threshold_holds_for_the_widest_window() {
    let mut receiver = granting(Policy::OnArrival, MAX_GRANT);
    let half = MAX_GRANT / 2;
    receiver.on_flow(&flow(half, half + 1)).unwrap();
    assert_eq!(receiver.flow_due(), None);
    receiver.deliver([0]);
    assert_eq!(receiver.flush(), Some(flow(half + 1, MAX_GRANT)));
}

#[test]
fn deliveries_that_are_held_never_stall_the_rest_of_the_window() {
    let mut receiver = granting(Policy::OnSettlement, 10);
    receiver.deliver(0..9);
    for id in 9..12 {
        receiver.deliver([id]);
        assert_eq!(receiver.flow_due(), None);
        release(&mut receiver, [id]);
        assert_eq!(receiver.flush(), Some(flow(id + 1, 1)));
    }
}

#[test]
fn a_presettled_delivery_makes_room_at_once() {
    let mut receiver = granting(Policy::OnSettlement, 1);
    receiver.on_transfer(&presettled(0)).unwrap();
    assert_eq!(receiver.flush(), Some(flow(1, 1)));
}

#[test]
fn a_resize_does_not_wait_for_the_threshold() {
    for (policy, grown, shrunk) in [
        (Policy::Manual, 11, 1),
        (Policy::OnArrival, 11, 1),
        (Policy::OnSettlement, 9, 0),
    ] {
        let mut receiver = granting(policy, 10);
        receiver.deliver(0..2);
        receiver.set_window(credit(11));
        receiver.sent_flow(&flow(2, 8)).unwrap();
        assert_eq!(receiver.flush(), Some(flow(2, grown)));
        receiver.set_window(credit(1));
        assert_eq!(receiver.flush(), Some(echo(2, shrunk)));
    }
}

#[test]
fn a_pause_keeps_the_window_for_the_resume() {
    for (policy, regranted) in ALL.into_iter().zip([7, 10, 7, 7]) {
        let mut receiver = granting(policy, 10);
        receiver.pause();
        assert!(receiver.is_paused());
        assert_eq!(receiver.flush().unwrap().link_credit, Some(credit(0)));
        receiver.deliver(0..3);
        assert_eq!(receiver.flow_due(), None);
        receiver.resume();
        assert!(!receiver.is_paused());
        assert_eq!(
            receiver.flush().unwrap().link_credit,
            Some(credit(regranted))
        );
    }
}

#[test]
fn a_pause_that_was_never_sent_costs_no_flow() {
    let mut receiver = granting(Policy::OnArrival, 10);
    receiver.pause();
    receiver.resume();
    assert_eq!(receiver.flow_due(), None);
}

/// Section 2.6.7: a drain is over when the credit is, by a flow or by transfers alone.
#[test]
fn a_refill_waits_for_the_drain() {
    for by_transfers in [false, true] {
        let mut receiver = granting(Policy::OnArrival, 10);
        receiver.drain();
        receiver.sent_flow(&flow(0, 10)).unwrap();
        assert_eq!(receiver.flush(), Some(drain(0, 10)));
        receiver.deliver(0..9);
        assert_eq!((receiver.is_draining(), receiver.flow_due()), (true, None));
        if by_transfers {
            receiver.deliver([9]);
        } else {
            receiver.on_flow(&drain(10, 0)).unwrap();
        }
        assert_eq!(receiver.flush(), Some(flow(10, 10)));
        assert_eq!(receiver.on_flow(&drain(10, 0)), Ok(()), "a late answer");
        assert_eq!(receiver.state(), (10, 10));
    }
}

#[test]
fn an_unanswered_drain_can_be_abandoned() {
    for (policy, after) in ALL
        .into_iter()
        .zip([echo(0, 0), flow(0, 10), flow(0, 10), echo(0, 0)])
    {
        let mut receiver = receiver(policy, 10, 0);
        receiver.drain();
        receiver.flush().unwrap();
        receiver.abandon_drain();
        assert!(!receiver.is_draining());
        assert_eq!(receiver.flush(), Some(after));

        receiver.set_window(credit(4));
        receiver.on_flow(&drain(10, 0)).unwrap();
        assert_eq!(
            receiver.flush().unwrap().link_credit,
            Some(credit(4)),
            "after a late answer"
        );
    }
}

#[test]
fn abandoning_no_drain_does_nothing() {
    let mut receiver = granting(Policy::Manual, 10);
    receiver.abandon_drain();
    assert_eq!(receiver, granting(Policy::Manual, 10));
}

#[test]
fn on_demand_leaves_no_credit_standing() {
    let mut receiver = receiver(Policy::OnDemand, 0, 0);
    assert_eq!((receiver.is_draining(), receiver.flow_due()), (false, None));
    receiver.request(credit(1));
    assert_eq!(receiver.flush(), Some(drain(0, 1)));
    receiver.request(credit(1));
    assert_eq!(receiver.flush(), Some(drain(0, 2)));
    receiver.on_flow(&drain(1, 0)).unwrap();
    assert_eq!((receiver.is_draining(), receiver.flow_due()), (true, None));
    receiver.deliver([0]);
    assert_eq!((receiver.is_draining(), receiver.flow_due()), (false, None));
}

#[test]
fn a_change_to_on_demand_drains_the_standing_credit() {
    let mut receiver = granting(Policy::OnArrival, 5);
    receiver.set_policy(Policy::OnDemand, credit(5));
    assert_eq!(receiver.policy(), Policy::OnDemand);
    assert_eq!(receiver.flush(), Some(drain(0, 5)));
}

#[test]
fn credit_that_the_sender_gave_up_unasked_is_granted_again() {
    let mut receiver = granting(Policy::Manual, 10);
    receiver.on_flow(&flow(1, 9)).unwrap();
    assert_eq!(receiver.flush(), Some(flow(1, 10)));
}
