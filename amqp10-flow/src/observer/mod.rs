//! The same ledgers, for someone who watches both directions and sends nothing.
//!
//! An observer judges both ends, so it refuses nothing that was really sent. It may stand anywhere
//! on the path, so it reports only what no crossing of frames can explain.

mod link;
mod session;

pub use link::LinkObserver;
pub use session::{SessionObserver, Side};

use crate::Serial;
use crate::grant::{Grant, remaining};

/// What an observer knows of where a sender's counter started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    /// The sender has yet to say.
    Awaited,
    /// The sender has yet to say, and the receiver has granted from a count of its own invention.
    Presumed,
    Known(Serial),
    /// It was said before we began to watch, and no flow has given a count since.
    Missed,
    /// It was missed, and the count comes from flows. It may be low.
    Estimated,
    /// It was missed, but the count and the limit are now certain.
    Recovered,
}

/// What can be wrong with the count that a receiver grants from.
enum BadBase {
    Early(Serial),
    Ahead(Serial),
    Missing,
}

impl Origin {
    const fn has_count(self) -> bool {
        matches!(self, Self::Known(_) | Self::Estimated | Self::Recovered)
    }

    /// Whether the sender can be held to the grants that were seen.
    const fn is_certain(self) -> bool {
        !matches!(self, Self::Missed | Self::Estimated)
    }

    /// The sender's `begin` or `attach` gives its first count.
    fn start(&mut self, grant: &mut Grant, initial: Serial) {
        match self {
            Self::Presumed => grant.move_to(initial),
            _ => grant.start_at(initial),
        }
        *self = Self::Known(initial);
    }

    /// A flow gives the count while it is uncertain.
    fn estimate(&mut self, grant: &mut Grant, count: Serial) {
        if *self == Self::Missed {
            *grant = Grant::NEW;
            grant.start_at(count);
        }
        grant.move_to(count);
        *self = Self::Estimated;
    }

    /// What a receiver's grant of `amount` from `base` leaves, as the sender will read it.
    fn resolve(
        &mut self,
        grant: &mut Grant,
        base: Option<Serial>,
        amount: u32,
    ) -> (Option<u32>, Option<BadBase>) {
        let ahead = base.filter(|base| base.is_after(grant.count()));
        let (base, fault) = match (*self, base) {
            (Self::Awaited | Self::Presumed, None) => (grant.count(), None),
            (Self::Awaited | Self::Presumed, Some(base)) => {
                *self = Self::Presumed;
                grant.start_at(base);
                (base, Some(BadBase::Early(base)))
            }
            (Self::Known(initial), None) => (initial, Some(BadBase::Missing)),
            (Self::Missed | Self::Estimated | Self::Recovered, None) => {
                // It counts from a start that we never saw.
                *self = Self::Missed;
                return (None, None);
            }
            (Self::Known(_) | Self::Recovered, Some(base)) => (base, ahead.map(BadBase::Ahead)),
            (Self::Estimated, Some(base)) if ahead.is_none() => (base, None),
            (Self::Missed | Self::Estimated, Some(base)) => {
                self.estimate(grant, base);
                (base, None)
            }
        };
        (Some(remaining(amount, base, grant.count())), fault)
    }
}
