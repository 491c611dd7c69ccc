//! Faults that were reported against other libraries and brokers, each with the right outcome.

use amqp10_flow::{
    Begin, Blocked, Fixed, Flow, Policy, Receiver, Session, SessionWindow, Unsettled,
};

use crate::script::*;
use crate::settlement::record;

/// <https://github.com/Azure/amqpnetlite/issues/315>
#[test]
fn count_and_credit_come_from_one_moment() {
    let mut receiver = granting(Policy::OnSettlement, 10);
    receiver.deliver(0..10);
    release(&mut receiver, 0..2);
    assert_eq!(receiver.flush(), Some(flow(10, 2)));
}

/// <https://github.com/Azure/amqpnetlite/issues/270>
#[test]
fn a_prefetch_window_stops_when_nothing_is_settled() {
    for (policy, expected) in [(Policy::OnSettlement, 100), (Policy::OnArrival, 1000)] {
        let (mut sender, mut receiver) = (granted_sender(0, 100), granting(policy, 100));
        while sender.can_send().is_ok() && sender.outstanding() < 1000 {
            let id = sender.outstanding();
            sender.deliver([id]);
            receiver.deliver([id]);
            if let Some(refill) = receiver.flush() {
                sender.on_flow(&refill).unwrap();
            }
        }
        assert_eq!(receiver.outstanding(), expected);
    }
}

/// <https://github.com/Azure/amqpnetlite/issues/326>
#[test]
fn raising_the_window_loses_no_finished_delivery() {
    let mut receiver = granting(Policy::OnSettlement, 200);
    for (ids, window) in [(0..99, 202), (99..199, 204)] {
        receiver.deliver(ids.clone());
        release(&mut receiver, ids.clone());
        assert_eq!(receiver.flow_due(), None);
        receiver.set_window(credit(window));
        assert_eq!(receiver.flush(), Some(flow(ids.end, window)));
    }
}

/// <https://github.com/Azure/amqpnetlite/issues/242>
#[test]
fn credit_is_kept_while_the_window_is_shut() {
    let mut producer = producer(2, 2);
    producer.sent_transfer(&whole(0)).unwrap();
    producer.sent_transfer(&whole(1)).unwrap();
    producer
        .on_flow(&window(0, 2).with_link(flow(2, 5)))
        .unwrap();
    assert_eq!(producer.can_send(), Err(Blocked::SessionWindow));
    producer.on_flow(&window(2, 100)).unwrap();
    assert_eq!(producer.allowance(), 5);
}

/// <https://github.com/Azure/amqpnetlite/issues/575>
#[test]
fn a_pipelined_flow_makes_up_no_counter() {
    let mut receiver = Receiver::new(Policy::OnArrival, credit(10));
    receiver.sent_attach(&receiver_attach()).unwrap();
    let flow = begun(0, 100).flow().with_link(receiver.flow_due().unwrap());
    assert_eq!((flow.next_incoming_id, flow.delivery_count), (None, None));

    let mut server = begun(4_294_967_292, 100);
    server.on_begin(&begin(0, 100)).unwrap();
    assert_eq!(server.on_flow(&flow), Ok(()));
}

/// <https://github.com/rabbitmq/rabbitmq-amqp1.0/pull/10>
#[test]
fn the_sender_picks_the_first_count() {
    assert_eq!(
        receiver(Policy::OnArrival, 100, 1000).flush(),
        Some(flow(1000, 100))
    );
}

/// <https://github.com/Azure/go-amqp/pull/48>
#[test]
fn the_peers_outgoing_window_stops_at_zero_and_limits_nothing() {
    let mut session = begun(0, 202);
    session
        .on_begin(&Begin {
            outgoing_window: 100,
            ..answer(0, 0)
        })
        .unwrap();
    for frame in 1..=101 {
        session.on_transfer().unwrap();
        assert_eq!(
            session.remote_outgoing_window(),
            100_u32.saturating_sub(frame)
        );
    }
    assert_eq!(session.flow_due().unwrap().incoming_window, 202);
}

/// <https://github.com/minghuaw/fe2o3-amqp/pull/169>
#[test]
fn transfer_ids_wrap() {
    let mut session = begun(0, 10);
    session.on_begin(&answer(4_294_967_294, 0)).unwrap();
    for id in [4_294_967_295, 0] {
        session.on_transfer().unwrap();
        assert_eq!(session.next_incoming_id(), Some(n(id)));
    }
}

/// <https://github.com/Azure/azure-uamqp-c/pull/465>
#[test]
fn the_refill_comes_no_later_than_the_last_permitted_delivery() {
    let mut receiver = granting(Policy::OnArrival, 2);
    receiver.deliver(0..2);
    assert_eq!(receiver.flush(), Some(flow(2, 2)));
}

/// <https://github.com/rabbitmq/rabbitmq-server/pull/13574>
#[test]
fn the_window_refills_with_no_link_flow() {
    let mut consumer = consumer(Policy::Manual, 100_000, 65_535);
    let mut refills = Vec::new();
    for id in 0..66_000 {
        consumer.on_transfer(&presettled(id)).unwrap();
        if let Some(refill) = consumer.flow_due() {
            consumer.sent_flow(&refill).unwrap();
            refills.push(Flow {
                outgoing_window: 0,
                ..refill
            });
        }
    }
    assert_eq!(refills, [window(32_768, 65_535), window(65_536, 65_535)]);
}

/// <https://github.com/amqp/rhea/issues/452>
#[test]
fn one_held_delivery_costs_one_slot() {
    let mut unsettled = Unsettled::<Fixed<2>>::new();
    record(&mut unsettled, 0).unwrap();
    for id in 1..=2048 {
        record(&mut unsettled, id).unwrap();
        unsettled.settle(&accept(id, id), drop).unwrap();
    }
    assert_eq!(
        unsettled.iter().map(|held| held.id()).collect::<Vec<_>>(),
        [n(0)]
    );
}

/// <https://github.com/Azure/amqpnetlite/issues/488>
#[test]
fn an_empty_queue_answers_a_drain() {
    let mut sender = sender(0);
    sender.on_flow(&drain(0, 1)).unwrap();
    assert_eq!(sender.flush(), Some(with_backlog(0, drain(1, 0))));
}

/// <https://github.com/apache/qpid-dispatch/pull/340>
#[test]
fn a_router_writes_off_drained_credit_on_both_legs() {
    let (mut downstream, mut upstream) = (granted_sender(0, 10), granting(Policy::Manual, 10));
    upstream.deliver(0..3);
    downstream.deliver(0..3);
    downstream.on_flow(&drain(3, 7)).unwrap();
    upstream.drain();
    upstream.flush().unwrap();
    upstream.on_flow(&drain(10, 0)).unwrap();
    downstream.flush().unwrap();
    assert_eq!([downstream.state(), upstream.state()], [(10, 0); 2]);

    downstream.on_flow(&flow(10, 5)).unwrap();
    upstream.set_window(credit(downstream.allowance()));
    assert_eq!(upstream.flush(), Some(flow(10, 5)));
}

/// <https://github.com/Particular/NServiceBus.Transport.AzureServiceBus/issues/63> and
/// <https://github.com/MassTransit/MassTransit/issues/2421>
#[test]
fn a_window_of_zero_is_neither_refused_nor_a_default() {
    for policy in [Policy::OnDemand, Policy::OnArrival, Policy::OnSettlement] {
        let receiver = receiver(policy, 0, 0);
        assert_eq!((receiver.window(), receiver.flow_due()), (credit(0), None));
    }
}

/// <https://github.com/apache/qpid-proton/pull/42>
#[test]
fn neither_window_is_copied_from_the_peers() {
    let mut session = Session::new(n(0), SessionWindow::frames(400));
    session.on_begin(&begin(0, 0)).unwrap();
    let reply = session.begin_due().unwrap();
    assert_eq!(
        (reply.incoming_window, reply.outgoing_window),
        (400, MAX_GRANT)
    );
}
