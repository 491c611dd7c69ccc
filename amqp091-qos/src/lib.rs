//! AMQP 0-9-1 basic.qos prefetch windows: a codec and sans-IO state machines.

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

mod ack;
mod dialect;
mod method;
mod prefetch;
mod reply_code;
mod short_str;
mod storage;
#[cfg(feature = "codec")]
pub mod wire;

pub use ack::{Ack, DeliveryTag, Nack, Recover, Reject};
pub use dialect::QueueKind;
pub use method::{Cancel, Close, Consume, Deliver, Flow, Get, GetOk, Table};
pub use prefetch::{Prefetch, PrefetchSize, Qos};
pub use reply_code::ReplyCode;
pub use short_str::{ShortStr, ShortStrError};
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
