//! The broker: it queues messages, and deals them out in turn to the consumers that have room.

use anyhow::Result;
use flow_conformance::Window;
use flow_conformance::window::Outcome;

use super::agenda::{Event, Message};
use super::cpu::Task;
use super::world::{Engine, Record};
use crate::simulate::report::Gate;
use crate::simulate::value::nanos;

impl Engine<'_> {
    pub(super) fn on_offer(&mut self) -> Result<()> {
        self.results.offered += 1;
        if self.results.offered < self.messages {
            let due = nanos(self.gap * (self.results.offered - self.scenario.queue.backlog) as f64);
            self.agenda
                .after(due.saturating_sub(self.agenda.now), Event::Offer);
        }
        let lane = if self.cpu.is_none() { self.accept() } else { 0 };
        self.dispatch(lane)
    }

    /// Queues the next message, and gives its lane.
    pub(super) fn accept(&mut self) -> usize {
        let message = self.records.len();
        self.records.push(Record {
            accepted: self.agenda.now,
            ..Record::default()
        });
        let lane = self.lane_of(message);
        self.lanes[lane]
            .messages_mut(self.agenda.now)
            .push_back(message);
        self.count_queued();
        lane
    }

    /// Takes in a frame from a consumer.
    pub(super) fn at_broker(&mut self, consumer: usize) -> Result<()> {
        let mut settled = std::mem::take(&mut self.settled);
        let (link, port) = self.link(consumer);
        link.reach_broker(&mut settled, port)?;
        let client = self.consumers[consumer].client;
        for (message, outcome) in settled.drain(..) {
            self.clients[client].unsettled -= 1;
            if let Some(channel) = &mut self.clients[client].channel {
                channel.settle(message)?;
            }
            match outcome {
                Outcome::Released => self.requeue(message),
                _ => self.end(message, consumer, outcome),
            }
        }
        self.settled = settled;
        if self.clients[client].channel.is_none() && self.scenario.broker.egress_buffer.is_none() {
            self.review(consumer);
            return self.dispatch(consumer % self.lanes.len());
        }
        // Room under a shared limit goes to the client's consumers in turn.
        let (all, next) = (
            self.consumers_of(client),
            self.clients[client].last_served + 1,
        );
        let in_turn = (next.max(all.start)..all.end).chain(all.start..next.min(all.end));
        in_turn.clone().for_each(|consumer| self.review(consumer));
        in_turn
            .into_iter()
            .try_for_each(|consumer| self.dispatch(consumer % self.lanes.len()))
    }

    /// Takes back what a crashed consumer had not settled. That uses up an attempt of each.
    pub(super) fn take_back(&mut self, consumer: usize) {
        for message in self.consumers[consumer].link.disconnect().into_iter().rev() {
            if self.use_attempt(message) {
                self.requeue(message);
            } else {
                self.end(message, consumer, Outcome::Rejected);
            }
        }
        self.consumers[consumer].has_opened = false;
        self.review(consumer);
    }

    /// Counts a failed attempt, and says whether the message has another.
    pub(super) fn use_attempt(&mut self, message: Message) -> bool {
        let failures = &mut self.records[message].failures;
        *failures = failures.saturating_add(1);
        self.scenario
            .queue
            .attempts
            .is_none_or(|attempts| *failures < attempts)
    }

    /// Notes what now keeps a consumer from its messages, or puts it in line for them.
    pub(super) fn review(&mut self, index: usize) {
        let gate = self.gate(index);
        self.account_for_time(index);
        let (lane, consumer) = (index % self.lanes.len(), &mut self.consumers[index]);
        // A window is not to blame for the handshake, unless it never opens.
        consumer.has_opened |= gate != Some(Gate::Window);
        consumer.shut = gate.filter(|_| consumer.has_opened || self.window == Window::Stopped);
        if !self.clients[consumer.client].is_up {
            consumer.shut = None;
        } else if gate.is_none() && !std::mem::replace(&mut consumer.is_ready, true) {
            self.lanes[lane].ready.push_back(index);
        }
    }

    pub(super) fn dispatch(&mut self, lane: usize) -> Result<()> {
        if self.cpu.is_some() {
            return self.use_cpu();
        }
        while let Some(consumer) = self.next_in_turn(lane) {
            self.deliver(lane, consumer)?;
        }
        Ok(())
    }

    fn use_cpu(&mut self) -> Result<()> {
        if self.cpu.as_ref().is_some_and(|cpu| cpu.is_busy) {
            return Ok(());
        }
        let (broker, now) = (&self.scenario.broker, self.agenda.now);
        let next = self.next_in_turn(0);
        let offered = self.results.offered > self.records.len() as u64;
        let consumers = next.map_or(0, |_| self.lanes[0].ready.len());
        let task = self
            .cpu
            .as_mut()
            .and_then(|cpu| cpu.start(broker, now, offered, consumers));
        match (task, next) {
            (Some(Task::Deliver), Some(consumer)) => self.deliver(0, consumer)?,
            (Some(_), _) => _ = self.accept(),
            (None, _) => return Ok(()),
        }
        self.agenda.after(broker.cpu.unwrap_or(0), Event::CpuFree);
        Ok(())
    }

    /// The consumer at the head of the line, if the lane has a message for it.
    fn next_in_turn(&mut self, lane: usize) -> Option<usize> {
        self.lanes[lane].messages.front()?;
        loop {
            let consumer = *self.lanes[lane].ready.front()?;
            if self.gate(consumer).is_none() {
                return Some(consumer);
            }
            self.leave_line(lane, consumer);
        }
    }

    fn leave_line(&mut self, lane: usize, consumer: usize) {
        self.lanes[lane].ready.pop_front();
        self.consumers[consumer].is_ready = false;
        self.review(consumer);
    }

    fn deliver(&mut self, lane: usize, index: usize) -> Result<()> {
        let Some(message) = self.lanes[lane].messages_mut(self.agenda.now).pop_front() else {
            return Ok(());
        };
        self.queued -= 1;
        let consumer = &mut self.consumers[index];
        consumer.tally.redeliveries += u64::from(self.records[message].failures > 0);
        let client = &mut self.clients[consumer.client];
        client.unsettled += 1;
        client.last_served = index;
        if let Some(channel) = &mut client.channel {
            channel.deliver(index % self.scenario.clients.consumers, message)?;
        }
        let (link, port) = self.link(index);
        link.deliver(message, port)?;
        self.leave_line(lane, index);
        Ok(())
    }

    /// The first limit in the series that is shut.
    fn gate(&self, index: usize) -> Option<Gate> {
        let (scenario, consumer) = (self.scenario, &self.consumers[index]);
        let client = &self.clients[consumer.client];
        let seat = || index % scenario.clients.consumers;
        if !consumer.link.is_open() {
            Some(if client.is_paused {
                Gate::Governor
            } else {
                Gate::Window
            })
        } else if client
            .channel
            .as_ref()
            .is_some_and(|channel| !channel.is_open(seat()))
        {
            Some(Gate::ChannelLimit)
        } else if scenario.broker.egress_buffer == Some(client.unsettled) {
            Some(Gate::EgressBuffer)
        } else {
            None
        }
    }

    fn lane_of(&self, message: Message) -> usize {
        self.partitions
            .map_or(0, |partitions| message % partitions % self.lanes.len())
    }

    fn requeue(&mut self, message: Message) {
        let lane = self.lane_of(message);
        self.lanes[lane]
            .messages_mut(self.agenda.now)
            .push_front(message);
        self.count_queued();
    }

    fn count_queued(&mut self) {
        self.queued += 1;
        self.results.peak_queued = self.results.peak_queued.max(self.queued);
    }

    fn end(&mut self, message: Message, consumer: usize, outcome: Outcome) {
        let (record, tally) = (
            &mut self.records[message],
            &mut self.consumers[consumer].tally,
        );
        record.has_ended = true;
        tally.peak_lag = tally.peak_lag.max(self.agenda.now - record.accepted);
        if outcome == Outcome::Accepted {
            tally.completed += 1;
            self.completed += 1;
        } else {
            self.results.dead_lettered += 1;
        }
    }
}
