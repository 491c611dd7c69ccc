//! One AMQP 0-9-1 consumer, alone on an open channel. Its frames are the channel's methods.
//!
//! Report a `basic.deliver` once its content has arrived too. Sizes are not counted.

mod receiver;
mod sender;

pub use receiver::Receiver;
pub use sender::Sender;

const CONSUMER: amqp091_qos::ConsumerId = amqp091_qos::ConsumerId::FIRST;
