//! One place in the table.

use core::{fmt, hash::Hash};

use crate::storage;

/// The position of a slot.
pub(super) type Link = u16;
pub(super) const NIL: Link = u16::MAX;

/// How far an exchange has come.
pub(crate) trait State: Copy + fmt::Debug + Eq + Hash + Send + Sync {
    /// The queue that an entry in this state waits in.
    fn queue(self) -> Option<Queue>;
}

/// The entries that wait for us to send a packet of one type, in the table's order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    /// PUBLISH, or its answer.
    Publish,
    /// PUBREL, or its answer.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slot<T> {
    pub id: u16,
    pub state: Option<T>,
    pub previous: Link,
    pub next: Link,
    /// Belongs to `index`.
    pub links: [Link; 4],
}

impl<T: State> storage::Slot for Slot<T> {
    const VACANT: Self = Self {
        id: 0,
        state: None,
        previous: 0,
        next: 0,
        links: [NIL; 4],
    };
}
