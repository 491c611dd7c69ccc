//! Legal packets, against bytes written out from the specification.

use std::hash::{BuildHasher, RandomState};
use std::num::{NonZeroU16, NonZeroU32};

use mqtt5_flow::wire::{
    DecodeErrorKind, Decoded, MaxSize, Other, Packet, PacketType, decode, decode_head,
    decode_outline,
};
use mqtt5_flow::{
    Connack, Connect, Delivery, Disconnect, Properties, Property as P, Publish, Will,
};

use crate::properties::values::check_packet;
use crate::*;

#[track_caller]
fn both_ways(bytes: &[u8], value: Packet) {
    assert_eq!(packet(bytes), value);
    assert_eq!(check_packet(&value).unwrap(), bytes);
}

#[test]
fn connect_with_every_field() {
    // 3.1.2.12 has the variable header's flags and Keep Alive.
    let bytes = framed(
        0x10,
        &[
            b"\0\x04MQTT\x05\xCE\0\x0A",
            b"\x08\x21\x01\x02\x11\0\0\0\x0A",
            b"\0\x02id",
            b"\x05\x18\0\0\0\x03\0\x01w\0\x02\xFF\0",
            b"\0\x04user\0\x06secret",
        ],
    );
    let connect = Connect {
        clean_start: true,
        keep_alive: 10,
        receive_maximum: Some(max(258)),
        properties: Properties::new(&[P::SessionExpiryInterval(10)]),
        client_id: "id",
        will: Some(Will {
            qos: QOS_1,
            retain: false,
            properties: Properties::new(&[P::WillDelayInterval(3)]),
            topic: "w",
            payload: b"\xFF\0",
        }),
        user_name: Some("user"),
        password: Some(b"secret"),
    };
    both_ways(&bytes, Packet::Connect(connect));

    let without = |password| Connect {
        password,
        ..connect
    };
    let (shown, other) = (without(Some(b"a")), without(Some(b"b")));
    assert_eq!(format!("{shown:?}"), format!("{other:?}"));
    assert!(format!("{shown:?}").contains(r#"user_name: Some("user")"#));
}

#[test]
fn connect_flags_one_at_a_time() {
    let will = |qos, retain| Connect {
        will: Some(Will {
            qos,
            retain,
            properties: Properties::NONE,
            topic: "w",
            payload: b"",
        }),
        ..Connect::default()
    };
    let password = Connect {
        password: Some(b"p"),
        ..Connect::default()
    };
    let cases: [(u8, &[u8], _); 5] = [
        (0x00, b"", Connect::default()),
        (0x04, b"\0\0\x01w\0\0", will(QOS_0, false)),
        (0x14, b"\0\0\x01w\0\0", will(QOS_2, false)),
        (0x24, b"\0\0\x01w\0\0", will(QOS_0, true)),
        // 3.1.2.9: unlike 3.1.1, a password needs no user name.
        (0x40, b"\0\x01p", password),
    ];
    for (flags, rest, connect) in cases {
        let bytes = framed(0x10, &[b"\0\x04MQTT\x05", &[flags, 0, 0, 0, 0, 0], rest]);
        both_ways(&bytes, Packet::Connect(connect));
    }
}

#[test]
fn connack() {
    let accepted = Connack::default();
    both_ways(b"\x20\x03\0\0\0", Packet::Connack(accepted));
    assert_eq!(accepted.maximum_qos(), QOS_2);

    let resumed = Connack {
        session_present: true,
        receive_maximum: Some(max(20)),
        properties: Properties::new(&[P::RetainAvailable(true), P::MaximumQoS(QOS_1)]),
        ..accepted
    };
    both_ways(
        b"\x20\x0A\x01\0\x07\x21\0\x14\x25\x01\x24\x01",
        Packet::Connack(resumed),
    );
    assert_eq!(resumed.maximum_qos(), QOS_1);
}

#[test]
fn publish_at_each_qos_with_each_flag() {
    let plain = |delivery| Publish::new(delivery, "a/b", b"hi");
    let cases: [(u8, &[u8], _); 5] = [
        (0x30, b"", plain(Delivery::AtMostOnce)),
        (0x32, b"\0\x0A", plain(qos1(10))),
        (0x34, b"\xFF\xFF", plain(qos2(65_535))),
        (
            0x3A,
            b"\x01\0",
            Publish {
                dup: true,
                ..plain(qos1(256))
            },
        ),
        (
            0x31,
            b"",
            Publish {
                retain: true,
                ..plain(Delivery::AtMostOnce)
            },
        ),
    ];
    for (first_byte, id, publish) in cases {
        both_ways(
            &framed(first_byte, &[b"\0\x03a/b", id, b"\0hi"]),
            Packet::Publish(publish),
        );
    }
}

/// 3.3.2.1, MQTT-1.5.4-3, and the example of 1.5.4.
#[test]
fn topics_that_are_unusual_but_legal() {
    let publish = |topic| Publish::new(Delivery::AtMostOnce, topic, b"");
    let aliased = Publish {
        properties: Properties::new(&[P::TopicAlias(NonZeroU16::MIN)]),
        ..publish("")
    };
    both_ways(b"\x30\x06\0\0\x03\x23\0\x01", Packet::Publish(aliased));
    both_ways(
        b"\x30\x08\0\x05A\xF0\xAA\x9B\x94\0",
        Packet::Publish(publish("A\u{2A6D4}")),
    );
    both_ways(
        b"\x30\x07\0\x04\xEF\xBB\xBFa\0",
        Packet::Publish(publish("\u{FEFF}a")),
    );
    both_ways(
        b"\x30\x0C\0\x09$SYS/a b\x01\0",
        Packet::Publish(publish("$SYS/a b\x01")),
    );
}

/// 3.4.2.1, 3.5.2.1, 3.6.2.1, 3.7.2.1
#[test]
fn acknowledgements_in_all_their_forms() {
    let kinds = [
        (0x40, puback(7), 0x97),
        (0x50, pubrec(7), 0x10),
        (0x62, pubrel(7), 0x92),
        (0x70, pubcomp(7), 0x92),
    ];
    for (first, ack, reason) in kinds {
        both_ways(&[first, 2, 0, 7], Packet::Ack(ack));
        assert_eq!(packet(&[first, 3, 0, 7, 0]), Packet::Ack(ack));
        assert_eq!(packet(&[first, 4, 0, 7, 0, 0]), Packet::Ack(ack));

        let coded = Packet::Ack(ack.with_reason(code(reason)));
        both_ways(&[first, 3, 0, 7, reason], coded);
        assert_eq!(packet(&[first, 4, 0, 7, reason, 0]), coded);

        let properties = Properties::new(&[P::ReasonString("x")]);
        both_ways(
            &[first, 8, 0, 7, 0, 4, 0x1F, 0, 1, b'x'],
            Packet::Ack(Ack { properties, ..ack }),
        );
    }
}

/// 3.14.2.1, 3.14.2.2.1
#[test]
fn disconnect_in_all_its_forms() {
    let normal = Packet::Disconnect(Disconnect::default());
    both_ways(&[0xE0, 0], normal);
    assert_eq!(packet(&[0xE0, 1, 0]), normal);
    assert_eq!(packet(&[0xE0, 2, 0, 0]), normal);

    let overrun = Packet::Disconnect(Disconnect::new(ReasonCode::RECEIVE_MAXIMUM_EXCEEDED));
    both_ways(&[0xE0, 1, 0x93], overrun);
    assert_eq!(packet(&[0xE0, 2, 0x93, 0]), overrun);
}

#[test]
fn packets_that_move_no_window_are_opaque() {
    let cases: [(u8, _, &[u8], _); 7] = [
        (
            0x82,
            PacketType::Subscribe,
            b"\0\x09\0\0\x01a\x01",
            Some(id(9)),
        ),
        (0x90, PacketType::Suback, b"\0\x09\0\x01", Some(id(9))),
        (
            0xA2,
            PacketType::Unsubscribe,
            b"\0\x09\0\0\x01a",
            Some(id(9)),
        ),
        (0xB0, PacketType::Unsuback, b"\0\x09\0\0", Some(id(9))),
        (0xC0, PacketType::Pingreq, b"", None),
        (0xD0, PacketType::Pingresp, b"", None),
        (0xF0, PacketType::Auth, b"\x18\0", None),
    ];
    for (first_byte, packet_type, body, packet_id) in cases {
        let other = Other { packet_type, body };
        both_ways(&framed(first_byte, &[body]), Packet::Other(other));
        assert_eq!(other.packet_id(), packet_id);
    }
}

/// The table of 2.2.2.2. The letters are the places where a property may stand: CONNECT, Will,
/// CONNACK (K), PUBLISH, the acknowledgements and DISCONNECT.
const PROPERTIES: [(&[u8], P, &str); 26] = [
    (b"\x01\x01", P::PayloadFormatIndicator(true), "WP"),
    (b"\x02\0\0\x21\0", P::MessageExpiryInterval(0x2100), "WP"),
    (b"\x03\0\x01!", P::ContentType("!"), "WP"),
    (b"\x08\0\x01r", P::ResponseTopic("r"), "WP"),
    (b"\x09\0\x03\x21\0\0", P::CorrelationData(b"\x21\0\0"), "WP"),
    (
        b"\x0B\x80\x01",
        P::SubscriptionIdentifier(NonZeroU32::new(128).unwrap()),
        "P",
    ),
    (
        b"\x11\0\x21\0\0",
        P::SessionExpiryInterval(0x21_0000),
        "CKD",
    ),
    (b"\x12\0\x01!", P::AssignedClientIdentifier("!"), "K"),
    (b"\x13\x21\0", P::ServerKeepAlive(0x2100), "K"),
    (b"\x15\0\x01m", P::AuthenticationMethod("m"), "CK"),
    (
        b"\x16\0\x03\x21\0\0",
        P::AuthenticationData(b"\x21\0\0"),
        "CK",
    ),
    (b"\x17\0", P::RequestProblemInformation(false), "C"),
    (b"\x18\0\0\0\x09", P::WillDelayInterval(9), "W"),
    (b"\x19\x01", P::RequestResponseInformation(true), "C"),
    (b"\x1A\0\x01i", P::ResponseInformation("i"), "K"),
    (b"\x1C\0\x01s", P::ServerReference("s"), "KD"),
    (b"\x1F\0\0", P::ReasonString(""), "KAD"),
    (b"\x22\0\0", P::TopicAliasMaximum(0), "CK"),
    (b"\x23\xFF\xFF", P::TopicAlias(NonZeroU16::MAX), "P"),
    (b"\x24\0", P::MaximumQoS(QOS_0), "K"),
    (b"\x25\0", P::RetainAvailable(false), "K"),
    (b"\x26\0\x01k\0\x01v", P::UserProperty("k", "v"), "CWKPAD"),
    (
        b"\x27\0\0\0\x01",
        P::MaximumPacketSize(NonZeroU32::MIN),
        "CK",
    ),
    (b"\x28\x01", P::WildcardSubscriptionAvailable(true), "K"),
    (b"\x29\0", P::SubscriptionIdentifierAvailable(false), "K"),
    (b"\x2A\x01", P::SharedSubscriptionAvailable(true), "K"),
];

/// The bytes and the value of a packet with properties in one of those places.
fn carrying<'a>(place: char, bytes: &[u8], list: &'a [P<'a>]) -> (Vec<u8>, Packet<'a>) {
    let (len, properties) = ([short_len(bytes)], Properties::new(list));
    let connect = Connect {
        client_id: "c",
        ..Connect::default()
    };
    match place {
        'C' => (
            connect_with(bytes),
            Packet::Connect(Connect {
                properties,
                ..connect
            }),
        ),
        'W' => (
            framed(
                0x10,
                &[
                    b"\0\x04MQTT\x05\x04\0\0\0\0\x01c",
                    &len,
                    bytes,
                    b"\0\x01w\0\0",
                ],
            ),
            Packet::Connect(Connect {
                will: Some(Will {
                    qos: QOS_0,
                    retain: false,
                    properties,
                    topic: "w",
                    payload: b"",
                }),
                ..connect
            }),
        ),
        'K' => (
            connack_with(bytes),
            Packet::Connack(Connack {
                properties,
                ..Connack::default()
            }),
        ),
        'P' => (
            framed(0x32, &[b"\0\x01t\0\x01", &len, bytes, b"x"]),
            Packet::Publish(Publish {
                properties,
                ..Publish::new(qos1(1), "t", b"x")
            }),
        ),
        'A' => (
            framed(0x40, &[b"\0\x01\0", &len, bytes]),
            Packet::Ack(Ack {
                properties,
                ..puback(1)
            }),
        ),
        _ => (
            framed(0xE0, &[b"\0", &len, bytes]),
            Packet::Disconnect(Disconnect {
                properties,
                reason_code: OK,
            }),
        ),
    }
}

#[test]
fn each_property_stands_only_where_it_may_and_as_often() {
    let fault = |(bytes, value): (Vec<u8>, Packet)| {
        assert!(value.encoded_len().is_err(), "{value:?}");
        let error = decode(&bytes, MaxSize::ANY).unwrap_err();
        (error.kind(), error.code().to_wire())
    };
    for (bytes, property, places) in PROPERTIES {
        let (once, twice) = ([property], [property; 2]);
        for place in "CWKPAD".chars() {
            let single = carrying(place, bytes, &once);
            if !places.contains(place) {
                assert_eq!(fault(single), (DecodeErrorKind::Misplaced, 0x81));
                continue;
            }
            match (place, property) {
                // 3.1.2.11.10
                ('C', P::AuthenticationData(_)) => {
                    assert_eq!(fault(single), (DecodeErrorKind::Missing, 0x82));
                }
                _ => both_ways(&single.0, single.1),
            }
            let double = carrying(place, &bytes.repeat(2), &twice);
            match property {
                P::UserProperty(..) | P::SubscriptionIdentifier(_) => {
                    both_ways(&double.0, double.1);
                }
                _ => assert_eq!(fault(double), (DecodeErrorKind::Repeated, 0x82)),
            }
        }
    }
}

/// 3.1.2.11.3, 3.2.2.3.3. Several of the other values hold the byte 0x21.
#[test]
fn receive_maximum_is_found_at_any_place_among_all_legal_properties() {
    for (place, build) in [('C', connect_with as fn(&[u8]) -> _), ('K', connack_with)] {
        let legal = PROPERTIES.iter().filter(|row| row.2.contains(place));
        let (encodings, list): (Vec<_>, Vec<_>) = legal.map(|row| (row.0, row.1)).unzip();
        for position in 0..=encodings.len() {
            let mut encodings = encodings.clone();
            encodings.insert(position, b"\x21\xFF\xFE");
            let bytes = build(&encodings.concat());
            let (limit, others) = match packet(&bytes) {
                Packet::Connect(connect) => (connect.receive_maximum, connect.properties),
                Packet::Connack(connack) => (connack.receive_maximum, connack.properties),
                other => panic!("{other:?}"),
            };
            assert_eq!((limit, others), (Some(max(65_534)), Properties::new(&list)));
            assert_eq!(check_packet(&packet(&bytes)).unwrap().len(), bytes.len());
        }
    }
}

#[test]
fn properties_compare_and_hash_by_value_whatever_their_source() {
    let bytes = connack_with(b"\x25\x01");
    let Packet::Connack(Connack {
        properties: decoded,
        ..
    }) = packet(&bytes)
    else {
        panic!("not a CONNACK");
    };
    let [same, other] = [true, false].map(|on| [P::RetainAvailable(on)]);
    let (same, other) = (Properties::new(&same), Properties::new(&other));
    let hasher = RandomState::new();
    assert_eq!(
        (decoded, hasher.hash_one(decoded)),
        (same, hasher.hash_one(same))
    );
    assert_ne!(decoded, other);
    assert_ne!(hasher.hash_one(decoded), hasher.hash_one(other));
    assert_eq!(format!("{decoded:?}"), "[RetainAvailable(true)]");
}

/// The table of 1.5.5.
#[test]
fn remaining_length_at_each_boundary() {
    let cases: [(usize, &[u8]); 6] = [
        (127, b"\x7F"),
        (128, b"\x80\x01"),
        (16_383, b"\xFF\x7F"),
        (16_384, b"\x80\x80\x01"),
        (2_097_151, b"\xFF\xFF\x7F"),
        (2_097_152, b"\x80\x80\x80\x01"),
    ];
    for (len, varint) in cases {
        let payload = vec![7; len - 4];
        let value = Packet::Publish(Publish::new(Delivery::AtMostOnce, "t", &payload));
        let bytes = [b"\x30", varint, b"\0\x01t\0", &payload].concat();
        let mut written = Vec::new();
        assert_eq!(value.put(&mut written), Ok(bytes.len()));
        assert!(written == bytes && packet(&bytes) == value);
    }
}

#[test]
fn the_largest_message_is_counted_without_its_payload() {
    let start = b"\x32\xFF\xFF\xFF\x7F\0\x01t\0\x05\x02\x01\x01";
    let Ok(Decoded::Complete {
        value: head,
        used: 13,
    }) = decode_head(start, MaxSize::ANY)
    else {
        panic!("no head");
    };
    let properties = Properties::new(&[P::PayloadFormatIndicator(true)]);
    let publish = Publish {
        properties,
        ..Publish::new(qos1(5), "t", b"")
    };
    assert_eq!(
        (head.packet, head.remaining),
        (Packet::Publish(publish), 268_435_455 - 8)
    );
}

#[test]
fn an_outline_reads_every_version() {
    let outline = |bytes: &[u8]| match decode_outline(bytes, MaxSize::ANY) {
        Ok(Decoded::Complete { value, used }) if used + value.remaining == bytes.len() => value,
        other => panic!("{other:?}"),
    };
    // MQTT 3.1.1 has no Property Length before the payload.
    let publish = outline(b"\x34\x07\0\x01t\0\x09\xFF\xFF");
    assert_eq!(
        (publish.delivery, publish.packet_id, publish.ack()),
        (Some(qos2(9)), Some(id(9)), None)
    );
    assert_eq!(outline(b"\x50\x03\0\x09\x80").ack(), Some(refusal(9)));
    // MQTT 3.1 sets DUP on a resent PUBREL.
    assert_eq!(outline(b"\x6A\x02\0\x09").ack(), Some(pubrel(9)));
    assert_eq!(outline(b"\x20\x02\0\0").packet_type, PacketType::Connack);
}

#[test]
fn reason_codes_have_the_names_of_the_specification() {
    // 2.4: eight codes of success, and the failures 0x80 to 0xA2.
    let named: Vec<u8> = (0..=255)
        .filter(|&number| code(number).name().is_some())
        .collect();
    let listed = [0x00, 0x01, 0x02, 0x04, 0x10, 0x11, 0x18, 0x19]
        .into_iter()
        .chain(0x80..=0xA2);
    assert_eq!(named, listed.collect::<Vec<_>>());
    assert_eq!(code(0x93).to_string(), "0x93 (Receive Maximum exceeded)");
    assert_eq!(format!("{:?}", code(0x7F)), "0x7F");
    assert!(code(0x80).is_failure() && !code(0x7F).is_failure());
}
