//! Each example, against figures that follow from its file by arithmetic or were seen on a broker.

use serde_json::Value;

use crate::run::flowcheck;

/// The runs of each case, and the exit status.
fn simulate(arguments: &str) -> (Vec<Vec<Value>>, i32) {
    let run = flowcheck(&Vec::from_iter(
        format!("simulate {arguments} --json").split(' '),
    ));
    let runs = |case: &Value| case["runs"].as_array().unwrap().clone();
    (
        run.json()["cases"]
            .as_array()
            .unwrap()
            .iter()
            .map(runs)
            .collect(),
        run.status,
    )
}

fn cases(arguments: &str) -> Vec<Vec<Value>> {
    let (cases, status) = simulate(arguments);
    assert_eq!(status, 0);
    cases
}

fn number(value: &Value, key: &str) -> f64 {
    value[key].as_f64().unwrap()
}

fn column(values: &[Value], key: &str) -> Vec<f64> {
    values.iter().map(|value| number(value, key)).collect()
}

fn shares(run: &Value) -> Vec<f64> {
    column(run["consumers"].as_array().unwrap(), "completed")
}

#[track_caller]
fn assert_near(measured: f64, expected: f64) {
    assert!(
        (measured / expected - 1.0).abs() < 0.05,
        "{measured} is not about {expected}"
    );
}

const ALL_TO_ONE: [f64; 5] = [40.0, 0.0, 0.0, 0.0, 0.0];

/// RabbitMQ 4.2.5 gave the same shares in the two captures of five consumers.
#[test]
fn the_first_of_five_consumers_takes_all_unless_prefetch_is_1() {
    let cases = cases("five-consumers");
    let shares = Vec::from_iter(cases.iter().map(|runs| shares(&runs[0])));
    assert_eq!(shares, [ALL_TO_ONE, ALL_TO_ONE, [8.0; 5]]);
}

#[test]
fn a_window_of_1_shares_evenly_in_every_protocol() {
    for protocol in ["amqp10", "mqtt5"] {
        let cases = cases(&format!(
            "five-consumers --set protocol={protocol} --sweep 1,250"
        ));
        assert_eq!(
            [shares(&cases[0][0]), shares(&cases[0][1])],
            [[8.0; 5], ALL_TO_ONE]
        );
    }
}

#[test]
fn kafka_leaves_consumers_beyond_its_partitions_idle() {
    assert_eq!(shares(&cases("kafka")[0][0]), [14.0, 13.0, 13.0, 0.0, 0.0]);
    assert!(
        flowcheck(&["simulate", "kafka"])
            .stdout
            .contains("small model")
    );
    assert!(
        !flowcheck(&["simulate", "crash"])
            .stdout
            .contains("small model")
    );
}

#[test]
fn pulsars_receiver_queue_acts_as_prefetch() {
    let cases = cases("pulsar");
    assert_eq!(
        [shares(&cases[0][0]), shares(&cases[1][0])],
        [ALL_TO_ONE, [8.0; 5]]
    );
}

#[test]
fn sqs_gives_ten_a_request_and_waits_up_to_twenty_seconds() {
    let requests = Vec::from_iter(cases("sqs").iter().map(|runs| runs[0]["requests"].clone()));
    assert_eq!(column(&requests, "largest_batch"), [10.0, 1.0, 1.0]);
    assert_eq!(column(&requests, "longest_poll_s"), [0.0, 20.0, 0.0]);
    // Three minutes of short polls, one for each round trip of 50 ms.
    assert_near(number(&requests[2], "count"), 3600.0);
}

#[test]
fn a_window_of_1_pays_a_round_trip_for_each_message() {
    for runs in cases("round-trip") {
        assert_near(number(&runs[0], "throughput"), 1.0 / (0.005 + 0.005));
        for run in &runs[1..] {
            assert_near(number(run, "throughput"), 1.0 / 0.005);
        }
    }
}

#[test]
fn a_window_gains_nothing_beyond_the_egress_buffer() {
    let cases = cases("egress-buffer");
    let (at_50, at_1000) = (&cases[0][2], &cases[0][4]);
    assert_near(number(at_50, "throughput"), 50.0 / 0.0205);
    assert_eq!(at_1000["throughput"], at_50["throughput"]);
    assert_eq!(at_1000["governed_by"], "egress_buffer");
    assert!(number(&cases[1][4], "throughput") > 3.0 * number(at_50, "throughput"));
}

#[test]
fn a_shared_limit_ties_the_fast_consumer_to_the_slow_ones_pace() {
    let cases = cases("shared-channel");
    // In 20 s, the slow consumer can do 20 and the fast one 2,000.
    assert!(shares(&cases[0][0])[1] < 40.0);
    assert_eq!(cases[0][0]["governed_by"], "channel_limit");
    assert_near(shares(&cases[1][0])[1], 2000.0);
}

#[test]
fn no_window_gets_messages_past_a_slow_one() {
    let cases = cases("slow-message");
    // The next message comes 50 ms into the slow one's 2 s.
    for wait in column(&cases[0], "max_wait_s") {
        assert_near(wait, 1.95);
    }
    assert!(number(&cases[1][1], "max_wait_s") < 0.01);
}

#[test]
fn a_crash_redelivers_the_whole_window() {
    let runs = &cases("crash")[0];
    assert_eq!(column(runs, "redeliveries"), [1.0, 10.0, 50.0, 250.0]);
    assert_eq!(column(runs, "completed"), [500.0; 4]);
}

#[test]
fn only_a_conditional_bias_shrinks_the_queue_and_still_accepts() {
    const BACKLOG: f64 = 6000.0;
    // What had been accepted beyond the backlog, and what was queued, at 5 s, 10 s and the end.
    let course = |runs: &Vec<Value>| {
        let timeline = runs[0]["timeline"].as_array().unwrap();
        [5.0, 10.0, 30.0].map(|time| {
            let sample = timeline
                .iter()
                .find(|s| number(s, "time_s") >= time)
                .unwrap();
            (
                number(sample, "accepted") - BACKLOG,
                number(sample, "queued"),
            )
        })
    };
    let courses = Vec::from_iter(cases("consumer-bias --timeline").iter().map(course));
    // Three of four turns accept: 375 in and 125 out each second.
    assert_near(courses[0][2].1, BACKLOG + 30.0 * 250.0);
    // Delivering the backlog takes 12 s.
    assert!(courses[1][1].0 <= 1.0 && courses[1][2].1 <= 1.0);
    for [early, middle, end] in &courses[2..] {
        assert!(BACKLOG > early.1 && early.1 > middle.1 && middle.1 > end.1);
        assert!(early.0 > 500.0 && middle.0 > early.0 + 500.0);
    }
}

#[test]
fn the_payout_fleet_keeps_its_limits() {
    let run = &cases("payout-fleet --set duration=4s")[0][0];
    assert_eq!(run["offered"], 96_000);
    assert!(number(run, "peak_held") <= 500.0 && number(run, "peak_lag_s") <= 45.0);
    // It has caught up after the stall: what is unfinished is about what is being worked on.
    assert!(number(run, "unfinished") < 1000.0);
}

#[test]
fn without_the_governor_the_pool_stays_saturated() {
    let (cases, status) = simulate("payout-fleet-ungoverned --set duration=2s");
    let [governed, ungoverned] = [0, 1].map(|case| number(&cases[case][0], "saturated_s"));
    assert!(
        governed <= 0.25 && ungoverned >= 0.5,
        "{governed} {ungoverned}"
    );
    assert_eq!(status, 1);
}

#[test]
fn at_5000_a_pod_pods_die_and_work_is_repeated() {
    let (cases, status) = simulate("payout-fleet-5000 --set duration=6s --set queue.rate=2400/s");
    let (safe, wide) = (&cases[0][0], &cases[1][0]);
    assert_eq!(
        (number(safe, "crashes"), number(safe, "peak_held")),
        (0.0, 500.0)
    );
    // The first message that does not fit in 64 MB, at 27.2 KB each.
    assert_eq!(wide["peak_held"], 2353);
    assert!(number(wide, "crashes") > 0.0 && number(wide, "repeated") > 0.0);
    assert_eq!(status, 1);
}

#[test]
fn the_limit_that_is_named_is_the_one_that_sets_the_rate() {
    let limit = |run: &Value| run["limited_by"].as_str().unwrap().to_owned();
    // A round trip and a job take 5 ms each, so a window of 1 idles its worker half of the time.
    for runs in cases("round-trip") {
        let limits = Vec::from_iter(runs.iter().map(limit));
        assert_eq!(limits[0], "window");
        assert_eq!(limits[1..], ["workers"; 4]);
        assert!((number(&runs[0], "limited_share") - 0.5).abs() < 0.01);
    }
    for (arguments, expected) in [
        ("egress-buffer --sweep 1000", "egress_buffer"),
        ("shared-channel", "channel_limit"),
        ("kafka", "partitions"),
        ("consumer-bias", "broker"),
        // 20 jobs a second are offered, and the worker is busy for 60% of the time.
        ("slow-message", "empty_queue"),
        ("crash --set clients.restart_after=60s", "downtime"),
        (
            "crash --sweep 50 --set clients.workers=8 --set database.pool=2",
            "database",
        ),
    ] {
        assert_eq!(limit(&cases(arguments)[0][0]), expected, "{arguments}");
    }
}
