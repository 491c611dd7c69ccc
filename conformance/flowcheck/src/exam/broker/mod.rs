//! The part of a broker that has nothing to do with flow control: it answers handshakes, logins
//! and declarations with yes.

mod amqp091;
mod amqp10;
mod greeting;
mod guest;
pub mod mqtt5;
mod reply;

pub use guest::{Exchange, Guest};
