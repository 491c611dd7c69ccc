//! AMQP 1.0 link credit and session windows: a codec and sans-IO state machines.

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

mod condition;
mod serial;
mod storage;
mod value;
#[cfg(feature = "codec")]
pub mod wire;

pub use condition::Condition;
pub use serial::Serial;
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
pub use value::{
    Attach, Begin, DeliveryState, Described, Detach, Disposition, End, ErrorInfo, Flow, Handle,
    LinkCredit, LinkFlow, Map, Outcome, ReceiverSettleMode, Role, SenderSettleMode, Symbols,
    Terminus, Transfer,
};
