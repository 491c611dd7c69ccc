//! How frames are sized and marked in a byte stream.

use super::code;
use crate::{Frame, OtherKind, ProtocolHeader};

/// The caller's limit on a whole frame, header included: its `max-frame-size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MaxSize(pub(super) u32);

impl MaxSize {
    /// Any size that the header can state.
    pub const ANY: Self = Self(u32::MAX);

    /// At most `bytes`. A peer may always send 512 (section 2.7.1), so less refuses legal frames.
    #[must_use]
    pub const fn new(bytes: u32) -> Self {
        Self(bytes)
    }
}

/// A frame without a message's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Head<'a> {
    /// The frame. A transfer's `payload` is empty.
    pub frame: Frame<'a>,
    /// How many bytes of the frame follow: a transfer's payload, and 0 for any other frame.
    pub remaining: usize,
}

impl ProtocolHeader {
    /// The protocol id and the version, which follow `AMQP`.
    pub(super) const fn version(self) -> [u8; 4] {
        match self {
            Self::Amqp => [0, 1, 0, 0],
            Self::Tls => [2, 1, 0, 0],
            Self::Sasl => [3, 1, 0, 0],
        }
    }
}

impl OtherKind {
    pub(super) const fn of_descriptor(number: u8) -> Option<Self> {
        Some(match number {
            code::OPEN => Self::Open,
            code::CLOSE => Self::Close,
            code::SASL_MECHANISMS => Self::SaslMechanisms,
            code::SASL_INIT => Self::SaslInit,
            code::SASL_CHALLENGE => Self::SaslChallenge,
            code::SASL_RESPONSE => Self::SaslResponse,
            code::SASL_OUTCOME => Self::SaslOutcome,
            _ => return None,
        })
    }

    /// The type in the frame's header.
    pub(super) const fn frame_type(self) -> u8 {
        match self {
            Self::Open | Self::Close => code::AMQP_FRAME,
            _ => code::SASL_FRAME,
        }
    }
}
