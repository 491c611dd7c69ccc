//! The error conditions that this crate asks a caller to send.

use core::fmt;

/// An error condition to put in a `detach`, an `end` or a `close` (sections 2.8.15 to 2.8.18).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Condition {
    /// `amqp:decode-error`
    DecodeError,
    /// `amqp:invalid-field`
    InvalidField,
    /// `amqp:illegal-state`
    IllegalState,
    /// `amqp:not-implemented`
    NotImplemented,
    /// `amqp:resource-limit-exceeded`
    ResourceLimitExceeded,
    /// `amqp:connection:framing-error`
    FramingError,
    /// `amqp:session:window-violation`
    WindowViolation,
    /// `amqp:session:errant-link`
    ErrantLink,
    /// `amqp:session:handle-in-use`
    HandleInUse,
    /// `amqp:session:unattached-handle`
    UnattachedHandle,
    /// `amqp:link:transfer-limit-exceeded`
    TransferLimitExceeded,
}

impl Condition {
    /// The symbol on the wire.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::DecodeError => "amqp:decode-error",
            Self::InvalidField => "amqp:invalid-field",
            Self::IllegalState => "amqp:illegal-state",
            Self::NotImplemented => "amqp:not-implemented",
            Self::ResourceLimitExceeded => "amqp:resource-limit-exceeded",
            Self::FramingError => "amqp:connection:framing-error",
            Self::WindowViolation => "amqp:session:window-violation",
            Self::ErrantLink => "amqp:session:errant-link",
            Self::HandleInUse => "amqp:session:handle-in-use",
            Self::UnattachedHandle => "amqp:session:unattached-handle",
            Self::TransferLimitExceeded => "amqp:link:transfer-limit-exceeded",
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
