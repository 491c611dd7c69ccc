//! Looks into field tables (section 4.2.5.5).

use nom::Parser;

use super::DecodeError;
use super::field::Field;
use super::primitive::{Flaw, Parsed, fault, finish, long_str, octet, short_octets, take};
use crate::Table;

/// The value of an entry in a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum FieldValue<'a> {
    /// A boolean.
    Bool(bool),
    /// A long string, which may hold any octets.
    LongStr(&'a [u8]),
    /// A nested table, not yet looked into.
    Table(Table<'a>),
    /// Any other type.
    Other {
        /// The type's letter.
        kind: u8,
        /// The value, without any length before it.
        octets: &'a [u8],
    },
}

impl<'a> Table<'a> {
    /// The value of the first entry called `name`. Nested tables are stepped over whole.
    ///
    /// The type letters are the ones that brokers use, so `s` is a 16-bit integer and not the
    /// specification's short string.
    ///
    /// # Errors
    ///
    /// An entry before that one is malformed.
    pub fn get(self, name: &str) -> Result<Option<FieldValue<'a>>, DecodeError> {
        let mut input = self.0;
        while !input.is_empty() {
            let (rest, (key, value)) =
                finish((short_octets(Field::EntryName), field_value).parse_complete(input))?;
            if key == name.as_bytes() {
                return Ok(Some(value));
            }
            input = rest;
        }
        Ok(None)
    }
}

fn field_value(input: &[u8]) -> Parsed<'_, FieldValue<'_>> {
    const FIELD: Field = Field::EntryValue;
    let (input, kind) = octet(FIELD)(input)?;
    let (rest, octets) = match kind {
        b'V' => take(FIELD, 0, input),
        b't' | b'b' | b'B' => take(FIELD, 1, input),
        b's' | b'u' | b'U' => take(FIELD, 2, input),
        b'I' | b'i' | b'f' => take(FIELD, 4, input),
        b'D' => take(FIELD, 5, input),
        b'l' | b'L' | b'd' | b'T' => take(FIELD, 8, input),
        b'S' | b'F' | b'A' | b'x' => long_str(FIELD)(input),
        _ => Err(fault(FIELD, Flaw::UnknownType(kind))),
    }?;
    let value = match kind {
        b't' => FieldValue::Bool(octets != [0]),
        b'S' => FieldValue::LongStr(octets),
        b'F' => FieldValue::Table(Table(octets)),
        _ => FieldValue::Other { kind, octets },
    };
    Ok((rest, value))
}
