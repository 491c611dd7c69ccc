//! `flowcheck tap`, between sockets that the test holds.
#![cfg(unix)]

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::run::{Run, command, flowcheck, interrupt};

const PATIENCE: Duration = Duration::from_secs(120);
/// With Receive Maximum 1.
const CONNECT: &[u8] = b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x01\0\0";
const CONNACK: &[u8] = b"\x20\x03\0\0\0";

fn publish(id: u8) -> [u8; 8] {
    [0x32, 6, 0, 1, b't', 0, id, 0]
}

struct Tap {
    child: Option<Child>,
    lines: Receiver<String>,
    address: String,
    broker: TcpListener,
}

impl Tap {
    fn start(scheme: &str, options: &[&str]) -> Self {
        let broker = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://user:secret@{}", broker.local_addr().unwrap());
        let mut child = command(&[&["tap", &url], options].concat())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stderr
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });
        let first = lines.recv_timeout(PATIENCE).unwrap();
        let address = first.strip_prefix("Listening on ").expect(&first);
        let address = address.split(',').next().unwrap().to_owned();
        assert!(
            address.starts_with("127.0.0.1:") && !first.contains("secret"),
            "{first}"
        );
        Self {
            child: Some(child),
            lines,
            address,
            broker,
        }
    }

    /// The client's socket and the broker's.
    fn connect(&self) -> [TcpStream; 2] {
        let sockets = [
            TcpStream::connect(&self.address).unwrap(),
            self.broker.accept().unwrap().0,
        ];
        for socket in &sockets {
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
        }
        sockets
    }

    fn connect_mqtt(&self) -> [TcpStream; 2] {
        let [client, broker] = self.connect();
        pass(&client, &broker, CONNECT);
        pass(&broker, &client, CONNACK);
        [client, broker]
    }

    #[track_caller]
    fn await_line(&self, words: &str) {
        while !self
            .lines
            .recv_timeout(PATIENCE)
            .expect(words)
            .contains(words)
        {}
    }

    fn stop(mut self) -> Run {
        let child = self.child.take().unwrap();
        interrupt(&child);
        let mut run = Run::from(child.wait_with_output().unwrap());
        run.stderr = Vec::from_iter(&self.lines).join("\n");
        run
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

#[track_caller]
fn pass(mut from: &TcpStream, mut to: &TcpStream, bytes: &[u8]) {
    from.write_all(bytes).unwrap();
    let mut received = vec![0; bytes.len()];
    to.read_exact(&mut received).unwrap();
    assert_eq!(received, bytes);
}

/// Writes QoS 0 messages until the socket has taken nothing for a second. Returns what it took.
fn flood(mut socket: &TcpStream) -> Vec<u8> {
    let message = [&b"\x30\xec\x07\0\x01t\0"[..], &[b'x'; 1000]].concat();
    socket2::SockRef::from(socket)
        .set_send_buffer_size(16 << 10)
        .unwrap();
    socket
        .set_write_timeout(Some(Duration::from_secs(1)))
        .unwrap();
    let mut sent = Vec::new();
    loop {
        let rest = &message[sent.len() % message.len()..];
        match socket.write(rest) {
            Ok(len) => sent.extend(&rest[..len]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return sent,
            Err(error) => panic!("{error}"),
        }
        assert!(sent.len() < 1 << 20, "the tap soaks up what is not read");
    }
}

#[test]
fn a_violation_is_told_at_once_and_reported_on_ctrl_c() {
    let page = tempfile::NamedTempFile::new().unwrap();
    let tap = Tap::start("mqtt", &["--json", "--html", page.path().to_str().unwrap()]);
    tap.await_line("not encrypted");
    let [client, broker] = tap.connect_mqtt();
    pass(&broker, &client, &[publish(1), publish(2)].concat());
    tap.await_line("overrun by the server");
    let run = tap.stop();
    let report = run.json();
    assert_eq!((run.status, &report["deliveries"]), (1, &2.into()));
    assert_eq!(
        report["connections"][0]["client"],
        client.local_addr().unwrap().to_string()
    );
    assert!(std::fs::read_to_string(page).unwrap().contains("<svg"));
}

#[test]
fn a_side_that_stops_reading_is_felt_by_the_other_and_diagnosed() {
    for (reader, side) in [(0, "client"), (1, "server")] {
        let tap = Tap::start("mqtt", &["--json"]);
        let sockets = tap.connect_mqtt();
        let (mut deaf, talker) = (&sockets[reader], &sockets[1 - reader]);
        let sent = flood(talker);
        // The other direction still runs.
        pass(deaf, talker, [b"\xc0\0", b"\xd0\0"][reader]);
        tap.await_line(&format!("not-reading by the {side}"));
        let mut received = vec![0; sent.len()];
        deaf.read_exact(&mut received).unwrap();
        assert!(received == sent);
    }
}

#[test]
fn unreadable_traffic_is_forwarded_unchanged_past_a_half_close() {
    let tap = Tap::start("amqp", &[]);
    let [mut client, mut broker] = tap.connect();
    let mut noise = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let carry = |from: &mut TcpStream, to: &mut TcpStream| {
        let mut received = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| to.read_to_end(&mut received).unwrap());
            from.write_all(&noise).unwrap();
            from.shutdown(Shutdown::Write).unwrap();
        });
        assert!(received == noise);
    };
    carry(&mut client, &mut broker);
    carry(&mut broker, &mut client);
    let run = tap.stop();
    assert!(
        run.status == 2 && run.stderr.contains("No AMQP or MQTT"),
        "{}",
        run.stderr
    );
}

#[test]
fn the_last_words_before_a_reset_arrive_and_the_side_is_named() {
    let tap = Tap::start("mqtt", &["--json"]);
    let [mut client, mut broker] = tap.connect_mqtt();
    broker.set_nodelay(true).unwrap();
    broker.write_all(&publish(1)).unwrap();
    socket2::SockRef::from(&broker)
        .set_linger(Some(Duration::ZERO))
        .unwrap();
    drop(broker);
    let mut received = Vec::new();
    client.read_to_end(&mut received).unwrap();
    assert_eq!(received, publish(1));
    let first = &tap.stop().json()["diagnosis"][0];
    assert_eq!(
        (&first["cause"], &first["by"]),
        (&"closed".into(), &"server".into())
    );
}

#[test]
fn a_thousand_connections_at_once() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let tap = Tap::start("mqtt", &["--json"]);
    let pairs = Vec::from_iter((0..1000).map(|_| tap.connect_mqtt()));
    for [client, broker] in &pairs {
        pass(broker, client, &publish(1));
        pass(client, broker, b"\x40\x02\0\x01");
    }
    let run = tap.stop();
    let report = run.json();
    assert_eq!((run.status, &report["deliveries"]), (0, &1000.into()));
    assert_eq!(report["connections"].as_array().unwrap().len(), 1000);
}

#[test]
fn a_broker_that_fails_tls_gets_none_of_the_clients_bytes() {
    let ca = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/probe/ca.pem");
    let tap = Tap::start("mqtts", &["--ca", ca]);
    let [mut client, mut broker] = tap.connect();
    client.write_all(CONNECT).unwrap();
    broker.write_all(CONNACK).unwrap();
    let mut received = Vec::new();
    broker.read_to_end(&mut received).ok();
    assert!(received[0] == 0x16 && !received.windows(4).any(|bytes| bytes == b"MQTT"));
    tap.await_line("does this port use TLS?");
    let run = tap.stop();
    assert!(run.status == 2 && run.stderr.contains("1 connection did not reach the broker"));
}

#[test]
fn it_stops_by_itself_and_refuses_what_cannot_work() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let url = format!("mqtt://{address}");
    let refusal = |options: &[&str], words: &str| {
        let run = flowcheck(&[&["tap", &url, "--for", "50ms"], options].concat());
        assert!(
            run.status == 2 && run.stderr.contains(words),
            "{}",
            run.stderr
        );
    };
    refusal(&[], "No client sent anything");
    refusal(&["--listen", &address], "cannot listen");
    refusal(&["--buffer", "1KB"], "from 4KiB");
    refusal(&["--html", "no-such-folder/page.html"], "no folder");
    drop(taken);
    refusal(&["--listen", &address], "names the tap itself");
}
