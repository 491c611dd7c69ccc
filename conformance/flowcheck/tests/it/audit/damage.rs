//! Captures with parts missing: each is audited as far as it can be, and nobody is falsely accused.

use super::packets::{Conversation, PLAIN, Pcap, Segment};
use super::{OVERRUNS, audit, file, findings, has_note, index, items, segments};

/// Damages each capture in which everyone behaves, in `ways` ways.
fn assert_no_accusation(ways: u64, damage: impl Fn(Vec<Segment>, &mut fastrand::Rng) -> Vec<u8>) {
    let (mut runs, mut audited) = (0, 0);
    for known in index()
        .iter()
        .filter(|known| items(known, "violations").is_empty())
    {
        let name = known["file"].as_str().unwrap();
        let segments = segments(name);
        for seed in 0..ways {
            let run = audit(
                &damage(segments.clone(), &mut fastrand::Rng::with_seed(seed)),
                &[],
            );
            assert!(
                matches!(run.status, 0 | 2),
                "{name}, seed {seed}\n{}{}",
                run.stdout,
                run.stderr
            );
            runs += 1;
            audited += u32::from(run.status == 0);
        }
    }
    assert!(audited > runs / 2, "only {audited} of {runs} were audited");
}

#[test]
fn starting_in_mid_connection() {
    assert_no_accusation(8, |segments, random| {
        PLAIN.file(&segments[random.usize(..segments.len() * 2 / 3)..])
    });
}

#[test]
fn dropping_packets() {
    assert_no_accusation(8, |mut segments, random| {
        let one_in = random.u8(3..20);
        segments.retain(|_| random.u8(..one_in) != 0);
        PLAIN.file(&segments)
    });
}

#[test]
fn a_short_snap_length() {
    assert_no_accusation(4, |segments, random| {
        Pcap {
            snap_len: random.usize(68..300),
            ..PLAIN
        }
        .file(&segments)
    });
}

#[test]
fn only_one_direction() {
    assert_no_accusation(4, |mut segments, random| {
        let port = segments[random.usize(..segments.len())].header.source_port;
        segments.retain(|segment| segment.header.source_port != port);
        PLAIN.file(&segments)
    });
}

#[test]
fn a_lost_acknowledgement_is_noted() {
    let mut segments = segments("mqtt5-mosquitto2020-paho-rm5.pcap");
    let subscriber = segments[0].header.source_port;
    let is_puback =
        |s: &Segment| s.header.source_port == subscriber && s.payload.first() == Some(&0x40);
    segments.remove(segments.iter().position(is_puback).unwrap());
    let run = audit(&PLAIN.file(&segments), &["--json"]);
    assert!(run.status == 0 && has_note(&run.json(), "partial-capture"));
}

#[test]
fn a_file_cut_off_in_a_packet_keeps_what_came_before() {
    for name in OVERRUNS {
        let whole = file(name);
        let expected = audit(&whole, &["--json"]).json();
        let overrun = findings(&expected, "violation")[0]["packet"]
            .as_u64()
            .unwrap();
        let kept = PLAIN.file(&segments(name)[..=overrun.try_into().unwrap()]);
        let report = audit(&kept[..kept.len() - 5], &["--json"]).json();
        assert_eq!(
            findings(&report, "violation")[0]["packet"],
            overrun,
            "{name}"
        );
        assert!(has_note(&report, "partial-capture"), "{name}");
    }
}

#[test]
fn the_report_says_when_too_many_connections_were_open() {
    let mut segments = Vec::new();
    for port in 1..=50_001 {
        let (mut conversation, opening) = Conversation::open(port);
        segments.extend(opening.into_iter().take(1));
        if port == 50_001 {
            segments.push(conversation.says(0, b"\x10\x0d\0\x04MQTT\x05\x02\0\0\0\0\0"));
        }
    }
    let report = audit(&PLAIN.file(&segments), &[]).stdout;
    assert!(
        report.contains("The limit of 50,000 open connections was reached"),
        "{report}"
    );
}
