//! `tap` beside a plain TCP forwarder, which has a thread for each direction and copies 64 KiB at
//! a time. Client, broker and forwarder share the machine, and talk over loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use mqtt5_flow::{Delivery, Publish, wire::Packet};

use crate::measure::FLOWCHECK;
use crate::traffic::PROTOCOLS;

/// What the client and then the broker write in each round. Each waits for the other's bytes.
type Script = Vec<[Vec<u8>; 2]>;

pub fn run() {
    for (name, _, round, _) in PROTOCOLS {
        compare(
            &format!("{name}, a window of 10"),
            &(0..20_000).map(round).collect(),
        );
    }
    // Nothing is acknowledged, so only the forwarder holds the broker back.
    for size in [100, 1000, 100_000] {
        let (mut message, payload) = (Vec::new(), vec![b'x'; size]);
        let publish = Publish::new(Delivery::AtMostOnce, "orders/new", &payload);
        Packet::Publish(publish).put(&mut message).unwrap();
        let stream = [
            b"\xc0\0".to_vec(),
            message.repeat(300_000_000 / message.len()),
        ];
        compare(
            &format!("mqtt5, a stream of {size}-byte messages"),
            &vec![PROTOCOLS[1].2(0), stream],
        );
    }
}

fn compare(name: &str, script: &Script) {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = broker.local_addr().unwrap();
    let mut command = Command::new(FLOWCHECK);
    command
        .args(["tap", &format!("mqtt://{address}")])
        .stderr(Stdio::piped());
    let mut tap = command.spawn().unwrap();
    let mut said = BufReader::new(tap.stderr.take().unwrap()).lines();
    let first = said.next().unwrap().unwrap();
    let tapped = first
        .split([' ', ','])
        .find_map(|word| word.parse().ok())
        .expect(&first);

    let (mut ours, mut plain) = (0_f64, 0_f64);
    for _ in 0..5 {
        plain = plain.max(play(script, forward_once(address), &broker));
        ours = ours.max(play(script, tapped, &broker));
    }
    tap.kill().unwrap();
    tap.wait().unwrap();
    println!(
        "{name}: tap {ours:.0} MB/s, plain {plain:.0} MB/s: {:.2} of its throughput",
        ours / plain
    );
}

/// Megabytes a second, in both directions together.
fn play(script: &Script, forwarder: SocketAddr, broker: &TcpListener) -> f64 {
    let sockets = [
        TcpStream::connect(forwarder).unwrap(),
        broker.accept().unwrap().0,
    ];
    let start = Instant::now();
    thread::scope(|scope| {
        for (own, mut socket) in sockets.iter().enumerate() {
            socket.set_nodelay(true).unwrap();
            scope.spawn(move || {
                let mut buffer = vec![0; 64 << 10];
                for (from, bytes) in script.iter().flat_map(|round| round.iter().enumerate()) {
                    for part in bytes.chunks(buffer.len()) {
                        match from == own {
                            true => socket.write_all(part).unwrap(),
                            false => socket.read_exact(&mut buffer[..part.len()]).unwrap(),
                        }
                    }
                }
            });
        }
    });
    let bytes: usize = script.iter().flatten().map(Vec::len).sum();
    bytes as f64 / 1e6 / start.elapsed().as_secs_f64()
}

fn forward_once(broker: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (client, broker) = (
            listener.accept().unwrap().0,
            TcpStream::connect(broker).unwrap(),
        );
        let copy = |mut from: &TcpStream, mut to: &TcpStream| {
            to.set_nodelay(true).unwrap();
            let mut buffer = vec![0; 64 << 10];
            while let Ok(len @ 1..) = from.read(&mut buffer) {
                to.write_all(&buffer[..len]).unwrap();
            }
            to.shutdown(Shutdown::Write).ok();
        };
        thread::scope(|scope| {
            scope.spawn(|| copy(&client, &broker));
            copy(&broker, &client);
        });
    });
    address
}
