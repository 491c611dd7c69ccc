//! Any packet, and its type.

use core::fmt;

use crate::{Ack, AckKind, Connack, Connect, Disconnect, PacketId, Publish};

/// One MQTT 5 control packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Packet<'a> {
    /// CONNECT.
    Connect(Connect<'a>),
    /// CONNACK.
    Connack(Connack<'a>),
    /// PUBLISH.
    Publish(Publish<'a>),
    /// PUBACK, PUBREC, PUBREL or PUBCOMP.
    Ack(Ack<'a>),
    /// DISCONNECT.
    Disconnect(Disconnect<'a>),
    /// A packet that moves no window.
    Other(Other<'a>),
}

impl Packet<'_> {
    /// The packet's type.
    #[must_use]
    pub const fn packet_type(&self) -> PacketType {
        match self {
            Self::Connect(_) => PacketType::Connect,
            Self::Connack(_) => PacketType::Connack,
            Self::Publish(_) => PacketType::Publish,
            Self::Ack(ack) => PacketType::of_ack(ack.kind),
            Self::Disconnect(_) => PacketType::Disconnect,
            Self::Other(other) => other.packet_type,
        }
    }
}

/// SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ, PINGRESP or AUTH. The body is not
/// interpreted, except that a ping must have none and the first four must start with an identifier.
/// Its `Debug` form leaves out a body that can hold a credential.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct Other<'a> {
    /// Which of them it is. Encoding refuses a type that has its own [`Packet`] variant.
    pub packet_type: PacketType,
    /// Everything after the fixed header.
    pub body: &'a [u8],
}

impl fmt::Debug for Other<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body: &dyn fmt::Debug = match self.packet_type {
            PacketType::Connect | PacketType::Connack | PacketType::Auth => &(..),
            _ => &self.body,
        };
        f.debug_struct("Other")
            .field("packet_type", &self.packet_type)
            .field("body", body)
            .finish()
    }
}

impl Other<'_> {
    /// The identifier of a SUBSCRIBE, SUBACK, UNSUBSCRIBE or UNSUBACK.
    #[must_use]
    pub fn packet_id(&self) -> Option<PacketId> {
        let id = self
            .body
            .first_chunk()
            .filter(|_| self.packet_type.is_subscription())?;
        PacketId::from_wire(u16::from_be_bytes(*id))
    }
}

/// The type of a control packet (2.1.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum PacketType {
    /// 1: a client asks to connect.
    Connect = 1,
    /// 2: the answer to CONNECT.
    Connack,
    /// 3: a message.
    Publish,
    /// 4: the answer to a QoS 1 PUBLISH.
    Puback,
    /// 5: the answer to a QoS 2 PUBLISH.
    Pubrec,
    /// 6: the answer to PUBREC.
    Pubrel,
    /// 7: the answer to PUBREL.
    Pubcomp,
    /// 8: a client asks for messages.
    Subscribe,
    /// 9: the answer to SUBSCRIBE.
    Suback,
    /// 10: a client ends subscriptions.
    Unsubscribe,
    /// 11: the answer to UNSUBSCRIBE.
    Unsuback,
    /// 12: a client's sign of life.
    Pingreq,
    /// 13: the answer to PINGREQ.
    Pingresp,
    /// 14: the last packet of a connection.
    Disconnect,
    /// 15: a step of enhanced authentication.
    Auth,
}

impl PacketType {
    /// The type in the high half of a packet's first byte.
    #[inline]
    #[cfg(feature = "codec")]
    pub(crate) const fn of_first_byte(byte: u8) -> Option<Self> {
        Some(match byte >> 4 {
            1 => Self::Connect,
            2 => Self::Connack,
            3 => Self::Publish,
            4 => Self::Puback,
            5 => Self::Pubrec,
            6 => Self::Pubrel,
            7 => Self::Pubcomp,
            8 => Self::Subscribe,
            9 => Self::Suback,
            10 => Self::Unsubscribe,
            11 => Self::Unsuback,
            12 => Self::Pingreq,
            13 => Self::Pingresp,
            14 => Self::Disconnect,
            15 => Self::Auth,
            _ => return None,
        })
    }

    /// The first byte with the flags that 2.1.3 fixes. PUBLISH adds flags of its own.
    #[inline]
    #[expect(
        clippy::as_conversions,
        reason = "the discriminant is the type's number"
    )]
    #[cfg(feature = "codec")]
    pub(crate) const fn first_byte(self) -> u8 {
        let flags = match self {
            Self::Pubrel | Self::Subscribe | Self::Unsubscribe => 0x02,
            _ => 0,
        };
        (self as u8) << 4 | flags
    }

    #[inline]
    pub(crate) const fn of_ack(kind: AckKind) -> Self {
        match kind {
            AckKind::Puback => Self::Puback,
            AckKind::Pubrec => Self::Pubrec,
            AckKind::Pubrel => Self::Pubrel,
            AckKind::Pubcomp => Self::Pubcomp,
        }
    }

    #[inline]
    #[cfg(feature = "codec")]
    pub(crate) const fn ack_kind(self) -> Option<AckKind> {
        match self {
            Self::Puback => Some(AckKind::Puback),
            Self::Pubrec => Some(AckKind::Pubrec),
            Self::Pubrel => Some(AckKind::Pubrel),
            Self::Pubcomp => Some(AckKind::Pubcomp),
            _ => None,
        }
    }

    pub(crate) const fn is_subscription(self) -> bool {
        matches!(
            self,
            Self::Subscribe | Self::Suback | Self::Unsubscribe | Self::Unsuback
        )
    }

    /// The name as the specification writes it, such as `PUBLISH`.
    #[must_use]
    pub const fn name(self) -> &'static str {
        match self {
            Self::Connect => "CONNECT",
            Self::Connack => "CONNACK",
            Self::Publish => "PUBLISH",
            Self::Puback => "PUBACK",
            Self::Pubrec => "PUBREC",
            Self::Pubrel => "PUBREL",
            Self::Pubcomp => "PUBCOMP",
            Self::Subscribe => "SUBSCRIBE",
            Self::Suback => "SUBACK",
            Self::Unsubscribe => "UNSUBSCRIBE",
            Self::Unsuback => "UNSUBACK",
            Self::Pingreq => "PINGREQ",
            Self::Pingresp => "PINGRESP",
            Self::Disconnect => "DISCONNECT",
            Self::Auth => "AUTH",
        }
    }
}

impl fmt::Display for PacketType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
