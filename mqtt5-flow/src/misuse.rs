//! The caller's mistakes.

use crate::{AckKind, PacketId, PacketType, ReasonCode, ReceiveMaximum};

/// The caller asked for something that the protocol forbids. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Misuse {
    /// The identifier belongs to an unfinished exchange (MQTT-2.2.1-3, MQTT-2.2.1-4).
    #[error("packet identifier {0} is in use")]
    PacketIdInUse(PacketId),
    /// The message is not the next one to resend (MQTT-4.6.0-1).
    #[error("message {0} is not the next to be resent")]
    NotNextResend(PacketId),
    /// No exchange has this identifier.
    #[error("{ack} for packet identifier {packet_id}, which is not outstanding")]
    NotOutstanding {
        /// What was to be sent.
        ack: AckKind,
        /// Its identifier.
        packet_id: PacketId,
    },
    /// The exchange does not take this packet from this side at this step (4.3).
    #[error("{ack} is not the next step for packet identifier {packet_id}")]
    WrongAck {
        /// What was to be sent.
        ack: AckKind,
        /// Its identifier.
        packet_id: PacketId,
    },
    /// The message came on an earlier connection. It is acknowledged once it is redelivered (4.4).
    #[error("message {0} came on an earlier connection")]
    StaleAck(PacketId),
    /// The application has acknowledged the message before.
    #[error("message {0} is already acknowledged")]
    AlreadyAcknowledged(PacketId),
    /// PUBACK and PUBREC cannot carry this code (MQTT-3.4.2-1, MQTT-3.5.2-1).
    #[error("reason code {0} cannot answer a PUBLISH")]
    ReasonCode(ReasonCode),
    /// The receiver could not track all that it would invite. An absent limit is 65,535.
    #[error("Receive Maximum {limit} is above the storage's {capacity} slots")]
    LimitAboveStorage {
        /// The limit that was to be announced.
        limit: ReceiveMaximum,
        /// The highest limit that the storage allows.
        capacity: u16,
    },
    /// A connection has one CONNECT and then one CONNACK (MQTT-3.1.0-2, MQTT-3.2.0-2).
    #[error(
        "a connection has one CONNECT and then one CONNACK; call `disconnect` between connections"
    )]
    Handshake,
    /// Session Present cannot answer Clean Start (MQTT-3.2.2-2).
    #[error("Session Present cannot answer Clean Start")]
    SessionAfterCleanStart,
    /// Only the other side sends this packet (2.1.2).
    #[error("{0} is the other side's to send")]
    WrongSide(PacketType),
    /// Nothing follows a DISCONNECT or a refusing CONNACK (MQTT-3.14.4-1, MQTT-3.2.2-7).
    #[error("the connection is closed; call `disconnect` before the next one")]
    Closed,
    /// The packet is not the PUBLISH that was reserved, or the connection has ended since.
    #[error("the reservation is for another packet or an earlier connection")]
    NotReserved,
    /// The packet is of a type that has a variant of its own, or lacks its identifier.
    #[error("this `Other` is not a {0} that can be sent")]
    Unreadable(PacketType),
}
