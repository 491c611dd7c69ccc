//! `flowcheck size`, against answers worked by hand.

use serde_json::json;

use crate::run::{Run, flowcheck};

fn size(options: &str) -> Run {
    flowcheck(&Vec::from_iter(
        ["size"].into_iter().chain(options.split(' ')),
    ))
}

fn answers(options: &str) -> serde_json::Value {
    size(&format!("{options} --json")).json()
}

#[test]
fn one_message_in_transit_needs_a_window_of_two() {
    for pace in ["--rate 200/s", "--service 5ms"] {
        let answers = answers(&format!("{pace} --round-trip 5ms"));
        assert_eq!(answers["in_transit"], 1);
        assert_eq!(answers["smallest_window"], 2);
        assert_eq!(answers["settings"][2]["value"], 2);
    }
}

#[test]
fn a_fleet_shares_the_rate_and_each_client_has_its_own_memory() {
    assert_eq!(
        answers("--rate 24,000/s --service 12ms")["workers_needed"],
        288
    );
    let answers = answers(
        "--rate 24000/s --service 12ms --round-trip 1ms --clients 48 --consumers 10 \
         --message-size 3.2KB --overhead 24KB --memory 64MB --window 50",
    );
    let expected = json!({
        "workers_per_consumer": 1, "smallest_window": 2, "largest_window": 235,
        "redelivery_burst": 500, "client_bytes": 13_600_000,
        "broker_messages": 24_000, "broker_bytes": 76_800_000, "problems": [],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&answers[key], value, "{key}");
    }
}

#[test]
fn ten_threads_of_fifty_hold_1_6_mb() {
    let run = size("--consumers 10 --window 50 --message-size 3.2KB");
    assert_eq!(run.status, 0);
    let line = run
        .stdout
        .lines()
        .find(|line| line.contains("client memory"));
    assert!(line.unwrap().contains(" 1.6 MB "), "{}", run.stdout);
}

#[test]
fn names_the_window_that_governs() {
    let answers = answers("--window prefetch=1000 --window egress=50 --window unlimited");
    assert_eq!(answers["governed_by"], "egress");
    assert_eq!(answers["window"], 50);
}

#[test]
fn a_wide_window_narrows_and_never_wraps_to_zero() {
    let values = |window| {
        let answers = answers(&format!("--window {window}"));
        json!([0, 1, 2].map(|n| &answers["settings"][n]["value"]))
    };
    assert_eq!(values("65536"), json!([65536, 65535, 65535]));
    assert_eq!(values("unlimited"), json!([2_147_483_647, 65535, 0]));
}

#[test]
fn a_workload_that_cannot_work_exits_1() {
    for (options, problem) in [
        (
            "--rate 200/s --service 12ms --workers 2",
            "needs 3 workers and has 2",
        ),
        (
            "--rate 200/s --rtt 5ms --window 1",
            "idle with a window below 2",
        ),
        ("--message-size 2MB --memory 1MB", "has room for 0"),
        (
            "--message-size 1MB --memory 9MB --window 10",
            "above 9 will not fit",
        ),
    ] {
        let run = size(options);
        assert_eq!(run.status, 1, "{options}");
        assert!(run.stdout.contains(problem), "{}", run.stdout);
    }
}

#[test]
fn unclear_options_exit_2_with_the_cause() {
    for (options, cause) in [
        ("--rate 200/s", "nothing to work out"),
        ("--rate 200/s --service 5", "with its unit"),
        ("--window 0", "0 means stop in one protocol"),
        ("--message-size 3,2KB", "decimals with a point"),
    ] {
        let run = size(options);
        assert_eq!(run.status, 2, "{options}");
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}
