//! Checks on the values that stay encoded, and the few things worth reading from them.

use nom::{Parser, sequence::preceded};

use super::composite::{Fields, descriptor, elements, list};
use super::error::place;
use super::performative::error_info;
use super::primitive::{Parsed, any, byte, string, symbol, uint, wrong_type};
use super::{DecodeError, DecodeErrorKind as Kind, Other, OtherKind, code};
use crate::{Described, ErrorInfo, Map, Symbols, Terminus};

pub(super) fn map(input: &[u8]) -> Parsed<'_, Map<'_>> {
    let (_, (_, count)) = match byte(input)? {
        (rest, constructor @ (code::MAP8 | code::MAP32)) => elements(constructor, rest)?,
        (_, other) => return wrong_type(other),
    };
    // Keys and values are both counted (section 1.6.23).
    if count & 1 == 1 {
        return Err(Kind::BadCount.unplaced());
    }
    any.map(Map).parse_complete(input)
}

pub(super) fn symbols(input: &[u8]) -> Parsed<'_, Symbols<'_>> {
    if let (rest, constructor @ (code::ARRAY8 | code::ARRAY32)) = byte(input)? {
        let (_, (elements, count)) = elements(constructor, rest)?;
        // An empty array means the same as null, whatever its type (section 1.4).
        if count > 0 {
            match byte(elements)? {
                (_, code::SYMBOL8 | code::SYMBOL32) => {}
                (_, other) => return wrong_type(other),
            }
        }
    } else {
        symbol(input)?;
    }
    any.map(Symbols).parse_complete(input)
}

pub(super) fn described(input: &[u8]) -> Parsed<'_, Described<'_>> {
    descriptor(input)?;
    any.map(Described).parse_complete(input)
}

/// A terminus in the field whose usual type has the descriptor `usual`.
pub(super) fn terminus(usual: u8, input: &[u8]) -> Parsed<'_, Terminus<'_>> {
    let (rest, encoded) = described(input)?;
    let terminus = match address_of(encoded) {
        Some((number, address, later)) if number == usual && later.is_finished() => {
            Terminus::Address(address)
        }
        _ => Terminus::Encoded(encoded),
    };
    Ok((rest, terminus))
}

/// The descriptor and the address of a source or a target, and its later fields.
fn address_of(terminus: Described<'_>) -> Option<(u8, &str, Fields<'_>)> {
    let (_, (number, mut fields)) = (descriptor, list).parse_complete(terminus.0).ok()?;
    let number = number.filter(|number| matches!(*number, code::SOURCE | code::TARGET))?;
    let address = fields.optional("address", string).ok()??;
    Some((number, address, fields))
}

/// Runs `parser` on bytes that must hold one value and nothing else.
fn whole<'a, T>(
    name: &'static str,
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
        whole("map", map, encoded)
    }
}

impl<'a> Symbols<'a> {
    /// Takes capabilities that another codec has encoded.
    ///
    /// # Errors
    /// The bytes are not exactly one symbol, or one array of symbols.
    pub fn from_encoded(encoded: &'a [u8]) -> Result<Self, DecodeError> {
        whole("symbols", symbols, encoded)
    }
}

impl<'a> Described<'a> {
    /// Takes a described value that another codec has encoded.
    ///
    /// # Errors
    /// The bytes are not exactly one described value.
    pub fn from_encoded(encoded: &'a [u8]) -> Result<Self, DecodeError> {
        whole("described", described, encoded)
    }
}

impl<'a> Terminus<'a> {
    /// The node's address, if this is a source or a target that has one.
    #[must_use]
    pub fn address(&self) -> Option<&'a str> {
        match *self {
            Self::Address(address) => Some(address),
            Self::Encoded(encoded) => address_of(encoded).map(|(_, address, _)| address),
        }
    }
}

impl<'a> Other<'a> {
    /// An `open`, a `close` or a SASL frame, from a body that another codec has encoded.
    ///
    /// # Errors
    /// The body is not a described list of one of those kinds.
    pub fn from_encoded(channel: u16, body: &'a [u8]) -> Result<Self, DecodeError> {
        let (_, (number, _)) = (descriptor, list)
            .parse_complete(body)
            .map_err(|error| place(error, "frame.body"))?;
        let kind = number.and_then(OtherKind::of_descriptor);
        let kind = kind.ok_or(Kind::UnknownDescriptor.at("frame.body"))?;
        Ok(Self {
            kind,
            channel,
            body,
        })
    }

    /// The error of a `close`, if it has one that is well formed.
    #[must_use]
    pub fn error(&self) -> Option<ErrorInfo<'a>> {
        let mut fields = self.fields_of(OtherKind::Close)?;
        fields.optional("close.error", error_info).ok()?
    }

    /// The `max-frame-size` of an `open`, if it states one.
    #[must_use]
    pub fn max_frame_size(&self) -> Option<u32> {
        let mut fields = self.fields_of(OtherKind::Open)?;
        fields.optional("open.container-id", any).ok()?;
        fields.optional("open.hostname", any).ok()?;
        fields.optional("open.max-frame-size", uint).ok()?
    }

    fn fields_of(&self, kind: OtherKind) -> Option<Fields<'a>> {
        let (_, fields) = preceded(descriptor, list).parse_complete(self.body).ok()?;
        (self.kind == kind).then_some(fields)
    }
}
