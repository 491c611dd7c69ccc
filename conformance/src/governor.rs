//! Back-pressure: shuts a consumer's window while what it calls downstream is struggling.
//!
//! The governor reads no clock and measures nothing. Its answer is a [`Window`], so a pause is
//! [`Window::Stopped`] and never a 0 that AMQP 0-9-1 would read as unlimited.

use core::time::Duration;

use crate::Window;

/// How much of a pool is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolUse {
    millionths: u64,
}

impl PoolUse {
    /// This many hundredths of the pool.
    #[must_use]
    pub fn percent(percent: u8) -> Self {
        Self::of(percent.into(), 100)
    }

    /// `in_use` out of `size`, rounded up to a millionth. A pool of no size is full.
    #[must_use]
    pub fn of(in_use: u32, size: u32) -> Self {
        const WHOLE: u64 = 1_000_000;
        let millionths = match u64::from(size) {
            0 => WHOLE,
            size => WHOLE.saturating_mul(in_use.into()).div_ceil(size),
        };
        Self { millionths }
    }
}

/// The load downstream, as measured or as a threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Load {
    /// The 99th percentile of recent calls. Let old calls age out by time: a paused consumer makes
    /// no new ones to displace them.
    pub p99_latency: Duration,
    /// The use of the pool that those calls draw on.
    pub pool_use: PoolUse,
}

impl Load {
    /// A load with these two signals.
    #[must_use]
    pub const fn new(p99_latency: Duration, pool_use: PoolUse) -> Self {
        Self {
            p99_latency,
            pool_use,
        }
    }
}

/// When to pause, and for how long. Start from [`Policy::default`] and set what differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Policy {
    /// Either signal above this pauses. The default is 15 ms and 85%.
    pub threshold: Load,
    /// The first pause. The default is 50 ms.
    pub backoff: Duration,
    /// Pauses in a row double up to this. The default is 200 ms.
    pub max_backoff: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            threshold: Load::new(Duration::from_millis(15), PoolUse::percent(85)),
            backoff: Duration::from_millis(50),
            max_backoff: Duration::from_millis(200),
        }
    }
}

/// Turns the load downstream into the window that a consumer should have.
///
/// Call [`observe`](Self::observe) before each job, and again at
/// [`paused_until`](Self::paused_until). Give each new answer to the receiver. A shut window stops
/// deliveries, not the messages already held, so start no job while it is shut.
///
/// ```
/// use core::time::Duration;
/// use flow_conformance::Window;
/// use flow_conformance::governor::{Governor, Load, Policy, PoolUse};
///
/// let ms = Duration::from_millis;
/// let mut governor = Governor::new(Window::room_for(50), Policy::default());
///
/// let crowded = Load::new(ms(12), PoolUse::of(90, 100));
/// assert_eq!(governor.observe(ms(1000), crowded), Window::Stopped);
/// assert_eq!(governor.paused_until(), Some(ms(1050)));
///
/// let calm = Load::new(ms(12), PoolUse::of(40, 100));
/// assert_eq!(governor.observe(ms(1050), calm), Window::room_for(50));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Governor {
    open: Window,
    policy: Policy,
    pause: Option<Pause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Pause {
    length: Duration,
    until: Duration,
}

impl Governor {
    /// A governor that answers `open` whenever it is not paused.
    #[must_use]
    pub const fn new(open: Window, policy: Policy) -> Self {
        Self {
            open,
            policy,
            pause: None,
        }
    }

    /// Takes the load at `now`, counted from any fixed moment, and gives the window to have.
    /// A pause runs its full length whatever the load does meanwhile.
    #[must_use = "a pause has no effect until the receiver is given this window"]
    pub fn observe(&mut self, now: Duration, load: Load) -> Window {
        if self.pause.is_none_or(|pause| now >= pause.until) {
            let threshold = self.policy.threshold;
            let overloaded =
                load.p99_latency > threshold.p99_latency || load.pool_use > threshold.pool_use;
            self.pause = overloaded.then(|| self.next_pause(now));
        }
        self.pause.map_or(self.open, |_| Window::Stopped)
    }

    /// While paused, the time from which [`observe`](Self::observe) may resume.
    #[must_use]
    pub fn paused_until(&self) -> Option<Duration> {
        self.pause.map(|pause| pause.until)
    }

    fn next_pause(&self, now: Duration) -> Pause {
        let doubled = self.pause.map(|pause| pause.length.saturating_mul(2));
        let length = doubled.unwrap_or(self.policy.backoff);
        let length = length.min(self.policy.max_backoff);
        let until = now.saturating_add(length);
        Pause { length, until }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPEN: Window = Window::room_for(50);

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn governor() -> Governor {
        Governor::new(OPEN, Policy::default())
    }

    #[test]
    fn either_signal_pauses_once_past_its_threshold() {
        let answer = |latency, pool| governor().observe(ms(0), Load::new(latency, pool));
        assert_eq!(answer(ms(15), PoolUse::of(340, 400)), OPEN);
        assert_eq!(answer(ms(15), PoolUse::of(341, 400)), Window::Stopped);
        assert_eq!(answer(ms(16), PoolUse::of(0, 400)), Window::Stopped);
        assert_eq!(answer(ms(0), PoolUse::of(0, 0)), Window::Stopped);
    }

    #[test]
    fn pauses_double_to_the_maximum_and_start_over_after_resuming() {
        let slow = Load::new(ms(500), PoolUse::default());
        let mut governor = governor();
        for (now, until) in [(0, 50), (49, 50), (50, 150), (150, 350), (350, 550)] {
            assert_eq!(governor.observe(ms(now), slow), Window::Stopped);
            assert_eq!(governor.paused_until(), Some(ms(until)));
        }
        assert_eq!(governor.observe(ms(549), Load::default()), Window::Stopped);
        assert_eq!(governor.observe(ms(550), Load::default()), OPEN);
        assert_eq!(governor.paused_until(), None);
        assert_eq!(governor.observe(ms(600), slow), Window::Stopped);
        assert_eq!(governor.paused_until(), Some(ms(650)));
    }

    #[test]
    fn a_pause_at_the_end_of_time_still_ends() {
        let mut governor = governor();
        let full = Load::new(ms(0), PoolUse::percent(100));
        assert_eq!(governor.observe(Duration::MAX, full), Window::Stopped);
        assert_eq!(governor.observe(Duration::MAX, Load::default()), OPEN);
    }
}
