//! Lookups in field tables (section 4.2.5.5).

use amqp091_qos::wire::{DecodeErrorKind, FieldValue, Frame, Method, MethodId, Other};
use amqp091_qos::{QueueKind, Table};

use crate::streams::{PREFETCH_10, frames};

fn long(octets: &[u8]) -> Vec<u8> {
    [&u32::try_from(octets.len()).unwrap().to_be_bytes(), octets].concat()
}

#[test]
fn a_lookup_steps_over_every_type() {
    let fixed = [
        ("V", 0),
        ("bB", 1),
        ("suU", 2),
        ("Iif", 4),
        ("D", 5),
        ("lLdT", 8),
    ];
    let fixed = fixed.into_iter().flat_map(|(kinds, len)| {
        kinds
            .bytes()
            .map(move |kind| (kind, vec![9; len], vec![9; len]))
    });
    for (kind, encoded, octets) in
        fixed.chain(b"Ax".map(|kind| (kind, long(b"abc"), b"abc".to_vec())))
    {
        let entries = [b"\x01a", &[kind][..], &encoded, b"\x01bt\x02"].concat();
        let expected = [
            Some(FieldValue::Other {
                kind,
                octets: &octets,
            }),
            Some(FieldValue::Bool(true)),
            None,
        ];
        assert_eq!(
            ["a", "b", "c"].map(|name| Table(&entries).get(name).unwrap()),
            expected
        );
    }
}

#[test]
fn a_damaged_table_is_an_error() {
    let fault = |entries| Table(entries).get("b").unwrap_err().kind();
    assert_eq!(fault(b"\x01a?"), DecodeErrorKind::UnknownType(b'?'));
    assert_eq!(fault(b"\x01aS\0\0\0\x02x"), DecodeErrorKind::Truncated);
}

#[test]
fn rabbitmq_announces_its_dialect() {
    let Frame::Method {
        method: Method::Other(start),
        ..
    } = frames(PREFETCH_10.to_client)[0]
    else {
        panic!("no connection.start")
    };
    assert_eq!(start.per_consumer_qos(), Ok(Some(true)));
    let properties = start.server_properties().unwrap().unwrap();
    assert_eq!(
        properties.get("version"),
        Ok(Some(FieldValue::LongStr(b"4.2.5")))
    );
    assert_eq!(properties.get("per_consumer_qos"), Ok(None));
}

#[test]
fn another_broker_does_not() {
    let capabilities = |entries| [b"\x0ccapabilitiesF", &long(entries)[..]].concat();
    for properties in [
        vec![],
        capabilities(b""),
        capabilities(b"\x10per_consumer_qost\0"),
    ] {
        let arguments = [&[0, 9], &long(&properties)[..]].concat();
        assert_eq!(
            Other {
                id: MethodId::CONNECTION_START,
                arguments: &arguments
            }
            .per_consumer_qos(),
            Ok(Some(false))
        );
    }
}

#[test]
fn a_declaration_gives_the_kind_of_queue() {
    let (durable, passive) = (2, 1);
    let typed = |name: &str| [b"\x0cx-queue-typeS", &long(name.as_bytes())[..]].concat();
    for (bits, entries, kind) in [
        (durable, typed("classic"), QueueKind::Classic),
        (durable, typed("quorum"), QueueKind::Quorum),
        (durable, typed("stream"), QueueKind::Stream),
        (durable, typed("future"), QueueKind::Unknown),
        (durable, vec![], QueueKind::Unknown),
        (passive, typed("quorum"), QueueKind::Unknown),
    ] {
        let arguments = [b"\0\0\x04jobs", &[bits][..], &long(&entries)].concat();
        let declared = Other {
            id: MethodId::new(50, 10),
            arguments: &arguments,
        }
        .declared_queue()
        .unwrap()
        .unwrap();
        assert_eq!((declared.queue.as_str(), declared.kind), ("jobs", kind));
    }
}
