//! Reading a packet's properties.

use core::num::NonZeroU16;

use super::{
    block::Block,
    id,
    id_set::IdSet,
    value::{non_zero, property},
};
use crate::{
    Properties, ReceiveMaximum,
    properties::Source,
    wire::{
        error::Fault,
        field::Field,
        primitive::{Parsed, length, take, two_bytes, varint},
    },
};

/// What a packet's properties hold.
#[derive(Clone, Copy)]
pub(in crate::wire) struct Found<'a> {
    pub receive_maximum: Option<ReceiveMaximum>,
    pub others: Properties<'a>,
    pub ids: IdSet,
}

impl Found<'_> {
    pub const NONE: Self = Self {
        receive_maximum: None,
        others: Properties::NONE,
        ids: IdSet::EMPTY,
    };
}

/// The Property Length and the properties of a packet that may carry `allowed`.
#[inline]
pub(in crate::wire) fn properties(allowed: IdSet) -> impl Fn(&[u8]) -> Parsed<'_, Found<'_>> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    move |input| {
        if let [0, rest @ ..] = input {
            return Ok((rest, Found::NONE));
        }
        let (rest, len) = varint(Field::Properties, input)?;
        let (rest, bytes) = take(Field::Properties, length(len), rest)?;
        Ok((rest, walk(bytes, allowed)?))
    }
}

fn walk(bytes: &[u8], allowed: IdSet) -> Result<Found<'_>, Fault> {
    let (mut before, mut after) = (bytes, [].as_slice());
    let mut ids = IdSet::EMPTY;
    let mut receive_maximum = None;
    let mut rest = bytes;
    while let Some((&id, value)) = rest.split_first() {
        ids.admit(id, allowed)?;
        if id == id::RECEIVE_MAXIMUM {
            before = bytes
                .get(..bytes.len().saturating_sub(rest.len()))
                .unwrap_or_default();
            let field = Field::Property(id);
            let limit;
            (rest, limit) = non_zero(field, two_bytes(field), NonZeroU16::new)(value)?;
            receive_maximum = Some(ReceiveMaximum::new(limit));
            after = rest;
        } else {
            (rest, _) = property(id, value)?;
        }
    }
    let ids = ids.without(id::RECEIVE_MAXIMUM);
    let others = Properties(Source::Wire(Block { before, after, ids }));
    Ok(Found {
        receive_maximum,
        others,
        ids,
    })
}
