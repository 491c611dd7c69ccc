//! Frames as literal bytes, written out from sections 1.6, 2.3 and 2.7.

use amqp10_flow::wire::{
    Decoded, Frame, Head, MaxSize, Other, OtherKind, Performative as P, ProtocolHeader, decode,
    decode_head,
};
use amqp10_flow::{
    Attach, Begin, DeliveryState, Described, Detach, Disposition, End, ErrorInfo, Flow, Handle,
    Map, Outcome, ReceiverSettleMode, SenderSettleMode, Symbols, Terminus, Transfer,
};

use crate::script::*;

/// Hex bytes, where a word in quotes stands for its ASCII.
pub fn hex(text: &str) -> Vec<u8> {
    let word = |word: &str| match word.strip_prefix('\'') {
        Some(quoted) => quoted.trim_end_matches('\'').as_bytes().to_vec(),
        None => vec![u8::from_str_radix(word, 16).unwrap()],
    };
    text.split_whitespace().flat_map(word).collect()
}

/// An AMQP frame on channel 258.
pub fn framed(body: &[u8]) -> Vec<u8> {
    let size = u32::try_from(body.len() + 8).unwrap();
    [&size.to_be_bytes(), &[2, 0, 1, 2], body].concat()
}

/// Decodes exactly one frame, each of whose prefixes needs more.
#[track_caller]
fn read(bytes: &[u8]) -> Frame<'_> {
    for cut in 0..bytes.len() {
        let Ok(Decoded::NeedMore(need)) = decode(&bytes[..cut], MaxSize::ANY) else {
            panic!("{cut} bytes of {bytes:02x?} are not a prefix");
        };
        assert_eq!(
            cut + need.at_least().get(),
            if cut < 8 { 8 } else { bytes.len() }
        );
    }
    match decode(bytes, MaxSize::ANY) {
        Ok(Decoded::Complete { value, used }) if used == bytes.len() => value,
        other => panic!("{bytes:02x?}: {other:?}"),
    }
}

fn write(frame: Frame) -> Vec<u8> {
    let mut bytes = vec![0; frame.encoded_len().unwrap()];
    assert_eq!(frame.encode(&mut bytes), Ok(bytes.len()));
    bytes
}

/// Every form reads as the value, which is written as the first.
#[track_caller]
fn check(value: P, forms: &[&str]) {
    let frame = value.on_channel(258);
    assert_eq!(write(frame), framed(&hex(forms[0])));
    for form in forms {
        assert_eq!(read(&framed(&hex(form))), frame, "{form}");
    }
}

fn map() -> Option<Map<'static>> {
    Map::from_encoded(b"\xc1\x05\x02\xa3\x01k\x41").ok()
}

#[test]
fn flow_in_every_encoding() {
    let value = Flow {
        outgoing_window: 2048,
        ..window(0, 2048)
    }
    .with_link(flow(0, 1));
    check(
        P::Flow(value),
        &[
            "00 53 13 C0 11 07 43 70 00 00 08 00 43 70 00 00 08 00 43 43 52 01",
            "00 A3 0E 'amqp:flow:list' C0 11 07 43 70 00 00 08 00 43 70 00 00 08 00 43 43 52 01",
            "00 B3 00 00 00 0E 'amqp:flow:list' C0 11 07 43 70 00 00 08 00 43 70 00 00 08 00 43 43 52 01",
            "00 80 00 00 00 00 00 00 00 13 D0 00 00 00 26 00 00 00 0B 70 00 00 00 00 70 00 00 08 00 \
         52 00 70 00 00 08 00 70 00 00 00 00 52 00 70 00 00 00 01 40 56 00 42 40",
        ],
    );
}

/// Section 1.4: a field that is null or left off is not 0.
#[test]
fn flow_with_the_fewest_fields() {
    check(
        P::Flow(window(None, 0)),
        &[
            "00 53 13 C0 05 04 40 43 43 43",
            "00 53 13 C0 0C 0B 40 43 43 43 40 40 40 40 42 42 40",
        ],
    );
}

#[test]
fn flow_in_full() {
    let value = Flow {
        next_incoming_id: Some(n(255)),
        incoming_window: 256,
        next_outgoing_id: n(3),
        outgoing_window: 4,
        handle: Some(Handle(5)),
        delivery_count: Some(n(6)),
        link_credit: Some(credit(u32::MAX)),
        available: Some(8),
        drain: true,
        echo: true,
        properties: map(),
    };
    let fields = "52 FF 70 00 00 01 00 52 03 52 04 52 05 52 06 70 FF FF FF FF 52 08";
    check(
        P::Flow(value),
        &[
            &format!("00 53 13 C0 20 0B {fields} 41 41 C1 05 02 A3 01 'k' 41"),
            &format!("00 53 13 C0 22 0B {fields} 56 01 56 01 C1 05 02 A3 01 'k' 41"),
        ],
    );
}

#[test]
fn begin_short_and_full() {
    check(
        P::Begin(begin(1, 2)),
        &[
            "00 53 11 C0 07 04 40 52 01 52 02 43",
            "00 A3 0F 'amqp:begin:list' C0 0C 05 40 52 01 52 02 43 70 FF FF FF FF",
        ],
    );
    let full = Begin {
        remote_channel: Some(7),
        outgoing_window: 3,
        handle_max: Handle(0),
        offered_capabilities: Symbols::from_encoded(b"\xa3\x01a").ok(),
        desired_capabilities: Symbols::from_encoded(b"\xe0\x04\x01\xa3\x01b").ok(),
        properties: map(),
        ..begin(1, 2)
    };
    check(
        P::Begin(full),
        &[
            "00 53 11 C0 1B 08 60 00 07 52 01 52 02 52 03 43 A3 01 'a' E0 04 01 A3 01 'b' C1 05 02 A3 01 'k' 41",
        ],
    );
    assert_eq!(
        full.offered_capabilities.unwrap().as_encoded(),
        b"\xa3\x01a"
    );
}

#[test]
fn attach_short_and_full() {
    check(
        P::Attach(receiver_attach()),
        &[
            "00 53 12 C0 09 03 A1 04 'link' 43 41",
            "00 A3 10 'amqp:attach:list' C0 11 05 B1 00 00 00 04 'link' 43 56 01 50 02 50 00",
        ],
    );
    let unsettled = Attach {
        snd_settle_mode: SenderSettleMode::Unsettled,
        ..sender_attach(0)
    };
    check(
        P::Attach(unsettled),
        &["00 53 12 C0 11 0A A1 04 'link' 43 42 50 00 40 40 40 40 40 43"],
    );
    let full = Attach {
        snd_settle_mode: SenderSettleMode::Settled,
        rcv_settle_mode: ReceiverSettleMode::Second,
        source: Some(Terminus::Address("s")),
        target: Some(Terminus::Address("t")),
        unsettled: Map::from_encoded(b"\xc1\x01\x00").ok(),
        incomplete_unsettled: true,
        max_message_size: Some(256),
        offered_capabilities: Symbols::from_encoded(b"\xa3\x01a").ok(),
        desired_capabilities: Symbols::from_encoded(b"\xe0\x02\x00\xa3").ok(),
        properties: map(),
        ..Attach::sender("é", Handle(1), n(9))
    };
    check(
        P::Attach(full),
        &["00 53 12 C0 3B 0E A1 02 C3 A9 52 01 42 50 01 50 01 \
        00 53 28 C0 04 01 A1 01 's' 00 53 29 C0 04 01 A1 01 't' C1 01 00 41 52 09 \
        80 00 00 00 00 00 00 01 00 A3 01 'a' E0 02 00 A3 C1 05 02 A3 01 'k' 41"],
    );
}

#[test]
fn a_terminus_with_more_than_an_address_stays_encoded() {
    for (encoded, address) in [
        ("00 53 28 C0 06 02 A1 01 'q' 52 01", Some("q")),
        ("00 53 28 45", None),
        ("00 53 30 45", None),
    ] {
        let encoded = hex(encoded);
        let source = Terminus::Encoded(Described::from_encoded(&encoded).unwrap());
        let frame = P::Attach(Attach {
            source: Some(source),
            ..receiver_attach()
        })
        .on_channel(0);
        let bytes = write(frame);
        assert!(bytes.ends_with(&encoded));
        assert_eq!((read(&bytes), source.address()), (frame, address));
    }
}

/// Section 2.3.2: the payload starts where the list's size says that it ends.
#[test]
fn transfer_short_and_full() {
    check(P::Transfer(last()), &["00 53 14 C0 02 01 43"]);
    check(
        P::Transfer(Transfer {
            payload: b"\x40hi",
            ..whole(1)
        }),
        &[
            "00 53 14 C0 0A 04 43 52 01 A0 03 'tag' 43 40 'hi'",
            "00 A3 12 'amqp:transfer:list' C0 0F 06 43 52 01 B0 00 00 00 03 'tag' 43 40 42 40 'hi'",
        ],
    );
    let full = Transfer {
        message_format: Some(2),
        settled: Some(false),
        rcv_settle_mode: Some(ReceiverSettleMode::First),
        state: Some(Outcome::Released.into()),
        resume: true,
        aborted: true,
        batchable: true,
        ..first(1)
    };
    check(
        P::Transfer(full),
        &["00 53 14 C0 16 0B 43 52 01 A0 03 'tag' 52 02 42 41 50 00 00 53 26 45 41 41 41"],
    );
}

#[test]
fn disposition_with_each_state() {
    check(
        P::Disposition(accept(5, 7)),
        &[
            "00 53 15 C0 0B 05 41 52 05 52 07 41 00 53 24 45",
            "00 A3 15 'amqp:disposition:list' C0 1F 05 41 52 05 52 07 41 00 A3 12 'amqp:accepted:list' C0 01 00",
        ],
    );
    let error = ErrorInfo {
        condition: "x",
        description: None,
        info: None,
    };
    let transactional = b"\x00\x53\x34\xc0\x04\x01\xa0\x01t";
    for (state, encoded) in [
        (Outcome::Rejected.into(), "00 53 25 45"),
        (Outcome::Modified.into(), "00 53 27 45"),
        (
            DeliveryState::Rejected { error: Some(error) },
            "00 53 25 C0 0A 01 00 53 1D C0 04 01 A3 01 'x'",
        ),
        (
            DeliveryState::Received {
                section_number: 1,
                section_offset: 0,
            },
            "00 53 23 C0 04 02 52 01 44",
        ),
        (
            DeliveryState::Received {
                section_number: 0,
                section_offset: 255,
            },
            "00 53 23 C0 04 02 43 53 FF",
        ),
        (
            DeliveryState::Modified {
                delivery_failed: false,
                undeliverable_here: true,
                message_annotations: map(),
            },
            "00 53 27 C0 0A 03 40 41 C1 05 02 A3 01 'k' 41",
        ),
        (
            DeliveryState::Other(Described::from_encoded(transactional).unwrap()),
            "00 53 34 C0 04 01 A0 01 't'",
        ),
    ] {
        let value = Disposition {
            last: None,
            settled: false,
            state: Some(state),
            batchable: true,
            ..accept(0, 0)
        };
        let size = hex(encoded).len() + 6;
        check(
            P::Disposition(value),
            &[&format!("00 53 15 C0 {size:x} 06 41 43 40 40 {encoded} 41")],
        );
    }
}

#[test]
fn detach_and_end() {
    check(
        P::Detach(SUSPEND),
        &[
            "00 53 16 C0 02 01 43",
            "00 A3 10 'amqp:detach:list' C0 03 02 43 42",
        ],
    );
    check(
        P::End(End::default()),
        &[
            "00 53 17 45",
            "00 53 17 C0 01 00",
            "00 A3 0D 'amqp:end:list' D0 00 00 00 05 00 00 00 01 40",
        ],
    );
    let error = Some(ErrorInfo {
        condition: "x",
        description: Some("y"),
        info: map(),
    });
    let encoded = "00 53 1D C0 0E 03 A3 01 'x' A1 01 'y' C1 05 02 A3 01 'k' 41";
    check(
        P::Detach(Detach { error, ..CLOSE }),
        &[&format!("00 53 16 C0 16 03 43 41 {encoded}")],
    );
    check(
        P::End(End { error }),
        &[&format!("00 53 17 C0 14 01 {encoded}")],
    );
}

/// Section 1.6: a size of one byte holds up to 255, and a list's includes its count.
#[test]
fn sizes_widen_only_when_they_must() {
    for (len, head) in [
        (250, "C0 FF 03 A1 FA"),
        (251, "D0 00 00 01 03 00 00 00 03 A1 FB"),
        (255, "D0 00 00 01 07 00 00 00 03 A1 FF"),
        (256, "D0 00 00 01 0B 00 00 00 03 B1 00 00 01 00"),
    ] {
        let name = "n".repeat(len);
        check(
            P::Attach(Attach::receiver(&name, H)),
            &[&format!("00 53 12 {head} '{name}' 43 41")],
        );
    }
}

/// Section 1.2: a constructor's high nibble gives the width, and descriptors nest without limit.
#[test]
fn fields_beyond_the_known_ones_are_passed_over() {
    let deep = [vec![0; 100_000], vec![0x40; 100_001]].concat();
    let fixed = [
        (0x45, 0),
        (0x51, 1),
        (0x61, 2),
        (0x72, 4),
        (0x83, 8),
        (0x98, 16),
        (0x5f, 2),
    ]
    .map(|(constructor, width)| [vec![constructor], vec![0xff; width]].concat());
    let sized = [
        "A1 01 FF",
        "B0 00 00 00 01 FF",
        "C1 01 00",
        "D0 00 00 00 04 00 00 00 00",
        "E0 02 00 40",
        "F0 00 00 00 05 00 00 00 00 40",
    ]
    .map(hex);
    for extra in fixed.into_iter().chain(sized).chain([deep]) {
        let size = u32::try_from(extra.len() + 5).unwrap().to_be_bytes();
        let bytes = framed(
            &[
                &hex("00 53 17 D0"),
                &size[..],
                &hex("00 00 00 02 40"),
                &extra,
            ]
            .concat(),
        );
        let value = P::End(End::default()).on_channel(258);
        assert_eq!(
            decode(&bytes, MaxSize::ANY),
            Ok(Decoded::Complete {
                value,
                used: bytes.len()
            })
        );
    }
}

/// Sections 2.2, 2.3.1 and 2.4.5.
#[test]
fn headers_and_heartbeats() {
    for (frame, bytes) in [
        (
            Frame::ProtocolHeader(ProtocolHeader::Amqp),
            "'AMQP' 00 01 00 00",
        ),
        (
            Frame::ProtocolHeader(ProtocolHeader::Tls),
            "'AMQP' 02 01 00 00",
        ),
        (
            Frame::ProtocolHeader(ProtocolHeader::Sasl),
            "'AMQP' 03 01 00 00",
        ),
        (Frame::Heartbeat { channel: 1 }, "00 00 00 08 02 00 00 01"),
    ] {
        assert_eq!((read(&hex(bytes)), write(frame)), (frame, hex(bytes)));
    }
    assert_eq!(
        read(&hex("00 00 00 0C 03 00 00 01 FF FF FF FF")),
        Frame::Heartbeat { channel: 1 }
    );
    assert_eq!(
        read(&hex("00 00 00 10 03 00 00 01 FF FF FF FF 00 53 17 45")),
        P::End(End::default()).on_channel(1)
    );
}

#[test]
fn a_terminus_may_have_a_symbolic_descriptor() {
    let bytes = framed(&hex("00 53 12 C0 3A 07 A1 01 'n' 43 41 40 40 \
         00 A3 10 'amqp:source:list' C0 04 01 A1 01 's' 00 A3 10 'amqp:target:list' C0 04 01 A1 01 't'"));
    let attach = Attach::receiver("n", Handle(0)).with_addresses("s", "t");
    assert_eq!(read(&bytes), Frame::new(0x0102, attach));
}

#[test]
fn other_frames_keep_their_kind_and_their_bytes() {
    for (kind, frame_type, code, name) in [
        (OtherKind::Open, 0, 0x10, "open"),
        (OtherKind::Close, 0, 0x18, "close"),
        (OtherKind::SaslMechanisms, 1, 0x40, "sasl-mechanisms"),
        (OtherKind::SaslInit, 1, 0x41, "sasl-init"),
        (OtherKind::SaslChallenge, 1, 0x42, "sasl-challenge"),
        (OtherKind::SaslResponse, 1, 0x43, "sasl-response"),
        (OtherKind::SaslOutcome, 1, 0x44, "sasl-outcome"),
    ] {
        for descriptor in [
            format!("53 {code:x}"),
            format!("A3 {:x} 'amqp:{name}:list'", name.len() + 10),
        ] {
            let mut bytes = framed(&hex(&format!("00 {descriptor} C0 09 01 A0 06 'secret'")));
            bytes[5] = frame_type;
            let frame @ Frame::Other(other) = read(&bytes) else {
                panic!("{name}")
            };
            assert_eq!(
                (other.kind(), frame.name(), other.body()),
                (kind, name, &bytes[8..])
            );
            assert_eq!(write(frame), bytes);
            let shown = format!("{frame:?} {}", serde_json::to_string(&frame).unwrap());
            assert!(
                !shown.contains("115") && !shown.contains("secret"),
                "{shown}"
            );
        }
    }
}

#[test]
fn a_transfers_head_is_read_without_its_payload() {
    let head = hex("40 00 00 00 02 00 00 00 00 53 14 C0 0A 04 43 52 01 A0 03 'tag' 43");
    let value = Head {
        frame: P::Transfer(whole(1)).on_channel(0),
        remaining: (1 << 30) - head.len(),
    };
    assert_eq!(
        decode_head(&head, MaxSize::ANY),
        Ok(Decoded::Complete {
            value,
            used: head.len()
        })
    );
    for cut in 0..head.len() {
        let Ok(Decoded::NeedMore(need)) = decode_head(&head[..cut], MaxSize::ANY) else {
            panic!("{cut}")
        };
        assert!(cut + need.at_least().get() <= head.len());
    }
}

/// Sections 2.7.9 and 5.3.3.5.
#[test]
fn another_codecs_body_gets_the_header_for_its_kind() {
    let frame = |body: &str| {
        let (body, mut bytes) = (hex(body), Vec::new());
        Frame::Other(Other::from_encoded(3, &body).ok()?)
            .put(&mut bytes)
            .unwrap();
        Some(bytes)
    };
    assert_eq!(
        frame("00 53 18 45"),
        Some(hex("00 00 00 0c 02 00 00 03 00 53 18 45"))
    );
    assert_eq!(
        frame("00 53 44 45"),
        Some(hex("00 00 00 0c 02 01 00 03 00 53 44 45"))
    );
    assert_eq!([frame("00 53 13 45"), frame("00 53 18")], [None, None]);
}

/// Sections 2.7.3, 2.7.5 and 2.7.7 to 2.7.9.
#[test]
fn a_frame_gives_its_payload_its_error_and_its_addresses() {
    let error = "00 53 1d c0 04 01 a3 01 'x'";
    for (body, payload, condition) in [
        ("00 53 14 c0 02 01 43 'abc'".to_owned(), "abc", None),
        (format!("00 53 16 c0 0c 03 43 41 {error}"), "", Some("x")),
        (format!("00 53 17 c0 0a 01 {error}"), "", Some("x")),
        (format!("00 53 18 c0 0a 01 {error}"), "", Some("x")),
        ("00 53 18 45".to_owned(), "", None),
    ] {
        let bytes = framed(&hex(&body));
        let frame = read(&bytes);
        assert_eq!(frame.payload(), payload.as_bytes());
        assert_eq!(frame.error().map(|error| error.condition), condition);
    }
    let attach = framed(&hex(
        "00 53 12 c0 1a 07 a1 01 'l' 43 41 40 40 00 53 28 c0 04 01 a1 01 's' 00 53 29 c0 04 01 a1 01 't'",
    ));
    let expected = Attach::receiver("l", Handle(0)).with_addresses("s", "t");
    assert_eq!(read(&attach), Frame::new(258, expected));
}
