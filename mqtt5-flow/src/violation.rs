//! The peer's mistakes.

use crate::{AckKind, Arrival, PacketId, PacketType, ReasonCode, ReceiveMaximum};

/// The peer broke a rule. The caller chooses whether to close or to carry on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[error("{kind} (MQTT 5 section {})", self.section())]
pub struct Violation {
    kind: ViolationKind,
    arrival: Option<Arrival>,
}

impl Violation {
    pub(crate) const fn new(kind: ViolationKind) -> Self {
        Self {
            kind,
            arrival: None,
        }
    }

    pub(crate) const fn with_arrival(self, arrival: Arrival) -> Self {
        Self {
            arrival: Some(arrival),
            ..self
        }
    }

    /// What happened, with the numbers.
    #[must_use]
    pub const fn kind(&self) -> ViolationKind {
        self.kind
    }

    /// After an overrun of a [`Receiver`](crate::Receiver), what it would have returned for the
    /// message. A caller that carries on handles it as usual.
    #[must_use]
    pub const fn arrival(&self) -> Option<Arrival> {
        self.arrival
    }

    /// How far the fault reaches.
    #[must_use]
    pub const fn scope(&self) -> Scope {
        use ViolationKind as Kind;
        match self.kind {
            Kind::UnknownAck { .. }
            | Kind::WrongAck { .. }
            | Kind::StaleAck { .. }
            | Kind::UnknownRequest(_)
            | Kind::Resent(_)
            | Kind::PublishBeforeConnack => Scope::Packet,
            _ => Scope::Connection,
        }
    }

    /// The reason code to close the connection with.
    #[must_use]
    pub const fn code(&self) -> ReasonCode {
        match self.kind {
            ViolationKind::Overrun { .. } => ReasonCode::RECEIVE_MAXIMUM_EXCEEDED,
            ViolationKind::StorageFull(_) => ReasonCode::QUOTA_EXCEEDED,
            _ => ReasonCode::PROTOCOL_ERROR,
        }
    }

    /// The section of the specification that has the rule.
    #[must_use]
    pub const fn section(&self) -> &'static str {
        use ViolationKind as Kind;
        match self.kind {
            Kind::Overrun { .. } | Kind::StorageFull(_) => "3.3.4",
            Kind::PacketIdInUse(_) | Kind::UnknownAck { .. } | Kind::UnknownRequest(_) => "2.2.1",
            Kind::WrongAck { .. } => "4.3",
            Kind::StaleAck { .. } | Kind::Resent(_) => "4.4",
            Kind::WrongSide(_) => "2.1.2",
            Kind::RepeatedConnect | Kind::BeforeConnect(_) => "3.1",
            Kind::UnexpectedConnack | Kind::AckBeforeConnack | Kind::PublishBeforeConnack => "3.2",
            Kind::SessionAfterCleanStart => "3.2.2.1.1",
        }
    }

    /// Whether the machine counted the packet.
    #[must_use]
    pub const fn effect(&self) -> Effect {
        match self.kind {
            ViolationKind::Overrun { .. }
            | ViolationKind::StorageFull(_)
            | ViolationKind::PublishBeforeConnack => Effect::Applied,
            _ => Effect::Ignored,
        }
    }

    /// Whether the peer broke only the letter of the specification, and every count is what it
    /// would have been. Log it and carry on.
    #[must_use]
    pub const fn is_harmless(&self) -> bool {
        matches!(self.kind, ViolationKind::PublishBeforeConnack)
    }
}

/// Which rule the peer broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum ViolationKind {
    /// A PUBLISH came with no quota left.
    #[error("{outstanding} deliveries are unacknowledged under Receive Maximum {limit}")]
    Overrun {
        /// What we announced.
        limit: ReceiveMaximum,
        /// How many are unacknowledged, this one included.
        outstanding: u32,
    },
    /// A PUBLISH has the identifier of an unfinished exchange, and is not a QoS 2 repeat.
    #[error("PUBLISH with packet identifier {0}, which is in use")]
    PacketIdInUse(PacketId),
    /// An acknowledgement for no exchange: unsolicited, or repeated after the exchange ended.
    #[error("{ack} for packet identifier {packet_id}, which is not outstanding")]
    UnknownAck {
        /// What came.
        ack: AckKind,
        /// Its identifier.
        packet_id: PacketId,
    },
    /// An acknowledgement that is not the next step of its exchange.
    #[error("{ack} is not the next step for packet identifier {packet_id}")]
    WrongAck {
        /// What came.
        ack: AckKind,
        /// Its identifier.
        packet_id: PacketId,
    },
    /// An acknowledgement of a packet that was sent on an earlier connection and not on this one.
    #[error(
        "{ack} for packet identifier {packet_id}, which has not been resent on this connection"
    )]
    StaleAck {
        /// What came.
        ack: AckKind,
        /// Its identifier.
        packet_id: PacketId,
    },
    /// A SUBACK or UNSUBACK for no request.
    #[error("SUBACK or UNSUBACK for packet identifier {0}, which no request has")]
    UnknownRequest(PacketId),
    /// An acknowledgement before the connection was accepted (MQTT-3.2.0-1).
    #[error("an acknowledgement came before CONNACK")]
    AckBeforeConnack,
    /// A second CONNECT (MQTT-3.1.0-2).
    #[error("a second CONNECT came on one connection")]
    RepeatedConnect,
    /// A CONNACK before CONNECT, or a second one (MQTT-3.2.0-2).
    #[error("a CONNACK came that answers no CONNECT")]
    UnexpectedConnack,
    /// The server claims a session that the client has discarded (MQTT-3.2.2-4).
    #[error("Session Present came in answer to Clean Start")]
    SessionAfterCleanStart,
    /// A PUBLISH came a second time on one connection, although only a reconnect allows resending
    /// (MQTT-4.4.0-1). EMQX before 5.8 does this when an acknowledgement is slow. It is safe to go
    /// on: the repeat takes no quota, and is not delivered.
    #[error("PUBLISH with packet identifier {0} was sent again on the same connection")]
    Resent(PacketId),
    /// The server published before its CONNACK (MQTT-3.2.0-1). The client's limit was known by
    /// then, so this is harmless. The message counts, and its answer waits for the CONNACK.
    #[error("the server sent PUBLISH before CONNACK")]
    PublishBeforeConnack,
    /// The connection's first packet is not CONNECT (MQTT-3.1.0-1).
    #[error("{0} came before CONNECT")]
    BeforeConnect(PacketType),
    /// The packet is one that only we may send.
    #[error("{0} came from the side that may not send it")]
    WrongSide(PacketType),
    /// The peer is within our limit, but a packet found no room: the storage also holds what an
    /// earlier connection left, or answers that are due and not yet sent. This one is not the
    /// peer's fault. Closing loses nothing, since the peer sends the packet again.
    #[error("there is no room to track packet identifier {0}")]
    StorageFull(PacketId),
}

/// How far a [`Violation`] reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Scope {
    /// The specification prescribes no response, and it is safe to drop the packet and go on.
    Packet,
    /// The specification closes the connection (4.13).
    Connection,
}

/// What a machine did with the packet behind a [`Violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Effect {
    /// It was counted.
    Applied,
    /// No count or exchange has changed. A PUBLISH or PUBREL may still be answered.
    Ignored,
}
