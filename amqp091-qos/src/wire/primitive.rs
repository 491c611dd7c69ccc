//! Leaf parsers for the field types of section 4.2.5. Each takes its field, for errors.
//!
//! They stand in for nom's own, which are slower without LTO and leave panic paths in firmware.

use nom::error::{ErrorKind, ParseError};

use super::field::Field;
use super::{DecodeError, DecodeErrorKind as Kind};
use crate::{DeliveryTag, ShortStr, ShortStrError, Table};

/// A [`DecodeError`] that fits a register, since every field can fail and hand one up. It also keeps
/// nom's traits off the public error.
#[repr(align(4))]
pub(super) struct Fault(Field, Flaw);

/// The kinds of error that one field can have.
pub(super) enum Flaw {
    Truncated,
    Zero,
    BadText(ShortStrError),
    UnknownType(u8),
}

impl ParseError<&[u8]> for Fault {
    fn from_error_kind(_: &[u8], _: ErrorKind) -> Self {
        Self(Field::Payload, Flaw::Truncated)
    }

    fn append(_: &[u8], _: ErrorKind, other: Self) -> Self {
        other
    }
}

pub(super) type Parsed<'a, T> = nom::IResult<&'a [u8], T, Fault>;

#[cold]
pub(super) fn fault(field: Field, flaw: Flaw) -> nom::Err<Fault> {
    nom::Err::Failure(Fault(field, flaw))
}

/// Leaves nom. The input was a whole payload, so running out of it is malformed.
#[inline]
pub(super) fn finish<T>(parsed: Parsed<'_, T>) -> Result<(&[u8], T), DecodeError> {
    parsed.map_err(|error| explain(&error))
}

#[cold]
const fn explain(error: &nom::Err<Fault>) -> DecodeError {
    let (nom::Err::Error(Fault(field, flaw)) | nom::Err::Failure(Fault(field, flaw))) = error
    else {
        return DecodeError::new(Field::Payload, Kind::Truncated);
    };
    let kind = match *flaw {
        Flaw::Truncated => Kind::Truncated,
        Flaw::Zero => Kind::IllegalValue(0),
        Flaw::BadText(error) => Kind::BadText(error),
        Flaw::UnknownType(kind) => Kind::UnknownType(kind),
    };
    DecodeError::new(*field, kind)
}

#[inline]
fn array<'a, const N: usize>(field: Field, input: &'a [u8]) -> Parsed<'a, [u8; N]> {
    match input.split_first_chunk() {
        Some((octets, rest)) => Ok((rest, *octets)),
        None => Err(fault(field, Flaw::Truncated)),
    }
}

#[inline]
pub(super) fn take<'a>(field: Field, len: usize, input: &'a [u8]) -> Parsed<'a, &'a [u8]> {
    match input.split_at_checked(len) {
        Some((octets, rest)) => Ok((rest, octets)),
        None => Err(fault(field, Flaw::Truncated)),
    }
}

#[inline]
pub(super) fn octet<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, u8> {
    move |input| array(field, input).map(|(rest, [octet])| (rest, octet))
}

/// A bit that has its octet to itself.
#[inline]
pub(super) fn bit<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, bool> {
    move |input| array(field, input).map(|(rest, [octet])| (rest, octet & 1 != 0))
}

#[inline]
pub(super) fn short<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, u16> {
    move |input| array(field, input).map(|(rest, octets)| (rest, u16::from_be_bytes(octets)))
}

#[inline]
pub(super) fn long<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, u32> {
    move |input| array(field, input).map(|(rest, octets)| (rest, u32::from_be_bytes(octets)))
}

#[inline]
pub(super) fn long_long<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, u64> {
    move |input| array(field, input).map(|(rest, octets)| (rest, u64::from_be_bytes(octets)))
}

/// The tag of an acknowledgement, which may be 0.
#[cfg_attr(not(target_os = "none"), inline)]
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn tag_or_zero(input: &[u8]) -> Parsed<'_, Option<DeliveryTag>> {
    long_long(Field::DeliveryTag)(input).map(|(rest, tag)| (rest, DeliveryTag::from_wire(tag)))
}

/// The tag of a delivery, which may not (the `delivery-tag` domain).
#[inline]
pub(super) fn tag(input: &[u8]) -> Parsed<'_, DeliveryTag> {
    match tag_or_zero(input)? {
        (rest, Some(tag)) => Ok((rest, tag)),
        (_, None) => Err(fault(Field::DeliveryTag, Flaw::Zero)),
    }
}

/// The octets of a short string, unchecked.
#[inline]
pub(super) fn short_octets<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, &'a [u8]> {
    move |input| {
        let (input, [len]) = array(field, input)?;
        take(field, len.into(), input)
    }
}

#[inline]
pub(super) fn short_str<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, ShortStr<'a>> {
    #[cfg_attr(not(target_os = "none"), inline)]
    move |input| {
        let (rest, octets) = short_octets(field)(input)?;
        match ShortStr::from_wire(octets) {
            Ok(text) => Ok((rest, text)),
            Err(error) => Err(fault(field, Flaw::BadText(error))),
        }
    }
}

/// A short string that brokers pass on unchecked, or cut at any octet. To refuse it would lose the
/// delivery tag or the reply code beside it.
#[inline]
pub(super) fn foreign_text<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, ShortStr<'a>> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    move |input| {
        let (rest, octets) = short_octets(field)(input)?;
        Ok((rest, ShortStr::salvage(octets)))
    }
}

#[inline]
pub(super) fn long_str<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, &'a [u8]> {
    move |input| {
        let (input, len) = long(field)(input)?;
        take(field, len.try_into().unwrap_or(usize::MAX), input)
    }
}

#[inline]
pub(super) fn table<'a>(field: Field) -> impl Fn(&'a [u8]) -> Parsed<'a, Table<'a>> {
    move |input| long_str(field)(input).map(|(rest, entries)| (rest, Table(entries)))
}
