//! How long jobs take, and the database pool that they wait for.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use flow_conformance::governor::PoolUse;

use super::agenda::{Agenda, Event, Job};
use crate::simulate::scenario::Scenario;
use crate::simulate::value::{Nanos, nanos};
use crate::units::MILLION;

/// The standard normal distribution's 99th percentile.
const Z99: f64 = 2.326_347_874;

pub struct Work<'a> {
    scenario: &'a Scenario,
    random: fastrand::Rng,
    /// The standard deviation of the logarithm of a job's time.
    spread: f64,
    in_use: u32,
    waiting: VecDeque<Job>,
}

impl<'a> Work<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let ratio = |p99| p99 as f64 / scenario.work.time as f64;
        Self {
            scenario,
            random: fastrand::Rng::with_seed(scenario.seed),
            spread: scenario.work.p99.map_or(1.0, ratio).ln() / Z99,
            in_use: 0,
            waiting: VecDeque::new(),
        }
    }

    pub fn is_saturated(&self) -> bool {
        self.scenario.database.pool == Some(self.in_use)
    }

    pub fn pool_use(&self) -> PoolUse {
        let pool = self.scenario.database.pool;
        pool.map_or(PoolUse::default(), |size| PoolUse::of(self.in_use, size))
    }

    pub fn pool_share(&self) -> Option<f64> {
        Some(f64::from(self.in_use) / f64::from(self.scenario.database.pool?))
    }

    /// Runs the job, once the pool has a connection for it.
    pub fn start(&mut self, job: Job, agenda: &mut Agenda) {
        if self.is_saturated() {
            self.waiting.push_back(job);
        } else {
            self.in_use += 1;
            agenda.after(self.time_for(job, agenda.now), Event::Done(job));
        }
    }

    /// Frees the connection of a job that is done, and says whether the job failed.
    pub fn finish(&mut self, agenda: &mut Agenda) -> bool {
        self.in_use -= 1;
        if let Some(job) = self.waiting.pop_front() {
            self.start(job, agenda);
        }
        let failures = self.scenario.work.failures;
        failures > 0 && self.random.u32(..MILLION) < failures
    }

    /// Drops the jobs of a crashed client that still wait. Those in the database run to their end.
    pub fn abandon(&mut self, client: usize) {
        let each = self.scenario.clients.consumers;
        self.waiting.retain(|job| job.who.consumer / each != client);
    }

    fn time_for(&mut self, job: Job, now: Nanos) -> Nanos {
        let Scenario { work, database, .. } = self.scenario;
        let is_slow = work.slow_message == Some(job.held.message + 1)
            || work.slow_consumer == Some(job.who.consumer + 1);
        let mut time = if is_slow { work.slow_time } else { work.time } as f64;
        if self.spread > 0.0 {
            // Box and Muller's transform gives a normal variate, so the time is log-normal.
            let radius = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt();
            time *= (self.spread * radius * (TAU * self.random.f64()).cos()).exp();
        }
        let load = self.pool_share().unwrap_or(0.0).powi(4);
        let time = nanos(time * (1.0 + (database.slowdown - 1.0) * load));
        // Nothing makes progress during the stall.
        let stalled =
            (database.stall_at + database.stall_for).saturating_sub(now.max(database.stall_at));
        if now.saturating_add(time) > database.stall_at {
            time.saturating_add(stalled)
        } else {
            time
        }
    }
}

/// The p99 latency that one client saw in the last whole period, or 0 if it finished no job then.
#[derive(Default)]
pub struct RecentLatency {
    period: u64,
    latencies: Vec<Nanos>,
    p99: Nanos,
}

impl RecentLatency {
    const PERIOD: Nanos = 100_000_000;

    pub fn add(&mut self, now: Nanos, latency: Nanos) {
        self.p99(now);
        self.latencies.push(latency);
    }

    pub fn p99(&mut self, now: Nanos) -> Nanos {
        let period = now / Self::PERIOD;
        if period != self.period {
            self.p99 = if period == self.period + 1 {
                p99(&mut self.latencies)
            } else {
                0
            };
            self.latencies.clear();
            self.period = period;
        }
        self.p99
    }
}

/// The 99th percentile by nearest rank, or 0 of nothing.
pub fn p99(times: &mut [Nanos]) -> Nanos {
    let rank = (times.len() * 99).div_ceil(100).checked_sub(1);
    rank.map_or(0, |rank| *times.select_nth_unstable(rank).1)
}
