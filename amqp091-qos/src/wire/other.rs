//! Looks into the methods that move no window, but say how to read one.

use nom::Parser;

use super::field::Field;
use super::primitive::{bit, finish, foreign_text, octet, short, table};
use super::{DecodeError, FieldValue};
use crate::{Dialect, MethodId, Other, QueueKind, ShortStr, Table};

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
    /// From `x-single-active-consumer`: only one of its consumers gets messages at a time.
    pub single_active_consumer: bool,
}

impl<'a> Other<'a> {
    /// The `server-properties` of a `connection.start`, such as `product` and `version`. `None` for
    /// another method.
    ///
    /// # Errors
    ///
    /// The method's arguments are malformed.
    pub fn server_properties(&self) -> Result<Option<Table<'a>>, DecodeError> {
        if self.id != MethodId::CONNECTION_START {
            return Ok(None);
        }
        let mut start = (
            octet(Field::VersionMajor),
            octet(Field::VersionMinor),
            table(Field::ServerProperties),
        );
        let (_, (_, _, properties)) = finish(start.parse_complete(self.arguments))?;
        Ok(Some(properties))
    }

    /// Whether a `connection.start` announces the capability `per_consumer_qos`, which is to say
    /// RabbitMQ's reading of `global`. `None` for another method.
    ///
    /// # Errors
    ///
    /// The method's arguments are malformed.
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

    /// The dialect of the broker that sent a `connection.start`, as [`Dialect::announced`] picks it.
    /// `None` for another method.
    ///
    /// # Errors
    ///
    /// The method's arguments are malformed.
    pub fn dialect(&self) -> Result<Option<Dialect>, DecodeError> {
        let Some(properties) = self.server_properties()? else {
            return Ok(None);
        };
        let text = |name| {
            Ok(match properties.get(name)? {
                Some(FieldValue::LongStr(text)) => core::str::from_utf8(text).unwrap_or_default(),
                _ => "",
            })
        };
        let per_consumer_qos = self.per_consumer_qos()? == Some(true);
        Ok(Some(Dialect::announced(
            text("product")?,
            text("version")?,
            per_consumer_qos,
        )))
    }

    /// The reason that a `connection.blocked` gives. `None` for another method.
    ///
    /// # Errors
    ///
    /// The method's arguments are malformed.
    pub fn blocked_reason(&self) -> Result<Option<ShortStr<'a>>, DecodeError> {
        if self.id != MethodId::CONNECTION_BLOCKED {
            return Ok(None);
        }
        let (_, reason) = finish(foreign_text(Field::Reason)(self.arguments))?;
        Ok(Some(reason))
    }

    /// The queue of a `queue.declare`. `None` for another method.
    ///
    /// # Errors
    ///
    /// The method's arguments are malformed.
    pub fn declared_queue(&self) -> Result<Option<DeclaredQueue<'a>>, DecodeError> {
        if self.id != MethodId::QUEUE_DECLARE {
            return Ok(None);
        }
        let mut declare = (
            short(Field::Reserved1),
            foreign_text(Field::Queue),
            bit(Field::Passive),
            table(Field::Arguments),
        );
        let (_, (_, queue, passive, arguments)) = finish(declare.parse_complete(self.arguments))?;
        let kind = match arguments.get("x-queue-type")?.filter(|_| !passive) {
            Some(FieldValue::LongStr(b"classic")) => QueueKind::Classic,
            Some(FieldValue::LongStr(b"quorum")) => QueueKind::Quorum,
            Some(FieldValue::LongStr(b"stream")) => QueueKind::Stream,
            _ => QueueKind::Unknown,
        };
        // An entry that cannot be read after the kind does not take the kind with it.
        let single = arguments.get("x-single-active-consumer");
        Ok(Some(DeclaredQueue {
            queue,
            kind,
            single_active_consumer: !passive && single == Ok(Some(FieldValue::Bool(true))),
        }))
    }
}
