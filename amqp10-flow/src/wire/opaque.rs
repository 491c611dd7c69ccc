//! Checks on the values that stay encoded, and the few things worth reading from them.

use super::code;
use super::composite::{List, descriptor, elements, list};
use super::error::{DecodeError, DecodeErrorKind as Kind};
use super::fault::{Fault, place};
use super::field::Field;
use super::primitive::{Parsed, any, before, byte, string, symbol, wrong_type};
use crate::{Described, Map, Symbols, Terminus};

pub(super) fn map(input: &[u8]) -> Parsed<'_, Map<'_>> {
    let (rest, entries) = elements(code::MAP8, input)?;
    // Keys and values are both counted (section 1.6.23).
    if entries.count & 1 == 1 {
        return Err(Fault::BAD_COUNT.into());
    }
    Ok((rest, Map(before(rest, input))))
}

pub(super) fn symbols(input: &[u8]) -> Parsed<'_, Symbols<'_>> {
    let rest = if let [code::ARRAY8 | code::ARRAY32, ..] = input {
        let (rest, array) = elements(code::ARRAY8, input)?;
        // An empty array means the same as null, whatever its type (section 1.4).
        if array.count > 0 {
            match byte(array.input)? {
                (_, code::SYMBOL8 | code::SYMBOL32) => {}
                (_, other) => return wrong_type(other),
            }
        }
        rest
    } else {
        symbol(input)?.0
    };
    Ok((rest, Symbols(before(rest, input))))
}

pub(super) fn described(input: &[u8]) -> Parsed<'_, Described<'_>> {
    descriptor(input)?;
    any(input).map(|(rest, encoded)| (rest, Described(encoded)))
}

/// A terminus in the field whose usual type has the descriptor `usual`.
pub(super) fn terminus(usual: u8, input: &[u8]) -> Parsed<'_, Terminus<'_>> {
    let (fields, number) = descriptor(input)?;
    let (rest, encoded) = any(input)?;
    match address_in(fields) {
        Some((later, address)) if number == Some(usual) && later.is_empty() => {
            Ok((rest, Terminus::Address(address)))
        }
        _ => Ok((rest, Terminus::Encoded(Described(encoded)))),
    }
}

/// The later fields in the list of a source or a target, and its address.
fn address_in(fields: &[u8]) -> Option<(List<'_>, &str)> {
    list(fields).ok()?.1.next(string).ok()
}

/// Runs `parser` on bytes that must hold one value and nothing else.
fn whole<'a, T>(
    name: Field,
    parser: fn(&'a [u8]) -> Parsed<'a, T>,
    encoded: &'a [u8],
) -> Result<T, DecodeError> {
    match parser(encoded).map_err(|error| place(error, name))? {
        ([], value) => Ok(value),
        _ => Err(Kind::BadCount.at(name)),
    }
}

impl<'a> Map<'a> {
    /// Takes a map that another codec has encoded.
    ///
    /// # Errors
    /// The bytes are not exactly one map.
    pub fn from_encoded(encoded: &'a [u8]) -> Result<Self, DecodeError> {
        whole(Field::MAP, map, encoded)
    }
}

impl<'a> Symbols<'a> {
    /// Takes capabilities that another codec has encoded.
    ///
    /// # Errors
    /// The bytes are not exactly one symbol, or one array of symbols.
    pub fn from_encoded(encoded: &'a [u8]) -> Result<Self, DecodeError> {
        whole(Field::SYMBOLS, symbols, encoded)
    }
}

impl<'a> Described<'a> {
    /// Takes a described value that another codec has encoded.
    ///
    /// # Errors
    /// The bytes are not exactly one described value.
    pub fn from_encoded(encoded: &'a [u8]) -> Result<Self, DecodeError> {
        whole(Field::DESCRIBED, described, encoded)
    }
}

impl<'a> Terminus<'a> {
    /// The node's address, if this is a source or a target that has one.
    #[must_use]
    pub fn address(&self) -> Option<&'a str> {
        match *self {
            Self::Address(address) => Some(address),
            Self::Encoded(encoded) => match descriptor(encoded.0) {
                Ok((fields, Some(code::SOURCE | code::TARGET))) => Some(address_in(fields)?.1),
                _ => None,
            },
        }
    }
}
