#![doc = include_str!("../README.md")]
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

mod blocked;
mod condition;
mod connection;
mod counter;
mod endpoint;
mod grant;
mod link;
#[cfg(all(any(doc, doctest), feature = "codec"))]
#[doc = include_str!("../MANUAL.md")]
pub mod manual {}
mod misuse;
mod observer;
mod part;
mod receiver;
mod sender;
mod serial;
mod session;
mod side;
mod storage;
mod store;
mod unsettled;
mod value;
mod violation;
#[cfg(feature = "codec")]
pub mod wire;

pub use blocked::{Blocked, SendError};
pub use condition::Condition;
pub use connection::{
    Connection, Ended, Event, Fate, LinkId, Observer, Reservation, SessionId, Subject, Ticket,
    Value, Verdict,
};
pub use endpoint::{Endpoint, Link};
pub use misuse::Misuse;
pub use observer::{LinkObserver, SessionObserver};
pub use part::{Delivery, Part, Unnumbered, Untracked};
pub use receiver::{Policy, Receiver, Threshold};
pub use sender::Sender;
pub use serial::Serial;
pub use session::{Session, SessionWindow};
pub use side::Side;
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
pub use unsettled::Unsettled;
pub use value::{
    Attach, Begin, DeliveryState, Described, Detach, Disposition, End, ErrorInfo, Flow, Frame,
    Handle, LinkCredit, LinkFlow, Map, Other, OtherKind, Outcome, Performative, ProtocolHeader,
    ReceiverSettleMode, Role, SenderSettleMode, Symbols, Terminus, Transfer,
};
pub use violation::{Effect, Scope, Violation, ViolationKind};

/// Whether the usual cases take ways of their own. A shortcut gives just what the general way gives,
/// and buys its speed with more code, so bare metal does without. `--cfg no_shortcuts` does the same
/// on a host, for the tests.
#[cfg(feature = "codec")]
const SHORTCUTS: bool = cfg!(not(any(target_os = "none", no_shortcuts)));
