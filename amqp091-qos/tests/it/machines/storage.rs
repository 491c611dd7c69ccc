//! The room that deliveries take.

use amqp091_qos::AckMode::Manual;
use amqp091_qos::QueueKind::Classic;
use amqp091_qos::{
    Ack, Allowance, Blocked, ConnectionBudget, ConsumerId, Dialect, Fixed, Growable, Receiver,
    Sender, ViolationKind,
};

use super::{A, SMALL, broker, client};
use crate::{local, tag};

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
    _ = receiver.sent_consume(A, Manual, Classic).unwrap();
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
    _ = receiver.sent_consume(A, Manual, Classic).unwrap();
    (1..=50).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    (2..50).for_each(|n| receiver.sent_ack(Ack::single(tag(n)), |_, _| {}).unwrap());
    receiver
        .acknowledge(receiver.ticket(tag(50)).unwrap())
        .unwrap();
    receiver.sent_tx_select().unwrap();
    for _ in 0..3 {
        receiver.sent_ack(Ack::single(tag(1)), |_, _| {}).unwrap();
        assert_eq!(receiver.ack_due(), Some(Ack::up_to(tag(50))));
        receiver.sent_tx_rollback().unwrap();
        assert_eq!((receiver.ack_due(), receiver.outstanding()), (None, 2));
    }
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
        [336, 368, 40]
    );
    let base = size_of::<Sender<Fixed<1>>>();
    assert_eq!(
        [
            size_of::<Sender<Fixed<2>>>() - base,
            size_of::<Sender<Fixed<1>, Fixed<2>>>() - base
        ],
        [48, 64]
    );
}

#[test]
fn a_count_above_the_storage_is_a_caveat() {
    let receiver = Receiver::<Fixed<2>>::new(Dialect::RABBITMQ);
    let exceeds = |count| receiver.check_qos(local(count)).unwrap().exceeds_storage;
    assert_eq!([2, 3].map(exceeds), [false, true]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn connection_sizes() {
    use amqp091_qos::Client;
    let small = size_of::<Client<Fixed<16>, Fixed<1>>>();
    assert_eq!([size_of::<Client<Growable>>(), small], [168, 2824]);
}
