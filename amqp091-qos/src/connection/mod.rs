//! The connection layer: which ledger a frame belongs to, and what the frame did.
//!
//! There is one router. A client, a server and an observer all keep the books that a client would,
//! in a [`Receiver`](crate::Receiver) for each channel, and differ only in which frames are their
//! own. A machine's own frame is checked before it counts, and the peer's request leaves a reply
//! due. A server's books are exact because it confirms each request the moment it reads it.

mod channel;
mod client;
mod content;
mod door;
mod due;
mod event;
mod map;
mod name;
mod observer;
mod order;
mod replies;
mod requests;
mod responses;
pub mod role;
mod router;
mod server;
mod view;

pub use client::Client;
pub use door::Reservation;
pub use due::Due;
pub use event::{Consumer, Ended, Event, Message, MessageKind, Side, Subject, Verdict};
pub use observer::Observer;
pub use router::Connection;
pub use server::Server;
pub use view::{ChannelView, Standing};
