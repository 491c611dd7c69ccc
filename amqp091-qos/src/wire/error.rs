//! Why bytes are not a frame, and why a value cannot become bytes.

use super::field::Field;
use crate::{ReplyCode, ShortStrError};

/// Malformed input. The connection cannot go on after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[error("{} {kind} ({})", field.name(), self.code())]
pub struct DecodeError {
    kind: DecodeErrorKind,
    field: Field,
}

/// What is wrong with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[repr(u32)] // With a narrower tag, the octets after it are copied one by one.
pub enum DecodeErrorKind {
    /// The protocol header is for another version, given by its last four octets. A server answers
    /// with its own header and no close (section 4.2.2).
    #[error("is for version {}-{}-{}-{}, not 0-0-9-1", .0[0], .0[1], .0[2], .0[3])]
    UnsupportedVersion([u8; 4]),
    /// A frame or a table entry is of no known type. For a frame, section 4.2.3 says to hang up
    /// without a close.
    #[error("has the unknown type {0:#04x}")]
    UnknownType(u8),
    /// The frame does not end in `0xCE`. Section 4.2.3 says to hang up without a close.
    #[error("is {0:#04x}, not 0xce")]
    BadFrameEnd(u8),
    /// The frame is above the caller's limit.
    #[error("makes a frame of {size} bytes, above the limit of {max}")]
    TooLarge {
        /// The size of the whole frame.
        size: u64,
        /// The limit.
        max: u64,
    },
    /// The field runs past the end of its frame or table.
    #[error("is cut short")]
    Truncated,
    /// The frame goes on after its last field.
    #[error("has bytes after the last field")]
    TrailingBytes,
    /// A short string breaks its rules.
    #[error("{0}")]
    BadText(ShortStrError),
    /// The field may not hold this value.
    #[error("may not be {0}")]
    IllegalValue(u16),
    /// A content header is for a class that has no content.
    #[error("is {0}, a class without content")]
    WrongClass(u16),
    /// What belongs on channel 0 came on this channel.
    #[error("is {0}, but must be 0")]
    NotChannelZero(u16),
    /// What belongs on an open channel came on channel 0.
    #[error("is 0, which is for the connection alone")]
    ChannelZero,
}

impl DecodeError {
    #[inline]
    pub(super) const fn new(field: Field, kind: DecodeErrorKind) -> Self {
        Self { kind, field }
    }

    /// What is wrong.
    #[must_use]
    pub const fn kind(&self) -> DecodeErrorKind {
        self.kind
    }

    /// The field at fault, by its name in the specification.
    #[must_use]
    pub const fn field(&self) -> &'static str {
        self.field.name()
    }

    /// The code for `connection.close`.
    #[must_use]
    pub const fn code(&self) -> ReplyCode {
        use DecodeErrorKind as Kind;
        match self.kind {
            Kind::UnsupportedVersion(_) => ReplyCode::NOT_IMPLEMENTED,
            Kind::UnknownType(_)
            | Kind::BadFrameEnd(_)
            | Kind::TooLarge { .. }
            | Kind::Truncated
            | Kind::TrailingBytes
            | Kind::WrongClass(_) => ReplyCode::FRAME_ERROR,
            Kind::BadText(_) | Kind::IllegalValue(_) => ReplyCode::SYNTAX_ERROR,
            Kind::NotChannelZero(_) => ReplyCode::COMMAND_INVALID,
            Kind::ChannelZero => ReplyCode::CHANNEL_ERROR,
        }
    }
}

/// Why a frame was not written. The buffer is untouched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum EncodeError {
    /// The buffer is too small.
    #[error("the frame needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// The frame's length.
        needed: usize,
    },
    /// The value may not go on the wire.
    #[error("{field} {reason}")]
    Illegal {
        /// Where, by the specification's names.
        field: &'static str,
        /// The rule that it breaks.
        reason: &'static str,
    },
}
