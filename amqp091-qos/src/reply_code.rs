//! What a close takes down, and the code that it carries.

use core::fmt;

/// Why a channel or a connection closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ReplyCode(u16);

impl ReplyCode {
    /// 200: nothing went wrong.
    pub const SUCCESS: Self = Self(200);
    /// 406: for instance, an unknown delivery tag.
    pub const PRECONDITION_FAILED: Self = Self(406);
    /// 501: a frame cannot be decoded.
    pub const FRAME_ERROR: Self = Self(501);
    /// 502: a field holds an illegal value.
    pub const SYNTAX_ERROR: Self = Self(502);
    /// 503: a method makes no sense here.
    pub const COMMAND_INVALID: Self = Self(503);
    /// 504: the channel is not open.
    pub const CHANNEL_ERROR: Self = Self(504);
    /// 505: a content frame is out of place.
    pub const UNEXPECTED_FRAME: Self = Self(505);
    /// 506: out of room.
    pub const RESOURCE_ERROR: Self = Self(506);
    /// 530: for instance, a consumer tag that is in use.
    pub const NOT_ALLOWED: Self = Self(530);
    /// 540: the broker lacks this feature.
    pub const NOT_IMPLEMENTED: Self = Self(540);

    /// Reads the wire's integer. Brokers define codes of their own, so every value is accepted.
    #[must_use]
    pub const fn from_wire(code: u16) -> Self {
        Self(code)
    }

    /// The wire's integer.
    #[must_use]
    pub const fn to_wire(self) -> u16 {
        self.0
    }

    /// The code's name in the specification, such as `precondition-failed`.
    #[must_use]
    pub const fn name(self) -> Option<&'static str> {
        Some(match self.0 {
            200 => "reply-success",
            311 => "content-too-large",
            312 => "no-route",
            313 => "no-consumers",
            320 => "connection-forced",
            402 => "invalid-path",
            403 => "access-refused",
            404 => "not-found",
            405 => "resource-locked",
            406 => "precondition-failed",
            501 => "frame-error",
            502 => "syntax-error",
            503 => "command-invalid",
            504 => "channel-error",
            505 => "unexpected-frame",
            506 => "resource-error",
            530 => "not-allowed",
            540 => "not-implemented",
            541 => "internal-error",
            _ => return None,
        })
    }
}

impl fmt::Display for ReplyCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{} {name}", self.0),
            None => self.0.fmt(f),
        }
    }
}

/// What a close takes down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Scope {
    /// `channel.close`.
    Channel,
    /// `connection.close`.
    Connection,
}
