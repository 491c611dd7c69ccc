//! Which deliveries a `basic.recover` voids.
//!
//! With `requeue`, the broker says `recover-ok` before it delivers anything again (section 4.6), so
//! whatever arrives until then crossed the request and is void.
//!
//! Without `requeue`, LavinMQ and Qpid Broker-J send every unacknowledged message again, under a
//! new tag, *before* `recover-ok`. Those deliveries are live, and to void them would stall the
//! consumer for good. A delivery that crossed the request arrives first and is itself sent again,
//! so it can be told by counting:
//!
//! ```text
//! held at recover   arrive before recover-ok    surplus   void
//! 1 2               3 4                         0         none
//! 1 2               3 | 4 5 6                   2         3
//! 1 2               3                           -1        3: this broker resends after recover-ok
//! ```

/// What is known of the deliveries that arrive before `recover-ok`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Recovery {
    /// They are void.
    Voiding,
    /// Some may have crossed the request. `surplus` is how many have come, less how many were held.
    Counting { surplus: i32 },
    /// They are live: none can have crossed, or the count has been spoilt by an acknowledgement.
    Trusting,
}

impl Recovery {
    pub(super) fn count_arrival(&mut self) {
        if let Self::Counting { surplus } = self {
            *surplus = surplus.saturating_add(1);
        }
    }

    /// How many of the arrivals are void at `recover-ok`, counted from the oldest.
    pub(super) fn void(self) -> u32 {
        match self {
            Self::Voiding => u32::MAX,
            Self::Counting { surplus } => u32::try_from(surplus).map_or(u32::MAX, |both| both / 2),
            Self::Trusting => 0,
        }
    }
}
