//! What became of a lane's deliveries, and how fast. These facts mean the same in every protocol.

use alloc::{boxed::Box, vec::Vec};
use core::time::Duration;

use super::{options::Stamp, waits::Waits};

/// What became of a lane's deliveries, and how fast. None of it needs the limit to be known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Deliveries that the receiver acknowledged as done.
    pub accepted: u64,
    /// Deliveries that it rejected for good.
    pub refused: u64,
    /// Deliveries that it handed back to be sent again: requeued, released or modified.
    pub returned: u64,
    /// Of those, the ones that had been handed back before. AMQP 1.0 does not mark a repeat in its
    /// frames, so there the next delivery after a release is taken for it.
    pub returned_again: u64,
    /// How many were accepted or refused since one was last handed back.
    pub settled_since_return: u64,
    /// Deliveries that the sender marked as repeats.
    pub redelivered: u64,
    /// MQTT messages of QoS 0, which no window counts and which are not among the deliveries.
    pub at_most_once: u64,
    /// The first delivery.
    pub first_delivery: Option<Stamp>,
    /// When one was first handed back a second time.
    pub first_returned_again: Option<Stamp>,
    /// When the most were unacknowledged.
    pub peak_at: Option<Stamp>,
    /// The sum of the times from a delivery to its acknowledgement.
    pub total_time_to_ack: Duration,
    /// The longest of those times.
    pub slowest_ack: Duration,
    /// The waits for the next acknowledgement, while any delivery was unacknowledged.
    pub ack_waits: Waits,
    /// The waits for link credit while nothing was unacknowledged, except after a drain.
    pub credit_waits: Waits,
    /// The waits for the sender to use or give up the credit in a drain.
    pub drain_waits: Waits,
    /// What was unacknowledged at the end.
    pub backlog: Option<Box<Backlog>>,
    /// The time in which the window was in full use.
    pub full_rounds: Option<Box<Rounds>>,
    /// The credit had dwindled, and stayed so to the end.
    pub narrowed: Option<Box<Narrowed>>,
    /// The receiver asked for one limit and was held to another.
    pub missed_limit: Option<Box<MissedLimit>>,
    /// The window is link credit, which an acknowledgement does not give back.
    pub by_credit: bool,
    /// The consumer began unseen, and may be one that need not acknowledge.
    pub may_be_no_ack: bool,
}

impl Activity {
    /// The deliveries that the receiver answered in any way.
    #[must_use]
    pub const fn settled(&self) -> u64 {
        (self.accepted.saturating_add(self.refused)).saturating_add(self.returned)
    }

    /// The mean time from a delivery to its acknowledgement, as seen at the point of observation.
    #[must_use]
    pub fn mean_time_to_ack(&self) -> Option<Duration> {
        share(self.total_time_to_ack, self.settled())
    }

    pub(super) fn longest_open_wait(&self) -> Duration {
        let waits = [&self.ack_waits, &self.credit_waits, &self.drain_waits];
        let open = waits.into_iter().filter_map(Waits::open);
        open.map(|wait| wait.length).max().unwrap_or_default()
    }
}

/// `total` divided by `count`, unless that is zero.
pub(crate) fn share(total: Duration, count: u64) -> Option<Duration> {
    let nanoseconds = total.as_nanos().checked_div(count.into())?;
    Some(Duration::from_nanos(
        nanoseconds.try_into().unwrap_or(u64::MAX),
    ))
}

/// A delivery that was never acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unacked {
    /// Its delivery-id, delivery tag or packet identifier.
    pub id: u64,
    /// When it was delivered.
    pub at: Stamp,
}

/// The deliveries that were unacknowledged when a lane ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many there were.
    pub count: u64,
    /// Of those, how many the receiver had answered, so that the next step was the sender's: a
    /// PUBREL, or the settlement of an AMQP 1.0 outcome.
    pub awaiting_sender: u64,
    /// The oldest.
    pub oldest: Unacked,
    /// How many later deliveries were acknowledged ahead of the oldest.
    pub overtaken_by: u64,
    /// How many had been passed over for a later one.
    pub skipped: u64,
    /// The first five of those.
    pub first_skipped: Vec<Unacked>,
}

/// A round is as many deliveries as the window allows. It is full if it took at most a fifth
/// longer than one place in the window needs to go round: to the receiver, through its work and
/// back to the sender. The sender can then have had no room to spare, even if the point of
/// observation never saw the window shut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rounds {
    /// How many rounds were full.
    pub count: u64,
    /// The window in the latest.
    pub window: u32,
    /// The deliveries in them.
    pub deliveries: u64,
    /// The time that they took.
    pub time: Duration,
    /// The part of that time in which the receiver had a delivery in hand.
    pub work: Duration,
    /// The start of the first.
    pub since: Stamp,
    /// The end of the latest.
    pub until: Stamp,
}

/// The time in which each grant, with what was unacknowledged, came to at most a tenth of the
/// link's largest grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Narrowed {
    /// When it began.
    pub since: Stamp,
    /// The latest grant.
    pub grant: u32,
    /// The deliveries since.
    pub deliveries: u64,
    /// For how long the link has had no credit since.
    pub shut_for: Duration,
}

/// What came of a limit that did not apply as the receiver asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissedLimit {
    /// The limit that it asked for, when the difference was greatest.
    pub asked: u32,
    /// How many it held then: more than it asked for, or fewer with the window shut.
    pub held: u32,
    /// When the difference first showed.
    pub since: Stamp,
    /// The times that the window was shut below what was asked for.
    pub withheld: Waits,
}
