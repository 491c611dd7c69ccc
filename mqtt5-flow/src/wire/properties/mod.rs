//! Properties on the wire (2.2.2). A value has no length of its own, so finding Receive Maximum
//! takes knowing every other property.

pub(super) mod id;
mod read;
mod write;

pub(super) use id::IdSet;
pub(super) use read::{Found, properties};
pub(super) use write::Measured;

use crate::Property;

/// Properties that decoding has checked, as the bytes on either side of any Receive Maximum.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    before: &'a [u8],
    after: &'a [u8],
    ids: IdSet,
}

impl<'a> Block<'a> {
    /// Takes the first property off.
    pub(crate) fn pop(&mut self) -> Option<Property<'a>> {
        let part = if self.before.is_empty() {
            &mut self.after
        } else {
            &mut self.before
        };
        let (id, value) = part.split_first()?;
        let (rest, property) = read::property(*id, value).ok()?;
        *part = rest;
        Some(property)
    }
}
