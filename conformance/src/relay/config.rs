//! How much a relay holds, and what it does with traffic that no window bounds.

use core::num::NonZeroU32;

/// A relay's bound, and its policy for each kind of message that the window does not stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Config {
    /// The most messages that upstream is ever granted.
    pub window: NonZeroU32,
    /// Further places, for the two policies below. The relay holds at most `window + spare`.
    pub spare: u32,
    /// For QoS 0 and no-ack messages.
    pub unwindowed: Unwindowed,
    /// For messages beyond what upstream was granted.
    pub overrun: Overrun,
}

impl Config {
    /// With no spare places.
    #[must_use]
    pub const fn new(window: NonZeroU32, unwindowed: Unwindowed, overrun: Overrun) -> Self {
        Self {
            window,
            spare: 0,
            unwindowed,
            overrun,
        }
    }

    /// With this many spare places.
    #[must_use]
    pub const fn with_spare(self, spare: u32) -> Self {
        Self { spare, ..self }
    }
}

/// What becomes of a message that escapes windows. Upstream never sends such a message again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unwindowed {
    /// Drop it.
    Drop,
    /// Forward it if a spare place is free, and otherwise drop it.
    UseSpare,
}

/// What becomes of a message that upstream had no right to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overrun {
    /// Report the violation, so that the caller closes upstream. The message stays unacknowledged.
    Close,
    /// Forward it if a place is free, and otherwise do the same as `Close`.
    UseSpare,
}

/// `window + spare` is more than the relay's storage holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the relay may hold {bound} messages, but its storage has room for {capacity}")]
#[non_exhaustive]
pub struct StorageTooSmall {
    /// `window + spare`.
    pub bound: u64,
    /// The storage's capacity.
    pub capacity: usize,
}
