//! Violations and notes.

use alloc::string::String;
use core::fmt;

use super::{
    lane::LaneId,
    options::{Side, Stamp},
};

/// A violation or a note. Repeats on one lane fold into the first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing happened.
    pub kind: Kind,
    /// Who did it, or for a stall whose move it was. Nobody is behind a partial capture.
    pub by: Option<Side>,
    /// Where the first frame concerned was complete.
    pub at: Stamp,
    /// What happened, with the numbers. It quotes names from the wire, so escape it for display.
    pub message: String,
    /// The specification and its section, such as `MQTT 5 section 4.9`.
    pub section: Option<String>,
    /// How many times it happened.
    pub count: u64,
    /// The [`Lane::id`](super::Lane::id) concerned, if there is one.
    pub lane: Option<LaneId>,
}

/// The sorts of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// More was sent than the receiver had allowed.
    Overrun,
    /// A value that may not go on the wire, such as Receive Maximum 0.
    IllegalValue,
    /// An acknowledgement of something that was not outstanding.
    BadAck,
    /// An AMQP 1.0 flow whose fields or counts cannot be right.
    BadFlow,
    /// Bytes that are not a frame.
    Malformed,
    /// A note: nothing bounds what a receiver is sent.
    Unlimited,
    /// A note: a window stayed shut for [`Options::stall_after`](super::Options::stall_after).
    Stall,
    /// A note: a limit was asked for and had no effect.
    IneffectiveLimit,
    /// A note: one consumer took a queue's backlog while others had none.
    UnevenShare,
    /// A note: part of the traffic is missing, so less can be judged.
    PartialCapture,
    /// A note: a breach of the specification's letter that changed no count and harmed nobody.
    Deviation,
}

impl Kind {
    /// Whether a rule was broken.
    #[must_use]
    pub const fn is_violation(self) -> bool {
        matches!(
            self,
            Self::Overrun | Self::IllegalValue | Self::BadAck | Self::BadFlow | Self::Malformed
        )
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Overrun => "overrun",
            Self::IllegalValue => "illegal-value",
            Self::BadAck => "bad-ack",
            Self::BadFlow => "bad-flow",
            Self::Malformed => "malformed",
            Self::Unlimited => "unlimited",
            Self::Stall => "stall",
            Self::IneffectiveLimit => "ineffective-limit",
            Self::UnevenShare => "uneven-share",
            Self::PartialCapture => "partial-capture",
            Self::Deviation => "deviation",
        })
    }
}
