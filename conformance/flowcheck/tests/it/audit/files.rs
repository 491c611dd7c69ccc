//! The same traffic, in the forms that capture tools and networks give it.

use std::io::Write;

use super::packets::{Conversation, ETHERNET, Link, PLAIN, Pcap, Segment, word};
use super::{OVERRUNS, audit, file, findings, segments, verdict};

const VLAN: Link = (1, b"\0\0\0\0\0\0\0\0\0\0\0\0\x81\x00\x00\x07\x08\x00");
const SLL: Link = (113, b"\0\0\x03\x04\0\x06\0\0\0\0\0\0\0\0\x08\x00");
const SLL2: Link = (276, b"\x08\x00\0\0\0\0\0\x01\x03\x04\0\x06\0\0\0\0\0\0\0\0");
const RAW: Link = (101, b"");

/// Each protocol's verdict is the same after `rewrite`.
#[track_caller]
fn assert_same(rewrite: impl Fn(Vec<Segment>) -> Vec<u8>) {
    for name in OVERRUNS {
        assert_eq!(
            verdict(&rewrite(segments(name))),
            verdict(&file(name)),
            "{name}"
        );
    }
}

#[test]
fn any_byte_order_resolution_link_layer_and_ip_version() {
    for pcap in [
        Pcap {
            word: u32::to_be_bytes,
            ..PLAIN
        },
        Pcap {
            nanoseconds: true,
            ..PLAIN
        },
        Pcap {
            word: u32::to_be_bytes,
            nanoseconds: true,
            ..PLAIN
        },
        Pcap {
            link: VLAN,
            ..PLAIN
        },
        Pcap { link: SLL, ..PLAIN },
        Pcap {
            link: SLL2,
            ..PLAIN
        },
        Pcap { link: RAW, ..PLAIN },
        Pcap {
            link: RAW,
            ipv6: true,
            ..PLAIN
        },
        Pcap {
            link: (0, b"\x02\0\0\0"),
            ..PLAIN
        },
        Pcap {
            link: (0, b"\x1e\0\0\0"),
            ipv6: true,
            ..PLAIN
        },
    ] {
        assert_same(|segments| pcap.file(&segments));
    }
}

#[test]
fn gzip() {
    assert_same(|segments| {
        let mut zip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zip.write_all(&PLAIN.file(&segments)).unwrap();
        zip.finish().unwrap()
    });
}

#[test]
fn pcapng_whose_packets_alternate_between_two_interfaces() {
    let block = |kind: u32, words: &[u32], data: &[u8]| {
        let padded = data.len().next_multiple_of(4);
        let len = word(12 + 4 * words.len() + padded);
        let mut block = Vec::from_iter(
            [kind, len]
                .iter()
                .chain(words)
                .flat_map(|w| w.to_le_bytes()),
        );
        block.extend(data.iter().chain(&[0; 3]).take(padded));
        block.extend(len.to_le_bytes());
        block
    };
    assert_same(|segments| {
        let links = [ETHERNET, SLL2];
        let mut file = block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1, u32::MAX, u32::MAX], &[]);
        file.extend(links.iter().flat_map(|link| block(1, &[link.0, 0], &[])));
        for (n, segment) in segments.iter().enumerate() {
            let frame = segment.frame(links[n % 2], false);
            file.extend(block(
                6,
                &[n % 2, 0, n, frame.len(), frame.len()].map(word),
                &frame,
            ));
        }
        file
    });
}

#[test]
fn other_traffic_counts_only_towards_the_packet_numbers() {
    let (mut web, mut noise) = Conversation::open(80);
    noise.push(web.says(0, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"));
    let mut capture = PLAIN.file(&noise);
    capture.extend(PLAIN.record(
        3,
        b"\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\x08\x06 an ARP packet",
    ));
    capture.extend(&PLAIN.file(&segments(OVERRUNS[0]))[PLAIN.header().len()..]);
    let report = audit(&capture, &["--json"]).json();
    assert_eq!(findings(&report, "violation")[0]["packet"], 23 + 4);
    assert_eq!(verdict(&capture), verdict(&file(OVERRUNS[0])));
}

/// The part of a segment that starts at `from` and ends before `to`.
fn part(segment: &Segment, from: usize, to: usize) -> Segment {
    let mut header = segment.header.clone();
    header.sequence_number = header.sequence_number.wrapping_add(word(from));
    header.fin &= to == segment.payload.len();
    Segment {
        header,
        payload: segment.payload[from..to].to_vec(),
    }
}

#[test]
fn segments_split_overlapping_reordered_and_repeated() {
    for seed in 0..5 {
        assert_same(|segments| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut mangled: Vec<Segment> = Vec::new();
            for segment in segments {
                let len = segment.payload.len();
                let cut = random.usize(..=len);
                let mut parts = [
                    part(&segment, 0, cut),
                    part(&segment, random.usize(..=cut), len),
                ];
                random.shuffle(&mut parts);
                mangled.extend(parts);
                let earlier =
                    mangled[random.usize(mangled.len().saturating_sub(9)..mangled.len())].clone();
                mangled.extend(random.bool().then_some(earlier));
            }
            PLAIN.file(&mangled)
        });
    }
}

fn shifted(mut segments: Vec<Segment>, by: u32) -> Vec<Segment> {
    for Segment { header, .. } in &mut segments {
        header.sequence_number = header.sequence_number.wrapping_add(by);
        header.acknowledgment_number = header.acknowledgment_number.wrapping_add(by);
    }
    segments
}

#[test]
fn sequence_numbers_that_wrap_in_either_direction() {
    for syn in [0, 1] {
        assert_same(|segments| {
            let to_the_wrap = (u32::MAX - 200).wrapping_sub(segments[syn].header.sequence_number);
            PLAIN.file(&shifted(segments, to_the_wrap))
        });
    }
}

#[test]
fn a_reused_port_is_a_new_connection() {
    for name in OVERRUNS {
        let twice = [segments(name), shifted(segments(name), 77_777)].concat();
        let expected = verdict(&file(name))
            .into_iter()
            .flat_map(|line| [line.clone(), line]);
        assert_eq!(
            verdict(&PLAIN.file(&twice)),
            Vec::from_iter(expected),
            "{name}"
        );
    }
}

#[test]
fn what_cannot_be_audited_exits_2_with_what_to_do() {
    let only = |client: &[u8], server: &[u8]| {
        let (mut conversation, mut segments) = Conversation::open(5671);
        segments.extend([conversation.says(0, client), conversation.says(1, server)]);
        PLAIN.file(&segments)
    };
    let upgrade =
        b"GET /mqtt HTTP/1.1\r\nUpgrade: websocket\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n";
    for (capture, advice) in [
        (
            only(
                b"\x16\x03\x01\x00\x2a\x01\x00\x00\x26\x03\x03",
                b"\x16\x03\x03\x00\x2a\x02",
            ),
            "used TLS",
        ),
        (
            only(upgrade, b"HTTP/1.1 101 Switching Protocols\r\n\r\n"),
            "used WebSocket",
        ),
        (
            only(b"SSH-2.0-client\r\n", b"SSH-2.0-server\r\n"),
            "No AMQP or MQTT traffic",
        ),
        (
            Pcap {
                link: (127, b""),
                ..PLAIN
            }
            .file(&segments(OVERRUNS[0])),
            "Link-layer type 127",
        ),
        (PLAIN.header(), "holds no packets"),
        (
            b"No.,Time,Source,Destination,Protocol\n".to_vec(),
            "not a pcap or pcapng file",
        ),
        (b"PK\x03\x04".to_vec(), "unpack it first"),
        (Vec::new(), "it is empty"),
    ] {
        let run = audit(&capture, &[]);
        assert_eq!((run.status, &*run.stdout), (2, ""), "{advice}");
        assert!(run.stderr.contains(advice), "{}", run.stderr);
    }
}
