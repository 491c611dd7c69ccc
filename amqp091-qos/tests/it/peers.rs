//! What real brokers do beyond the specification, as read from their sources.

use amqp091_qos::AckMode::Manual;
use amqp091_qos::QueueKind::{self, Classic, Quorum, Unknown};
use amqp091_qos::wire::{Frame, MaxSize, Method, MethodId, Other, decode};
use amqp091_qos::{
    Ack, Allowance, Dialect, Fixed, Growable, Misuse, Outcome, Prefetch, Qos, Receiver, Recover,
    ShortStr, ViolationKind,
};

use crate::machines::{A, would_violate};
use crate::{global, local, tag};

type Channel = Receiver<Growable, Growable>;

const RESEND: Recover = Recover { requeue: false };

fn consuming(dialect: Dialect, qos: Qos, queue: QueueKind, delivered: u64) -> Channel {
    let mut channel = Channel::new(dialect);
    set(&mut channel, qos);
    _ = channel.sent_consume(A, Manual, queue).unwrap();
    deliver(&mut channel, 1..=delivered);
    channel
}

fn set(channel: &mut Channel, qos: Qos) {
    _ = channel.sent_qos(qos).unwrap();
    channel.on_qos_ok();
}

fn deliver(channel: &mut Channel, tags: impl IntoIterator<Item = u64>) {
    for n in tags {
        assert_eq!(channel.on_deliver(A, tag(n)), Ok(()), "tag {n}");
    }
}

fn ack(channel: &mut Channel, n: u64) -> Result<(), Misuse> {
    channel.sent_ack(Ack::single(tag(n)), |_, _| {})
}

fn fault(channel: &mut Channel, n: u64) -> ViolationKind {
    channel.on_deliver(A, tag(n)).unwrap_err().kind()
}

#[test]
fn deliveries_resent_before_recover_ok_stand() {
    for dialect in [
        Dialect::LAVINMQ,
        Dialect::QPID_BROKER_J,
        Dialect::SPECIFICATION,
    ] {
        // Prefetch, held at the recover, arriving before recover-ok, and void among those.
        for (count, held, arriving, void) in [
            (2, 2, 3..=4, vec![]),
            (9, 2, 3..=4, vec![]),
            (3, 2, 3..=6, vec![3]),
            (3, 2, 3..=3, vec![3]),
        ] {
            let mut channel = consuming(dialect, local(count), Classic, held);
            channel.sent_recover(RESEND, |_, _| {}).unwrap();
            deliver(&mut channel, arriving.clone());
            let mut voided = Vec::new();
            channel.on_recover_ok(|delivery, _| voided.push(delivery.tag.to_wire()));
            assert_eq!(voided, void);
            for n in arriving {
                assert_eq!(ack(&mut channel, n).is_ok(), !void.contains(&n), "tag {n}");
            }
            assert_eq!(channel.allowance(A), Allowance::Limited(count));
        }
    }
}

#[test]
fn resent_deliveries_fill_the_window_and_may_be_acknowledged_at_once() {
    let mut channel = consuming(Dialect::LAVINMQ, local(2), Classic, 2);
    set(&mut channel, local(1));
    channel.sent_recover(RESEND, |_, _| {}).unwrap();
    deliver(&mut channel, 3..=4);
    assert_eq!(ack(&mut channel, 3), Ok(()));
    channel.on_recover_ok(|delivery, _| panic!("{delivery:?} is live"));
    assert_eq!(channel.allowance(A), Allowance::Limited(0));
    assert!(matches!(
        fault(&mut channel, 5),
        ViolationKind::Overrun { .. }
    ));
}

#[test]
fn lavinmq_has_a_default_and_no_quorum_queues() {
    let mut channel = Channel::new(Dialect::LAVINMQ);
    assert!(channel.sent_consume(A, Manual, Quorum).unwrap().is_empty());
    assert_eq!(channel.prefetch(A), Some(Prefetch::from_wire(65_535)));
    set(&mut channel, local(0));
    assert_eq!(channel.prefetch(A), Some(Prefetch::Unlimited));
}

#[test]
fn broker_j_frees_at_the_ack_and_resends_after_a_rollback() {
    let mut channel = consuming(Dialect::QPID_BROKER_J, global(2), Unknown, 2);
    channel.sent_tx_select().unwrap();
    ack(&mut channel, 1).unwrap();
    deliver(&mut channel, [3]);
    let mut ended = Vec::new();
    channel
        .sent_tx_rollback_with(|delivery, outcome| ended.push((delivery.tag, outcome)))
        .unwrap();
    assert_eq!(ended, [(tag(1), Outcome::Requeued)]);
    assert_eq!(
        would_violate(ack(&mut channel, 1)),
        ViolationKind::UnknownTag(tag(1))
    );

    // The commit does not free the same place a second time.
    ack(&mut channel, 2).unwrap();
    channel.sent_tx_commit(|_, _| {}).unwrap();
    assert_eq!(channel.allowance(A), Allowance::Limited(1));
}

#[test]
fn rabbitmq_4_3_resumes_a_quorum_consumer_that_timed_out() {
    let gone = ViolationKind::NotConsuming(A);
    let cancelled = |dialect, queue| {
        let mut channel = consuming(dialect, local(1), queue, 1);
        channel.on_cancel(A);
        channel
    };
    let mut channel = cancelled(Dialect::RABBITMQ_4_3, Quorum);
    ack(&mut channel, 1).unwrap();
    deliver(&mut channel, [2]);
    assert!(matches!(
        fault(&mut channel, 3),
        ViolationKind::Overrun { .. }
    ));

    let mut answered = cancelled(Dialect::RABBITMQ_4_3, Quorum);
    answered.sent_cancel_ok(A);
    let classic = cancelled(Dialect::RABBITMQ_4_3, Classic);
    for mut channel in [answered, classic, cancelled(Dialect::RABBITMQ, Quorum)] {
        ack(&mut channel, 1).unwrap();
        assert_eq!(fault(&mut channel, 2), gone);
    }
}

#[test]
fn rabbitmq_4_3_may_permit_global() {
    let dialect = Dialect::announced("RabbitMQ", "4.3.1", true);
    let mut channel = consuming(dialect, global(2), Classic, 2);
    set(&mut channel, global(4));
    assert_eq!(channel.prefetch(A), Some(Prefetch::from_wire(2)));
    deliver(&mut channel, 3..=4);
    assert_eq!(channel.prefetch(A), Some(Prefetch::from_wire(4)));
    assert!(matches!(
        fault(&mut channel, 5),
        ViolationKind::Overrun { limit: 4, .. }
    ));

    // Under either reading, a consumer keeps a limit that was set without `global`.
    let mut channel = consuming(dialect, local(2), Classic, 2);
    set(&mut channel, global(4));
    assert!(matches!(
        fault(&mut channel, 3),
        ViolationKind::Overrun { limit: 2, .. }
    ));
}

#[test]
fn the_product_picks_the_dialect() {
    let mut newest = Dialect::RABBITMQ_4_3;
    newest.global_may_limit_channel = true;
    for (product, version, per_consumer_qos, dialect) in [
        ("RabbitMQ", "3.10.8", true, Dialect::RABBITMQ),
        ("RabbitMQ", "4.2.5", true, Dialect::RABBITMQ),
        ("RabbitMQ", "4.3.0-rc.1", true, newest),
        ("RabbitMQ", "4.10+build", true, newest),
        ("RabbitMQ", "3.2.4", false, Dialect::SPECIFICATION),
        ("LavinMQ", "2.6.0", true, Dialect::LAVINMQ),
        ("qpid", "10.0.0", false, Dialect::QPID_BROKER_J),
        ("another", "5.0", true, Dialect::RABBITMQ),
        ("", "", false, Dialect::SPECIFICATION),
    ] {
        assert_eq!(
            Dialect::announced(product, version, per_consumer_qos),
            dialect
        );
        let stored = serde_json::to_string(&dialect).unwrap();
        assert_eq!(serde_json::from_str::<Dialect>(&stored).unwrap(), dialect);
    }
    let start = Other {
        id: MethodId::CONNECTION_START,
        arguments: b"\x00\x09\0\0\0\x11\x07productS\0\0\0\x04qpid",
    };
    assert_eq!(start.dialect(), Ok(Some(Dialect::QPID_BROKER_J)));
}

#[test]
fn no_fixed_storage_fits_an_unlimited_count() {
    let fits = |count| Prefetch::from_wire(count).fits::<Fixed<2>>();
    assert_eq!([0, 2, 3].map(fits), [false, true, false]);
    assert!(Prefetch::Unlimited.fits::<Growable>());

    let mut channel = Receiver::<Fixed<2>>::new(Dialect::RABBITMQ);
    assert!(channel.check_qos(local(0)).unwrap().exceeds_storage);
    assert!(
        channel
            .sent_consume(A, Manual, Classic)
            .unwrap()
            .exceeds_storage
    );
}

#[test]
fn a_ticket_knows_its_channel() {
    let [one, mut two] = [1, 2].map(|number| {
        let mut channel = Channel::for_channel(Dialect::RABBITMQ, number);
        _ = channel.sent_consume(A, Manual, Classic).unwrap();
        deliver(&mut channel, [1]);
        channel
    });
    let foreign = one.ticket(tag(1)).unwrap();
    assert_eq!(two.acknowledge(foreign), Err(Misuse::OtherChannel(1)));
    assert_eq!(two.ack_due(), None);
}

fn method(bytes: &[u8]) -> Method<'_> {
    match decode(bytes, MaxSize::ANY).unwrap().complete() {
        Some(frame @ Frame::Method { method, .. }) => {
            let mut written = Vec::new();
            frame.put(&mut written).unwrap();
            assert_eq!(written, bytes);
            method
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn octets_that_are_not_text_hide_no_tag_and_no_code() {
    let bytes = b"\x01\0\x01\0\0\0\x15\0\x3c\0\x3c\x01c\0\0\0\0\0\0\0\x07\0\0\x04caf\xe9\xce";
    let Method::Deliver(deliver) = method(bytes) else {
        panic!("not a delivery")
    };
    let key = deliver.routing_key;
    assert_eq!(deliver.delivery_tag, tag(7));
    assert_eq!(
        (key.as_str(), key.as_bytes(), key.is_text()),
        ("caf", &b"caf"[..], false)
    );
    assert_eq!(
        (key.octets(), &*key.to_string()),
        (&b"caf\xe9"[..], r"caf\xe9")
    );
    assert_ne!(key, ShortStr::new("caf").unwrap());
    let as_tag = Method::CancelOk { consumer_tag: key };
    assert!(as_tag.on_channel(1).encoded_len().is_err());

    let bytes = b"\x01\0\x01\0\0\0\x11\0\x14\0\x28\x01\x94\x06\xc3\xa9\xc3...\0\x3c\0\x14\xce";
    let Method::ChannelClose(close) = method(bytes) else {
        panic!("not a close")
    };
    assert_eq!(
        (close.reply_code.to_wire(), close.reply_text.as_str()),
        (404, "é")
    );
}

#[test]
fn no_output_shows_a_credential() {
    let shown = |id| {
        let arguments = &[201, 202, 203];
        let frame = Method::Other(Other { id, arguments }).on_channel(0);
        [format!("{frame:?}"), serde_json::to_string(&frame).unwrap()]
            .map(|text| text.contains("202"))
    };
    for secret in [11, 20, 21, 70] {
        assert_eq!(shown(MethodId::new(10, secret)), [false; 2]);
    }
    assert_eq!(shown(MethodId::CONNECTION_TUNE), [true; 2]);
}
