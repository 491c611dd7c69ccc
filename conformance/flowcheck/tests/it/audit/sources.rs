//! Several files, joined and damaged files, pipes, and where the page goes.

use std::fs;

use serde_json::Value;

use super::packets::{Conversation, ETHERNET, PLAIN, Pcap, word};
use super::{OVERRUNS, audit, file, form, has_note, items, segments, verdict};
use crate::run::{Run, flowcheck};

const HEALTHY: &str = "amqp091-rabbitmq4-pika-prefetch10.pcap";
const CONNECT: &[u8] = b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x01\0\0";
const CONNACK: &[u8] = b"\x20\x03\0\0\0";
const PUBLISH: &[u8] = b"\x32\x06\0\x01t\0\x01\0";
/// How many of [`PLAIN`]'s packets make a second.
const SECOND: usize = 100_000;

fn audit_files(files: &[Vec<u8>]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter(files.iter().enumerate().map(|(n, bytes)| {
        let path = folder.path().join(format!("capture{n}"));
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    }));
    flowcheck(&Vec::from_iter(
        ["audit", "--json"]
            .into_iter()
            .chain(paths.iter().map(String::as_str)),
    ))
}

/// A file whose first packet has the time of packet number `first`.
fn file_from(first: usize, segments: &[super::Segment]) -> Vec<u8> {
    let records = (segments.iter().zip(first..))
        .flat_map(|(s, n)| PLAIN.record(n, &s.frame(ETHERNET, false)));
    PLAIN.header().into_iter().chain(records).collect()
}

/// A consumer whose window of 1 is full when the capture ends.
fn full_window(port: u16) -> (Conversation, Vec<super::Segment>) {
    let (mut conversation, mut segments) = Conversation::open(port);
    segments.extend(
        [(0, CONNECT), (1, CONNACK), (1, PUBLISH)]
            .map(|(from, bytes)| conversation.says(from, bytes)),
    );
    (conversation, segments)
}

fn headline(report: &Value) -> &str {
    report["conclusion"].as_str().unwrap()
}

#[test]
fn rotated_files_are_one_capture_in_whatever_order_they_are_named() {
    for name in OVERRUNS {
        let segments = segments(name);
        let mut files = Vec::from_iter(
            (segments.chunks(7).enumerate()).map(|(n, part)| file_from(7 * n, part)),
        );
        files.extend([Vec::new(), PLAIN.header()]);
        fastrand::Rng::with_seed(1).shuffle(&mut files);
        let whole = audit(&PLAIN.file(&segments), &["--json"]).json();
        assert_eq!(
            audit_files(&files).json()["connections"],
            whole["connections"],
            "{name}"
        );
    }
}

#[test]
fn the_time_between_files_is_a_stall_only_if_a_connection_runs_through_both() {
    let (mut conversation, first) = full_window(1883);
    let later = |segments: &[_]| {
        audit_files(&[file_from(0, &first), file_from(600 * SECOND, segments)]).json()
    };
    let unrelated = later(&full_window(1884).1);
    assert!(!has_note(&unrelated, "stall") && unrelated["capture"]["seconds"].as_f64() < Some(1.0));
    let rotated = later(&[conversation.says(0, b"\xc0\0")]);
    assert!(has_note(&rotated, "stall") && rotated["capture"]["seconds"] == 600.0);
}

#[test]
fn captures_joined_by_cat_are_all_read_and_the_headline_says_so() {
    let seconds = |bytes: &[u8]| {
        audit(bytes, &["--json"]).json()["capture"]["seconds"]
            .as_f64()
            .unwrap()
    };
    for second in [OVERRUNS[0], "amqp10-rabbitmq4-proton-consume.pcapng"] {
        let parts = [file(HEALTHY), file(second), file(OVERRUNS[2])];
        let mut expected = parts.each_ref().map(|part| verdict(part)).concat();
        expected.sort();
        assert_eq!(verdict(&parts.concat()), expected);
        let lengths: f64 = parts.iter().map(|part| seconds(part)).sum();
        assert!(seconds(&parts.concat()) <= lengths + 0.001);
        assert!(headline(&audit(&parts.concat(), &["--json"]).json()).contains("damaged"));
    }
}

#[test]
fn damage_is_in_the_headline_and_not_in_the_length() {
    let whole = file(HEALTHY);
    let seconds = audit(&whole, &["--json"]).json()["capture"]["seconds"].clone();
    for (tail, word) in [
        (&[0; 64][..], "damaged"),
        (&[0xee; 64], "damaged"),
        (&[1; 5], "cut off"),
    ] {
        let report = audit(&[&whole, tail].concat(), &["--json"]).json();
        assert!(headline(&report).contains(word), "{report}");
        assert_eq!(report["capture"]["seconds"], seconds);
    }
}

#[test]
fn obsolete_packet_blocks_after_names_with_no_end_in_either_byte_order() {
    for to_bytes in [u32::to_le_bytes, u32::to_be_bytes] {
        let block = |kind: u32, words: &[u32], data: &[u8]| {
            let padded = data.len().next_multiple_of(4);
            let len = word(12 + 4 * words.len() + padded);
            let mut block =
                Vec::from_iter([kind, len].iter().chain(words).flat_map(|&w| to_bytes(w)));
            block.extend(
                data.iter()
                    .chain(&[0; 3])
                    .take(padded)
                    .chain(&to_bytes(len)),
            );
            block
        };
        let halves = |first: u32, second: u32| match to_bytes(1)[0] {
            1 => second << 16 | first,
            _ => first << 16 | second,
        };
        let mut capture = block(
            0x0a0d_0d0a,
            &[0x1a2b_3c4d, halves(1, 0), u32::MAX, u32::MAX],
            &[],
        );
        capture.extend(
            [127, 1]
                .iter()
                .flat_map(|&link| block(1, &[halves(link, 0), 0], &[])),
        );
        capture.extend(block(4, &[halves(1, 8)], b"\x7f\0\0\x01abc\0"));
        for (n, segment) in segments(OVERRUNS[0]).iter().enumerate() {
            let frame = segment.frame(ETHERNET, false);
            let len = word(frame.len());
            capture.extend(block(2, &[halves(1, 9), 0, word(n), len, len], &frame));
        }
        assert_eq!(verdict(&capture), verdict(&file(OVERRUNS[0])));
    }
}

/// Its statistics block says that dumpcap ran for 12.03 s, in a unit that is not the interface's.
#[test]
fn the_capture_ends_when_its_statistics_say() {
    let report = flowcheck(&["audit", &form("amqp091-quiet-tail.pcapng"), "--json"]).json();
    assert!(
        (10.0..12.04).contains(&report["capture"]["seconds"].as_f64().unwrap()),
        "{report}"
    );
    assert!(has_note(&report, "stall"));
}

#[test]
fn a_connection_that_is_evicted_and_comes_back_is_counted_once() {
    // The clients' own port is left out.
    let ports = (1..=51_001).filter(|&port| port != 40_000);
    let mut conversations = Vec::from_iter(ports.map(Conversation::open));
    let mut segments = Vec::new();
    for (conversation, handshake) in &mut conversations {
        segments.append(handshake);
        segments.extend([conversation.says(0, CONNECT), conversation.says(1, CONNACK)]);
    }
    segments.extend(
        conversations[..1000]
            .iter_mut()
            .map(|(conversation, _)| conversation.says(1, PUBLISH)),
    );
    let report = audit(
        &Pcap {
            link: (101, b""),
            ..PLAIN
        }
        .file(&segments),
        &[],
    )
    .stdout;
    let headline = report.lines().next().unwrap();
    assert!(headline.contains("too many connections"), "{headline}");
    assert!(
        report.contains("1,000 deliveries on 51,000 connections"),
        "{report}"
    );
}

#[test]
fn the_page_replaces_no_capture_whatever_it_is_called() {
    let folder = tempfile::tempdir().unwrap();
    let input = form("amqp091-vxlan.pcap");
    for (name, bytes, status) in [
        ("a.pcap", file(HEALTHY), 2),
        (
            "rotated7",
            file("amqp10-rabbitmq4-proton-consume.pcapng"),
            2,
        ),
        ("just-opened.pcap", Vec::new(), 2),
        ("older.html", b"<!doctype html>".to_vec(), 0),
    ] {
        let page = folder.path().join(name);
        fs::write(&page, &bytes).unwrap();
        assert_eq!(
            flowcheck(&["audit", "--html", page.to_str().unwrap(), &input]).status,
            status,
            "{name}"
        );
        assert_eq!(fs::read(&page).unwrap() == bytes, status == 2, "{name}");
    }
}

#[test]
fn a_dash_sends_the_page_alone_to_standard_output() {
    let run = audit(&file(OVERRUNS[0]), &["--html", "-"]);
    assert!(run.status == 1 && run.stdout.to_lowercase().starts_with("<!doctype html>"));
    assert_eq!(
        audit(&file(OVERRUNS[0]), &["--html", "-", "--json"]).status,
        2
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_report_so_far_while_the_pipe_is_open() {
    use std::io::Write;
    let mut child = crate::run::command(&["audit", "-", "--json"])
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&file(OVERRUNS[0])).unwrap();
    // More than a pipe holds, so the command has begun to read, and so listens for the signal.
    (0..100).for_each(|_| pipe.write_all(&PLAIN.record(0, &[0xff; 10_000])).unwrap());
    crate::run::interrupt(&child);
    let run = Run::from(child.wait_with_output().unwrap());
    let report = run.json();
    assert_eq!((run.status, items(&report, "connections").len()), (1, 1));
    assert!(headline(&report).contains("interrupted"), "{report}");
}

#[test]
fn a_window_of_zero_is_seen_in_a_connection_that_was_joined_late() {
    let (mut conversation, _) = full_window(1883);
    let mut segments = Vec::from_iter((0..3).map(|_| conversation.says(1, PUBLISH)));
    segments.push(conversation.says(0, b"\xc0\0"));
    let mut shut = conversation.says(0, &[]);
    shut.header.window_size = 0;
    segments.push(shut.clone());
    let capture = [
        file_from(0, &segments),
        PLAIN.record(20 * SECOND, &shut.frame(ETHERNET, false)),
    ]
    .concat();
    let first = &audit(&capture, &["--json"]).json()["diagnosis"][0];
    assert_eq!(
        (&first["cause"], &first["by"]),
        (&"not-reading".into(), &"client".into())
    );
}
