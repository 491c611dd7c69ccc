//! The arithmetic that session windows and link credit share.
//!
//! A flow states a limit as a count and an amount. Everything here is kept as what remains of an
//! amount, which is right for the whole `uint` range and cannot go below 0.

use crate::Serial;

/// What remains at `count` of `amount`, granted from `base` (sections 2.5.6 and 2.6.7).
#[inline]
pub(crate) const fn remaining(amount: u32, base: Serial, count: Serial) -> u32 {
    if base.is_after(count) {
        amount.saturating_add(base.since(count))
    } else {
        amount.saturating_sub(count.since(base))
    }
}

/// The granting side's view of a limit, while its flows and the sender's frames cross.
///
/// A grant takes effect when it arrives, and the granting side cannot see when that is. So the
/// sender may be acting on any grant since the last that it confirmed, and only a delivery beyond
/// the `highest` of those is an overrun. The sender confirms a grant by reporting, in a flow of its
/// own, what that grant leaves it.
///
/// A report proves something only if no older grant explains it too. Here a receiver grants 10,
/// takes it back, and gets two reports of 0:
///
/// ```text
///    event             latest  highest  replaced   the sender may hold
/// 1  start                  0        0         0   0
/// 2  we grant 10           10       10         1   the first 0, or 10
/// 3  we grant 0             0       10         1   the first 0, 10, or the second 0
/// 4  it reports 0           0       10         1   the same: it may not have the 10 yet
/// 5  a delivery arrives     0        9         0   9 or 0: it is past the first 0
/// 6  it reports 0           0        0         0   0, so one more delivery is an overrun
/// ```
///
/// Believing the report in step 4 would accuse the lawful delivery in step 5.
///
/// A list of all unconfirmed grants would have no bound, so three numbers stand for it. The grants
/// since the latest raise only fall, from `highest` to `latest`, and a report in that range
/// confirms itself. The single grant just before the raise is `replaced`. All older ones are lumped
/// into `earlier`, and any report that one of them could explain confirms nothing. Lumping errs
/// only towards tolerance. Every number is what remains at `count`, so each delivery lowers them
/// all by one, and an old grant drops out once the count has passed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Grant {
    count: Serial,
    latest: u32,
    highest: u32,
    /// One more than what remains of the grant that the latest raise replaced. It reaches 0 when
    /// the count passes that grant, which shows that the sender has a later one.
    replaced: u32,
    /// Likewise for the highest of any grants before that.
    earlier: u32,
    /// How far the count has gone beyond `highest`.
    excess: u32,
}

impl Grant {
    pub(crate) const NEW: Self = Self {
        count: Serial::new(0),
        latest: 0,
        highest: 0,
        replaced: 0,
        earlier: 0,
        excess: 0,
    };

    #[inline]
    pub(crate) const fn count(&self) -> Serial {
        self.count
    }

    /// What remains of the latest grant.
    #[inline]
    pub(crate) const fn latest(&self) -> u32 {
        self.latest
    }

    /// What remains of the highest grant that the sender could be acting on.
    #[inline]
    pub(crate) const fn highest(&self) -> u32 {
        self.highest
    }

    /// The count at which the highest grant runs out, or ran out.
    pub(crate) const fn limit(&self) -> Serial {
        self.count.plus(self.highest.wrapping_sub(self.excess))
    }

    pub(crate) const fn is_overrun(&self) -> bool {
        self.excess > 0
    }

    /// Names the count that the grants so far were counted from.
    pub(crate) const fn start_at(&mut self, count: Serial) {
        self.count = count;
    }

    /// Takes the sender's word for the count, and leaves the limits where they are.
    pub(crate) fn move_to(&mut self, count: Serial) {
        if !self.count.is_after(count) {
            return self.advance(count.since(self.count));
        }
        let back = self.count.since(count);
        let regained = back.saturating_sub(self.excess);
        self.excess = self.excess.saturating_sub(back);
        self.latest = self.latest.saturating_add(regained);
        self.highest = self.highest.saturating_add(regained);
        self.count = count;
    }

    /// The count was not where the grants presumed. Nothing was sent, so nothing is overrun.
    pub(crate) fn correct_to(&mut self, count: Serial) {
        let excess = self.excess;
        self.move_to(count);
        self.excess = excess;
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) const fn advance(&mut self, steps: u32) {
        self.count = self.count.plus(steps);
        self.excess = self
            .excess
            .saturating_add(steps.saturating_sub(self.highest));
        self.latest = self.latest.saturating_sub(steps);
        self.highest = self.highest.saturating_sub(steps);
        self.replaced = self.replaced.saturating_sub(steps);
        self.earlier = self.earlier.saturating_sub(steps);
    }

    /// A flow has granted `amount` from the present count. It sets the limit, and adds nothing.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn restate(&mut self, amount: u32) {
        if amount > self.latest {
            let peak = self.highest.saturating_add(1);
            if self.latest == self.highest {
                self.earlier = self.earlier.max(self.replaced);
                self.replaced = peak;
            } else {
                self.earlier = peak;
            }
            self.highest = self.highest.max(amount);
            self.excess = 0;
        }
        self.latest = amount;
    }

    /// The sender reports that it has `amount` left. False if no grant could have left it that.
    pub(crate) const fn confirm(&mut self, amount: u32) -> bool {
        if amount < self.earlier
            || matches!(self.replaced.checked_sub(1), Some(old) if old == amount)
        {
            return true;
        }
        let granted = self.latest <= amount && amount <= self.highest;
        if granted {
            self.highest = amount;
            self.replaced = 0;
            self.earlier = 0;
        }
        granted
    }
}
