//! Faults reported against other libraries, each with the right outcome.

use amqp091_qos::wire::{EncodeError, Frame, Method};
use amqp091_qos::{
    Ack, AckMode, Allowance, ConsumerId, Dialect, Fixed, Misuse, Nack, Prefetch, QueueKind,
    Receiver, Recover, Step, ViolationKind,
};

use crate::machines::{A, would_violate};
use crate::{local, tag};

fn consuming(
    dialect: Dialect,
    queue: QueueKind,
    prefetch: u16,
    delivered: u64,
) -> Receiver<Fixed<8>> {
    let mut receiver = Receiver::new(dialect);
    _ = receiver.sent_qos(local(prefetch)).unwrap();
    receiver.on_qos_ok();
    _ = receiver.sent_consume(A, AckMode::Manual, queue).unwrap();
    (1..=delivered).for_each(|n| receiver.on_deliver(A, tag(n)).unwrap());
    receiver
}

/// smallrye-reactive-messaging 2084.
#[test]
fn recovery_sends_qos_again_before_consume() {
    let mut old = consuming(Dialect::RABBITMQ, QueueKind::Classic, 10, 2);
    old.on_close(|_, _| {});
    let consume = Step::Consume(ConsumerId::FIRST, AckMode::Manual, QueueKind::Classic);
    assert_eq!(
        old.rebuild().collect::<Vec<_>>(),
        [Step::Qos(local(10)), consume]
    );

    let mut forgetful = old.successor();
    _ = forgetful
        .sent_consume(A, AckMode::Manual, QueueKind::Classic)
        .unwrap();
    assert_eq!(forgetful.allowance(A), Allowance::Unlimited);
}

/// celery 10253.
#[test]
fn a_raised_limit_misses_a_running_consumer_only_on_rabbitmq() {
    for (dialect, misses, in_force) in [
        (Dialect::RABBITMQ, true, 1),
        (Dialect::SPECIFICATION, false, 8),
    ] {
        let mut receiver = consuming(dialect, QueueKind::Classic, 1, 0);
        assert_eq!(
            receiver
                .sent_qos(local(8))
                .unwrap()
                .misses_running_consumers,
            misses
        );
        receiver.on_qos_ok();
        assert_eq!(
            (receiver.last_qos(), receiver.prefetch(A)),
            (Some(local(8)), Some(Prefetch::from_wire(in_force)))
        );
    }
}

/// lapin 155.
#[test]
fn settling_everything_voids_buffered_tags() {
    let mut nacked = consuming(Dialect::RABBITMQ, QueueKind::Classic, 3, 3);
    let mut recovered = nacked.clone();
    nacked
        .sent_nack(
            Nack {
                delivery_tag: None,
                multiple: true,
                requeue: true,
            },
            |_, _| {},
        )
        .unwrap();
    recovered
        .sent_recover(Recover { requeue: true }, |_, _| {})
        .unwrap();
    recovered.on_recover_ok(|_, _| {});
    for mut receiver in [nacked, recovered] {
        assert_eq!(receiver.allowance(A), Allowance::Limited(3));
        assert_eq!(
            would_violate(receiver.sent_ack(Ack::single(tag(2)), |_, _| {})),
            ViolationKind::UnknownTag(tag(2))
        );
    }
}

/// rabbitmq-java-client 343.
#[test]
fn an_old_channels_tag_is_refused_and_never_becomes_zero() {
    let old = consuming(Dialect::RABBITMQ, QueueKind::Classic, 5, 5);
    let stale = old.ticket(tag(5)).unwrap();
    let mut new = old.successor();
    _ = new
        .sent_consume(A, AckMode::Manual, QueueKind::Classic)
        .unwrap();
    (1..=5).for_each(|n| new.on_deliver(A, tag(n)).unwrap());
    assert_eq!(new.redeem(stale), Err(Misuse::OldChannel(tag(5))));
    assert_eq!(new.acknowledge(stale), Err(Misuse::OldChannel(tag(5))));
    assert_eq!(new.redeem(new.ticket(tag(5)).unwrap()), Ok(tag(5)));

    let zero = Ack {
        delivery_tag: None,
        multiple: false,
    };
    assert_eq!(
        would_violate(new.sent_ack(zero, |_, _| {})),
        ViolationKind::ZeroTag
    );
    assert_eq!(
        Frame::Method {
            channel: 1,
            method: Method::Ack(zero)
        }
        .encoded_len(),
        Err(EncodeError::Illegal {
            field: "delivery-tag",
            reason: "may be 0 only with multiple"
        })
    );
}

/// celery 3267.
#[test]
fn a_growing_count_never_turns_unlimited() {
    assert_eq!(
        Prefetch::limited(65_535).map(Prefetch::to_wire),
        Some(65_535)
    );
    assert_eq!([0, 65_536, 65_537].map(Prefetch::limited), [None; 3]);
}

/// rabbitmq-server 14485.
#[test]
fn a_quorum_queue_gives_less_for_unlimited_and_we_say_so() {
    for (asked, in_force, capped) in [(0, 2000, true), (65_535, 65_535, false)] {
        let mut receiver = Receiver::<Fixed<8>>::new(Dialect::RABBITMQ);
        _ = receiver.sent_qos(local(asked)).unwrap();
        assert_eq!(
            receiver
                .sent_consume(A, AckMode::Manual, QueueKind::Quorum)
                .unwrap()
                .caps_unlimited,
            capped
        );
        assert_eq!(receiver.allowance(A), Allowance::Limited(in_force));
    }
}

/// go-rabbitmq 113.
#[test]
fn zero_is_unlimited_and_one_is_one_at_a_time() {
    let allowance =
        |prefetch| consuming(Dialect::RABBITMQ, QueueKind::Classic, prefetch, 0).allowance(A);
    assert_eq!(
        [0, 1].map(allowance),
        [Allowance::Unlimited, Allowance::Limited(1)]
    );
}
