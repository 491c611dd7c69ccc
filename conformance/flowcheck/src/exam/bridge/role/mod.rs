//! The broker's role on one connection, in each protocol, on that protocol's connection machine.

mod amqp091;
mod amqp10;
mod mqtt5;
mod neutral;

pub use amqp10::Amqp10;
pub use amqp091::Amqp091;
pub use mqtt5::Mqtt5;
pub use neutral::{Fact, Malformed, Outbox, Outgoing, Role, Room, Sent};
