//! What a sender's peer has granted, and how much of it the sender has used.
//!
//! Counters are kept as distances from their first values, so nothing here wraps.

use alloc::collections::BTreeMap;

use super::{Flow, Frame};

#[derive(Clone, Default)]
pub struct Granted {
    /// Counts frames.
    session: Counter,
    links: BTreeMap<u32, Link>,
}

#[derive(Clone, Default)]
struct Counter {
    first: u32,
    used: u32,
    limit: u32,
}

impl Counter {
    fn distance(&self, value: u32) -> u32 {
        value.wrapping_sub(self.first)
    }

    /// An absent value stands for the first (sections 2.5.6 and 2.6.7).
    fn grant(&mut self, from: Option<u32>, amount: u32) {
        self.limit = from.map_or(0, |v| self.distance(v)).saturating_add(amount);
    }

    fn no_further(&self, value: u32) -> u32 {
        self.first.wrapping_add(self.distance(value).min(self.used))
    }

    fn left(&self) -> u64 {
        self.limit.saturating_sub(self.used).into()
    }
}

#[derive(Clone, Default)]
struct Link {
    /// Counts messages, and credit that a drain gave up.
    credit: Counter,
    draining: bool,
    deliveries: u32,
    /// A scenario's messages on one link are all of one length.
    frames_each: u32,
    frames_to_come: u32,
    room: Room,
}

/// How many frames a link was allowed in the latest step.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub credit: u64,
    pub window: u64,
    /// Its delivery-count, if nothing in the step could move it.
    pub steady_count: Option<u32>,
}

impl Granted {
    pub fn begin(&mut self, first: u32, window: u32) {
        self.session.first = first;
        self.session.grant(None, window);
    }

    pub fn attach(&mut self, handle: u32, first: u32) {
        self.links.entry(handle).or_default().credit.first = first;
    }

    pub fn queue(&mut self, handle: u32, frames: u32) {
        self.links.entry(handle).or_default().frames_each = frames;
    }

    pub fn flow(&mut self, flow: Flow) {
        (self.session).grant(flow.next_incoming_id, flow.incoming_window);
        let link = flow.handle.and_then(|handle| self.links.get_mut(&handle));
        if let Some((link, credit)) = link.zip(flow.link_credit) {
            link.credit.grant(flow.delivery_count, credit);
            link.draining = flow.drain;
        }
    }

    /// `flow`, counting nothing as received that has not been sent.
    pub fn truthful(&self, mut flow: Flow) -> Flow {
        flow.next_incoming_id = flow.next_incoming_id.map(|id| self.session.no_further(id));
        if let Some(link) = flow.handle.and_then(|handle| self.links.get(&handle)) {
            flow.delivery_count = flow.delivery_count.map(|n| link.credit.no_further(n));
        }
        flow
    }

    pub fn deliveries(&self) -> u32 {
        let links = self.links.values();
        links.fold(0, |sum, link| sum.saturating_add(link.deliveries))
    }

    pub fn rooms(&self) -> impl Iterator<Item = (u32, Room)> {
        self.links.iter().map(|(handle, link)| (*handle, link.room))
    }

    /// Takes in one step's frames.
    pub fn add(&mut self, written: &[Frame]) {
        for link in self.links.values_mut() {
            let frames = link.credit.left().saturating_mul(link.frames_each.into());
            link.room = Room {
                credit: frames.saturating_add(link.frames_to_come.into()),
                window: self.session.left(),
                steady_count: (!link.draining)
                    .then_some(link.credit.first.wrapping_add(link.credit.used)),
            };
        }
        for frame in written {
            match *frame {
                Frame::Transfer { handle } => self.transfer(handle),
                Frame::Flow(flow) => self.drained(flow),
                Frame::Begin(_) => {}
            }
        }
    }

    fn transfer(&mut self, handle: u32) {
        self.session.used = self.session.used.saturating_add(1);
        for (_, other) in self.links.iter_mut().filter(|(other, _)| **other != handle) {
            other.room.window = other.room.window.saturating_sub(1);
        }
        let link = self.links.entry(handle).or_default();
        if link.frames_to_come == 0 {
            link.frames_to_come = link.frames_each;
            link.credit.used = link.credit.used.saturating_add(1);
            link.deliveries = link.deliveries.saturating_add(1);
        }
        link.frames_to_come = link.frames_to_come.saturating_sub(1);
        link.room.steady_count = None;
    }

    fn drained(&mut self, flow: Flow) {
        let link = flow.handle.and_then(|handle| self.links.get_mut(&handle));
        if let Some((link, count)) = link.filter(|link| link.draining).zip(flow.delivery_count) {
            link.credit.used = link.credit.used.max(link.credit.distance(count));
        }
    }
}
