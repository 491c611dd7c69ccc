//! Carries a window from one system's setting to another's, never widening or inverting it.
//!
//! In code, go through the protocols' own types:
//!
//! ```
//! use amqp091_qos::Prefetch;
//! use amqp10_flow::LinkCredit;
//! use flow_conformance::mapping::{self, Mapped, Remedy};
//!
//! // Prefetch 0 is unlimited, so it becomes the most credit that is safe to grant.
//! let credit = mapping::to_link_credit(Prefetch::from_wire(0).into());
//! assert_eq!(credit, Mapped::Narrowed(LinkCredit::from_wire(2_147_483_647)));
//!
//! // Credit 0 is stop, which no prefetch can say.
//! let prefetch = mapping::to_prefetch(LinkCredit::from_wire(0).into());
//! assert_eq!(prefetch, Mapped::Inexpressible(Remedy::CancelConsumer));
//! ```
//!
//! For numbers from configuration, [`translate`] does the same between any two [`System`]s.

mod names;
mod products;
mod protocols;
mod system;
mod value;

use core::fmt;

pub use names::UnknownSystem;
pub use protocols::{to_link_credit, to_prefetch, to_receive_maximum};
pub use system::{Kind, System};
pub use value::{Value, ValueError};

/// The setting of `to` that comes closest to `value` in `from` without letting more through.
///
/// # Errors
///
/// If `value` has no meaning in `from`, such as Receive Maximum 0.
pub fn translate(from: System, value: Value, to: System) -> Result<Mapped<i64>, ValueError> {
    from.read(value).map(|window| to.write(window))
}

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

    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Mapped<U> {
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
