//! AMQP 1.0. The flow control is in `consumer.rs` and `publisher.rs`.

mod consumer;
mod handshake;
mod publisher;
mod socket;

pub use consumer::{Consumer, News};
pub use publisher::Publisher;
