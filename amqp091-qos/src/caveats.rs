//! Ways in which a legal limit does not do what it seems to.

use core::fmt;

/// How a `basic.qos` or a `basic.consume` falls short of what it asks, though the broker accepts it.
/// It displays as a sentence for a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[must_use = "the broker accepts a request that falls short, so only this tells"]
#[non_exhaustive]
pub struct Caveats {
    /// A running consumer keeps another limit: its own is fixed, or its queue has no channel limit.
    pub misses_running_consumers: bool,
    /// The channel limit misses a running consumer unless its queue, of unknown kind, is classic.
    pub may_miss_running_consumers: bool,
    /// The channel's limit is lifted as a side effect.
    pub erases_channel_limit: bool,
    /// A no-ack consumer is outside the limit.
    pub meets_no_ack_consumer: bool,
    /// The broker treats `global` as off.
    pub ignores_global: bool,
    /// The queue turns "unlimited" into a count of its own.
    pub caps_unlimited: bool,
    /// The count lets more be outstanding than this machine's `Fixed` storage holds, as an unlimited
    /// one always does, and no other limit prevents it.
    pub exceeds_storage: bool,
}

impl Caveats {
    /// Whether the request does just what it says.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Caveats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses = [
            (self.is_empty(), "the limit applies as asked"),
            (
                self.misses_running_consumers,
                "the limit does not reach a running consumer",
            ),
            (
                self.may_miss_running_consumers,
                "the limit reaches a running consumer only if its queue is classic",
            ),
            (self.erases_channel_limit, "the channel's limit is erased"),
            (
                self.meets_no_ack_consumer,
                "no limit counts a no-ack consumer",
            ),
            (self.ignores_global, "the broker ignores global"),
            (
                self.caps_unlimited,
                "the queue replaces unlimited with a count of its own",
            ),
            (
                self.exceeds_storage,
                "the storage is too small for the limit",
            ),
        ];
        let mut separator = "";
        for (_, clause) in clauses.iter().filter(|(holds, _)| *holds) {
            write!(f, "{separator}{clause}")?;
            separator = "; ";
        }
        Ok(())
    }
}
