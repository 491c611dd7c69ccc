//! The steps and facts of a client's scenarios.

use alloc::{vec, vec::Vec};

use super::{Delivery, Method, Receiver, wire};
use crate::System;
use crate::scenario::script::{self, Claim, Fact, Watch};
use crate::scenario::{Role, Stop, Value};

pub type Action = script::Action<Seen>;

/// What RabbitMQ would have made of the channel's methods. Counts are as on the wire.
#[derive(Clone, Default)]
pub struct Seen {
    for_new_consumers: u16,
    for_channel: u16,
    /// The count that the running consumer started with.
    consumer: Option<u16>,
    /// This step's.
    acked: Vec<u64>,
    acked_earlier: Vec<u64>,
}

impl Watch for Seen {
    type Subject = dyn Receiver;
    const SIDE: (System, Role) = (System::Amqp091, Role::Receiver);

    fn wait_for_more(receiver: &mut Self::Subject) -> bool {
        receiver.wait_for_more()
    }

    fn collect(&mut self, receiver: &mut Self::Subject) -> Result<(), Stop> {
        self.acked_earlier.append(&mut self.acked);
        for method in receiver.written()? {
            match method {
                Method::Qos {
                    prefetch_count,
                    global: true,
                } => self.for_channel = prefetch_count,
                Method::Qos { prefetch_count, .. } => {
                    (self.for_new_consumers, self.for_channel) = (prefetch_count, 0);
                }
                Method::Consume => self.consumer = Some(self.for_new_consumers),
                Method::Cancel => self.consumer = None,
                Method::Ack { delivery_tag, .. } => self.acked.push(delivery_tag),
                Method::Deliver { .. } => {}
            }
        }
        Ok(())
    }

    /// A client may put an ack off, but sends none twice.
    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        let mut first_acks = Vec::new();
        for tag in &self.acked {
            if !self.acked_earlier.contains(tag) && !first_acks.contains(tag) {
                first_acks.push(*tag);
            }
        }
        vec![(ACKED.is(Value::List(first_acks)), "basic.ack")]
    }
}

pub const ACKED: Fact<Seen> = Fact::new("acked", |seen, _| Value::List(seen.acked.clone()));
pub const PREFETCH: Fact<Seen> = Fact::new("prefetch", |seen, _| {
    let lower = |own| {
        [own, seen.for_channel]
            .into_iter()
            .filter(|count| *count > 0)
            .min()
    };
    seen.consumer.map(|own| lower(own).unwrap_or(0)).into()
});

pub fn consume(window: u32) -> Action {
    Action::new("consume", move |receiver, _| receiver.consume(window)).with("window", window)
}

pub fn set_window(window: u32) -> Action {
    Action::new("set_window", move |receiver, _| receiver.set_window(window)).with("window", window)
}

pub fn on_deliver(number: u32, delivery_tag: u64) -> Action {
    Action::new("on_deliver", move |receiver, _| {
        receiver.on_deliver(Delivery {
            number,
            delivery_tag,
        })
    })
    .with("number", number)
    .with("delivery_tag", delivery_tag)
    .wire(wire::deliver(delivery_tag))
}

pub fn ack(number: u32, delivery_tag: u64) -> Action {
    Action::new("ack", move |receiver, _| {
        receiver.ack(Delivery {
            number,
            delivery_tag,
        })
    })
    .with("number", number)
}

pub fn nack_all() -> Action {
    Action::new("nack_all", |receiver, _| receiver.nack_all())
}

pub fn recover() -> Action {
    Action::new("recover", |receiver, _| receiver.recover())
}

pub fn recover_without_requeue() -> Action {
    Action::new("recover_without_requeue", |receiver, _| {
        receiver.recover_without_requeue()
    })
}

pub fn on_recover_ok() -> Action {
    Action::new("on_recover_ok", |receiver, _| receiver.on_recover_ok())
        .wire([wire::method(amqp091_qos::Method::RecoverOk)])
}

pub fn on_deliver_bytes(number: u32, delivery_tag: u64) -> Action {
    let bytes = wire::deliver_with_binary_key(delivery_tag);
    let sent = bytes.clone().unwrap_or_default();
    Action::new("on_deliver_bytes", move |receiver, _| {
        receiver.on_deliver_bytes(
            Delivery {
                number,
                delivery_tag,
            },
            &sent,
        )
    })
    .with("number", number)
    .with("delivery_tag", delivery_tag)
    .wire(bytes)
}

pub fn reconnect() -> Action {
    Action::new("reconnect", |receiver, seen| {
        *seen = Seen::default();
        receiver.reconnect()
    })
}
