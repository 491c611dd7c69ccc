//! Normal back-pressure.

use crate::LimitScope;

/// Why a message, or another frame, may not go now. If several limits bind, the narrowest scope is named.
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
    /// The peer switched `channel.flow` off. Try again when it switches it on.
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
    /// The publisher's own window is used up. Try again after a confirm.
    #[error("the window of {limit} unconfirmed publishes is used up")]
    Unconfirmed {
        /// The window, in messages.
        limit: u16,
    },
    /// The server sent `connection.blocked`. Try again after `connection.unblocked`.
    #[error("the server has blocked the connection")]
    Connection,
    /// A reply or an acknowledgement must go first. Try again when nothing is due on the channel.
    #[error("a frame that is due must go first")]
    ReplyDue,
    /// The channel's last message lacks some of its content. Try again when that has been sent.
    #[error("the last message's content must go first")]
    Content,
    /// A cancelled consumer is handing this tag to a new one. Try again when the old one has ended.
    #[error("the consumer tag is changing hands")]
    TagPending,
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
