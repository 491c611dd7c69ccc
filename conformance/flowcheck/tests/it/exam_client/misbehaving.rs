//! Programs that are no drivers, or stop being one.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use super::publisher::{self, Habits};
use super::{exam, outcomes};
use crate::run::{Run, command, flowcheck};

/// Answers the first line, and connects to the exam as descriptor 3.
const CONNECTED: &str = "read -r _ _ _ host port; echo ok; exec 3<>/dev/tcp/$host/$port";
const CONNECT: &str = r"printf '\x10\x0e\0\x04MQTT\x05\0\0\0\0\0\x01c' >&3";
const YES: &str = "while read l; do echo ok; done";

#[track_caller]
fn assert_refused(run: &Run, message: &str) {
    assert_eq!(run.status, 2, "{}", run.stdout);
    assert!(run.stderr.contains(message), "{}", run.stderr);
    assert!(run.stderr.len() < 4096);
}

#[test]
fn a_command_that_does_not_start() {
    let run = flowcheck(&["exam", "client", "amqp10", "--", "./no-such-driver"]);
    assert_refused(&run, "cannot start `./no-such-driver`");
}

#[test]
fn each_fault_is_named() {
    for (script, message) in [
        (
            "echo 'No module named x' >&2; exit 3".into(),
            "exited early (exit status: 3); it last wrote:\n  No module named x",
        ),
        ("cat".into(), "the driver wrote `exam 1 mqtt5 127.0.0.1"),
        (
            "cat /dev/zero".into(),
            "where `ok`, `no` or `message NUMBER` was expected",
        ),
        ("yes ok".into(), "more answers than it had moves"),
        ("yes 'message 1'".into(), "floods"),
        (
            "echo no; cat >&2".into(),
            "declines `exam`; it was offered MQTT 5 and version 1",
        ),
        (
            format!(r"{CONNECTED}; printf 'AMQP\0\0\x09\x01' >&3; {YES}"),
            "speaks AMQP 0-9-1, not MQTT 5",
        ),
        (
            format!("{CONNECTED}; exec 3>&-; {YES}"),
            "during its handshake",
        ),
        (
            format!(
                r"{CONNECTED}; {CONNECT}; while printf '\xc0\0%.0s' {{1..999}} >&3; do :; done; {YES}"
            ),
            "floods",
        ),
    ] {
        let script: String = script;
        assert_refused(&exam(&["--only=keeps-to-the-limit"], &script), message);
    }
}

#[test]
fn each_wait_ends() {
    for (script, message) in [
        ("sleep 600".into(), "did not answer its first line"),
        ("yes >&2".into(), "did not answer its first line"),
        (YES.into(), "did not connect within 3s"),
        (
            format!("{CONNECTED}; {YES}"),
            "did not finish its handshake",
        ),
    ] {
        let script: String = script;
        let run = exam(&["--json", "--timeout=3s", "--jobs=1"], &script);
        assert_refused(&run, message);
        assert_eq!(outcomes(&run)[..2], ["error", "not-run"]);
    }
}

#[test]
fn what_was_measured_is_kept() {
    let only = "--only=keeps-to-the-limit,subscribe-takes-no-quota,refused-puback-returns-quota";
    let at = Some("subscribe");
    for (exits_at, hangs_at, message) in [
        (at, None, "exited early"),
        (None, at, "did not answer `subscribe` within 5s"),
    ] {
        let habits = Habits {
            exits_at,
            hangs_at,
            ..Habits::default()
        };
        let run = exam(
            &["--json", "--timeout=5s", only],
            &publisher::command(habits),
        );
        assert_refused(&run, message);
        assert_eq!(outcomes(&run), ["passed", "error", "passed"]);
    }
}

/// A process that has been killed may stay as a zombie, where nothing adopts it.
fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output();
    !matches!(state.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
}

#[test]
fn ctrl_c_ends_the_driver_and_what_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let pids = folder.path().join("pids");
    let script = "trap '' TERM; sleep 600 & echo $$ $! >$0.new; mv $0.new $0; wait";
    let exam = [
        "exam",
        "client",
        "mqtt5",
        "--jobs=1",
        "--timeout=300s",
        "--",
        "bash",
        "-c",
        script,
    ];
    let child = command(&exam).arg(&pids).spawn().unwrap();
    let await_that = |done: &dyn Fn() -> bool| {
        let pause = |_| thread::sleep(Duration::from_millis(20));
        assert!((0..3000).map(pause).any(|()| done()));
    };
    await_that(&|| pids.exists());
    let pids = fs::read_to_string(&pids).unwrap();
    assert!(pids.split_whitespace().all(is_running));

    let interrupt = format!("kill -INT {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    let run = Run::from(child.wait_with_output().unwrap());
    assert_refused(&run, "interrupted");
    assert!(run.stdout.contains("not run"));
    await_that(&|| !pids.split_whitespace().any(is_running));
}
