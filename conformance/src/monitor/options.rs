//! What the caller tells the monitor.

use core::{fmt, time::Duration};

use amqp091_qos::Dialect;

/// One end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// The end that connected.
    Client,
    /// The end that accepted.
    Server,
}

impl Side {
    /// The other end.
    #[must_use]
    pub const fn peer(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Client => "client",
            Self::Server => "server",
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PerSide<T> {
    pub client: T,
    pub server: T,
}

impl<T> PerSide<T> {
    pub fn new(mut make: impl FnMut(Side) -> T) -> Self {
        Self {
            server: make(Side::Server),
            client: make(Side::Client),
        }
    }

    pub const fn of(&self, side: Side) -> &T {
        match side {
            Side::Client => &self.client,
            Side::Server => &self.server,
        }
    }

    pub const fn of_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Client => &mut self.client,
            Side::Server => &mut self.server,
        }
    }
}

/// When bytes were seen. Findings repeat it, and the default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// The packet's number in a capture, or any count of the caller's.
    pub packet: Option<u64>,
    /// From any fixed origin. Without it there are no stalls and no timelines.
    pub time: Option<Duration>,
}

impl Stamp {
    /// The time from this to `later`. Zero without timestamps.
    #[must_use]
    pub fn until(self, later: Self) -> Duration {
        let period = self.time.zip(later.time);
        period.map_or(Duration::ZERO, |(from, to)| to.saturating_sub(from))
    }

    /// The later of the two.
    pub(crate) fn or_later(self, other: Self) -> Self {
        core::cmp::max_by_key(self, other, |at| (at.time, at.packet))
    }
}

/// What a connection carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// AMQP 1.0.
    Amqp10,
    /// AMQP 0-9-1.
    Amqp091,
    /// MQTT 5.
    Mqtt5,
    /// MQTT 3.1 or 3.1.1, whose deliveries are counted but whose window is not on the wire.
    Mqtt311,
}

impl Protocol {
    /// The short name: `amqp10`, `amqp091`, `mqtt5` or `mqtt311`.
    #[must_use]
    pub const fn id(self) -> &'static str {
        match self {
            Self::Amqp10 => "amqp10",
            Self::Amqp091 => "amqp091",
            Self::Mqtt5 => "mqtt5",
            Self::Mqtt311 => "mqtt311",
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amqp10 => "AMQP 1.0",
            Self::Amqp091 => "AMQP 0-9-1",
            Self::Mqtt5 => "MQTT 5",
            Self::Mqtt311 => "MQTT 3.1.1",
        })
    }
}

/// Where in a connection the monitor joins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Start {
    /// At its first byte, knowing which side is the client.
    #[default]
    Beginning,
    /// Anywhere, with the sides a guess that the frames may correct. The first 16 KiB are held
    /// before anything is judged.
    Unknown,
}

/// How to read a connection. Change the fields of the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Looks for this protocol alone, and on less evidence. By default the bytes decide.
    pub protocol: Option<Protocol>,
    /// How the broker reads `basic.qos`. By default `connection.start` decides.
    pub dialect: Option<Dialect>,
    /// Where the monitor joins.
    pub start: Start,
    /// How long a window must stay shut to be a stall. One second by default.
    pub stall_after: Duration,
    /// Whether to keep each lane's [`Timeline`](super::Timeline), at up to 32 KiB a lane.
    pub timelines: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: None,
            dialect: None,
            start: Start::default(),
            stall_after: Duration::from_secs(1),
            timelines: false,
        }
    }
}

impl Options {
    /// What to read the bytes as, given what they look like.
    pub(super) fn admit(&self, found: Protocol) -> Option<Protocol> {
        match (self.protocol, found) {
            (Some(Protocol::Mqtt311), Protocol::Mqtt5) => self.protocol,
            (Some(wanted), _) if wanted != found => None,
            _ => Some(found),
        }
    }
}
