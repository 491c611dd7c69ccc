//! The deliveries that a receiver has not acknowledged yet.

use super::{Delivery, DeliveryId, Means, Outcome, SettleError, Window};
use crate::Storage;
use crate::storage::{Entry, Queue};

/// Deliveries in order of arrival, each with its name `W` on the wire.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inbox<W: Entry, S: Storage> {
    deliveries: S::Queue<Received<W>>,
    next_id: u64,
    /// How many have an outcome.
    settled: usize,
    /// The most that were ever here at once on this connection.
    peak: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Received<W> {
    id: DeliveryId,
    wire: W,
    outcome: Option<Outcome>,
}

impl<W: Entry, S: Storage> Inbox<W, S> {
    pub const NEW: Self = Self {
        deliveries: Queue::NEW,
        next_id: 0,
        settled: 0,
        peak: 0,
    };

    /// `window`, narrowed to what the storage can track.
    pub fn fit(window: Window) -> Window {
        window.min(u32::try_from(S::CAPACITY).map_or(Window::Unlimited, Window::room_for))
    }

    /// Records a delivery that the protocol's machine has taken. That has the same capacity, so only
    /// a failed allocation leaves a delivery untracked, and then it is never acknowledged.
    pub fn add(&mut self, wire: W) -> Delivery {
        let id = DeliveryId(self.next_id);
        self.next_id = self.next_id.wrapping_add(1);
        if self.deliveries.add(Received {
            id,
            wire,
            outcome: None,
        }) {
            self.peak = self.peak.max(self.deliveries.count());
            Delivery::Unsettled(id)
        } else {
            Delivery::Unwindowed
        }
    }

    /// Records the outcome, and gives the delivery's name on the wire.
    pub fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<W, SettleError> {
        let open = self
            .deliveries
            .find(|open| open.id == id && open.outcome.is_none());
        let (index, open) = open.ok_or(SettleError::NotOpen)?;
        self.deliveries.replace(
            index,
            Received {
                outcome: Some(outcome),
                ..open
            },
        );
        self.settled = self.settled.saturating_add(1);
        Ok(open.wire)
    }

    pub fn holds(&self, wire: W) -> bool {
        self.deliveries
            .entries()
            .any(|received| received.wire == wire)
    }

    /// The oldest delivery that has an outcome.
    pub fn oldest_settled(&self) -> Option<(W, Outcome)> {
        if self.settled == 0 {
            return None;
        }
        self.deliveries
            .entries()
            .find_map(|received| Some((received.wire, received.outcome?)))
    }

    /// Whether one more acknowledgement may go out, when the peer keeps to `announced` and the
    /// acknowledgements that are withheld must narrow that to `wanted`.
    ///
    /// A peer may use less than was announced, and withholding more than it uses would stop it. So
    /// the measure is the most that it has had outstanding.
    pub fn may_acknowledge(&self, announced: Window, wanted: Window) -> bool {
        match (announced.ahead(), wanted.ahead()) {
            (Some(_), Some(0)) => false,
            (Some(announced), Some(wanted)) => {
                let [announced, wanted] =
                    [announced, wanted].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
                self.settled > self.peak.min(announced).saturating_sub(wanted)
            }
            // Withholding does not slow a peer that has no limit.
            _ => true,
        }
    }

    /// Forgets a delivery that is no longer outstanding on the wire.
    pub fn remove(&mut self, wire: W) {
        let found = self.deliveries.find(|received| received.wire == wire);
        let taken = found.and_then(|(index, _)| self.deliveries.take(index));
        if taken.is_some_and(|received| received.outcome.is_some()) {
            self.settled = self.settled.saturating_sub(1);
        }
    }

    pub fn clear(&mut self) {
        *self = Self {
            next_id: self.next_id,
            ..Self::NEW
        };
    }
}

/// How `wanted` takes effect where the `announced` limit cannot change.
pub fn means_under(announced: Window, wanted: Window) -> Means {
    if wanted == announced {
        Means::Handshake
    } else if wanted < announced && announced != Window::Unlimited {
        Means::WithheldAcks
    } else {
        Means::NotPossible
    }
}
