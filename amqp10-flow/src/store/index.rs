//! Positions in a storage.

pub(crate) type Index = u32;

/// No position.
pub(crate) const NONE: Index = Index::MAX;

/// The most entries in any collection. It leaves bits free for the keys that include a position.
pub(crate) const MOST: u32 = 1 << 30;

#[inline]
pub(crate) fn size(index: Index) -> usize {
    usize::try_from(index).unwrap_or(usize::MAX)
}

#[inline]
pub(crate) fn some(index: Index) -> Option<Index> {
    (index != NONE).then_some(index)
}
