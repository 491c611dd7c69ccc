//! The clients: processes whose consumers hold messages, work on them, pause and crash.

use std::time::Duration;

use anyhow::Result;
use flow_conformance::Window;
use flow_conformance::governor::{Governor, Load};
use flow_conformance::window::Outcome;

use super::agenda::{Event, Job};
use super::channel::Channel;
use super::work::RecentLatency;
use super::world::{Client, Consumer, Engine};
use crate::simulate::scenario::Scenario;
use crate::simulate::value::Nanos;

impl Engine<'_> {
    pub(super) fn join(&mut self, client: usize) -> Result<()> {
        let Scenario {
            clients,
            governed,
            policy,
            ..
        } = self.scenario;
        let channel = clients
            .channel_limit
            .map(|limit| Channel::new(limit, clients.consumers));
        let governor = || {
            (
                Governor::new(self.window, *policy),
                RecentLatency::default(),
            )
        };
        self.clients[client] = Client {
            life: self.clients[client].life,
            is_up: true,
            governor: (*governed == Some(true)).then(governor),
            channel: channel.transpose()?,
            ..Client::default()
        };
        self.set_windows(client, self.window);
        self.consumers_of(client)
            .for_each(|consumer| self.start_jobs(consumer));
        Ok(())
    }

    pub(super) fn crash(&mut self, client: usize) -> Result<()> {
        if !self.clients[client].is_up {
            return Ok(());
        }
        let life = self.clients[client].life + 1;
        let dead = std::mem::replace(
            &mut self.clients[client],
            Client {
                life,
                ..Client::default()
            },
        );
        self.paused -= u32::from(dead.is_paused);
        self.results.crashes += 1;
        self.work.abandon(client);
        self.agenda
            .after(self.scenario.clients.restart_after, Event::Join { client });
        for consumer in self.consumers_of(client) {
            self.consumers[consumer].buffer.clear();
            self.set_busy(consumer, 0);
            self.take_back(consumer);
        }
        self.dispatch(0)
    }

    /// Takes in a frame from the broker.
    pub(super) fn at_client(&mut self, index: usize) -> Result<()> {
        let (link, port) = self.link(index);
        if let Some(held) = link.reach_client(port)? {
            let consumer = &mut self.consumers[index];
            consumer.buffer.push_back(held);
            let holds = consumer.buffer.len() as u64 + u64::from(consumer.busy);
            consumer.tally.peak_held = consumer.tally.peak_held.max(holds);
            let client = consumer.client;
            self.clients[client].held += 1;
            let holds = self.clients[client].held;
            self.peak_held = self.peak_held.max(holds);
            let memory = self.scenario.clients.memory;
            if memory.is_some() && self.scenario.memory_for(holds) > memory {
                return self.crash(client);
            }
        }
        self.start_jobs(index);
        Ok(())
    }

    pub(super) fn finish_job(&mut self, job: Job, failed: bool) -> Result<()> {
        let (index, message, now) = (job.who.consumer, job.held.message, self.agenda.now);
        let outcome = match failed {
            false => Outcome::Accepted,
            true if self.use_attempt(message) => Outcome::Released,
            true => Outcome::Rejected,
        };
        self.records[message].is_worked_on = !failed;
        let (link, port) = self.link(index);
        let is_settled = link.settle(job.held, outcome, port)?;
        self.set_busy(index, self.consumers[index].busy - 1);
        let consumer = &mut self.consumers[index];
        let client = &mut self.clients[consumer.client];
        if is_settled {
            client.held -= 1;
        } else {
            // The message cannot be handed back, so the client tries again itself.
            consumer.buffer.push_front(job.held);
        }
        if let Some((_, latency)) = &mut client.governor {
            latency.add(now, now - job.started);
        }
        self.start_jobs(index);
        Ok(())
    }

    pub(super) fn on_pause_over(&mut self, client: usize) {
        if self.consult_governor(client) {
            self.consumers_of(client)
                .for_each(|consumer| self.start_jobs(consumer));
        }
    }

    /// How many messages all the clients hold.
    pub(super) fn held(&self) -> u64 {
        self.clients.iter().map(|client| client.held).sum()
    }

    fn start_jobs(&mut self, index: usize) {
        let (workers, now) = (self.scenario.clients.workers, self.agenda.now);
        let client = self.consumers[index].client;
        while let Some(&held) = self.consumers[index].buffer.front()
            && self.consumers[index].busy < workers
            && !self.clients[client].is_paused
            && self.consult_governor(client)
        {
            self.set_busy(index, self.consumers[index].busy + 1);
            let (consumer, record) = (&mut self.consumers[index], &mut self.records[held.message]);
            consumer.buffer.pop_front();
            self.results.repeated += u64::from(std::mem::replace(&mut record.is_worked_on, true));
            if !std::mem::replace(&mut record.was_started, true) {
                consumer.tally.add_wait(now - record.accepted);
                self.waits.push(now - record.accepted);
            }
            let job = Job {
                who: self.who(index),
                held,
                started: now,
            };
            self.work.start(job, &mut self.agenda);
        }
        let Consumer { buffer, busy, .. } = &self.consumers[index];
        let (buffered, idle) = (buffer.len(), workers - busy);
        let (link, port) = self.link(index);
        link.pull(buffered, idle, port);
    }

    /// Gives the client's governor the load, acts on its answer, and says whether work may start.
    fn consult_governor(&mut self, index: usize) -> bool {
        let client = &mut self.clients[index];
        let Some((governor, latency)) = &mut client.governor else {
            return true;
        };
        let now = Duration::from_nanos(self.agenda.now);
        let p99 = Duration::from_nanos(latency.p99(self.agenda.now));
        let window = governor.observe(now, Load::new(p99, self.work.pool_use()));
        let pause = governor.paused_until().map(|until| until - now);
        if std::mem::replace(&mut client.is_paused, pause.is_some()) != pause.is_some() {
            self.paused = if pause.is_some() {
                self.paused + 1
            } else {
                self.paused - 1
            };
            self.set_windows(index, window);
        }
        if let Some(pause) = pause {
            let who = self.who(self.consumers_of(index).start);
            self.agenda.after(
                pause.as_nanos().try_into().unwrap_or(Nanos::MAX),
                Event::PauseOver(who),
            );
        }
        pause.is_none()
    }

    fn set_windows(&mut self, client: usize, window: Window) {
        for consumer in self.consumers_of(client) {
            let (link, port) = self.link(consumer);
            link.set_window(window, port);
            self.review(consumer);
        }
    }
}
