//! The machines' rules, one at a time.

use amqp091_qos::AckMode::{Manual, NoAck};
use amqp091_qos::LimitScope::{Channel, Connection, Consumer};
use amqp091_qos::QueueKind::{Classic, Quorum, Unknown};
use amqp091_qos::{
    Ack, Allowance, Blocked, BodySize, ConnectionBudget, ConsumerId, Dialect, Fixed, Flow,
    Growable, Limit, Misuse, Outcome, Prefetch, PrefetchSize, Qos, Receiver, Recover, Reject,
    SendError, Sender, Step, ViolationKind,
};

use crate::{global, local, tag};

pub const A: ConsumerId = ConsumerId(0);
pub const B: ConsumerId = ConsumerId(1);
const SMALL: BodySize = BodySize(1);

pub fn would_violate<T: std::fmt::Debug>(result: Result<T, Misuse>) -> ViolationKind {
    match result {
        Err(Misuse::WouldViolate(violation)) => violation.kind(),
        other => panic!("{other:?}"),
    }
}

pub fn sized(octets: u32) -> Qos {
    Qos {
        prefetch_size: PrefetchSize::from_wire(octets),
        ..local(0)
    }
}

/// A broker with consumer `A` running under `qos`.
fn broker(dialect: Dialect, qos: Qos) -> Sender<Fixed<4>, Fixed<2>> {
    let mut sender = Sender::new(dialect);
    sender.on_qos(qos).unwrap();
    sender.on_consume(A, Manual, Classic).unwrap();
    sender
}

/// A client with consumer `A` running under `qos`, and tags up to `delivered` outstanding.
pub fn client(dialect: Dialect, qos: Qos, delivered: u64) -> Receiver<Fixed<4>, Fixed<2>> {
    let mut receiver = Receiver::new(dialect);
    receiver.sent_qos(qos).unwrap();
    receiver.on_qos_ok();
    receiver.sent_consume(A, Manual, Classic).unwrap();
    (1..=delivered).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    receiver
}

/// `basic.qos` prefetch-size.
#[test]
fn octets_fit_exactly_and_a_lone_message_always_fits() {
    let mut sender = broker(Dialect::SPECIFICATION, sized(10));
    let full = Err(Blocked::Size {
        scope: Channel,
        limit: 10,
    });
    sender.sent_deliver(A, tag(1), BodySize(u64::MAX)).unwrap();
    assert_eq!(
        (sender.can_send(A, BodySize(0)), sender.allowance(A)),
        (full, Allowance::Limited(0))
    );
    sender.on_ack(Ack::ALL, |_, _| {}).unwrap();
    sender.sent_deliver(A, tag(2), BodySize(4)).unwrap();
    assert_eq!(
        [6, 7, u64::MAX].map(|size| sender.can_send(A, BodySize(size))),
        [Ok(()), full, full]
    );
}

#[test]
fn an_overrun_in_octets_shows_at_the_content_header() {
    let mut receiver = client(Dialect::SPECIFICATION, sized(10), 1);
    receiver.on_content_header(BodySize(10)).unwrap();
    assert_eq!(
        receiver.can_send(A).err(),
        Some(Blocked::Size {
            scope: Channel,
            limit: 10
        })
    );
    receiver.on_deliver(A, tag(2)).unwrap();
    let overrun = ViolationKind::SizeOverrun {
        scope: Channel,
        limit: 10,
        outstanding: 13,
    };
    assert_eq!(
        receiver.on_content_header(BodySize(3)).unwrap_err().kind(),
        overrun
    );
    assert_eq!(receiver.on_content_header(BodySize(3)), Ok(()));
}

#[test]
fn the_header_of_a_settled_or_fetched_message_weighs_nothing() {
    let mut receiver = client(Dialect::SPECIFICATION, sized(10), 2);
    receiver.sent_ack(Ack::single(tag(2)), |_, _| {}).unwrap();
    receiver.on_content_header(BodySize(99)).unwrap();
    receiver.on_get_ok(tag(3), Manual).unwrap();
    receiver.on_content_header(BodySize(99)).unwrap();
    assert_eq!(receiver.can_send(A).err(), None);
}

#[test]
fn the_narrowest_scope_is_named() {
    let mut sender = broker(Dialect::RABBITMQ, local(1));
    sender.on_qos(global(1)).unwrap();
    sender.on_consume(B, Manual, Unknown).unwrap();
    sender.sent_deliver(A, tag(1), SMALL).unwrap();
    assert_eq!(
        sender.can_send(A, SMALL),
        Err(Blocked::Count {
            scope: Consumer,
            limit: 1
        })
    );
    assert_eq!(
        sender.can_send(B, SMALL),
        Err(Blocked::Count {
            scope: Channel,
            limit: 1
        })
    );
    assert_eq!(
        sender.can_send(ConsumerId(2), SMALL),
        Err(Blocked::NotConsuming)
    );
}

#[test]
fn a_broker_takes_an_unknown_queue_as_classic() {
    let mut sender = Sender::<Fixed<1>>::new(Dialect::RABBITMQ);
    sender.on_consume(A, Manual, Unknown).unwrap();
    assert_eq!(sender.prefetch(A), Some(Prefetch::Unlimited));
    sender.on_qos(global(3)).unwrap();
    assert_eq!(
        (sender.prefetch(A), sender.prefetch(B)),
        (Prefetch::limited(3), None)
    );
}

#[test]
fn a_client_counts_an_unknown_queue_only_once_it_must_be_classic() {
    let mut receiver = Receiver::<Fixed<4>, Fixed<2>>::new(Dialect::RABBITMQ);
    receiver.sent_consume(A, Manual, Unknown).unwrap();
    assert!(
        receiver
            .sent_qos(global(1))
            .unwrap()
            .may_miss_running_consumers
    );
    receiver.on_qos_ok();
    receiver.sent_consume(B, Manual, Unknown).unwrap();
    assert_eq!(
        [A, B].map(|id| receiver.allowance(id)),
        [Allowance::Unlimited, Allowance::Limited(1)]
    );
    assert_eq!(receiver.limit(A, Channel), Some(Limit::NONE));
    assert_eq!(
        receiver.limit(B, Channel),
        Some(Limit {
            count: Prefetch::from_wire(1),
            ..Limit::NONE
        })
    );
}

/// `basic.qos` global.
#[test]
fn channels_share_a_connection_budget() {
    let mut budget = ConnectionBudget::default();
    let [mut one, mut two] = [0; 2].map(|_| broker(Dialect::SPECIFICATION, local(0)));
    one.within(&mut budget, |one| one.on_qos(global(2)))
        .unwrap();
    one.within(&mut budget, |one| one.sent_deliver(A, tag(1), SMALL))
        .unwrap();
    two.within(&mut budget, |two| two.sent_deliver(A, tag(1), SMALL))
        .unwrap();
    assert_eq!(
        one.within(&mut budget, |one| one.can_send(A, SMALL)),
        Err(Blocked::Count {
            scope: Connection,
            limit: 2
        })
    );
    assert_eq!(
        (budget.outstanding(), budget.in_force().count.to_wire()),
        (2, 2)
    );

    // A release made without the budget reaches it the next time.
    two.on_close(|_, _| {});
    two.within(&mut budget, |_| {});
    assert_eq!(
        one.within(&mut budget, |one| one.allowance(A)),
        Allowance::Limited(1)
    );
}

/// `basic.qos-ok`: a limit is in force from its reply, which a closed channel never gets.
#[test]
fn a_connection_limit_cut_off_by_a_close_accuses_nobody() {
    let mut budget = ConnectionBudget::new();
    let [mut one, mut two, mut three] = [0; 3].map(|_| client(Dialect::SPECIFICATION, local(0), 0));
    let mut set = |channel: &mut Receiver<_, _>, qos, then: fn(&mut Receiver<_, _>)| {
        channel.within(&mut budget, |channel| {
            channel.sent_qos(qos).unwrap();
            then(channel);
        });
        budget.in_force().count.to_wire()
    };
    assert_eq!(set(&mut one, global(5), Receiver::on_qos_ok), 5);
    assert_eq!(set(&mut one, global(1), |one| one.on_close(|_, _| {})), 5);
    assert_eq!(set(&mut two, local(9), Receiver::on_qos_ok), 5);
    assert_eq!(set(&mut two, global(2), |_| {}), 5);
    // A close with no such request pending casts no doubt.
    assert_eq!(
        set(&mut three, local(9), |three| three.on_close(|_, _| {})),
        5
    );
    two.within(&mut budget, Receiver::on_qos_ok);
    assert_eq!(budget.in_force().count.to_wire(), 2);
}

#[test]
fn a_lower_limit_binds_from_the_last_qos_ok() {
    let mut receiver = client(Dialect::SPECIFICATION, local(3), 0);
    receiver.sent_qos(local(2)).unwrap();
    receiver.sent_qos(local(1)).unwrap();
    receiver.on_qos_ok();
    (1..=2).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    receiver.on_qos_ok();
    assert_eq!(receiver.prefetch(A), Prefetch::limited(1));
    let overrun = ViolationKind::Overrun {
        scope: Channel,
        limit: 1,
        outstanding: 3,
    };
    assert_eq!(receiver.on_deliver(A, tag(3)).unwrap_err().kind(), overrun);
    assert_eq!(receiver.outstanding(), 3);
}

/// `channel.flow`.
#[test]
fn a_pause_binds_from_flow_ok() {
    let mut receiver = client(Dialect::SPECIFICATION, local(0), 0);
    receiver.sent_flow(Flow { active: false }).unwrap();
    receiver.on_deliver(A, tag(1)).unwrap();
    receiver.on_flow_ok(Flow { active: false });
    assert_eq!(
        receiver.on_deliver(A, tag(2)).unwrap_err().kind(),
        ViolationKind::Paused
    );
    assert_eq!(
        (receiver.can_send(A).err(), receiver.outstanding()),
        (Some(Blocked::Paused), 2)
    );
    receiver.sent_flow(Flow { active: true }).unwrap();
    receiver.on_flow_ok(Flow { active: false });
    assert_eq!(receiver.can_send(A).err(), None);
}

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
    receiver.sent_consume(A, Manual, Classic).unwrap();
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
    receiver.sent_consume(B, NoAck, Classic).unwrap();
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
        full.sent_consume(B, NoAck, Classic).unwrap();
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
fn full_storage_is_not_a_full_window() {
    let mut sender = broker(Dialect::RABBITMQ, local(0));
    (1..=4).for_each(|n| sender.sent_deliver(A, tag(n), SMALL).unwrap());
    assert_eq!(
        (sender.can_send(A, SMALL), sender.allowance(A)),
        (Err(Blocked::StorageFull), Allowance::Unlimited)
    );
    assert_eq!(
        sender
            .on_consume(ConsumerId(2), Manual, Classic)
            .unwrap_err()
            .kind(),
        ViolationKind::NoRoomForConsumer(ConsumerId(2))
    );

    let mut receiver = client(Dialect::RABBITMQ, local(0), 4);
    let before = receiver.clone();
    assert_eq!(
        receiver.on_deliver(A, tag(5)).unwrap_err().kind(),
        ViolationKind::StorageFull
    );
    assert_eq!(receiver, before);
    receiver.sent_ack(Ack::single(tag(3)), |_, _| {}).unwrap();
    assert_eq!(receiver.on_deliver(A, tag(5)), Ok(()));
}

#[test]
fn an_old_delivery_holds_one_slot() {
    let mut receiver = client(Dialect::RABBITMQ, local(4), 3);
    for n in 4..1000 {
        receiver.on_deliver(A, tag(n)).unwrap();
        receiver
            .sent_ack(Ack::single(tag(n - 2)), |_, _| {})
            .unwrap();
    }
    assert_eq!(
        receiver
            .deliveries()
            .map(|delivery| delivery.tag)
            .collect::<Vec<_>>(),
        [1, 998, 999].map(tag)
    );
}

#[test]
fn a_large_backlog_drains_in_any_order() {
    const BACKLOG: u64 = 5000;
    let mut receiver = Receiver::<Growable>::new(Dialect::RABBITMQ);
    receiver.sent_tx_select().unwrap();
    receiver.sent_consume(A, Manual, Classic).unwrap();
    (1..=BACKLOG).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    let mut order: Vec<_> = (1..=BACKLOG).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let mut released = 0;
    for (next, &n) in (BACKLOG + 1..).zip(&order) {
        receiver.sent_ack(Ack::single(tag(n)), |_, _| {}).unwrap();
        receiver.sent_tx_commit(|_, _| released += 1).unwrap();
        receiver.on_deliver(A, tag(next)).unwrap();
    }
    assert_eq!(
        (released, receiver.deliveries().next().unwrap().tag),
        (BACKLOG, tag(BACKLOG + 1))
    );
}

#[test]
fn a_rollback_reopens_a_delivery_far_behind_the_rest() {
    let mut receiver = Receiver::<Growable>::new(Dialect::RABBITMQ);
    receiver.sent_consume(A, Manual, Classic).unwrap();
    (1..=50).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    (2..50).for_each(|n| receiver.sent_ack(Ack::single(tag(n)), |_, _| {}).unwrap());
    receiver.acknowledge(receiver.ticket(tag(50))).unwrap();
    receiver.sent_tx_select().unwrap();
    for _ in 0..3 {
        receiver.sent_ack(Ack::single(tag(1)), |_, _| {}).unwrap();
        assert_eq!(receiver.ack_due(), Some(Ack::up_to(tag(50))));
        receiver.sent_tx_rollback().unwrap();
        assert_eq!((receiver.ack_due(), receiver.outstanding()), (None, 2));
    }
}

#[test]
fn a_batch_stops_before_unfinished_work() {
    let mut receiver = client(Dialect::RABBITMQ, local(4), 4);
    let mut finish = |n| {
        receiver.acknowledge(receiver.ticket(tag(n))).unwrap();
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
    receiver.sent_ack(Ack::single(tag(4)), |_, _| {}).unwrap();
    assert_eq!(receiver.ack_due(), Some(Ack::up_to(tag(2))));
    assert_eq!(
        would_violate(receiver.redeem(receiver.ticket(tag(4)))),
        ViolationKind::UnknownTag(tag(4))
    );
}

#[test]
fn a_rebuild_never_leaves_a_consumer_without_its_limit() {
    let mut receiver = Receiver::<Fixed<1>, Fixed<4>>::new(Dialect::RABBITMQ);
    let [c, d] = [2, 3].map(ConsumerId);
    receiver.sent_tx_select().unwrap();
    receiver.sent_consume(d, Manual, Quorum).unwrap();
    for (id, count, queue) in [(A, 0, Classic), (B, 3, Classic), (c, 7, Quorum)] {
        receiver.sent_qos(local(count)).unwrap();
        receiver.sent_consume(id, Manual, queue).unwrap();
    }
    receiver.sent_qos(local(0)).unwrap();
    receiver.sent_qos(global(5)).unwrap();
    let steps = [
        Step::TxSelect,
        Step::Consume(d, Manual, Quorum),
        Step::Qos(local(7)),
        Step::Consume(c, Manual, Quorum),
        Step::Qos(local(3)),
        Step::Qos(global(5)),
        Step::Consume(B, Manual, Classic),
        Step::Qos(local(0)),
        Step::Qos(global(5)),
        Step::Consume(A, Manual, Classic),
    ];
    assert_eq!(receiver.rebuild().collect::<Vec<_>>(), steps);
}

#[test]
fn a_rebuild_keeps_the_pause_and_the_connection_limit_and_drops_the_cancelled() {
    let mut receiver = client(Dialect::SPECIFICATION, sized(9), 0);
    receiver.sent_qos(global(5)).unwrap();
    receiver.sent_flow(Flow { active: false }).unwrap();
    receiver.sent_cancel(A).unwrap();
    assert_eq!(
        receiver.rebuild().collect::<Vec<_>>(),
        [
            Step::Flow(Flow { active: false }),
            Step::Qos(global(5)),
            Step::Qos(sized(9))
        ]
    );
}

#[test]
fn in_mid_stream_only_what_was_seen_is_judged() {
    let mut receiver = Receiver::<Fixed<4>, Fixed<2>>::mid_stream(Dialect::RABBITMQ);
    let ack = |receiver: &mut Receiver<_, _>, n| receiver.sent_ack(Ack::single(tag(n)), |_, _| {});
    assert_eq!(ack(&mut receiver, 70), Ok(()));
    receiver.on_deliver(A, tag(10)).unwrap();
    assert_eq!([ack(&mut receiver, 9), ack(&mut receiver, 10)], [Ok(()); 2]);
    assert_eq!(
        would_violate(ack(&mut receiver, 10)),
        ViolationKind::UnknownTag(tag(10))
    );

    // The channel turns out to be transactional, so that ack was never final.
    receiver.sent_tx_rollback().unwrap();
    assert_eq!(ack(&mut receiver, 10), Ok(()));
    assert_eq!(
        would_violate(ack(&mut receiver, 11)),
        ViolationKind::UnknownTag(tag(11))
    );

    let before = receiver.clone();
    assert!(receiver.on_deliver(B, tag(10)).is_err());
    assert_eq!(receiver, before);

    // A limit may have been set unseen, so neither the queue's 2000 nor a refusal applies.
    receiver.sent_consume(B, Manual, Quorum).unwrap();
    assert_eq!(receiver.allowance(B), Allowance::Unlimited);
    receiver.on_deliver(B, tag(11)).unwrap();
    receiver.on_recover_ok(|_, _| {});
    assert_eq!(receiver.outstanding(), 0);

    assert_eq!(
        Sender::<Fixed<1>>::mid_stream(Dialect::RABBITMQ).on_ack(Ack::single(tag(9)), |_, _| {}),
        Ok(())
    );
}

#[test]
#[cfg(target_pointer_width = "64")]
fn sizes() {
    assert_eq!(
        [
            size_of::<Sender<Fixed<0>>>(),
            size_of::<Receiver<Fixed<0>>>(),
            size_of::<ConnectionBudget>()
        ],
        [272, 296, 40]
    );
    let base = size_of::<Sender<Fixed<1>>>();
    assert_eq!(
        [
            size_of::<Sender<Fixed<2>>>() - base,
            size_of::<Sender<Fixed<1>, Fixed<2>>>() - base
        ],
        [48, 56]
    );
}
