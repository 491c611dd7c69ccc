//! The vocabulary that the protocols share: a window, and a sender and receiver that keep one.
//!
//! A *leg* is one stream of messages with a window of its own: an AMQP 1.0 link, one direction of
//! an MQTT connection, or an AMQP 0-9-1 consumer. [`Sources`] makes one receiver of several legs,
//! and [`Destinations`] one sender.

pub mod amqp091;
pub mod amqp10;
mod destinations;
mod group;
mod list;
pub mod local;
pub mod mqtt5;
mod numbering;
pub(crate) mod outbox;
mod pair;
mod row;
mod sources;
mod traits;
mod width;
mod withholding;

pub use destinations::{Destinations, Quorum};
pub use group::{Group, Receivers, Senders};
pub use list::GroupError;
pub use pair::Either;
pub use sources::Sources;
pub use traits::{
    Delivery, DeliveryId, Endpoint, Event, Laggard, LegState, Means, NotDue, Outcome, Receiver,
    Sender, SettleError,
};
pub use width::Window;
