//! Things going wrong, and healthy traffic that looks like it. `index.json` has what really
//! happened in each, model-labelled from the script that caused or built it.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{audit, findings, has_note, items};

pub fn incident(name: &str) -> Vec<u8> {
    fs::read(format!(
        "{}/tests/incidents/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// Checks the incidents of a topic whose files begin with `prefix`.
fn check(topic: &str, prefix: &str) {
    let index: Vec<Value> = serde_json::from_slice(&incident("index.json")).unwrap();
    let (mut checked, mut faults) = (0, Vec::new());
    for known in index.iter().filter(|known| known["topic"] == topic) {
        let name = known["file"].as_str().unwrap();
        if name.starts_with(prefix) {
            checked += 1;
            let found = faults_in(&incident(name), known).into_iter();
            faults.extend(found.map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(checked > 0 && faults.is_empty(), "{faults:#?}");
}

/// Whether a line matches. The index's patterns use no more than `|`, `.*` and `,?`.
fn says(text: &str, pattern: &str) -> bool {
    let matches = |line: &str, choice: &str| {
        let mut parts = choice.split(".*");
        parts
            .try_fold(line, |rest, part| Some(rest.split_once(part)?.1))
            .is_some()
    };
    let choices = [",", ""]
        .map(|comma| pattern.replace(",?", comma))
        .join("|");
    (text.lines()).any(|line| choices.split('|').any(|choice| matches(line, choice)))
}

/// Such as `ack-leak client`, `unknown` or `none`.
fn first_cause(report: &Value) -> String {
    let Some(first) = items(report, "diagnosis").first() else {
        return "none".into();
    };
    Vec::from_iter(["cause", "by"].iter().filter_map(|key| first[key].as_str())).join(" ")
}

fn faults_in(capture: &[u8], known: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    let mut expect = |holds: bool, fault: String| faults.extend((!holds).then_some(fault));
    let text = audit(capture, &[]);
    let said = text.stdout + &text.stderr;
    for pattern in items(known, "says").iter().filter_map(Value::as_str) {
        expect(
            says(&said, pattern),
            format!("does not say {pattern}:\n{said}"),
        );
    }
    let blamed = BTreeSet::from_iter(items(known, "violations_by").iter().map(Value::to_string));
    let refused = known["refused"] == true;
    let status = if refused {
        2
    } else {
        i32::from(!blamed.is_empty())
    };
    expect(text.status == status, format!("exits {}", text.status));
    if text.status == 2 {
        return faults;
    }
    let report = audit(capture, &["--json"]).json();
    let violations = findings(&report, "violation");
    let by = BTreeSet::from_iter(violations.iter().map(|each| each["by"].to_string()));
    expect(by == blamed, format!("violations: {violations:?}"));
    if let Some(deliveries) = known.get("deliveries") {
        let counted = json!(["to_client", "to_server"].map(|way| {
            let connections = items(&report, "connections").iter();
            connections
                .filter_map(|each| each[way]["deliveries"].as_u64())
                .sum::<u64>()
        }));
        expect(counted == *deliveries, format!("counts {counted}"));
    }
    if let acceptable @ [_, ..] = items(known, "diagnosis") {
        let first = first_cause(&report);
        expect(
            acceptable.contains(&json!(first)),
            format!("diagnoses {first}"),
        );
    }
    // Whose move it is at the end of a lane agrees with what is still wrong on it.
    let ongoing = |found: &&Value| found["ongoing"] == true && found["cause"] != "violation";
    if let Some(found) = items(&report, "diagnosis").iter().find(ongoing) {
        let index = |key: &str| usize::try_from(found[key].as_u64()?).ok();
        if let Some((connection, lane)) = index("connection").zip(index("lane")) {
            let mover = &report["connections"][connection]["lanes"][lane]["ending"]["move"];
            expect(*mover == found["by"], format!("ends with {mover} to move"));
        }
    }
    for kind in items(known, "no_notes").iter().filter_map(Value::as_str) {
        expect(!has_note(&report, kind), format!("notes {kind}"));
    }
    faults
}

#[test]
fn each_cause_is_named() {
    check("cause", "");
}

#[test]
fn each_form_of_capture_is_read() {
    check("form", "");
}

#[test]
fn the_habits_of_amqp10_peers_are_no_violations() {
    check("peer", "amqp10");
}

#[test]
fn only_the_mqtt_side_that_repeats_is_blamed() {
    check("peer", "mqtt");
}

#[test]
fn the_habits_of_amqp091_brokers_are_lawful() {
    check("peer", "amqp091");
}
