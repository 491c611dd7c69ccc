//! Looks into field tables (section 4.2.5.5), and into the two methods whose tables say how the
//! broker reads a limit.

use nom::Parser;

use super::primitive::{
    Parsed, bit, fault, finish, long_str, octet, short, short_octets, short_str, table, take,
};
use super::{DecodeError, DecodeErrorKind, MethodId, Other};
use crate::{QueueKind, ShortStr, Table};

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
    pub fn get(self, name: &str) -> Result<Option<FieldValue<'a>>, DecodeError> {
        let mut input = self.0;
        while !input.is_empty() {
            let (rest, (key, value)) =
                finish((short_octets("field-name"), field_value).parse_complete(input))?;
            if key == name.as_bytes() {
                return Ok(Some(value));
            }
            input = rest;
        }
        Ok(None)
    }
}

fn field_value(input: &[u8]) -> Parsed<'_, FieldValue<'_>> {
    const FIELD: &str = "field-value";
    let (input, kind) = octet(FIELD)(input)?;
    let (rest, octets) = match kind {
        b'V' => take(FIELD, 0, input),
        b't' | b'b' | b'B' => take(FIELD, 1, input),
        b's' | b'u' | b'U' => take(FIELD, 2, input),
        b'I' | b'i' | b'f' => take(FIELD, 4, input),
        b'D' => take(FIELD, 5, input),
        b'l' | b'L' | b'd' | b'T' => take(FIELD, 8, input),
        b'S' | b'F' | b'A' | b'x' => long_str(FIELD)(input),
        _ => Err(fault(FIELD, DecodeErrorKind::UnknownType(kind))),
    }?;
    let value = match kind {
        b't' => FieldValue::Bool(octets != [0]),
        b'S' => FieldValue::LongStr(octets),
        b'F' => FieldValue::Table(Table(octets)),
        _ => FieldValue::Other { kind, octets },
    };
    Ok((rest, value))
}

/// What a `queue.declare` says about its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeclaredQueue<'a> {
    /// The queue's name. If it is empty the server picks one.
    pub queue: ShortStr<'a>,
    /// From `x-queue-type`. Unknown without it, as the broker's default can be any kind, and in a
    /// passive declaration, whose arguments the broker ignores.
    pub kind: QueueKind,
}

impl<'a> Other<'a> {
    /// The `server-properties` of a `connection.start`, such as `product` and `version`. `None` for
    /// another method.
    pub fn server_properties(&self) -> Result<Option<Table<'a>>, DecodeError> {
        if self.id != MethodId::CONNECTION_START {
            return Ok(None);
        }
        let mut start = (
            octet("version-major"),
            octet("version-minor"),
            table("server-properties"),
        );
        let (_, (_, _, properties)) = finish(start.parse_complete(self.arguments))?;
        Ok(Some(properties))
    }

    /// Whether a `connection.start` announces the capability `per_consumer_qos`, which is to say
    /// RabbitMQ's reading of `global`. `None` for another method.
    pub fn per_consumer_qos(&self) -> Result<Option<bool>, DecodeError> {
        let Some(properties) = self.server_properties()? else {
            return Ok(None);
        };
        let Some(FieldValue::Table(capabilities)) = properties.get("capabilities")? else {
            return Ok(Some(false));
        };
        Ok(Some(
            capabilities.get("per_consumer_qos")? == Some(FieldValue::Bool(true)),
        ))
    }

    /// The queue of a `queue.declare`. `None` for another method.
    pub fn declared_queue(&self) -> Result<Option<DeclaredQueue<'a>>, DecodeError> {
        if self.id != MethodId::QUEUE_DECLARE {
            return Ok(None);
        }
        let mut declare = (
            short("reserved-1"),
            short_str("queue"),
            bit("passive"),
            table("arguments"),
        );
        let (_, (_, queue, passive, arguments)) = finish(declare.parse_complete(self.arguments))?;
        let kind = match arguments.get("x-queue-type")?.filter(|_| !passive) {
            Some(FieldValue::LongStr(b"classic")) => QueueKind::Classic,
            Some(FieldValue::LongStr(b"quorum")) => QueueKind::Quorum,
            Some(FieldValue::LongStr(b"stream")) => QueueKind::Stream,
            _ => QueueKind::Unknown,
        };
        Ok(Some(DeclaredQueue { queue, kind }))
    }
}
