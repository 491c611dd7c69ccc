//! The bridge between Mosquitto 2.0.20 and RabbitMQ 4.2.5, with a tap on each of its connections.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use flow_conformance::monitor::{Monitor, Options, Report, Side, Stamp};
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

    fn start(&self) -> Bridge {
        let url = require(&format!("RABBITMQ_4_2_5_{}", self.protocol));
        let (source, destination) = (Tap::new(&require("MOSQUITTO_2_0_20_MQTT5")), Tap::new(&url));
        let prefix = if self.protocol == "AMQP10" {
            "/queues/"
        } else {
            ""
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_bridge"));
        command.args([
            &source.address,
            &self.name,
            &url.replace(live::address(&url), &destination.address),
        ]);
        command.args([
            format!("{prefix}{}", self.name),
            format!("--window={WINDOW}"),
        ]);
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let said = BufReader::new(process.0.stdout.as_mut().unwrap())
            .lines()
            .next();
        assert_eq!(said.unwrap().unwrap(), "subscribed");
        Bridge {
            _process: process,
            source,
            destination,
        }
    }

    fn publish(&self, numbers: std::ops::Range<u32>) {
        let mut client = mqtt::Client::connect(&require("MOSQUITTO_2_0_20_MQTT5"), &self.name);
        client.publish(&self.name, numbers.map(|number| number.to_string()));
    }

    fn await_queued(&self, count: u32) {
        let start = Instant::now();
        while self.rabbit.count(&self.name) < Some(count) {
            assert!(
                start.elapsed() < Duration::from_secs(120),
                "the bridge has stalled"
            );
            thread::sleep(Duration::from_millis(20));
        }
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
