//! `flowcheck vectors`, read as an implementer in another language would.

use serde_json::{Value, json};

use crate::run::{flowcheck, flowcheck_with_input};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn version_1_keeps_what_it_held() {
    let stored: Value = serde_json::from_str(include_str!("../vectors-v1.json")).unwrap();
    let now = flowcheck(&["vectors", "--edition", "1"]).json();
    for key in ["format", "version", "edition"] {
        assert_eq!(now[key], stored[key]);
    }
    for key in ["mappings", "scenarios"] {
        for item in list(&stored[key]) {
            assert!(list(&now[key]).contains(item), "{item}");
        }
    }
}

#[test]
fn zero_has_the_bytes_that_the_specifications_give() {
    let vectors = flowcheck(&["vectors"]).json();
    let row = |from: &str, to: &str| {
        let mut rows = list(&vectors["mappings"]).iter();
        let row = rows
            .find(|row| row["from"] == from && row["value"] == 0 && row["to"] == to)
            .unwrap();
        json!([
            row["wire"],
            row["mapped"],
            row["mapped_wire"],
            row["fidelity"]
        ])
    };
    // AMQP 0-9-1 section 4.2.3, and MQTT 5 section 3.1.
    let qos = "0100010000000b003c000a00000000000000ce";
    let connect = |limit: &str| format!("101000044d515454050200000321{limit}0000");
    assert_eq!(
        row("amqp091", "mqtt5"),
        json!([qos, 65_535, connect("ffff"), "narrowed"])
    );
    assert_eq!(
        row("mqtt5", "amqp091"),
        json!([connect("0000"), null, null, "illegal"])
    );
    assert_eq!(row("amqp10", "amqp091")[3], "inexpressible");
}

/// Each argument that has a field's name has that field's value, in the step's first frame.
#[test]
fn each_steps_bytes_decode_to_its_arguments() {
    let vectors = flowcheck(&["vectors"]).json();
    let mut seen = std::collections::HashSet::new();
    let mut compared = 0;
    for scenario in list(&vectors["scenarios"]) {
        for step in list(&scenario["steps"]) {
            let (wire, arguments) = (step["wire"].as_str().unwrap(), &step["arguments"]);
            let is_arrival = step["action"].as_str().unwrap().starts_with("on_");
            assert!(!is_arrival || !wire.is_empty(), "{step}");
            if wire.is_empty() || !seen.insert((wire, arguments.to_string())) {
                continue;
            }
            let protocol = scenario["protocol"].as_str().unwrap();
            let run =
                flowcheck_with_input(&["decode", protocol, "--hex", "--json"], wire.as_bytes());
            let is_illegal = arguments["receive_maximum"] == 0;
            assert_eq!(run.status, i32::from(is_illegal), "{step}");
            let frame = &run.json()["frames"][0];
            // An MQTT receiver's limit is its own, and is not in the peer's packet.
            let is_own = |name: &str| name == "receive_maximum" && scenario["role"] == "receiver";
            for (name, argument) in arguments.as_object().unwrap() {
                if let Some(field) = frame.get(name).filter(|_| !is_own(name)) {
                    let is_default = field.is_null() && (*argument == false || *argument == 0);
                    assert!(
                        field == argument || is_default,
                        "{name} in {frame} for {step}"
                    );
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn the_manual_explains_every_action_and_fact() {
    let manual = include_str!("../../../../docs/vectors.md");
    let vectors = flowcheck(&["vectors"]).json();
    for step in list(&vectors["scenarios"])
        .iter()
        .flat_map(|s| list(&s["steps"]))
    {
        let facts = list(&step["checks"]).iter().map(|check| &check["fact"]);
        for name in facts.chain([&step["action"]]) {
            assert!(
                manual.contains(&format!("`{}`", name.as_str().unwrap())),
                "{name}"
            );
        }
    }
}
