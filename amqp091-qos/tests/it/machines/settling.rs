//! What ends a delivery, and what crosses it.

use amqp091_qos::AckMode::{Manual, NoAck};
use amqp091_qos::QueueKind::Classic;
use amqp091_qos::{
    Ack, Allowance, Blocked, Dialect, Fixed, Flow, Misuse, Outcome, Receiver, Recover, Reject,
    SendError, ViolationKind,
};

use super::{A, B, SMALL, broker, client, would_violate};
use crate::{local, tag};

/// `basic.cancel`.
#[test]
fn deliveries_cross_a_cancel_and_outlive_it() {
    let mut receiver = client(Dialect::RABBITMQ, local(3), 0);
    receiver.on_cancel_ok(A);
    receiver.sent_cancel(A).unwrap();
    receiver.on_deliver(A, tag(1)).unwrap();
    receiver.on_cancel_ok(A);
    assert_eq!(
        receiver.on_deliver(A, tag(2)).unwrap_err().kind(),
        ViolationKind::NotConsuming(A)
    );
    assert_eq!(
        (receiver.outstanding(), receiver.outstanding_for(A)),
        (2, 1)
    );

    // A new consumer with the same id gets nothing from the old one's acks.
    _ = receiver.sent_consume(A, Manual, Classic).unwrap();
    receiver.on_deliver(A, tag(3)).unwrap();
    receiver.sent_ack(Ack::up_to(tag(2)), |_, _| {}).unwrap();
    assert_eq!(receiver.allowance(A), Allowance::Limited(2));
}

#[test]
fn the_broker_can_cancel() {
    let (mut sender, mut receiver) = (
        broker(Dialect::RABBITMQ, local(3)),
        client(Dialect::RABBITMQ, local(3), 0),
    );
    sender.sent_cancel(A);
    receiver.on_cancel(A);
    assert_eq!(
        [sender.can_send(A, SMALL).err(), receiver.can_send(A).err()],
        [Some(Blocked::NotConsuming); 2]
    );
}

/// `basic.ack`.
#[test]
fn a_multiple_ack_spans_consumers_gets_and_gaps() {
    let mut receiver = client(Dialect::RABBITMQ, local(3), 1);
    _ = receiver.sent_consume(B, NoAck, Classic).unwrap();
    receiver.on_deliver(B, tag(2)).unwrap();
    receiver.on_get_ok(tag(3), NoAck).unwrap();
    receiver.on_get_ok(tag(4), Manual).unwrap();
    receiver.on_deliver(A, tag(u64::MAX)).unwrap();
    for settled in [tag(2), tag(3)] {
        assert_eq!(
            would_violate(receiver.sent_ack(Ack::up_to(settled), |_, _| {})),
            ViolationKind::UnknownTag(settled)
        );
    }
    let mut all = vec![];
    receiver
        .sent_ack(Ack::up_to(tag(4)), |delivery, outcome| {
            all.push((delivery.tag, delivery.consumer, outcome));
        })
        .unwrap();
    let reject = Reject {
        delivery_tag: Some(tag(u64::MAX)),
        requeue: false,
    };
    receiver
        .sent_reject(reject, |delivery, outcome| {
            all.push((delivery.tag, delivery.consumer, outcome));
        })
        .unwrap();
    assert_eq!(
        all,
        [
            (tag(1), Some(A), Outcome::Acked),
            (tag(4), None, Outcome::Acked),
            (tag(u64::MAX), Some(A), Outcome::Discarded)
        ]
    );
    assert_eq!(
        receiver.sent_ack(Ack::ALL, |_, _| panic!("nothing is outstanding")),
        Ok(())
    );
}

/// `basic.ack`: tag 0 covers all that the broker has sent, whether or not it has arrived.
#[test]
fn deliveries_that_cross_a_blanket_settlement_are_no_overrun() {
    type Client = Receiver<Fixed<4>, Fixed<2>>;
    let ack = |receiver: &mut Client, ack| receiver.sent_ack(ack, |_, _| {}).unwrap();
    let blankets: [fn(&mut Client) -> _; 2] = [
        |receiver| receiver.sent_ack(Ack::ALL, |_, _| {}),
        |receiver| receiver.sent_recover_async(Recover { requeue: true }, |_, _| {}),
    ];
    for blanket in blankets {
        // Tag 2 crosses, so the broker has room for 3 and 4.
        let mut receiver = client(Dialect::RABBITMQ, local(2), 1);
        blanket(&mut receiver).unwrap();
        (2..=4).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
        let mut again = receiver.clone();
        ack(&mut receiver, Ack::single(tag(3)));
        receiver.on_deliver(A, tag(5)).unwrap();
        ack(&mut receiver, Ack::up_to(tag(4)));
        receiver.on_deliver(A, tag(6)).unwrap();
        assert!(receiver.on_deliver(A, tag(7)).is_err());

        // The window only looked full, so a second blanket may be crossed too.
        blanket(&mut again).unwrap();
        (5..=7).for_each(|n| again.on_deliver(A, tag(n)).unwrap());

        // Nothing that needs an ack can cross when the window is full.
        let mut full = client(Dialect::RABBITMQ, local(2), 2);
        _ = full.sent_consume(B, NoAck, Classic).unwrap();
        blanket(&mut full).unwrap();
        (3..=4).for_each(|n| full.on_deliver(A, tag(n)).unwrap());
        assert!(full.on_deliver(A, tag(5)).is_err());
    }
}

/// `basic.recover`, and section 4.6.
#[test]
fn a_delivery_that_crosses_recover_is_void() {
    let mut receiver = client(Dialect::RABBITMQ, local(2), 1);
    receiver.on_recover_ok(|_, _| panic!("no recover was sent"));
    let mut void = vec![];
    receiver
        .sent_recover(Recover { requeue: true }, |delivery, _| {
            void.push(delivery.tag);
        })
        .unwrap();
    receiver.on_deliver(A, tag(2)).unwrap();
    assert_eq!(
        receiver.sent_ack(Ack::single(tag(2)), |_, _| {}),
        Err(Misuse::Recovering)
    );
    assert_eq!(receiver.sent_tx_rollback(), Err(Misuse::Recovering));
    receiver.on_recover_ok(|delivery, _| void.push(delivery.tag));
    assert_eq!(
        (void, receiver.allowance(A)),
        (vec![tag(1), tag(2)], Allowance::Limited(2))
    );
}

/// `channel.close`.
#[test]
fn what_crosses_a_close_is_discarded() {
    let mut sender = broker(Dialect::RABBITMQ, local(2));
    sender.sent_deliver(A, tag(1), SMALL).unwrap();
    sender.sent_close(|_, outcome| assert_eq!(outcome, Outcome::Requeued));
    assert_eq!(
        (
            sender.outstanding(),
            sender.on_ack(Ack::single(tag(1)), |_, _| {})
        ),
        (0, Ok(()))
    );
    assert_eq!(
        [
            sender.sent_deliver(A, tag(2), SMALL),
            sender.sent_get_ok(tag(2), Manual)
        ],
        [Err(Blocked::Closed.into()); 2]
    );

    let mut receiver = client(Dialect::RABBITMQ, local(1), 1);
    receiver.on_close(|_, outcome| assert_eq!(outcome, Outcome::Requeued));
    assert_eq!(
        (
            receiver.on_deliver(A, tag(2)),
            receiver.on_get_ok(tag(3), Manual),
            receiver.outstanding()
        ),
        (Ok(()), Ok(()), 0)
    );
    let attempts = [
        receiver.check_qos(local(1)).map(drop),
        receiver.sent_qos(local(1)).map(drop),
        receiver.sent_consume(B, Manual, Classic).map(drop),
        receiver.sent_cancel(A),
        receiver.sent_get(Classic),
        receiver.sent_ack(Ack::ALL, |_, _| {}),
        receiver.sent_recover(Recover { requeue: true }, |_, _| {}),
        receiver.sent_flow(Flow { active: true }),
        receiver.sent_tx_select(),
        receiver.sent_tx_commit(|_, _| {}),
        receiver.sent_tx_rollback(),
    ];
    assert_eq!(attempts, [Err(Misuse::Closed); 11]);
}

#[test]
fn tags_must_rise() {
    let mut sender = broker(Dialect::RABBITMQ, local(0));
    sender.sent_deliver(A, tag(7), SMALL).unwrap();
    assert_eq!(sender.next_tag(), tag(8));
    let Err(SendError::Misuse(misuse)) = sender.sent_deliver(A, tag(7), SMALL) else {
        panic!("tag 7 went twice")
    };
    assert_eq!(
        would_violate::<()>(Err(misuse)),
        ViolationKind::TagNotRising {
            tag: tag(7),
            last: tag(7)
        }
    );
}

#[test]
fn a_batch_stops_before_unfinished_work() {
    let mut receiver = client(Dialect::RABBITMQ, local(4), 4);
    let mut finish = |n| {
        receiver
            .acknowledge(receiver.ticket(tag(n)).unwrap())
            .unwrap();
        receiver.ack_due()
    };
    assert_eq!(
        [2, 4, 1].map(&mut finish),
        [None, None, Some(Ack::up_to(tag(2)))]
    );
    receiver
        .sent_reject(
            Reject {
                delivery_tag: Some(tag(3)),
                requeue: true,
            },
            |_, _| {},
        )
        .unwrap();
    assert_eq!(receiver.ack_due(), Some(Ack::up_to(tag(4))));
    let ticket = receiver.ticket(tag(4)).unwrap();
    receiver.sent_ack(Ack::single(tag(4)), |_, _| {}).unwrap();
    assert_eq!(receiver.ack_due(), Some(Ack::up_to(tag(2))));
    assert_eq!(receiver.ticket(tag(4)), None);
    assert_eq!(
        would_violate(receiver.redeem(ticket)),
        ViolationKind::UnknownTag(tag(4))
    );
}
