//! Why bytes are not a frame, or a value cannot become one.

use super::field::Field;
use crate::Condition;

/// The input is malformed. The connection cannot go on: close it with [`code`](Self::code).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[error("{}: {kind} ({})", self.field(), self.code())]
pub struct DecodeError {
    kind: DecodeErrorKind,
    field: Field,
}

impl DecodeError {
    /// What is wrong.
    #[must_use]
    pub const fn kind(&self) -> DecodeErrorKind {
        self.kind
    }

    /// Where, by the specification's names: `flow.link-credit`, `frame.size`.
    #[must_use]
    pub const fn field(&self) -> &'static str {
        self.field.name()
    }

    /// The condition to put on the wire.
    #[must_use]
    pub const fn code(&self) -> Condition {
        use DecodeErrorKind as Kind;
        match self.kind {
            Kind::UnsupportedProtocol { .. } => Condition::NotImplemented,
            Kind::TooLarge { .. } | Kind::BadHeader { .. } => Condition::FramingError,
            Kind::Missing | Kind::OutOfRange { .. } => Condition::InvalidField,
            Kind::Truncated
            | Kind::WrongType { .. }
            | Kind::UnknownDescriptor
            | Kind::BadCount
            | Kind::BadText => Condition::DecodeError,
        }
    }
}

/// What is wrong with malformed input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[repr(u32)]
pub enum DecodeErrorKind {
    /// The protocol header is not one of AMQP 1.0's (section 2.2).
    #[error("AMQP {}-{}-{}-{} is not a header of AMQP 1.0", .version[0], .version[1], .version[2], .version[3])]
    UnsupportedProtocol {
        /// The four bytes after `AMQP`. AMQP 0-9-1 has `[0, 0, 9, 1]`.
        version: [u8; 4],
    },
    /// The frame is above the caller's limit.
    #[error("{size} bytes is above the limit of {limit}")]
    TooLarge {
        /// The size in the frame's header.
        size: u32,
        /// The caller's limit.
        limit: u32,
    },
    /// The frame's size, data offset or type is impossible (section 2.3.1).
    #[error("{value} is impossible in this frame header")]
    BadHeader {
        /// The number in the header.
        value: u32,
    },
    /// A value runs past the end of the frame or list that holds it.
    #[error("runs past the end of what holds it")]
    Truncated,
    /// A value does not have its field's type.
    #[error("constructor {constructor:#04x} is the wrong type")]
    WrongType {
        /// The value's first byte.
        constructor: u8,
    },
    /// The descriptor names no type that may stand here.
    #[error("the descriptor names no type that may stand here")]
    UnknownDescriptor,
    /// The number of elements disagrees with the size, or is odd in a map.
    #[error("the count of elements does not fit")]
    BadCount,
    /// A mandatory field is null or left off.
    #[error("is mandatory, but missing")]
    Missing,
    /// A boolean, a settle mode or the length of a delivery-tag is out of range.
    #[error("{value} is above the maximum of {max}")]
    OutOfRange {
        /// The value, or the length.
        value: u32,
        /// The highest that is legal.
        max: u32,
    },
    /// A string is not UTF-8, or a symbol is not ASCII.
    #[error("is not valid text")]
    BadText,
}

impl DecodeErrorKind {
    #[inline]
    pub(super) const fn at(self, field: Field) -> DecodeError {
        DecodeError { kind: self, field }
    }
}

#[doc(hidden)]
impl nom::error::ParseError<&[u8]> for DecodeError {
    fn from_error_kind(_: &[u8], _: nom::error::ErrorKind) -> Self {
        DecodeErrorKind::Truncated.at(Field::UNKNOWN)
    }

    fn append(_: &[u8], _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// A frame was not encoded. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum EncodeError {
    /// The buffer is shorter than the frame.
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
