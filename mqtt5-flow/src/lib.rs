//! MQTT 5 Receive Maximum and send quota: a codec and sans-IO state machines.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(test),
    warn(
        clippy::arithmetic_side_effects,
        clippy::as_conversions,
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(test, feature = "arbitrary"))]
extern crate std;

mod delivery;
mod limit;
mod packet;
mod property;
mod reason;
mod storage;
#[cfg(feature = "codec")]
pub mod wire;

pub use delivery::{Delivery, PacketId, QoS};
pub use limit::{ReceiveMaximum, ZeroReceiveMaximum};
pub use packet::{Ack, AckKind, Connack, Connect, Disconnect, Publish, Will};
pub use property::{Properties, Property};
pub use reason::ReasonCode;
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
