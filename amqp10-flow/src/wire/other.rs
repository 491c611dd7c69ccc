//! The fields of `open` and `close` that a connection needs.

use nom::Parser;

use super::composite::{descriptor, list};
use super::error::{DecodeError, DecodeErrorKind as Kind};
use super::fault::place;
use super::field::Field;
use super::opaque::map;
use super::performative::error_info;
use super::primitive::{Parsed, uint, ushort};
use crate::{ErrorInfo, Map, Other, OtherKind};

impl<'a> Other<'a> {
    /// An `open`, a `close` or a SASL frame, from a body that another codec has encoded.
    ///
    /// # Errors
    /// The body is not a described list of one of those kinds.
    pub fn from_encoded(channel: u16, body: &'a [u8]) -> Result<Self, DecodeError> {
        let (_, (number, _)) = (descriptor, list)
            .parse_complete(body)
            .map_err(|error| place(error, Field::BODY))?;
        let kind = number.and_then(OtherKind::of_descriptor);
        let kind = kind.ok_or(Kind::UnknownDescriptor.at(Field::BODY))?;
        Ok(Self {
            kind,
            channel,
            body,
        })
    }

    /// The error of a `close`, if it has one that is well formed.
    #[must_use]
    pub fn error(&self) -> Option<ErrorInfo<'a>> {
        let mut fault = None;
        let error = self.field(OtherKind::Close, 0, |input| error_info(input, &mut fault));
        error.filter(|_| fault.is_none())
    }

    /// The `max-frame-size` of an `open`, if it states one. Without it there is no limit.
    #[must_use]
    pub fn max_frame_size(&self) -> Option<u32> {
        self.field(OtherKind::Open, 2, uint)
    }

    /// The `channel-max` of an `open`, if it states one: the highest channel that may be used.
    #[must_use]
    pub fn channel_max(&self) -> Option<u16> {
        self.field(OtherKind::Open, 3, ushort)
    }

    /// The `idle-time-out` of an `open` in milliseconds: its author wants a frame at least that
    /// often (section 2.4.5). A stated 0 means no time-out, and so gives `None` too.
    #[must_use]
    pub fn idle_time_out(&self) -> Option<u32> {
        self.field(OtherKind::Open, 4, uint).filter(|ms| *ms > 0)
    }

    /// The `properties` of an `open`, in which a broker names its product and version.
    #[must_use]
    pub fn properties(&self) -> Option<Map<'a>> {
        self.field(OtherKind::Open, 9, map)
    }

    /// The field at `position`, whatever the types of those before it.
    fn field<T>(
        &self,
        kind: OtherKind,
        position: u32,
        parser: impl FnOnce(&'a [u8]) -> Parsed<'a, T>,
    ) -> Option<T> {
        let (rest, _) = descriptor(self.body).ok().filter(|_| self.kind == kind)?;
        let (_, fields) = list(rest).ok()?;
        Some(fields.skip(position)?.next(parser).ok()?.1)
    }
}
