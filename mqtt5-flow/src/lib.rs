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

mod arrival;
mod blocked;
mod connection;
mod delivery;
mod frame;
mod limit;
#[cfg(all(any(doc, doctest), feature = "codec"))]
#[doc = include_str!("../MANUAL.md")]
pub mod manual {}
mod misuse;
mod packet;
mod properties;
mod property;
mod quota;
mod reason;
mod receiver;
mod sender;
mod session;
mod storage;
mod table;
mod version;
mod violation;
#[cfg(feature = "codec")]
pub mod wire;

pub use arrival::{Arrival, Completion, Ticket};
pub use blocked::{Blocked, SendError};
#[cfg(feature = "codec")]
pub use connection::Reading;
pub use connection::{
    Client, Discarded, Ended, Event, Observer, Outcome, Refusal, Server, Side, Stage, Verdict,
};
pub use delivery::{Delivery, PacketId, QoS};
pub use frame::{Other, Packet, PacketType};
pub use limit::{ReceiveMaximum, ZeroReceiveMaximum};
pub use misuse::Misuse;
pub use packet::{Ack, AckKind, Connack, Connect, Disconnect, Publish, Will};
pub use properties::Properties;
pub use property::Property;
pub use quota::{ReceiveQuota, SendQuota};
pub use reason::ReasonCode;
pub use receiver::{ReceiveStep, Receiver};
pub use sender::{Progress, Resend, Reservation, SendStep, Sender};
pub use session::{Session, SessionError};
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};
pub use version::Version;
pub use violation::{Effect, Scope, Violation, ViolationKind};

/// Whether the usual cases take ways of their own. A shortcut gives just what the general way gives,
/// and buys its speed with more code, so bare metal does without. `--cfg no_shortcuts` does the same
/// on a host, for the tests.
const SHORTCUTS: bool = cfg!(not(any(target_os = "none", no_shortcuts)));
