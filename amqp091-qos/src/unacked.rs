//! The outstanding deliveries of a channel, in tag order.
//!
//! Tags only rise, so appending keeps an array sorted and a binary search finds any tag. A release
//! leaves a hole. Each slot of the storage holds two entries, so when the end is reached at least
//! half are holes, and closing them up is paid for by the appends that it makes room for.
//! A rollback sends the cursors back, so a run of holes remembers its end and is walked only once.

use crate::storage::{Slot, Slots};
use crate::window::Usage;
use crate::{ConsumerId, Delivery, DeliveryTag, Outcome, Storage};

/// A position in the array.
type Index = u32;
/// The end of a list.
const NIL: Index = Index::MAX;
/// Keeps every position below [`NIL`].
const MAX_LEN: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum State {
    /// The application is still at it.
    Working,
    /// The application is done, and no ack has gone out.
    Finished,
    /// Settled in a transaction that has not ended.
    Held(Outcome),
    Hole,
}

/// Whose windows count a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Charge {
    /// None: it came by `basic.get`.
    Get,
    /// None: its consumer was not running, or its place was freed within a transaction.
    Stray,
    Consumer,
    /// The consumer's, the channel's and the connection's.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    pub(crate) tag: DeliveryTag,
    pub(crate) octets: u32,
    pub(crate) consumer: ConsumerId,
    pub(crate) charge: Charge,
    state: State,
    /// In a held entry, the one that was held before it. In a hole, a later place with only holes
    /// between.
    link: Index,
    /// The finished entry before this one.
    next_finished: Index,
}

impl Entry {
    #[inline]
    pub(crate) const fn new(tag: DeliveryTag, consumer: ConsumerId, charge: Charge) -> Self {
        Self {
            tag,
            octets: 0,
            consumer,
            charge,
            state: State::Working,
            link: NIL,
            next_finished: NIL,
        }
    }

    #[inline]
    pub(crate) fn delivery(&self) -> Delivery {
        Delivery {
            tag: self.tag,
            consumer: (self.charge != Charge::Get).then_some(self.consumer),
        }
    }

    #[inline]
    pub(crate) fn usage(&self) -> Usage {
        Usage::one(self.octets.into())
    }

    /// Whether an ack may still name it.
    #[inline]
    fn is_open(&self) -> bool {
        matches!(self.state, State::Working | State::Finished)
    }
}

impl Slot for [Entry; 2] {
    const VACANT: Self = [Entry::new(DeliveryTag::FIRST, ConsumerId::FIRST, Charge::Get); 2];
}

/// The place of an entry that an ack may name. It is good until the next append.
#[derive(Clone, Copy)]
pub(crate) struct Open(Index);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unacked<S: Storage> {
    slots: S::Slots<[Entry; 2]>,
    /// How many entries are not holes.
    len: u32,
    end: Index,
    // Each cursor is at the first entry of its kind, or at `end`.
    first: Index,
    first_open: Index,
    first_working: Index,
    /// The list of held entries.
    held: Index,
    /// The list of finished entries before `first_working`, highest first.
    finished: Index,
}

#[inline]
fn widen(index: Index) -> usize {
    index.try_into().unwrap_or(usize::MAX)
}

impl<S: Storage> Unacked<S> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Slots::NEW,
            len: 0,
            end: 0,
            first: 0,
            first_open: 0,
            first_working: 0,
            held: NIL,
            finished: NIL,
        }
    }

    pub(crate) const fn len(&self) -> u32 {
        self.len
    }

    pub(crate) fn is_full(&self) -> bool {
        widen(self.len) >= S::CAPACITY || self.len >= MAX_LEN
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        let entries = self.entries().iter().skip(widen(self.first));
        entries.filter(|entry| entry.state != State::Hole)
    }

    /// The oldest entry that an ack may name.
    pub(crate) fn first_open(&self) -> Option<(Open, DeliveryTag)> {
        Some((Open(self.first_open), self.get(self.first_open)?.tag))
    }

    /// The highest finished tag with no unfinished one before it.
    pub(crate) fn finished_up_to(&self) -> Option<DeliveryTag> {
        self.get(self.finished).map(|entry| entry.tag)
    }

    pub(crate) fn find_open(&self, tag: DeliveryTag) -> Option<Open> {
        // Brokers count in ones, so the distance from the oldest is usually the place.
        let distance = tag
            .to_wire()
            .checked_sub(self.get(self.first_open)?.tag.to_wire())?;
        let guess = self
            .first_open
            .saturating_add(distance.try_into().unwrap_or(NIL));
        let index = match self.get(guess) {
            Some(entry) if entry.tag == tag => guess,
            _ => self
                .entries()
                .binary_search_by_key(&tag, |entry| entry.tag)
                .ok()?
                .try_into()
                .ok()?,
        };
        self.get(index)?.is_open().then_some(Open(index))
    }

    /// The newest entry, if it is still outstanding and has this tag.
    pub(crate) fn newest_mut(&mut self, tag: DeliveryTag) -> Option<&mut Entry> {
        self.get_mut(self.end.checked_sub(1)?)
            .filter(|entry| entry.tag == tag && entry.state != State::Hole)
    }

    /// Adds an entry with a tag above all others. False if there is no room.
    #[must_use]
    pub(crate) fn push(&mut self, entry: Entry) -> bool {
        let needed = widen(self.len).saturating_add(1);
        if self.is_full() || (needed > self.slots.as_ref().len() && !self.slots.grow_to(needed)) {
            return false;
        }
        if widen(self.end) == self.slots.as_ref().as_flattened().len() {
            self.compact();
        }
        let index = self.end;
        self.end = index.saturating_add(1);
        self.len = self.len.saturating_add(1);
        if let Some(place) = self.get_mut(index) {
            *place = entry;
        }
        true
    }

    pub(crate) fn finish(&mut self, Open(index): Open) {
        self.set_state(index, State::Finished);
    }

    pub(crate) fn remove(&mut self, Open(index): Open) -> Option<Entry> {
        let place = self.get_mut(index)?;
        let entry = *place;
        place.link = index.saturating_add(1);
        self.len = self.len.saturating_sub(1);
        self.set_state(index, State::Hole);
        Some(entry)
    }

    /// Removes the oldest entry that an ack may name.
    pub(crate) fn remove_oldest(&mut self) -> Option<Entry> {
        self.remove(Open(self.first_open))
    }

    /// Settles an entry in a transaction, and gives it as it was. It stays outstanding, but with
    /// `uncharge` no window counts it.
    pub(crate) fn hold(
        &mut self,
        Open(index): Open,
        outcome: Outcome,
        uncharge: bool,
    ) -> Option<Entry> {
        let place = self.get_mut(index)?;
        let entry = *place;
        if uncharge && entry.charge != Charge::Get {
            place.charge = Charge::Stray;
        }
        self.link_held(index);
        self.set_state(index, State::Held(outcome));
        Some(entry)
    }

    /// Removes one held entry.
    pub(crate) fn remove_held(&mut self) -> Option<(Entry, Outcome)> {
        let index = self.held;
        let Entry {
            state: State::Held(outcome),
            link,
            ..
        } = *self.get(index)?
        else {
            return None;
        };
        self.held = link;
        Some((self.remove(Open(index))?, outcome))
    }

    /// Turns every held entry back into unfinished work.
    pub(crate) fn roll_back(&mut self) {
        let mut index = core::mem::replace(&mut self.held, NIL);
        while let Some(entry) = self.get_mut(index) {
            entry.state = State::Working;
            let next = entry.link;
            self.first_open = self.first_open.min(index);
            self.first_working = self.first_working.min(index);
            index = next;
        }
        self.advance();
    }

    fn entries(&self) -> &[Entry] {
        self.slots
            .as_ref()
            .as_flattened()
            .get(..widen(self.end))
            .unwrap_or_default()
    }

    fn get(&self, index: Index) -> Option<&Entry> {
        self.entries().get(widen(index))
    }

    fn get_mut(&mut self, index: Index) -> Option<&mut Entry> {
        self.slots
            .as_mut()
            .as_flattened_mut()
            .get_mut(..widen(self.end))?
            .get_mut(widen(index))
    }

    fn link_held(&mut self, index: Index) {
        let next = core::mem::replace(&mut self.held, index);
        if let Some(entry) = self.get_mut(index) {
            entry.link = next;
        }
    }

    fn set_state(&mut self, index: Index, state: State) {
        if let Some(entry) = self.get_mut(index) {
            entry.state = state;
        }
        self.advance();
    }

    /// The first place from `start` on that is not a hole.
    fn skip_holes(&mut self, start: Index) -> Index {
        let mut index = start;
        while let Some(hole) = self.get(index).filter(|entry| entry.state == State::Hole) {
            index = hole.link;
        }
        if let Some(hole) = self.get_mut(start).filter(|_| index != start) {
            hole.link = index;
        }
        index
    }

    /// Moves the cursors past entries that have changed.
    fn advance(&mut self) {
        self.first = self.skip_holes(self.first);
        self.first_open = self.skip_holes(self.first_open.max(self.first));
        while self
            .get(self.first_open)
            .is_some_and(|entry| !entry.is_open())
        {
            self.first_open = self.skip_holes(self.first_open.saturating_add(1));
        }
        while let Some(entry) = self.get(self.finished) {
            if entry.state == State::Finished && self.finished < self.first_working {
                break;
            }
            self.finished = entry.next_finished;
        }
        loop {
            self.first_working = self.skip_holes(self.first_working.max(self.first_open));
            let (index, finished) = (self.first_working, self.finished);
            let Some(entry) = self
                .get_mut(index)
                .filter(|entry| entry.state != State::Working)
            else {
                break;
            };
            if entry.state == State::Finished {
                entry.next_finished = finished;
                self.finished = index;
            }
            self.first_working = index.saturating_add(1);
        }
    }

    /// Closes up the holes, then rebuilds the cursors and the lists.
    fn compact(&mut self) {
        let mut end = 0;
        self.held = NIL;
        for index in self.first..self.end {
            let Some(&entry) = self.get(index).filter(|entry| entry.state != State::Hole) else {
                continue;
            };
            if let Some(place) = self.get_mut(end) {
                *place = entry;
            }
            if !entry.is_open() {
                self.link_held(end);
            }
            end = end.saturating_add(1);
        }
        self.end = end;
        (self.first, self.first_open, self.first_working) = (0, 0, 0);
        self.finished = NIL;
        self.advance();
    }
}
