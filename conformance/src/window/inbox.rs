//! The deliveries that a receiver has not acknowledged yet.

use super::{Delivery, DeliveryId, Means, Outcome, SettleError, Window};
use crate::storage::{Entry, Storage};
use crate::table::Table;

/// A delivery's name on the wire.
pub trait Name: Entry {
    fn key(self) -> u64;
}

impl Name for amqp10_flow::Serial {
    fn key(self) -> u64 {
        self.get().into()
    }
}

impl Name for mqtt5_flow::PacketId {
    fn key(self) -> u64 {
        self.to_wire().into()
    }
}

impl Name for amqp091_qos::DeliveryTag {
    fn key(self) -> u64 {
        self.to_wire()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inbox<W: Name, S: Storage> {
    /// By id, in order of arrival.
    open: Table<W, S>,
    /// By name, in the order in which they were settled.
    settled: Table<(W, Outcome), S>,
    next_id: u64,
    /// The most that were ever here at once on this connection.
    peak: usize,
    /// How many acknowledgements may go whatever the window.
    released: usize,
}

impl<W: Name, S: Storage> Inbox<W, S> {
    pub const NEW: Self = Self {
        open: Table::NEW,
        settled: Table::NEW,
        next_id: 0,
        peak: 0,
        released: 0,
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
        if self.open.push(id.0, wire).is_none() {
            return Delivery::Unwindowed;
        }
        self.peak = self
            .peak
            .max(self.open.count().saturating_add(self.withheld()));
        Delivery::Unsettled(id)
    }

    /// Records the outcome, and gives the delivery's name on the wire.
    pub fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<W, SettleError> {
        let wire = self.open.take(id.0).ok_or(SettleError::NotOpen)?;
        let slot = self.settled.push(wire.key(), (wire, outcome));
        slot.map(|_| wire).ok_or(SettleError::NotOpen)
    }

    pub fn holds(&self, wire: W) -> bool {
        self.settled.find(wire.key(), |_| true).is_some()
    }

    /// The delivery that has had an outcome for longest.
    pub fn oldest_settled(&self) -> Option<(W, Outcome)> {
        self.settled.front()
    }

    pub fn withheld(&self) -> usize {
        self.settled.count()
    }

    pub fn release_withheld(&mut self) {
        self.released = self.withheld();
    }

    /// Whether one more acknowledgement may go out, when the peer keeps to `announced` and the
    /// acknowledgements that are withheld must narrow that to `wanted`.
    ///
    /// A peer may use less than was announced, and withholding more than it uses would stop it. So
    /// the measure is the most that it has had outstanding.
    pub fn may_acknowledge(&self, announced: Window, wanted: Window) -> bool {
        match (announced.ahead(), wanted.ahead()) {
            _ if self.released > 0 => true,
            (Some(_), Some(0)) => false,
            (Some(announced), Some(wanted)) => {
                let [announced, wanted] =
                    [announced, wanted].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
                self.withheld() > self.peak.min(announced).saturating_sub(wanted)
            }
            // Withholding does not slow a peer that has no limit.
            _ => true,
        }
    }

    /// Forgets a delivery that is no longer outstanding on the wire.
    pub fn remove(&mut self, wire: W) {
        if self.settled.take(wire.key()).is_some() {
            self.released = self.released.saturating_sub(1);
            return;
        }
        let open = self.open.entries().find(|(_, open)| **open == wire);
        open.map(|(id, _)| id).map(|id| self.open.take(id));
    }

    pub fn clear(&mut self) {
        self.open.clear();
        self.settled.clear();
        (self.peak, self.released) = (0, 0);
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
