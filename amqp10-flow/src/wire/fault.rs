//! A parser's error.

use super::error::{DecodeError, DecodeErrorKind as Kind};
use super::field::Field;

/// What a parser found wrong, in one word: a number for the kind, then the byte at fault and its
/// maximum. Every parser can fail in several places. The public error would be put together and
/// copied piece by piece at each of them, and a word is one constant in one register.
#[derive(Clone, Copy)]
pub(super) struct Fault(u32);

impl Fault {
    pub(super) const TRUNCATED: Self = Self(0);
    pub(super) const UNKNOWN_DESCRIPTOR: Self = Self(2);
    pub(super) const BAD_COUNT: Self = Self(3);
    pub(super) const MISSING: Self = Self(4);
    pub(super) const BAD_TEXT: Self = Self(6);

    #[inline]
    pub(super) const fn wrong_type(constructor: u8) -> Self {
        Self(u32::from_le_bytes([1, constructor, 0, 0]))
    }

    #[inline]
    pub(super) const fn out_of_range(value: u8, max: u8) -> Self {
        Self(u32::from_le_bytes([5, value, max, 0]))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn at(self, field: Field) -> DecodeError {
        let kind = match self.0.to_le_bytes() {
            [0, ..] => Kind::Truncated,
            [1, constructor, ..] => Kind::WrongType { constructor },
            [2, ..] => Kind::UnknownDescriptor,
            [3, ..] => Kind::BadCount,
            [4, ..] => Kind::Missing,
            [5, value, max, _] => Kind::OutOfRange {
                value: value.into(),
                max: max.into(),
            },
            _ => Kind::BadText,
        };
        kind.at(field)
    }
}

impl From<Fault> for nom::Err<Fault> {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self::Error(fault)
    }
}

impl From<nom::Err<Self>> for Fault {
    #[inline]
    fn from(error: nom::Err<Self>) -> Self {
        match error {
            nom::Err::Error(fault) | nom::Err::Failure(fault) => fault,
            nom::Err::Incomplete(_) => Self::TRUNCATED,
        }
    }
}

impl nom::error::ParseError<&[u8]> for Fault {
    fn from_error_kind(_: &[u8], _: nom::error::ErrorKind) -> Self {
        Self::TRUNCATED
    }

    fn append(_: &[u8], _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// The error of a parser that was reading `field`.
pub(super) fn place(error: nom::Err<Fault>, field: Field) -> DecodeError {
    Fault::from(error).at(field)
}
