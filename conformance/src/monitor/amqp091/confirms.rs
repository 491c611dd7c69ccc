//! A channel's publishes in confirm mode.

use alloc::{collections::BTreeSet, format};

use amqp091_qos::DeliveryTag;

use crate::monitor::{journal::Journal, meter::Meter, options::Side, recorder::Fate};

#[derive(Clone, Debug)]
pub(super) struct Confirms {
    pub meter: Meter,
    unconfirmed: BTreeSet<u64>,
}

impl Confirms {
    pub fn new(channel: u16, journal: &mut Journal) -> Self {
        let name = format!("publishes on channel {channel}");
        Self {
            meter: Meter::new(name, Side::Client, journal),
            unconfirmed: BTreeSet::new(),
        }
    }

    /// Publishes are numbered from 1, from `confirm.select` on.
    pub fn publish(&mut self, journal: &mut Journal) {
        self.meter.count_delivery(journal);
        let number = self.meter.lane.totals.deliveries;
        self.unconfirmed.insert(number);
        self.meter.hold(number, Some(false), journal);
        self.meter.gauge_held(journal);
    }

    pub fn confirm(
        &mut self,
        tag: Option<DeliveryTag>,
        multiple: bool,
        fate: Fate,
        journal: &mut Journal,
    ) {
        let last = tag.map_or(u64::MAX, DeliveryTag::to_wire);
        let first = if multiple { 0 } else { last };
        while let Some(&number) = self.unconfirmed.range(first..=last).next() {
            self.unconfirmed.remove(&number);
            self.meter.settle(number, fate, journal);
        }
        self.meter.gauge_held(journal);
    }
}
