//! Sessions and links, which each side knows by a number of its own (sections 2.5.1 and 2.6.2).

use alloc::{collections::BTreeMap, vec::Vec};

use crate::monitor::options::{PerSide, Side};

/// A place in [`Pairs`]. It is used again once both sides have let go of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key(usize);

#[derive(Clone, Debug)]
struct Entry<T> {
    value: T,
    numbers: PerSide<Number>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Number {
    #[default]
    Awaited,
    Stated(u32),
    Guessed(u32),
    Released,
}

#[derive(Clone, Debug)]
pub(super) struct Pairs<T> {
    entries: Vec<Option<Entry<T>>>,
    vacant: Vec<Key>,
    keys: PerSide<BTreeMap<u32, Key>>,
}

impl<T> Default for Pairs<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            vacant: Vec::new(),
            keys: PerSide::default(),
        }
    }
}

impl<T> Pairs<T> {
    pub fn key(&self, side: Side, number: u32) -> Option<Key> {
        self.keys.of(side).get(&number).copied()
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.entry(key).map(|entry| &mut entry.value)
    }

    pub fn find(&mut self, side: Side, number: u32) -> Option<&mut T> {
        self.get_mut(self.key(side, number)?)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries
            .iter_mut()
            .flatten()
            .map(|each| &mut each.value)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().flatten().map(|each| each.value)
    }

    /// Adds a value that only `side` has a number for so far.
    pub fn insert(&mut self, side: Side, number: u32, value: T) -> Key {
        let key = self.vacant.pop().unwrap_or_else(|| {
            let key = Key(self.entries.len());
            self.entries.push(None);
            key
        });
        if let Some(slot) = self.entries.get_mut(key.0) {
            let numbers = PerSide::default();
            *slot = Some(Entry { value, numbers });
        }
        self.answer(key, side, number);
        key
    }

    /// Gives the value its number on `side`. False if it has had one.
    pub fn answer(&mut self, key: Key, side: Side, number: u32) -> bool {
        let entry = self.entry(key);
        let Some(own @ Number::Awaited) = entry.map(|entry| entry.numbers.of_mut(side)) else {
            return false;
        };
        *own = Number::Stated(number);
        self.keys.of_mut(side).insert(number, key);
        true
    }

    /// Pairs a number whose `begin` or `attach` went unseen: with the same number on the other
    /// side, which is what most peers choose, or else with the only value there is.
    pub fn guess(&mut self, side: Side, number: u32) -> Option<Key> {
        let same = self.key(side.peer(), number);
        let key = same.or((self.entries.len() == 1).then_some(Key(0)))?;
        let own = self.entries.get_mut(key.0)?.as_mut()?.numbers.of_mut(side);
        match *own {
            Number::Awaited => {}
            Number::Guessed(worse) if same.is_some() => _ = self.keys.of_mut(side).remove(&worse),
            _ => return None,
        }
        *own = Number::Guessed(number);
        self.keys.of_mut(side).insert(number, key);
        Some(key)
    }

    /// Frees a number. Gives up the value if that was its last.
    pub fn release(&mut self, side: Side, number: u32) -> Option<T> {
        let key = self.keys.of_mut(side).remove(&number)?;
        let numbers = &mut self.entry(key)?.numbers;
        *numbers.of_mut(side) = Number::Released;
        if matches!(
            numbers.of(side.peer()),
            Number::Stated(_) | Number::Guessed(_)
        ) {
            return None;
        }
        self.vacant.push(key);
        self.entries.get_mut(key.0)?.take().map(|entry| entry.value)
    }

    fn entry(&mut self, key: Key) -> Option<&mut Entry<T>> {
        self.entries.get_mut(key.0)?.as_mut()
    }
}
