//! `flowcheck probe` against each broker. The expected findings were first seen with other clients.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Output, Stdio};

use live::{Process, Rabbit, mqtt, require};
use serde_json::Value;

fn command(url: &str, options: &[&str]) -> Command {
    let mut command = Command::new(require("FLOWCHECK"));
    command.args(["probe", url, "--json"]).args(options);
    command
}

fn run(url: &str, options: &[&str]) -> Output {
    command(url, options).output().unwrap()
}

struct Report(Value);

fn probe(broker: &str, options: &[&str]) -> Report {
    let output = run(&require(broker), options);
    let report = serde_json::from_slice(&output.stdout);
    let report =
        Report(report.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))));
    assert_eq!(
        output.status.code(),
        Some(i32::from(!report.violations().is_empty()))
    );
    report
}

impl Report {
    /// Each as `experiment kind`.
    fn findings(&self, severity: &str) -> Vec<String> {
        let findings = self.0["findings"].as_array().unwrap().iter();
        let findings = findings.filter(|finding| finding["severity"] == severity);
        findings
            .inspect(|finding| assert_eq!(finding["by"], "server", "{finding}"))
            .map(|finding| {
                format!("{} {}", finding["experiment"], finding["kind"]).replace('"', "")
            })
            .collect()
    }

    fn violations(&self) -> Vec<String> {
        self.findings("violation")
    }

    /// How many messages followed each step of an experiment.
    fn observed(&self, name: &str) -> Vec<u64> {
        let mut experiments = self.0["experiments"].as_array().unwrap().iter();
        let steps = &experiments
            .find(|experiment| experiment["name"] == name)
            .unwrap()["steps"];
        steps
            .as_array()
            .unwrap()
            .iter()
            .map(|step| step["observed"].as_u64().unwrap())
            .collect()
    }

    /// What its experiments called their queues, topics and sessions.
    fn names(&self) -> impl Iterator<Item = String> {
        (0..self.0["experiments"].as_array().unwrap().len())
            .map(|n| format!("{}{n:02}", self.0["run"].as_str().unwrap()))
    }
}

#[test]
fn mosquitto_2_0_11_releases_a_whole_window_for_each_acknowledgement() {
    let report = probe("MOSQUITTO_2_0_11_MQTT5", &["--only", "release"]);
    assert_eq!(report.observed("release"), [5, 5]);
    assert_eq!(report.violations(), ["release overrun"]);
}

#[test]
fn mosquitto_2_0_20_overruns_on_resuming_and_stalls_after_a_refusal() {
    let report = probe("MOSQUITTO_2_0_20_MQTT5", &[]);
    assert_eq!(report.violations(), ["resume overrun"]);
    assert_eq!(report.findings("note"), ["absent fewer", "refuse stall"]);
    assert_eq!(
        [report.observed("release"), report.observed("resume")],
        [[5, 1], [10, 10]]
    );

    let url = require("MOSQUITTO_2_0_20_MQTT5");
    for name in report.names() {
        let mut client = mqtt::Client::connect(&url, &name);
        assert!(!client.session_present, "the session {name} was left");
        assert!(
            !client.retained().iter().any(|topic| topic.contains(&name)),
            "{name} was left retained"
        );
    }
}

#[test]
fn rabbitmq_4_takes_receive_maximum_0_and_sends_retained_messages_outside_the_quota() {
    let report = probe("RABBITMQ_4_2_5_MQTT5", &[]);
    assert_eq!(
        report.violations(),
        ["zero illegal-value", "retained overrun"]
    );
    assert_eq!(
        [report.observed("zero"), report.observed("retained")],
        [[200], [8]]
    );
}

#[test]
fn rabbitmq_4_turns_prefetch_0_into_2000_on_a_quorum_queue() {
    let report = probe("RABBITMQ_4_2_5_AMQP091", &[]);
    assert!(report.violations().is_empty());
    assert_eq!(
        [report.observed("zero"), report.observed("quorum")],
        [[200], [2000]]
    );
    assert_eq!(report.observed("two-consumers"), [5, 5]);
    assert_eq!(report.observed("global"), [5, 0, 35]);

    let rabbit = Rabbit::connect("RABBITMQ_4_2_5");
    assert_eq!(
        report.names().find(|name| rabbit.count(name).is_some()),
        None
    );
}

#[test]
fn rabbitmq_4_keeps_link_credit_also_where_its_counters_wrap() {
    for (broker, start) in [
        ("RABBITMQ_4_2_5_AMQP10", "0"),
        ("RABBITMQ_4_1_3_AMQP10", "4294967291"),
    ] {
        let report = probe(broker, &[]);
        assert_eq!(report.0["announced"]["initial_delivery_count"], start);
        assert!(report.violations().is_empty());
        assert_eq!(report.findings("note"), ["all-ones refused"]);
        assert_eq!(
            [report.observed("refill"), report.observed("drain")],
            [[10, 10], [3, 0]]
        );
    }
}

#[test]
fn rabbitmq_3_adds_two_identical_flows_together() {
    let rabbit = Rabbit::connect("RABBITMQ_3_10_8");
    rabbit.declare("empty");
    let report = probe(
        "RABBITMQ_3_10_8_AMQP10",
        &["--address", "/amq/queue/empty", "--only", "repeat"],
    );
    assert_eq!(report.observed("repeat"), [20]);
    assert!(report.violations().contains(&"repeat overrun".to_owned()));
    assert_eq!(rabbit.count("empty"), Some(0));
}

#[test]
fn an_address_that_holds_messages_is_refused_and_keeps_them() {
    for (broker, address) in [
        ("RABBITMQ_4_2_5", "/queues/used"),
        ("RABBITMQ_3_10_8", "/amq/queue/used"),
    ] {
        let rabbit = Rabbit::connect(broker);
        rabbit.declare("used");
        rabbit.publish("used", b"precious");
        let output = run(
            &require(&format!("{broker}_AMQP10")),
            &["--address", address],
        );
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("holds messages"),
            "{output:?}"
        );
        rabbit.consume("used", |payload| payload == b"precious");
    }
}

#[test]
fn tls_needs_a_trusted_certificate() {
    for broker in [
        "MOSQUITTO_2_0_20_MQTT5_TLS",
        "RABBITMQ_4_2_5_AMQP091_TLS",
        "RABBITMQ_4_2_5_AMQP10_TLS",
    ] {
        assert_eq!(
            probe(broker, &["--ca", &require("CA"), "--only", "one"]).observed("one"),
            [1]
        );
        let output = run(&require(broker), &[]);
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("--ca"),
            "{output:?}"
        );
    }
}

#[test]
fn a_wrong_password_is_reported_and_not_printed() {
    for protocol in ["MQTT5", "AMQP091", "AMQP10"] {
        let url = require(&format!("RABBITMQ_4_2_5_{protocol}")).replace(":guest@", "@");
        let output = command(&url, &[])
            .env("FLOWCHECK_PASSWORD", "hunter2")
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(
            errors.contains("refused") && !errors.contains("hunter2"),
            "{errors}"
        );
    }
}

#[test]
fn ctrl_c_removes_the_queue() {
    let mut command = command(&require("RABBITMQ_4_2_5_AMQP091"), &["--silence", "2s"]);
    let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut errors = BufReader::new(process.0.stderr.take().unwrap());
    let mut text = String::new();
    errors.read_line(&mut text).unwrap();
    let queue = format!("{}00", text.split_whitespace().last().unwrap());

    let rabbit = Rabbit::connect("RABBITMQ_4_2_5");
    while rabbit.count(&queue).is_none() {
        assert_eq!(
            process.0.try_wait().unwrap(),
            None,
            "{queue} was never seen"
        );
    }
    let interrupt = Command::new("sh")
        .args(["-c", &format!("kill -INT {}", process.0.id())])
        .status();
    assert!(interrupt.unwrap().success());
    errors.read_to_string(&mut text).unwrap();
    assert_eq!(process.0.wait().unwrap().code(), Some(2));
    assert!(text.contains("interrupted"), "{text}");
    assert_eq!(rabbit.count(&queue), None);
}
