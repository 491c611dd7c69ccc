//! Simulated messages a second: `cargo bench -p flowcheck --bench simulate`.
//!
//! It times the whole command on one thread, and gives the best of five runs.

use std::process::Command;
use std::time::Instant;

/// One consumer that is kept busy by a million messages.
const PLAIN: &str = "crash --sweep 10 --set queue.backlog=1000000";

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    for (name, workload) in [("one consumer", PLAIN), ("payout fleet", "payout-fleet")] {
        for protocol in ["amqp091", "amqp10", "mqtt5"] {
            let arguments = format!("simulate {workload} --set protocol={protocol} --json");
            let best = (0..5).map(|_| rate(&arguments)).fold(0.0, f64::max);
            println!(
                "{name}, {protocol}: {:.2} million messages a second",
                best / 1e6
            );
        }
    }
}

fn rate(arguments: &str) -> f64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flowcheck"));
    let start = Instant::now();
    let output = command.args(arguments.split(' ')).output().unwrap();
    let elapsed = start.elapsed();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let completed = &report["cases"][0]["runs"][0]["completed"];
    completed.as_f64().unwrap() / elapsed.as_secs_f64()
}
