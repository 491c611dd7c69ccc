//! The composed form: one call per frame.

use amqp10_flow::{
    Attach, Blocked, Condition, Delivery, Detach, Disposition, End, Endpoint, Fixed, Flow,
    Growable, Handle, Link, LinkFlow, Misuse, Policy, Receiver, ReceiverSettleMode, Role, Sender,
    SenderSettleMode, Session, SessionWindow, Transfer, Untracked, ViolationKind as Kind,
};

use crate::script::*;

/// The ids that an event releases.
fn released<E: std::fmt::Debug>(
    event: impl FnOnce(&mut dyn FnMut(Delivery)) -> Result<(), E>,
) -> Vec<u32> {
    let mut ids = Vec::new();
    event(&mut |delivery| ids.push(delivery.id().get())).unwrap();
    ids
}

fn holding_three() -> (Endpoint<Sender, Growable>, Endpoint<Receiver, Growable>) {
    let (mut producer, mut consumer) = (producer(3, 100), consumer(Policy::OnSettlement, 3, 100));
    for id in 0..3 {
        let part = producer.sent_transfer(&whole(id)).unwrap();
        assert_eq!(consumer.on_transfer(&whole(id)), Ok(Some(part)));
    }
    (producer, consumer)
}

/// Section 2.7.4.
#[test]
fn a_client_may_pipeline_begin_attach_and_flow() {
    let new = |id| Session::new(n(id), SessionWindow::frames(100));
    let mut client =
        Endpoint::<_, Growable>::new(new(7), Receiver::new(Policy::OnArrival, credit(10)));
    let mut server = Endpoint::<_, Growable>::new(new(u32::MAX), Sender::new());
    assert_eq!(
        refused(&client, |c| c.sent_attach(&receiver_attach())),
        Kind::SessionState.into()
    );
    assert_eq!(
        ignored(&server, |s| s.on_attach(&receiver_attach())),
        Kind::SessionState
    );

    let hello = client.begin_due().unwrap();
    client.sent_begin(&hello).unwrap();
    client.sent_attach(&receiver_attach()).unwrap();
    let grant = client.flow_due().unwrap();
    client.sent_flow(&grant).unwrap();
    assert_eq!(
        (grant.next_incoming_id, grant.link()),
        (None, Some(flow(None, 10)))
    );

    server.on_begin(&hello).unwrap();
    server.on_attach(&receiver_attach()).unwrap();
    server.on_flow(&grant).unwrap();
    assert_eq!(
        (server.allowance(), server.can_send()),
        (0, Err(Blocked::NotAttached))
    );
    let reply = server.begin_due().unwrap();
    server.sent_begin(&reply).unwrap();
    server.sent_attach(&sender_attach(u32::MAX - 1)).unwrap();
    assert_eq!(server.allowance(), 10);

    client.on_begin(&reply).unwrap();
    client.on_attach(&sender_attach(u32::MAX - 1)).unwrap();
    for id in 0..5 {
        server.sent_transfer(&whole(id)).unwrap();
        client.on_transfer(&whole(id)).unwrap();
    }
    let refill = client.flow_due().unwrap();
    assert_eq!(
        (refill.next_incoming_id, refill.link()),
        (Some(n(4)), Some(flow(3, 10)))
    );
}

/// Sections 2.5.6 and 2.6.7.
#[test]
fn blocked_names_the_limit_that_binds() {
    for (amount, frames, why) in [
        (0, 5, Blocked::LinkCredit),
        (5, 0, Blocked::SessionWindow),
        (0, 0, Blocked::LinkCredit),
    ] {
        let producer = producer(amount, frames);
        assert_eq!((producer.can_send(), producer.allowance()), (Err(why), 0));
        assert_eq!(
            refused(&producer, |p| p.sent_transfer(&whole(0))),
            why.into()
        );
    }
    let mut ended = producer(0, 5);
    ended.link_mut().announce();
    ended.sent_end(&End::default()).unwrap();
    assert_eq!(
        (ended.can_send(), ended.flow_due()),
        (Err(Blocked::NotAttached), None)
    );
}

/// Sections 2.5.6 and 2.6.7.
#[test]
fn the_window_counts_frames_and_the_credit_counts_deliveries() {
    let mut producer = producer(10, 4);
    for (frame, allowance) in [(first(0), 2), (middle(), 1), (last(), 1), (first(1), 0)] {
        producer.sent_transfer(&frame).unwrap();
        assert_eq!(producer.allowance(), allowance);
    }
    assert_eq!(producer.can_send(), Err(Blocked::SessionWindow));
    assert_eq!(
        (
            producer.session().next_delivery_id(),
            producer.link().state()
        ),
        (n(2), (2, 8))
    );
}

/// Section 2.6.7: a shut window is not an empty queue, and the advance uses no ids.
#[test]
fn a_drain_waits_behind_a_shut_window() {
    let mut producer = producer(0, 0);
    producer.link_mut().set_available(1);
    producer
        .on_flow(&window(0, 0).with_link(drain(0, 10)))
        .unwrap();
    assert_eq!(producer.flow_due(), None);
    producer.on_flow(&window(0, 1)).unwrap();
    producer.sent_transfer(&whole(0)).unwrap();
    let answer = producer.flow_due().unwrap();
    producer.sent_flow(&answer).unwrap();
    assert_eq!(
        (answer.next_outgoing_id, answer.link()),
        (n(1), Some(with_backlog(0, drain(10, 0))))
    );
    assert_eq!(
        (producer.session().next_delivery_id(), producer.flow_due()),
        (n(1), None)
    );
}

#[test]
fn a_fault_in_one_half_of_a_flow_does_not_stop_the_other() {
    let mut producer = producer(0, 10);
    let ahead = Kind::TransferIdAhead {
        reported: n(1),
        actual: n(0),
    };
    assert_eq!(
        applied(producer.on_flow(&window(1, 10).with_link(flow(0, 5)))),
        ahead
    );
    assert_eq!(producer.link().allowance(), 5);
    let stranger = LinkFlow {
        handle: Handle(9),
        ..flow(0, 7)
    };
    assert_eq!(
        applied(producer.on_flow(&window(0, 3).with_link(stranger))),
        Kind::UnattachedHandle
    );
    assert_eq!((producer.link().allowance(), producer.allowance()), (5, 3));
}

#[test]
fn our_flow_counts_in_both_halves_or_in_neither() {
    let consumer = consumer(Policy::Manual, 1, 10);
    assert_eq!(
        refused(&consumer, |c| c
            .sent_flow(&window(None, 20).with_link(flow(0, 5)))),
        Kind::MissingTransferId.into()
    );
    assert_eq!(
        refused(&consumer, |c| c
            .sent_flow(&window(0, 20).with_link(flow(None, 5)))),
        Kind::MissingDeliveryCount.into()
    );
}

/// Section 2.5.6.
#[test]
fn a_faulty_transfer_still_uses_the_window() {
    let (mut producer, mut consumer) = (producer(1, 2), consumer(Policy::Manual, 1, 2));
    let stranger = Transfer {
        handle: Handle(9),
        ..whole(0)
    };
    assert_eq!(
        applied(producer.on_transfer(&stranger)),
        Kind::UnattachedHandle
    );
    assert_eq!(applied(producer.on_transfer(&whole(0))), Kind::WrongRole);
    assert_eq!(producer.session().incoming_window(), 0);

    assert_eq!(consumer.on_transfer(&stranger).unwrap_err().part(), None);
    consumer.on_transfer(&whole(0)).unwrap();
    let overrun = consumer.on_transfer(&whole(1));
    assert_eq!(overrun.unwrap_err().part().unwrap().delivery().id(), n(1));
    assert_eq!(
        applied(overrun),
        Kind::WindowOverrun {
            next_incoming_id: n(3),
            limit: n(2)
        }
    );
    assert_eq!(
        (consumer.outstanding(), consumer.unsettled().iter().count()),
        (2, 2)
    );
}

#[test]
fn an_endpoint_has_one_link() {
    let (producer, handle) = (producer(1, 1), Handle(1));
    assert_eq!(
        ignored(&producer, |p| p.on_attach(&Attach {
            handle,
            ..receiver_attach()
        })),
        Kind::TooManyLinks
    );
    assert_eq!(
        ignored(&producer, |p| p.on_attach(&receiver_attach())),
        Kind::HandleInUse
    );
    assert_eq!(
        ignored(&producer, |p| p
            .on_detach(&Detach { handle, ..CLOSE }, drop)),
        Kind::UnattachedHandle
    );
}

/// Section 2.7.6: the role is the author's.
#[test]
fn the_receiver_settles_first() {
    let (mut producer, mut consumer) = holding_three();
    let as_sender = Disposition {
        role: Role::Sender,
        ..accept(0, 2)
    };
    assert_eq!(released(|r| producer.on_disposition(&as_sender, r)), [0; 0]);
    assert_eq!(
        refused(&consumer, |c| c.sent_disposition(&as_sender, drop)),
        Kind::WrongRole.into()
    );
    assert_eq!(
        refused(&consumer, |c| c.sent_disposition(&accept(2, 1), drop)),
        Kind::BackwardRange {
            first: n(2),
            last: n(1)
        }
        .into()
    );

    assert_eq!(
        released(|r| consumer.sent_disposition(&accept(1, 2), r)),
        [1, 2]
    );
    assert_eq!(
        released(|r| producer.on_disposition(&accept(1, 2), r)),
        [1, 2]
    );
    assert_eq!(
        [producer.link().outstanding(), consumer.link().outstanding()],
        [1; 2]
    );
    assert_eq!(consumer.flow_due().unwrap().link(), Some(flow(3, 2)));
}

/// Section 2.8.3.
#[test]
fn in_mode_second_the_sender_settles_first() {
    fn attached<L: Link>(link: L, ours: Attach, peers: Attach) -> Endpoint<L, Growable> {
        let mut endpoint = Endpoint::new(session(0, 10, 10), link);
        endpoint.sent_attach(&ours).unwrap();
        endpoint.on_attach(&peers).unwrap();
        endpoint
    }
    let second = Attach {
        rcv_settle_mode: ReceiverSettleMode::Second,
        ..receiver_attach()
    };
    let mut producer = attached(Sender::new(), sender_attach(0), second);
    let mut consumer = attached(
        Receiver::new(Policy::OnSettlement, credit(2)),
        second,
        sender_attach(0),
    );
    let grant = consumer.flow_due().unwrap();
    consumer.sent_flow(&grant).unwrap();
    producer.on_flow(&grant).unwrap();
    for transfer in [
        Transfer {
            rcv_settle_mode: Some(ReceiverSettleMode::First),
            ..whole(0)
        },
        whole(1),
    ] {
        producer.sent_transfer(&transfer).unwrap();
        consumer.on_transfer(&transfer).unwrap();
    }
    assert_eq!(
        refused(&consumer, |c| c.sent_disposition(&accept(0, 1), drop)),
        Misuse::SenderSettlesFirst { delivery_id: n(1) }
    );

    let outcome = Disposition {
        settled: false,
        ..accept(0, 1)
    };
    assert_eq!(released(|r| consumer.sent_disposition(&outcome, r)), [0; 0]);
    assert_eq!(released(|r| producer.on_disposition(&outcome, r)), [0; 0]);
    assert_eq!(consumer.flow_due(), None);
    let settlement = Disposition {
        role: Role::Sender,
        ..accept(0, 1)
    };
    assert_eq!(
        released(|r| producer.sent_disposition(&settlement, r)),
        [0, 1]
    );
    assert_eq!(
        released(|r| consumer.on_disposition(&settlement, r)),
        [0, 1]
    );
    assert_eq!(consumer.flow_due().unwrap().link(), Some(flow(2, 2)));
}

/// Section 2.7.6.
#[test]
fn a_disposition_reaches_a_suspended_link_and_not_a_destroyed_one() {
    for (detach, lost) in [(SUSPEND, 0), (CLOSE, 3), (failure(), 3)] {
        let (mut producer, mut consumer) = holding_three();
        assert_eq!(released(|r| consumer.sent_detach(&detach, r)).len(), lost);
        assert_eq!(released(|r| producer.on_detach(&detach, r)).len(), lost);
        assert_eq!(
            released(|r| producer.on_disposition(&accept(0, 2), r)).len(),
            3 - lost
        );

        producer.sent_detach(&detach, drop).unwrap();
        consumer.on_detach(&detach, drop).unwrap();
        let elsewhere = Handle(4);
        assert_eq!(
            producer.on_attach(&Attach {
                handle: elsewhere,
                ..receiver_attach()
            }),
            Ok(())
        );
        assert_eq!(producer.sent_attach(&sender_attach(0)), Ok(()));
        assert_eq!(consumer.sent_attach(&receiver_attach()), Ok(()));
    }
}

/// Section 2.6.13.
#[test]
fn giving_up_old_ids_makes_room_for_resumed_deliveries() {
    let (_, mut consumer) = holding_three();
    consumer.on_detach(&SUSPEND, drop).unwrap();
    consumer.sent_detach(&SUSPEND, drop).unwrap();
    consumer.on_attach(&sender_attach(50)).unwrap();
    consumer.sent_attach(&receiver_attach()).unwrap();
    assert_eq!(consumer.flow_due(), None);
    consumer.remove_if(|delivery| delivery.id() != n(1));
    assert_eq!(consumer.outstanding(), 1);
    assert_eq!(consumer.flow_due().unwrap().link(), Some(flow(50, 2)));
}

/// Section 2.5.4.
#[test]
fn after_our_end_with_an_error_everything_is_dropped() {
    let (mut producer, mut consumer) = holding_three();
    let end = End {
        error: Some(Condition::IllegalState.into()),
    };
    producer.sent_end(&end).unwrap();
    consumer.sent_end(&end).unwrap();
    let before = (producer.clone(), consumer.clone());
    assert_eq!(consumer.on_transfer(&whole(3)), Ok(None));
    producer.on_transfer(&whole(0)).unwrap();
    producer.on_attach(&receiver_attach()).unwrap();
    producer
        .on_flow(&window(3, 9).with_link(flow(3, 9)))
        .unwrap();
    producer.on_disposition(&accept(0, 2), drop).unwrap();
    producer.on_detach(&CLOSE, drop).unwrap();
    assert_eq!((&producer, &consumer), (&before.0, &before.1));
    assert_eq!(
        refused(&consumer, |c| c.sent_disposition(&accept(0, 2), drop)),
        Kind::SessionState.into()
    );
    assert_eq!(
        refused(&consumer, |c| c.sent_detach(&CLOSE, drop)),
        Kind::SessionState.into()
    );
    assert_eq!(released(|r| producer.on_end(r)), [0, 1, 2]);
    assert_eq!(producer.link().outstanding(), 0);
}

#[test]
fn full_storage_blocks_only_a_delivery_that_needs_it() {
    for (mode, verdict) in [
        (SenderSettleMode::Mixed, Err(Blocked::StorageFull)),
        (SenderSettleMode::Settled, Ok(())),
    ] {
        let mut producer = Endpoint::<_, Fixed<1>>::new(session(0, 10, 10), Sender::new());
        producer.sent_attach(&sender_attach(0)).unwrap();
        producer.on_attach(&receiver_attach()).unwrap();
        producer
            .on_flow(&window(0, 10).with_link(flow(0, 10)))
            .unwrap();
        producer.sent_transfer(&first(0)).unwrap();
        assert_eq!(producer.can_send(), Ok(()));
        producer.sent_transfer(&last()).unwrap();
        assert_eq!(
            refused(&producer, |p| p.sent_transfer(&whole(1))),
            Blocked::StorageFull.into()
        );
        let disorder = Kind::Untracked(Untracked::OutOfOrder {
            delivery_id: n(0),
            newest: n(0),
        });
        assert_eq!(
            refused(&producer, |p| p.sent_transfer(&whole(0))),
            Misuse::from(disorder).into()
        );

        producer.sent_detach(&SUSPEND, drop).unwrap();
        producer.on_detach(&SUSPEND, drop).unwrap();
        producer
            .sent_attach(&Attach {
                snd_settle_mode: mode,
                ..sender_attach(0)
            })
            .unwrap();
        producer.on_attach(&receiver_attach()).unwrap();
        producer
            .on_flow(&window(2, 10).with_link(flow(0, 10)))
            .unwrap();
        assert_eq!(producer.can_send(), verdict);
        producer.sent_transfer(&presettled(1)).unwrap();
    }
}

#[test]
fn a_delivery_that_cannot_be_tracked_is_not_outstanding() {
    let mut consumer =
        Endpoint::<_, Fixed<1>>::new(session(0, 10, 10), Receiver::new(Policy::Manual, credit(5)));
    consumer.sent_attach(&receiver_attach()).unwrap();
    consumer.on_attach(&sender_attach(0)).unwrap();
    consumer.sent_flow(&consumer.flow_due().unwrap()).unwrap();
    consumer.on_transfer(&whole(0)).unwrap();
    assert_eq!(
        applied(consumer.on_transfer(&first(1))),
        Kind::Untracked(Untracked::StorageFull)
    );
    consumer.on_transfer(&abort()).unwrap();
    assert_eq!(
        (consumer.link().state(), consumer.link().outstanding()),
        ((2, 3), 1)
    );
}

#[test]
fn commands_reach_the_session_and_flows_reach_the_receiver() {
    let mut consumer = consumer(Policy::Manual, 5, 10);
    consumer.session_mut().set_window(SessionWindow::frames(20));
    assert_eq!(
        consumer.flow_due(),
        Some(Flow {
            outgoing_window: MAX_GRANT,
            ..window(0, 20)
        })
    );
    consumer
        .on_flow(&window(0, 10).with_link(with_backlog(7, flow(0, 5))))
        .unwrap();
    assert_eq!(consumer.link().available(), 7);
}

#[test]
fn a_consumers_allowance_is_the_lower_of_its_two_windows() {
    let allowances = [(3, 10), (10, 3)].map(|(a, b)| consumer(Policy::OnArrival, a, b).allowance());
    assert_eq!(allowances, [3, 3]);
}
