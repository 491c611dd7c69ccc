//! Bytes written out from the specification's layouts, and input that breaks them.

use amqp091_qos::wire::{
    ContentHeader, DecodeErrorKind, Decoded, EncodeError, Frame, MaxSize, Method, MethodId, Other,
    decode, decode_head,
};
use amqp091_qos::{
    Ack, AckMode, Cancel, Close, Consume, Deliver, Flow, Get, GetOk, Nack, PrefetchSize, Qos,
    Recover, Reject, ReplyCode, ShortStr, ShortStrError, Table,
};

use crate::{global, tag};

fn text(text: &str) -> ShortStr<'_> {
    ShortStr::new(text).unwrap()
}

fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

/// Section 4.2.3.
fn framed(kind: u8, channel: u16, payload: &[u8]) -> Vec<u8> {
    let size = u32::try_from(payload.len()).unwrap();
    [
        &[kind][..],
        &channel.to_be_bytes(),
        &size.to_be_bytes(),
        payload,
        &[0xCE],
    ]
    .concat()
}

fn both_ways(frame: Frame, bytes: &[u8]) {
    assert_eq!(
        decode(bytes, MaxSize::ANY),
        Ok(Decoded::Complete {
            value: frame,
            used: bytes.len()
        })
    );
    let mut encoded = vec![0; bytes.len()];
    assert_eq!(
        (frame.encode(&mut encoded), &encoded[..]),
        (Ok(bytes.len()), bytes)
    );
}

#[rustfmt::skip]
fn methods() -> Vec<(&'static str, Method<'static>, &'static str)> {
    let (a, b, c) = (text("a"), text("b"), text("c"));
    let consume = Consume { queue: a, consumer_tag: b, ..Consume::default() };
    let close = Close { reply_code: ReplyCode::PRECONDITION_FAILED, reply_text: a, class_id: 60, method_id: 80 };
    let (delivery_tag, named) = (tag(0x0102_0304_0506_0708), Some(tag(9)));
    vec![
        ("basic.qos", Method::Qos(Qos { prefetch_size: PrefetchSize::from_wire(0x0102_0304), ..global(0x0506) }), "003c000a 01020304 0506 01"),
        ("basic.qos-ok", Method::QosOk, "003c000b"),
        ("basic.consume", Method::Consume(Consume { no_local: true, ..consume }), "003c0014 0000 0161 0162 01 00000000"),
        ("basic.consume", Method::Consume(Consume { no_ack: true, ..consume }), "003c0014 0000 0161 0162 02 00000000"),
        ("basic.consume", Method::Consume(Consume { exclusive: true, ..consume }), "003c0014 0000 0161 0162 04 00000000"),
        ("basic.consume", Method::Consume(Consume { no_wait: true, arguments: Table(b"\x01kV"), ..consume }), "003c0014 0000 0161 0162 08 00000003 016b56"),
        ("basic.consume-ok", Method::ConsumeOk { consumer_tag: a }, "003c0015 0161"),
        ("basic.cancel", Method::Cancel(Cancel { consumer_tag: a, no_wait: true }), "003c001e 0161 01"),
        ("basic.cancel-ok", Method::CancelOk { consumer_tag: a }, "003c001f 0161"),
        ("basic.deliver", Method::Deliver(Deliver { consumer_tag: a, delivery_tag, redelivered: true, exchange: b, routing_key: c }), "003c003c 0161 0102030405060708 01 0162 0163"),
        ("basic.get", Method::Get(Get { queue: a, no_ack: true }), "003c0046 0000 0161 01"),
        ("basic.get-ok", Method::GetOk(GetOk { delivery_tag, redelivered: true, exchange: b, routing_key: c, message_count: 7 }), "003c0047 0102030405060708 01 0162 0163 00000007"),
        ("basic.get-empty", Method::GetEmpty, "003c0048 00"),
        ("basic.ack", Method::Ack(Ack::ALL), "003c0050 0000000000000000 01"),
        ("basic.reject", Method::Reject(Reject { delivery_tag: named, requeue: true }), "003c005a 0000000000000009 01"),
        ("basic.recover-async", Method::RecoverAsync(Recover { requeue: true }), "003c0064 01"),
        ("basic.recover", Method::Recover(Recover { requeue: false }), "003c006e 00"),
        ("basic.recover-ok", Method::RecoverOk, "003c006f"),
        ("basic.nack", Method::Nack(Nack { delivery_tag: named, multiple: false, requeue: true }), "003c0078 0000000000000009 02"),
        ("basic.nack", Method::Nack(Nack { delivery_tag: None, multiple: true, requeue: false }), "003c0078 0000000000000000 01"),
        ("channel.open", Method::ChannelOpen, "0014000a 00"),
        ("channel.open-ok", Method::ChannelOpenOk, "0014000b 00000000"),
        ("channel.flow", Method::Flow(Flow { active: true }), "00140014 01"),
        ("channel.flow-ok", Method::FlowOk(Flow { active: false }), "00140015 00"),
        ("channel.close", Method::ChannelClose(close), "00140028 0196 0161 003c 0050"),
        ("channel.close-ok", Method::ChannelCloseOk, "00140029"),
        ("connection.close", Method::ConnectionClose(close), "000a0032 0196 0161 003c 0050"),
        ("connection.close-ok", Method::ConnectionCloseOk, "000a0033"),
        ("tx.select", Method::TxSelect, "005a000a"),
        ("tx.select-ok", Method::TxSelectOk, "005a000b"),
        ("tx.commit", Method::TxCommit, "005a0014"),
        ("tx.commit-ok", Method::TxCommitOk, "005a0015"),
        ("tx.rollback", Method::TxRollback, "005a001e"),
        ("tx.rollback-ok", Method::TxRollbackOk, "005a001f"),
        ("confirm.select", Method::ConfirmSelect { no_wait: true }, "0055000a 01"),
        ("confirm.select-ok", Method::ConfirmSelectOk, "0055000b"),
    ]
}

#[test]
fn every_method_has_its_layout_and_no_other_length() {
    for (name, method, payload) in methods() {
        let (channel, payload) = (
            if name.starts_with("connection") {
                0
            } else {
                0x0102
            },
            hex(payload),
        );
        assert_eq!(method.id().name(), Some(name));
        both_ways(
            Frame::Method { channel, method },
            &framed(1, channel, &payload),
        );

        let fault = |payload: &[u8]| {
            decode(&framed(1, channel, payload), MaxSize::ANY)
                .unwrap_err()
                .kind()
        };
        assert!((0..payload.len()).all(|cut| fault(&payload[..cut]) == DecodeErrorKind::Truncated));
        assert_eq!(
            fault(&[&payload[..], &[0]].concat()),
            DecodeErrorKind::TrailingBytes
        );

        let disguised = Method::Other(Other {
            id: method.id(),
            arguments: &payload[4..],
        });
        assert_eq!(
            Frame::Method {
                channel,
                method: disguised
            }
            .encoded_len(),
            Err(EncodeError::Illegal {
                field: "method-id",
                reason: "is of a method that has its own variant"
            })
        );
    }
}

#[test]
fn the_other_frames() {
    both_ways(Frame::ProtocolHeader, &hex("414d5150 00000901"));
    both_ways(Frame::Heartbeat, &hex("08 0000 00000000 ce"));
    both_ways(
        Frame::Body {
            channel: 1,
            payload: b"hi",
        },
        &hex("03 0001 00000002 6869 ce"),
    );
    let header = ContentHeader {
        body_size: 0x0100_0000_0002,
        properties: &[0x10, 0, 2],
    };
    both_ways(
        Frame::Header { channel: 1, header },
        &framed(2, 1, &hex("003c 0000 0000010000000002 1000 02")),
    );
    let other = Other {
        id: MethodId::new(999, 1),
        arguments: &[7],
    };
    both_ways(
        Frame::Method {
            channel: 1,
            method: Method::Other(other),
        },
        &framed(1, 1, &hex("03e70001 07")),
    );
    assert_eq!(
        [other.id, MethodId::BASIC_PUBLISH].map(|id| id.to_string()),
        ["999.1", "basic.publish"]
    );
}

#[test]
fn reserved_fields_and_bits_are_skipped() {
    let bytes = framed(1, 1, &hex("003c0046 ffff 0161 fe"));
    let get = Get {
        queue: text("a"),
        no_ack: false,
    };
    assert_eq!(
        crate::streams::frames(&bytes),
        [Frame::Method {
            channel: 1,
            method: Method::Get(get)
        }]
    );
    assert_eq!(
        [
            get.ack_mode(),
            Get {
                no_ack: true,
                ..get
            }
            .ack_mode()
        ],
        [AckMode::Manual, AckMode::NoAck]
    );
}

#[test]
fn errors_name_the_field_and_the_code() {
    let method = |payload| framed(1, 1, &hex(payload));
    let header = |payload| framed(2, 1, &hex(payload));
    for (bytes, expected) in [
        (
            hex("414d5150 00010000"),
            "protocol-header is for version 0-1-0-0, not 0-0-9-1 (540 not-implemented)",
        ),
        (
            hex("414d58"),
            "frame has the unknown type 0x41 (501 frame-error)",
        ),
        (
            hex("04"),
            "frame has the unknown type 0x04 (501 frame-error)",
        ),
        (
            hex("08 0000 00000000 cd"),
            "frame-end is 0xcd, not 0xce (501 frame-error)",
        ),
        (
            hex("08 0000 00000001 00 ce"),
            "payload has bytes after the last field (501 frame-error)",
        ),
        (
            hex("08 0002 00000000 ce"),
            "channel is 2, but must be 0 (503 command-invalid)",
        ),
        (
            method("000a0033"),
            "channel is 1, but must be 0 (503 command-invalid)",
        ),
        (
            framed(1, 0, &hex("003c000b")),
            "channel is 0, which is for the connection alone (504 channel-error)",
        ),
        (
            framed(2, 0, b""),
            "channel is 0, which is for the connection alone (504 channel-error)",
        ),
        (
            framed(3, 0, b""),
            "channel is 0, which is for the connection alone (504 channel-error)",
        ),
        (
            method("003c000a 00000000 00"),
            "prefetch-count is cut short (501 frame-error)",
        ),
        (
            method("003c0014 0000 00 00 00 ffffffff"),
            "arguments is cut short (501 frame-error)",
        ),
        (
            method("003c003c 00 0000000000000000 00 00 00"),
            "delivery-tag may not be 0 (502 syntax-error)",
        ),
        (
            method("003c0015 01ff"),
            "consumer-tag is not UTF-8 (502 syntax-error)",
        ),
        (
            method("003c0046 0000 0100 00"),
            "queue holds a zero octet (502 syntax-error)",
        ),
        (
            header("0032 0000 0000000000000000 0000"),
            "class-id is 50, a class without content (501 frame-error)",
        ),
        (
            header("003c 0001 0000000000000000 0000"),
            "weight may not be 1 (502 syntax-error)",
        ),
        (
            header("003c 0000 0000000000000000 00"),
            "property-flags is cut short (501 frame-error)",
        ),
    ] {
        let error = decode(&bytes, MaxSize::ANY).unwrap_err();
        assert_eq!(error.to_string(), expected);
        assert_eq!(Some(error.field()), expected.split(' ').next());
        assert_eq!(decode_head(&bytes, MaxSize::ANY), Err(error));
    }
}

#[test]
fn a_large_frame_is_judged_by_its_header() {
    let header = hex("03 0001 00000ff8");
    let kind = |input, max| decode(input, max).map(drop).map_err(|error| error.kind());
    assert_eq!(kind(&header, MaxSize::new(4096)), Ok(()));
    assert_eq!(kind(&header, MaxSize::from_frame_max(0)), Ok(()));
    assert_eq!(
        kind(&header, MaxSize::from_frame_max(4095)),
        Err(DecodeErrorKind::TooLarge {
            size: 4096,
            max: 4095
        })
    );
    let largest = hex("03 0001 ffffffff");
    assert_eq!(
        kind(&largest, MaxSize::new(4096)),
        Err(DecodeErrorKind::TooLarge {
            size: (1 << 32) + 7,
            max: 4096
        })
    );

    let Ok(Decoded::Complete { value: head, used }) = decode_head(&header, MaxSize::ANY) else {
        panic!("no head")
    };
    assert_eq!((head.frame.channel(), used, head.remaining), (1, 7, 4089));
    assert!(matches!(
        decode_head(&header[..6], MaxSize::ANY),
        Ok(Decoded::NeedMore(_))
    ));
}

#[test]
fn illegal_frames_are_not_written() {
    let method = |channel, method| Frame::Method { channel, method };
    let header = |channel, properties| Frame::Header {
        channel,
        header: ContentHeader {
            body_size: 0,
            properties,
        },
    };
    let wrong_channel = "channel must be 0 for the connection class and for nothing else";
    let zero_tag = "delivery-tag may be 0 only with multiple";
    for (frame, error) in [
        (method(0, Method::QosOk), wrong_channel),
        (method(3, Method::ConnectionCloseOk), wrong_channel),
        (header(0, &[0, 0]), wrong_channel),
        (
            Frame::Body {
                channel: 0,
                payload: &[],
            },
            wrong_channel,
        ),
        (header(1, &[0]), "property-flags must be present"),
        (
            method(
                1,
                Method::Reject(Reject {
                    delivery_tag: None,
                    requeue: true,
                }),
            ),
            zero_tag,
        ),
        (
            method(
                1,
                Method::Nack(Nack {
                    delivery_tag: None,
                    multiple: false,
                    requeue: true,
                }),
            ),
            zero_tag,
        ),
    ] {
        assert_eq!(frame.encode(&mut [0; 64]).unwrap_err().to_string(), error);
    }
    assert_eq!(header(1, &[0, 0]).encoded_len(), Ok(22));
    assert_eq!(
        Frame::Heartbeat.put(&mut &mut [0; 7][..]),
        Err(EncodeError::BufferTooSmall { needed: 8 })
    );
    assert_eq!(Frame::Heartbeat.put(&mut &mut [0; 8][..]), Ok(8));
}

/// Section 4.2.5.3.
#[test]
fn a_short_string_is_checked_at_every_place() {
    for len in 1..=25 {
        for place in 0..len {
            for (octet, error) in [
                (0, Some(ShortStrError::ZeroOctet)),
                (1, None),
                (127, None),
                (128, Some(ShortStrError::NotUtf8)),
                (255, Some(ShortStrError::NotUtf8)),
            ] {
                let mut octets = vec![b'x'; len];
                octets[place] = octet;
                assert_eq!(ShortStr::from_wire(&octets).err(), error);
            }
        }
    }
    assert_eq!(
        [255, 256].map(|len| ShortStr::new(&"x".repeat(len)).err()),
        [None, Some(ShortStrError::TooLong)]
    );
    assert_eq!(format!("{0} {0:?}", text("größe")), "größe \"größe\"");
}
