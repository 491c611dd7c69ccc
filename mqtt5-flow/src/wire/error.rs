//! Why bytes or values were refused.

use core::fmt;

use super::properties::id;
use crate::ReasonCode;

/// Input that is not a legal MQTT 5 packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error("{field} {kind}: reason code {}", self.code())]
pub struct DecodeError {
    field: Field,
    kind: DecodeErrorKind,
}

impl DecodeError {
    pub(super) const fn new(field: Field, kind: DecodeErrorKind) -> Self {
        Self { field, kind }
    }

    /// What is wrong.
    #[must_use]
    pub const fn kind(&self) -> DecodeErrorKind {
        self.kind
    }

    /// Where it is wrong.
    #[must_use]
    pub const fn field(&self) -> Field {
        self.field
    }

    /// The reason code to close the connection with (4.13). A server that has not yet accepted
    /// the connection puts it in CONNACK; otherwise it goes in DISCONNECT.
    #[must_use]
    pub const fn code(&self) -> ReasonCode {
        use DecodeErrorKind as Kind;
        match (self.kind, self.field) {
            (Kind::TooLarge { .. }, _) => ReasonCode::PACKET_TOO_LARGE,
            // DISCONNECT cannot carry 0x84, which is a server's answer to CONNECT.
            (Kind::OlderVersion(OlderVersion::Unstated), _) => ReasonCode::PROTOCOL_ERROR,
            (Kind::OlderVersion(_) | Kind::UnknownProtocol, _) => {
                ReasonCode::UNSUPPORTED_PROTOCOL_VERSION
            }
            (Kind::Zero, Field::Property(id::TOPIC_ALIAS)) => ReasonCode::TOPIC_ALIAS_INVALID,
            (
                Kind::Zero
                | Kind::Repeated
                | Kind::IllegalValue(_)
                | Kind::Missing
                | Kind::Wildcard,
                _,
            ) => ReasonCode::PROTOCOL_ERROR,
            _ => ReasonCode::MALFORMED_PACKET,
        }
    }
}

/// What is wrong with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The packet is above the caller's limit.
    TooLarge {
        /// The size of the whole packet.
        size: u32,
    },
    /// The packet belongs to an earlier MQTT, which has no Receive Maximum.
    /// [`decode_outline`](super::decode_outline) reads such a connection.
    OlderVersion(OlderVersion),
    /// The protocol's name or version is not that of any known MQTT.
    UnknownProtocol,
    /// The field runs past the end of its packet or of its properties.
    Truncated,
    /// The packet goes on after its last field.
    TrailingBytes,
    /// A Variable Byte Integer has more than four bytes, or more than it needs (1.5.5).
    BadVarint,
    /// A string is not UTF-8, or holds U+0000 (1.5.4).
    BadText,
    /// The byte has reserved bits set, or bits that contradict each other.
    BadBits(u8),
    /// The property is unknown, or does not belong in this packet (2.2.2.2).
    Misplaced,
    /// The property may appear only once.
    Repeated,
    /// The field may not be 0.
    Zero,
    /// The field may not have this value here.
    IllegalValue(u8),
    /// The field is absent or empty, and the rest of the packet needs it.
    Missing,
    /// A Topic Name holds `#` or `+` (MQTT-3.3.2-2).
    Wildcard,
}

impl fmt::Display for DecodeErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { size } => write!(f, "makes a packet of {size} bytes, above the limit"),
            Self::OlderVersion(version) => write!(f, "is that of {version}, not MQTT 5"),
            Self::UnknownProtocol => f.write_str("is not that of any known MQTT"),
            Self::Truncated => f.write_str("is cut short"),
            Self::TrailingBytes => f.write_str("covers bytes after the last field"),
            Self::BadVarint => f.write_str("takes more bytes than it may"),
            Self::BadText => f.write_str("is not UTF-8, or holds U+0000"),
            Self::BadBits(byte) => write!(f, "has illegal bits in {byte:#04X}"),
            Self::Misplaced => f.write_str("does not belong in this packet"),
            Self::Repeated => f.write_str("appears twice"),
            Self::Zero => f.write_str("may not be 0"),
            Self::IllegalValue(value) => write!(f, "may not be {value:#04X} here"),
            Self::Missing => f.write_str("is missing"),
            Self::Wildcard => f.write_str("holds a wildcard"),
        }
    }
}

/// An MQTT from before version 5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum OlderVersion {
    /// MQTT 3.1.
    V3_1,
    /// MQTT 3.1.1.
    V3_1_1,
    /// One of the two: their CONNACK does not say which.
    Unstated,
}

impl fmt::Display for OlderVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::V3_1 => "MQTT 3.1",
            Self::V3_1_1 => "MQTT 3.1.1",
            Self::Unstated => "MQTT 3.1 or 3.1.1",
        })
    }
}

/// A part of a packet. It displays as the specification's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Field {
    /// The high half of the first byte.
    PacketType,
    /// The low half of the first byte.
    Flags,
    /// The length in the fixed header.
    RemainingLength,
    /// In CONNECT.
    ProtocolName,
    /// In CONNECT, or as the layout of a CONNACK shows it.
    ProtocolVersion,
    /// In CONNECT.
    ConnectFlags,
    /// In CONNECT.
    KeepAlive,
    /// In CONNECT.
    ClientId,
    /// In CONNECT.
    WillTopic,
    /// In CONNECT.
    WillPayload,
    /// In CONNECT.
    UserName,
    /// In CONNECT.
    Password,
    /// The byte of CONNACK that holds Session Present.
    AcknowledgeFlags,
    /// In CONNACK, DISCONNECT and the acknowledgements.
    ReasonCode,
    /// In PUBLISH.
    TopicName,
    /// The Packet Identifier.
    PacketId,
    /// The properties as a whole, with their length.
    Properties,
    /// The Receive Maximum property.
    ReceiveMaximum,
    /// Any other property, by its identifier.
    Property(u8),
}

impl Field {
    pub(super) const fn of_property(identifier: u8) -> Self {
        match identifier {
            id::RECEIVE_MAXIMUM => Self::ReceiveMaximum,
            _ => Self::Property(identifier),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::PacketType => "Packet Type",
            Self::Flags => "Fixed Header",
            Self::RemainingLength => "Remaining Length",
            Self::ProtocolName => "Protocol Name",
            Self::ProtocolVersion => "Protocol Version",
            Self::ConnectFlags => "Connect Flags",
            Self::KeepAlive => "Keep Alive",
            Self::ClientId => "Client Identifier",
            Self::WillTopic => "Will Topic",
            Self::WillPayload => "Will Payload",
            Self::UserName => "User Name",
            Self::Password => "Password",
            Self::AcknowledgeFlags => "Connect Acknowledge Flags",
            Self::ReasonCode => "Reason Code",
            Self::TopicName => "Topic Name",
            Self::PacketId => "Packet Identifier",
            Self::Properties => "Properties",
            Self::ReceiveMaximum => "Receive Maximum",
            Self::Property(identifier) => match id::name(identifier) {
                Some(name) => name,
                None => return write!(f, "Property {identifier:#04X}"),
            },
        })
    }
}

/// Why a packet was not written. The buffer is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum EncodeError {
    /// The buffer is too small.
    #[error("the packet needs {needed} bytes and the buffer has {available}")]
    BufferTooSmall {
        /// The size of the packet.
        needed: usize,
        /// The room in the buffer.
        available: usize,
    },
    /// The field is beyond what its encoding can hold.
    #[error("{0} is too large for MQTT")]
    TooLarge(Field),
    /// The value may not go on the wire.
    #[error("{field} {kind}")]
    Illegal {
        /// Where it is wrong.
        field: Field,
        /// What a decoder would say of it.
        kind: DecodeErrorKind,
    },
}

/// A broken rule, before it is known whether decoding or encoding met it. Keeps nom's traits off
/// the public errors.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault(pub Field, pub DecodeErrorKind);

impl From<Fault> for DecodeError {
    #[inline]
    fn from(Fault(field, kind): Fault) -> Self {
        Self::new(field, kind)
    }
}

impl From<Fault> for EncodeError {
    #[inline]
    fn from(Fault(field, kind): Fault) -> Self {
        Self::Illegal { field, kind }
    }
}

impl From<Fault> for nom::Err<Fault> {
    #[inline]
    fn from(fault: Fault) -> Self {
        Self::Error(fault)
    }
}

impl From<nom::Err<Self>> for Fault {
    #[inline]
    fn from(error: nom::Err<Self>) -> Self {
        match error {
            nom::Err::Error(fault) | nom::Err::Failure(fault) => fault,
            nom::Err::Incomplete(_) => Self(Field::RemainingLength, DecodeErrorKind::Truncated),
        }
    }
}

impl nom::error::ParseError<&[u8]> for Fault {
    fn from_error_kind(_: &[u8], _: nom::error::ErrorKind) -> Self {
        Self(Field::RemainingLength, DecodeErrorKind::Truncated)
    }

    fn append(_: &[u8], _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}
