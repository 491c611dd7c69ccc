//! What is counted during a run, and the figures that follow from it.

use crate::simulate::report::{Bottleneck, Figures, Gate, Sample};
use crate::simulate::scenario::Scenario;
use crate::simulate::value::{Nanos, seconds};

/// Workers that are busy for this much of their time set the rate themselves.
const FULLY_BUSY: f64 = 0.9;

/// Seconds for which workers had no job, by what kept it from them.
#[derive(Clone, Default)]
pub struct Idle(Vec<(Bottleneck, f64)>);

impl Idle {
    pub fn add(&mut self, cause: Bottleneck, seconds: f64) {
        if seconds > 0.0 {
            match self.0.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, sum)) => *sum += seconds,
                None => self.0.push((cause, seconds)),
            }
        }
    }

    pub fn blame_empty_queue_on(&mut self, cause: Bottleneck) {
        let empty = self.0.extract_if(.., |(c, _)| *c == Bottleneck::EmptyQueue);
        let seconds = empty.map(|(_, seconds)| seconds).sum();
        self.add(cause, seconds);
    }
}

/// The counts of one consumer, or the sum of several.
#[derive(Clone, Default)]
pub struct Tally {
    pub completed: u64,
    pub redeliveries: u64,
    pub peak_held: u64,
    pub peak_lag: Nanos,
    /// Summed over the workers.
    pub busy_s: f64,
    /// How long each [`Gate`] was shut while messages were queued.
    pub shut_s: [f64; Gate::ALL.len()],
    pub idle: Idle,
    waits: u64,
    waited_s: f64,
    max_wait: Nanos,
}

impl Tally {
    pub fn add_wait(&mut self, wait: Nanos) {
        self.waits += 1;
        self.waited_s += seconds(wait);
        self.max_wait = self.max_wait.max(wait);
    }

    /// Adds another consumer's counts. What a client holds is not a sum of peaks, so that stays.
    pub fn merge(&mut self, other: &Self) {
        self.completed += other.completed;
        self.redeliveries += other.redeliveries;
        self.peak_lag = self.peak_lag.max(other.peak_lag);
        self.busy_s += other.busy_s;
        for (sum, shut) in self.shut_s.iter_mut().zip(other.shut_s) {
            *sum += shut;
        }
        for &(cause, seconds) in &other.idle.0 {
            self.idle.add(cause, seconds);
        }
        self.waits += other.waits;
        self.waited_s += other.waited_s;
        self.max_wait = self.max_wait.max(other.max_wait);
    }

    /// The figures of `consumers` that ran for `elapsed_s`, when all together did `completed`.
    pub fn figures(
        &self,
        scenario: &Scenario,
        consumers: usize,
        elapsed_s: f64,
        completed: u64,
        saturated_s: f64,
    ) -> Figures {
        let consumer_s = consumers as f64 * elapsed_s;
        let shut = Gate::ALL
            .into_iter()
            .zip(self.shut_s)
            .filter(|&(_, time)| time > 0.0);
        let longest = shut.max_by(|a, b| a.1.total_cmp(&b.1));
        let worker_s = consumer_s * f64::from(scenario.clients.workers);
        let utilisation = ratio(self.busy_s, worker_s);
        let limit = if ratio(saturated_s, elapsed_s) > 0.5 {
            Some((Bottleneck::Database, ratio(saturated_s, elapsed_s)))
        } else if utilisation >= FULLY_BUSY {
            Some((Bottleneck::Workers, utilisation))
        } else {
            let longest = self.idle.0.iter().max_by(|a, b| a.1.total_cmp(&b.1));
            longest.map(|&(cause, idle_s)| (cause, ratio(idle_s, worker_s)))
        };
        Figures {
            limited_by: limit.map(|(cause, _)| cause),
            limited_share: limit.map_or(0.0, |(_, share)| share),
            completed: self.completed,
            share: ratio(self.completed as f64, completed as f64),
            utilisation,
            throughput: ratio(self.completed as f64, elapsed_s),
            mean_wait_s: ratio(self.waited_s, self.waits as f64),
            max_wait_s: seconds(self.max_wait),
            peak_held: self.peak_held,
            peak_memory_bytes: scenario.memory_for(self.peak_held).map(|bytes| bytes.0),
            redeliveries: self.redeliveries,
            peak_lag_s: seconds(self.peak_lag),
            governed_by: longest.map(|(gate, _)| gate),
            shut_share: longest.map_or(0.0, |(_, time)| ratio(time, consumer_s)),
        }
    }
}

pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Evenly spaced samples of a run whose length is not known beforehand.
pub struct Timeline {
    pub samples: Vec<Sample>,
    step: Nanos,
}

impl Timeline {
    const MOST: usize = 512;

    pub fn new() -> Self {
        Self {
            samples: Vec::new(),
            step: 1000,
        }
    }

    pub fn next_due(&self) -> Nanos {
        self.step * self.samples.len() as u64
    }

    /// Adds the sample that is due. When full, it keeps every other one and halves the pace.
    pub fn add(&mut self, sample: Sample) {
        self.samples.push(sample);
        if self.samples.len() == Self::MOST {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.step *= 2;
        }
    }
}
