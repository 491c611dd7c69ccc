//! A window in another system's terms, or what to do where it has none.

use core::fmt;

/// A window in the terms of another system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub enum Mapped<T> {
    /// This value lets the same number through.
    Exact(T),
    /// The window is too wide for the system, and this is its widest value.
    Narrowed(T),
    /// Every value would let more through.
    Inexpressible(Remedy),
}

impl<T> Mapped<T> {
    /// The value to set.
    ///
    /// # Errors
    ///
    /// What to do instead, if no value will serve.
    pub fn value(self) -> Result<T, Remedy> {
        match self {
            Self::Exact(value) | Self::Narrowed(value) => Ok(value),
            Self::Inexpressible(remedy) => Err(remedy),
        }
    }

    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Mapped<U> {
        match self {
            Self::Exact(value) => Mapped::Exact(convert(value)),
            Self::Narrowed(value) => Mapped::Narrowed(convert(value)),
            Self::Inexpressible(remedy) => Mapped::Inexpressible(remedy),
        }
    }
}

/// What to do about a window that a setting cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remedy {
    /// To stop MQTT: do not subscribe, or withhold acknowledgements.
    DoNotSubscribe,
    /// To stop AMQP 0-9-1: do not consume, cancel the consumer, or withhold acknowledgements.
    CancelConsumer,
    /// To stop any other system: stop receiving, or close the consumer.
    StopReceiving,
    /// For one message on demand in AMQP 0-9-1: `basic.get`.
    BasicGet,
    /// Where there is no asking for a message: set 1, and accept that one comes ahead.
    AllowOneAhead,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DoNotSubscribe => "do not subscribe, or withhold acknowledgements",
            Self::CancelConsumer => "cancel the consumer, or withhold acknowledgements",
            Self::StopReceiving => "stop receiving, or close the consumer",
            Self::BasicGet => "fetch each message with basic.get",
            Self::AllowOneAhead => "set 1 and accept that one message comes ahead",
        })
    }
}

impl core::error::Error for Remedy {}
