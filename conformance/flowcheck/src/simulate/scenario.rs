//! What one case of a file asks for, checked as a whole.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use flow_conformance::Window;
use flow_conformance::governor::Policy;
use flow_conformance::mapping::{System, Value};
use flow_conformance::sizing::{Bytes, Rate};

use super::file::{Setting, check_runs};
use super::limits::Limits;
use super::value::{DAY, Nanos};
use crate::output::Grouped;

pub const MAX_BACKLOG: u32 = 1_000_000;
pub const MAX_CONSUMERS: u32 = 10_000;
const MAX_MESSAGES: u64 = 5_000_000;
const MAX_MESSAGES_IN_ALL: u64 = 50_000_000;

/// Each field is the key of its name. `docs/simulate.md` says what they mean.
#[derive(Debug)]
pub struct Scenario {
    pub title: String,
    pub name: String,
    pub system: System,
    pub windows: Vec<Value>,
    pub round_trip: Nanos,
    pub duration: Nanos,
    pub seed: u64,
    pub assumed: Vec<String>,
    pub queue: Queue,
    pub broker: Broker,
    pub clients: Clients,
    pub work: Work,
    pub database: Database,
    pub governed: Option<bool>,
    pub policy: Policy,
    pub limits: Limits,
    settings: Vec<Setting>,
}

#[derive(Debug, Default)]
pub struct Queue {
    pub backlog: u64,
    pub rate: Option<Rate>,
    pub message_size: Option<Bytes>,
    pub attempts: Option<u32>,
    pub partitions: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Broker {
    pub egress_buffer: Option<u32>,
    pub cpu: Option<Nanos>,
    pub publishers: usize,
    pub bias: Bias,
}

/// When a CPU-bound queue delivers ahead of accepting.
#[derive(Clone, Copy, Debug, Default)]
pub enum Bias {
    #[default]
    None,
    Always,
    /// While deliveries run below this many times publishes.
    Below(f64),
}

#[derive(Debug, Default)]
pub struct Clients {
    pub count: usize,
    pub consumers: usize,
    pub workers: u32,
    pub join_every: Nanos,
    pub channel_limit: Option<u16>,
    pub long_poll: Nanos,
    pub overhead: Bytes,
    pub memory: Option<Bytes>,
    pub crash_at: Option<Nanos>,
    pub restart_after: Nanos,
}

#[derive(Debug, Default)]
pub struct Work {
    pub time: Nanos,
    pub p99: Option<Nanos>,
    /// In millionths.
    pub failures: u32,
    pub slow_message: Option<usize>,
    pub slow_consumer: Option<usize>,
    pub slow_time: Nanos,
}

#[derive(Debug, Default)]
pub struct Database {
    pub pool: Option<u32>,
    pub slowdown: f64,
    pub stall_at: Nanos,
    pub stall_for: Nanos,
}

/// Keys that would do nothing, or have no end, without another.
const NEEDS: &[(&str, &str)] = &[
    ("queue.rate", "duration"),
    ("broker.publishers", "broker.cpu"),
    ("broker.consumer_bias", "broker.cpu"),
    ("clients.overhead", "queue.message_size"),
    ("clients.memory", "queue.message_size"),
    ("work.slow_message", "work.slow_time"),
    ("work.slow_consumer", "work.slow_time"),
    ("database.slowdown", "database.pool"),
    ("database.stall_at", "database.stall_for"),
    ("database.stall_for", "database.pool"),
    ("governor.pool_use", "database.pool"),
    ("limits.memory", "queue.message_size"),
    ("limits.saturated", "database.pool"),
];

/// Keys that only some systems have.
const ONLY: &[(&str, &[System])] = &[
    ("queue.partitions", &[System::Kafka]),
    ("clients.long_poll", &[System::Sqs]),
    ("clients.channel_limit", &[System::Amqp091]),
    ("broker.cpu", &System::PROTOCOLS),
];

const MODELS: [System; 3] = [System::Kafka, System::Pulsar, System::Sqs];

impl Scenario {
    pub fn with_defaults(file: &str) -> Self {
        Self {
            title: file.to_owned(),
            name: String::new(),
            system: System::Amqp091,
            windows: vec![Value::Absent],
            round_trip: 1_000_000,
            duration: DAY,
            seed: 1,
            assumed: Vec::new(),
            queue: Queue::default(),
            broker: Broker {
                publishers: 1,
                ..Broker::default()
            },
            clients: Clients {
                count: 1,
                consumers: 1,
                workers: 1,
                restart_after: 5_000_000_000,
                ..Clients::default()
            },
            work: Work::default(),
            database: Database {
                slowdown: 1.0,
                ..Database::default()
            },
            governed: None,
            policy: Policy::default(),
            limits: Limits::new(),
            settings: Vec::new(),
        }
    }

    /// Checks the whole, once these settings have been applied.
    pub fn checked(mut self, file: &str, settings: Vec<Setting>) -> Result<Self> {
        self.settings = settings;
        self.check_keys(file)?;
        self.check_values()?;
        Ok(self)
    }

    /// The setting of `key` that is in force.
    pub fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.key == key)
    }

    /// The machine or model that runs the system.
    pub fn runs_on(&self) -> System {
        match self.system {
            System::SpringAmqp => System::Amqp091,
            system => system,
        }
    }

    pub fn consumers(&self) -> usize {
        self.clients.count * self.clients.consumers
    }

    /// How many messages are offered in all.
    pub fn messages(&self) -> u64 {
        let during = |rate: Rate| rate.during(Duration::from_nanos(self.duration));
        self.queue
            .backlog
            .saturating_add(self.queue.rate.map_or(0, during))
    }

    /// The memory of a client that holds this many messages.
    pub fn memory_for(&self, held: u64) -> Option<Bytes> {
        let each = self
            .queue
            .message_size?
            .0
            .saturating_add(self.clients.overhead.0);
        Some(Bytes(each).times(held))
    }

    pub fn window(&self, value: Value) -> Result<Window> {
        let setting = self.system.setting();
        let window = self.system.read(value);
        window.map_err(|error| self.error("window", format!("{setting} {value} {error}")))
    }

    fn error(&self, key: &str, problem: String) -> anyhow::Error {
        match self.setting(key) {
            Some(setting) => setting.error(problem),
            None => anyhow!("{key}: {problem}"),
        }
    }

    fn check_keys(&self, file: &str) -> Result<()> {
        let has = |key: &str| self.setting(key).is_some();
        let system = self.runs_on();
        ensure!(
            has("protocol"),
            "{file} needs a protocol, such as protocol = \"amqp091\""
        );
        ensure!(
            has("work.time"),
            "{file} needs the time of a job, such as work.time = \"10ms\""
        );
        if !system.is_protocol() && !MODELS.contains(&system) {
            let known = "amqp10, mqtt5, amqp091, spring-amqp, kafka, pulsar and sqs";
            bail!(self.error(
                "protocol",
                format!("{system} cannot be simulated, only {known}")
            ));
        }
        if let Some((key, other)) = NEEDS.iter().find(|(key, other)| has(key) && !has(other)) {
            bail!(self.error(key, format!("needs `{other}` too")));
        }
        if let Some((key, _)) = ONLY
            .iter()
            .find(|(key, only)| has(key) && !only.contains(&system))
        {
            bail!(self.error(key, format!("does not apply to {system}")));
        }
        ensure!(
            self.messages() > 0,
            "{file} has no messages: give queue.backlog or queue.rate"
        );
        Ok(())
    }

    fn check_values(&self) -> Result<()> {
        for &value in &self.windows {
            self.window(value)?;
        }
        let at_most = |key: &str, what: &str, count: u64, most: u64| {
            let (count, most) = (Grouped(count), Grouped(most));
            let problem = || format!("that makes {count} {what}, and the limit is {most}");
            ensure!(count.0 <= most.0, self.error(key, problem()));
            Ok(())
        };
        let (consumers, messages) = (self.consumers() as u64, self.messages());
        at_most(
            "clients.count",
            "consumers",
            consumers,
            MAX_CONSUMERS.into(),
        )?;
        at_most("queue.rate", "messages in a run", messages, MAX_MESSAGES)?;
        for (key, number, count) in [
            ("work.slow_consumer", self.work.slow_consumer, consumers),
            ("work.slow_message", self.work.slow_message, messages),
        ] {
            let problem = || format!("there are only {}", Grouped(count));
            ensure!(
                number.unwrap_or(0) as u64 <= count,
                self.error(key, problem())
            );
        }
        if self.work.p99.is_some_and(|p99| p99 < self.work.time) {
            bail!(self.error("work.p99", "is below the median, work.time".to_owned()));
        }
        if self.runs_on() == System::Sqs && self.round_trip + self.clients.long_poll == 0 {
            bail!(self.error("round_trip", "must be above 0 for short polls".to_owned()));
        }
        Ok(())
    }
}

/// Refuses a file whose runs are too much together, before any of them starts.
pub fn check_size(scenarios: &[Scenario]) -> Result<()> {
    check_runs(scenarios.iter().map(|s| s.windows.len()).sum())?;
    let messages = scenarios
        .iter()
        .map(|s| s.messages() * s.windows.len() as u64);
    let (messages, most) = (Grouped(messages.sum()), Grouped(MAX_MESSAGES_IN_ALL));
    ensure!(
        messages.0 <= most.0,
        "the runs make {messages} messages in all, and the limit is {most}"
    );
    Ok(())
}
