//! Every way of not getting to measure ends with its cause and status 2, and no password.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;

use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Connack, Properties, Property, ReasonCode};

use super::{mock, probe, probe_with};
use crate::run::Run;

const SCHEMES: [&str; 3] = ["mqtt", "amqp", "amqp10"];
const PASSWORD: &str = "hunter2";

fn log_in(scheme: &str, address: SocketAddr, args: &[&str]) -> Run {
    let url = format!("{scheme}://me:{PASSWORD}@{address}");
    probe(&[&[url.as_str()], args].concat())
}

#[track_caller]
fn assert_fails(run: &Run, cause: &str) {
    assert_eq!((run.status, run.stdout.as_str()), (2, ""), "{}", run.stderr);
    assert!(run.stderr.contains(cause), "{}", run.stderr);
    assert!(!run.stderr.contains(PASSWORD), "{}", run.stderr);
}

/// A file that TLS takes as the certificate to trust.
fn ca() -> String {
    format!("{}/tests/it/probe/ca.pem", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn there_is_no_default_host() {
    assert_fails(&probe(&[]), "<URL>");
    assert_fails(&probe(&["mqtt://"]), "names no host");
}

#[test]
fn a_refused_connection() {
    // A client's port is ours for as long as we hold it, and nothing listens there.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = holder.local_addr().unwrap();
    for scheme in SCHEMES {
        assert_fails(
            &log_in(scheme, address, &[]),
            &format!("cannot connect to {address}"),
        );
    }
}

#[test]
fn silence() {
    let address = mock::script(&[]);
    for scheme in SCHEMES {
        let run = log_in(scheme, address, &["--timeout", "100ms"]);
        assert_fails(&run, "sent nothing");
        assert_fails(&run, "within 100ms");
    }
    let run = log_in("mqtts", address, &["--timeout", "100ms", "--ca", &ca()]);
    assert_fails(&run, "no answer came within 100ms; does this port use TLS?");
}

#[test]
fn a_port_that_hangs_up() {
    let address = mock::serve(drop);
    for scheme in SCHEMES {
        assert_fails(&log_in(scheme, address, &[]), "sent nothing; does it speak");
    }
}

#[test]
fn the_wrong_protocol() {
    let http: &[u8] = b"HTTP/1.1 400 Bad Request\r\n\r\n";
    let tls_alert = b"\x15\x03\x03\0\x02\x02\x0a";
    for (scheme, answer, name) in [
        ("mqtt", http, "HTTP"),
        ("amqp", http, "HTTP"),
        ("amqp10", http, "HTTP"),
        ("mqtt", b"AMQP\0\0\x09\x01", "AMQP 0-9-1 (amqp://)"),
        ("amqp10", b"AMQP\0\0\x09\x01", "AMQP 0-9-1 (amqp://)"),
        ("amqp", b"AMQP\x03\x01\0\0", "AMQP 1.0 (amqp10://)"),
        ("mqtt", b"\x20\x02\0\x01", "MQTT 3"),
        ("amqp", tls_alert, "TLS"),
        ("mqtt", b"SSH-2.0-mock\r\n", "something else"),
    ] {
        let address = mock::serve(move |mut socket| {
            let _ = socket.read(&mut [0; 4096]);
            socket.write_all(answer).unwrap();
        });
        assert_fails(
            &log_in(scheme, address, &[]),
            &format!("it answered in {name}"),
        );
    }
    let run = log_in("amqps", mock::script(&[http]), &["--ca", &ca()]);
    assert_fails(&run, "its answer is not TLS");
}

#[test]
fn a_bad_mqtt_login_is_reported_in_the_brokers_words_made_safe() {
    let reason = [Property::ReasonString("hunter2 is \u{202e}wrong")];
    let connack = mock::encode(Packet::Connack(Connack {
        reason_code: ReasonCode::from_wire(0x86),
        properties: Properties::new(&reason),
        ..Connack::default()
    }));
    let run = log_in("mqtt", mock::script(&[&connack]), &[]);
    assert_fails(&run, "Bad User Name or Password");
    assert_fails(&run, "*** is ");
    assert!(!run.stderr.contains('\u{202e}'));
}

#[test]
fn a_bad_amqp091_login() {
    let start = b"\x01\0\0\0\0\0\x1c\0\x0a\0\x0a\0\x09\0\0\0\0\0\0\0\x05PLAIN\0\0\0\x05en_US\xce";
    let close = b"\x01\0\0\0\0\0\x15\0\x0a\0\x32\x01\x93\x0ano hunter2\0\0\0\0\xce";
    let run = log_in("amqp", mock::script(&[start, close]), &[]);
    assert_fails(
        &run,
        "the login failed: the broker closed the connection with 403: no ***",
    );
}

#[test]
fn a_bad_amqp10_login() {
    let plain_only = b"AMQP\x03\x01\0\0\0\0\0\x15\x02\x01\0\0\0\x53\x40\xc0\x08\x01\xa3\x05PLAIN";
    let refusal = b"\0\0\0\x10\x02\x01\0\0\0\x53\x44\xc0\x03\x01\x50\x01";
    let address = mock::script(&[plain_only, refusal]);
    assert_fails(
        &log_in("amqp10", address, &[]),
        "refused the user or the password",
    );
    assert_fails(
        &probe(&[&format!("amqp10://{address}")]),
        "the broker needs a user",
    );
}

#[test]
fn the_login_can_come_from_the_environment() {
    let (sender, heard) = mpsc::channel();
    let address = mock::serve(move |mut socket| {
        let mut connect = [0; 4096];
        let length = socket.read(&mut connect).unwrap();
        sender.send(connect[..length].to_vec()).unwrap();
    });
    let login = [("FLOWCHECK_USER", "me"), ("FLOWCHECK_PASSWORD", PASSWORD)];
    assert_fails(
        &probe_with(&login, &[&format!("mqtt://{address}")]),
        "sent nothing",
    );
    assert!(heard.recv().unwrap().ends_with(b"\0\x02me\0\x07hunter2"));
    assert!(!probe_with(&login, &["--help"]).stdout.contains(PASSWORD));
}

#[test]
fn a_mistaken_command_is_refused_before_connecting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let not_a_certificate = format!("{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    for (scheme, args, cause) in [
        ("http", &[][..], "must start with mqtt://"),
        (
            "mqtt",
            &["--only", "drain"],
            "MQTT 5 has no experiment `drain`; it has one, zero",
        ),
        ("mqtt", &["--address", "q"], "--address is for amqp10://"),
        ("mqtt", &["--ca", &ca()], "--ca needs a TLS URL"),
        (
            "mqtts",
            &["--ca", &not_a_certificate],
            "is not a PEM or DER certificate",
        ),
        ("mqtt", &["--silence", "1h"], "expected 1ms to 2s"),
        ("mqtt", &[PASSWORD], "takes one URL"),
    ] {
        assert_fails(&log_in(scheme, address, args), cause);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
