//! `flowcheck tap` between real clients and brokers.

use std::io::{BufRead, BufReader, Lines};
use std::process::{ChildStderr, Command, Stdio};

use lapin::Connection;
use live::{Process, Rabbit, address, mqtt, require};
use serde_json::Value;

struct Tap {
    process: Process,
    said: Lines<BufReader<ChildStderr>>,
    /// The broker's URL with the tap's address, and without TLS.
    url: String,
}

impl Tap {
    fn start(broker: &str) -> Self {
        let url = require(broker);
        let mut command = Command::new(require("FLOWCHECK"));
        // The limit ends a test that waits for a line in vain.
        command.args(["tap", &url, "--json", "--for", "5min"]);
        if broker.ends_with("_TLS") {
            command.args(["--ca", &require("CA")]);
        }
        let mut process = Process(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut said = BufReader::new(process.0.stderr.take().unwrap()).lines();
        let first = said.next().unwrap().unwrap();
        let own = first.split([' ', ',']).nth(2).expect(&first);
        let url = url.replace(address(&url), own).replace("s://", "://");
        Self { process, said, url }
    }

    fn report(mut self) -> Value {
        let kill = format!("kill -INT {}", self.process.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        let report = serde_json::from_reader(self.process.0.stdout.take().unwrap());
        report.unwrap_or_else(|_| panic!("{:?}", Vec::from_iter(self.said)))
    }
}

/// How many messages followed each step of each experiment.
fn probe(url: &str, experiment: &str) -> Vec<u64> {
    let mut command = Command::new(require("FLOWCHECK"));
    let output = command
        .args(["probe", url, "--json", "--only", experiment])
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let steps = (report["experiments"].as_array().unwrap().iter())
        .flat_map(|each| each["steps"].as_array().unwrap());
    steps
        .map(|step| step["observed"].as_u64().unwrap())
        .collect()
}

#[test]
fn each_protocol_passes_and_is_read_with_and_without_tls() {
    for (broker, protocol) in [
        ("MOSQUITTO_2_0_20_MQTT5", "mqtt5"),
        ("RABBITMQ_4_2_5_AMQP091", "amqp091"),
        ("RABBITMQ_4_2_5_AMQP10", "amqp10"),
    ] {
        for broker in [broker.to_owned(), format!("{broker}_TLS")] {
            let tap = Tap::start(&broker);
            assert_eq!(probe(&tap.url, "one"), [1], "{broker}");
            let report = tap.report();
            let connections = report["connections"].as_array().unwrap();
            assert!(
                connections.iter().all(|each| each["protocol"] == protocol),
                "{report}"
            );
            let received = connections
                .iter()
                .map(|each| each["to_client"]["deliveries"].as_u64().unwrap());
            assert!(
                received.sum::<u64>() >= 1 && report["violations"] == 0,
                "{report}"
            );
        }
    }
}

#[test]
fn mosquitto_2_0_11_is_caught_overrunning() {
    let tap = Tap::start("MOSQUITTO_2_0_11_MQTT5");
    assert_eq!(probe(&tap.url, "release"), [1, 5, 5]);
    let first = &tap.report()["diagnosis"][0];
    assert!(
        first["cause"] == "violation" && first["by"] == "server",
        "{first}"
    );
}

#[test]
fn a_consumer_that_never_acknowledges_is_named_while_it_runs() {
    const QUEUE: &str = "tap-stuck";
    let rabbit = Rabbit::connect("RABBITMQ_4_2_5");
    rabbit.declare(QUEUE);
    // Each takes several TLS records, and more than the tap's buffers.
    (0..5).for_each(|_| rabbit.publish(QUEUE, &[b'x'; 300_000]));
    let mut tap = Tap::start("RABBITMQ_4_2_5_AMQP091_TLS");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let consume = async {
        let connection = Connection::connect(&tap.url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.basic_qos(3, Default::default()).await?;
        let consumer = channel.basic_consume(
            QUEUE.into(),
            "".into(),
            Default::default(),
            Default::default(),
        );
        lapin::Result::Ok((consumer.await?, channel, connection))
    };
    let _consumer = runtime.block_on(consume).unwrap();
    assert!(
        tap.said
            .any(|line| line.unwrap().contains("not-acknowledging by the client"))
    );
    let report = tap.report();
    assert!(
        report["deliveries"] == 3 && report["diagnosis"][0]["cause"] == "not-acknowledging",
        "{report}"
    );
}

#[test]
fn a_thousand_clients_at_once_over_tls() {
    let tap = Tap::start("MOSQUITTO_2_0_20_MQTT5_TLS");
    let mut clients =
        Vec::from_iter((0..1000).map(|n| mqtt::Client::connect(&tap.url, &format!("tap-{n}"))));
    for client in &mut clients {
        client.publish("tap/crowd", ["one".into(), "two".into()]);
    }
    let report = tap.report();
    assert_eq!(report["connections"].as_array().unwrap().len(), 1000);
    assert_eq!(
        (&report["deliveries"], &report["violations"]),
        (&2000.into(), &0.into())
    );
}
