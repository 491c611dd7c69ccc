//! What a connection carries.

use core::fmt;

use crate::{Attach, Begin, Detach, Disposition, End, ErrorInfo, Flow, Transfer};

/// One unit of a connection's byte stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
// With a tag of its own, firmware that builds only performatives links no code to write the rest.
#[cfg_attr(target_os = "none", repr(u32))]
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

impl<'a> Frame<'a> {
    /// A `close` with no error (section 2.7.9).
    pub const CLOSE: Self = Self::Other(Other {
        kind: OtherKind::Close,
        channel: 0,
        // The descriptor of `close`, and an empty list.
        body: b"\x00\x53\x18\x45",
    });

    /// The frame that carries a performative, such as an [`Attach`], on its author's `channel`.
    #[inline]
    #[must_use]
    pub fn new(channel: u16, performative: impl Into<Performative<'a>>) -> Self {
        performative.into().on_channel(channel)
    }

    /// The part of a message that a `transfer` carries. Any other frame has none.
    #[inline]
    #[must_use]
    pub const fn payload(&self) -> &'a [u8] {
        match self {
            Self::Performative {
                performative: Performative::Transfer(transfer),
                ..
            } => transfer.payload,
            _ => &[],
        }
    }

    /// Why a `detach` or an `end` was sent, if it says. With the `codec` feature, a `close` too.
    #[must_use]
    pub fn error(&self) -> Option<ErrorInfo<'a>> {
        match self {
            Self::Performative {
                performative:
                    Performative::Detach(Detach { error, .. }) | Performative::End(End { error }),
                ..
            } => *error,
            #[cfg(feature = "codec")]
            Self::Other(close) => close.error(),
            _ => None,
        }
    }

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

impl<'a> From<Begin<'a>> for Performative<'a> {
    #[inline]
    fn from(begin: Begin<'a>) -> Self {
        Self::Begin(begin)
    }
}

impl<'a> From<Attach<'a>> for Performative<'a> {
    #[inline]
    fn from(attach: Attach<'a>) -> Self {
        Self::Attach(attach)
    }
}

impl<'a> From<Flow<'a>> for Performative<'a> {
    #[inline]
    fn from(flow: Flow<'a>) -> Self {
        Self::Flow(flow)
    }
}

impl<'a> From<Transfer<'a>> for Performative<'a> {
    #[inline]
    fn from(transfer: Transfer<'a>) -> Self {
        Self::Transfer(transfer)
    }
}

impl<'a> From<Disposition<'a>> for Performative<'a> {
    #[inline]
    fn from(disposition: Disposition<'a>) -> Self {
        Self::Disposition(disposition)
    }
}

impl<'a> From<Detach<'a>> for Performative<'a> {
    #[inline]
    fn from(detach: Detach<'a>) -> Self {
        Self::Detach(detach)
    }
}

impl<'a> From<End<'a>> for Performative<'a> {
    #[inline]
    fn from(end: End<'a>) -> Self {
        Self::End(end)
    }
}

/// A frame that moves no window, with its body left encoded.
///
/// A SASL body may hold a password, so no formatting or serialization shows the body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Other<'a> {
    pub(crate) kind: OtherKind,
    pub(crate) channel: u16,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) body: &'a [u8],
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
