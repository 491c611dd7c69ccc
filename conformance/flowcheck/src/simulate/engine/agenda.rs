//! Virtual time: what is to happen, in order.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use flow_conformance::window::DeliveryId;

use crate::simulate::value::Nanos;

/// A message's place in the order of publishing, from 0.
pub type Message = usize;

/// A message at the client.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub message: Message,
    pub id: DeliveryId,
}

/// A consumer in one life of its client. What was meant for an earlier life is dropped.
#[derive(Clone, Copy, Debug)]
pub struct Who {
    pub consumer: usize,
    pub life: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub who: Who,
    pub held: Held,
    pub started: Nanos,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A publisher has another message.
    Offer,
    /// A CPU-bound queue has finished a task.
    CpuFree,
    Join {
        client: usize,
    },
    Crash {
        client: usize,
    },
    /// The governor of this consumer's client is to look again.
    PauseOver(Who),
    /// The oldest frame on its way to the client arrives.
    AtClient(Who),
    /// The oldest frame on its way to the broker arrives.
    AtBroker(Who),
    /// A request may be due its answer.
    Deadline(Who),
    Done(Job),
}

/// Events at the same time happen in the order in which they were planned.
struct Entry {
    due: (Nanos, u64),
    event: Event,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        self.due.cmp(&other.due)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.due == other.due
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub struct Agenda {
    pub now: Nanos,
    one_way: Nanos,
    planned: u64,
    timers: BinaryHeap<Reverse<Entry>>,
    /// Every frame takes equally long, so these are in order without a heap.
    frames: VecDeque<Entry>,
}

impl Agenda {
    pub fn new(round_trip: Nanos) -> Self {
        Self {
            one_way: round_trip.div_ceil(2),
            ..Self::default()
        }
    }

    pub fn after(&mut self, delay: Nanos, event: Event) {
        let entry = self.entry(delay, event);
        self.timers.push(Reverse(entry));
    }

    /// Plans the arrival of a frame that leaves now.
    pub fn on_arrival(&mut self, event: Event) {
        let entry = self.entry(self.one_way, event);
        self.frames.push_back(entry);
    }

    /// Takes the next event, with its time. The caller moves `now`.
    pub fn pop(&mut self) -> Option<(Nanos, Event)> {
        let entry = match (self.frames.front(), self.timers.peek()) {
            (Some(frame), Some(Reverse(timer))) if frame < timer => self.frames.pop_front()?,
            (_, None) => self.frames.pop_front()?,
            _ => self.timers.pop()?.0,
        };
        Some((entry.due.0, entry.event))
    }

    fn entry(&mut self, delay: Nanos, event: Event) -> Entry {
        self.planned += 1;
        Entry {
            due: (self.now.saturating_add(delay), self.planned),
            event,
        }
    }
}
