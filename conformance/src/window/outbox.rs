//! Messages on their way to one sender: those that wait, those in flight, and those set aside.

use core::hash::{Hash, Hasher};

use super::traits::DeliveryId;
use crate::storage::{Entry, Storage};
use crate::table::{Slot, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Parked,
    InFlight,
    Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Item<T> {
    /// What its owner calls it.
    pub name: u64,
    pub value: T,
    pub stage: Stage,
    /// Its id when it was last sent, unless the peer has answered since.
    pub id: Option<DeliveryId>,
}

/// An [`Item`] as it is stored, with nothing twice. The table's key is its id while it is in flight,
/// and otherwise its name. `other` is the one that is not the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Stored<T> {
    other: u64,
    value: T,
    stage: Stage,
    has_id: bool,
}

impl<T: Copy> Stored<T> {
    fn item(&self, key: u64) -> Item<T> {
        let (name, id) = match self.stage {
            Stage::InFlight => (self.other, key),
            Stage::Parked | Stage::Waiting => (key, self.other),
        };
        Item {
            name,
            value: self.value,
            stage: self.stage,
            id: self.has_id.then_some(DeliveryId(id)),
        }
    }
}

/// One queue that holds the stages in their declared order, so that sending a message only moves a
/// cursor, and a lost connection only moves it back. A message in flight is found by its id, and
/// any other by its name.
#[derive(Clone, Debug)]
pub struct Outbox<T: Entry, S: Storage> {
    items: Table<Stored<T>, S>,
    next_waiting: Option<Slot>,
    in_flight: usize,
    parked: usize,
}

impl<T: Entry, S: Storage> Outbox<T, S> {
    pub const NEW: Self = Self {
        items: Table::NEW,
        next_waiting: None,
        in_flight: 0,
        parked: 0,
    };

    pub fn total(&self) -> usize {
        self.items.count()
    }

    pub fn count(&self, stage: Stage) -> usize {
        match stage {
            Stage::Parked => self.parked,
            Stage::InFlight => self.in_flight,
            Stage::Waiting => {
                (self.total().saturating_sub(self.parked)).saturating_sub(self.in_flight)
            }
        }
    }

    pub fn next_waiting(&self) -> Option<Item<T>> {
        self.item(self.next_waiting?)
    }

    pub fn parked(&self) -> impl Iterator<Item = Item<T>> {
        self.items
            .entries()
            .take(self.parked)
            .map(|(key, stored)| stored.item(key))
    }

    pub fn in_flight(&self, id: DeliveryId) -> Option<Item<T>> {
        self.item(self.find_in_flight(id)?)
    }

    /// A message that waits or is parked.
    pub fn unsent(&self, name: u64) -> Option<Item<T>> {
        self.item(self.find_unsent(name)?)
    }

    /// Puts a message last among those that wait. False if there is no room.
    #[must_use]
    pub fn add(&mut self, name: u64, value: T) -> bool {
        let slot = self.push(name, value, Stage::Waiting);
        self.next_waiting = self.next_waiting.or(slot);
        slot.is_some()
    }

    /// Puts a message first among those that are parked. False if there is no room.
    #[must_use]
    pub fn park(&mut self, name: u64, value: T) -> bool {
        let slot = self.push(name, value, Stage::Parked);
        if let Some(slot) = slot {
            self.items.move_to_front(slot);
            self.parked = self.parked.saturating_add(1);
        }
        slot.is_some()
    }

    /// The next waiting message was sent.
    pub fn sent(&mut self, id: DeliveryId) {
        let Some(slot) = self.next_waiting else {
            return;
        };
        self.set_stage(slot, Stage::InFlight, id);
        self.next_waiting = self.items.after(slot);
        self.in_flight = self.in_flight.saturating_add(1);
    }

    pub fn take_next_waiting(&mut self) -> Option<Item<T>> {
        self.take(self.next_waiting?)
    }

    pub fn take_in_flight(&mut self, id: DeliveryId) -> Option<Item<T>> {
        self.take(self.find_in_flight(id)?)
    }

    pub fn take_unsent(&mut self, name: u64) -> Option<Item<T>> {
        self.take(self.find_unsent(name)?)
    }

    /// Everything in flight waits again, in its original order.
    pub fn recall(&mut self) {
        let mut next = self.items.first();
        while let Some(slot) = next.filter(|_| self.in_flight > 0) {
            next = self.items.after(slot);
            if let Some(Item {
                stage: Stage::InFlight,
                id: Some(id),
                ..
            }) = self.item(slot)
            {
                self.set_stage(slot, Stage::Waiting, id);
                self.in_flight = self.in_flight.saturating_sub(1);
            }
        }
        self.next_waiting =
            (0..self.parked).fold(self.items.first(), |slot, _| self.items.after(slot?));
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Item<T>) -> bool) {
        let mut next = self.items.first();
        while let Some(slot) = next {
            next = self.items.after(slot);
            if self.item(slot).is_some_and(|item| !keep(&item)) {
                self.take(slot);
            }
        }
    }

    fn item(&self, slot: Slot) -> Option<Item<T>> {
        self.items.entry(slot).map(|(key, stored)| stored.item(key))
    }

    /// Moves a message into flight or out of it.
    fn set_stage(&mut self, slot: Slot, stage: Stage, id: DeliveryId) {
        let Some(Item { name, .. }) = self.item(slot) else {
            return;
        };
        let (key, other) = if stage == Stage::InFlight {
            (id.0, name)
        } else {
            (name, id.0)
        };
        if let Some(stored) = self.items.get_mut(slot) {
            (stored.other, stored.stage, stored.has_id) = (other, stage, true);
        }
        self.items.rekey(slot, key);
    }

    fn find_in_flight(&self, id: DeliveryId) -> Option<Slot> {
        self.items.find(id.0, |item| item.stage == Stage::InFlight)
    }

    fn find_unsent(&self, name: u64) -> Option<Slot> {
        self.items.find(name, |item| item.stage != Stage::InFlight)
    }

    fn push(&mut self, name: u64, value: T, stage: Stage) -> Option<Slot> {
        self.items.push(
            name,
            Stored {
                other: 0,
                value,
                stage,
                has_id: false,
            },
        )
    }

    fn take(&mut self, slot: Slot) -> Option<Item<T>> {
        if self.next_waiting == Some(slot) {
            self.next_waiting = self.items.after(slot);
        }
        // Copying it after the removal would wait for the writes to its neighbours, which may be slow.
        let item = self.item(slot)?;
        self.items.remove(slot);
        match item.stage {
            Stage::Parked => self.parked = self.parked.saturating_sub(1),
            Stage::InFlight => self.in_flight = self.in_flight.saturating_sub(1),
            Stage::Waiting => {}
        }
        Some(item)
    }
}

// The cursor and the counts follow from the items.
impl<T: Entry, S: Storage> PartialEq for Outbox<T, S> {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl<T: Entry, S: Storage> Eq for Outbox<T, S> {}

impl<T: Entry, S: Storage> Hash for Outbox<T, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.items.hash(state);
    }
}
