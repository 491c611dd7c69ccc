//! Reads criterion's results, and compares ours with the fastest peer's.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::OURS;
use crate::machines::{CROWDS, WINDOWS};

/// Cargo's default release profile, and the same with fat LTO and one codegen unit.
pub const PROFILES: [&str; 2] = ["default", "lto"];

/// Nanoseconds for one frame or cycle in the quickest sample, by operation and case, and then by who ran it.
type Times = BTreeMap<(String, String), BTreeMap<String, f64>>;

fn read(results: &Path) -> Times {
    let children = |folder: &Path| {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .map(|it| it.unwrap().path())
    };
    let mut times = Times::new();
    let groups = children(results).flat_map(|round| children(&round));
    for run in groups.flat_map(|group| children(&group)) {
        let file = |name| {
            serde_json::from_slice::<Value>(&std::fs::read(run.join(name)).unwrap()).unwrap()
        };
        let (about, samples) = (file("new/benchmark.json"), file("new/sample.json"));
        let (op, case) = about["group_id"].as_str().unwrap().split_once(' ').unwrap();
        let frames = about["throughput"]["Elements"].as_f64().unwrap_or(1.0);
        let column = |name: &str| {
            samples[name]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_f64)
        };
        let times_each = column("times")
            .zip(column("iters"))
            .map(|(time, iters)| time / iters / frames);
        let who = about["function_id"].as_str().unwrap();
        let case = times.entry((op.into(), case.into())).or_default();
        let best = case.entry(who.into()).or_insert(f64::INFINITY);
        *best = times_each.fold(*best, f64::min);
    }
    times
}

/// The operation, the case, our time, and the fastest peer with its time.
fn contests(times: &Times) -> impl Iterator<Item = (&str, &str, f64, &str, f64)> {
    times.iter().filter_map(|((op, case), times)| {
        let peers = times.iter().filter(|(who, _)| *who != OURS);
        let (peer, theirs) = peers.min_by(|a, b| a.1.total_cmp(b.1))?;
        Some((&**op, &**case, *times.get(OURS)?, &**peer, *theirs))
    })
}

pub fn json(results: &Path) {
    let mut rows = Vec::new();
    for profile in PROFILES {
        let times = read(&results.join(profile));
        rows.extend(contests(&times).map(|(op, case, ours, peer, theirs)| {
            json!({
                "profile": profile, "case": case, "op": op,
                "ours_ns": ours, "peer": peer, "peer_ns": theirs,
            })
        }));
    }
    println!("{:#}", Value::from(rows));
}

pub fn table(results: &Path) {
    for profile in PROFILES {
        println!("Profile: {profile}\n");
        table_of(&results.join(profile));
        println!();
    }
}

fn table_of(results: &Path) {
    let times = read(results);
    println!(
        "{:28}{:>9}  {:20}{:>9}{:>8}",
        "Work", "Ours, ns", "Fastest peer", "Its ns", "Ratio"
    );
    for (op, case, ours, peer, theirs) in contests(&times) {
        let (work, ratio) = (format!("{op} {case}"), theirs / ours);
        println!("{work:28}{ours:9.1}  {peer:20}{theirs:9.1}{ratio:7.1}x");
    }
    growth(&times, "Cycle, ns, at window", WINDOWS);
    growth(&times, "Message, ns, among", CROWDS);
    growth(&times, "Relay, ns, at window", crate::relay::WINDOWS);
}

/// The cases that were timed at both sizes.
fn growth(times: &Times, title: &str, sizes: [u16; 2]) {
    let [small, large] = sizes.map(|size| size.to_string());
    println!("\n{title:38}{small:>9}{large:>9}{:>8}", "Cost");
    for ((_, case), times) in times {
        if let (Some(small), Some(large)) = (times.get(&small), times.get(&large)) {
            println!("{case:38}{small:9.1}{large:9.1}{:7.2}x", large / small);
        }
    }
}
