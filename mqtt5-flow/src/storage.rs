//! Where per-delivery state lives: an inline array, or the heap.

use core::{fmt::Debug, hash::Hash};

pub(crate) use sealed::{Slot, Slots};

/// Chooses where a machine keeps its per-delivery state. Sealed: use [`Fixed`], or `Growable`
/// with the `alloc` feature.
pub trait Storage: sealed::Backing + Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The most entries that this storage can ever hold.
    const CAPACITY: usize;
}

/// The most exchanges that `S` can track: its capacity, or one for each identifier.
#[expect(
    clippy::as_conversions,
    clippy::cast_possible_truncation,
    reason = "in range, and const"
)]
pub(crate) const fn slots<S: Storage>() -> u16 {
    if S::CAPACITY < 0xFFFF {
        S::CAPACITY as u16
    } else {
        u16::MAX
    }
}

/// Room for `N` entries inside the machine itself.
///
/// An entry is one exchange, and takes 16 bytes beyond the 28 of a [`Sender`](crate::Sender) or the
/// 32 of a [`Receiver`](crate::Receiver). A [`Client`](crate::Client) or [`Server`](crate::Server)
/// takes 80 bytes, 16 more for each entry of `Tx`, and 32 for each of `Rx`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fixed<const N: usize>;

impl<const N: usize> Storage for Fixed<N> {
    const CAPACITY: usize = N;
}

impl<const N: usize> sealed::Backing for Fixed<N> {
    type Slots<T: Slot> = [T; N];
}

impl<T: Slot, const N: usize> Slots<T> for [T; N] {
    const NEW: Self = [T::VACANT; N];

    fn grow_to(&mut self, len: usize) -> bool {
        len <= N
    }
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
    type Slots<T: Slot> = alloc::vec::Vec<T>;
}

#[cfg(feature = "alloc")]
impl<T: Slot> Slots<T> for alloc::vec::Vec<T> {
    const NEW: Self = Self::new();

    fn grow_to(&mut self, len: usize) -> bool {
        let missing = len.saturating_sub(self.len());
        let room = self.try_reserve(missing).is_ok();
        if room {
            self.extend(core::iter::repeat_n(T::VACANT, missing));
        }
        room
    }
}

mod sealed {
    use super::{Debug, Hash};

    pub trait Backing {
        type Slots<T: Slot>: Slots<T>;
    }

    pub trait Slot: Copy + Debug + Eq + Hash + Send + Sync {
        const VACANT: Self;
    }

    pub trait Slots<T>: AsRef<[T]> + AsMut<[T]> + Clone + Debug + Eq + Hash + Send + Sync {
        const NEW: Self;

        /// Makes sure of at least `len` slots, the new ones vacant. False if there is no room.
        #[must_use]
        fn grow_to(&mut self, len: usize) -> bool;
    }
}
