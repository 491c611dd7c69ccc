//! The parts of a packet that an error can name.

use super::properties::id;

/// Smaller than its name, so parsers pass it in a register.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    PacketType,
    Flags,
    RemainingLength,
    ProtocolName,
    ProtocolVersion,
    ConnectFlags,
    KeepAlive,
    ClientId,
    WillTopic,
    WillPayload,
    UserName,
    Password,
    AcknowledgeFlags,
    ReasonCode,
    TopicName,
    PacketId,
    Properties,
    /// A property, by its identifier.
    Property(u8),
}

impl Field {
    /// The specification's name.
    pub const fn name(self) -> &'static str {
        match self {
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
            Self::Properties => "Property Length",
            Self::Property(identifier) => match id::name(identifier) {
                Some(name) => name,
                None => "Property",
            },
        }
    }
}
