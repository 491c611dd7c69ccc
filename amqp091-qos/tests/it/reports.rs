//! What the caller is told: caveats, violations, and their words.

use amqp091_qos::AckMode::{Manual, NoAck};
use amqp091_qos::QueueKind::{Classic, Quorum, Stream, Unknown};
use amqp091_qos::{
    Ack, AckMode, BodySize, ConsumerId, Dialect, Fixed, Flow, Prefetch, Qos, QueueKind, Recover,
    ReplyCode, Sender, Violation,
};

use crate::machines::{A, B, client, sized};
use crate::{global, local, tag};

const AS_ASKED: &str = "the limit applies as asked";
const MISSES: &str = "the limit does not reach a running consumer";
const NO_ACK: &str = "no limit counts a no-ack consumer";

/// The caveats of `second`, for a consumer that started under `first`.
fn caveats(dialect: Dialect, first: Qos, mode: AckMode, queue: QueueKind, second: Qos) -> String {
    let mut receiver = amqp091_qos::Receiver::<amqp091_qos::Growable>::new(dialect);
    _ = receiver.sent_qos(first).unwrap();
    _ = receiver.sent_consume(A, mode, queue).unwrap();
    let preview = receiver.check_qos(second);
    assert_eq!(receiver.sent_qos(second), preview);
    preview.unwrap().to_string()
}

#[test]
fn a_limit_says_when_it_falls_short() {
    for (first, mode, queue, second, expected) in [
        (local(3), Manual, Classic, local(3), AS_ASKED),
        (local(3), Manual, Classic, local(4), MISSES),
        (local(3), Manual, Classic, local(0), MISSES),
        (local(3), Manual, Classic, global(4), AS_ASKED),
        (local(3), Manual, Quorum, global(4), MISSES),
        (local(3), Manual, Quorum, global(0), AS_ASKED),
        (local(0), Manual, Quorum, local(0), AS_ASKED),
        (local(3), Manual, Unknown, global(0), AS_ASKED),
        (
            local(3),
            Manual,
            Unknown,
            global(4),
            "the limit reaches a running consumer only if its queue is classic",
        ),
        (local(3), NoAck, Classic, local(4), NO_ACK),
        (local(3), NoAck, Classic, local(0), AS_ASKED),
        (global(3), Manual, Classic, global(4), AS_ASKED),
        (
            global(3),
            Manual,
            Classic,
            local(4),
            &format!("{MISSES}; the channel's limit is erased"),
        ),
    ] {
        assert_eq!(
            caveats(Dialect::RABBITMQ, first, mode, queue, second),
            expected,
            "{first:?} {second:?}"
        );
    }
    assert_eq!(
        caveats(Dialect::RABBITMQ_4_3, local(3), Manual, Classic, global(3)),
        "the broker ignores global"
    );
    assert_eq!(
        caveats(Dialect::SPECIFICATION, local(3), Manual, Unknown, global(4)),
        AS_ASKED
    );
}

#[test]
fn a_consumer_says_when_it_escapes() {
    for (dialect, qos, mode, queue, expected) in [
        (Dialect::RABBITMQ, local(0), NoAck, Quorum, AS_ASKED),
        (Dialect::RABBITMQ, local(0), Manual, Classic, AS_ASKED),
        (
            Dialect::RABBITMQ,
            local(0),
            Manual,
            Quorum,
            "the queue replaces unlimited with a count of its own",
        ),
        (Dialect::RABBITMQ, local(1), NoAck, Classic, NO_ACK),
        (Dialect::RABBITMQ, global(1), NoAck, Classic, NO_ACK),
        (Dialect::SPECIFICATION, global(1), NoAck, Classic, NO_ACK),
    ] {
        assert_eq!(
            client(dialect, qos, 0)
                .sent_consume(B, mode, queue)
                .unwrap()
                .to_string(),
            expected
        );
    }
}

fn describe<T: std::fmt::Debug>(result: Result<T, Violation>) -> String {
    let violation = result.unwrap_err();
    format!(
        "{:?}, {:?}, {}: {violation}",
        violation.scope(),
        violation.effect(),
        violation.section()
    )
}

#[test]
fn a_clients_violations() {
    let mut sender = Sender::<Fixed<1>, Fixed<2>>::new(Dialect::RABBITMQ);
    let unlimited = sender.on_consume(A, Manual, Stream);
    _ = sender.on_qos(local(1)).unwrap();
    _ = sender.on_qos(global(1)).unwrap();
    _ = sender.on_consume(A, Manual, Classic).unwrap();
    let before = sender.clone();
    let got = [
        describe(unlimited),
        describe(sender.on_consume(B, NoAck, Stream)),
        describe(sender.on_consume(B, Manual, Quorum)),
        describe(sender.on_consume(A, Manual, Classic)),
        describe(sender.on_consume(ConsumerId(2), Manual, Classic)),
        describe(sender.on_get(Stream)),
        describe(sender.on_qos(sized(1))),
        describe(sender.on_flow(Flow { active: false })),
        describe(sender.on_recover(Recover { requeue: false }, |_, _| {})),
        describe(sender.on_ack(Ack::single(tag(4)), |_, _| {})),
        describe(sender.on_ack(
            Ack {
                delivery_tag: None,
                multiple: false,
            },
            |_, _| {},
        )),
        describe(sender.on_tx_rollback()),
    ];
    assert_eq!(sender, before);
    assert_eq!(
        got,
        [
            "Channel, Ignored, basic.qos prefetch-count: the broker refuses a consumer with no prefetch-count on this kind of queue (406 precondition-failed)",
            "Connection, Ignored, basic.consume: the broker refuses a no-ack consumer on this kind of queue (540 not-implemented)",
            "Connection, Ignored, basic.qos global: the broker refuses a consumer under a channel limit on this kind of queue (540 not-implemented)",
            "Connection, Ignored, basic.consume: consumer 0 is already running (530 not-allowed)",
            "Connection, Ignored, basic.consume: the storage for consumers has no room for id 2 (506 resource-error)",
            "Connection, Ignored, basic.get: the broker refuses basic.get on this kind of queue (540 not-implemented)",
            "Connection, Ignored, basic.qos prefetch-size: the broker refuses a prefetch-size other than 0 (540 not-implemented)",
            "Connection, Ignored, channel.flow: the broker refuses to switch channel.flow off (540 not-implemented)",
            "Connection, Ignored, basic.recover: the broker refuses basic.recover without requeue (540 not-implemented)",
            "Channel, Ignored, basic.ack: delivery tag 4 is not outstanding (406 precondition-failed)",
            "Channel, Ignored, basic.ack: delivery tag 0 without multiple names no delivery (406 precondition-failed)",
            "Channel, Ignored, tx: the channel is not transactional (406 precondition-failed)",
        ]
    );
}

#[test]
fn a_brokers_violations() {
    let mut receiver = client(
        Dialect::SPECIFICATION,
        Qos {
            prefetch_count: Prefetch::from_wire(1),
            global: true,
            ..sized(5)
        },
        1,
    );
    let mut got = vec![
        describe(receiver.on_deliver(A, tag(2))),
        describe(receiver.on_content_header(BodySize(6))),
        describe(receiver.on_deliver(A, tag(1))),
        describe(receiver.on_deliver(B, tag(3))),
    ];
    receiver.sent_flow(Flow { active: false }).unwrap();
    receiver.on_flow_ok(Flow { active: false });
    got.extend([4, 5].map(|n| describe(receiver.on_deliver(A, tag(n)))));
    assert_eq!(
        got,
        [
            "Channel, Applied, basic.qos prefetch-count: 2 deliveries are outstanding, above the connection's prefetch-count of 1 (406 precondition-failed)",
            "Channel, Applied, basic.qos prefetch-size: 6 octets are outstanding, above the connection's prefetch-size of 5 (406 precondition-failed)",
            "Channel, Ignored, basic.deliver delivery-tag: delivery tag 1 is not above the last, 2 (406 precondition-failed)",
            "Channel, Applied, basic.deliver: a delivery came for consumer 1, which is not running (406 precondition-failed)",
            "Channel, Applied, channel.flow: a delivery came while channel.flow was off (406 precondition-failed)",
            "Connection, Ignored, basic.deliver: the storage for outstanding deliveries is full (506 resource-error)",
        ]
    );
}

#[test]
fn values_in_words() {
    assert_eq!(
        [0, 7].map(|count| Prefetch::from_wire(count).to_string()),
        ["unlimited", "7"]
    );
    assert_eq!(
        [200, 999].map(|code| ReplyCode::from_wire(code).to_string()),
        ["200 reply-success", "999"]
    );
    let named: Vec<_> = (0..1000)
        .filter(|&code| ReplyCode::from_wire(code).name().is_some())
        .collect();
    assert_eq!(
        named,
        [
            200, 311, 312, 313, 320, 402, 403, 404, 405, 406, 501, 502, 503, 504, 505, 506, 530,
            540, 541
        ]
    );
}

#[test]
fn serde_keeps_the_types_checks() {
    let json = r#"{"prefetch_size":"unlimited","prefetch_count":{"limited":3},"global":true}"#;
    assert_eq!(serde_json::to_string(&global(3)).unwrap(), json);
    assert!(serde_json::from_str::<Prefetch>(r#"{"limited":0}"#).is_err());
    assert!(serde_json::from_str::<amqp091_qos::DeliveryTag>("0").is_err());
    assert_eq!(
        serde_json::to_string(&amqp091_qos::ShortStr::new("é").unwrap()).unwrap(),
        r#""é""#
    );
}

#[test]
fn a_stored_dialect_stays_readable() {
    let stored: serde_json::Value =
        serde_json::from_str(include_str!("../rabbitmq.dialect.json")).unwrap();
    assert_eq!(serde_json::to_value(Dialect::RABBITMQ).unwrap(), stored);
    assert_eq!(
        serde_json::from_value::<Dialect>(stored).unwrap(),
        Dialect::RABBITMQ
    );
}

#[test]
fn a_decode_error_shows_its_field_by_name() {
    use amqp091_qos::wire::{MaxSize, decode};
    let error = decode(b"\x01\0\x01\0\0\0\0\xce", MaxSize::ANY).unwrap_err();
    let debug = r#"DecodeError { kind: Truncated, field: "class-id" }"#;
    assert_eq!(format!("{error:?}"), debug);
    let json = r#"{"kind":"Truncated","field":"class-id"}"#;
    assert_eq!(serde_json::to_string(&error).unwrap(), json);
}
