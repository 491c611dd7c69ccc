//! The messages of a channel that await acknowledgement, in tag order.
//!
//! Tags only rise, so appending keeps an array sorted, and a binary search finds any tag. A release
//! leaves a hole, so that nothing moves. When the end of the array is reached the holes are closed
//! up, which is paid for by the appends that it makes room for: each slot of fixed storage holds two
//! entries, so half of it is holes by then, and the heap doubles instead unless a quarter is.
//!
//! ```text
//! tag     3      4      5          6      7          8         9     10
//! state   hole   held   finished   hole   finished   working   due   working
//!                ^      ^                 ^          ^         ^             ^
//!                first  first_open        finished   first_working           end
//!                                                              first_due
//! ```
//!
//! Here one multiple ack of 7 is due, and then a single frame for 9, which does not wait for 8.
//! These hold between calls:
//!
//! - `first <= first_open <= first_working <= end`. Each is at the first entry that is not a hole,
//!   that an ack may name, and that a multiple ack must not cover. Only a rollback or a compaction
//!   moves one back, so a run of holes remembers its end and is walked only once.
//! - `held` lists the held entries, through `link`.
//! - `finished` is a stack of the finished entries before `first_working`, and `first_due` a queue of
//!   the due ones, both through `next`. An entry is in at most one. One that has changed its state
//!   is dropped only when it comes to the front, and the front is always live.

use crate::delivery::Settlement;
use crate::storage::{Slot, Slots};
use crate::window::Usage;
use crate::{ConsumerId, Delivery, DeliveryTag, Outcome, SHORTCUTS, Storage};

/// A position in the array.
type Index = u32;
/// The end of a list.
const NIL: Index = Index::MAX;
/// Keeps every position and count well below [`NIL`], so that their arithmetic never wraps.
const MAX_LEN: u32 = 1 << 30;

/// The outcomes are spelt out so that a state is one octet, and each test of it one comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum State {
    /// The application is still at it.
    Working,
    /// The application is done, and a multiple ack may cover it.
    Finished,
    // The application is done, and it awaits a frame of its own.
    DueAcked,
    DueRequeued,
    DueDiscarded,
    // Settled in a transaction that has not ended.
    HeldAcked,
    HeldRequeued,
    HeldDiscarded,
    Hole,
}

impl State {
    #[cfg_attr(not(target_os = "none"), inline)]
    const fn due(self) -> Option<Outcome> {
        match self {
            Self::DueAcked => Some(Outcome::Acked),
            Self::DueRequeued => Some(Outcome::Requeued),
            Self::DueDiscarded => Some(Outcome::Discarded),
            _ => None,
        }
    }

    #[inline]
    const fn held(self) -> Option<Outcome> {
        match self {
            Self::HeldAcked => Some(Outcome::Acked),
            Self::HeldRequeued => Some(Outcome::Requeued),
            Self::HeldDiscarded => Some(Outcome::Discarded),
            _ => None,
        }
    }

    /// Whether an ack may still name the entry.
    #[inline]
    const fn is_open(self) -> bool {
        self.held().is_none() && !matches!(self, Self::Hole)
    }

    #[inline]
    const fn is_unsent(self) -> bool {
        matches!(self, Self::Finished) || self.due().is_some()
    }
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
    /// `None` only in a place that has never been used.
    pub(crate) tag: Option<DeliveryTag>,
    pub(crate) octets: u32,
    pub(crate) consumer: ConsumerId,
    pub(crate) charge: Charge,
    state: State,
    /// In a held entry, the one that was held before it. In a hole, a later place with only holes
    /// between.
    link: Index,
    /// The finished entry before this one, or the due entry after it.
    next: Index,
}

impl Entry {
    #[inline]
    pub(crate) const fn new(tag: DeliveryTag, consumer: ConsumerId, charge: Charge) -> Self {
        Self {
            tag: Some(tag),
            octets: 0,
            consumer,
            charge,
            state: State::Working,
            link: NIL,
            next: NIL,
        }
    }

    #[inline]
    pub(crate) fn delivery(&self) -> Delivery {
        Delivery {
            tag: self.tag.unwrap_or(DeliveryTag::FIRST),
            consumer: (self.charge != Charge::Get).then_some(self.consumer),
        }
    }

    #[inline]
    pub(crate) fn usage(&self) -> Usage {
        Usage::one(self.octets.into())
    }
}

impl Slot for [Entry; 2] {
    /// All zeros, so that firmware need not hold an image of its empty storage.
    const VACANT: Self = [Entry {
        tag: None,
        octets: 0,
        consumer: ConsumerId::FIRST,
        charge: Charge::Get,
        state: State::Working,
        link: 0,
        next: 0,
    }; 2];
}

/// The place of an entry that an ack may name. It is good until the next append.
#[derive(Clone, Copy)]
pub(crate) struct Open(Index);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub(crate) struct Unacked<S: Storage> {
    /// How many entries are not holes.
    len: u32,
    end: Index,
    first: Index,
    first_open: Index,
    first_working: Index,
    /// The list of held entries.
    held: Index,
    /// The list of finished entries before `first_working`, highest first.
    finished: Index,
    first_due: Index,
    last_due: Index,
    /// How many entries are finished or due.
    unsent: u32,
    slots: S::Slots<[Entry; 2]>,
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
            first_due: NIL,
            last_due: NIL,
            unsent: 0,
        }
    }

    pub(crate) const fn len(&self) -> u32 {
        self.len
    }

    pub(crate) fn is_full(&self) -> bool {
        !self.has_room_beside(0)
    }

    pub(crate) fn has_room_beside(&self, reserved: u32) -> bool {
        let taken = self.len.saturating_add(reserved);
        widen(taken) < S::CAPACITY && taken < MAX_LEN
    }

    pub(crate) const fn unsent(&self) -> u32 {
        self.unsent
    }

    pub(crate) const fn has_due(&self) -> bool {
        self.finished != NIL || self.first_due != NIL
    }

    /// The acknowledgement to send next.
    #[inline]
    pub(crate) fn due(&self) -> Option<Settlement> {
        let run = self.get(self.finished);
        let entry = run.or_else(|| self.get(self.first_due))?;
        Some(Settlement {
            tag: entry.tag,
            multiple: run.is_some() && self.finished != self.first_open,
            outcome: entry.state.due().unwrap_or(Outcome::Acked),
        })
    }

    /// Makes an acknowledgement due. With `in_runs`, the oldest unfinished entry joins the run that
    /// one multiple ack covers. False if the tag is not unfinished work.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[must_use]
    pub(crate) fn schedule(&mut self, tag: DeliveryTag, outcome: Outcome, in_runs: bool) -> bool {
        let Some((index, State::Working)) = self.find(tag) else {
            return false;
        };
        let state = match outcome {
            Outcome::Acked if in_runs && index == self.first_working => State::Finished,
            Outcome::Acked => State::DueAcked,
            Outcome::Requeued => State::DueRequeued,
            Outcome::Discarded => State::DueDiscarded,
        };
        self.set_state(index, state);
        if state == State::Finished {
            self.extend_run();
        } else {
            self.link_due(index);
        }
        true
    }

    /// The oldest entry that `settlement` covers, and that an ack may still name. Without `multiple`
    /// that is the one that it `named`, which is given once.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn next_covered(
        &self,
        settlement: Settlement,
        named: &mut Option<Open>,
    ) -> Option<Open> {
        if !settlement.multiple {
            return named.take();
        }
        let (open, oldest) = self.first_open()?;
        settlement
            .tag
            .is_none_or(|tag| oldest <= tag)
            .then_some(open)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        let entries = (self.first..self.end).filter_map(|index| self.get(index));
        entries.filter(|entry| entry.state != State::Hole)
    }

    /// The oldest entry that an ack may name.
    pub(crate) fn first_open(&self) -> Option<(Open, DeliveryTag)> {
        Some((Open(self.first_open), self.get(self.first_open)?.tag?))
    }

    /// The highest finished tag with no unfinished one before it.
    pub(crate) fn finished_up_to(&self) -> Option<DeliveryTag> {
        self.get(self.finished)?.tag
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn find_open(&self, tag: DeliveryTag) -> Option<Open> {
        let (index, state) = self.find(tag)?;
        state.is_open().then_some(Open(index))
    }

    /// Most often a tag is the oldest.
    #[cfg_attr(not(target_os = "none"), inline)]
    fn find(&self, tag: DeliveryTag) -> Option<(Index, State)> {
        if !SHORTCUTS {
            return self.bisect(self.first_open, self.end, tag);
        }
        (self.at(self.first_open, tag)).or_else(|| self.search(tag))
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    fn at(&self, index: Index, tag: DeliveryTag) -> Option<(Index, State)> {
        let entry = self.get(index)?;
        (entry.tag == Some(tag)).then_some((index, entry.state))
    }

    /// Tags rise by at least one from place to place, so a tag's distances from the oldest and the
    /// newest bound its place. Brokers count in ones, so it is at a bound unless holes have been
    /// closed up on both sides of it. A tag that is due has been searched for once already.
    #[inline(never)]
    fn search(&self, tag: DeliveryTag) -> Option<(Index, State)> {
        if let due @ Some(_) = self.at(self.first_due, tag) {
            return due;
        }
        let distance = |from: DeliveryTag, to: DeliveryTag| {
            let distance = to.to_wire().checked_sub(from.to_wire())?;
            Some(distance.try_into().unwrap_or(NIL))
        };
        let (first, last) = (self.first_open, self.end.checked_sub(1)?);
        let high = last.min(first.saturating_add(distance(self.get(first)?.tag?, tag)?));
        let low = first.max(last.saturating_sub(distance(tag, self.get(last)?.tag?)?));
        self.at(low, tag)
            .or_else(|| self.at(high, tag))
            .or_else(|| self.bisect(low, high, tag))
    }

    fn bisect(&self, start: Index, end: Index, tag: DeliveryTag) -> Option<(Index, State)> {
        let between = self.entries().get(widen(start)..widen(end))?;
        let offset = between
            .binary_search_by_key(&Some(tag), |entry| entry.tag)
            .ok()?;
        self.at(start.saturating_add(offset.try_into().ok()?), tag)
    }

    /// The newest entry, if it is still outstanding and has this tag.
    pub(crate) fn newest_mut(&mut self, tag: DeliveryTag) -> Option<&mut Entry> {
        self.get_mut(self.end.checked_sub(1)?)
            .filter(|entry| entry.tag == Some(tag) && entry.state != State::Hole)
    }

    /// Adds an entry with a tag above all others. False if there is no room.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[must_use]
    pub(crate) fn push(&mut self, entry: Entry) -> bool {
        if self.is_full() || (widen(self.end) >= self.entries().len() && !self.make_room()) {
            return false;
        }
        let index = self.end;
        self.end = index.wrapping_add(1);
        self.len = self.len.wrapping_add(1);
        if let Some(place) = self.get_mut(index) {
            *place = entry;
        }
        true
    }

    /// The end of the array is reached.
    #[cold]
    fn make_room(&mut self) -> bool {
        let slots = self.slots.as_ref().len();
        let holes = self.end.wrapping_sub(self.len);
        let crowded = holes <= self.end / 4;
        if !(crowded && self.slots.grow_to(slots.saturating_mul(2).max(1))) {
            self.compact();
        }
        widen(self.end) < self.entries().len()
    }

    pub(crate) fn finish(&mut self, Open(index): Open) {
        self.set_state(index, State::Finished);
        self.advance(index);
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn remove(&mut self, Open(index): Open) -> Option<Entry> {
        let place = self.get_mut(index)?;
        let entry = *place;
        place.link = index.wrapping_add(1);
        self.set_state(index, State::Hole);
        self.len = self.len.wrapping_sub(1);
        if self.len == 0 {
            // The usual case for a consumer that keeps up, and it keeps the array's start warm.
            (self.end, self.first, self.first_open, self.first_working) = (0, 0, 0, 0);
            (self.finished, self.first_due) = (NIL, NIL);
        } else {
            self.advance(index);
        }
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
        let state = match outcome {
            Outcome::Acked => State::HeldAcked,
            Outcome::Requeued => State::HeldRequeued,
            Outcome::Discarded => State::HeldDiscarded,
        };
        self.set_state(index, state);
        self.advance(index);
        Some(entry)
    }

    /// Removes one held entry.
    pub(crate) fn remove_held(&mut self) -> Option<(Entry, Outcome)> {
        let index = self.held;
        let &Entry { state, link, .. } = self.get(index)?;
        let outcome = state.held()?;
        self.held = link;
        Some((self.remove(Open(index))?, outcome))
    }

    /// Turns every held entry back into unfinished work.
    pub(crate) fn roll_back(&mut self) {
        // What was due and then held may be settled again, so it must first leave the queue.
        let mut index = core::mem::replace(&mut self.first_due, NIL);
        while let Some(&Entry { state, next, .. }) = self.get(index) {
            if state.due().is_some() {
                self.link_due(index);
            }
            index = next;
        }
        let mut index = core::mem::replace(&mut self.held, NIL);
        while let Some(entry) = self.get_mut(index) {
            entry.state = State::Working;
            let next = entry.link;
            self.first_open = self.first_open.min(index);
            self.first_working = self.first_working.min(index);
            index = next;
        }
        self.trim_run();
    }

    /// The whole array. Nothing from `end` on has a meaning.
    #[inline]
    fn entries(&self) -> &[Entry] {
        self.slots.as_ref().as_flattened()
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn get(&self, index: Index) -> Option<&Entry> {
        if index >= self.end {
            return None;
        }
        self.entries().get(widen(index))
    }

    #[inline]
    fn get_mut(&mut self, index: Index) -> Option<&mut Entry> {
        if index >= self.end {
            return None;
        }
        self.slots.as_mut().as_flattened_mut().get_mut(widen(index))
    }

    fn link_held(&mut self, index: Index) {
        let next = core::mem::replace(&mut self.held, index);
        if let Some(entry) = self.get_mut(index) {
            entry.link = next;
        }
    }

    fn link_due(&mut self, index: Index) {
        let last = core::mem::replace(&mut self.last_due, index);
        if self.first_due == NIL {
            self.first_due = index;
        } else if let Some(entry) = self.get_mut(last) {
            entry.next = index;
        }
        if let Some(entry) = self.get_mut(index) {
            entry.next = NIL;
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    fn set_state(&mut self, index: Index, state: State) {
        if let Some(entry) = self.get_mut(index) {
            let old = core::mem::replace(&mut entry.state, state);
            let unsent = self.unsent.wrapping_add(state.is_unsent().into());
            self.unsent = unsent.wrapping_sub(old.is_unsent().into());
        }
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

    /// Moves on each cursor that is at an entry whose state has changed.
    fn advance(&mut self, changed: Index) {
        if self.first == changed {
            self.first = self.skip_holes(changed);
        }
        if self.first_open == changed {
            self.first_open = changed.max(self.first);
            while (self.get(self.first_open)).is_some_and(|entry| !entry.state.is_open()) {
                self.first_open = self.skip_holes(self.first_open.wrapping_add(1));
            }
        }
        if self.finished == changed {
            self.trim_run();
        }
        if self.first_due == changed {
            while let Some(entry) = (self.get(self.first_due)).filter(|it| it.state.due().is_none())
            {
                self.first_due = entry.next;
            }
        }
        if self.first_working == changed {
            self.first_working = changed.max(self.first_open);
            self.extend_run();
        }
    }

    /// Drops entries from the front of `finished` until one belongs there.
    fn trim_run(&mut self) {
        while let Some(entry) = self.get(self.finished) {
            if entry.state == State::Finished && self.finished < self.first_working {
                break;
            }
            self.finished = entry.next;
        }
    }

    /// Moves `first_working` past all that a multiple ack may cover.
    #[cfg_attr(not(target_os = "none"), inline)]
    fn extend_run(&mut self) {
        loop {
            let (index, finished) = (self.first_working, self.finished);
            let Some(entry) = self.get_mut(index) else {
                return;
            };
            self.first_working = match entry.state {
                State::Finished => {
                    entry.next = finished;
                    self.finished = index;
                    index.wrapping_add(1)
                }
                State::HeldAcked | State::HeldRequeued | State::HeldDiscarded => {
                    index.wrapping_add(1)
                }
                State::Hole => self.skip_holes(index),
                _ => return,
            };
        }
    }

    /// Closes up the holes, then rebuilds the cursors and the lists.
    fn compact(&mut self) {
        let mut end = 0;
        (self.held, self.first_due) = (NIL, NIL);
        for index in self.first..self.end {
            let Some(&entry) = self.get(index).filter(|entry| entry.state != State::Hole) else {
                continue;
            };
            if let Some(place) = self.get_mut(end) {
                *place = Entry {
                    link: NIL,
                    next: NIL,
                    ..entry
                };
            }
            if !entry.state.is_open() {
                self.link_held(end);
            } else if entry.state.due().is_some() {
                self.link_due(end);
            }
            end = end.wrapping_add(1);
        }
        self.end = end;
        (self.first, self.first_open, self.first_working) = (0, 0, 0);
        self.finished = NIL;
        self.advance(0);
    }
}
