//! What the codec refuses, and what it says.

use std::num::NonZeroU32;

use bytes::BytesMut;
use mqtt5_flow::wire::{
    DecodeErrorKind as Kind, EncodeError, OlderVersion, Other, PacketType, decode_head,
    decode_outline, split,
};
use mqtt5_flow::{Connack, Connect, Disconnect, Properties, Property, Publish, Will};

use crate::*;

#[track_caller]
fn refuses(bytes: &[u8], field: &str, kind: Kind, code: u8) {
    let error = decode(bytes, MaxSize::ANY).unwrap_err();
    assert_eq!(
        (error.field(), error.kind(), error.code().to_wire()),
        (field, kind, code)
    );
    assert_eq!(decode_head(bytes, MaxSize::ANY), Err(error));
}

#[track_caller]
fn illegal(packet: Packet, message: &str) {
    let error = crate::properties::values::check_packet(&packet).unwrap_err();
    assert!(matches!(error, EncodeError::Illegal { .. }));
    assert_eq!(error.to_string(), message);
}

/// 3.1.2.11.3, 3.2.2.3.3
#[test]
fn receive_maximum_zero_or_twice_is_a_protocol_error_and_cut_short_is_malformed() {
    for build in [connect_with, connack_with] {
        refuses(&build(b"\x21\0\0"), "Receive Maximum", Kind::Zero, 0x82);
        refuses(
            &build(b"\x21\0\x05\x21\0\x05"),
            "Receive Maximum",
            Kind::Repeated,
            0x82,
        );
        refuses(&build(b"\x21\0"), "Receive Maximum", Kind::Truncated, 0x81);
    }
    // 2.2.2.2
    refuses(
        b"\x40\x07\0\x01\0\x03\x21\0\x05",
        "Receive Maximum",
        Kind::Misplaced,
        0x81,
    );
    assert_eq!(
        decode(&connack_with(b"\x21\0\0"), MaxSize::ANY)
            .unwrap_err()
            .to_string(),
        "Receive Maximum may not be 0: reason code 0x82 (Protocol Error)"
    );
    assert_eq!(ReceiveMaximum::from_wire(0).unwrap_err().code(), code(0x82));
}

#[test]
fn an_older_version_is_named() {
    let older = Kind::OlderVersion;
    let connect = |protocol: &[u8]| framed(0x10, &[protocol, b"\x02\0\x3C\0\x01c"]);
    let field = "Protocol Version";
    refuses(
        &connect(b"\0\x04MQTT\x04"),
        field,
        older(OlderVersion::V3_1_1),
        0x84,
    );
    refuses(
        &connect(b"\0\x06MQIsdp\x03"),
        field,
        older(OlderVersion::V3_1),
        0x84,
    );
    refuses(
        b"\x20\x02\0\x01",
        field,
        older(OlderVersion::Unstated),
        0x82,
    );
    refuses(
        &connect(b"\0\x04MQTT\x06"),
        field,
        Kind::UnknownProtocol,
        0x84,
    );
    refuses(
        &connect(b"\0\x04AMQP\x05"),
        "Protocol Name",
        Kind::UnknownProtocol,
        0x84,
    );
    assert_eq!(
        decode(&connect(b"\0\x04MQTT\x04"), MaxSize::ANY)
            .unwrap_err()
            .to_string(),
        "Protocol Version is that of MQTT 3.1.1, not MQTT 5: \
         reason code 0x84 (Unsupported Protocol Version)"
    );
}

/// 2.1.2, MQTT-2.1.3-1, MQTT-3.3.1-4, MQTT-3.3.1-2
#[test]
fn only_the_listed_first_bytes_are_legal() {
    let fixed = [
        0x10, 0x20, 0x40, 0x50, 0x62, 0x70, 0x82, 0x90, 0xA2, 0xB0, 0xC0, 0xD0, 0xE0, 0xF0,
    ];
    let publish = [0x30, 0x31, 0x32, 0x33, 0x34, 0x35, 0x3A, 0x3B, 0x3C, 0x3D];
    for first in (0..=255).filter(|first| !fixed.contains(first) && !publish.contains(first)) {
        let field = if first < 0x10 {
            "Packet Type"
        } else {
            "Fixed Header"
        };
        refuses(
            &framed(first, &[b"\0\x01t\0"]),
            field,
            Kind::BadBits(first),
            0x81,
        );
    }
}

/// 1.5.5, MQTT-1.5.5-1
#[test]
fn a_variable_byte_integer_is_minimal_and_at_most_four_bytes() {
    refuses(b"\xC0\x80\0", "Remaining Length", Kind::BadVarint, 0x81);
    refuses(
        b"\x30\xFF\xFF\xFF\x80",
        "Remaining Length",
        Kind::BadVarint,
        0x81,
    );
    refuses(
        b"\x20\x04\0\0\x80\0",
        "Property Length",
        Kind::BadVarint,
        0x81,
    );
}

#[test]
fn a_packet_above_the_limit_is_refused_from_its_header() {
    let (header, limit) = (b"\x30\x80\x01", MaxSize::new(130));
    let error = decode(header, limit).unwrap_err();
    assert_eq!(
        (error.kind(), error.code()),
        (
            Kind::TooLarge {
                size: 131,
                limit: 130
            },
            code(0x95)
        )
    );
    assert_eq!(decode_head(header, limit), Err(error));
    assert_eq!(decode_outline(header, limit), Err(error));
    assert_eq!(split(&mut BytesMut::from(&header[..]), limit), Err(error));
    assert!(matches!(
        decode(header, MaxSize::new(131)),
        Ok(Decoded::NeedMore(_))
    ));
}

#[test]
fn a_connect_cut_anywhere_names_the_field() {
    let fields: [(&str, &[u8]); 11] = [
        ("Protocol Name", b"\0\x04MQTT"),
        ("Protocol Version", b"\x05"),
        ("Connect Flags", b"\xC4"),
        ("Keep Alive", b"\0\0"),
        ("Property Length", b"\x03\x21\0\x01"),
        ("Client Identifier", b"\0\x01c"),
        ("Property Length", b"\0"),
        ("Will Topic", b"\0\x01w"),
        ("Will Payload", b"\0\x01p"),
        ("User Name", b"\0\x01u"),
        ("Password", b"\0\x01s"),
    ];
    let mut body = Vec::new();
    for (field, bytes) in fields {
        for byte in bytes {
            refuses(&framed(0x10, &[&body]), field, Kind::Truncated, 0x81);
            body.push(*byte);
        }
    }
    refuses(
        &framed(0x10, &[&body, b"\0"]),
        "Remaining Length",
        Kind::TrailingBytes,
        0x81,
    );
}

#[test]
fn other_faults_of_layout() {
    refuses(
        b"\x32\x04\0\x01t\0",
        "Packet Identifier",
        Kind::Truncated,
        0x81,
    );
    refuses(b"\x30\x03\0\x05t", "Topic Name", Kind::Truncated, 0x81);
    // MQTT-2.2.2-1
    refuses(b"\x30\x03\0\x01t", "Property Length", Kind::Truncated, 0x81);
    refuses(
        b"\x40\x05\0\x01\0\0\0",
        "Remaining Length",
        Kind::TrailingBytes,
        0x81,
    );
    refuses(b"\xC0\x01\0", "Remaining Length", Kind::TrailingBytes, 0x81);
    refuses(
        &connack_with(b"\x7F\0"),
        "Property",
        Kind::UnknownProperty(0x7F),
        0x81,
    );
    // MQTT-3.2.2-1
    refuses(
        b"\x20\x03\x02\0\0",
        "Connect Acknowledge Flags",
        Kind::BadBits(2),
        0x81,
    );
    // MQTT-3.1.2-3, and MQTT-3.1.2-11 to MQTT-3.1.2-13
    for flags in [0x01, 0x08, 0x10, 0x1C, 0x20] {
        let bytes = framed(0x10, &[b"\0\x04MQTT\x05", &[flags]]);
        refuses(&bytes, "Connect Flags", Kind::BadBits(flags), 0x81);
    }
}

#[test]
fn values_out_of_range() {
    // MQTT-2.2.1-3
    for bytes in [
        &b"\x32\x06\0\x01t\0\0\0"[..],
        b"\x40\x02\0\0",
        b"\x82\x02\0\0",
    ] {
        refuses(bytes, "Packet Identifier", Kind::Zero, 0x82);
    }
    refuses(
        &connack_with(b"\x24\x02"),
        "Maximum QoS",
        Kind::IllegalValue(2),
        0x82,
    );
    refuses(
        &connack_with(b"\x27\0\0\0\0"),
        "Maximum Packet Size",
        Kind::Zero,
        0x82,
    );
    refuses(
        b"\x30\x07\0\x01t\x03\x23\0\0",
        "Topic Alias",
        Kind::Zero,
        0x94,
    );
    refuses(
        b"\x30\x06\0\x01t\x02\x0B\0",
        "Subscription Identifier",
        Kind::Zero,
        0x82,
    );
    refuses(b"\x30\x03\0\0\0", "Topic Name", Kind::Missing, 0x82);
    // MQTT-3.2.2-6
    refuses(
        b"\x20\x03\x01\x80\0",
        "Connect Acknowledge Flags",
        Kind::IllegalValue(1),
        0x82,
    );
}

/// MQTT-1.5.4-1, MQTT-1.5.4-2, MQTT-3.3.2-2
#[test]
fn a_bad_character_is_found_at_any_place_in_a_topic() {
    let faults = [
        (0x00, Kind::BadText, 0x81),
        (0xFF, Kind::BadText, 0x81),
        (b'#', Kind::Wildcard, 0x82),
        (b'+', Kind::Wildcard, 0x82),
    ];
    for (len, place) in (1..26).flat_map(|len| (0..len).map(move |place| (len, place))) {
        for (byte, kind, code) in faults {
            let mut topic = vec![b'a'; len];
            topic[place] = byte;
            let bytes = framed(0x30, &[&[0, short_len(&topic)], &topic, b"\0"]);
            refuses(&bytes, "Topic Name", kind, code);
        }
    }
    refuses(
        b"\x30\x06\0\x03\xED\xA0\x80\0",
        "Topic Name",
        Kind::BadText,
        0x81,
    );
    refuses(
        &connack_with(b"\x1F\0\x01\0"),
        "Reason String",
        Kind::BadText,
        0x81,
    );
}

/// MQTT-3.2.2-8, MQTT-3.4.2-1, MQTT-3.5.2-1, MQTT-3.6.2-1, MQTT-3.7.2-1, MQTT-3.14.2-1
#[test]
fn each_packet_carries_only_its_own_reason_codes() {
    let answers = b"\0\x10\x80\x83\x87\x90\x91\x97\x99";
    let connack =
        b"\0\x80\x81\x82\x83\x84\x85\x86\x87\x88\x89\x8A\x8C\x90\x95\x97\x99\x9A\x9B\x9C\x9D\x9F";
    let disconnect = b"\0\x04\x80\x81\x82\x83\x87\x89\x8B\x8C\x8D\x8E\x8F\x90\x93\x94\x95\x96\x97\
                       \x98\x99\x9A\x9B\x9C\x9D\x9E\x9F\xA0\xA1\xA2";
    for number in 0..=255 {
        let reason_code = code(number);
        let ack = |ack: Ack<'static>| Packet::Ack(ack.with_reason(reason_code));
        let cases: [(&[u8], _, &[u8]); 6] = [
            (&[0x40, 3, 0, 1, number], ack(puback(1)), answers),
            (&[0x50, 3, 0, 1, number], ack(pubrec(1)), answers),
            (&[0x62, 3, 0, 1, number], ack(pubrel(1)), b"\0\x92"),
            (&[0x70, 3, 0, 1, number], ack(pubcomp(1)), b"\0\x92"),
            (
                &[0x20, 3, 0, number, 0],
                Packet::Connack(Connack {
                    reason_code,
                    ..Connack::default()
                }),
                connack,
            ),
            (
                &[0xE0, 1, number],
                Packet::Disconnect(Disconnect::new(reason_code)),
                disconnect,
            ),
        ];
        for (bytes, value, legal) in cases {
            assert_eq!(
                value.encoded_len().is_ok(),
                legal.contains(&number),
                "{value:?}"
            );
            if legal.contains(&number) {
                assert_eq!(packet(bytes), value);
            } else {
                refuses(bytes, "Reason Code", Kind::IllegalValue(number), 0x82);
            }
        }
    }
}

#[test]
fn an_illegal_value_is_not_encoded() {
    let publish = |topic| Publish::new(Delivery::AtMostOnce, topic, b"");
    let long = "a".repeat(65_536);
    assert_eq!(
        Packet::Publish(publish(&long[1..])).encoded_len(),
        Ok(4 + 2 + 65_535 + 1)
    );
    illegal(Packet::Publish(publish(&long)), "Topic Name is too large");
    illegal(
        Packet::Publish(publish("a/#")),
        "Topic Name holds a wildcard",
    );
    illegal(Packet::Publish(publish("")), "Topic Name is missing");
    illegal(
        Packet::Publish(Publish {
            dup: true,
            ..publish("t")
        }),
        "Fixed Header has illegal bits",
    );

    let huge = vec![0; 268_435_452];
    let sized = |payload| {
        Packet::Publish(Publish {
            payload,
            ..publish("t")
        })
    };
    assert_eq!(sized(&huge[1..]).encoded_len(), Ok(5 + 268_435_455));
    illegal(sized(&huge), "Remaining Length is too large");

    let list = [Property::SubscriptionIdentifier(
        NonZeroU32::new(268_435_456).unwrap(),
    )];
    let properties = Properties::new(&list);
    illegal(
        Packet::Publish(Publish {
            properties,
            ..publish("t")
        }),
        "Subscription Identifier is too large",
    );

    let properties = Properties::new(&[Property::MaximumQoS(QOS_2)]);
    illegal(
        Packet::Connack(Connack {
            properties,
            ..Connack::default()
        }),
        "Maximum QoS may not have this value here",
    );

    let connect = Connect::default();
    illegal(
        Packet::Connect(Connect {
            client_id: "\0",
            ..connect
        }),
        "Client Identifier is not UTF-8, or holds U+0000",
    );
    let will = Some(Will {
        qos: QOS_0,
        retain: false,
        properties: Properties::NONE,
        topic: "",
        payload: b"",
    });
    illegal(
        Packet::Connect(Connect { will, ..connect }),
        "Will Topic is missing",
    );

    // Going around the checks of a packet that has its own variant.
    let disguised = Other {
        packet_type: PacketType::Connack,
        body: b"\0\0\x03\x21\0\0",
    };
    illegal(
        Packet::Other(disguised),
        "Packet Type may not have this value here",
    );
}

#[test]
fn decoded_properties_are_checked_again_in_another_packet() {
    let bytes = connack_with(b"\x25\x01");
    let Packet::Connack(Connack { properties, .. }) = packet(&bytes) else {
        panic!("not a CONNACK");
    };
    illegal(
        Packet::Ack(Ack {
            properties,
            ..puback(1)
        }),
        "Retain Available does not belong in this packet",
    );
}
