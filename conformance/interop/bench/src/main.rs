//! `bench measure PROFILE [FILTER]` runs the benchmarks, and keeps the results under the name of the
//! profile that it was built in. `bench report [--json]` prints the ratios. `.ci/bench` does both.

mod amqp091;
mod amqp091_connection;
mod amqp10;
mod amqp10_connection;
mod codecs;
mod machines;
mod message;
mod mqtt5;
mod relay;
mod report;

use std::path::Path;
use std::time::Duration;

use criterion::Criterion;

use report::PROFILES;

/// What our implementation is called among the peers.
const OURS: &str = "ours";

fn main() {
    let results = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/criterion");
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["measure", profile] if PROFILES.contains(&profile) => measure(&results.join(profile), ""),
        ["measure", profile, filter] if PROFILES.contains(&profile) => {
            measure(&results.join(profile), filter);
        }
        ["report"] => report::table(&results),
        ["report", "--json"] => report::json(&results),
        _ => {
            eprintln!("usage: bench measure default|lto [FILTER] | bench report [--json]");
            std::process::exit(2);
        }
    }
}

fn measure(results: &Path, filter: &str) {
    // No figure of an earlier run may reach the report.
    if results.exists() {
        std::fs::remove_dir_all(results).unwrap();
    }
    // A shared machine has slow spells of some seconds, so each case gets several short turns.
    for round in 0..6 {
        let mut criterion = Criterion::default()
            .output_directory(&results.join(round.to_string()))
            .with_filter(filter)
            .warm_up_time(Duration::from_millis(40))
            .measurement_time(Duration::from_millis(160))
            .sample_size(20)
            .nresamples(1001);
        for protocol in [amqp10::protocol(), mqtt5::protocol(), amqp091::protocol()] {
            protocol.measure(&mut criterion);
        }
        message::measure(&mut criterion);
        machines::measure(&mut criterion);
        // It has 108 cases, and each turn of a wide one is long.
        if round < 2 {
            relay::measure(&mut criterion);
        }
    }
}
