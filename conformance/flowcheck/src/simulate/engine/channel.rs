//! An AMQP 0-9-1 limit that all the consumers of a channel share.
//!
//! The neutral sender has one consumer, so this is the protocol's own machine, in series with it.

use std::collections::VecDeque;

use amqp091_qos::{
    Ack, AckMode, BodySize, ConsumerId, DeliveryTag, Dialect, Growable, Prefetch, Qos, QueueKind,
    Sender,
};
use anyhow::Result;

use super::agenda::Message;
use super::link::take;

pub struct Channel {
    machine: Sender<Growable, Growable>,
    tags: VecDeque<(Message, DeliveryTag)>,
}

impl Channel {
    pub fn new(limit: u16, consumers: usize) -> Result<Self> {
        let mut machine = Sender::new(Dialect::RABBITMQ);
        let _ = machine.on_qos(Qos::global(Prefetch::from_wire(limit)))?;
        for seat in 0..consumers {
            let _ = machine.on_consume(id(seat), AckMode::Manual, QueueKind::Classic)?;
        }
        Ok(Self {
            machine,
            tags: VecDeque::new(),
        })
    }

    /// Whether the client's consumer in this seat may have a message.
    pub fn is_open(&self, seat: usize) -> bool {
        self.machine.can_send(id(seat), BodySize(0)).is_ok()
    }

    pub fn deliver(&mut self, seat: usize, message: Message) -> Result<()> {
        let tag = self.machine.next_tag();
        self.tags.push_back((message, tag));
        Ok(self.machine.sent_deliver(id(seat), tag, BodySize(0))?)
    }

    pub fn settle(&mut self, message: Message) -> Result<()> {
        if let Some((_, tag)) = take(&mut self.tags, |&(sent, _)| sent == message) {
            self.machine.on_ack(Ack::single(tag), |_, _| {})?;
        }
        Ok(())
    }
}

fn id(seat: usize) -> ConsumerId {
    ConsumerId(seat.try_into().unwrap_or(u16::MAX))
}
