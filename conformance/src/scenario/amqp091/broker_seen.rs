//! What a broker's client has seen, and what the specification then demands of the broker.
//!
//! Where brokers read the specification differently, the widest reading is taken.

use alloc::{collections::BTreeMap, vec::Vec};

use super::Method;
use crate::scenario::Stop;
use crate::scenario::script::{Claim, Fact, closed};
use crate::scenario::value::count;

const COUNT: &str = "basic.qos prefetch-count";

pub const DELIVERIES: Fact<Seen> = Fact::new("deliveries", |seen, of| seen.deliveries(of).into());

#[derive(Clone, Default)]
pub struct Seen {
    /// The broker follows the specification, whose limit covers all of the channel's consumers.
    pub shares_the_limit: bool,
    pub paused: bool,
    pub in_transaction: bool,
    /// At least this many messages have yet to be delivered.
    pub waiting: u32,
    /// The latest prefetch-count without `global`. `None` is unlimited.
    limit: Option<u64>,
    consumers: BTreeMap<u32, Consumer>,
    /// The consumer of each outstanding tag.
    outstanding: BTreeMap<u64, u32>,
    last_tag: u64,
    /// The client has settled a tag that was not outstanding.
    stray: bool,
    /// The consumer of each of this step's deliveries.
    this_step: Vec<u32>,
}

#[derive(Clone)]
struct Consumer {
    no_ack: bool,
    cancelled: bool,
    /// The widest limit since it started.
    limit: Option<u64>,
}

impl Seen {
    pub fn add(&mut self, written: Result<Vec<Method>, Stop>) -> Result<(), Stop> {
        self.this_step.clear();
        for method in written? {
            if let Method::Deliver { consumer } = method {
                let consumer = u32::from(consumer);
                self.this_step.push(consumer);
                self.last_tag = self.last_tag.saturating_add(1);
                self.waiting = self.waiting.saturating_sub(1);
                if !self.consumers.get(&consumer).is_some_and(|c| c.no_ack) {
                    self.outstanding.insert(self.last_tag, consumer);
                }
            }
        }
        Ok(())
    }

    pub fn qos(&mut self, count: u16, global: bool) {
        if !global {
            self.limit = (count > 0).then_some(count.into());
            for consumer in self.consumers.values_mut() {
                consumer.limit = consumer.limit.zip(self.limit).map(|(a, b)| a.max(b));
            }
        }
    }

    pub fn consume(&mut self, consumer: u16, no_ack: bool) {
        let state = Consumer {
            no_ack,
            cancelled: false,
            limit: self.limit,
        };
        self.consumers.insert(consumer.into(), state);
    }

    pub fn cancel(&mut self, consumer: u16) {
        if let Some(consumer) = self.consumers.get_mut(&consumer.into()) {
            consumer.cancelled = true;
        }
    }

    pub const fn has_sent(&self, tag: u64) -> bool {
        tag <= self.last_tag
    }

    pub fn settle(&mut self, tag: u64, multiple: bool) {
        self.stray = tag != 0 && self.outstanding.remove(&tag).is_none();
        if multiple {
            self.outstanding.retain(|&other, _| tag != 0 && other > tag);
        }
    }

    fn deliveries(&self, consumer: u32) -> u64 {
        count(self.this_step.iter().filter(|c| **c == consumer))
    }

    pub fn demands(&self) -> Vec<(Claim<Self>, &'static str)> {
        let mut rules = Vec::new();
        // In a transaction the error may wait for the commit.
        if self.stray && !self.in_transaction {
            rules.push((closed(true), "basic.ack"));
        }
        for (&id, consumer) in &self.consumers {
            let deliveries = DELIVERIES.of(id);
            let counted = |other: &&u32| self.shares_the_limit || **other == id;
            let held = count(self.outstanding.values().filter(counted));
            let before = held.saturating_sub(self.deliveries(id));
            let limit = if self.shares_the_limit {
                self.limit
            } else {
                consumer.limit
            };
            if consumer.cancelled {
                rules.push((deliveries.equals(0), "basic.cancel"));
            } else if self.paused {
                rules.push((deliveries.equals(0), "channel.flow"));
            } else if !consumer.no_ack {
                let room = limit.map(|limit| limit.saturating_sub(before));
                rules.extend(room.map(|room| (deliveries.at_most(room), COUNT)));
                // With nothing outstanding no ack is coming, so to wait is to stall for good.
                let alone = self.consumers.len() == 1 && !self.in_transaction;
                if alone && held == 0 && self.waiting > 0 {
                    rules.push((deliveries.at_least(1), COUNT));
                }
            }
        }
        rules
    }
}
