//! AMQP 1.0 links on one session.
//!
//! [`Receiver`] and [`Sender`] are the ends of a link that is alone on its session, and their frames
//! are that session's performatives. [`ReceivingLinks`] and [`SendingLinks`] are one end of several,
//! and take the connection's frames.
//!
//! An end attaches once. When its link or its session has ended, report the connection as lost and
//! begin a new session. If the peer begins first, set `remote_channel` in the `begin` that is due.

mod receiver;
mod receiving;
mod sender;
mod sending;
mod session;

pub use receiver::Receiver;
pub use receiving::ReceivingLinks;
pub use sender::Sender;
pub use sending::SendingLinks;
