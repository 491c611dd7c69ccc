//! Bytes that are no frame, and values that may not become one.

use amqp10_flow::wire::{
    DecodeErrorKind as Kind, Decoded, EncodeError, MaxSize, Performative as P, decode, decode_head,
    split,
};
use amqp10_flow::{
    Attach, Condition, DeliveryState, Described, Disposition, End, ErrorInfo, Flow, Map, Symbols,
    Transfer,
};
use bytes::BytesMut;

use crate::codec::{framed, hex};
use crate::script::*;

/// Sections 2.2, 2.3.1 and 2.7.1. Every reader refuses these from their eight bytes.
#[test]
fn bad_headers() {
    let limit = MaxSize::new(512);
    let (bad, framing) = (|value| Kind::BadHeader { value }, Condition::FramingError);
    for (header, field, kind, code) in [
        ("00 00 00 07 02 00 00 00", "frame.size", bad(7), framing),
        ("00 00 00 08 01 00 00 00", "frame.doff", bad(1), framing),
        ("00 00 00 0B 03 00 00 00", "frame.doff", bad(3), framing),
        ("00 00 00 08 02 02 00 00", "frame.type", bad(2), framing),
        (
            "00 00 02 01 02 00 00 00",
            "frame.size",
            Kind::TooLarge {
                size: 513,
                limit: 512,
            },
            framing,
        ),
        (
            "'AMQP' 00 00 09 01",
            "protocol-header",
            Kind::UnsupportedProtocol {
                version: [0, 0, 9, 1],
            },
            Condition::NotImplemented,
        ),
    ] {
        let header = hex(header);
        let error = decode(&header, limit).unwrap_err();
        assert_eq!(
            (error.field(), error.kind(), error.code()),
            (field, kind, code)
        );
        assert_eq!(decode_head(&header, limit), Err(error));
        let mut buffer = BytesMut::from(&header[..]);
        assert_eq!((split(&mut buffer, limit), buffer.len()), (Err(error), 8));
    }
    let at_the_limit = hex("00 00 02 00 02 00 00 00");
    assert!(matches!(
        decode(&at_the_limit, limit),
        Ok(Decoded::NeedMore(_))
    ));
}

/// Sections 1.4, 1.6 and 2.7.
#[test]
fn bad_bodies() {
    let wrong = |constructor| Kind::WrongType { constructor };
    let above = |value, max| Kind::OutOfRange { value, max };
    let long_tag = format!("00 53 14 C0 26 03 43 43 A0 21 '{}'", "t".repeat(33));
    let decode_errors = [
        ("45", "frame.body", wrong(0x45)),
        ("00 53 19 45", "frame.body", Kind::UnknownDescriptor),
        ("00 53 41 45", "frame.body", Kind::UnknownDescriptor),
        (
            "00 80 00 00 00 01 00 00 00 17 45",
            "frame.body",
            Kind::UnknownDescriptor,
        ),
        ("00 A3 03 'end' 45", "frame.body", Kind::UnknownDescriptor),
        ("00 52 17 45", "frame.body", wrong(0x52)),
        ("00 53 17 40", "frame.body", wrong(0x40)),
        ("00 53 17 C0 02 01", "frame.body", Kind::Truncated),
        (
            "00 53 17 D0 FF FF FF FF FF FF FF FF",
            "frame.body",
            Kind::Truncated,
        ),
        ("00 53 17 C0 01 01", "end", Kind::BadCount),
        ("00 53 17 C0 02 00 40", "end", Kind::BadCount),
        ("00 53 17 C0 03 02 40 30", "end", wrong(0x30)),
        (
            "00 53 17 C0 05 01 00 53 24 45",
            "end.error",
            Kind::UnknownDescriptor,
        ),
        (
            "00 53 17 C0 0B 01 00 53 1D C0 05 01 A3 02 C3 A9",
            "error.condition",
            Kind::BadText,
        ),
        (
            "00 53 13 C0 09 07 40 43 43 43 43 43 53 01",
            "flow.link-credit",
            wrong(0x53),
        ),
        (
            "00 53 13 C0 09 07 40 43 43 43 43 43 54 01",
            "flow.link-credit",
            wrong(0x54),
        ),
        (
            "00 53 13 C0 09 07 40 43 43 43 43 43 70 01 00 00 00",
            "flow.link-credit",
            Kind::Truncated,
        ),
        (
            "00 53 13 C0 0F 0B 40 43 43 43 40 40 40 40 40 40 C1 02 01 40",
            "flow.properties",
            Kind::BadCount,
        ),
        (
            "00 53 13 C0 0C 0B 40 43 43 43 40 40 40 40 40 40 45",
            "flow.properties",
            wrong(0x45),
        ),
        (
            "00 53 11 C0 05 04 43 43 43 43",
            "begin.remote-channel",
            wrong(0x43),
        ),
        (
            "00 53 11 C0 0A 06 40 43 43 43 40 E0 02 01 40",
            "begin.offered-capabilities",
            wrong(0x40),
        ),
        (
            "00 53 12 C0 06 03 A1 01 FF 43 41",
            "attach.name",
            Kind::BadText,
        ),
    ];
    let invalid_fields = [
        ("00 53 13 45", "flow.incoming-window", Kind::Missing),
        (
            "00 53 13 C0 05 04 43 43 40 43",
            "flow.next-outgoing-id",
            Kind::Missing,
        ),
        (
            "00 53 13 C0 04 03 43 43 43",
            "flow.outgoing-window",
            Kind::Missing,
        ),
        ("00 53 11 45", "begin.next-outgoing-id", Kind::Missing),
        ("00 53 12 C0 04 02 A1 00 43", "attach.role", Kind::Missing),
        (
            "00 53 12 C0 07 04 A1 00 43 41 50 03",
            "attach.snd-settle-mode",
            above(3, 2),
        ),
        (
            "00 53 12 C0 08 05 A1 00 43 41 40 50 02",
            "attach.rcv-settle-mode",
            above(2, 1),
        ),
        ("00 53 14 45", "transfer.handle", Kind::Missing),
        (&long_tag, "transfer.delivery-tag", above(33, 32)),
        ("00 53 15 C0 02 01 41", "disposition.first", Kind::Missing),
        (
            "00 53 15 C0 04 02 56 02 43",
            "disposition.role",
            above(2, 1),
        ),
        ("00 53 16 45", "detach.handle", Kind::Missing),
    ];
    for (cases, code) in [
        (&decode_errors[..], Condition::DecodeError),
        (&invalid_fields, Condition::InvalidField),
    ] {
        for &(body, field, kind) in cases {
            let error = decode(&framed(&hex(body)), MaxSize::ANY).unwrap_err();
            assert_eq!(
                (error.field(), error.kind(), error.code()),
                (field, kind, code),
                "{body}"
            );
        }
    }
}

/// Each composite: its name, its descriptor, and its fields. A mandatory one has a value after `=`.
const COMPOSITES: [(&str, u8, &str); 13] = [
    (
        "begin",
        0x11,
        "remote-channel next-outgoing-id=43 incoming-window=43 outgoing-window=43 \
         handle-max offered-capabilities desired-capabilities properties",
    ),
    (
        "attach",
        0x12,
        "name=A100 handle=43 role=41 snd-settle-mode rcv-settle-mode source target unsettled \
         incomplete-unsettled initial-delivery-count max-message-size offered-capabilities \
         desired-capabilities properties",
    ),
    (
        "flow",
        0x13,
        "next-incoming-id incoming-window=43 next-outgoing-id=43 outgoing-window=43 handle \
         delivery-count link-credit available drain echo properties",
    ),
    (
        "transfer",
        0x14,
        "handle=43 delivery-id delivery-tag message-format settled more rcv-settle-mode state \
         resume aborted batchable",
    ),
    (
        "disposition",
        0x15,
        "role=41 first=43 last settled state batchable",
    ),
    ("detach", 0x16, "handle=43 closed error"),
    ("end", 0x17, "error"),
    ("error", 0x1d, "condition=A300 description info"),
    ("received", 0x23, "section-number=43 section-offset=44"),
    ("accepted", 0x24, ""),
    ("rejected", 0x25, "error"),
    ("released", 0x26, ""),
    (
        "modified",
        0x27,
        "delivery-failed undeliverable-here message-annotations",
    ),
];

#[test]
fn a_fault_in_any_field_has_that_fields_name_under_either_descriptor() {
    let list = |count: usize, fields: &[u8]| {
        let [size, count] = [fields.len() + 1, count].map(|n| u8::try_from(n).unwrap());
        [&[0xc0, size, count], fields].concat()
    };
    for (name, code, fields) in COMPOSITES {
        let mut lawful = Vec::new();
        // A fault after the last field is the composite's own.
        for (position, field) in fields.split_whitespace().chain([""]).enumerate() {
            let (field, value) = field.split_once('=').unwrap_or((field, "40"));
            let faulty = list(position + 1, &[&lawful[..], &[0x30]].concat());
            for descriptor in [
                format!("00 53 {code:02x}"),
                format!("00 A3 {:02x} 'amqp:{name}:list'", name.len() + 10),
            ] {
                let composite = [hex(&descriptor), faulty.clone()].concat();
                let body = match code {
                    ..=0x17 => composite,
                    0x1d => [hex("00 53 17"), list(1, &composite)].concat(),
                    _ => [
                        hex("00 53 15"),
                        list(5, &[hex("41 43 40 40"), composite].concat()),
                    ]
                    .concat(),
                };
                let error = decode(&framed(&body), MaxSize::ANY).unwrap_err();
                assert_eq!(
                    error.field(),
                    format!("{name}.{field}").trim_end_matches('.')
                );
            }
            lawful.extend(hex(&value.replace("00", " 00")));
        }
    }
}

#[test]
fn an_error_says_the_field_and_the_condition() {
    let error = decode(&framed(&hex("00 53 13 45")), MaxSize::ANY).unwrap_err();
    assert_eq!(
        error.to_string(),
        "flow.incoming-window: is mandatory, but missing (amqp:invalid-field)"
    );
}

#[test]
fn an_encoded_field_is_exactly_one_value_of_its_type() {
    for bytes in [
        "",
        "45",
        "C1 01 00 40",
        "C1 02 00",
        "A3 01 'a' 40",
        "00 53 28",
        "00 53 28 45 45",
    ]
    .map(hex)
    {
        assert!(Map::from_encoded(&bytes).is_err(), "{bytes:02x?}");
        assert!(Symbols::from_encoded(&bytes).is_err(), "{bytes:02x?}");
        assert!(Described::from_encoded(&bytes).is_err(), "{bytes:02x?}");
    }
}

/// Sections 1.6.21, 2.7.3, 2.7.4 and 2.8.7.
#[test]
fn illegal_values_are_not_encoded() {
    let error = Some(ErrorInfo {
        condition: "é",
        description: None,
        info: None,
    });
    let state = |state| {
        P::Disposition(Disposition {
            state: Some(state),
            ..accept(0, 0)
        })
    };
    let empty_received = Described::from_encoded(b"\x00\x53\x23\x45").unwrap();
    for (value, expected) in [
        (
            P::Attach(Attach {
                initial_delivery_count: None,
                ..sender_attach(0)
            }),
            "attach.initial-delivery-count",
        ),
        (
            P::Flow(Flow {
                link_credit: Some(credit(1)),
                ..window(0, 0)
            }),
            "flow.link-credit",
        ),
        (
            P::Transfer(Transfer::new(H, n(0), &[0; 33])),
            "transfer.delivery-tag",
        ),
        (P::End(End { error }), "error.condition"),
        (state(DeliveryState::Rejected { error }), "error.condition"),
        (state(DeliveryState::Other(empty_received)), "state"),
    ] {
        let refusal = value.on_channel(0).encode(&mut [0; 100]);
        assert!(
            matches!(refusal, Err(EncodeError::Illegal { field, .. }) if field == expected),
            "{refusal:?}"
        );
    }
    let longest_tag = P::Transfer(Transfer::new(H, n(0), &[0; 32])).on_channel(0);
    assert_eq!(longest_tag.encoded_len(), Ok(51));
    assert_eq!(
        longest_tag.put(&mut &mut [0; 50][..]),
        Err(EncodeError::BufferTooSmall { needed: 51 })
    );
}
