//! Flow control in unbounded integers that count from 0, with limits where the wire has amounts.

use std::collections::BTreeMap;

use amqp10_flow::{Policy, Serial};

/// The serial number `steps` after `start`.
pub fn serial(start: u32, steps: u64) -> Serial {
    Serial::new(u32::try_from((u64::from(start) + steps) % (1 << 32)).unwrap())
}

/// A count, and the count at which sending must stop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meter {
    pub count: u64,
    pub limit: u64,
}

impl Meter {
    pub fn left(self) -> u32 {
        self.limit.saturating_sub(self.count).try_into().unwrap()
    }
}

/// The link of each unsettled delivery, by its number.
#[derive(Debug, Default)]
pub struct Held(pub BTreeMap<u64, usize>);

impl Held {
    pub fn on(&self, link: usize) -> u32 {
        self.0
            .values()
            .filter(|holder| **holder == link)
            .count()
            .try_into()
            .unwrap()
    }

    pub fn settle(&mut self, first: u64, last: u64) -> Vec<u64> {
        let settled = self
            .0
            .range(first..=last)
            .map(|(number, _)| *number)
            .collect();
        self.0.retain(|number, _| !(first..=last).contains(number));
        settled
    }
}

#[derive(Debug, Default)]
pub struct Sending {
    pub credit: Meter,
    pub backlog: u32,
    /// The number of the delivery under way.
    pub partial: Option<u64>,
    pub drain: bool,
}

#[derive(Debug, PartialEq)]
pub enum Drain {
    No,
    Wanted,
    Sent,
    /// It was sent, and no flow has taken it back yet.
    Abandoned,
}

#[derive(Debug)]
pub struct Receiving {
    pub credit: Meter,
    pub highest_limit: u64,
    pub policy: Policy,
    pub window: u32,
    pub paused: bool,
    pub drain: Drain,
}

impl Receiving {
    pub fn new(policy: Policy, window: u32) -> Self {
        Self {
            credit: Meter::default(),
            highest_limit: 0,
            policy,
            window,
            paused: false,
            drain: Drain::No,
        }
    }

    pub fn refills(&self) -> bool {
        matches!(self.policy, Policy::OnArrival | Policy::OnSettlement)
    }

    /// The most credit that the policy allows.
    pub fn room(&self, held: u32) -> u32 {
        match self.policy {
            _ if self.paused => 0,
            Policy::OnSettlement => self.window.saturating_sub(held),
            _ => self.window,
        }
    }

    pub fn granted(&mut self, credit: u32, drain: bool) {
        self.credit.limit = self.credit.count + u64::from(credit);
        self.highest_limit = self.highest_limit.max(self.credit.limit);
        self.drain = if drain && credit > 0 {
            Drain::Sent
        } else {
            Drain::No
        };
    }

    pub fn count_to(&mut self, count: u64) {
        self.credit.count = count;
        if self.drain != Drain::Wanted && self.credit.left() == 0 {
            self.drain = Drain::No;
        }
    }
}
