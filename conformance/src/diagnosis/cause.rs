//! The causes, and what is said of each.

use alloc::{string::String, vec::Vec};
use core::{fmt, time::Duration};

use crate::monitor::{LaneId, Side, Stamp};

/// What went wrong. The [module](super) defines *patience*, *pace* and *overdue*.
///
/// A pause in credit or acknowledgements, a flood or a late answer that ended by itself must have
/// lasted five times the patience. A loop that ended must have had 20 repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// A side broke a rule of the specification.
    Violation,
    /// The server sent `connection.blocked`.
    Blocked,
    /// A side's TCP window stayed at zero for the patience.
    NotReading,
    /// A side closed something with an error, the server cancelled a lane, or a socket closed
    /// without the protocol's own close while deliveries were unacknowledged.
    Closed,
    /// At least four deliveries were handed back that had been handed back before, and they were
    /// most of those handed back. Or three consumers in a row were sent repeats, and ended without
    /// acknowledging any.
    RedeliveryLoop,
    /// Deliveries were passed over for later ones. They are most of what is held and at least two,
    /// or the oldest was overtaken by two windows of others. Besides, acknowledgements are overdue,
    /// or two of these deliveries are overdue against the slowest acknowledgement, or one is and
    /// has lasted ten times the patience.
    AckLeak,
    /// Deliveries are held, the next acknowledgement is overdue, and the oldest is older than any
    /// that was acknowledged. If only the sender's PUBREL or settlement is missing, the sender is
    /// named. A pause that ended must be ten times as long as any other, among at least ten, and is
    /// then no part of the pace.
    NotAcknowledging,
    /// Link credit is overdue, except after a drain that was answered. Or the session window or
    /// `channel.flow` was shut for the patience, even if it has reopened. One that has stalled
    /// three times has its mean stall for a pace.
    NoCredit,
    /// The answer to a drain is overdue.
    DrainUnanswered,
    /// For five [rounds](crate::monitor::Rounds) and the patience, the window was in full use while
    /// the receiver was idle half of the time, over a round trip of at least 2 ms. Or a server's
    /// trickle of credit held a publisher back nine tenths of the time, over ten deliveries and the
    /// patience.
    WindowTooSmall,
    /// The receiver held three times its largest grant of credit and 25 more than it, or 50
    /// deliveries under no limit, and that is more than it works off within the patience. A limit
    /// of 65,535 or more counts as none.
    Flooded,
    /// A limit did not apply as asked, and that cost something. The window was shut below what was
    /// asked for the patience, or held twice what was asked, or held more and kept a delivery for
    /// the patience. Or a no-ack consumer was sent 50 deliveries, and three times its prefetch, at
    /// over 50 a second.
    IneffectiveLimit,
    /// One consumer held a queue's backlog for the patience while others had none.
    UnevenShare,
    /// The traffic shows too little to tell.
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Violation => "violation",
            Self::Blocked => "blocked",
            Self::NotReading => "not-reading",
            Self::Closed => "closed",
            Self::RedeliveryLoop => "redelivery-loop",
            Self::AckLeak => "ack-leak",
            Self::NotAcknowledging => "not-acknowledging",
            Self::NoCredit => "no-credit",
            Self::DrainUnanswered => "drain-unanswered",
            Self::WindowTooSmall => "window-too-small",
            Self::Flooded => "flooded",
            Self::IneffectiveLimit => "ineffective-limit",
            Self::UnevenShare => "uneven-share",
            Self::Unknown => "unknown",
        })
    }
}

/// One cause, with its evidence. The texts quote the wire, so escape them for display.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What went wrong.
    pub cause: Cause,
    /// Whose doing it was. Nobody is behind [`Cause::Unknown`].
    pub by: Option<Side>,
    /// The index of the connection's report.
    pub connection: usize,
    /// The lane that it is chiefly about, if any.
    pub lane: Option<LaneId>,
    /// Where it began.
    pub at: Stamp,
    /// For how long it went on. Zero for an event.
    pub length: Duration,
    /// It was still so when the lane or the traffic ended.
    pub ongoing: bool,
    /// The cause, in a sentence.
    pub message: String,
    /// What the wire showed, a sentence each.
    pub evidence: Vec<String>,
    /// The next step.
    pub advice: String,
    /// The other lanes that it held up or ended, in order.
    pub(super) also: Vec<LaneId>,
    pub(super) rank: Rank,
}

/// The order of importance, in which a cause comes before the effects that it can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It stops the whole connection.
    Connection,
    /// A close that gives its own reason.
    Close,
    /// The receiver's own handling or settings, which end in a full window or a pile.
    Habit,
    /// A wait that the acknowledgements do not explain.
    Grant,
    Acknowledgement,
    /// What a stop in the acknowledgements leads to: a timeout, no more credit, or a pile.
    Effect,
    /// Traffic flows, but worse than it could.
    Rate,
    /// A client that went away, as every client does in the end.
    Departure,
}

impl Diagnosis {
    /// An ongoing event on the first connection, with no words yet.
    pub(super) fn new(cause: Cause, by: Option<Side>, rank: Rank, at: Stamp) -> Self {
        Self {
            cause,
            by,
            connection: 0,
            lane: None,
            at,
            length: Duration::ZERO,
            ongoing: true,
            message: String::new(),
            evidence: Vec::new(),
            advice: String::new(),
            also: Vec::new(),
            rank,
        }
    }

    /// Whether it bears on this lane of its connection.
    #[must_use]
    pub fn concerns(&self, lane: LaneId) -> bool {
        self.lane == Some(lane) || self.also.binary_search(&lane).is_ok()
    }
}
