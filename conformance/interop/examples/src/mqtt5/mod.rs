//! MQTT 5. The flow control is in `consumer.rs` and `publisher.rs`.

mod consumer;
mod handshake;
mod publisher;
mod socket;

pub use consumer::{Consumer, Message};
pub use publisher::Publisher;
