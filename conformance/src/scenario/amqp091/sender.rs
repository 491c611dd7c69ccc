//! The steps and facts of a broker's scenarios.

use alloc::vec::Vec;

use amqp091_qos::wire::Method as Wire;
use amqp091_qos::{
    Cancel, Consume, DeliveryTag, Flow, Nack, Prefetch, PrefetchSize, Qos, Recover, Reject,
};

use super::{Method, Rules, Sender, wire};
use crate::System;
use crate::scenario::script::{self, Fact, Watch};
use crate::scenario::{Role, Stop, Value};

pub type Action = script::Action<Seen>;

/// This step's methods.
#[derive(Default)]
pub struct Seen(Vec<Method>);

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Amqp091, Role::Sender);

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        self.0.clear();
        self.0 = sender.written()?;
        Ok(())
    }
}

pub const DELIVERIES: Fact<Seen> = Fact::new("deliveries", |seen, of| {
    let theirs = |method: &&Method| matches!(**method, Method::Deliver { consumer } if u32::from(consumer) == of);
    Value::count(seen.0.iter().filter(theirs))
});

pub fn follow(rules: Rules) -> Action {
    let name = match rules {
        Rules::Specification => "specification",
        Rules::RabbitMq => "rabbitmq",
    };
    Action::new("follow", move |sender, _| sender.follow(rules)).with("rules", name)
}

pub fn on_qos(size: u32, count: u16, global: bool) -> Action {
    Action::new("on_qos", move |sender, _| {
        sender.on_qos(size, count, global)
    })
    .with("prefetch_size", size)
    .with("prefetch_count", count)
    .with("global", global)
    .wire([wire::method(Wire::Qos(Qos {
        prefetch_size: PrefetchSize::from_wire(size),
        prefetch_count: Prefetch::from_wire(count),
        global,
    }))])
}

pub fn on_consume(consumer: u16, no_ack: bool) -> Action {
    Action::new("on_consume", move |sender, _| {
        sender.on_consume(consumer, no_ack)
    })
    .with("consumer", consumer)
    .with("no_ack", no_ack)
    .wire(wire::naming(consumer, |name| {
        Wire::Consume(Consume {
            queue: name,
            consumer_tag: name,
            no_ack,
            ..Consume::default()
        })
    }))
}

pub fn on_cancel(consumer: u16) -> Action {
    Action::new("on_cancel", move |sender, _| sender.on_cancel(consumer))
        .with("consumer", consumer)
        .wire(wire::naming(consumer, |consumer_tag| {
            Wire::Cancel(Cancel {
                consumer_tag,
                no_wait: false,
            })
        }))
}

pub fn queue(consumer: u16, messages: u32, body_size: u64) -> Action {
    Action::new("queue", move |sender, _| {
        (0..messages).try_for_each(|_| sender.queue(consumer, body_size))
    })
    .with("consumer", consumer)
    .with("messages", messages)
    .with("body_size", body_size)
}

pub fn on_ack(tag: u64, multiple: bool) -> Action {
    Action::new("on_ack", move |sender, _| sender.on_ack(tag, multiple))
        .with("delivery_tag", tag)
        .with("multiple", multiple)
        .wire([wire::ack(tag, multiple)])
}

pub fn on_nack(tag: u64, multiple: bool) -> Action {
    let delivery_tag = DeliveryTag::from_wire(tag);
    Action::new("on_nack", move |sender, _| sender.on_nack(tag, multiple))
        .with("delivery_tag", tag)
        .with("multiple", multiple)
        .wire([wire::method(Wire::Nack(Nack {
            delivery_tag,
            multiple,
            requeue: true,
        }))])
}

pub fn on_reject(tag: u64) -> Action {
    let delivery_tag = DeliveryTag::from_wire(tag);
    Action::new("on_reject", move |sender, _| sender.on_reject(tag))
        .with("delivery_tag", tag)
        .wire([wire::method(Wire::Reject(Reject {
            delivery_tag,
            requeue: false,
        }))])
}

pub fn on_recover() -> Action {
    Action::new("on_recover", |sender, _| sender.on_recover())
        .wire([wire::method(Wire::Recover(Recover { requeue: true }))])
}

pub fn on_flow(active: bool) -> Action {
    Action::new("on_flow", move |sender, _| sender.on_flow(active))
        .with("active", active)
        .wire([wire::method(Wire::Flow(Flow { active }))])
}

pub fn on_tx_select() -> Action {
    Action::new("on_tx_select", |sender, _| sender.on_tx_select())
        .wire([wire::method(Wire::TxSelect)])
}

pub fn on_tx_commit() -> Action {
    Action::new("on_tx_commit", |sender, _| sender.on_tx_commit())
        .wire([wire::method(Wire::TxCommit)])
}
