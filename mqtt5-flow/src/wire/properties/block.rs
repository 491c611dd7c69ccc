//! Properties that are left as their bytes until they are asked for.

use super::{id_set::IdSet, value};
use crate::Property;

/// Properties that decoding has checked, as the bytes on either side of any Receive Maximum.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub(super) before: &'a [u8],
    pub(super) after: &'a [u8],
    pub(super) ids: IdSet,
}

impl<'a> Block<'a> {
    /// Takes the first property off.
    pub(crate) fn pop(&mut self) -> Option<Property<'a>> {
        let part = if self.before.is_empty() {
            &mut self.after
        } else {
            &mut self.before
        };
        let (id, bytes) = part.split_first()?;
        let (rest, property) = value::property(*id, bytes).ok()?;
        *part = rest;
        Some(property)
    }
}
