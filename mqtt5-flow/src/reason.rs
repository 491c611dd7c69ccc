//! Reason codes.

use core::fmt;

/// The outcome that a packet reports (2.4). Each packet type allows only some codes, which the
/// codec checks in both directions. The default is success.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ReasonCode(u8);

impl ReasonCode {
    /// 0x00: success, or a normal disconnection.
    pub const SUCCESS: Self = Self(0x00);
    /// 0x10: the message is accepted, though nobody subscribes to it.
    pub const NO_MATCHING_SUBSCRIBERS: Self = Self(0x10);
    /// 0x80: a refusal with no reason given.
    pub const UNSPECIFIED_ERROR: Self = Self(0x80);
    /// 0x81: the packet cannot be parsed.
    pub const MALFORMED_PACKET: Self = Self(0x81);
    /// 0x82: the packet parses, but breaks a rule.
    pub const PROTOCOL_ERROR: Self = Self(0x82);
    /// 0x83: the packet is valid, but this implementation does not take it.
    pub const IMPLEMENTATION_SPECIFIC_ERROR: Self = Self(0x83);
    /// 0x84: the CONNECT is not for MQTT 5.
    pub const UNSUPPORTED_PROTOCOL_VERSION: Self = Self(0x84);
    /// 0x87: the peer may not do this.
    pub const NOT_AUTHORIZED: Self = Self(0x87);
    /// 0x90: the Topic Name is not accepted.
    pub const TOPIC_NAME_INVALID: Self = Self(0x90);
    /// 0x91: the identifier belongs to an unfinished exchange.
    pub const PACKET_IDENTIFIER_IN_USE: Self = Self(0x91);
    /// 0x92: the answer to a PUBREC or PUBREL whose identifier is unknown.
    pub const PACKET_IDENTIFIER_NOT_FOUND: Self = Self(0x92);
    /// 0x93: the sender overran the window. Only DISCONNECT carries it.
    pub const RECEIVE_MAXIMUM_EXCEEDED: Self = Self(0x93);
    /// 0x94: the Topic Alias is 0 or above the maximum.
    pub const TOPIC_ALIAS_INVALID: Self = Self(0x94);
    /// 0x95: the packet is above the Maximum Packet Size.
    pub const PACKET_TOO_LARGE: Self = Self(0x95);
    /// 0x97: an administrative limit, which Receive Maximum is not.
    pub const QUOTA_EXCEEDED: Self = Self(0x97);
    /// 0x99: the payload does not match its Payload Format Indicator.
    pub const PAYLOAD_FORMAT_INVALID: Self = Self(0x99);

    /// The code with this number.
    #[must_use]
    pub const fn from_wire(code: u8) -> Self {
        Self(code)
    }

    /// The code's number.
    #[must_use]
    pub const fn to_wire(self) -> u8 {
        self.0
    }

    /// Whether the code is 0x80 or above.
    #[must_use]
    pub const fn is_failure(self) -> bool {
        self.0 >= 0x80
    }

    /// Whether PUBACK and PUBREC may carry the code (3.4.2.1, 3.5.2.1).
    pub(crate) const fn answers_publish(self) -> bool {
        matches!(
            self.0,
            0x00 | 0x10 | 0x80 | 0x83 | 0x87 | 0x90 | 0x91 | 0x97 | 0x99
        )
    }

    /// Whether CONNACK may carry the code (3.2.2.2).
    pub(crate) const fn fits_connack(self) -> bool {
        matches!(self.0, 0x00 | 0x80..=0x8A | 0x8C | 0x90 | 0x95 | 0x97 | 0x99..=0x9D | 0x9F)
    }

    /// Whether DISCONNECT may carry the code (3.14.2.1), or 0x8C, which only 2.4 lists for it.
    pub(crate) const fn fits_disconnect(self) -> bool {
        matches!(self.0, 0x00 | 0x04 | 0x80..=0x83 | 0x87 | 0x89 | 0x8B..=0x90 | 0x93..=0xA2)
    }

    /// The code's name in the specification, if it has one.
    #[must_use]
    pub const fn name(self) -> Option<&'static str> {
        Some(match self.0 {
            0x00 => "Success",
            0x01 => "Granted QoS 1",
            0x02 => "Granted QoS 2",
            0x04 => "Disconnect with Will Message",
            0x10 => "No matching subscribers",
            0x11 => "No subscription existed",
            0x18 => "Continue authentication",
            0x19 => "Re-authenticate",
            0x80 => "Unspecified error",
            0x81 => "Malformed Packet",
            0x82 => "Protocol Error",
            0x83 => "Implementation specific error",
            0x84 => "Unsupported Protocol Version",
            0x85 => "Client Identifier not valid",
            0x86 => "Bad User Name or Password",
            0x87 => "Not authorized",
            0x88 => "Server unavailable",
            0x89 => "Server busy",
            0x8A => "Banned",
            0x8B => "Server shutting down",
            0x8C => "Bad authentication method",
            0x8D => "Keep Alive timeout",
            0x8E => "Session taken over",
            0x8F => "Topic Filter invalid",
            0x90 => "Topic Name invalid",
            0x91 => "Packet Identifier in use",
            0x92 => "Packet Identifier not found",
            0x93 => "Receive Maximum exceeded",
            0x94 => "Topic Alias invalid",
            0x95 => "Packet too large",
            0x96 => "Message rate too high",
            0x97 => "Quota exceeded",
            0x98 => "Administrative action",
            0x99 => "Payload format invalid",
            0x9A => "Retain not supported",
            0x9B => "QoS not supported",
            0x9C => "Use another server",
            0x9D => "Server moved",
            0x9E => "Shared Subscriptions not supported",
            0x9F => "Connection rate exceeded",
            0xA0 => "Maximum connect time",
            0xA1 => "Subscription Identifiers not supported",
            0xA2 => "Wildcard Subscriptions not supported",
            _ => return None,
        })
    }
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#04X}", self.0)?;
        self.name().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

impl fmt::Debug for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
