//! Normal back-pressure.

use crate::LimitScope;

/// Why a consumer may not have a message now. If several limits bind, the narrowest scope is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Blocked {
    /// A `prefetch-count` is used up. Try again after a release or a `basic.qos`.
    #[error("the {scope}'s prefetch-count of {limit} is used up")]
    Count {
        /// Whose limit it is.
        scope: LimitScope,
        /// The limit in messages.
        limit: u16,
    },
    /// The message does not fit a `prefetch-size`. Try again after a release or a `basic.qos`.
    #[error("the message does not fit the {scope}'s prefetch-size of {limit}")]
    Size {
        /// Whose limit it is.
        scope: LimitScope,
        /// The limit in octets.
        limit: u32,
    },
    /// The client switched `channel.flow` off. Try again when it switches it on.
    #[error("channel.flow is off")]
    Paused,
    /// The consumer has not started, or was cancelled.
    #[error("the consumer is not running")]
    NotConsuming,
    /// The channel is closed for good.
    #[error("the channel is closed")]
    Closed,
    /// The window has room, but the machine's storage has none. Try again after a release.
    #[error("the storage for outstanding deliveries is full")]
    StorageFull,
}

/// How many more deliveries the windows let through. [`Self::Unlimited`] is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Allowance {
    /// This many, which may be none.
    Limited(u16),
    /// No count limits the consumer.
    Unlimited,
}
