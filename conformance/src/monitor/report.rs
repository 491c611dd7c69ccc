//! What the monitor has to say about a connection.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::{
    finding::Finding,
    lane::{Lane, LaneId, Totals},
    options::{Protocol, Side, Stamp},
    path::Peer,
    waits::Waits,
};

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
    /// Each link, consumer or MQTT direction, in the order they began, and then each 0-9-1
    /// channel that publishes with confirms.
    pub lanes: Vec<Lane>,
    /// Violations and notes, in the order of their packets.
    pub findings: Vec<Finding>,
    /// The lanes that found no room in `lanes`.
    pub unlisted_lanes: u64,
    /// The violations that found no room in `findings`, with repeats folded.
    pub unlisted_violations: u64,
    /// What the transport showed of the client.
    pub client: Peer,
    /// What the transport showed of the server.
    pub server: Peer,
    /// From each `connection.blocked` to its `connection.unblocked`.
    pub blocked: Waits,
    /// The reason in the latest `connection.blocked`. It quotes the wire, so escape it for display.
    pub blocked_reason: Option<String>,
    /// The ends that were not the ordinary ones: the first nineteen, and the last.
    pub closures: Vec<Closure>,
    /// The connection began before the monitor saw it.
    pub joined_late: bool,
    /// The [`Options::stall_after`](super::Options::stall_after) that it was read with.
    pub stall_after: Duration,
    /// When a socket closed, or else when the traffic ended.
    pub ended: Stamp,
}

impl Report {
    /// The findings that are not mere notes.
    pub fn violations(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|f| f.kind.is_violation())
    }

    /// How many violations there were, listed or not, with repeats folded.
    #[must_use]
    pub fn violation_count(&self) -> u64 {
        let listed = u64::try_from(self.violations().count()).unwrap_or(u64::MAX);
        listed.saturating_add(self.unlisted_violations)
    }

    /// What the transport showed of one side.
    #[must_use]
    pub const fn peer(&self, side: Side) -> &Peer {
        match side {
            Side::Client => &self.client,
            Side::Server => &self.server,
        }
    }

    /// From one end to the other and back, if both halves were measured.
    #[must_use]
    pub fn round_trip(&self) -> Option<Duration> {
        Some((self.client.round_trip?).saturating_add(self.server.round_trip?))
    }

    /// The lane with this id, if it is listed.
    #[must_use]
    pub fn lane(&self, id: LaneId) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.id == id)
    }
}

/// One side ended or refused something, other than in the ordinary way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Closure {
    /// Who did it.
    pub by: Side,
    /// What was ended.
    pub scope: Scope,
    /// How.
    pub manner: Manner,
    /// The frame or segment that did it.
    pub at: Stamp,
}

/// What a [`Closure`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// The whole connection.
    Connection,
    /// The AMQP 1.0 session on this channel.
    Session(u16),
    /// This 0-9-1 channel.
    Channel(u16),
    /// One link or consumer.
    Lane(LaneId),
    /// An AMQP 1.0 link that the traffic is too incomplete to identify.
    UnknownLink,
    /// An MQTT subscription.
    Subscription,
}

/// How a [`Closure`] was made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Manner {
    /// With this code and text. It quotes the wire, so escape it for display.
    Error(String),
    /// The server ended a lane unasked, and gave no reason.
    Cancelled,
    /// The socket was closed without the protocol's own close.
    Dropped,
    /// The socket was reset without the protocol's own close.
    Reset,
}
