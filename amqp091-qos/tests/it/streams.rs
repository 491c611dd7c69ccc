//! Real connections, beside Wireshark's reading of each method. Where a capture has several
//! connections, each file holds one after another.

use std::collections::HashMap;

use amqp091_qos::wire::{Decoded, Frame, MaxSize, Method, decode};
use amqp091_qos::{
    AckMode, ConsumerId, DeliveryTag, Dialect, Growable, LimitScope, Misuse, QueueKind, Receiver,
    ShortStr, ViolationKind,
};

use crate::tag;

pub struct Stream {
    pub to_server: &'static [u8],
    pub to_client: &'static [u8],
    rows: &'static str,
}

macro_rules! stream {
    ($name:literal) => {
        Stream {
            to_server: include_bytes!(concat!("../streams/", $name, ".c2s.bin")),
            to_client: include_bytes!(concat!("../streams/", $name, ".s2c.bin")),
            rows: include_str!(concat!("../streams/", $name, ".frames.tsv")),
        }
    };
}

pub const PREFETCH_10: Stream = stream!("rabbitmq4-pika-prefetch10");
const OVERRUN: Stream = stream!("rabbitmq3-pika-stream-prefetch5-overrun");
const DOUBLE_ACK: Stream = stream!("rabbitmq3-pika-tx-get-double-ack-sll");
const CONFIRMS: Stream = stream!("rabbitmq4-amqplib-confirms-on-consuming-channel-sll");
const ERASED: Stream = stream!("rabbitmq4-pika-channel5-consumer3-limit-erased");
const LATE_QOS: Stream = stream!("rabbitmq4-pika-qos-after-consume");
const MID_STREAM: Stream = stream!("rabbitmq4-pika-midstream");
const FIVE_UNLIMITED: Stream = stream!("rabbitmq4-pika-five-consumers-noqos");
const FIVE_AT_ONE: Stream = stream!("rabbitmq4-pika-five-consumers-prefetch1");
pub const STREAMS: [Stream; 9] = [
    FIVE_UNLIMITED,
    FIVE_AT_ONE,
    PREFETCH_10,
    OVERRUN,
    DOUBLE_ACK,
    CONFIRMS,
    ERASED,
    LATE_QOS,
    MID_STREAM,
];

pub fn frames(mut input: &[u8]) -> Vec<Frame<'_>> {
    let mut frames = Vec::new();
    while let Decoded::Complete { value, used } = decode(input, MaxSize::ANY).unwrap() {
        frames.push(value);
        input = &input[used..];
    }
    assert_eq!(input, b"");
    frames
}

impl Stream {
    /// The methods of both directions in the capture's order, each with its channel and its row.
    fn methods(&self) -> Vec<(Vec<&str>, u16, Method<'_>)> {
        let mut sides = [self.to_server, self.to_client].map(|bytes| {
            frames(bytes).into_iter().filter_map(|frame| match frame {
                Frame::Method { channel, method } => Some((channel, method)),
                _ => None,
            })
        });
        let rows = self.rows.lines().skip(1);
        let mut rows: Vec<Vec<_>> = rows.map(|row| row.split('\t').collect()).collect();
        rows.sort_by_key(|row| row[1]);
        let methods = rows.into_iter().map(|row| {
            let (channel, method) = sides[usize::from(row[2] == "s2c")].next().unwrap();
            (row, channel, method)
        });
        let methods = methods.collect();
        assert!(sides.iter_mut().all(|side| side.next().is_none()));
        methods
    }
}

fn columns(method: Method) -> Vec<(&'static str, String)> {
    let bit = |name, bit| (name, u8::from(bit).to_string());
    let tag = |tag: Option<DeliveryTag>| {
        (
            "delivery_tag",
            tag.map_or(0, DeliveryTag::to_wire).to_string(),
        )
    };
    let consumer = |name: ShortStr| ("consumer_tag", name.to_string());
    match method {
        Method::Qos(m) => vec![
            ("prefetch_size", m.prefetch_size.to_wire().to_string()),
            ("prefetch_count", m.prefetch_count.to_wire().to_string()),
            bit("global", m.global),
        ],
        Method::Consume(m) => vec![
            consumer(m.consumer_tag),
            bit("no_ack", m.no_ack),
            ("queue", m.queue.to_string()),
        ],
        Method::ConsumeOk { consumer_tag } | Method::CancelOk { consumer_tag } => {
            vec![consumer(consumer_tag)]
        }
        Method::Cancel(m) => vec![consumer(m.consumer_tag)],
        Method::Deliver(m) => vec![
            consumer(m.consumer_tag),
            tag(Some(m.delivery_tag)),
            bit("redelivered", m.redelivered),
        ],
        Method::Get(m) => vec![bit("no_ack", m.no_ack), ("queue", m.queue.to_string())],
        Method::GetOk(m) => vec![tag(Some(m.delivery_tag)), bit("redelivered", m.redelivered)],
        Method::Ack(m) => vec![tag(m.delivery_tag), bit("multiple", m.multiple)],
        Method::Reject(m) => vec![tag(m.delivery_tag), bit("requeue", m.requeue)],
        Method::ChannelClose(m) | Method::ConnectionClose(m) => {
            vec![("reply_code", m.reply_code.to_wire().to_string())]
        }
        _ => vec![],
    }
}

#[test]
fn every_field_is_what_wireshark_read() {
    for stream in &STREAMS {
        let header = stream.rows.lines().next().unwrap().split('\t');
        for (row, channel, method) in stream.methods() {
            assert_eq!(row[3..5], [channel.to_string(), method.id().to_string()]);
            let filled = header
                .clone()
                .zip(&row)
                .skip(5)
                .filter(|(_, cell)| !cell.is_empty());
            let expected: Vec<_> = filled
                .map(|(name, cell)| (name, cell.to_string()))
                .collect();
            let mut got = columns(method);
            got.retain(|(_, cell)| !cell.is_empty());
            assert_eq!(got, expected, "{row:?}");
        }
    }
}

#[test]
fn encoding_gives_the_same_bytes() {
    for bytes in STREAMS
        .iter()
        .flat_map(|stream| [stream.to_server, stream.to_client])
    {
        let mut encoded = Vec::new();
        for frame in frames(bytes) {
            frame.put(&mut encoded).unwrap();
        }
        assert_eq!(encoded, bytes);
    }
}

#[derive(Debug, Default, PartialEq)]
struct Verdict {
    peak: u32,
    /// The packet of the first violation, and its kind.
    violation: Option<(String, ViolationKind)>,
    caveats: Vec<String>,
}

fn replay(stream: &Stream, fresh: fn(Dialect) -> Receiver<Growable, Growable>) -> Verdict {
    let mut verdict = Verdict::default();
    let mut receivers = HashMap::new();
    let mut names = Vec::new();
    for (row, channel, method) in stream.methods() {
        let receiver = receivers
            .entry((row[1], channel))
            .or_insert_with(|| fresh(Dialect::RABBITMQ));
        let mut id = |name: ShortStr| {
            names.push(name.to_string());
            ConsumerId(
                names
                    .iter()
                    .position(|known| known == name.as_str())
                    .unwrap()
                    .try_into()
                    .unwrap(),
            )
        };
        let mut note = |caveats: amqp091_qos::Caveats| {
            verdict
                .caveats
                .extend((!caveats.is_empty()).then(|| caveats.to_string()));
        };
        let result = match method {
            Method::Qos(qos) => receiver.sent_qos(qos).map(note),
            Method::Consume(m) => receiver
                .sent_consume(id(m.consumer_tag), m.ack_mode(), QueueKind::Unknown)
                .map(&mut note),
            Method::Deliver(m) => {
                let id = id(m.consumer_tag);
                let result = receiver.on_deliver(id, m.delivery_tag);
                verdict.peak = verdict.peak.max(receiver.outstanding_for(id));
                result.map_err(Misuse::from)
            }
            Method::GetOk(m) => receiver
                .on_get_ok(m.delivery_tag, AckMode::Manual)
                .map_err(Misuse::from),
            // An ack from the server is a publisher confirm.
            Method::Ack(ack) if row[2] == "c2s" => receiver.sent_ack(ack, |_, _| {}),
            Method::TxSelect => receiver.sent_tx_select(),
            Method::TxCommit => receiver.sent_tx_commit(|_, _| {}),
            Method::TxRollback => receiver.sent_tx_rollback(),
            Method::QosOk => {
                receiver.on_qos_ok();
                Ok(())
            }
            _ => Ok(()),
        };
        match result {
            Err(Misuse::WouldViolate(violation)) => {
                verdict.violation = verdict
                    .violation
                    .or(Some((row[0].into(), violation.kind())));
            }
            other => other.unwrap(),
        }
    }
    verdict
}

fn verdict(peak: u32, violation: Option<(&str, ViolationKind)>, caveats: &[&str]) -> Verdict {
    Verdict {
        peak,
        violation: violation.map(|(packet, kind)| (packet.into(), kind)),
        caveats: caveats.iter().map(ToString::to_string).collect(),
    }
}

#[test]
fn a_kept_window_draws_no_complaint() {
    assert_eq!(replay(&PREFETCH_10, Receiver::new), verdict(10, None, &[]));
    assert_eq!(replay(&FIVE_AT_ONE, Receiver::new), verdict(1, None, &[]));
    assert_eq!(
        replay(&FIVE_UNLIMITED, Receiver::new),
        verdict(40, None, &[])
    );
}

#[test]
fn publisher_confirms_leave_the_window_alone() {
    assert_eq!(replay(&CONFIRMS, Receiver::new), verdict(4, None, &[]));
}

#[test]
fn the_overrun_of_an_old_stream_queue_is_caught() {
    let overrun = ViolationKind::Overrun {
        scope: LimitScope::Consumer,
        limit: 5,
        outstanding: 6,
    };
    assert_eq!(
        replay(&OVERRUN, Receiver::new),
        verdict(18, Some(("18", overrun)), &[])
    );
}

#[test]
fn an_ack_after_rollback_passes_and_a_double_ack_does_not() {
    let double_ack = Some(("65", ViolationKind::UnknownTag(tag(1))));
    assert_eq!(
        replay(&DOUBLE_ACK, Receiver::new),
        verdict(3, double_ack, &["no limit counts a no-ack consumer"])
    );
}

#[test]
fn limits_without_effect_are_caveats_and_not_overruns() {
    assert_eq!(
        replay(&ERASED, Receiver::new),
        verdict(3, None, &["the channel's limit is erased"])
    );
    assert_eq!(
        replay(&LATE_QOS, Receiver::new),
        verdict(20, None, &["the limit does not reach a running consumer"])
    );
}

#[test]
fn joining_late_accuses_nobody() {
    assert_eq!(
        replay(&MID_STREAM, Receiver::mid_stream),
        verdict(5, None, &[])
    );
    assert!(replay(&MID_STREAM, Receiver::new).violation.is_some());
}
