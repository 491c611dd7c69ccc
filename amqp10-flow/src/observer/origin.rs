//! What an observer knows of where a sender's counter started.

use crate::Serial;
use crate::counter::{Counter, Reading};
use crate::grant::Grant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    /// The sender has yet to say.
    Awaited,
    /// The sender has yet to say, and the receiver has granted from a count of its own invention.
    Presumed(Serial),
    Known(Serial),
    /// It was said before we began to watch, and no flow has given a count since.
    Missed,
    /// It was missed, and the count comes from flows. It may be low.
    Estimated,
    /// It was missed, but the count and the limit are certain again.
    Recovered,
}

impl Origin {
    pub(super) const fn is_awaited(self) -> bool {
        matches!(self, Self::Awaited | Self::Presumed(_))
    }

    pub(super) const fn presumed(self) -> Option<Serial> {
        match self {
            Self::Presumed(count) => Some(count),
            _ => None,
        }
    }

    pub(super) const fn has_count(self) -> bool {
        matches!(self, Self::Known(_) | Self::Estimated | Self::Recovered)
    }

    /// Whether the sender can be held to the grants that were seen.
    pub(super) const fn is_certain(self) -> bool {
        !matches!(self, Self::Missed | Self::Estimated)
    }

    /// The sender's `begin` or `attach` gives its first count.
    pub(super) fn start(&mut self, grant: &mut Grant, initial: Serial) {
        grant.start_at(self.presumed().unwrap_or(initial));
        grant.correct_to(initial);
        *self = Self::Known(initial);
    }

    /// A flow gives the count while it is uncertain.
    pub(super) fn estimate(&mut self, grant: &mut Grant, count: Serial) {
        if *self == Self::Missed {
            *grant = Grant::NEW;
            grant.start_at(count);
        }
        grant.move_to(count);
        *self = Self::Estimated;
    }

    /// Reads a receiver's grant of `amount` from `base` as the sender will. `None` means that it
    /// counts from a start that we never saw.
    pub(super) fn read(
        &mut self,
        grant: &mut Grant,
        (reported, informed): (Serial, bool),
        base: Option<Serial>,
        amount: Option<u32>,
    ) -> Option<Reading> {
        let counter = |initial, now| Counter {
            initial,
            reported,
            now,
            informed,
        };
        let initial = match (*self, base) {
            (Self::Awaited | Self::Presumed(_), _) => {
                if amount.is_some() {
                    *self = base.map_or(Self::Awaited, Self::Presumed);
                }
                None
            }
            (Self::Known(initial), _) => Some(initial),
            (_, None) => {
                *self = Self::Missed;
                return None;
            }
            (origin, Some(base)) => {
                // Our own count is the one in doubt, so a base beyond it corrects it.
                let low = origin == Self::Estimated && base.is_after(grant.count());
                if low || origin == Self::Missed {
                    self.estimate(grant, base);
                }
                Some(base)
            }
        };
        Some(counter(initial, grant.count()).read(base, amount.unwrap_or(0)))
    }
}
