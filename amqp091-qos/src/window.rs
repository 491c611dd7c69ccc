//! The arithmetic of one limit, in whichever scope.

use crate::{Allowance, Blocked, BodySize, LimitScope, Prefetch, PrefetchSize, Qos, ViolationKind};

/// A pair of limits on what may be outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Limit {
    /// In messages.
    pub count: Prefetch,
    /// In octets.
    pub size: PrefetchSize,
}

impl Limit {
    /// No limit of either kind.
    pub const NONE: Self = Self::messages(Prefetch::Unlimited);

    pub(crate) const fn messages(count: Prefetch) -> Self {
        Self {
            count,
            size: PrefetchSize::Unlimited,
        }
    }

    pub(crate) const fn of(qos: Qos) -> Self {
        Self {
            count: qos.prefetch_count,
            size: qos.prefetch_size,
        }
    }

    pub(crate) fn widest(self, other: Self) -> Self {
        let count = match (self.count, other.count) {
            (Prefetch::Limited(a), Prefetch::Limited(b)) => Prefetch::Limited(a.max(b)),
            _ => Prefetch::Unlimited,
        };
        let size = match (self.size, other.size) {
            (PrefetchSize::Limited(a), PrefetchSize::Limited(b)) => PrefetchSize::Limited(a.max(b)),
            _ => PrefetchSize::Unlimited,
        };
        Self { count, size }
    }
}

/// What is outstanding. One message counts for at most `u32::MAX` octets, which fills any window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Usage {
    pub(crate) count: u32,
    pub(crate) octets: u64,
}

impl Usage {
    pub(crate) const NONE: Self = Self {
        count: 0,
        octets: 0,
    };

    /// What one message of this size takes.
    #[inline]
    pub(crate) const fn one(octets: u64) -> Self {
        Self { count: 1, octets }
    }

    #[inline]
    pub(crate) const fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            octets: self.octets.saturating_add(other.octets),
        }
    }

    #[inline]
    pub(crate) const fn minus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_sub(other.count),
            octets: self.octets.saturating_sub(other.octets),
        }
    }
}

/// A limit and what it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    /// The limit last set.
    pub(crate) limit: Limit,
    /// The widest limit that the server may still be keeping to.
    pub(crate) in_force: Limit,
    pub(crate) used: Usage,
}

impl Window {
    pub(crate) const fn new(limit: Limit) -> Self {
        Self {
            limit,
            in_force: limit,
            used: Usage::NONE,
        }
    }

    /// A wider limit counts at once, and a narrower one after [`Self::confirm`] (`basic.qos-ok`).
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn set(&mut self, limit: Limit) {
        self.limit = limit;
        self.in_force = self.in_force.widest(limit);
    }

    pub(crate) fn confirm(&mut self) {
        self.in_force = self.limit;
    }

    #[inline]
    pub(crate) fn allowance(&self) -> Allowance {
        match self.in_force.count {
            Prefetch::Unlimited => Allowance::Unlimited,
            Prefetch::Limited(limit) => {
                let used = self.used.count.try_into().unwrap_or(u16::MAX);
                Allowance::Limited(limit.get().saturating_sub(used))
            }
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn admit(&self, scope: LimitScope, size: BodySize) -> Result<(), Blocked> {
        match self.in_force.count {
            Prefetch::Limited(limit) if self.used.count >= limit.get().into() => {
                let limit = limit.get();
                return Err(Blocked::Count { scope, limit });
            }
            _ => {}
        }
        match self.size_exceeded(self.used.plus(Usage::one(size.0))) {
            Some(limit) => Err(Blocked::Size { scope, limit }),
            None => Ok(()),
        }
    }

    /// Whether not one more octet may go.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.admit(LimitScope::Channel, BodySize(1)).is_err()
    }

    /// `basic.qos` prefetch-count: the server may send less, never more.
    #[inline]
    pub(crate) fn overrun(&self, scope: LimitScope) -> Option<ViolationKind> {
        let Prefetch::Limited(limit) = self.in_force.count else {
            return None;
        };
        let (limit, outstanding) = (limit.get(), self.used.count);
        (outstanding > limit.into()).then_some(ViolationKind::Overrun {
            scope,
            limit,
            outstanding,
        })
    }

    #[inline]
    pub(crate) fn size_overrun(&self, scope: LimitScope) -> Option<ViolationKind> {
        let limit = self.size_exceeded(self.used)?;
        Some(ViolationKind::SizeOverrun {
            scope,
            limit,
            outstanding: self.used.octets,
        })
    }

    /// `basic.qos` prefetch-size: an exact fit passes, and so does a lone message of any size.
    #[inline]
    fn size_exceeded(&self, usage: Usage) -> Option<u32> {
        let PrefetchSize::Limited(limit) = self.in_force.size else {
            return None;
        };
        (usage.count > 1 && usage.octets > limit.get().into()).then_some(limit.get())
    }
}

/// The window that the channels of one connection share, in a dialect that has one.
///
/// Keep one for each connection and role, and hand it to a channel for each call with
/// [`Sender::within`](crate::Sender::within) or [`Receiver::within`](crate::Receiver::within).
/// A channel that is never handed one takes itself for the connection's only channel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionBudget {
    pub(crate) window: Window,
    /// How many `basic.qos` for this window await their replies, on any channel.
    unconfirmed: u32,
    /// The last of them will get no reply, so the server may be keeping to any of their limits.
    in_doubt: bool,
}

impl ConnectionBudget {
    /// The budget of a new connection, which has no limit.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            window: Window::new(Limit::NONE),
            unconfirmed: 0,
            in_doubt: false,
        }
    }

    /// The limit in force.
    #[must_use]
    pub const fn in_force(&self) -> Limit {
        self.window.in_force
    }

    /// How many deliveries it counts, over all channels.
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.window.used.count
    }

    #[inline(never)]
    pub(crate) const fn swap(&mut self, other: &mut Self) {
        core::mem::swap(self, other);
    }

    pub(crate) fn set(&mut self, limit: Limit) {
        self.window.set(limit);
        self.unconfirmed = self.unconfirmed.saturating_add(1);
        self.in_doubt = false;
    }

    /// The server has answered this many `basic.qos`.
    pub(crate) fn confirm(&mut self, requests: u32) {
        self.unconfirmed = self.unconfirmed.saturating_sub(requests);
        if self.unconfirmed == 0 && !self.in_doubt {
            self.window.confirm();
        }
    }

    /// A channel has closed with this many `basic.qos` unanswered.
    pub(crate) fn abandon(&mut self, requests: u32) {
        self.unconfirmed = self.unconfirmed.saturating_sub(requests);
        self.in_doubt |= requests > 0;
    }
}

impl Default for ConnectionBudget {
    fn default() -> Self {
        Self::new()
    }
}
