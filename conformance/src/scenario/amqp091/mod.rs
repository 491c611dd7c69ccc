//! AMQP 0-9-1: `basic.qos` and unacknowledged deliveries.
//!
//! A scenario has one channel, whose delivery tags count from 1. Consumers are numbered from 0, and
//! each has a queue of its own. Every `-ok` reply comes at once, and is no step, unless a call
//! says otherwise.

mod broker_seen;
mod receiver;
mod receiver_scenarios;
mod sender;
mod sender_scenarios;
mod wire;

use alloc::vec::Vec;

pub(super) use receiver_scenarios::scripts as receiver_scripts;
pub(super) use sender_scenarios::scripts as sender_scripts;

use super::Stop;

/// A broker's channel.
pub trait Sender {
    /// `basic.qos` arrives.
    fn on_qos(&mut self, prefetch_size: u32, prefetch_count: u16, global: bool)
    -> Result<(), Stop>;

    /// `basic.consume` arrives.
    fn on_consume(&mut self, consumer: u16, no_ack: bool) -> Result<(), Stop>;

    /// `basic.ack` arrives. The tag may be 0, or unknown.
    fn on_ack(&mut self, delivery_tag: u64, multiple: bool) -> Result<(), Stop>;

    /// The consumer's queue has one more message. Keep it until it may go.
    fn queue(&mut self, consumer: u16, body_size: u64) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Method>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// Comes first in a scenario on which brokers differ. Answer `Ok` for the rules that you follow.
    fn follow(&mut self, rules: Rules) -> Result<(), Stop> {
        Err(Stop::unsupported(match rules {
            Rules::Specification => "the specification's own reading of basic.qos",
            Rules::RabbitMq => "RabbitMQ's reading of basic.qos",
        }))
    }

    /// `basic.nack` arrives, with `requeue` set.
    fn on_nack(&mut self, delivery_tag: u64, multiple: bool) -> Result<(), Stop> {
        let _ = (delivery_tag, multiple);
        Err(Stop::unsupported("basic.nack"))
    }

    /// `basic.reject` arrives, with `requeue` clear.
    fn on_reject(&mut self, delivery_tag: u64) -> Result<(), Stop> {
        let _ = delivery_tag;
        Err(Stop::unsupported("basic.reject"))
    }

    /// `basic.recover` arrives, with `requeue` set.
    fn on_recover(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("basic.recover"))
    }

    /// `basic.cancel` arrives.
    fn on_cancel(&mut self, consumer: u16) -> Result<(), Stop> {
        let _ = consumer;
        Err(Stop::unsupported("basic.cancel"))
    }

    /// `channel.flow` arrives.
    fn on_flow(&mut self, active: bool) -> Result<(), Stop> {
        let _ = active;
        Err(Stop::unsupported("channel.flow"))
    }

    /// `tx.select` arrives.
    fn on_tx_select(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("transactions"))
    }

    /// `tx.commit` arrives.
    fn on_tx_commit(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("transactions"))
    }
}

/// A client's channel with one consumer. Its broker reads `basic.qos` as RabbitMQ does.
pub trait Receiver {
    /// The application starts to consume, and wants to hold at most `window` unacknowledged
    /// messages. This is a number of messages, not a prefetch-count: it may be 0, or above 65,535.
    fn consume(&mut self, window: u32) -> Result<(), Stop>;

    /// `basic.deliver` arrives.
    fn on_deliver(&mut self, delivery: Delivery) -> Result<(), Stop>;

    /// The application acknowledges one delivery, which may be void or from an earlier channel. If
    /// you refuse the call and keep the channel, answer `Ok`.
    fn ack(&mut self, delivery: Delivery) -> Result<(), Stop>;

    /// Sends all that may go now, and gives what was written since the last call.
    fn written(&mut self) -> Result<Vec<Method>, Stop>;

    /// For code that [writes in its own time](super#code-that-writes-in-its-own-time).
    fn wait_for_more(&mut self) -> bool {
        false
    }

    /// The application resizes the running consumer's window.
    fn set_window(&mut self, window: u32) -> Result<(), Stop> {
        let _ = window;
        Err(Stop::unsupported("resizing a window"))
    }

    /// The application gives every delivery back: `basic.nack` of tag 0, with `multiple`.
    fn nack_all(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("basic.nack"))
    }

    /// The application gives every delivery back with `basic.recover`.
    fn recover(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("basic.recover"))
    }

    /// The application asks for its deliveries again: `basic.recover` with `requeue` clear. Here the
    /// broker sends them, under new tags, before [`Self::on_recover_ok`].
    fn recover_without_requeue(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("basic.recover without requeue"))
    }

    /// `basic.recover-ok` arrives, for [`Self::recover_without_requeue`].
    fn on_recover_ok(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("basic.recover without requeue"))
    }

    /// These bytes arrive: a `basic.deliver` and the header of its empty message. Its routing key is
    /// not UTF-8, so they must go through your decoder.
    fn on_deliver_bytes(&mut self, delivery: Delivery, bytes: &[u8]) -> Result<(), Stop> {
        let _ = (delivery, bytes);
        Err(Stop::unsupported("reading a delivery from bytes"))
    }

    /// The connection is lost. Open a new channel, and go on consuming.
    fn reconnect(&mut self) -> Result<(), Stop> {
        Err(Stop::unsupported("reconnecting"))
    }
}

/// Whose reading of `basic.qos` a scenario tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rules {
    /// A limit is on the channel or, with `global`, the connection. `prefetch-size` works.
    Specification,
    /// RabbitMQ 3.7 to 4.2 on classic queues: a limit is on each new consumer or, with `global`,
    /// the channel.
    RabbitMq,
}

/// A `basic.deliver` from the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Delivery {
    /// Tells the scenario's deliveries apart. Keep your application's handle for it under this.
    pub number: u32,
    /// Its tag on the channel that brought it.
    pub delivery_tag: u64,
}

/// A method that the implementation wrote. Leave out those that have no variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// `basic.deliver`.
    Deliver {
        /// Who gets the message.
        consumer: u16,
    },
    /// `basic.qos`.
    Qos {
        /// As on the wire, where 0 is unlimited.
        prefetch_count: u16,
        /// The `global` bit.
        global: bool,
    },
    /// `basic.consume`.
    Consume,
    /// `basic.cancel`.
    Cancel,
    /// `basic.ack`.
    Ack {
        /// As on the wire.
        delivery_tag: u64,
        /// The `multiple` bit.
        multiple: bool,
    },
}
