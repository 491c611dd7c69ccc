//! Turns packet captures into the byte streams of their TCP connections.
//!
//! Each file takes off one layer, and imports only from the layers outside it:
//!
//! | File | From | To |
//! |---|---|---|
//! | `file`, `pcapng` | A capture file | Packets |
//! | `link`, `exported` | A packet | A TCP segment |
//! | `tcp`, `connection`, `signals` | Segments | Each connection's bytes, in order, for a [`Sink`] |
//! | `wrapping`, `websocket` | Those bytes | What a PROXY header or WebSocket frames wrap |
//!
//! This module knows no window rule, and nothing of the rest of the crate.

mod clock;
mod connection;
mod exported;
mod file;
mod link;
mod packet;
mod pcapng;
mod reader;
mod signals;
mod sink;
mod tcp;
mod websocket;
mod wrapping;

pub use file::{Ending, Error, first_time};
pub use packet::Skipped;
pub use reader::{Reader, Summary};
pub use sink::{Closing, End, Endpoints, Position, Signal, Sink};
pub use tcp::{MAX_CONNECTIONS, MAX_HELD_BYTES};
pub use wrapping::{Opaque, Unwrapped, Unwrapper};
