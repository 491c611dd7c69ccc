//! `flowcheck map`.

use serde_json::{Value, json};

use crate::run::flowcheck;

#[test]
fn each_fidelity_has_its_value_and_status() {
    let cases = [
        (["mqtt5", "absent", "amqp091"], json!(65535), "exact", 0),
        (
            ["AMQP 0-9-1", "0", "AMQP 1.0"],
            json!(2_147_483_647),
            "narrowed",
            0,
        ),
        (["amqp10", "65536", "mqtt"], json!(65535), "narrowed", 0),
        (["amqp10", "0", "amqp091"], Value::Null, "inexpressible", 1),
        (["mqtt5", "0", "amqp10"], Value::Null, "illegal", 1),
        (["amqp091", "65536", "amqp10"], Value::Null, "illegal", 1),
        (["amqp10", "-1", "amqp10"], Value::Null, "illegal", 1),
        (["nats", "-1", "amqp091"], json!(0), "exact", 0),
        (["amqp091", "0", "nats"], json!(-1), "exact", 0),
    ];
    for ([from, value, to], mapped, fidelity, status) in cases {
        let run = flowcheck(&["map", from, value, to, "--json"]);
        let json = run.json();
        assert_eq!(
            (&json["mapped"], &json["fidelity"]),
            (&mapped, &json!(fidelity)),
            "{from} {value} {to}"
        );
        assert_eq!(run.status, status);
    }
}

#[test]
fn a_stop_comes_with_its_remedy_and_the_difference_in_kind() {
    let shown = flowcheck(&["map", "amqp10", "0", "amqp091"]).stdout;
    assert!(shown.starts_with("inexpressible\n"), "{shown}");
    assert!(
        shown.contains("cancel the consumer") && shown.contains("must be granted again"),
        "{shown}"
    );
}

#[test]
fn a_product_says_where_its_row_comes_from() {
    let shown = flowcheck(&["map", "pulsar", "0", "amqp10"]).stdout;
    for part in [
        "0 (exact)",
        "Grant 1 each time",
        "client's buffer",
        "documentation and sources",
    ] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
}

#[test]
fn what_cannot_be_answered_exits_2() {
    let cases = [
        (["amqp", "1", "mqtt5"], "amqp10 or amqp091"),
        (["mqtt5", "many", "amqp10"], "whole number"),
        (["activemq", "-1", "amqp10"], "no confirmed meaning"),
    ];
    for ([from, value, to], cause) in cases {
        let run = flowcheck(&["map", from, value, to]);
        assert_eq!((run.status, run.stdout.as_str()), (2, ""));
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}
