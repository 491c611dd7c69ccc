//! Each protocol's sender and receiver, as plain values.

use amqp091_qos::Dialect;
use flow_conformance::Fixed;
use flow_conformance::window::{Receiver, Sender, amqp10, amqp091, mqtt5};

/// Enough for the widest window here.
pub type Slots = Fixed<4>;

/// A protocol's two ends.
pub trait Leg: Plain {
    type Frame: Plain;
    type Sender: Plain + Sender<Frame<'static> = Self::Frame>;
    type Receiver: Plain + Receiver<Frame<'static> = Self::Frame>;
    fn ends() -> (Self::Sender, Self::Receiver);

    /// What becomes of a receiver's frame on its way. A leg with a planted fault changes it.
    fn carry_back(frame: Self::Frame) -> Self::Frame {
        frame
    }
}

pub trait Plain: Clone + std::fmt::Debug + Eq + std::hash::Hash + Send + Sync + 'static {}
impl<T: Clone + std::fmt::Debug + Eq + std::hash::Hash + Send + Sync + 'static> Plain for T {}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Amqp10;

impl Leg for Amqp10 {
    type Frame = amqp10_flow::wire::Performative<'static>;
    type Sender = amqp10::Sender<Slots>;
    type Receiver = amqp10::Receiver<Slots>;
    fn ends() -> (Self::Sender, Self::Receiver) {
        let at_the_wrap = amqp10_flow::Serial::new(u32::MAX - 1);
        (
            amqp10::Sender::starting_at(at_the_wrap),
            amqp10::Receiver::new(),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mqtt5;

impl Leg for Mqtt5 {
    type Frame = mqtt5_flow::wire::Packet<'static>;
    type Sender = mqtt5::Sender<Slots>;
    type Receiver = mqtt5::Receiver<Slots>;
    fn ends() -> (Self::Sender, Self::Receiver) {
        (
            mqtt5::Sender::new(mqtt5::Role::Server),
            mqtt5::Receiver::new(mqtt5::Role::Client),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Amqp091;

impl Leg for Amqp091 {
    type Frame = amqp091_qos::wire::Method<'static>;
    type Sender = amqp091::Sender<Slots>;
    type Receiver = amqp091::Receiver<Slots>;
    fn ends() -> (Self::Sender, Self::Receiver) {
        (
            amqp091::Sender::new(Dialect::RABBITMQ),
            amqp091::Receiver::new(Dialect::RABBITMQ),
        )
    }
}
