//! What the monitor has to say about a connection.

use alloc::{string::String, vec::Vec};
use core::{fmt, time::Duration};

use super::{Protocol, Side, Stamp, Timeline};

/// One connection, from its first byte to its last.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What the connection carried.
    pub protocol: Protocol,
    /// The frames showed that the caller's guess at the sides was wrong. The report has them the
    /// right way round.
    pub sides_swapped: bool,
    /// Deliveries from the server.
    pub to_client: Totals,
    /// Deliveries from the client.
    pub to_server: Totals,
    /// Each link, consumer or MQTT direction, in the order they began.
    pub lanes: Vec<Lane>,
    /// Violations and notes, in the order of their packets.
    pub findings: Vec<Finding>,
}

impl Report {
    /// The findings that are not mere notes.
    pub fn violations(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|f| f.kind.is_violation())
    }
}

/// Why a connection has no report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// The bytes are encrypted.
    #[error("the traffic is TLS")]
    Tls,
    /// The bytes are wrapped in WebSocket frames.
    #[error("the traffic is WebSocket")]
    WebSocket,
    /// The bytes are none of the three protocols, or too few to tell.
    #[error("the traffic is not recognisably AMQP or MQTT")]
    Unrecognised,
}

/// The deliveries in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// AMQP 1.0 deliveries, MQTT PUBLISH packets above QoS 0, or 0-9-1 `basic.deliver` and
    /// `basic.publish`.
    pub deliveries: u64,
    /// The most that were unacknowledged at once on any one lane.
    pub peak_unacked: u32,
}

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
    /// The [`Lane::id`] concerned, if there is one.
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
        })
    }
}

/// Tells the lanes of one connection apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneId(pub(super) u64);

/// Deliveries that share a window: an AMQP 1.0 link, a 0-9-1 consumer, or one direction of an
/// MQTT connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lane {
    /// How findings refer to it.
    pub id: LaneId,
    /// Such as `consumer "ctag1" on channel 1`. It quotes the wire, so escape it for display.
    pub name: String,
    /// The queue or address that it draws from or sends to, if the wire showed it.
    pub address: Option<String>,
    /// Who sends the deliveries.
    pub sender: Side,
    /// Its first frame.
    pub opened: Stamp,
    /// Its last frame, or the end of the connection.
    pub closed: Stamp,
    /// What the receiver last asked for. In AMQP 1.0, its largest grant.
    pub asked: Limit,
    /// The limit that applied at the end. In AMQP 1.0, the credit that was left.
    pub in_force: Limit,
    /// Its deliveries.
    pub totals: Totals,
    /// The last of them.
    pub last_delivery: Option<Stamp>,
    /// How many were unacknowledged at the end.
    pub unacked: u32,
    /// How many an MQTT receiver refused in a PUBREC.
    pub refused: u64,
    /// The time that it spent shut, for each window that shut it.
    pub blocked: Vec<Blocked>,
    /// How things stood at the end.
    pub ending: Ending,
    /// Empty unless [`Options::timelines`](super::Options::timelines) is set.
    pub timeline: Timeline,
}

/// A limit on deliveries, as far as the wire shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    /// It was set out of sight, or the protocol has none on the wire.
    Unknown,
    /// Anything may be sent.
    Unlimited,
    /// So many deliveries.
    Count(u32),
}

impl Limit {
    /// The number, if there is one.
    #[must_use]
    pub const fn count(self) -> Option<u32> {
        match self {
            Self::Count(count) => Some(count),
            Self::Unknown | Self::Unlimited => None,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.pad("unknown"),
            Self::Unlimited => f.pad("unlimited"),
            Self::Count(count) => count.fmt(f),
        }
    }
}

/// A window that can hold a sender back. Opening it is always the receiver's move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Gate {
    /// AMQP 1.0: the link's credit.
    LinkCredit,
    /// AMQP 1.0: the receiver's incoming window, shared by the session.
    SessionWindow,
    /// MQTT 5: the send quota.
    ReceiveMaximum,
    /// 0-9-1: the consumer's own prefetch.
    ConsumerPrefetch,
    /// 0-9-1: the prefetch shared by the channel.
    ChannelPrefetch,
    /// 0-9-1: the prefetch shared by the connection.
    ConnectionPrefetch,
    /// 0-9-1: `channel.flow` has paused the channel.
    ChannelFlow,
}

impl Gate {
    /// What its protocol calls the number in [`Spell::oldest`].
    #[must_use]
    pub const fn delivery_noun(self) -> &'static str {
        match self {
            Self::LinkCredit | Self::SessionWindow => "delivery-id",
            Self::ReceiveMaximum => "packet identifier",
            _ => "delivery tag",
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LinkCredit => "link credit",
            Self::SessionWindow => "session window",
            Self::ReceiveMaximum => "Receive Maximum",
            Self::ConsumerPrefetch => "consumer prefetch",
            Self::ChannelPrefetch => "channel prefetch",
            Self::ConnectionPrefetch => "connection prefetch",
            Self::ChannelFlow => "channel.flow",
        })
    }
}

/// All the time that one window held a lane shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blocked {
    /// The sum of its spells.
    pub total: Duration,
    /// How many of them were long enough to be stalls.
    pub stalls: u64,
    /// The longest, which also names the window.
    pub longest: Spell,
}

/// One stretch of time with a window shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spell {
    /// Which window.
    pub gate: Gate,
    /// The frame that shut it.
    pub since: Stamp,
    /// Zero without timestamps.
    pub length: Duration,
    /// The delivery-id, delivery tag or packet identifier of the oldest delivery that stayed
    /// unacknowledged throughout.
    pub oldest: Option<u64>,
}

/// How a lane stood when it, or the traffic, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The window's state was not known.
    Unknown,
    /// The window was shut: the receiver's move.
    Shut(Spell),
    /// The window had room: the sender's move. The wire cannot show whether it had more to send.
    Open {
        /// How many more deliveries it allowed.
        room: Limit,
        /// The later of the last delivery and the window's opening.
        since: Stamp,
        /// For how long nothing had been sent.
        idle: Duration,
    },
}

/// A length of time, to two or three figures.
#[derive(Clone, Copy, Debug)]
pub struct Elapsed(pub Duration);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs_f64();
        match self.0.as_micros() {
            0 => f.write_str("0 s"),
            micros @ 1..1000 => write!(f, "{micros} µs"),
            1000..1_000_000 => write!(f, "{} ms", self.0.as_millis()),
            1_000_000..120_000_000 => write!(f, "{seconds:.1} s"),
            120_000_000..7_200_000_000 => write!(f, "{:.1} min", seconds / 60.0),
            _ => write!(f, "{:.1} h", seconds / 3600.0),
        }
    }
}
