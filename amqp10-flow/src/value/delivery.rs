//! The performatives that carry and settle messages.

use crate::{Described, ErrorInfo, Handle, Map, ReceiverSettleMode, Role, Serial};

/// The `transfer` performative (section 2.7.5): one frame of a delivery.
///
/// The default value is a last frame with every optional field unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Transfer<'a> {
    /// The sender's handle for the link.
    pub handle: Handle,
    /// The delivery's number within the session. Required on its first frame.
    pub delivery_id: Option<Serial>,
    /// The delivery's name within the link, of at most 32 bytes. Required on its first frame.
    pub delivery_tag: Option<&'a [u8]>,
    /// 0 for the standard format. Required on a delivery's first frame.
    pub message_format: Option<u32>,
    /// The sender has settled the delivery. Absent means what the earlier frames said, or false.
    pub settled: Option<bool>,
    /// Another frame of this delivery follows.
    pub more: bool,
    /// The mode for this delivery, in place of the link's.
    pub rcv_settle_mode: Option<ReceiverSettleMode>,
    /// The delivery's state at the sender.
    pub state: Option<DeliveryState<'a>>,
    /// The delivery was begun on an earlier attachment of the link.
    pub resume: bool,
    /// The delivery is given up. This ends and settles it, whatever `more` says.
    pub aborted: bool,
    /// The receiver need not hurry its disposition.
    pub batchable: bool,
    /// This frame's part of the message.
    pub payload: &'a [u8],
}

impl<'a> Transfer<'a> {
    /// The longest delivery-tag, in bytes (section 2.8.7).
    pub const MAX_TAG_LEN: usize = 32;

    /// A whole, unsettled delivery in the standard format, with no payload yet.
    #[inline]
    #[must_use]
    pub fn new(handle: Handle, delivery_id: Serial, delivery_tag: &'a [u8]) -> Self {
        Self {
            handle,
            delivery_id: Some(delivery_id),
            delivery_tag: Some(delivery_tag),
            message_format: Some(0),
            ..Self::default()
        }
    }
}

/// The `disposition` performative (section 2.7.6): news about a range of deliveries, on any of
/// the session's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Disposition<'a> {
    /// The author's role. A receiver's disposition is about deliveries that its peer sent.
    pub role: Role,
    /// The first delivery-id of the range.
    pub first: Serial,
    /// The last delivery-id of the range. Absent means `first`.
    pub last: Option<Serial>,
    /// The author has settled the deliveries. A state alone settles nothing.
    pub settled: bool,
    /// The deliveries' state at the author.
    pub state: Option<DeliveryState<'a>>,
    /// The peer need not hurry its answer.
    pub batchable: bool,
}

impl Disposition<'_> {
    /// Settles one delivery with a plain outcome. Set `last` to settle a range.
    #[inline]
    #[must_use]
    pub fn settle(role: Role, delivery_id: Serial, outcome: Outcome) -> Self {
        Self {
            role,
            first: delivery_id,
            last: None,
            settled: true,
            state: Some(outcome.into()),
            batchable: false,
        }
    }

    /// The outcome, if the state is one.
    #[inline]
    #[must_use]
    pub fn outcome(&self) -> Option<Outcome> {
        self.state.as_ref().and_then(DeliveryState::outcome)
    }
}

/// How a delivery ended, without the details (section 3.4).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Outcome {
    /// The message was processed.
    Accepted,
    /// The message is invalid, and is not to be delivered again.
    Rejected,
    /// The message was not acted on, and may be delivered again.
    Released,
    /// The message may be delivered again, with changes.
    Modified,
}

/// A delivery's state in full (section 3.4). `Outcome::into` makes one with no details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum DeliveryState<'a> {
    /// How much of the message has arrived. This is not an outcome.
    Received {
        /// The first section that is not whole.
        section_number: u32,
        /// The first byte missing from that section.
        section_offset: u64,
    },
    /// See [`Outcome::Accepted`].
    Accepted,
    /// See [`Outcome::Rejected`].
    Rejected {
        /// Why.
        error: Option<ErrorInfo<'a>>,
    },
    /// See [`Outcome::Released`].
    Released,
    /// See [`Outcome::Modified`].
    Modified {
        /// This counts as a failed attempt.
        delivery_failed: bool,
        /// The message is not to come to this link again.
        undeliverable_here: bool,
        /// Annotations to merge into the message.
        message_annotations: Option<Map<'a>>,
    },
    /// Any other state, such as a transaction's.
    Other(Described<'a>),
}

impl DeliveryState<'_> {
    /// The outcome, if the state is one.
    #[inline]
    #[must_use]
    pub const fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::Accepted => Some(Outcome::Accepted),
            Self::Rejected { .. } => Some(Outcome::Rejected),
            Self::Released => Some(Outcome::Released),
            Self::Modified { .. } => Some(Outcome::Modified),
            Self::Received { .. } | Self::Other(_) => None,
        }
    }
}

impl From<Outcome> for DeliveryState<'_> {
    #[inline]
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Accepted => Self::Accepted,
            Outcome::Rejected => Self::Rejected { error: None },
            Outcome::Released => Self::Released,
            Outcome::Modified => Self::Modified {
                delivery_failed: false,
                undeliverable_here: false,
                message_annotations: None,
            },
        }
    }
}
