//! How much a relay holds, and what it does with traffic that no window bounds.

use core::{fmt, num::NonZeroU32};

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
    /// For messages that are handed back again and again. `None` retries without end.
    pub poison: Option<Poison>,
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
            poison: None,
        }
    }

    /// With this many spare places.
    #[must_use]
    pub const fn with_spare(self, spare: u32) -> Self {
        Self { spare, ..self }
    }

    /// With a cap on the attempts at one message, and what follows the last.
    #[must_use]
    pub const fn with_attempts(self, attempts: NonZeroU32, then: Exhausted) -> Self {
        let poison = Some(Poison { attempts, then });
        Self { poison, ..self }
    }
}

/// The cap on attempts at a message that upstream cannot take back: any from MQTT, and any that
/// needs no acknowledgement. An AMQP broker takes a released message back, and counts for itself.
///
/// An attempt ends when the message is released, by downstream or by the caller. One that a lost
/// link or connection cuts short is not counted, since the message may be innocent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Poison {
    /// How many attempts a message gets.
    pub attempts: NonZeroU32,
    /// What follows the last.
    pub then: Exhausted,
}

/// What becomes of a message that has used its attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exhausted {
    /// Reject it upstream. An MQTT broker discards it.
    Reject,
    /// Accept it upstream, which discards it without complaint.
    Discard,
    /// Keep it, unacknowledged, among the [`parked`](crate::relay::Relay::parked) messages, for the
    /// caller to store elsewhere and then finish.
    Park,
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

/// `window + spare` is more than the relay's storage holds, or the window has fewer places than
/// there are sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub struct StorageTooSmall {
    /// `window + spare`.
    pub bound: u64,
    /// The storage's capacity.
    pub capacity: usize,
    /// How many sources there are, if they are what does not fit.
    pub sources: Option<usize>,
}

impl fmt::Display for StorageTooSmall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            bound,
            capacity,
            sources,
        } = self;
        match sources {
            Some(sources) => write!(
                f,
                "the window is too narrow to give {sources} sources a place each"
            ),
            None => write!(
                f,
                "the relay may hold {bound} messages, but its storage has room for {capacity}"
            ),
        }
    }
}
