//! Sessions and links, which each side knows by a number of its own (sections 2.5.1 and 2.6.2).
//!
//! One side asks for an entry and gives it a number. Until the other side answers with its own,
//! the entry is listed under a `Topic`: what that answer will quote. Each side frees its number
//! separately, and may do so before the answer has come.

use crate::side::PerSide;
use crate::storage::Plain;
use crate::store::directory::Directory;
use crate::store::index::Index;
use crate::store::rings::{Ring, Rings};
use crate::store::slab::{Key, Slab};
use crate::{Side, Storage};

/// One side's number for an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Number {
    Awaited,
    Stated(u32),
    /// An observer missed the frame that stated it.
    Guessed(u32),
    Released,
}

impl Number {
    #[inline]
    pub(super) const fn get(self) -> Option<u32> {
        match self {
            Self::Stated(number) | Self::Guessed(number) => Some(number),
            Self::Awaited | Self::Released => None,
        }
    }
}

/// A number on the wire: a channel, or a handle within the session at position `scope`.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) scope: Index,
    pub(super) side: Side,
    pub(super) number: u32,
}

impl Address {
    #[inline]
    pub(super) fn channel(side: Side, channel: u16) -> Self {
        Self {
            scope: 0,
            side,
            number: channel.into(),
        }
    }

    /// Its top bit is clear, as positions stay below 2^30.
    #[inline]
    fn key(self) -> u64 {
        (u64::from(node(self.scope, self.side)) << 32) | u64::from(self.number)
    }
}

/// What pairs an answer with its request. Its top bit is set, which tells it from an address.
#[derive(Clone, Copy)]
pub(super) struct Topic(u64);

impl Topic {
    /// A session's: the address of the request.
    pub(super) fn of_channel(requester: Side, channel: u16) -> Self {
        Self(Address::channel(requester, channel).key() | (1 << 63))
    }

    /// A link's: its name and direction (section 2.6.1). There is no room for names, so a 63-bit
    /// digest (FNV-1a) stands in. A peer that forges a collision only confuses its own links.
    pub(super) fn of_link(session: Index, requester: Side, sender: Side, name: &str) -> Self {
        let step =
            |digest: u64, word: u32| (digest ^ u64::from(word)).wrapping_mul(0x100_0000_01b3);
        let start = step(
            0xcbf2_9ce4_8422_2325,
            node(node(session, requester), sender),
        );
        Self(name.bytes().map(u32::from).fold(start, step) | (1 << 63))
    }
}

/// The directory's node for one side of an entry.
#[inline]
fn node(index: Index, side: Side) -> Index {
    (index << 1) | u32::from(side == Side::Server)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry<T> {
    value: T,
    numbers: PerSide<Number>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pairs<S: Storage, T: Plain> {
    entries: Slab<S, Entry<T>>,
    directory: Directory<S>,
    /// The requests under each topic, oldest first. The directory lists only the oldest. There are
    /// several when a peer attaches, detaches and attaches again without waiting for an answer.
    requests: Rings<S>,
}

impl<S: Storage, T: Plain> Pairs<S, T> {
    pub(super) const NEW: Self = Self {
        entries: Slab::NEW,
        directory: Directory::NEW,
        requests: Rings::NEW,
    };

    #[inline]
    pub(super) fn at(&self, address: Address) -> Option<Index> {
        self.directory.find(address.key()).map(|node| node >> 1)
    }

    /// The oldest request under `topic` that has no answer.
    pub(super) fn awaiting(&self, topic: Topic) -> Option<Index> {
        self.directory.find(topic.0).map(|node| node >> 1)
    }

    #[inline]
    pub(super) fn key(&self, index: Index) -> Key {
        self.entries.key(index)
    }

    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<Index> {
        self.entries.find(key)
    }

    #[inline]
    pub(super) fn get(&self, index: Index) -> Option<&T> {
        self.entries.get(index).map(|entry| &entry.value)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, index: Index) -> Option<&mut T> {
        self.entries.get_mut(index).map(|entry| &mut entry.value)
    }

    #[inline]
    pub(super) fn number(&self, index: Index, side: Side) -> Number {
        let entry = self.entries.get(index);
        entry.map_or(Number::Released, |entry| *entry.numbers.of(side))
    }

    pub(super) fn next_len(&self) -> usize {
        self.entries.next_len()
    }

    /// Adds an entry at a free address. It awaits an answer under `topic`, if there is one.
    pub(super) fn insert(&mut self, at: Address, topic: Option<Topic>, value: T) -> Option<Index> {
        let len = self.next_len();
        if !(self.directory.grow_to(len) && self.requests.grow_to(len)) {
            return None;
        }
        let numbers = PerSide::both(Number::Awaited);
        let index = self.entries.insert(Entry { value, numbers })?;
        self.assign(index, at, Number::Stated);
        if let Some(Topic(key)) = topic {
            let oldest = self.directory.insert(node(index, at.side.peer()), key);
            let mut ring = oldest.map_or(Ring::EMPTY, |node| Ring::starting_at(node >> 1));
            self.requests.push(&mut ring, index);
        }
        Some(index)
    }

    /// Gives an entry a free address, in place of whatever that side had for it.
    pub(super) fn assign(&mut self, index: Index, at: Address, how: fn(u32) -> Number) {
        self.set(index, at.side, how(at.number));
        self.directory.insert(node(index, at.side), at.key());
    }

    /// Frees one side's number. True if the other side has freed its own too.
    pub(super) fn release(&mut self, index: Index, side: Side) -> bool {
        self.set(index, side, Number::Released);
        self.number(index, side.peer()) == Number::Released
    }

    /// No answer from `side` will find the entry, although a guess still may.
    pub(super) fn unlist(&mut self, index: Index, side: Side) {
        self.set(index, side, Number::Awaited);
    }

    pub(super) fn remove(&mut self, index: Index) {
        for side in [Side::Client, Side::Server] {
            self.release(index, side);
        }
        self.entries.remove(index);
    }

    /// Takes one side of an entry out of the directory, and notes its next number.
    fn set(&mut self, index: Index, side: Side, number: Number) {
        let Some(entry) = self.entries.get_mut(index) else {
            return;
        };
        let was = core::mem::replace(entry.numbers.of_mut(side), number);
        let own = node(index, side);
        if was != Number::Awaited {
            return self.directory.remove(own);
        }
        if !self.requests.contains(index) {
            return;
        }
        let topic = Topic(self.directory.key(own));
        let mut ring = self.awaiting(topic).map_or(Ring::EMPTY, Ring::starting_at);
        self.requests.remove(&mut ring, index);
        self.directory.remove(own);
        if let Some(oldest) = ring.first() {
            self.directory.insert(node(oldest, side), topic.0);
        }
    }
}
