#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]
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
mod blocked;
mod caveats;
mod confirms;
mod connection;
mod delivery;
mod dialect;
mod frame;
mod ledger;
mod method;
mod method_id;
mod misuse;
mod prefetch;
mod receiver;
mod reply_code;
mod sender;
mod short_str;
mod storage;
mod unacked;
mod violation;
mod window;
#[cfg(feature = "codec")]
pub mod wire;

pub use ack::{Ack, DeliveryTag, Nack, Recover, Reject};
pub use blocked::{Allowance, Blocked};
pub use caveats::Caveats;
pub use confirms::{Confirms, Fate};
pub use connection::{
    ChannelView, Client, Connection, Consumer, Due, Ended, Event, Message, MessageKind, Observer,
    Reservation, Server, Side, Standing, Subject, Verdict, role,
};
pub use delivery::{AckMode, BodySize, ConsumerId, Delivery, Outcome, Ticket};
pub use dialect::{Dialect, LimitScope, QueueKind, QueueRules, Support};
pub use frame::{ContentHeader, Frame, Head, Method, Other};
pub use method::{Cancel, Close, Consume, Deliver, Flow, Get, GetOk, Table};
pub use method_id::MethodId;
pub use misuse::{Misuse, SendError};
pub use prefetch::{Prefetch, PrefetchSize, Qos};
pub use receiver::{Receiver, Step};
pub use reply_code::{ReplyCode, Scope};
pub use sender::Sender;
pub use short_str::{ShortStr, ShortStrError};
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
pub use violation::{Effect, Feature, Violation, ViolationKind};
pub use window::{ConnectionBudget, Limit};

/// Whether the usual cases take ways of their own. A shortcut gives just what the general way gives,
/// and buys its speed with more code, so bare metal does without. `--cfg no_shortcuts` does the same
/// on a host, for the tests.
const SHORTCUTS: bool = cfg!(not(any(target_os = "none", no_shortcuts)));

#[cfg(all(any(doc, doctest), feature = "bytes"))]
#[doc = include_str!("../MANUAL.md")]
pub mod manual {}
