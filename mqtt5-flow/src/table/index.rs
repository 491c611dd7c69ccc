//! Finds a slot by its identifier, in a bounded number of steps whatever the identifiers are.
//!
//! The low bits of an identifier choose a bucket, and there are at least as many buckets as slots,
//! so consecutive identifiers never meet. A peer can still aim at one bucket, so each is a digital
//! search tree on the high bits: no path is longer than the bits that remain, plus one.
//!
//! Every node of such a tree holds an entry. A search takes the identifier's bits from the top, and
//! at each node that holds another identifier it goes left on 0 and right on 1. So the invariant is
//! that the path to a node spells the first bits of the identifier there. An insertion hangs the
//! entry where its search ends. A removal moves any leaf from below into the gap, since that
//! leaf's identifier starts with the same bits. Nothing is ever rebalanced.
//!
//! The trees need no memory of their own. Each slot has two links for its children, and lends two
//! more as the roots of two buckets.

use super::slot::{Link, NIL, Slot, State};

/// One of the four links of a slot.
#[derive(Clone, Copy)]
pub(super) struct Place {
    slot: Link,
    link: u8,
}

const LEFT: u8 = 0;
const RIGHT: u8 = 1;
/// The first of the two links that are roots of buckets, and no part of the slot's own entry.
const ROOT: u8 = 2;

#[inline]
fn get<T: State>(slots: &[Slot<T>], place: Place) -> Link {
    let slot = slots.get(usize::from(place.slot));
    slot.and_then(|slot| slot.links.get(usize::from(place.link)))
        .map_or(NIL, |link| *link)
}

#[inline]
fn set<T: State>(slots: &mut [Slot<T>], place: Place, to: Link) {
    let slot = slots.get_mut(usize::from(place.slot));
    if let Some(link) = slot.and_then(|slot| slot.links.get_mut(usize::from(place.link))) {
        *link = to;
    }
}

#[inline]
fn root(mask: u16, id: u16) -> Place {
    let bucket = id & mask;
    Place {
        slot: bucket >> 1,
        link: ROOT | u8::from(bucket & 1 == 1),
    }
}

/// Gives slot `at` the identifier `id` if it is alone in the bucket of `id`, where no link changes.
#[inline]
pub(super) fn rename<T: State>(slots: &mut [Slot<T>], mask: u16, at: Link, id: u16) -> bool {
    let is_root = get(slots, root(mask, id)) == at;
    match slots.get_mut(usize::from(at)) {
        Some(
            slot @ Slot {
                links: [NIL, NIL, ..],
                ..
            },
        ) if is_root => {
            slot.id = id;
            true
        }
        _ => false,
    }
}

/// The slot that holds `id`, or `NIL`, and the place that links to it or would.
#[inline]
pub(super) fn locate<T: State>(slots: &[Slot<T>], mask: u16, id: u16) -> (Place, Link) {
    let mut place = root(mask, id);
    let mut path = id;
    loop {
        let link = get(slots, place);
        match slots.get(usize::from(link)) {
            Some(slot) if link != NIL && slot.id != id => {
                place = Place {
                    slot: link,
                    link: u8::from(path >= 0x8000),
                };
                path <<= 1;
            }
            _ => return (place, link),
        }
    }
}

/// Gives a slot that is in no tree the identifier `id`, which no other slot has.
#[inline]
pub(super) fn insert<T: State>(slots: &mut [Slot<T>], mask: u16, at: Link, id: u16) {
    let (place, _) = locate(slots, mask, id);
    set(slots, place, at);
    if let Some(slot) = slots.get_mut(usize::from(at)) {
        slot.id = id;
    }
}

/// Takes the slot that holds `id` out of its tree, and leaves it without children.
#[inline]
pub(super) fn remove<T: State>(slots: &mut [Slot<T>], mask: u16, id: u16) {
    let (place, at) = locate(slots, mask, id);
    let is_leaf = get(
        slots,
        Place {
            slot: at,
            link: LEFT,
        },
    ) & get(
        slots,
        Place {
            slot: at,
            link: RIGHT,
        },
    ) == NIL;
    let heir = if is_leaf {
        NIL
    } else {
        promote_leaf(slots, place, at)
    };
    set(slots, place, heir);
}

/// Hands the children of `at` to a leaf below it, which shares its path and so may replace it.
fn promote_leaf<T: State>(slots: &mut [Slot<T>], mut place: Place, at: Link) -> Link {
    let mut leaf = at;
    while let Some(child) = [LEFT, RIGHT]
        .map(|link| Place { slot: leaf, link })
        .into_iter()
        .find(|&child| get(slots, child) != NIL)
    {
        (place, leaf) = (child, get(slots, child));
    }
    set(slots, place, NIL);
    for link in [LEFT, RIGHT] {
        let child = Place { slot: at, link };
        set(slots, Place { slot: leaf, link }, get(slots, child));
        set(slots, child, NIL);
    }
    leaf
}
