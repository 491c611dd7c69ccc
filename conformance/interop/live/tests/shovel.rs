//! `flowcheck exam bridge` against RabbitMQ's shovel. The expected counts were first seen with a
//! real source broker and a scripted destination.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use live::{Process, require};
use serde_json::{Value, json};

/// Each `rabbitmqctl` starts an Erlang machine, so they take turns.
static CTL: Mutex<()> = Mutex::new(());

fn rabbitmqctl(arguments: &[&str]) {
    let _turn = CTL.lock();
    let mut command = Command::new(require("RABBITMQ_4_2_5_CTL"));
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

struct Report(Value);

fn examine(from: &str, to: &str, prefetch: u16, ack_mode: &str) -> Report {
    let mut exam = Command::new(require("FLOWCHECK"));
    exam.args(["exam", "bridge", from, to, "--json"]);
    exam.args(["--expect", &format!("shovel-{from}"), &prefetch.to_string()]);
    exam.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut exam = Process(exam.spawn().unwrap());
    let mut lines = BufReader::new(exam.0.stderr.take().unwrap()).lines();

    let mut shovel = json!({
        "src-prefetch-count": prefetch,
        "ack-mode": ack_mode,
        "reconnect-delay": 1,
    });
    for (end, protocol) in [("src", from), ("dest", to)] {
        let line = lines.next().unwrap().unwrap();
        let node = if protocol == "amqp10" {
            "address"
        } else {
            "queue"
        };
        shovel[format!("{end}-protocol")] = json!(protocol);
        shovel[format!("{end}-uri")] = json!(format!("amqp://a:b@{}", live::address(&line)));
        shovel[format!("{end}-{node}")] = json!(end);
    }
    let name = format!("{from}-{to}-{prefetch}-{ack_mode}");
    rabbitmqctl(&["set_parameter", "shovel", &name, &shovel.to_string()]);
    let report = serde_json::from_reader(exam.0.stdout.take().unwrap());
    rabbitmqctl(&["clear_parameter", "shovel", &name]);

    let errors = Vec::from_iter(lines.map(Result::unwrap));
    let report = Report(report.unwrap_or_else(|_| panic!("{errors:?}")));
    println!("{name}: {}", report.0);
    let status = exam.0.wait().unwrap().code();
    assert_eq!(
        status,
        Some((!report.violations().is_empty()).into()),
        "{errors:?}"
    );
    report
}

impl Report {
    fn violations(&self) -> Vec<&str> {
        let findings = self.0["findings"].as_array().unwrap().iter();
        let violations = findings.filter(|finding| finding["severity"] == "violation");
        let mut kinds = Vec::from_iter(violations.map(|it| it["kind"].as_str().unwrap()));
        kinds.sort_unstable();
        kinds
    }

    /// What was taken and acknowledged in an experiment.
    fn counts(&self, name: &str) -> [u64; 2] {
        let mut experiments = self.0["experiments"].as_array().unwrap().iter();
        let experiment = experiments.find(|it| it["name"] == name).unwrap();
        ["taken", "acknowledged"].map(|key| experiment[key].as_u64().unwrap())
    }
}

#[test]
fn a_prefetch_with_confirms_is_sound() {
    for from in ["amqp091", "amqp10"] {
        let report = examine(from, "amqp091", 10, "on-confirm");
        assert!(report.violations().is_empty());
        assert_eq!(report.counts("settles-nothing"), [10, 0]);
        assert_eq!(report.0["expect"]["verdict"], "exact");
    }
}

#[test]
fn so_it_is_towards_amqp_1_0() {
    for from in ["amqp091", "amqp10"] {
        let report = examine(from, "amqp10", 10, "on-confirm");
        assert!(report.violations().is_empty());
        assert_eq!(report.counts("settles-nothing"), [10, 0]);
    }
}

#[test]
fn prefetch_0_takes_everything_from_amqp_0_9_1() {
    let report = examine("amqp091", "amqp091", 0, "on-confirm");
    assert_eq!(report.violations(), ["unbounded"]);
    assert_eq!(report.counts("settles-nothing"), [3000, 0]);
}

#[test]
fn prefetch_0_takes_nothing_from_amqp_1_0() {
    let report = examine("amqp10", "amqp091", 0, "on-confirm");
    assert_eq!(report.violations(), ["illegal", "stopped"]);
    assert_eq!(report.counts("window"), [0, 0]);
}

#[test]
fn without_confirms_the_prefetch_bounds_nothing() {
    for (ack_mode, acknowledged) in [("on-publish", 3000), ("no-ack", 0)] {
        let report = examine("amqp091", "amqp091", 10, ack_mode);
        assert_eq!(
            report.violations(),
            ["early-ack", "inverted", "lost", "unbounded"]
        );
        assert_eq!(report.counts("settles-nothing"), [3000, acknowledged]);
    }
}
