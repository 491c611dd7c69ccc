//! When each of a lane's unacknowledged deliveries came. The machines have no clock to note it.

use alloc::{collections::BTreeMap, vec::Vec};

use super::{
    activity::{Backlog, Unacked},
    options::Stamp,
};

const EXAMPLES: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub delivery: Unacked,
    /// It had been handed back before.
    pub repeat: bool,
    awaits_sender: bool,
}

/// Ids may wrap or be reused, so each delivery also gets a place: its number in order of arrival.
#[derive(Clone, Debug, Default)]
pub(super) struct Held {
    entries: BTreeMap<u64, Entry>,
    places: BTreeMap<u64, u64>,
    arrivals: u64,
    /// The latest place whose delivery has been acknowledged.
    reached: u64,
}

impl Held {
    pub fn len(&self) -> u32 {
        self.entries.len().try_into().unwrap_or(u32::MAX)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn oldest(&self) -> Option<u64> {
        Some(self.entries.first_key_value()?.1.delivery.id)
    }

    /// A delivery that is sent again while it is held keeps its place and its time.
    pub fn insert(&mut self, id: u64, at: Stamp, repeat: bool) {
        self.places.entry(id).or_insert_with(|| {
            self.arrivals = self.arrivals.saturating_add(1);
            let entry = Entry {
                delivery: Unacked { id, at },
                repeat,
                awaits_sender: false,
            };
            self.entries.insert(self.arrivals, entry);
            self.arrivals
        });
    }

    /// False if the delivery is not held, or stood so already.
    pub fn set_awaits_sender(&mut self, id: u64, awaits: bool) -> bool {
        let entry = (self.places.get(&id)).and_then(|place| self.entries.get_mut(place));
        entry.is_some_and(|entry| core::mem::replace(&mut entry.awaits_sender, awaits) != awaits)
    }

    pub fn remove(&mut self, id: u64, acknowledged: bool) -> Option<Entry> {
        let place = self.places.remove(&id)?;
        if acknowledged {
            self.reached = self.reached.max(place);
        }
        self.entries.remove(&place)
    }

    pub fn backlog(&self) -> Option<Backlog> {
        let (&first, oldest) = self.entries.first_key_value()?;
        let count = |entries: usize| u64::try_from(entries).unwrap_or(u64::MAX);
        let passed = || self.entries.range(..self.reached).map(|(_, entry)| entry);
        let skipped = || passed().filter(|entry| !entry.awaits_sender);
        let since_oldest = self.arrivals.saturating_sub(first).saturating_add(1);
        Some(Backlog {
            count: self.len().into(),
            awaiting_sender: count(self.entries.values().filter(|e| e.awaits_sender).count()),
            oldest: oldest.delivery,
            overtaken_by: since_oldest.saturating_sub(self.len().into()),
            skipped: count(skipped().count()),
            first_skipped: Vec::from_iter(skipped().take(EXAMPLES).map(|entry| entry.delivery)),
        })
    }
}
