//! A window in no protocol's terms.

use core::{fmt, num::NonZeroU32};

use crate::storage::Storage;

/// How far a sender may run ahead of its receiver, in no protocol's terms.
///
/// Windows are ordered from the narrowest to the widest, so the smaller of two governs when they
/// stand in series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Window {
    /// Nothing may be sent.
    Stopped,
    /// Nothing is sent ahead, but one message comes when the application asks.
    OnDemand,
    /// Up to this many messages.
    Bounded(NonZeroU32),
    /// As many as the sender has.
    Unlimited,
}

impl Window {
    /// Room for `count` messages, so 0 is [`Stopped`](Self::Stopped).
    ///
    /// This is for a number of messages. A protocol's setting goes through its own type, as in
    /// `Window::from(Prefetch::from_wire(0))`.
    #[must_use]
    pub const fn room_for(count: u32) -> Self {
        match NonZeroU32::new(count) {
            Some(count) => Self::Bounded(count),
            None => Self::Stopped,
        }
    }

    /// How many messages may be sent without being asked for. `None` is no limit.
    #[must_use]
    pub const fn ahead(self) -> Option<u32> {
        match self {
            Self::Stopped | Self::OnDemand => Some(0),
            Self::Bounded(count) => Some(count.get()),
            Self::Unlimited => None,
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => f.write_str("stopped"),
            Self::OnDemand => f.write_str("on demand"),
            Self::Bounded(count) => write!(f, "up to {count}"),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

/// `window`, narrowed to an equal part of what the storage can track.
pub(super) fn fit<S: Storage>(window: Window, parts: usize) -> Window {
    let room = S::CAPACITY
        .checked_div(parts)
        .filter(|_| S::CAPACITY < usize::MAX);
    let room = room.and_then(|room| u32::try_from(room).ok());
    window.min(room.map_or(Window::Unlimited, Window::room_for))
}
