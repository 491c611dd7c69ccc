//! AMQP 0-9-1 consumers, each on a channel of its own.
//!
//! [`Receiver`] and [`Sender`] are the ends of one consumer on an open channel, and their frames are
//! that channel's methods. Report a `basic.deliver` once its content has arrived too. Sizes are not
//! counted. [`Consumers`] is a client's end of several, and takes the connection's frames.

mod consumer;
mod consumers;
mod lone;
mod receiver;
mod sender;

pub use consumers::Consumers;
pub use receiver::Receiver;
pub use sender::Sender;
