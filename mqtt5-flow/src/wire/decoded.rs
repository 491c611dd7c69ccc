//! The outcome of decoding input that is not malformed.

use core::num::NonZeroUsize;

/// A value, or the news that the input ends before the value does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub enum Decoded<T> {
    /// The input starts with a whole value.
    Complete {
        /// What was read.
        value: T,
        /// How many bytes of the input it took.
        used: usize,
    },
    /// Nothing was used. Call again with the same bytes and more.
    NeedMore(NeedMore),
}

impl<T> Decoded<T> {
    /// The value, if it was all there, as it always is in the bytes that `split` gives.
    #[must_use]
    pub fn complete(self) -> Option<T> {
        match self {
            Self::Complete { value, .. } => Some(value),
            Self::NeedMore(_) => None,
        }
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Decoded<U> {
        match self {
            Self::Complete { value, used } => Decoded::Complete {
                value: change(value),
                used,
            },
            Self::NeedMore(more) => Decoded::NeedMore(more),
        }
    }
}

/// How far the input falls short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct NeedMore(NonZeroUsize);

impl NeedMore {
    pub(crate) const fn new(missing: usize) -> Self {
        match NonZeroUsize::new(missing) {
            Some(missing) => Self(missing),
            None => Self(NonZeroUsize::MIN),
        }
    }

    /// The fewest further bytes that are worth another call. Reading this many never reads past
    /// the frame, and for a whole frame it is exact once the header has given the size.
    #[must_use]
    pub const fn at_least(self) -> NonZeroUsize {
        self.0
    }
}
