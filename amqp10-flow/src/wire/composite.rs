//! Composite types: a descriptor, then a list of positional fields (section 1.4).

use nom::Parser;

use super::code;
use super::error::{DecodeError, DecodeErrorKind as Kind, place};
use super::primitive::{Parsed, any, byte, sized, ulong, width, wrong_type};

/// A descriptor, as its number. `None` is a type that this crate cannot know.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn descriptor(input: &[u8]) -> Parsed<'_, Option<u8>> {
    match input {
        [code::DESCRIBED, code::ULONG8, number, rest @ ..] => Ok((rest, Some(*number))),
        _ => long_descriptor(input),
    }
}

#[cold]
fn long_descriptor(input: &[u8]) -> Parsed<'_, Option<u8>> {
    let input = match byte(input)? {
        (rest, code::DESCRIBED) => rest,
        (_, other) => return wrong_type(other),
    };
    match byte(input)? {
        (rest, constructor @ (code::SYMBOL8 | code::SYMBOL32)) => {
            sized(constructor, rest).map(|(rest, symbol)| (rest, code::of_symbol(symbol)))
        }
        _ => ulong
            .map(|number| u8::try_from(number).ok())
            .parse_complete(input),
    }
}

/// A list, ready to be read field by field.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn list(input: &[u8]) -> Parsed<'_, Fields<'_>> {
    let (rest, (input, count)) = match byte(input)? {
        (rest, code::LIST8) => elements(code::LIST8, rest)?,
        (rest, code::LIST32) => elements(code::LIST32, rest)?,
        (rest, code::LIST0) => (rest, (&[][..], 0)),
        (_, other) => return wrong_type(other),
    };
    Ok((rest, Fields { input, count }))
}

/// The encoded elements of a list, a map or an array, and their count.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn elements(constructor: u8, input: &[u8]) -> Parsed<'_, (&[u8], u32)> {
    let (rest, contents) = sized(constructor, input)?;
    Ok((rest, width(constructor)(contents)?))
}

/// The fields of a list that are still to be read.
pub(super) struct Fields<'a> {
    input: &'a [u8],
    /// The list's count less the fields read. The size bounds the reading, so this is compared
    /// only once, at the end.
    count: u32,
}

impl<'a> Fields<'a> {
    /// The next field. Null and left off are both `None`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn optional<T>(
        &mut self,
        field: &'static str,
        parser: impl Fn(&'a [u8]) -> Parsed<'a, T>,
    ) -> Result<Option<T>, DecodeError> {
        let (rest, value) = match self.input {
            [] => return Ok(None),
            [code::NULL, rest @ ..] => (rest, None),
            input => match parser(input) {
                Ok((rest, value)) => (rest, Some(value)),
                Err(error) => return Err(place(error, field)),
            },
        };
        self.input = rest;
        self.count = self.count.wrapping_sub(1);
        Ok(value)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn mandatory<T>(
        &mut self,
        field: &'static str,
        parser: impl Fn(&'a [u8]) -> Parsed<'a, T>,
    ) -> Result<T, DecodeError> {
        self.optional(field, parser)?.ok_or(Kind::Missing.at(field))
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn or_default<T: Default>(
        &mut self,
        field: &'static str,
        parser: impl Fn(&'a [u8]) -> Parsed<'a, T>,
    ) -> Result<T, DecodeError> {
        self.optional(field, parser).map(Option::unwrap_or_default)
    }

    /// Passes over any fields beyond the known ones, and checks the list's count.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn finish(self, name: &'static str) -> Result<(), DecodeError> {
        if self.is_finished() {
            Ok(())
        } else {
            Self::skip(self.input, self.count, name)
        }
    }

    /// It takes the parts, so that `Fields` needs no address and can stay in registers.
    #[cold]
    fn skip(input: &'a [u8], count: u32, name: &'static str) -> Result<(), DecodeError> {
        let mut fields = Self { input, count };
        while !fields.input.is_empty() {
            fields.optional(name, any)?;
        }
        match fields.count {
            0 => Ok(()),
            _ => Err(Kind::BadCount.at(name)),
        }
    }

    /// The list cut to at most `wanted` fields, if those are well framed.
    pub(super) fn first(self, wanted: u32) -> Option<Self> {
        let count = self.count.min(wanted);
        let rest = (0..count).try_fold(self.input, |rest, _| Some(any(rest).ok()?.0))?;
        let input = self
            .input
            .get(..self.input.len().checked_sub(rest.len())?)?;
        Some(Self { input, count })
    }

    /// Whether exactly the fields that the count promised have been read.
    #[inline]
    pub(super) const fn is_finished(&self) -> bool {
        self.input.is_empty() && self.count == 0
    }
}

/// A composite within a field, whose list `read` turns into a value.
#[inline]
pub(super) fn nested<'a, T>(
    input: &'a [u8],
    name: &'static str,
    read: impl FnOnce(&mut Fields<'a>) -> Result<T, DecodeError>,
) -> Parsed<'a, T> {
    let (rest, mut fields) = list(input)?;
    let value = read(&mut fields).map_err(nom::Err::Error)?;
    fields.finish(name).map_err(nom::Err::Error)?;
    Ok((rest, value))
}
