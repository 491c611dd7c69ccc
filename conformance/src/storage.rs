//! Where per-delivery state lives: inline arrays, or the heap.

use core::fmt::{self, Debug};
use core::hash::{Hash, Hasher};

pub(crate) use sealed::{Entry, Queue};

/// Chooses where a value, and the machines inside it, keep their per-delivery state. Sealed: use
/// [`Fixed`], or `Growable` with the `alloc` feature.
pub trait Storage: sealed::Backing + Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The most entries that this storage can ever hold.
    const CAPACITY: usize;
}

/// Room for `N` entries inside the value itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fixed<const N: usize>;

impl<const N: usize> Storage for Fixed<N> {
    const CAPACITY: usize = N;
}

impl<const N: usize> sealed::Backing for Fixed<N> {
    type Amqp10 = amqp10_flow::Fixed<N>;
    type Mqtt5 = mqtt5_flow::Fixed<N>;
    type Amqp091 = amqp091_qos::Fixed<N>;
    type Queue<T: Entry> = sealed::Ring<T, N>;
}

/// Room on the heap that grows with the number of entries.
#[cfg(feature = "alloc")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Growable;

#[cfg(feature = "alloc")]
impl Storage for Growable {
    const CAPACITY: usize = usize::MAX;
}

#[cfg(feature = "alloc")]
impl sealed::Backing for Growable {
    type Amqp10 = amqp10_flow::Growable;
    type Mqtt5 = mqtt5_flow::Growable;
    type Amqp091 = amqp091_qos::Growable;
    type Queue<T: Entry> = alloc::collections::VecDeque<T>;
}

mod sealed {
    use super::{Debug, Hash};

    pub trait Backing {
        type Amqp10: amqp10_flow::Storage;
        type Mqtt5: mqtt5_flow::Storage;
        type Amqp091: amqp091_qos::Storage;
        type Queue<T: Entry>: Queue<T>;
    }

    pub trait Entry: Copy + Debug + Eq + Hash + Send + Sync {}
    impl<T: Copy + Debug + Eq + Hash + Send + Sync> Entry for T {}

    /// Entries in order of arrival. Finding or removing one costs as many steps as there are
    /// older entries, so work that finishes roughly in order costs a constant.
    pub trait Queue<T: Entry>: Clone + Debug + Eq + Hash + Send + Sync {
        const NEW: Self;

        fn count(&self) -> usize;

        fn at(&self, index: usize) -> Option<T>;

        /// Does nothing if there is no such entry.
        fn replace(&mut self, index: usize, entry: T);

        /// False if there is no room.
        #[must_use]
        fn add(&mut self, entry: T) -> bool;

        fn take(&mut self, index: usize) -> Option<T>;

        fn entries(&self) -> impl Iterator<Item = T> {
            (0..self.count()).map_while(|index| self.at(index))
        }

        fn find(&self, wanted: impl Fn(&T) -> bool) -> Option<(usize, T)> {
            (0..self.count())
                .zip(self.entries())
                .find(|(_, entry)| wanted(entry))
        }
    }

    #[derive(Clone)]
    pub struct Ring<T, const N: usize> {
        pub(super) slots: [Option<T>; N],
        pub(super) first: usize,
        pub(super) count: usize,
    }
}

use sealed::Ring;

impl<T: Entry, const N: usize> Ring<T, N> {
    fn position(&self, index: usize) -> Option<usize> {
        self.first.checked_add(index)?.checked_rem(N)
    }

    fn slot(&mut self, index: usize) -> Option<&mut Option<T>> {
        self.position(index)
            .and_then(|position| self.slots.get_mut(position))
    }
}

impl<T: Entry, const N: usize> Queue<T> for Ring<T, N> {
    const NEW: Self = Self {
        slots: [None; N],
        first: 0,
        count: 0,
    };

    fn count(&self) -> usize {
        self.count
    }

    fn at(&self, index: usize) -> Option<T> {
        *self
            .slots
            .get(self.position(index)?)
            .filter(|_| index < self.count)?
    }

    fn replace(&mut self, index: usize, entry: T) {
        let count = self.count;
        if let Some(slot) = self.slot(index).filter(|_| index < count) {
            *slot = Some(entry);
        }
    }

    fn add(&mut self, entry: T) -> bool {
        let last = self.count;
        if last < N {
            self.count = last.saturating_add(1);
            self.replace(last, entry);
        }
        last < N
    }

    fn take(&mut self, index: usize) -> Option<T> {
        self.at(index)?;
        let mut carried = None;
        for older in 0..=index {
            core::mem::swap(self.slot(older)?, &mut carried);
        }
        self.first = self.position(1)?;
        self.count = self.count.saturating_sub(1);
        carried
    }
}

// Where the ring happens to start is no part of its value.
impl<T: Entry, const N: usize> PartialEq for Ring<T, N> {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}

impl<T: Entry, const N: usize> Eq for Ring<T, N> {}

impl<T: Entry, const N: usize> Hash for Ring<T, N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.count.hash(state);
        self.entries().for_each(|entry| entry.hash(state));
    }
}

impl<T: Entry, const N: usize> Debug for Ring<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries()).finish()
    }
}

#[cfg(feature = "alloc")]
impl<T: Entry> Queue<T> for alloc::collections::VecDeque<T> {
    const NEW: Self = Self::new();

    fn count(&self) -> usize {
        self.len()
    }

    fn at(&self, index: usize) -> Option<T> {
        self.get(index).copied()
    }

    fn replace(&mut self, index: usize, entry: T) {
        if let Some(slot) = self.get_mut(index) {
            *slot = entry;
        }
    }

    fn add(&mut self, entry: T) -> bool {
        self.try_reserve(1).map(|()| self.push_back(entry)).is_ok()
    }

    fn take(&mut self, index: usize) -> Option<T> {
        self.remove(index)
    }
}
