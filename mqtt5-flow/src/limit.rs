//! The window as it is announced.

use core::{fmt, num::NonZeroU16};

use crate::{ReasonCode, Storage, storage::slots};

/// How many unacknowledged QoS 1 and QoS 2 PUBLISH packets its announcer accepts: 1 to 65,535
/// (3.1.2.11.3, 3.2.2.3.3). MQTT has no value for "stop" and none for "unlimited".
///
/// ```
/// use mqtt5_flow::ReceiveMaximum;
///
/// assert!(ReceiveMaximum::from_wire(0).is_err());
/// assert_eq!(ReceiveMaximum::in_force(None).to_wire(), 65_535);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ReceiveMaximum(NonZeroU16);

impl ReceiveMaximum {
    /// One delivery at a time.
    pub const MIN: Self = Self(NonZeroU16::MIN);
    /// 65,535, which is also what an absent property means.
    pub const MAX: Self = Self(NonZeroU16::MAX);

    /// A limit of `count` deliveries.
    #[must_use]
    pub const fn new(count: NonZeroU16) -> Self {
        Self(count)
    }

    /// Reads the property's value.
    ///
    /// # Errors
    ///
    /// 0 is a Protocol Error.
    pub const fn from_wire(value: u16) -> Result<Self, ZeroReceiveMaximum> {
        match NonZeroU16::new(value) {
            Some(count) => Ok(Self(count)),
            None => Err(ZeroReceiveMaximum),
        }
    }

    /// The property's value.
    #[must_use]
    pub const fn to_wire(self) -> u16 {
        self.0.get()
    }

    /// The limit that holds after a CONNECT or CONNACK with this property, or without one.
    #[must_use]
    pub const fn in_force(announced: Option<Self>) -> Self {
        match announced {
            Some(limit) => limit,
            None => Self::MAX,
        }
    }

    /// Whether a receiver with this storage can track all that the limit invites. For a limit that
    /// may be absent, ask [`in_force`](Self::in_force) first.
    ///
    /// ```
    /// use mqtt5_flow::{Fixed, ReceiveMaximum};
    ///
    /// const { assert!(ReceiveMaximum::MIN.fits::<Fixed<8>>()) };
    /// assert!(!ReceiveMaximum::in_force(None).fits::<Fixed<8>>());
    /// ```
    #[must_use]
    pub const fn fits<S: Storage>(self) -> bool {
        self.0.get() <= slots::<S>()
    }
}

impl fmt::Display for ReceiveMaximum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A Receive Maximum of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[error("Receive Maximum 0 is a protocol error: the range is 1 to 65535, and absent means 65535")]
pub struct ZeroReceiveMaximum;

impl ZeroReceiveMaximum {
    /// The reason code to close with: a server puts it in CONNACK, a client in DISCONNECT.
    #[must_use]
    pub const fn code(self) -> ReasonCode {
        ReasonCode::PROTOCOL_ERROR
    }
}
