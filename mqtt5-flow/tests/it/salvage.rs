//! What is still read of a faulty packet, and what no output shows of any.

use mqtt5_flow::wire::{DecodeErrorKind, salvage};
use mqtt5_flow::{
    Connack, Connect, Disconnect, Other, PacketType, Properties, Property, Publish, Version,
};

use crate::*;

fn salvaged(bytes: &[u8]) -> Packet<'_> {
    assert!(decode(bytes, MaxSize::ANY).is_err());
    let decoded = salvage(bytes, MaxSize::ANY).unwrap();
    decoded.complete().unwrap().packet
}

/// 2.2.2.2: a bad value of each data representation.
#[test]
fn receive_maximum_is_found_on_either_side_of_a_bad_property() {
    let faults: [&[u8]; 8] = [
        b"\x01\x07",
        b"\x19\x02",
        b"\x23\0\0",
        b"\x27\0\0\0\0",
        b"\x0B\x80\x01",
        b"\x15\0\x01\xFF",
        b"\x26\0\x01k\0\x01\xFF",
        b"\x22\0\x01\x22\0\x01",
    ];
    let limit: &[u8] = b"\x21\0\x05";
    for properties in faults.into_iter().flat_map(|it| [[it, limit], [limit, it]]) {
        let properties = properties.concat();
        let (connect, connack) = (connect_with(&properties), connack_with(&properties));
        let receive_maximum = Some(max(5));
        assert_eq!(
            salvaged(&connect),
            Packet::Connect(Connect {
                receive_maximum,
                client_id: "c",
                ..Connect::default()
            })
        );
        assert_eq!(
            salvaged(&connack),
            Packet::Connack(Connack {
                receive_maximum,
                ..Connack::default()
            })
        );
    }
}

#[test]
fn a_bad_will_or_client_identifier_keeps_the_limit() {
    let will = b"\0\x04MQTT\x05\x06\0\0\x03\x21\0\x05\0\x02c\xFF\x02\x01\x07\0\x01w\0\0";
    let bytes = framed(0x10, &[will]);
    let Packet::Connect(connect) = salvaged(&bytes) else {
        panic!("not a CONNECT");
    };
    assert_eq!(
        (
            connect.receive_maximum,
            connect.client_id,
            connect.clean_start
        ),
        (Some(max(5)), "c", true)
    );
}

#[test]
fn a_limit_that_cannot_be_known_is_never_taken_for_absent() {
    for (properties, kind) in [
        (b"\x21\0\0".as_slice(), DecodeErrorKind::Zero),
        (b"\x21\0\x01\x21\0\x02", DecodeErrorKind::Repeated),
        (b"\x7E\x21\0\x05", DecodeErrorKind::UnknownProperty(0x7E)),
        (b"\x1F\0\x09\x21\0\x05", DecodeErrorKind::Truncated),
    ] {
        let error = salvage(&connack_with(properties), MaxSize::ANY).unwrap_err();
        assert_eq!(error.kind(), kind);
    }
    let before = connack_with(b"\x21\0\x05\x7E");
    assert!(matches!(salvaged(&before), Packet::Connack(it) if it.receive_maximum == Some(max(5))));
}

/// 1.5.4
#[test]
fn text_that_is_not_utf8_hides_no_identifier_or_code() {
    let cut = b"\x04\x1F\0\x01\xC3";
    assert_eq!(
        salvaged(&framed(0x32, &[b"\0\x03a/\xC3\0\x07\0hi"])),
        Packet::Publish(Publish::new(qos1(7), "a/", b""))
    );
    assert_eq!(
        salvaged(&framed(0x40, &[b"\0\x07\x87", cut])),
        Packet::Ack(puback(7).with_reason(code(0x87)))
    );
    assert_eq!(
        salvaged(&framed(0xE0, &[b"\x8E", cut])),
        Packet::Disconnect(Disconnect::new(code(0x8E)))
    );
    assert_eq!(
        salvaged(&framed(0x20, &[b"\0\x86", cut])),
        Packet::Connack(Connack {
            reason_code: code(0x86),
            ..Connack::default()
        })
    );
}

/// MQTT 3.1.1 section 3.2.2.3
#[test]
fn an_older_connack_gives_the_code_of_the_same_meaning() {
    let names = [0, 1, 2, 3, 4, 5].map(|number| match salvaged(&[0x20, 2, 0, number]) {
        Packet::Connack(connack) => connack.reason_code.name().unwrap(),
        other => panic!("{other:?}"),
    });
    let expected = [
        "Success",
        "Unsupported Protocol Version",
        "Client Identifier not valid",
        "Server unavailable",
        "Bad User Name or Password",
        "Not authorized",
    ];
    assert_eq!(names, expected);
}

#[test]
fn debug_output_does_not_depend_on_a_credential() {
    let shown = |secret: &[u8; 2]| {
        let properties = [b"\x15\0\x01m\x16\0\x02".as_slice(), secret].concat();
        let wire = [
            connect_with(&properties),
            connack_with(&properties),
            framed(0xF0, &[b"\x18\x09", &properties]),
        ];
        let list = [Property::AuthenticationData(secret)];
        let undecoded = Other {
            packet_type: PacketType::Connect,
            body: secret,
        };
        let decoded = wire.each_ref().map(|bytes| packet(bytes));
        format!("{decoded:?} {:#?} {undecoded:?}", Properties::new(&list))
    };
    assert_eq!(shown(b"ab"), shown(b"cd"));
    assert!(shown(b"ab").contains(r#"[AuthenticationMethod("m"), AuthenticationData(..)]"#));
}

/// 3.8.3, 3.9.3
#[test]
fn a_subscriptions_filter_and_refusal_are_read_in_either_version() {
    let long_properties = [b"\x83\x01\x1F\0\x80".as_slice(), &[b'r'; 128]].concat();
    for (version, properties) in [
        (Version::Older, [].as_slice()),
        (Version::V5, b"\0"),
        (Version::V5, &long_properties),
    ] {
        let read = |packet_type, payload: &[u8]| {
            let body = &[b"\0\x01", properties, payload].concat();
            let other = Other { packet_type, body };
            (
                other.first_filter(version).map(<[u8]>::to_vec),
                other.refusal(version),
            )
        };
        assert_eq!(
            read(PacketType::Subscribe, b"\0\x02a\xFF\x01"),
            (Some(b"a\xFF".to_vec()), None)
        );
        assert_eq!(
            read(PacketType::Suback, b"\0\x01\x80"),
            (None, Some(code(0x80)))
        );
        assert_eq!(read(PacketType::Suback, b"\x02"), (None, None));
    }
}
