//! The two ends of a connection, and which packets each may send.

use crate::PacketType;

/// One end of a connection. Either can publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Side {
    /// The end that sends CONNECT.
    Client,
    /// The end that answers with CONNACK.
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

    /// 2.1.2
    pub(super) const fn may_send(self, packet_type: PacketType) -> bool {
        use PacketType as Type;
        match packet_type {
            Type::Connect | Type::Subscribe | Type::Unsubscribe | Type::Pingreq => {
                matches!(self, Self::Client)
            }
            Type::Connack | Type::Suback | Type::Unsuback | Type::Pingresp => {
                matches!(self, Self::Server)
            }
            _ => true,
        }
    }
}
