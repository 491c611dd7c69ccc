//! The bridge between Mosquitto 2.0.20 and RabbitMQ 4.2.5, with a tap on each of its connections.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use flow_conformance::monitor::{Monitor, Options, Report, Side, Stamp};
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use live::{Process, Rabbit, mqtt, require};

const WINDOW: u32 = 500;

/// Passes one connection on to a broker, and shows its bytes to a monitor.
struct Tap {
    address: String,
    monitor: Arc<Mutex<Monitor>>,
    /// Nothing passes while this is locked for writing.
    valve: Arc<RwLock<()>>,
}

impl Tap {
    fn new(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let broker = live::address(url).to_owned();
        let tap = Self {
            address: listener.local_addr().unwrap().to_string(),
            monitor: Arc::new(Mutex::new(Monitor::new(Options::default()))),
            valve: Arc::default(),
        };
        let shared = (tap.monitor.clone(), tap.valve.clone());
        thread::spawn(move || {
            let (client, server) = (
                listener.accept().unwrap().0,
                TcpStream::connect(broker).unwrap(),
            );
            let pass = |side, mut from: &TcpStream, mut to: &TcpStream| {
                to.set_nodelay(true).unwrap();
                let mut chunk = [0; 65_536];
                while let Ok(len @ 1..) = from.read(&mut chunk) {
                    let _open = shared.1.read().unwrap();
                    shared
                        .0
                        .lock()
                        .unwrap()
                        .feed(side, &chunk[..len], Stamp::default());
                    if to.write_all(&chunk[..len]).is_err() {
                        break;
                    }
                }
                to.shutdown(Shutdown::Both).ok();
            };
            thread::scope(|scope| {
                scope.spawn(|| pass(Side::Client, &client, &server));
                pass(Side::Server, &server, &client);
            });
        });
        tap
    }

    /// What has passed so far. The monitor sees nothing later.
    fn report(&self) -> Report {
        let fresh = Monitor::new(Options::default());
        let monitor = std::mem::replace(&mut *self.monitor.lock().unwrap(), fresh);
        monitor.finish(Stamp::default()).unwrap()
    }
}

struct Bridge {
    _process: Process,
    source: Tap,
    destination: Tap,
}

/// A topic and a queue of one name, and the protocol between them.
struct Route {
    name: String,
    protocol: &'static str,
    rabbit: Rabbit,
}

impl Route {
    fn new(test: &str, protocol: &'static str) -> Self {
        let (name, rabbit) = (
            format!("{test}-{protocol}-{}", std::process::id()),
            Rabbit::connect("RABBITMQ_4_2_5"),
        );
        rabbit.declare(&name);
        Self {
            name,
            protocol,
            rabbit,
        }
    }

    fn url(&self) -> String {
        require(&format!("RABBITMQ_4_2_5_{}", self.protocol))
    }

    fn address(&self, queue: &str) -> String {
        match self.protocol {
            "AMQP10" => format!("/queues/{queue}"),
            _ => queue.to_owned(),
        }
    }

    /// Runs the bridge, and waits until it has subscribed to each topic.
    fn run(&self, broker: &str, url: &str, options: &[&str]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bridge"));
        command.args([broker, &self.name, url, &self.address(&self.name)]);
        command.arg(format!("--window={WINDOW}")).args(options);
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut said = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        for _ in 0..=options.iter().filter(|option| **option == "--also").count() {
            assert_eq!(said.next().unwrap().unwrap(), "subscribed");
        }
        process
    }

    /// The same, with no taps.
    fn run_directly(&self, options: &[&str]) -> Process {
        self.run(&require("MOSQUITTO_2_0_20_MQTT5"), &self.url(), options)
    }

    fn start(&self) -> Bridge {
        let url = self.url();
        let (source, destination) = (Tap::new(&require("MOSQUITTO_2_0_20_MQTT5")), Tap::new(&url));
        let url = url.replace(live::address(&url), &destination.address);
        let process = self.run(&source.address, &url, &[]);
        Bridge {
            _process: process,
            source,
            destination,
        }
    }

    fn publish(&self, numbers: std::ops::Range<u32>) {
        publish(&self.name, "", numbers);
    }

    fn await_queued(&self, count: u32) {
        await_that(|| self.rabbit.count(&self.name) >= Some(count));
    }

    /// Takes messages until each number below `count` has come, and gives how many were repeats.
    fn collect(&self, count: u32) -> u32 {
        let (mut missing, mut taken) = (HashSet::<u32>::from_iter(0..count), 0);
        self.rabbit.consume(&self.name, |payload| {
            missing.remove(&String::from_utf8_lossy(payload).parse().unwrap());
            taken += 1;
            missing.is_empty()
        });
        taken - count
    }
}

fn publish(topic: &str, prefix: &str, numbers: std::ops::Range<u32>) {
    let mut client = mqtt::Client::connect(&require("MOSQUITTO_2_0_20_MQTT5"), topic);
    client.publish(topic, numbers.map(|number| format!("{prefix}{number}")));
}

/// Presses Ctrl-C, and waits for a clean exit.
fn interrupt(mut bridge: Process) {
    let kill = format!("kill -INT {}", bridge.0.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    await_that(|| bridge.0.try_wait().unwrap().is_some());
    assert!(bridge.0.wait().unwrap().success());
}

fn await_that(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(600),
            "the bridge has stalled"
        );
        thread::sleep(Duration::from_millis(20));
    }
}

fn carries_100_000_messages(protocol: &'static str) {
    let route = Route::new("plain", protocol);
    let bridge = route.start();
    route.publish(0..100_000);
    assert_eq!(route.collect(100_000), 0);
    for report in [bridge.source.report(), bridge.destination.report()] {
        assert_eq!(
            report.to_client.deliveries + report.to_server.deliveries,
            100_000
        );
        assert!(
            report
                .to_client
                .peak_unacked
                .max(report.to_server.peak_unacked)
                <= WINDOW
        );
        assert_eq!(report.violations().next(), None);
    }
}

fn holds_one_window_while_the_destination_stalls(protocol: &'static str) {
    let route = Route::new("stall", protocol);
    let bridge = route.start();
    route.publish(0..100);
    route.await_queued(100);
    let shut = bridge.destination.valve.write().unwrap();
    route.publish(100..10_000);
    thread::sleep(Duration::from_secs(2));
    // The first hundred may not all have been confirmed when the valve shut.
    let taken = bridge.source.report().to_client.deliveries;
    assert!(
        (WINDOW..=WINDOW + 100).contains(&taken.try_into().unwrap()),
        "{taken}"
    );
    drop(shut);
    assert_eq!(route.collect(10_000), 0);
}

fn loses_nothing_when_killed(protocol: &'static str) {
    let route = Route::new("kill", protocol);
    // The first run only makes the session, so that the others start with a backlog.
    drop(route.start());
    route.publish(0..20_000);
    for more in [2000, 6000] {
        let _bridge = route.start();
        route.await_queued(more);
    }
    assert!(
        route.rabbit.count(&route.name) < Some(20_000),
        "it was not killed midway"
    );
    let _bridge = route.start();
    assert!(route.collect(20_000) <= 2 * WINDOW);
}

fn repeats_nothing_after_a_clean_stop(protocol: &'static str) {
    let route = Route::new("stop", protocol);
    let second = format!("{}-second", route.name);
    let start = || route.run_directly(&["--also", &second, "--skip", "noise"]);
    interrupt(start());
    for (topic, first) in [(&route.name, 0), (&second, 50_000)] {
        publish(topic, "", first..first + 1000);
        publish(topic, "noise", 0..1000);
        publish(topic, "", first + 1000..first + 50_000);
    }
    for queued in [5000, 40_000, 100_000] {
        assert!(
            route.rabbit.count(&route.name) < Some(100_000),
            "it was not stopped midway"
        );
        let bridge = start();
        route.await_queued(queued);
        interrupt(bridge);
    }
    assert_eq!(route.rabbit.count(&route.name), Some(100_000));
    assert_eq!(route.collect(100_000), 0);
}

fn dead_letters_what_a_full_queue_refuses(protocol: &'static str) {
    let (route, dead) = (Route::new("full", protocol), Route::new("dead", protocol));
    let limit = async {
        let url = require("RABBITMQ_4_2_5_AMQP091");
        let connection = lapin::Connection::connect(&url, Default::default()).await?;
        let (channel, name) = (connection.create_channel().await?, route.name.as_str());
        let mut arguments = FieldTable::default();
        arguments.insert("x-max-length".into(), AMQPValue::LongInt(10));
        arguments.insert(
            "x-overflow".into(),
            AMQPValue::LongString("reject-publish".into()),
        );
        channel
            .queue_delete(name.into(), Default::default())
            .await?;
        channel
            .queue_declare(name.into(), QueueDeclareOptions::durable(), arguments)
            .await
    };
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(limit)
        .unwrap();

    // With nowhere to put a refused message, it gives up and leaves the message with the broker.
    let mut bridge = route.run_directly(&[]);
    route.publish(0..10);
    route.await_queued(10);
    interrupt(bridge);
    bridge = route.run_directly(&[]);
    route.publish(10..30);
    await_that(|| bridge.0.try_wait().unwrap().is_some());
    assert!(!bridge.0.wait().unwrap().success());

    let bridge = route.run_directly(&["--dead-letter", &dead.address(&dead.name)]);
    dead.await_queued(20);
    interrupt(bridge);
    let counts = [&route, &dead].map(|route| route.rabbit.count(&route.name));
    assert_eq!(counts, [Some(10), Some(20)]);
}

#[test]
fn to_amqp091_across_clean_stops() {
    dead_letters_what_a_full_queue_refuses("AMQP091");
    repeats_nothing_after_a_clean_stop("AMQP091");
}

#[test]
fn to_amqp10_across_clean_stops() {
    dead_letters_what_a_full_queue_refuses("AMQP10");
    repeats_nothing_after_a_clean_stop("AMQP10");
}

#[test]
fn to_amqp091() {
    carries_100_000_messages("AMQP091");
    holds_one_window_while_the_destination_stalls("AMQP091");
    loses_nothing_when_killed("AMQP091");
}

#[test]
fn to_amqp10() {
    carries_100_000_messages("AMQP10");
    holds_one_window_while_the_destination_stalls("AMQP10");
    loses_nothing_when_killed("AMQP10");
}
