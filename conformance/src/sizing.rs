//! The arithmetic of choosing a window.
//!
//! A window has a floor, below which workers wait for the network, and a ceiling, above which its
//! messages do not fit in memory. Needs round up, room rounds down, and both saturate.
//!
//! ```
//! use core::{num::NonZeroU32, time::Duration};
//! use flow_conformance::Window;
//! use flow_conformance::sizing::{self, Bytes, Rate};
//!
//! let rate = Rate::per_second(200);
//! let workers = sizing::workers(rate, Duration::from_millis(5));
//! let floor = sizing::smallest_window(workers, rate, Duration::from_millis(5));
//! assert_eq!((workers, floor), (1, Window::room_for(2)));
//!
//! let ten = NonZeroU32::new(10).unwrap();
//! let ceiling = sizing::largest_window(Bytes(1_600_000), Bytes(3200), ten);
//! assert_eq!(ceiling, Window::room_for(50));
//! ```

use core::num::{NonZeroU32, NonZeroU128};
use core::time::Duration;

use crate::Window;

/// An amount of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Bytes {
    /// The memory for `count` messages of this size.
    #[must_use]
    pub const fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

/// Messages over time. It is kept as a fraction, so that 1 a minute is exact.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    messages: u64,
    nanoseconds: NonZeroU128,
}

impl Rate {
    /// `messages` in every `period`. `None` if the period is zero.
    #[must_use]
    pub const fn new(messages: u64, period: Duration) -> Option<Self> {
        match NonZeroU128::new(period.as_nanos()) {
            Some(nanoseconds) => Some(Self {
                messages,
                nanoseconds,
            }),
            None => None,
        }
    }

    /// `messages` in every second.
    #[must_use]
    pub const fn per_second(messages: u64) -> Self {
        Self {
            messages,
            nanoseconds: NonZeroU128::MIN.saturating_add(999_999_999),
        }
    }

    /// What each gets when `consumers` share this rate evenly.
    #[must_use]
    pub fn shared_by(self, consumers: NonZeroU32) -> Self {
        Self {
            nanoseconds: self.nanoseconds.saturating_mul(consumers.into()),
            ..self
        }
    }

    /// How many messages pass in `time`, rounded up. By Little's law, that is also how many are
    /// inside a stage that takes this long.
    #[must_use]
    pub fn during(self, time: Duration) -> u64 {
        let scaled = time.as_nanos().checked_mul(self.messages.into());
        // `div_ceil` would do, but its addition links a panic where overflow checks are on.
        let messages = scaled.and_then(|scaled| {
            (scaled / self.nanoseconds).checked_add((scaled % self.nanoseconds > 0).into())
        });
        messages.and_then(|n| n.try_into().ok()).unwrap_or(u64::MAX)
    }
}

/// The workers that keep up with `rate` when a message takes `service`, with no headroom.
#[must_use]
pub fn workers(rate: Rate, service: Duration) -> u64 {
    rate.during(service).max(1)
}

/// The smallest window that keeps one consumer's `workers` supplied at `rate`: a message for each,
/// and those in transit between an acknowledgement and the delivery that it releases.
#[must_use]
pub fn smallest_window(workers: u64, rate: Rate, round_trip: Duration) -> Window {
    room_for(workers.saturating_add(rate.during(round_trip)))
}

/// The largest window that each of `consumers` can fill within one shared `budget`.
/// It is [`Window::Stopped`] if they cannot hold one `message` each.
#[must_use]
pub fn largest_window(budget: Bytes, message: Bytes, consumers: NonZeroU32) -> Window {
    let one_each = message.times(consumers.get().into());
    let count = budget.0.checked_div(one_each.0);
    count.map_or(Window::Unlimited, room_for)
}

/// How many messages `consumers` hold with their windows full. The broker keeps them all until
/// they are acknowledged, and redelivers them after a crash. `None` is no limit.
#[must_use]
pub fn held(window: Window, consumers: NonZeroU32) -> Option<u64> {
    let each = u64::from(window.ahead()?);
    Some(each.saturating_mul(consumers.get().into()))
}

/// Of named windows in series, the one that governs: the smallest, and the first among equals.
pub fn governing<Name>(series: impl IntoIterator<Item = (Name, Window)>) -> Option<(Name, Window)> {
    series.into_iter().min_by_key(|&(_, window)| window)
}

fn room_for(count: u64) -> Window {
    Window::room_for(count.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEN: NonZeroU32 = NonZeroU32::new(10).unwrap();

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    #[test]
    fn needs_round_up() {
        assert_eq!(workers(Rate::per_second(24_000), ms(12)), 288);
        assert_eq!(workers(Rate::per_second(24_001), ms(12)), 289);
        assert_eq!(workers(Rate::per_second(0), ms(12)), 1);
        assert_eq!(workers(Rate::per_second(24_000).shared_by(TEN), ms(12)), 29);
        let window = |rate| smallest_window(1, Rate::per_second(rate), ms(5));
        assert_eq!([200, 201].map(window), [2, 3].map(Window::room_for));
    }

    #[test]
    fn fractional_rates_are_exact() {
        let one_a_minute = Rate::new(1, ms(60_000)).unwrap();
        assert_eq!(one_a_minute.during(ms(180_000)), 3);
        assert_eq!(one_a_minute.shared_by(TEN).during(ms(600_000)), 1);
        assert!(Rate::new(1, Duration::ZERO).is_none());
    }

    #[test]
    fn room_rounds_down_to_a_stop_and_never_to_unlimited() {
        let window = |budget| largest_window(Bytes(budget), Bytes(3200), TEN);
        assert_eq!(window(1_599_999), Window::room_for(49));
        assert_eq!(window(31_999), Window::Stopped);
        assert_eq!(window(u64::MAX), Window::room_for(u32::MAX));
    }

    #[test]
    fn ten_windows_of_fifty_hold_five_hundred() {
        assert_eq!(held(Window::room_for(50), TEN), Some(500));
        assert_eq!(Bytes(3200).times(500), Bytes(1_600_000));
        assert_eq!(held(Window::Unlimited, TEN), None);
    }

    #[test]
    fn the_smallest_window_in_series_governs() {
        let (wide, narrow) = (Window::room_for(1000), Window::room_for(50));
        let series = [
            ("a", Window::Unlimited),
            ("b", narrow),
            ("c", wide),
            ("d", narrow),
        ];
        assert_eq!(governing(series), Some(("b", narrow)));
    }

    #[test]
    fn extremes_saturate() {
        let rate = Rate::per_second(u64::MAX);
        assert_eq!(workers(rate, Duration::MAX), u64::MAX);
        let window = smallest_window(u64::MAX, rate, Duration::MAX);
        assert_eq!(window, Window::room_for(u32::MAX));
    }
}
