//! Parsers for the primitive types (section 1.6).
//!
//! The leaves are written here because nom's own are slower across crates and can reach a panic.

use nom::{IResult, Parser, combinator::flat_map};

use super::code;
use super::fault::Fault;

pub(super) type Parsed<'a, T> = IResult<&'a [u8], T, Fault>;

#[inline]
fn array<const N: usize>(input: &[u8]) -> Parsed<'_, [u8; N]> {
    match input.split_first_chunk() {
        Some((bytes, rest)) => Ok((rest, *bytes)),
        None => Err(Fault::TRUNCATED.into()),
    }
}

#[inline]
pub(super) fn byte(input: &[u8]) -> Parsed<'_, u8> {
    array(input).map(|(rest, [byte])| (rest, byte))
}

#[inline]
fn be_u16(input: &[u8]) -> Parsed<'_, u16> {
    array(input).map(|(rest, bytes)| (rest, u16::from_be_bytes(bytes)))
}

#[inline]
fn be_u32(input: &[u8]) -> Parsed<'_, u32> {
    array(input).map(|(rest, bytes)| (rest, u32::from_be_bytes(bytes)))
}

/// A length from the wire. One that this machine cannot address is longer than any input.
#[inline]
pub(super) fn length(wire: u32) -> usize {
    usize::try_from(wire).unwrap_or(usize::MAX)
}

#[inline]
fn take<'a>(len: u32) -> impl Fn(&'a [u8]) -> Parsed<'a, &'a [u8]> {
    move |input| match input.split_at_checked(length(len)) {
        Some((taken, rest)) => Ok((rest, taken)),
        None => Err(Fault::TRUNCATED.into()),
    }
}

/// A size or a count, as wide as `constructor` says.
#[inline]
pub(super) fn width<'a>(constructor: u8) -> impl Fn(&'a [u8]) -> Parsed<'a, u32> {
    move |input| match constructor & code::WIDE {
        0 => byte(input).map(|(rest, narrow)| (rest, narrow.into())),
        _ => be_u32(input),
    }
}

/// The contents of a value that has the constructor `narrow`, or its wide form.
#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn variable(narrow: u8, input: &[u8]) -> Parsed<'_, &[u8]> {
    match byte(input)? {
        (rest, constructor) if constructor & !code::WIDE == narrow => sized(constructor, rest),
        (_, other) => wrong_type(other),
    }
}

/// A size, and the bytes that it covers.
#[cfg_attr(not(target_os = "none"), inline)]
fn sized(constructor: u8, input: &[u8]) -> Parsed<'_, &[u8]> {
    flat_map(width(constructor), take).parse_complete(input)
}

#[inline]
pub(super) fn wrong_type<'a, T>(constructor: u8) -> Parsed<'a, T> {
    Err(Fault::wrong_type(constructor).into())
}

#[inline]
pub(super) fn out_of_range<'a, T>(value: u8, max: u8) -> Parsed<'a, T> {
    Err(Fault::out_of_range(value, max).into())
}

#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn boolean(input: &[u8]) -> Parsed<'_, bool> {
    match byte(input)? {
        (rest, code::TRUE) => Ok((rest, true)),
        (rest, code::FALSE) => Ok((rest, false)),
        (rest, code::BOOLEAN) => match byte(rest)? {
            (rest, 0) => Ok((rest, false)),
            (rest, 1) => Ok((rest, true)),
            (_, other) => out_of_range(other, 1),
        },
        (_, other) => wrong_type(other),
    }
}

#[cfg_attr(not(target_os = "none"), inline)]
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn ubyte(input: &[u8]) -> Parsed<'_, u8> {
    match byte(input)? {
        (rest, code::UBYTE) => byte(rest),
        (_, other) => wrong_type(other),
    }
}

#[inline]
pub(super) fn ushort(input: &[u8]) -> Parsed<'_, u16> {
    match byte(input)? {
        (rest, code::USHORT) => be_u16(rest),
        (_, other) => wrong_type(other),
    }
}

#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn uint(input: &[u8]) -> Parsed<'_, u32> {
    match byte(input)? {
        (rest, code::UINT0) => Ok((rest, 0)),
        (rest, code::UINT8) => byte(rest).map(|(rest, small)| (rest, small.into())),
        (rest, code::UINT32) => be_u32(rest),
        (_, other) => wrong_type(other),
    }
}

pub(super) fn ulong(input: &[u8]) -> Parsed<'_, u64> {
    let (rest, len) = match byte(input)? {
        (rest, code::ULONG0) => (rest, 0),
        (rest, code::ULONG8) => (rest, 1),
        (rest, code::ULONG64) => (rest, 8),
        (_, other) => return wrong_type(other),
    };
    let (rest, bytes) = take(len)(rest)?;
    Ok((
        rest,
        bytes
            .iter()
            .fold(0, |high, byte| high << 8 | u64::from(*byte)),
    ))
}

#[inline]
pub(super) fn string(input: &[u8]) -> Parsed<'_, &str> {
    let (rest, bytes) = variable(code::STRING8, input)?;
    match valid_start(bytes) {
        text if text.len() == bytes.len() => Ok((rest, text)),
        _ => Err(Fault::BAD_TEXT.into()),
    }
}

/// A string for people to read, up to its first byte that is not UTF-8. A peer that cuts a long
/// description within a character must not hide the condition beside it.
pub(super) fn prose(input: &[u8]) -> Parsed<'_, &str> {
    variable(code::STRING8, input).map(|(rest, bytes)| (rest, valid_start(bytes)))
}

#[inline]
pub(super) fn symbol(input: &[u8]) -> Parsed<'_, &str> {
    match variable(code::SYMBOL8, input)? {
        (rest, bytes) if is_ascii(bytes) => Ok((rest, valid_start(bytes))),
        _ => Err(Fault::BAD_TEXT.into()),
    }
}

/// As much of `bytes` as is UTF-8.
#[cfg_attr(target_os = "none", inline(never))]
fn valid_start(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// Symbols are short, and the slice's own method takes a word at a time in much more code.
pub(super) fn is_ascii(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii)
}

/// Any one value, as its encoding.
///
/// A compound value is passed over by its size. Only descriptors nest without one, and a counter
/// follows those (section 1.2).
pub(super) fn any(input: &[u8]) -> Parsed<'_, &[u8]> {
    let mut rest = input;
    let mut values = 1_usize;
    while let Some(later) = values.checked_sub(1) {
        let (data, constructor) = byte(rest)?;
        (rest, values) = match constructor {
            code::DESCRIBED => (data, later.saturating_add(2)),
            _ => (data_of(constructor, data)?.0, later),
        };
    }
    Ok((rest, before(rest, input)))
}

/// The part of `input` that was read to leave `rest`.
#[inline]
pub(super) fn before<'a>(rest: &[u8], input: &'a [u8]) -> &'a [u8] {
    let len = input.len().wrapping_sub(rest.len());
    input.get(..len).unwrap_or(input)
}

/// The data after a constructor, whose high nibble gives its width even if the type is unknown.
fn data_of(constructor: u8, input: &[u8]) -> Parsed<'_, &[u8]> {
    // A low nibble of F announces one more byte of constructor.
    let (input, _) = take((constructor & 0x0f == 0x0f).into())(input)?;
    let len = match constructor >> 4 {
        // 0, 1, 2, 4, 8 or 16 bytes.
        class @ 0x4..=0x9 => 1 << class >> 5,
        0xa..=0xf => return sized(constructor, input),
        _ => return wrong_type(constructor),
    };
    take(len)(input)
}
