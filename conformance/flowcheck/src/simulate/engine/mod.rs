//! One run: a discrete-event simulation of a broker, its clients and what they call.

mod agenda;
mod broker;
mod channel;
mod client;
mod cpu;
mod link;
mod machines;
mod model;
mod tally;
mod work;
mod world;

use anyhow::{Result, ensure};
use flow_conformance::Window;

use super::report::{Bottleneck, Gate, Results, Sample, Unit};
use super::scenario::Scenario;
use super::value::{Nanos, seconds};
use crate::output::Grouped;
use agenda::Event;
use link::Port;
use tally::{Tally, ratio};
use world::Engine;

pub fn run(scenario: &Scenario, window: Window) -> Result<Results> {
    // A message takes about five events. Only retries, crashes and polls without end take more.
    run_for(scenario, window, 20_000_000 + 50 * scenario.messages())
}

/// Gives up after `most_events`.
pub fn run_for(scenario: &Scenario, window: Window, most_events: u64) -> Result<Results> {
    Engine::new(scenario, window).run(most_events)
}

impl Engine<'_> {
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
        // Only a broker that is short of CPU leaves messages with their publishers.
        let turned_away = ratio(self.records.len() as f64, self.results.offered as f64) < 0.9;
        for consumer in 0..self.consumers.len() {
            self.set_busy(consumer, 0);
            if self
                .partitions
                .is_some_and(|partitions| consumer >= partitions)
            {
                let tally = &mut self.consumers[consumer].tally;
                tally.shut_s[Gate::Partitions as usize] = seconds(now);
                tally
                    .idle
                    .blame_empty_queue_on(Bottleneck::Gate(Gate::Partitions));
            }
            if turned_away {
                let tally = &mut self.consumers[consumer].tally;
                tally.idle.blame_empty_queue_on(Bottleneck::Broker);
            }
            all.merge(&self.consumers[consumer].tally);
        }
        let (elapsed_s, accepted) = (seconds(now), self.records.len() as u64);
        let figures = |tally: &Tally, consumers| {
            let saturated_s = seconds(self.saturated);
            tally.figures(scenario, consumers, elapsed_s, self.completed, saturated_s)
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulate::{file::read_cases, keys};

    #[test]
    fn a_run_that_would_never_end_is_given_up() {
        let text =
            "protocol = 'amqp091'\nqueue.backlog = 1\nwork = { time = '1ns', failures = '100%' }";
        let scenario = keys::read("file", read_cases("file", text).unwrap().concat()).unwrap();
        let error = run_for(&scenario, Window::Unlimited, 1000).unwrap_err();
        assert!(error.to_string().contains("set queue.attempts"), "{error}");
    }
}
