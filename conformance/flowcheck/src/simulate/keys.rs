//! Every key of a simulation file, and how its value is read.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flow_conformance::governor::PoolUse;
use flow_conformance::mapping::System;

use super::file::Setting;
use super::limits::{self, MEASURES};
use super::scenario::{Bias, MAX_BACKLOG, MAX_CONSUMERS, Scenario};
use super::value::{boolean, count, long_poll, ratio, some_time, time};
use crate::setting::parse_value;
use crate::units::{MILLION, parse_percent, parse_rate, parse_size, parse_time};

type Reader = fn(&mut Scenario, &str) -> Result<()>;

/// The keys that take one value. `window` and `assumed` take lists, and `limits` has its own keys.
#[rustfmt::skip]
const KEYS: &[(&str, Reader)] = &[
    ("title", |s, v| set(&mut s.title, v.to_owned())),
    ("name", |s, v| set(&mut s.name, v.to_owned())),
    ("protocol", |s, v| set(&mut s.system, v.parse::<System>()?)),
    ("round_trip", |s, v| set(&mut s.round_trip, time(v)?)),
    ("duration", |s, v| set(&mut s.duration, some_time(v)?)),
    ("seed", |s, v| set(&mut s.seed, count::<u64>(v, 0..=u32::MAX)?)),
    ("queue.backlog", |s, v| set(&mut s.queue.backlog, count::<u64>(v, 0..=MAX_BACKLOG)?)),
    ("queue.rate", |s, v| set(&mut s.queue.rate, parse_rate(v)?)),
    ("queue.message_size", |s, v| set(&mut s.queue.message_size, parse_size(v)?)),
    ("queue.attempts", |s, v| set(&mut s.queue.attempts, count::<u32>(v, 1..=1000)?)),
    ("queue.partitions", |s, v| set(&mut s.queue.partitions, count::<usize>(v, 1..=MILLION)?)),
    ("broker.egress_buffer", |s, v| set(&mut s.broker.egress_buffer, count::<u32>(v, 1..=MILLION)?)),
    ("broker.cpu", |s, v| set(&mut s.broker.cpu, some_time(v)?)),
    ("broker.publishers", |s, v| set(&mut s.broker.publishers, count::<usize>(v, 1..=MILLION)?)),
    ("broker.consumer_bias", |s, v| set(&mut s.broker.bias, bias(v)?)),
    ("clients.count", |s, v| set(&mut s.clients.count, count::<usize>(v, 1..=MAX_CONSUMERS)?)),
    ("clients.consumers", |s, v| set(&mut s.clients.consumers, count::<usize>(v, 1..=100)?)),
    ("clients.workers", |s, v| set(&mut s.clients.workers, count::<u32>(v, 1..=1000)?)),
    ("clients.join_every", |s, v| set(&mut s.clients.join_every, time(v)?)),
    ("clients.channel_limit", |s, v| set(&mut s.clients.channel_limit, count::<u16>(v, 0..=65_535)?)),
    ("clients.long_poll", |s, v| set(&mut s.clients.long_poll, long_poll(v)?)),
    ("clients.overhead", |s, v| set(&mut s.clients.overhead, parse_size(v)?)),
    ("clients.memory", |s, v| set(&mut s.clients.memory, parse_size(v)?)),
    ("clients.crash_at", |s, v| set(&mut s.clients.crash_at, time(v)?)),
    ("clients.restart_after", |s, v| set(&mut s.clients.restart_after, some_time(v)?)),
    ("work.time", |s, v| set(&mut s.work.time, some_time(v)?)),
    ("work.p99", |s, v| set(&mut s.work.p99, some_time(v)?)),
    ("work.failures", |s, v| set(&mut s.work.failures, parse_percent(v)?)),
    ("work.slow_message", |s, v| set(&mut s.work.slow_message, count::<usize>(v, 1..=u32::MAX)?)),
    ("work.slow_consumer", |s, v| set(&mut s.work.slow_consumer, count::<usize>(v, 1..=u32::MAX)?)),
    ("work.slow_time", |s, v| set(&mut s.work.slow_time, some_time(v)?)),
    ("database.pool", |s, v| set(&mut s.database.pool, count::<u32>(v, 1..=MILLION)?)),
    ("database.slowdown", |s, v| set(&mut s.database.slowdown, ratio(v)?)),
    ("database.stall_at", |s, v| set(&mut s.database.stall_at, time(v)?)),
    ("database.stall_for", |s, v| set(&mut s.database.stall_for, time(v)?)),
    ("governor.enabled", |s, v| set(&mut s.governed, boolean(v)?)),
    ("governor.p99", |s, v| set(&mut s.policy.threshold.p99_latency, parse_time(v)?)),
    ("governor.pool_use", |s, v| set(&mut s.policy.threshold.pool_use, PoolUse::of(parse_percent(v)?, MILLION))),
    ("governor.backoff", |s, v| set(&mut s.policy.backoff, Duration::from_nanos(some_time(v)?))),
    ("governor.max_backoff", |s, v| set(&mut s.policy.max_backoff, Duration::from_nanos(some_time(v)?))),
];

/// What people call a key elsewhere. These are suggested, never taken.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("prefetch", "window"),
    ("prefetch_count", "window"),
    ("link_credit", "window"),
    ("credit", "window"),
    ("receive_maximum", "window"),
    ("sweep", "window"),
    ("rtt", "round_trip"),
    ("system", "protocol"),
    ("clients", "clients.count"),
    ("pods", "clients.count"),
    ("threads", "clients.workers"),
    ("service", "work.time"),
    ("median", "work.time"),
    ("governor", "governor.enabled"),
];

/// Reads settings in order, so that a later one replaces an earlier.
pub fn read(file: &str, settings: Vec<Setting>) -> Result<Scenario> {
    let mut scenario = Scenario::with_defaults(file);
    for setting in &settings {
        apply(&mut scenario, setting)?;
    }
    scenario.checked(file, settings)
}

fn apply(scenario: &mut Scenario, setting: &Setting) -> Result<()> {
    let (key, values) = (setting.key.as_str(), setting.values.as_slice());
    if key.split('.').next() == Some("governor") {
        scenario.governed.get_or_insert(true);
    }
    if values.is_empty() && names().any(|name| table_of(name) == key) {
        return Ok(());
    }
    let mut read = || {
        ensure!(names().any(|name| name == key), unknown(key));
        match (key, values) {
            (_, []) => bail!("expected a value, not a table"),
            ("window", _) => {
                let windows = values.iter().map(|value| parse_value(value));
                set(&mut scenario.windows, Result::<Vec<_>>::from_iter(windows)?)
            }
            ("assumed", _) => match values.iter().find(|key| names().all(|name| name != *key)) {
                Some(key) => bail!("{key}: {}", unknown(key)),
                None => set(&mut scenario.assumed, values),
            },
            (_, [value]) => match KEYS.iter().find(|(name, _)| *name == key) {
                Some((_, read)) => read(scenario, value),
                None => limits::state(&mut scenario.limits, key, value),
            },
            _ => bail!("expected one value, not a list"),
        }
    };
    read().map_err(|error| setting.error(error))
}

fn names() -> impl Iterator<Item = &'static str> {
    let plain = KEYS.iter().map(|&(name, _)| name);
    let limits = MEASURES.iter().map(|measure| measure.key);
    ["window", "assumed"].into_iter().chain(plain).chain(limits)
}

fn table_of(key: &str) -> &str {
    key.rsplit_once('.').map_or("", |(table, _)| table)
}

/// Says which key was probably meant: one that is misspelt, or that belongs in another table.
fn unknown(key: &str) -> String {
    let key: String = key.to_lowercase().chars().take(64).collect();
    let last = |key: &str| key.rsplit('.').next().unwrap_or(key).replace('-', "_");
    let likeness = strsim::normalized_damerau_levenshtein;
    let known = names().map(|name| (name, name));
    let scored = known
        .chain(OTHER_NAMES.iter().copied())
        .map(|(spelling, name)| {
            let same_table = likeness(table_of(&key), table_of(name));
            (
                likeness(&last(&key), &last(spelling)) + same_table / 5.0,
                name,
            )
        });
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
    match best.filter(|&(score, _)| score >= 0.7) {
        Some((_, name)) if table_of(name).is_empty() && key.contains('.') => {
            format!("unknown key; did you mean `{name}`, above the first [table]?")
        }
        Some((_, name)) => format!("unknown key; did you mean `{name}`?"),
        None => {
            let mut near = Vec::from_iter(names().filter(|name| table_of(name) == table_of(&key)));
            if near.is_empty() {
                near.extend(names());
            }
            format!("unknown key; choose from {}", near.join(", "))
        }
    }
}

fn set<T>(field: &mut T, value: impl Into<T>) -> Result<()> {
    *field = value.into();
    Ok(())
}

fn bias(text: &str) -> Result<Bias> {
    Ok(match text {
        "none" => Bias::None,
        "always" => Bias::Always,
        _ => Bias::Below(
            ratio(text).context(r#"expected "none", "always" or a ratio, such as 1.1"#)?,
        ),
    })
}

#[cfg(test)]
mod tests {
    /// Reads from the repository, so that a packaged crate still compiles its tests.
    fn read(path: &str) -> String {
        std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    #[test]
    fn every_key_is_documented_and_pinned() {
        let (docs, fixture) = (
            read("../../docs/simulate.md"),
            read("tests/fixtures/every-key.toml"),
        );
        let pinned = super::super::file::read_cases("fixture", &fixture)
            .unwrap()
            .concat();
        for name in super::names() {
            assert!(
                docs.contains(&format!("`{name}`")),
                "{name} is not in the docs"
            );
            assert!(
                pinned.iter().any(|setting| setting.key == name),
                "{name} is not pinned"
            );
        }
    }
}
