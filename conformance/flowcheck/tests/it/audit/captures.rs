//! Real traffic, against what `index.json` knows of it.

use serde_json::{Value, json};

use super::{audit, file, findings, has_note, index, items};

fn report(name: &str) -> Value {
    audit(&file(name), &["--json"]).json()
}

#[test]
fn every_capture_gives_its_counts_violations_and_notes() {
    let index = index();
    assert_eq!(index.len(), 32);
    for known in index {
        let name = known["file"].as_str().unwrap();
        let run = audit(&file(name), &["--json"]);
        let report = run.json();
        let connections = items(&report, "connections");
        assert!(
            connections
                .iter()
                .all(|c| c["protocol"] == known["protocol"]),
            "{name}"
        );
        let counts = |way: &'static str, key: &'static str| {
            connections
                .iter()
                .map(move |c| c[way][key].as_u64().unwrap())
        };
        for way in ["to_client", "to_server"] {
            assert_eq!(
                counts(way, "deliveries").sum::<u64>(),
                known[format!("deliveries_{way}")],
                "{name}"
            );
        }
        if let Some(peak) = known["peak_unacked_to_client"].as_u64() {
            assert_eq!(
                counts("to_client", "peak_unacked").max(),
                Some(peak),
                "{name}"
            );
        }

        let brief = |v: &Value| json!({"kind": v["kind"], "by": v["by"], "packet": v["packet"]});
        let mut violations = Vec::from_iter(findings(&report, "violation").into_iter().map(brief));
        violations.retain(|violation| !items(&known, "debatable").contains(violation));
        assert_eq!(violations, items(&known, "violations"), "{name}");
        assert_eq!(run.status, i32::from(!violations.is_empty()), "{name}");
        for note in items(&known, "notes") {
            assert!(has_note(&report, note.as_str().unwrap()), "{name}: {note}");
        }
    }
}

#[test]
fn a_well_behaved_consumer_draws_no_warning() {
    let report = report("amqp091-rabbitmq4-pika-prefetch10.pcap");
    assert_eq!(report["connections"][0]["findings"], json!([]));
    assert_eq!(report["conclusion"], "No violations.");
}

#[test]
fn a_stall_names_its_window_and_whose_move_it_was() {
    for (name, window, side) in [
        (
            "amqp10-rabbitmq4-rhea-starvation.pcap",
            "link credit",
            "client",
        ),
        (
            "amqp10-rabbitmq4-proton-alarm-window-zero.pcap",
            "session window",
            "server",
        ),
    ] {
        let report = report(name);
        let lanes = items(&report, "connections")
            .iter()
            .flat_map(|c| items(c, "lanes"));
        let blocks = lanes.flat_map(|lane| items(lane, "blocked"));
        let stalled = Vec::from_iter(blocks.filter(|blocked| blocked["stalls"] != 0));
        assert_eq!(stalled.len(), 1, "{name}");
        assert!(
            stalled[0]["window"].as_str().unwrap().contains(window),
            "{name}"
        );
        assert_eq!(stalled[0]["move"], side, "{name}");
        assert!(!has_note(
            &audit(&file(name), &["--json", "--stall-after", "1min"]).json(),
            "stall"
        ));
    }
}

#[test]
fn a_sender_that_is_idle_with_quota_is_described_and_not_accused() {
    let run = audit(
        &file("mqtt5-mosquitto2020-mqttjs-pubrec-error-stall.pcap"),
        &[],
    );
    assert_eq!(run.status, 0);
    for phrase in [
        "the server's move: room for 3 more",
        "cannot show whether more was queued",
    ] {
        assert!(run.stdout.contains(phrase), "{}", run.stdout);
    }
}

#[test]
fn the_dialect_and_the_protocol_can_be_overridden() {
    // By the specification, the second qos limits the whole channel to 3.
    let erased = file("amqp091-rabbitmq4-pika-channel5-consumer3-limit-erased.pcap");
    assert_eq!(audit(&erased, &["--dialect", "spec"]).status, 1);
    assert_eq!(audit(&erased, &["--protocol", "amqp091"]).status, 0);
    assert_eq!(audit(&erased, &["--protocol", "mqtt5"]).status, 2);
}
