//! Delivery tags and the methods that give deliveries back.

use core::{fmt, num::NonZeroU64};

/// The server's number for a delivery. It is never 0 and means something only on its own channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DeliveryTag(NonZeroU64);

impl DeliveryTag {
    /// Tag 1, with which brokers start a channel.
    pub const FIRST: Self = Self(NonZeroU64::MIN);

    /// Reads the wire's integer. `None` for 0, which names no delivery.
    #[must_use]
    pub const fn from_wire(tag: u64) -> Option<Self> {
        match NonZeroU64::new(tag) {
            Some(tag) => Some(Self(tag)),
            None => None,
        }
    }

    /// The wire's integer.
    #[must_use]
    pub const fn to_wire(self) -> u64 {
        self.0.get()
    }

    pub(crate) const fn successor(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for DeliveryTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `basic.ack`. From the client it ends deliveries; from the server it is a publisher confirm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Ack {
    /// `None` is 0 on the wire: everything outstanding with `multiple`, and an error without.
    pub delivery_tag: Option<DeliveryTag>,
    /// Also covers every earlier outstanding delivery of the channel.
    pub multiple: bool,
}

impl Ack {
    /// Covers everything outstanding at the broker, even deliveries that the client has yet to see.
    /// [`Self::up_to`] the newest tag is safer.
    pub const ALL: Self = Self {
        delivery_tag: None,
        multiple: true,
    };

    /// Covers one delivery.
    #[must_use]
    pub const fn single(tag: DeliveryTag) -> Self {
        Self {
            delivery_tag: Some(tag),
            multiple: false,
        }
    }

    /// Covers `tag` and all that is outstanding before it.
    #[must_use]
    pub const fn up_to(tag: DeliveryTag) -> Self {
        Self {
            delivery_tag: Some(tag),
            multiple: true,
        }
    }
}

/// `basic.nack`, an extension: refuses the deliveries that the same [`Ack`] would cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Nack {
    /// As in [`Ack`].
    pub delivery_tag: Option<DeliveryTag>,
    /// As in [`Ack`].
    pub multiple: bool,
    /// Puts the messages back on their queues.
    pub requeue: bool,
}

/// `basic.reject`: refuses one delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Reject {
    /// `None` is 0 on the wire, which is an error.
    pub delivery_tag: Option<DeliveryTag>,
    /// Puts the message back on its queue.
    pub requeue: bool,
}

/// `basic.recover` or `basic.recover-async`: asks for all that is outstanding to be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Recover {
    /// Through the queues, rather than straight to the same consumers.
    pub requeue: bool,
}
