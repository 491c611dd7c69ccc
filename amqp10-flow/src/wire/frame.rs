//! What a connection carries.

use core::fmt;

use super::code;
use crate::{Attach, Begin, Detach, Disposition, End, Flow, Transfer};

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

/// One unit of a connection's byte stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Frame<'a> {
    /// The eight bytes that start a connection, and start it again after SASL.
    ProtocolHeader(ProtocolHeader),
    /// A frame with no body (section 2.4.5).
    Heartbeat {
        /// The author's channel, which means nothing here.
        channel: u16,
    },
    /// A frame of a session.
    Performative {
        /// The author's channel for the session.
        channel: u16,
        /// The frame's body.
        performative: Performative<'a>,
    },
    /// A frame that moves no window.
    Other(Other<'a>),
}

impl Frame<'_> {
    /// The specification's name for the frame, or `protocol-header` or `heartbeat`.
    #[must_use]
    pub const fn name(&self) -> &'static str {
        match self {
            Self::ProtocolHeader(_) => "protocol-header",
            Self::Heartbeat { .. } => "heartbeat",
            Self::Performative { performative, .. } => performative.name(),
            Self::Other(other) => other.kind.name(),
        }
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

/// Which layer of AMQP 1.0.0 comes next (sections 2.2, 5.2 and 5.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum ProtocolHeader {
    /// AMQP frames.
    Amqp,
    /// A TLS handshake.
    Tls,
    /// SASL frames.
    Sasl,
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

/// The body of a session's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Performative<'a> {
    /// Starts a session.
    Begin(Begin<'a>),
    /// Starts a link.
    Attach(Attach<'a>),
    /// States the windows and the credit.
    Flow(Flow<'a>),
    /// Carries a message, or part of one.
    Transfer(Transfer<'a>),
    /// Settles deliveries, or reports their state.
    Disposition(Disposition<'a>),
    /// Ends a link.
    Detach(Detach<'a>),
    /// Ends a session.
    End(End<'a>),
}

impl<'a> Performative<'a> {
    /// The frame that carries this on `channel`.
    #[inline]
    #[must_use]
    pub const fn on_channel(self, channel: u16) -> Frame<'a> {
        Frame::Performative {
            channel,
            performative: self,
        }
    }

    const fn name(&self) -> &'static str {
        match self {
            Self::Begin(_) => "begin",
            Self::Attach(_) => "attach",
            Self::Flow(_) => "flow",
            Self::Transfer(_) => "transfer",
            Self::Disposition(_) => "disposition",
            Self::Detach(_) => "detach",
            Self::End(_) => "end",
        }
    }
}

/// A frame that moves no window, with its body left encoded.
///
/// A SASL body may hold a password, so no formatting or serialization shows the body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Other<'a> {
    pub(super) kind: OtherKind,
    pub(super) channel: u16,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) body: &'a [u8],
}

impl<'a> Other<'a> {
    /// Which frame it is.
    #[must_use]
    pub const fn kind(&self) -> OtherKind {
        self.kind
    }

    /// The channel in the frame's header.
    #[must_use]
    pub const fn channel(&self) -> u16 {
        self.channel
    }

    /// The encoded body, from its descriptor on.
    #[must_use]
    pub const fn body(&self) -> &'a [u8] {
        self.body
    }
}

impl fmt::Debug for Other<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Other")
            .field("kind", &self.kind)
            .field("channel", &self.channel)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Other<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{} on channel {}", self.kind, self.channel);
    }
}

#[cfg(feature = "arbitrary")]
impl<'a> arbitrary::Arbitrary<'a> for Other<'a> {
    fn arbitrary(u: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        let (kind, body): (_, &[u8]) = u.choose_iter([
            (OtherKind::Open, &b"\x00\x53\x10\xc0\x03\x01\xa1\x00"[..]),
            (OtherKind::Close, b"\x00\x53\x18\x45"),
            (OtherKind::SaslOutcome, b"\x00\x53\x44\xc0\x03\x01\x50\x00"),
        ])?;
        let channel = u.arbitrary()?;
        Ok(Self {
            kind,
            channel,
            body,
        })
    }
}

/// The frames that move no window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum OtherKind {
    /// `open` (section 2.7.1).
    Open,
    /// `close` (section 2.7.9).
    Close,
    /// `sasl-mechanisms` (section 5.3.3.1).
    SaslMechanisms,
    /// `sasl-init` (section 5.3.3.2).
    SaslInit,
    /// `sasl-challenge` (section 5.3.3.3).
    SaslChallenge,
    /// `sasl-response` (section 5.3.3.4).
    SaslResponse,
    /// `sasl-outcome` (section 5.3.3.5).
    SaslOutcome,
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

    const fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Close => "close",
            Self::SaslMechanisms => "sasl-mechanisms",
            Self::SaslInit => "sasl-init",
            Self::SaslChallenge => "sasl-challenge",
            Self::SaslResponse => "sasl-response",
            Self::SaslOutcome => "sasl-outcome",
        }
    }
}
