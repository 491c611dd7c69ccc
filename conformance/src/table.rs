//! A queue whose entries can also be found by a number, and removed, in constant time.
//!
//! Messages are sent in order and settled in any order, so their holders need both. No kept crate
//! gives that over an inline array and the heap alike.
//!
//! An entry stays in one slot for its life, and is on two doubly linked lists: the queue, and the
//! chain of its hash bucket. There are as many buckets as slots, so a chain holds about one entry.
//! Keys may repeat, and even a chain of equal keys gives up any entry in constant time. A vacated
//! slot keeps its stale entry, is on neither list, and links to the next vacated slot.

use core::fmt::{self, Debug};
use core::hash::{Hash, Hasher};
use core::iter::successors;
use core::num::NonZeroU32;

use crate::storage::{Array, Entry, Storage};

/// Where an entry is, until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(NonZeroU32);

impl Slot {
    fn at(index: usize) -> Option<Self> {
        NonZeroU32::new(u32::try_from(index).ok()?.wrapping_add(1)).map(Self)
    }

    fn index(self) -> usize {
        usize::try_from(self.0.get().wrapping_sub(1)).unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Links {
    previous: Option<Slot>,
    next: Option<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Node<T> {
    key: u64,
    value: T,
    queue: Links,
    chain: Links,
}

#[derive(Clone)]
pub struct Table<T: Entry, S: Storage> {
    nodes: S::Array<Node<T>>,
    buckets: S::Array<Slot>,
    first: Option<Slot>,
    last: Option<Slot>,
    vacated: Option<Slot>,
    count: usize,
}

impl<T: Entry, S: Storage> Table<T, S> {
    pub const NEW: Self = Self {
        nodes: Array::NEW,
        buckets: Array::NEW,
        first: None,
        last: None,
        vacated: None,
        count: 0,
    };

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn first(&self) -> Option<Slot> {
        self.first
    }

    pub fn front(&self) -> Option<T> {
        self.get(self.first?).copied()
    }

    pub fn after(&self, slot: Slot) -> Option<Slot> {
        self.node(slot)?.queue.next
    }

    pub fn get(&self, slot: Slot) -> Option<&T> {
        Some(&self.node(slot)?.value)
    }

    pub fn entry(&self, slot: Slot) -> Option<(u64, &T)> {
        self.node(slot).map(|node| (node.key, &node.value))
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        Some(&mut self.node_mut(slot)?.value)
    }

    /// The keys and values, from first to last.
    pub fn entries(&self) -> impl Iterator<Item = (u64, &T)> {
        let node = |slot: Option<Slot>| self.node(slot?);
        successors(node(self.first), move |last| node(last.queue.next))
            .map(|node| (node.key, &node.value))
    }

    /// An entry with this key whose value is `wanted`.
    pub fn find(&self, key: u64, wanted: impl Fn(&T) -> bool) -> Option<Slot> {
        let mut slot = (*self.buckets.as_ref().get(self.bucket(key))?)?;
        loop {
            let node = self.node(slot)?;
            if node.key == key && wanted(&node.value) {
                return Some(slot);
            }
            slot = node.chain.next?;
        }
    }

    /// Adds an entry at the back, unless there is no room.
    #[must_use]
    pub fn push(&mut self, key: u64, value: T) -> Option<Slot> {
        let slot = self.vacant_slot()?;
        *self.nodes.as_mut().get_mut(slot.index())? = Some(Node {
            key,
            value,
            queue: Links::default(),
            chain: Links::default(),
        });
        self.enqueue(slot, self.last, None);
        self.chain(slot, key);
        self.count = self.count.saturating_add(1);
        Some(slot)
    }

    pub fn remove(&mut self, slot: Slot) -> Option<T> {
        self.dequeue(slot);
        self.unchain(slot);
        self.count = self.count.saturating_sub(1);
        // A burst that ends in random order scatters the vacated slots, and each push of the next
        // would miss the cache. So an empty table starts from its first slot again.
        let vacated = core::mem::replace(&mut self.vacated, (self.count > 0).then_some(slot));
        let node = self.node_mut(slot)?;
        node.queue.next = vacated;
        Some(node.value)
    }

    /// Removes an entry with this key.
    pub fn take(&mut self, key: u64) -> Option<T> {
        self.remove(self.find(key, |_| true)?)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(u64, &T) -> bool) {
        let mut next = self.first;
        while let Some((slot, &node)) = next.and_then(|slot| Some((slot, self.node(slot)?))) {
            next = node.queue.next;
            if !keep(node.key, &node.value) {
                self.remove(slot);
            }
        }
    }

    pub fn clear(&mut self) {
        self.retain(|_, _| false);
    }

    /// Changes an entry's key, and leaves it where it is in the queue.
    pub fn rekey(&mut self, slot: Slot, key: u64) {
        self.unchain(slot);
        self.chain(slot, key);
    }

    pub fn move_to_front(&mut self, slot: Slot) {
        self.dequeue(slot);
        self.enqueue(slot, None, self.first);
    }

    fn node(&self, slot: Slot) -> Option<&Node<T>> {
        self.nodes.as_ref().get(slot.index())?.as_ref()
    }

    fn node_mut(&mut self, slot: Slot) -> Option<&mut Node<T>> {
        self.nodes.as_mut().get_mut(slot.index())?.as_mut()
    }

    fn vacant_slot(&mut self) -> Option<Slot> {
        if let Some(slot) = self.vacated {
            self.vacated = self.after(slot);
            return Some(slot);
        }
        // With none vacated, the entries fill the first `count` slots exactly.
        if self.count == self.nodes.as_ref().len() {
            let len = self.count.checked_mul(2)?.max(4);
            self.buckets.grow_to(len).then_some(())?;
            self.buckets.as_mut().fill(None);
            for slot in (0..self.count).filter_map(Slot::at) {
                self.chain(slot, self.node(slot)?.key);
            }
            self.nodes.grow_to(len).then_some(())?;
        }
        Slot::at(self.count)
    }

    /// Most keys count upwards, so each run of 16 keeps to neighbouring buckets, which share a
    /// cache line. Multiplying by 2^64 over the golden ratio spreads the runs, whatever their stride.
    fn bucket(&self, key: u64) -> usize {
        let len = u64::try_from(self.buckets.as_ref().len()).unwrap_or(0);
        let fraction = (key >> 4).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let bucket = (fraction.wrapping_mul(len) >> 32) ^ (key & 15);
        let bucket = if bucket < len {
            Some(bucket)
        } else {
            bucket.checked_rem(len)
        };
        bucket.and_then(|at| at.try_into().ok()).unwrap_or(0)
    }

    fn enqueue(&mut self, slot: Slot, previous: Option<Slot>, next: Option<Slot>) {
        self.join(previous, Some(slot));
        self.join(Some(slot), next);
    }

    fn dequeue(&mut self, slot: Slot) {
        if let Some(&Node { queue, .. }) = self.node(slot) {
            self.join(queue.previous, queue.next);
        }
    }

    /// Makes two entries neighbours in the queue. `None` is the queue's end.
    fn join(&mut self, previous: Option<Slot>, next: Option<Slot>) {
        match previous.and_then(|slot| self.node_mut(slot)) {
            Some(node) => node.queue.next = next,
            None => self.first = next,
        }
        match next.and_then(|slot| self.node_mut(slot)) {
            Some(node) => node.queue.previous = previous,
            None => self.last = previous,
        }
    }

    fn chain(&mut self, slot: Slot, key: u64) {
        let bucket = self.bucket(key);
        let head = self.buckets.as_mut().get_mut(bucket);
        let next = head.and_then(|head| head.replace(slot));
        if let Some(node) = self.node_mut(slot) {
            (node.key, node.chain.previous, node.chain.next) = (key, None, next);
        }
        if let Some(node) = next.and_then(|next| self.node_mut(next)) {
            node.chain.previous = Some(slot);
        }
    }

    fn unchain(&mut self, slot: Slot) {
        let Some(&Node { key, chain, .. }) = self.node(slot) else {
            return;
        };
        let bucket = self.bucket(key);
        if let Some(node) = chain.previous.and_then(|slot| self.node_mut(slot)) {
            node.chain.next = chain.next;
        } else if let Some(head) = self.buckets.as_mut().get_mut(bucket) {
            *head = chain.next;
        }
        if let Some(node) = chain.next.and_then(|slot| self.node_mut(slot)) {
            node.chain.previous = chain.previous;
        }
    }
}

// Which slots the entries happen to have is no part of a table's value.
impl<T: Entry, S: Storage> PartialEq for Table<T, S> {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}

impl<T: Entry, S: Storage> Eq for Table<T, S> {}

impl<T: Entry, S: Storage> Hash for Table<T, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.count.hash(state);
        self.entries().for_each(|entry| entry.hash(state));
    }
}

impl<T: Entry, S: Storage> Debug for Table<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries()).finish()
    }
}

#[cfg(test)]
#[cfg(feature = "alloc")]
mod tests {
    use alloc::vec::Vec;

    use super::*;
    use crate::storage::{Fixed, Growable};

    fn follows_a_plain_list<S: Storage>() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut list) = (Table::<u32, S>::NEW, Vec::new());
        for value in 0..5000 {
            let key = random.u64(..12) << random.u8(..60);
            if list.is_empty() || random.u8(..9) < 3 {
                let has_room = list.len() < S::CAPACITY;
                assert_eq!(table.push(key, value).is_some(), has_room);
                list.extend(has_room.then_some((key, value)));
            } else {
                let index = random.usize(..list.len());
                let (old, value) = list[index];
                let slot = table.find(old, |found| *found == value).unwrap();
                match random.u8(..3) {
                    0 => assert_eq!(table.remove(slot), Some(list.remove(index).1)),
                    1 => {
                        table.rekey(slot, key);
                        list[index].0 = key;
                    }
                    _ => {
                        table.move_to_front(slot);
                        list[..=index].rotate_right(1);
                    }
                }
            }
            assert!(table.entries().eq(list.iter().map(|(k, v)| (*k, v))));
            let is_listed = list.iter().any(|entry| entry.0 == key);
            assert_eq!(table.find(key, |_| true).is_some(), is_listed);
        }
    }

    #[test]
    fn it_follows_a_plain_list_on_any_storage() {
        follows_a_plain_list::<Fixed<0>>();
        follows_a_plain_list::<Fixed<1>>();
        follows_a_plain_list::<Fixed<37>>();
        follows_a_plain_list::<Growable>();
    }

    #[test]
    fn keys_of_any_stride_share_few_buckets() {
        for stride in [1, 3, 16, 1000, 4096, 65_536, 1 << 32] {
            let mut table = Table::<(), Growable>::NEW;
            let keys = || (0..65_535).map(|n| n * stride);
            keys().for_each(|key| assert!(table.push(key, ()).is_some()));
            let mut loads = alloc::vec![0; 65_536];
            keys().for_each(|key| loads[table.bucket(key)] += 1);
            assert!(loads.iter().max() <= Some(&16), "stride {stride}");
        }
    }
}
