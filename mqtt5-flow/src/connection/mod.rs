//! One door for every packet: which ledger it belongs to, and what it did.

mod client;
mod event;
mod handshake;
mod inbound;
mod observer;
#[cfg(feature = "codec")]
mod reading;
mod refusal;
mod router;
mod server;
mod side;

pub use client::Client;
pub use event::{Discarded, Ended, Event, Outcome, Verdict};
pub use handshake::Stage;
pub use observer::Observer;
#[cfg(feature = "codec")]
pub use reading::Reading;
pub use refusal::Refusal;
pub use server::Server;
pub use side::Side;
