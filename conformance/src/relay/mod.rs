//! Ties the credit given upstream to the room there is downstream.
//!
//! A [`Relay`] joins any [`Receiver`](crate::window::Receiver) to any
//! [`Sender`](crate::window::Sender), and either may stand for several:
//! see [`Sources`](crate::window::Sources) and [`Destinations`](crate::window::Destinations). It
//! holds no payloads: keep each message under the [`Token`] that you gave, until the relay releases
//! that token.
//!
//! | Event | What the relay does |
//! |---|---|
//! | Downstream settles a message, or you [`finish`](Relay::finish) it | Acknowledges it upstream with the same outcome. MQTT cannot take a message back, so a released one is sent downstream again, up to the [`Poison`] cap. |
//! | Downstream's room changes | An AMQP 1.0 upstream gets that much credit, up to the window. Other protocols keep the window that they announced. |
//! | Downstream stops or is gone, or you [`pause`](Relay::pause) | Upstream gets credit 0, or no more acknowledgements. |
//! | Downstream drains | An AMQP 1.0 upstream is drained first. Otherwise the relay answers once nothing waits. |
//! | Downstream reconnects | Sends again what was in flight, in order. |
//! | Upstream reconnects | Releases what it had not acknowledged, which upstream will send again. |
//! | You [`shut_down`](Relay::shut_down) | Takes no more, finishes what it holds, and withholds no acknowledgement. |
//!
//! So delivery is at least once: after either reconnect, downstream may see a message twice.
#![doc = concat!("\n```\n", include_str!("../../examples/relay.rs"), "```")]

mod commands;
mod config;
mod held;
mod machine;
mod message;
mod status;

pub use config::{Config, Exhausted, Overrun, Poison, StorageTooSmall, Unwindowed};
pub use machine::Relay;
pub use message::{Admission, Cause, NotWaiting, Release, Token};
pub use status::{Counts, Leg, Wait};
