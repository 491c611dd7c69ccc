//! The limits that a file can state, and whether a run kept them.

use std::collections::BTreeMap;

use anyhow::Result;

use super::report::{Results, Unit, Verdict};
use super::value::count;
use crate::units::{parse_size, parse_time};

/// Something that a run measures and a file can bound from above.
pub struct Measure {
    pub key: &'static str,
    unit: Unit,
    of: fn(&Results) -> f64,
}

const fn measure(key: &'static str, unit: Unit, of: fn(&Results) -> f64) -> Measure {
    Measure { key, unit, of }
}

#[rustfmt::skip]
pub const MEASURES: &[Measure] = &[
    measure("limits.held", Unit::Count, |r| r.all.peak_held as f64),
    measure("limits.memory", Unit::Bytes, |r| r.all.peak_memory_bytes.unwrap_or(0) as f64),
    measure("limits.lag", Unit::Seconds, |r| r.all.peak_lag_s),
    measure("limits.saturated", Unit::Seconds, |r| r.saturated_s.unwrap_or(0.0)),
    measure("limits.redeliveries", Unit::Count, |r| r.all.redeliveries as f64),
    measure("limits.crashes", Unit::Count, |r| r.crashes as f64),
    measure("limits.dead_lettered", Unit::Count, |r| r.dead_lettered as f64),
    measure("limits.unfinished", Unit::Count, |r| r.unfinished as f64),
];

/// The most allowed, by key.
pub type Limits = BTreeMap<&'static str, f64>;

pub fn state(limits: &mut Limits, key: &str, text: &str) -> Result<()> {
    if let Some(measure) = MEASURES.iter().find(|measure| measure.key == key) {
        let most = match measure.unit {
            Unit::Seconds => parse_time(text)?.as_secs_f64(),
            Unit::Bytes => parse_size(text)?.0 as f64,
            _ => count::<u32>(text, 0..=u32::MAX)?.into(),
        };
        limits.insert(measure.key, most);
    }
    Ok(())
}

pub fn judge(limits: &Limits, results: &Results) -> Vec<Verdict> {
    let verdict = |&Measure { key, unit, of }: &Measure| {
        let (limit, measured) = (*limits.get(key)?, of(results));
        let kept = measured <= limit;
        Some(Verdict {
            key,
            limit,
            measured,
            kept,
            unit,
        })
    };
    MEASURES.iter().filter_map(verdict).collect()
}
