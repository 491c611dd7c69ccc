//! The kinds of value that a simulation file holds, each with its range.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};
use flow_conformance::mapping::Value;

use crate::output::Grouped;
use crate::setting::parse_value;
use crate::units::parse_time;

/// Virtual time, from the start of the run.
pub type Nanos = u64;

pub const DAY: Nanos = 86_400_000_000_000;

pub fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "it saturates"
)]
pub fn nanos(time: f64) -> Nanos {
    (time + 0.5) as Nanos
}

pub fn count<T: TryFrom<u32>>(text: &str, range: RangeInclusive<u32>) -> Result<T> {
    let number = match parse_value(text) {
        Ok(Value::Number(number)) => u32::try_from(number).ok(),
        _ => None,
    };
    let number = number.filter(|number| range.contains(number));
    number.and_then(|n| n.try_into().ok()).with_context(|| {
        let [low, high] = [*range.start(), *range.end()].map(|n| Grouped(n.into()));
        format!("expected a whole number from {low} to {high}")
    })
}

pub fn time(text: &str) -> Result<Nanos> {
    let time = parse_time(text)?.as_nanos().try_into().ok();
    time.filter(|&time| time <= DAY)
        .context("a time can be at most 24h")
}

pub fn some_time(text: &str) -> Result<Nanos> {
    let time = time(text)?;
    ensure!(time > 0, "this time must be above 0");
    Ok(time)
}

pub fn long_poll(text: &str) -> Result<Nanos> {
    let time = time(text)?;
    ensure!(time <= 20_000_000_000, "SQS waits for at most 20s");
    Ok(time)
}

pub fn ratio(text: &str) -> Result<f64> {
    let ratio = text.parse().ok().filter(|n| (1.0..=1000.0).contains(n));
    ratio.context("expected a number from 1 to 1000, such as 1.5")
}

pub fn boolean(text: &str) -> Result<bool> {
    text.parse().ok().context("expected true or false")
}
