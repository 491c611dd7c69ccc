//! A delivery, and what one transfer frame is to it.

use crate::{Handle, ReceiverSettleMode, Serial};

/// What one transfer frame is to its delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Part {
    pub(crate) delivery: Delivery,
    pub(crate) first: bool,
    pub(crate) last: bool,
    pub(crate) aborted: bool,
    pub(crate) settled: bool,
    /// An earlier frame of the delivery made it outstanding, and nothing has released it.
    pub(crate) held: bool,
}

impl Part {
    /// The delivery, whose id a later frame may have left out.
    #[must_use]
    pub const fn delivery(self) -> Delivery {
        self.delivery
    }

    /// The frame starts the delivery, and used one credit.
    #[must_use]
    pub const fn is_first(self) -> bool {
        self.first
    }

    /// The frame ends the delivery, whole or aborted.
    #[must_use]
    pub const fn is_last(self) -> bool {
        self.last
    }

    /// The sender gave the delivery up: discard its payload.
    #[must_use]
    pub const fn is_aborted(self) -> bool {
        self.aborted
    }

    /// This frame or an earlier one settled or aborted the delivery, so no disposition is needed.
    #[must_use]
    pub const fn is_settled(self) -> bool {
        self.settled
    }

    /// The frame ends the delivery's wait for a disposition.
    pub(crate) const fn releases(self) -> bool {
        self.held && self.settled
    }
}

/// A transfer frame that its link has counted, and whose delivery has no id yet. It comes from
/// [`Sender::sent_unnumbered`](crate::Sender::sent_unnumbered).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct Unnumbered(pub(crate) Part);

impl Unnumbered {
    /// The frame starts a delivery, and so needs the session's next delivery-id.
    #[must_use]
    pub const fn is_first(self) -> bool {
        self.0.first
    }

    /// The frame as a part of the delivery `id`.
    #[must_use]
    pub const fn number(self, id: Serial) -> Part {
        let mut part = self.0;
        part.delivery.id = id;
        part
    }
}

/// Which delivery, on which link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Delivery {
    pub(crate) id: Serial,
    pub(crate) handle: Handle,
    pub(crate) rcv_settle_mode: ReceiverSettleMode,
}

impl Delivery {
    /// The delivery-id.
    #[must_use]
    pub const fn id(self) -> Serial {
        self.id
    }

    /// The handle in its transfers, which is the sender's.
    #[must_use]
    pub const fn handle(self) -> Handle {
        self.handle
    }

    /// Whether the receiver may settle it first: the transfer's mode, or else the link's.
    #[must_use]
    pub const fn rcv_settle_mode(self) -> ReceiverSettleMode {
        self.rcv_settle_mode
    }
}

/// Why a delivery cannot be tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Untracked {
    /// There is no room.
    #[error("the storage for unsettled deliveries is full")]
    StorageFull,
    /// A session's delivery-ids must rise, and must not come round to one that is still unsettled.
    #[error("delivery-id {delivery_id} does not follow {newest}")]
    OutOfOrder {
        /// The new delivery's id.
        delivery_id: Serial,
        /// The latest id that is unsettled.
        newest: Serial,
    },
}
