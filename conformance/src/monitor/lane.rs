//! What the monitor has to say about one link, consumer or direction.

use alloc::{format, string::String, vec::Vec};
use core::{fmt, time::Duration};

use super::{
    activity::Activity,
    options::{Side, Stamp},
    timeline::Timeline,
};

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

/// Tells the lanes of one connection apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneId(pub(super) u64);

/// Deliveries that share a window: an AMQP 1.0 link, a 0-9-1 consumer, a 0-9-1 channel's publishes
/// in confirm mode, or one direction of an MQTT connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lane {
    /// How findings refer to it.
    pub id: LaneId,
    /// Such as `consumer "ctag1" on channel 1`. It quotes the wire, so escape it for display.
    pub name: String,
    /// The queue, address or topic that it draws from or sends to, if the wire showed it.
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
    /// By design it does not compete for its messages: a single active consumer, a reply queue,
    /// or an MQTT subscription that is not shared.
    pub exclusive: bool,
    /// What became of its deliveries, and how fast.
    pub activity: Activity,
}

impl Lane {
    /// Its queue or topic and then its name, such as `"jobs" (consumer "ctag1" on channel 1)`.
    /// It quotes the wire, so escape it for display.
    #[must_use]
    pub fn title(&self) -> String {
        match &self.address {
            Some(address) => format!("\"{address}\" ({})", self.name),
            None => self.name.clone(),
        }
    }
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
    /// Whether it opens by an acknowledgement, and not by a grant of its own.
    #[must_use]
    pub const fn opens_by_ack(self) -> bool {
        !matches!(
            self,
            Self::LinkCredit | Self::SessionWindow | Self::ChannelFlow
        )
    }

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
