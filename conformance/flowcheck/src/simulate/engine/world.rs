//! The state of a run: the broker's lanes, the clients and their consumers.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use flow_conformance::governor::Governor;
use flow_conformance::window::Outcome;
use flow_conformance::{System, Window};

use super::agenda::{Agenda, Held, Message, Who};
use super::channel::Channel;
use super::cpu::Cpu;
use super::link::{Link, Port};
use super::machines::link_for;
use super::tally::{Tally, Timeline};
use super::work::{RecentLatency, Work};
use crate::simulate::report::{Bottleneck, Gate, Results};
use crate::simulate::scenario::Scenario;
use crate::simulate::value::{Nanos, seconds};

/// Messages, and the consumers that take them. Kafka has one lane for each consumer's partitions,
/// and the other systems one for all.
#[derive(Default)]
pub struct Lane {
    pub messages: VecDeque<Message>,
    /// Consumers that had room when last looked at, next in turn first.
    pub ready: VecDeque<usize>,
    /// A clock that runs only while there are messages, which is when a shut gate holds some back.
    pub clock: Nanos,
    pub clock_read: Nanos,
}

impl Lane {
    pub fn read_clock(&mut self, now: Nanos) -> Nanos {
        let passed = now - std::mem::replace(&mut self.clock_read, now);
        self.clock += if self.messages.is_empty() { 0 } else { passed };
        self.clock
    }

    pub fn messages_mut(&mut self, now: Nanos) -> &mut VecDeque<Message> {
        self.read_clock(now);
        &mut self.messages
    }
}

/// One process with one connection.
#[derive(Default)]
pub struct Client {
    /// How many times it has crashed.
    pub life: u64,
    pub is_up: bool,
    pub is_paused: bool,
    pub held: u64,
    pub governor: Option<(Governor, RecentLatency)>,
    // The broker's side of its connection.
    pub channel: Option<Channel>,
    pub unsettled: u32,
    pub last_served: usize,
}

/// One subscription, with its own window and workers.
pub struct Consumer {
    pub client: usize,
    pub link: Box<dyn Link>,
    pub tally: Tally,
    /// Messages that have arrived and are not started.
    pub buffer: VecDeque<Held>,
    pub busy: u32,
    pub counted_until: Nanos,
    // As the broker sees it.
    pub is_ready: bool,
    pub has_opened: bool,
    pub shut: Option<Gate>,
    /// By its lane's clock.
    pub shut_since: Nanos,
}

impl Consumer {
    pub fn new(scenario: &Scenario, index: usize) -> Self {
        Self {
            client: index / scenario.clients.consumers,
            link: link_for(scenario),
            tally: Tally::default(),
            buffer: VecDeque::new(),
            busy: 0,
            counted_until: 0,
            is_ready: false,
            has_opened: false,
            shut: None,
            shut_since: 0,
        }
    }
}

/// What is known of one message.
#[derive(Default)]
pub struct Record {
    pub accepted: Nanos,
    pub failures: u32,
    pub was_started: bool,
    /// Its last job did not fail, so another would repeat the work.
    pub is_worked_on: bool,
    pub has_ended: bool,
}

/// The whole world of a run. Its methods are in `broker.rs` and `client.rs`, by whose move it is.
pub struct Engine<'a> {
    pub scenario: &'a Scenario,
    pub window: Window,
    pub messages: u64,
    /// Nanoseconds between two offers.
    pub gap: f64,
    pub partitions: Option<usize>,

    pub agenda: Agenda,
    pub records: Vec<Record>,
    pub lanes: Vec<Lane>,
    pub cpu: Option<Cpu>,
    pub clients: Vec<Client>,
    pub consumers: Vec<Consumer>,
    pub work: Work<'a>,
    /// Kept between frames only to save allocating it.
    pub settled: Vec<(Message, Outcome)>,

    pub queued: u64,
    pub completed: u64,
    /// How many clients are paused.
    pub paused: u32,
    pub peak_held: u64,
    pub waits: Vec<Nanos>,
    pub saturated: Nanos,
    pub paused_s: f64,
    pub timeline: Timeline,
    pub results: Results,
}

impl<'a> Engine<'a> {
    pub fn new(scenario: &'a Scenario, window: Window) -> Self {
        const LONG: Duration = Duration::from_secs(86_400 * 1000);
        let gap = |rate: flow_conformance::sizing::Rate| {
            LONG.as_nanos() as f64 / rate.during(LONG) as f64
        };
        let is_kafka = scenario.runs_on() == System::Kafka;
        let lanes = if is_kafka { scenario.consumers() } else { 1 };
        Self {
            scenario,
            window,
            messages: scenario.messages(),
            gap: scenario.queue.rate.map_or(0.0, gap),
            partitions: is_kafka.then(|| scenario.queue.partitions.unwrap_or(1)),
            agenda: Agenda::new(scenario.round_trip),
            records: Vec::new(),
            lanes: (0..lanes).map(|_| Lane::default()).collect(),
            cpu: scenario.broker.cpu.map(|_| Cpu::default()),
            clients: (0..scenario.clients.count)
                .map(|_| Client::default())
                .collect(),
            consumers: (0..scenario.consumers())
                .map(|index| Consumer::new(scenario, index))
                .collect(),
            work: Work::new(scenario),
            settled: Vec::new(),
            queued: 0,
            completed: 0,
            paused: 0,
            peak_held: 0,
            waits: Vec::new(),
            saturated: 0,
            paused_s: 0.0,
            timeline: Timeline::new(),
            results: Results::default(),
        }
    }

    pub fn set_busy(&mut self, consumer: usize, busy: u32) {
        self.account_for_time(consumer);
        self.consumers[consumer].busy = busy;
    }

    /// Adds the time since a consumer last changed to its tally. Call it before each change.
    pub fn account_for_time(&mut self, index: usize) {
        let (now, lane) = (self.agenda.now, index % self.lanes.len());
        let consumer = &mut self.consumers[index];
        if consumer.counted_until == now {
            return;
        }
        let clock = self.lanes[lane].read_clock(now);
        let passed = seconds(now - std::mem::replace(&mut consumer.counted_until, now));
        let queued = seconds(clock - std::mem::replace(&mut consumer.shut_since, clock));
        let tally = &mut consumer.tally;
        tally.busy_s += f64::from(consumer.busy) * passed;
        if let Some(gate) = consumer.shut {
            tally.shut_s[gate as usize] += queued;
        }
        let idle = f64::from(self.scenario.clients.workers - consumer.busy);
        let cause = match consumer.shut {
            Some(gate) => Bottleneck::Gate(gate),
            None if self.clients[consumer.client].is_paused => Bottleneck::Gate(Gate::Governor),
            None if consumer.has_opened => Bottleneck::Broker,
            None => Bottleneck::Downtime,
        };
        tally.idle.add(cause, idle * queued);
        tally
            .idle
            .add(Bottleneck::EmptyQueue, idle * (passed - queued));
    }

    pub fn consumers_of(&self, client: usize) -> Range<usize> {
        let each = self.scenario.clients.consumers;
        client * each..(client + 1) * each
    }

    pub fn who(&self, consumer: usize) -> Who {
        Who {
            consumer,
            life: self.clients[self.consumers[consumer].client].life,
        }
    }

    pub fn is_alive(&self, who: Who) -> bool {
        self.who(who.consumer).life == who.life
    }

    pub fn link(&mut self, consumer: usize) -> (&mut dyn Link, Port<'_>) {
        let who = self.who(consumer);
        (
            &mut *self.consumers[consumer].link,
            Port {
                agenda: &mut self.agenda,
                who,
            },
        )
    }
}
