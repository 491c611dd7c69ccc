//! One run: a discrete-event simulation of a broker, its clients and what they call.

mod agenda;
mod broker;
mod channel;
mod client;
mod cpu;
mod link;
mod model;
mod tally;
mod work;

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use flow_conformance::window::Outcome;
use flow_conformance::{System, Window};

use super::report::{Gate, Results, Sample, Unit};
use super::scenario::{Nanos, Scenario};
use crate::output::Grouped;
use agenda::{Agenda, Event, Who};
use broker::Lane;
use client::{Client, Consumer};
use cpu::Cpu;
use link::{Link, Message, Port};
use tally::{Tally, Timeline, ratio};
use work::Work;

pub fn run(scenario: &Scenario, window: Window) -> Result<Results> {
    // A message takes about five events. Only retries, crashes and polls without end take more.
    Engine::new(scenario, window).run(20_000_000 + 50 * scenario.messages())
}

/// What is known of one message.
#[derive(Default)]
struct Record {
    accepted: Nanos,
    failures: u32,
    was_started: bool,
    /// Its last job did not fail, so another would repeat the work.
    is_worked_on: bool,
    has_ended: bool,
}

/// The whole world of a run. Its methods are in [`broker`] and [`client`], by whose move it is.
struct Engine<'a> {
    scenario: &'a Scenario,
    window: Window,
    messages: u64,
    /// Nanoseconds between two offers.
    gap: f64,
    partitions: Option<usize>,

    agenda: Agenda,
    records: Vec<Record>,
    lanes: Vec<Lane>,
    cpu: Option<Cpu>,
    clients: Vec<Client>,
    consumers: Vec<Consumer>,
    work: Work<'a>,
    /// Kept between frames only to save allocating it.
    settled: Vec<(Message, Outcome)>,

    queued: u64,
    completed: u64,
    /// How many clients are paused.
    paused: u32,
    peak_held: u64,
    waits: Vec<Nanos>,
    saturated: Nanos,
    paused_s: f64,
    timeline: Timeline,
    results: Results,
}

impl<'a> Engine<'a> {
    fn new(scenario: &'a Scenario, window: Window) -> Self {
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

    fn run(mut self, most_events: u64) -> Result<Results> {
        let Scenario {
            queue,
            clients,
            duration,
            ..
        } = self.scenario;
        self.results.offered = queue.backlog;
        (0..queue.backlog).for_each(|_| _ = self.accept());
        if queue.rate.is_some() {
            self.agenda.after(0, Event::Offer);
        }
        for client in 0..clients.count {
            self.agenda
                .after(clients.join_every * client as u64, Event::Join { client });
        }
        if let Some(time) = clients.crash_at {
            self.agenda.after(time, Event::Crash { client: 0 });
        }
        let mut events = 0;
        while (queue.rate.is_some() || self.completed + self.results.dead_lettered < self.messages)
            && let Some((time, event)) = self.agenda.pop()
        {
            self.advance(time.min(*duration));
            if time > *duration {
                break;
            }
            self.handle(event)?;
            events += 1;
            ensure!(
                events <= most_events,
                "gave up after {} events, {} into the run: it keeps retrying, crashing or \
                 polling; set queue.attempts or a shorter duration",
                Grouped(most_events),
                Unit::Seconds.show(seconds(time)),
            );
        }
        if queue.rate.is_some() {
            self.advance(*duration);
        }
        Ok(self.conclude())
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Offer => self.on_offer()?,
            Event::CpuFree => {
                self.cpu.iter_mut().for_each(|cpu| cpu.is_busy = false);
                self.dispatch(0)?;
            }
            Event::Join { client } => self.join(client)?,
            Event::Crash { client } => self.crash(client)?,
            Event::Done(job) => {
                let failed = self.work.finish(&mut self.agenda);
                if self.is_alive(job.who) {
                    self.finish_job(job, failed)?;
                }
            }
            Event::PauseOver(who)
            | Event::AtClient(who)
            | Event::AtBroker(who)
            | Event::Deadline(who)
                if !self.is_alive(who) => {}
            Event::PauseOver(who) => self.on_pause_over(self.consumers[who.consumer].client),
            Event::AtClient(who) => self.at_client(who.consumer)?,
            Event::AtBroker(who) => self.at_broker(who.consumer)?,
            Event::Deadline(who) => {
                let port = Port {
                    agenda: &mut self.agenda,
                    who,
                };
                self.consumers[who.consumer]
                    .link
                    .on_deadline(&mut self.results.requests, port);
                self.review(who.consumer);
            }
        }
        Ok(())
    }

    /// Moves the clock over a stretch in which nothing changes.
    fn advance(&mut self, time: Nanos) {
        while self.timeline.next_due() < time {
            self.timeline.add(self.sample(self.timeline.next_due()));
        }
        let passed = time - std::mem::replace(&mut self.agenda.now, time);
        if self.work.is_saturated() {
            self.saturated += passed;
        }
        if self.paused > 0 {
            self.paused_s += f64::from(self.paused) * seconds(passed);
        }
    }

    fn sample(&self, time: Nanos) -> Sample {
        Sample {
            time_s: seconds(time),
            accepted: self.records.len() as u64,
            completed: self.completed,
            queued: self.queued,
            held: self.held(),
            pool_use: self.work.pool_share(),
        }
    }

    fn conclude(mut self) -> Results {
        let (scenario, now) = (self.scenario, self.agenda.now);
        self.timeline.samples.push(self.sample(now));
        let mut all = Tally::default();
        all.peak_held = self.peak_held;
        let oldest = self.records.iter().find(|record| !record.has_ended);
        all.peak_lag = oldest.map_or(0, |record| now - record.accepted);
        for consumer in 0..self.consumers.len() {
            self.account_for_gate(consumer);
            self.consumers[consumer].set_busy(now, 0);
            if self
                .partitions
                .is_some_and(|partitions| consumer >= partitions)
            {
                self.consumers[consumer].tally.shut_s[Gate::Partitions as usize] = seconds(now);
            }
            all.merge(&self.consumers[consumer].tally);
        }
        let (elapsed_s, accepted) = (seconds(now), self.records.len() as u64);
        let figures = |tally: &Tally, consumers| {
            tally.figures(scenario, consumers, elapsed_s, self.completed)
        };
        let paused_share = ratio(self.paused_s, elapsed_s * self.clients.len() as f64);
        Results {
            elapsed_s,
            accepted,
            all: figures(&all, self.consumers.len()),
            p99_wait_s: seconds(work::p99(&mut self.waits)),
            unfinished: accepted - self.completed - self.results.dead_lettered,
            saturated_s: scenario.database.pool.map(|_| seconds(self.saturated)),
            paused_share: (scenario.governed == Some(true)).then_some(paused_share),
            consumers: self
                .consumers
                .iter()
                .map(|consumer| figures(&consumer.tally, 1))
                .collect(),
            timeline: self.timeline.samples,
            ..self.results
        }
    }

    fn consumers_of(&self, client: usize) -> Range<usize> {
        let each = self.scenario.clients.consumers;
        client * each..(client + 1) * each
    }

    fn who(&self, consumer: usize) -> Who {
        Who {
            consumer,
            life: self.clients[self.consumers[consumer].client].life,
        }
    }

    fn is_alive(&self, who: Who) -> bool {
        self.who(who.consumer).life == who.life
    }

    fn link(&mut self, consumer: usize) -> (&mut dyn Link, Port<'_>) {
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

fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "it saturates"
)]
fn nanos(time: f64) -> Nanos {
    (time + 0.5) as Nanos
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::file::read_cases;

    #[test]
    fn a_run_that_would_never_end_is_given_up() {
        let text =
            "protocol = 'amqp091'\nqueue.backlog = 1\nwork = { time = '1ns', failures = '100%' }";
        let scenario = Scenario::new("file", read_cases("file", text).unwrap().concat()).unwrap();
        let error = Engine::new(&scenario, Window::Unlimited)
            .run(1000)
            .unwrap_err();
        assert!(error.to_string().contains("set queue.attempts"), "{error}");
    }
}
