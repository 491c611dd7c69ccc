//! The identifiers in use, in order, at constant amortised cost.
//!
//! The slots form one ring: the entries from oldest to newest, then the vacant slots. So when
//! acknowledgements come in order, no link of the ring changes. A vacant slot keeps an identifier
//! that no other slot has, which gives a free one without a search even when nearly all are in use.

mod index;
mod slot;
#[cfg(test)]
mod tests;

use core::{fmt, iter};

use slot::{Link, NIL, Slot};
pub(crate) use slot::{Queue, State};

use crate::{
    PacketId, Storage,
    storage::{self, Slots},
};

/// An identifier in use, as it was when it was looked up.
#[derive(Clone, Copy)]
pub(crate) struct Entry<T> {
    at: Link,
    pub id: PacketId,
    pub state: T,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Table<T: State, S: Storage> {
    slots: S::Slots<Slot<T>>,
    /// The slots in the ring. It doubles as needed, so a large table in light use stays in cache.
    ring_len: u16,
    /// The number of buckets, less one.
    mask: u16,
    len: u16,
    /// The oldest entry, or `end` if there is none.
    head: Link,
    /// The slot after the newest entry.
    end: Link,
    first_publish: Link,
    first_release: Link,
}

impl<T: State, S: Storage> Table<T, S> {
    pub const NEW: Self = Self {
        slots: Slots::NEW,
        ring_len: 0,
        mask: 0,
        len: 0,
        head: 0,
        end: 0,
        first_publish: NIL,
        first_release: NIL,
    };

    const CAPACITY: u16 = storage::slots::<S>();

    #[inline]
    pub const fn len(&self) -> u16 {
        self.len
    }

    #[inline]
    pub const fn is_full(&self) -> bool {
        self.len == Self::CAPACITY
    }

    #[inline]
    pub fn get(&self, id: PacketId) -> Option<Entry<T>> {
        let (_, at) = index::locate(self.slots.as_ref(), self.mask, id.to_wire());
        Some(Entry {
            at,
            id,
            state: self.slot(at)?.state?,
        })
    }

    #[inline]
    pub fn first(&self, queue: Queue) -> Option<Entry<T>> {
        self.entry(match queue {
            Queue::Publish => self.first_publish,
            Queue::Release => self.first_release,
        })
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Entry<T>> {
        // `take` would do, but its subtraction links a panic where overflow checks are on.
        let places = (0..self.len).zip(self.ring_from(self.head));
        places.filter_map(|(_, at)| self.entry(at))
    }

    /// Some identifiers that are not in use, one for each vacant slot of the ring.
    pub fn free_ids(&self) -> impl Iterator<Item = PacketId> {
        let vacant = (self.len..self.ring_len).zip(self.ring_from(self.end));
        vacant.filter_map(|(_, at)| PacketId::from_wire(self.slot(at)?.id))
    }

    /// Adds `id` as the newest entry.
    #[inline]
    pub fn push(&mut self, id: PacketId, state: T) -> Result<(), PushError<T>> {
        // With consecutive identifiers, the next vacant slot is the one that `id` belongs in.
        let stays_roomy = self.len < self.ring_len.saturating_sub(1);
        if stays_roomy && index::rename(self.slots.as_mut(), self.mask, self.end, id.to_wire()) {
            self.occupy(self.end, state);
            return Ok(());
        }
        self.push_anywhere(id, state)
    }

    fn push_anywhere(&mut self, id: PacketId, state: T) -> Result<(), PushError<T>> {
        if self.len == self.ring_len {
            self.grow();
        }
        let (_, mut at) = index::locate(self.slots.as_ref(), self.mask, id.to_wire());
        if let Some(entry) = self.entry(at) {
            return Err(PushError::InUse(entry));
        }
        if self.len == self.ring_len {
            return Err(PushError::Full);
        }
        if at == NIL {
            at = self.end;
            let old_id = self.slot(at).map_or(0, |slot| slot.id);
            index::remove(self.slots.as_mut(), self.mask, old_id);
            index::insert(self.slots.as_mut(), self.mask, at, id.to_wire());
        }
        self.occupy(at, state);
        // Growing now keeps a vacant slot, and so a free identifier, at hand.
        if self.len == self.ring_len {
            self.grow();
        }
        Ok(())
    }

    #[inline]
    pub fn remove(&mut self, entry: Entry<T>) {
        self.leave_queue(entry);
        self.set_state(entry.at, None);
        if entry.at == self.head {
            self.head = self.next(entry.at);
        } else {
            self.move_before(entry.at, self.head);
            if self.len == self.ring_len {
                self.end = entry.at;
            }
        }
        self.len = self.len.saturating_sub(1);
    }

    /// Changes an entry where it stands. It may stay in its queue or leave it, but not join one.
    #[inline]
    pub fn update(&mut self, entry: Entry<T>, state: T) {
        if state.queue() != entry.state.queue() {
            self.leave_queue(entry);
        }
        self.set_state(entry.at, Some(state));
    }

    /// Changes an entry and makes it the newest.
    pub fn requeue(&mut self, entry: Entry<T>, state: T) {
        self.remove(entry);
        self.occupy(entry.at, state);
    }

    /// Changes every entry, or removes it for `None`. The order is kept.
    pub fn retain(&mut self, mut change: impl FnMut(PacketId, T) -> Option<T>) {
        (self.first_publish, self.first_release) = (NIL, NIL);
        for _ in 0..self.len {
            let Some(entry) = self.entry(self.head) else {
                return;
            };
            match change(entry.id, entry.state) {
                Some(state) => self.requeue(entry, state),
                None => self.remove(entry),
            }
        }
    }

    /// Makes a vacant slot the newest entry.
    #[inline]
    fn occupy(&mut self, at: Link, state: T) {
        if at == self.end {
            self.end = self.next(at);
        } else {
            self.move_before(at, self.end);
        }
        if self.len == 0 {
            self.head = at;
        }
        self.len = self.len.saturating_add(1);
        self.set_state(at, Some(state));
        if let Some(first) = state
            .queue()
            .map(|queue| self.first_mut(queue))
            .filter(|first| **first == NIL)
        {
            *first = at;
        }
    }

    /// Entries join a queue only as the newest, so its start passes each entry once.
    #[inline]
    fn leave_queue(&mut self, entry: Entry<T>) {
        let Some(queue) = entry.state.queue() else {
            return;
        };
        if *self.first_mut(queue) == entry.at {
            let waits =
                |&at: &Link| self.slot(at).and_then(|slot| slot.state?.queue()) == Some(queue);
            let next = self
                .ring_from(self.next(entry.at))
                .take_while(|&at| at != self.end)
                .find(waits);
            *self.first_mut(queue) = next.unwrap_or(NIL);
        }
    }

    /// Doubles a ring that has no vacant slot, if the storage allows.
    #[inline]
    fn grow(&mut self) {
        if self.ring_len < Self::CAPACITY {
            self.grow_to(self.ring_len.saturating_mul(2).max(8).min(Self::CAPACITY));
        }
    }

    #[cold]
    fn grow_to(&mut self, ring_len: u16) {
        if !self.slots.grow_to(ring_len.into()) {
            return;
        }
        let old_len = core::mem::replace(&mut self.ring_len, ring_len);
        self.mask = ring_len
            .checked_next_power_of_two()
            .map_or(u16::MAX, |buckets| buckets.saturating_sub(1));
        self.slots
            .as_mut()
            .iter_mut()
            .take(old_len.into())
            .for_each(|slot| slot.links = [NIL; 4]);
        for at in 0..old_len {
            let id = self.slot(at).map_or(0, |slot| slot.id);
            index::insert(self.slots.as_mut(), self.mask, at, id);
        }
        let mut ids = 1..=u16::MAX;
        for at in old_len..ring_len {
            let unused = ids.find(|&id| index::locate(self.slots.as_ref(), self.mask, id).1 == NIL);
            index::insert(self.slots.as_mut(), self.mask, at, unused.unwrap_or(0));
            self.insert_before(at, self.head);
        }
        self.end = old_len;
    }

    fn move_before(&mut self, at: Link, other: Link) {
        self.join(self.previous(at), self.next(at));
        self.insert_before(at, other);
    }

    fn insert_before(&mut self, at: Link, other: Link) {
        self.join(self.previous(other), at);
        self.join(at, other);
    }

    fn join(&mut self, previous: Link, next: Link) {
        if let Some(slot) = self.slot_mut(previous) {
            slot.next = next;
        }
        if let Some(slot) = self.slot_mut(next) {
            slot.previous = previous;
        }
    }

    #[inline]
    fn ring_from(&self, at: Link) -> impl Iterator<Item = Link> {
        iter::successors(Some(at), |&at| Some(self.next(at)))
    }

    #[inline]
    const fn first_mut(&mut self, queue: Queue) -> &mut Link {
        match queue {
            Queue::Publish => &mut self.first_publish,
            Queue::Release => &mut self.first_release,
        }
    }

    #[inline]
    fn entry(&self, at: Link) -> Option<Entry<T>> {
        let slot = self.slot(at)?;
        Some(Entry {
            at,
            id: PacketId::from_wire(slot.id)?,
            state: slot.state?,
        })
    }

    #[inline]
    fn set_state(&mut self, at: Link, state: Option<T>) {
        if let Some(slot) = self.slot_mut(at) {
            slot.state = state;
        }
    }

    #[inline]
    fn next(&self, at: Link) -> Link {
        self.slot(at).map_or(NIL, |slot| slot.next)
    }

    fn previous(&self, at: Link) -> Link {
        self.slot(at).map_or(NIL, |slot| slot.previous)
    }

    /// A slot at `NIL`, in storage that large, is never in the ring and stays vacant.
    #[inline]
    fn slot(&self, at: Link) -> Option<&Slot<T>> {
        self.slots.as_ref().get(usize::from(at))
    }

    #[inline]
    fn slot_mut(&mut self, at: Link) -> Option<&mut Slot<T>> {
        self.slots.as_mut().get_mut(usize::from(at))
    }
}

pub(crate) enum PushError<T> {
    InUse(Entry<T>),
    Full,
}

impl<T: State, S: Storage> fmt::Debug for Table<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.iter().map(|entry| (entry.id.to_wire(), entry.state)))
            .finish()
    }
}
