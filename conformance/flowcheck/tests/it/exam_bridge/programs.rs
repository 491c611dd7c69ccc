//! A program that cannot be examined gets the cause and status 2, and what was measured is shown.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::legs::{self, Use};
use super::subject::{self, Habit};
use super::{SHORT, counts, examine, examine_with, kinds};
use crate::run::{Run, command, flowcheck};

#[track_caller]
fn assert_fails(run: &Run, cause: &str) {
    assert_eq!(run.status, 2, "{}\n{}", run.stdout, run.stderr);
    assert!(run.stderr.contains(cause), "{}", run.stderr);
}

fn with_command(args: &[&str]) -> Run {
    flowcheck(&[&["exam", "bridge", "mqtt5", "amqp10"], args].concat())
}

fn greeted_with(greeting: &'static [u8], args: &[&str]) -> Run {
    examine_with(
        &[&["mqtt5", "amqp10"], args].concat(),
        move |[source, _]| {
            let mut socket = TcpStream::connect(source.strip_prefix("mqtt://").unwrap()).unwrap();
            socket.write_all(greeting).unwrap();
            let _ = socket.read(&mut [0]);
        },
    )
}

#[test]
fn a_mistaken_command_line() {
    assert_fails(&with_command(&["--", "/no/such/bridge"]), "cannot start");
    assert_fails(&with_command(&["--expect", "amqp", "0"]), "say which AMQP");
    assert_fails(&with_command(&["--expect", "amqp10", "x"]), "whole number");
}

#[cfg(unix)]
#[test]
fn a_command_that_ends_is_quoted_with_its_urls_filled_in() {
    let script = "echo {source} {destination} at {source-address}; exit 3";
    let run = with_command(&["--", "sh", "-c", script]);
    assert_fails(&run, "the command ended, and nothing connected");
    let urls = Vec::from_iter(
        run.stderr
            .lines()
            .take(2)
            .filter_map(|it| it.split(' ').nth(1)),
    );
    assert!(urls[0].starts_with("mqtt://127.0.0.1:"), "{urls:?}");
    assert_fails(
        &run,
        &format!("{} {} at {}", urls[0], urls[1], &urls[0][7..]),
    );
}

#[cfg(unix)]
#[test]
fn a_command_that_only_prints() {
    let run = with_command(&["--start", "300ms", "--", "yes"]);
    assert_fails(&run, "within 300ms, nothing connected");
}

#[test]
fn another_protocol_and_half_a_handshake() {
    let old = b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0";
    assert_fails(
        &greeted_with(old, &[]),
        "at the source: the bridge speaks MQTT 3.1.1",
    );
    assert_fails(
        &greeted_with(b"\x10", &["--start", "4s"]),
        "did not finish its handshake",
    );
}

#[test]
fn a_bridge_that_leaves_is_not_accused() {
    let run = examine(["amqp091", "mqtt5"], 10, Habit::LeavesAtOnce, &SHORT);
    assert_fails(&run, "the bridge left the source");
    assert_eq!(counts(&run, "window", ["taken", "returned"]), [5, 5]);
    assert!(kinds(&run, "violation").is_empty());
}

#[test]
fn a_bridge_that_rewrites_bodies_is_not_accused() {
    let run = examine(["amqp10", "amqp091"], 10, Habit::RewritesBodies, &SHORT);
    assert_fails(&run, "no message at the destination has the text");
    assert!(kinds(&run, "violation").is_empty());
}

#[test]
fn a_flood_ends_the_exam() {
    let run = examine(["mqtt5", "amqp091"], 10, Habit::RepeatsItself, &[]);
    assert_fails(&run, "the bridge floods");
    assert_eq!(counts(&run, "window", ["forwarded"]), [1]);
}

#[test]
fn a_malformed_frame_ends_only_its_connection() {
    let run = examine_with(&["amqp10", "amqp091", "--json"], |urls| {
        let (_, mut socket) = legs::connect(&urls[0], Use::Publish { is_answered: true }).unwrap();
        socket.read_exact(&mut [0; 9]).unwrap();
        // Its error has no condition.
        let detach = b"\0\0\0\x14\x02\0\0\0\0\x53\x16\xc0\x07\x03\x43\x41\0\x53\x1d\x45";
        socket.write_all(detach).unwrap();
        let _ = socket.read_to_end(&mut Vec::new());
        subject::run(&urls, 10, Habit::Sound);
    });
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert_eq!(kinds(&run, "note"), ["broken-rule"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_command() {
    use std::process::Command;

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("id");
    let script = format!(
        "echo $$ > {0}.new; mv {0}.new {0}; exec sleep 600",
        file.display()
    );
    let args = [
        "exam", "bridge", "mqtt5", "mqtt5", "--", "sh", "-c", &script,
    ];
    let exam = command(&args).spawn().unwrap();
    while !file.exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let kill = |how: String| {
        Command::new("sh")
            .args(["-c", &how])
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(kill(format!("kill -INT {}", exam.id())));
    assert_fails(&exam.wait_with_output().unwrap().into(), "interrupted");
    assert!(!kill(format!(
        "kill -0 {}",
        std::fs::read_to_string(file).unwrap()
    )));
}
