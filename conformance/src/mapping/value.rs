//! A setting as a person or a configuration file gives it.

use core::fmt;

use amqp10_flow::LinkCredit;
use amqp091_qos::Prefetch;
use mqtt5_flow::ReceiveMaximum;

/// A number for a setting, or the setting left out. It means nothing until a
/// [`System`](super::System) reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// Not given, which is not the same as 0.
    Absent,
    /// Given. Some systems take negative numbers.
    Number(i64),
}

impl Value {
    pub(crate) fn link_credit(self) -> Result<Option<LinkCredit>, ValueError> {
        Ok(self.field()?.map(LinkCredit::from_wire))
    }

    pub(crate) fn receive_maximum(self) -> Result<Option<ReceiveMaximum>, ValueError> {
        let maximum = self.field()?.map(ReceiveMaximum::from_wire);
        maximum.transpose().map_err(|_| ValueError::ProtocolError)
    }

    pub(crate) fn prefetch(self) -> Result<Option<Prefetch>, ValueError> {
        Ok(self.field()?.map(Prefetch::from_wire))
    }

    /// The value as a wire field of type `T`.
    pub(crate) fn field<T: TryFrom<i64>>(self) -> Result<Option<T>, ValueError> {
        match self {
            Self::Absent => Ok(None),
            Self::Number(n) => T::try_from(n).map(Some).map_err(|_| ValueError::OutOfRange),
        }
    }
}

impl From<Option<u32>> for Value {
    fn from(number: Option<u32>) -> Self {
        number.map_or(Self::Absent, |number| Self::Number(number.into()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// Why a [`Value`] gives no window. Each reads as the end of "this value …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// Outside the range that the setting takes.
    #[error("is out of range")]
    OutOfRange,
    /// Receive Maximum 0.
    #[error("is a protocol error (MQTT 5.0, 3.1.2.11.3)")]
    ProtocolError,
    /// The setting may not be left out.
    #[error("is refused, as the setting is required")]
    Required,
    /// Link credit that is legal to receive but not safe to grant.
    #[error("is above 2147483647, where serial addition is undefined (RFC 1982, 3.1)")]
    UnsafeGrant,
    /// The system's documentation and sources do not settle what it means.
    #[error("has no confirmed meaning")]
    Unconfirmed,
    /// The system takes the setting, and fails when it comes to use it.
    #[error("is accepted, and then crashes the program that uses it")]
    Crashes,
}
