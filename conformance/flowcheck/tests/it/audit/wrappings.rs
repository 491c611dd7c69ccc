//! The same traffic inside tunnels, behind a PROXY header, over WebSocket and out of TLS.

use std::net::Ipv6Addr;

use etherparse::{IpNumber, PacketBuilder};

use super::packets::{Conversation, ETHERNET, PLAIN, Pcap, Segment, word};
use super::{OVERRUNS, audit, findings, form, has_note, segments, verdict};
use crate::run::flowcheck;

/// What the ends of a capture's first connection said, the client as 0.
type Speech = Vec<(usize, Vec<u8>)>;

fn speech(name: &str) -> Speech {
    let segments = segments(name);
    let client = segments[0].header.source_port;
    let own = segments.into_iter().filter(|Segment { header, payload }| {
        [header.source_port, header.destination_port].contains(&client) && !payload.is_empty()
    });
    own.map(|s| (usize::from(s.header.source_port != client), s.payload))
        .collect()
}

fn spoken(speech: &[(usize, Vec<u8>)]) -> Vec<Segment> {
    let (mut conversation, mut segments) = Conversation::open(5672);
    segments.extend(
        speech
            .iter()
            .map(|(from, bytes)| conversation.says(*from, bytes)),
    );
    segments
}

/// Each protocol's verdict is the same after `wrap`, and nothing is said to be missing.
#[track_caller]
fn assert_transparent(wrap: impl Fn(Speech) -> Vec<u8>) {
    for name in OVERRUNS {
        let expected = verdict(&PLAIN.file(&spoken(&speech(name))));
        assert!(
            expected.iter().any(|line| line.contains("overrun")),
            "{name}"
        );
        let wrapped = wrap(speech(name));
        assert_eq!(verdict(&wrapped), expected, "{name}");
        assert!(
            !has_note(&audit(&wrapped, &["--json"]).json(), "partial-capture"),
            "{name}"
        );
    }
}

/// An outer IP packet on Ethernet.
fn ip(protocol: u8, ipv6: bool, body: &[u8]) -> Vec<u8> {
    let ethernet = PacketBuilder::ethernet2([2; 6], [4; 6]);
    let ip = match ipv6 {
        true => ethernet.ipv6([1; 16], [2; 16], 64),
        false => ethernet.ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64),
    };
    let mut frame = Vec::new();
    ip.write(&mut frame, IpNumber(protocol), body).unwrap();
    frame
}

fn udp(port: u16, body: &[u8]) -> Vec<u8> {
    let header = [50_000, port, u16::try_from(8 + body.len()).unwrap(), 0];
    [&header.map(u16::to_be_bytes).concat(), body].concat()
}

fn tunnelled(speech: &Speech, wrap: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let segments = spoken(speech).into_iter().enumerate();
    let records =
        segments.flat_map(|(n, segment)| PLAIN.record(n, &wrap(&segment.frame(ETHERNET, false))));
    PLAIN.header().into_iter().chain(records).collect()
}

#[test]
fn tunnels_over_either_version_of_ip() {
    const VXLAN: &[u8] = b"\x08\0\0\0\0\0\x07\0";
    // The IP protocol, the UDP port, the tunnel's header, and whether it carries Ethernet.
    let tunnels: [(u8, Option<u16>, &[u8], bool); 11] = [
        (17, Some(4789), VXLAN, true),
        (17, Some(8472), b"\x88\0\x12\x34\0\0\x07\0", true),
        (17, Some(9999), VXLAN, true),
        (17, Some(4790), b"\x0c\0\0\x01\0\0\x07\0", false),
        (
            17,
            Some(6081),
            b"\x02\0\x65\x58\0\0\x07\0\x01\x02\x80\x01abcd",
            true,
        ),
        (17, Some(6081), b"\0\0\x08\0\0\0\x07\0", false),
        (47, None, b"\0\0\x08\0", false),
        (47, None, b"\xb0\0\x65\x58sum.key.seq.", true),
        (47, None, b"\x10\0\x88\xbeseq.\x10\0\0\0\0\0\0\0", true),
        (
            47,
            None,
            b"\x10\0\x22\xebseq.\x20\0\0\0\0\0\0\0\0\0\0\0",
            true,
        ),
        (4, None, b"", false),
    ];
    for (n, (protocol, port, header, ethernet)) in tunnels.into_iter().enumerate() {
        assert_transparent(|speech| {
            tunnelled(&speech, |frame| {
                let body = [header, &frame[if ethernet { 0 } else { 14 }..]].concat();
                ip(
                    protocol,
                    n % 2 == 1,
                    &port.map_or(body.clone(), |port| udp(port, &body)),
                )
            })
        });
    }
    assert_transparent(|speech| {
        tunnelled(&speech, |frame| {
            let inner = ip(17, true, &udp(4789, &[VXLAN, frame].concat()));
            ip(41, false, &inner[14..])
        })
    });
}

#[test]
fn what_is_not_read_is_named() {
    let speech = speech(OVERRUNS[0]);
    let typed = |kind: &'static [u8]| {
        tunnelled(&speech, |frame| [&frame[..12], kind, &frame[14..]].concat())
    };
    let opening =
        |bytes: &[u8]| PLAIN.file(&spoken(&[&[(0, bytes.to_vec())], &speech[..]].concat()));
    for (capture, name) in [
        (tunnelled(&speech, |frame| ip(50, false, frame)), "IPsec"),
        (
            tunnelled(&speech, |frame| ip(17, false, &udp(2152, frame))),
            "GTP-U",
        ),
        (
            tunnelled(&speech, |frame| ip(17, false, &udp(51820, frame))),
            "WireGuard",
        ),
        (
            tunnelled(&speech, |frame| ip(17, false, &udp(7, frame))),
            "packets of UDP",
        ),
        (typed(b"\x88\x47\0\0\x01\x40"), "MPLS"),
        (typed(b"\x88\x64\x11\0\0\x01\0\0\0\x21"), "PPPoE"),
        (opening(b"AMQP\x01\x01\0\x0a"), "AMQP 0-10"),
        (
            opening(b"CONNECT broker:5672 HTTP/1.1\r\n\r\n"),
            "HTTP CONNECT",
        ),
        (opening(b"\x05\x01\0"), "SOCKS"),
    ] {
        let run = audit(&capture, &[]);
        assert_eq!(run.status, 2, "{name}");
        assert!(
            run.stderr.contains(name) && !run.stderr.contains("holds no TCP"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_proxy_header_of_either_version_in_any_pieces() {
    let v2 = |rest: &[u8]| [b"\r\n\r\n\0\r\nQUIT\n", rest].concat();
    for header in [
        b"PROXY TCP6 2001:db8::1 2001:db8::2 40000 5672\r\n".to_vec(),
        b"PROXY UNKNOWN\r\n".to_vec(),
        v2(b"\x21\x11\0\x12\x0a\0\0\x01\x0a\0\0\x02\x9c\x40\x16\x28\x04\0\x03\0\0\0"),
        v2(b"\x20\0\0\0"),
    ] {
        assert_transparent(|mut speech| {
            speech[0].1.splice(..0, header.clone());
            PLAIN.file(&spoken(&speech))
        });
        assert_transparent(|mut speech| {
            speech.splice(..0, header.iter().map(|&byte| (0, vec![byte])));
            PLAIN.file(&spoken(&speech))
        });
    }
}

/// RFC 6455 section 5.2. The client masks.
fn frame(first: u8, from: usize, payload: &[u8]) -> Vec<u8> {
    let (masked, mask) = [(0x80, &b"\x37\xfa\x21\x3d"[..]), (0, b"")][from];
    let len = match payload.len() {
        len @ ..126 => vec![masked | u8::try_from(len).unwrap()],
        len @ ..65_536 => [&[masked | 126], &len.to_be_bytes()[6..]].concat(),
        len => [&[masked | 127], &len.to_be_bytes()[..]].concat(),
    };
    let payload =
        (payload.iter().enumerate()).map(|(n, byte)| byte ^ mask.get(n % 4).unwrap_or(&0));
    [&[first], &len[..], mask, &Vec::from_iter(payload)].concat()
}

fn upgraded(speech: Speech, mut wrap: impl FnMut(usize, &[u8]) -> Vec<u8>) -> Speech {
    let handshake = [
        b"GET /ws HTTP/1.1\r\nHost: a\r\nUpgrade: WebSocket\r\nSec-WebSocket-Key: x\r\n\r\n"
            .to_vec(),
        b"HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\n\r\n".to_vec(),
    ];
    let frames = speech
        .into_iter()
        .map(|(from, bytes)| (from, wrap(from, &bytes)));
    handshake.into_iter().enumerate().chain(frames).collect()
}

fn in_binary_frames(speech: Speech) -> Speech {
    upgraded(speech, |from, bytes| frame(0x82, from, bytes))
}

#[test]
fn websocket_with_fragments_pings_and_any_segments() {
    assert_transparent(|speech| {
        let mut speech = in_binary_frames(speech);
        speech[0].1.splice(..0, *b"PROXY UNKNOWN\r\n");
        Pcap {
            link: (101, b""),
            ipv6: true,
            ..PLAIN
        }
        .file(&spoken(&speech))
    });
    for seed in 0..4 {
        assert_transparent(|speech| {
            let mut random = fastrand::Rng::with_seed(seed);
            let speech = upgraded(speech, |from, bytes| {
                let (first, second) = bytes.split_at(random.usize(..=bytes.len()));
                [
                    frame(0x02, from, first),
                    frame(0x89, from, b"ping"),
                    frame(0x80, from, second),
                ]
                .concat()
            });
            let cut = speech.iter().flat_map(|(from, bytes)| {
                bytes
                    .chunks(random.usize(1..40))
                    .map(|piece| (*from, piece.to_vec()))
            });
            PLAIN.file(&spoken(&Vec::from_iter(cut)))
        });
    }
}

const LAWFUL: [&str; 2] = [
    "mqtt5-mosquitto2020-paho-rm5.pcap",
    "amqp10-rabbitmq4-proton-consume.pcapng",
];

#[test]
fn websocket_that_is_joined_late_gives_what_plain_tcp_does() {
    for name in LAWFUL {
        let plain = spoken(&speech(name));
        let wrapped = spoken(&in_binary_frames(speech(name)));
        let [plain, wrapped] = [&plain[plain.len() / 2..], &wrapped[2 + plain.len() / 2..]];
        assert_eq!(
            verdict(&PLAIN.file(wrapped)),
            verdict(&PLAIN.file(plain)),
            "{name}"
        );
    }
}

#[test]
fn websocket_is_found_again_after_a_loss_and_nobody_is_accused() {
    for name in LAWFUL {
        let whole = spoken(&in_binary_frames(speech(name)));
        let deliveries = |report: &serde_json::Value| report["deliveries"].as_u64().unwrap();
        let all = deliveries(&audit(&PLAIN.file(&whole), &["--json"]).json());
        for lost in 2..16 {
            let mut segments = whole.clone();
            segments.remove(lost);
            let report = audit(&PLAIN.file(&segments), &["--json"]).json();
            assert!(findings(&report, "violation").is_empty(), "{name}, {lost}");
            assert!(deliveries(&report) >= all / 2, "{name}, {lost}");
        }
    }
}

#[test]
fn compressed_websocket_is_named_in_the_refusal_and_in_the_headline() {
    let compressed = upgraded(speech(LAWFUL[0]), |from, bytes| frame(0xc2, from, bytes));
    let run = audit(&PLAIN.file(&spoken(&compressed)), &[]);
    assert!(
        run.status == 2 && run.stderr.contains("permessage-deflate"),
        "{}",
        run.stderr
    );

    let both = [
        spoken(&compressed),
        segments("amqp091-rabbitmq4-pika-prefetch10.pcap"),
    ]
    .concat();
    let report = audit(&PLAIN.file(&both), &["--json"]).json();
    assert!(
        report["conclusion"]
            .as_str()
            .unwrap()
            .contains("went unread"),
        "{report}"
    );
}

/// Link type 252, between two IPv6 addresses.
fn exported(dissector: &str, speech: &Speech) -> Vec<u8> {
    let pcap = Pcap {
        link: (252, b""),
        ..PLAIN
    };
    let tag = |tag: u16, value: &[u8]| {
        [
            &tag.to_be_bytes(),
            &u16::try_from(value.len()).unwrap().to_be_bytes(),
            value,
        ]
        .concat()
    };
    let records = speech.iter().enumerate().flat_map(|(n, (from, bytes))| {
        let port = |end: usize| word([40_000, 5671][end]).to_be_bytes();
        let host = Ipv6Addr::LOCALHOST.octets();
        let tags = [
            tag(12, dissector.as_bytes()),
            tag(22, &host),
            tag(23, &host),
            tag(24, &[0, 0, 0, 2]),
            tag(25, &port(*from)),
            tag(26, &port(1 - from)),
            tag(0, &[]),
        ];
        pcap.record(n, &[&tags.concat(), &bytes[..]].concat())
    });
    pcap.header().into_iter().chain(records).collect()
}

#[test]
fn exported_pdus_even_on_a_port_that_is_used_again() {
    assert_transparent(|speech| exported("data", &speech));
    assert_transparent(|speech| exported("data", &in_binary_frames(speech)));
    for name in &OVERRUNS[1..] {
        let twice = exported("data", &[speech(name), speech(name)].concat());
        let report = audit(&twice, &["--json"]).json();
        assert_eq!(
            (
                &report["capture"]["judged_connections"],
                &report["violations"]
            ),
            (&2.into(), &2.into())
        );
    }
}

/// As tshark 4.0 exports it with `-d tls.port==8883,mqtt`.
#[test]
fn a_packet_that_spans_tls_records_is_exported_twice_and_read_once() {
    let small = |id: u8| vec![0x32, 6, 0, 1, b't', 0, id, 0];
    let large = [&b"\x32\xa6\x9c\x01\0\x01t\0\x02\0"[..], &[b'x'; 20_000]].concat();
    let speech = vec![
        (
            0,
            b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x05\0\0".to_vec(),
        ),
        (1, b"\x20\x03\0\0\0".to_vec()),
        (1, [&small(1), &large[..16_376]].concat()),
        (1, large),
        (1, small(3)),
        (0, b"\x40\x02\0\x01\x40\x02\0\x02\x40\x02\0\x03".to_vec()),
    ];
    let report = audit(&exported("mqtt", &speech), &["--json"]).json();
    assert_eq!(report["deliveries"], 3);
    assert_eq!(report["connections"][0]["findings"], serde_json::json!([]));
}

#[test]
fn the_refusal_of_tls_gives_the_command_for_that_file_and_port() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my capture.pcapng");
    std::fs::copy(form("amqp091-tls13-embedded-keys.pcapng"), &path).unwrap();
    let run = flowcheck(&["audit", path.to_str().unwrap()]);
    assert_eq!(run.status, 2);
    for part in [
        "tshark -r '",
        "my capture.pcapng' ",
        "-d tcp.port==13471,tls -d tls.port==13471,",
    ] {
        assert!(run.stderr.contains(part), "{}", run.stderr);
    }
}
