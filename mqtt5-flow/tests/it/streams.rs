//! Real connections, beside Wireshark's reading of each packet. A capture's connections follow
//! each other in one file for each direction.

use mqtt5_flow::wire::{DecodeErrorKind, OlderVersion, Outline, PacketType, decode_outline};
use mqtt5_flow::{Blocked, SendError, ViolationKind};

use crate::properties::values::check_packet;
use crate::*;

#[derive(PartialEq)]
pub struct Capture {
    pub sides: [&'static [u8]; 2],
    rows: &'static str,
}

macro_rules! capture {
    ($name:literal) => {
        Capture {
            sides: [
                include_bytes!(concat!("../streams/", $name, ".c2s.bin")),
                include_bytes!(concat!("../streams/", $name, ".s2c.bin")),
            ],
            rows: include_str!(concat!("../streams/", $name, ".frames.tsv")),
        }
    };
}

const KEPT: Capture = capture!("mosquitto2020-paho-rm5");
const OVERRUN: Capture = capture!("mosquitto2011-paho-rm5-overrun");
const STALL: Capture = capture!("mosquitto2020-mqttjs-pubrec-error-stall");
const RESUMED: Capture = capture!("mosquitto2020-paho-resume-smaller-rm-overrun");
const ABSENT: Capture = capture!("mosquitto2020-paho-no-rm-ipv6");
const MID_STREAM: Capture = capture!("mosquitto2020-paho-midstream");
const ZERO: Capture = capture!("rabbitmq4-raw-rm0-accepted");
const OLDER: Capture = capture!("mosquitto2020-paho-qos1-v311");
pub const CAPTURES: [Capture; 8] = [
    KEPT, OVERRUN, STALL, RESUMED, ABSENT, MID_STREAM, ZERO, OLDER,
];

const TO_SERVER: usize = 0;
const TO_CLIENT: usize = 1;

struct Seen {
    number: u32,
    connection: u8,
    direction: usize,
    /// Wireshark's columns, from `type` on.
    cells: Vec<&'static str>,
    outline: Outline,
    bytes: &'static [u8],
}

impl Capture {
    /// Connection by connection, in the order of the capture.
    fn packets(&self) -> Vec<Seen> {
        let mut rows: Vec<Vec<_>> = self
            .rows
            .lines()
            .skip(1)
            .map(|row| row.split('\t').collect())
            .collect();
        rows.sort_by_key(|row| row[1]);
        let mut sides = self.sides;
        let read = |row: Vec<&'static str>| {
            let direction = usize::from(row[2] == "s2c");
            let Ok(Decoded::Complete {
                value: outline,
                used,
            }) = decode_outline(sides[direction], MaxSize::ANY)
            else {
                panic!("no packet for {row:?}");
            };
            let bytes;
            (bytes, sides[direction]) = sides[direction].split_at(used + outline.remaining);
            let (number, connection) = (row[0].parse().unwrap(), row[1].parse().unwrap());
            Seen {
                number,
                connection,
                direction,
                cells: row[4..].to_vec(),
                outline,
                bytes,
            }
        };
        let packets = rows.into_iter().map(read).collect();
        assert_eq!(sides, [b""; 2]);
        packets
    }
}

/// A packet in Wireshark's columns: type, version, client, clean start, session present, QoS, DUP,
/// retain, identifier, Receive Maximum and reason code.
fn cells(packet: &Packet, len: usize) -> String {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_else(String::new, |value| value.to_string())
    }
    let bit = u8::from;
    // Wireshark shows no code where a short form leaves it out.
    let shown = |code: ReasonCode, offset| cell((len > offset).then_some(code.to_wire()));
    let rest = match *packet {
        Packet::Connect(it) => format!(
            "5,{},{},,,,,,{},",
            it.client_id,
            bit(it.clean_start),
            cell(it.receive_maximum)
        ),
        Packet::Connack(it) => format!(
            ",,,{},,,,,{},{}",
            bit(it.session_present),
            cell(it.receive_maximum),
            it.reason_code.to_wire()
        ),
        Packet::Publish(it) => {
            let (qos, id) = (it.delivery.qos().to_wire(), cell(it.delivery.packet_id()));
            format!(",,,,{qos},{},{},{id},,", bit(it.dup), bit(it.retain))
        }
        Packet::Ack(it) => format!(",,,,,,,{},,{}", it.packet_id, shown(it.reason_code, 4)),
        Packet::Disconnect(it) => format!(",,,,,,,,,{}", shown(it.reason_code, 2)),
        Packet::Other(it) => {
            let granted = it
                .body
                .last()
                .filter(|_| it.packet_type == PacketType::Suback);
            format!(",,,,,,,{},,{}", cell(it.packet_id()), cell(granted))
        }
        _ => unreachable!(),
    };
    format!("{},{rest}", packet.packet_type())
}

#[test]
fn every_packet_has_the_fields_that_wireshark_shows_and_round_trips() {
    let mut count = 0;
    for capture in CAPTURES.iter().filter(|&capture| *capture != OLDER) {
        for seen in capture.packets() {
            count += 1;
            if seen.cells[9] == "0" {
                let error = decode(seen.bytes, MaxSize::ANY).unwrap_err();
                assert_eq!(
                    (error.field(), error.kind()),
                    ("Receive Maximum", DecodeErrorKind::Zero)
                );
                continue;
            }
            let packet = packet(seen.bytes);
            assert_eq!(cells(&packet, seen.bytes.len()), seen.cells.join(","));
            check_packet(&packet).unwrap();
        }
    }
    assert_eq!(count, 681);
}

#[test]
fn mqtt_3_1_1_is_named_and_its_outlines_have_the_fields_that_wireshark_shows() {
    for Seen {
        cells,
        outline,
        bytes,
        ..
    } in OLDER.packets()
    {
        let qos = outline.delivery.map(|delivery| delivery.qos().to_wire());
        let id = outline.packet_id.map(PacketId::to_wire);
        assert_eq!(
            (outline.packet_type.name(), qos, id),
            (cells[0], cells[5].parse().ok(), cells[8].parse().ok())
        );
        let version = match outline.packet_type {
            PacketType::Connect => OlderVersion::V3_1_1,
            PacketType::Connack => OlderVersion::Unstated,
            _ => continue,
        };
        assert_eq!(
            decode(bytes, MaxSize::ANY).unwrap_err().kind(),
            DecodeErrorKind::OlderVersion(version)
        );
    }
}

#[derive(Debug, Default, PartialEq)]
struct Tally {
    deliveries: u32,
    peak: u16,
    /// The first packet that our receiver reports, and that our sender would have held back.
    overrun: Option<u32>,
}

/// Drives a sender and a receiver with one direction of each connection.
fn replay(capture: &Capture, direction: usize) -> Tally {
    let mut tally = Tally::default();
    for connection in capture
        .packets()
        .chunk_by(|a, b| a.connection == b.connection)
    {
        let limit = connection[1 - direction].cells[9].parse().ok();
        let limit = limit.and_then(|count| ReceiveMaximum::from_wire(count).ok());
        let mut sender = Sender::<Growable>::new(limit);
        let mut receiver = Receiver::<Growable>::new(limit).unwrap();
        for seen in connection {
            let in_step = tally.overrun.is_none();
            match (
                seen.direction == direction,
                seen.outline.delivery,
                seen.outline.ack(),
            ) {
                (true, Some(delivery), _) => {
                    tally.deliveries += u32::from(delivery.qos() != QOS_0);
                    let overrun = receiver.on_publish(delivery).err().map(|violation| {
                        let ViolationKind::Overrun { limit, .. } = violation.kind() else {
                            panic!("{violation}");
                        };
                        SendError::Blocked(Blocked::ReceiveMaximum(limit))
                    });
                    if in_step {
                        assert_eq!(sender.sent_publish(delivery).err(), overrun);
                        tally.overrun = overrun.map(|_| seen.number);
                    }
                }
                (true, _, Some(ack)) if ack.kind == AckKind::Pubrel => {
                    assert_eq!(release(&mut sender), [ack]);
                    let _ = receiver.on_pubrel(ack.packet_id).unwrap();
                }
                (false, _, Some(ack)) if ack.kind != AckKind::Pubrel => {
                    receiver.sent_ack(&ack).unwrap();
                    assert!(sender.on_ack(&ack).is_ok() || !in_step);
                }
                _ => {}
            }
            tally.peak = tally.peak.max(receiver.outstanding());
        }
    }
    tally
}

#[test]
fn the_machines_find_each_overrun_at_its_packet_and_no_other() {
    let cases = [
        (KEPT, 30, 5, None, 30),
        (OVERRUN, 30, 25, Some(95), 30),
        (STALL, 3, 3, None, 10),
        (RESUMED, 25, 10, Some(89), 15),
        (ABSENT, 30, 20, None, 30),
        (ZERO, 20, 20, None, 20),
        (OLDER, 30, 20, None, 30),
    ];
    for (capture, deliveries, peak, overrun, published) in cases {
        assert_eq!(
            replay(&capture, TO_CLIENT),
            Tally {
                deliveries,
                peak,
                overrun
            }
        );
        let to_server = replay(&capture, TO_SERVER);
        assert_eq!((to_server.deliveries, to_server.overrun), (published, None));
    }
}

#[test]
fn a_ledger_that_joins_in_mid_stream_counts_what_it_sees() {
    let mut receiver = Receiver::<Growable>::mid_stream();
    let mut peak = 0;
    for Seen { outline, .. } in MID_STREAM.packets() {
        if let Some(delivery) = outline.delivery {
            arrive(&mut receiver, delivery);
        } else if let Some(ack) = outline.ack() {
            receiver.sent_ack(&ack).unwrap();
        }
        peak = peak.max(receiver.outstanding());
    }
    assert_eq!(
        (peak, receiver.outstanding(), receiver.limit()),
        (5, 0, None)
    );
}
