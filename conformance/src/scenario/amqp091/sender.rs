//! The steps of a broker's scenarios.

use alloc::vec::Vec;

use amqp091_qos::wire::Method as Wire;
use amqp091_qos::{
    Cancel, Consume, DeliveryTag, Flow, Nack, Prefetch, PrefetchSize, Qos, Recover, Reject,
};

pub use super::broker_seen::{DELIVERIES, Seen};
use super::{Rules, Sender, wire};
use crate::System;
use crate::scenario::script::{self, Claim, Watch};
use crate::scenario::{Role, Stop};

pub type Action = script::Action<Seen>;

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Amqp091, Role::Sender);

    fn wait_for_more(sender: &mut Self::Subject) -> bool {
        sender.wait_for_more()
    }

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        self.add(sender.written())
    }

    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        self.demands()
    }
}

pub fn follow(rules: Rules) -> Action {
    let name = match rules {
        Rules::Specification => "specification",
        Rules::RabbitMq => "rabbitmq",
    };
    Action::new("follow", move |sender, seen| {
        seen.shares_the_limit = rules == Rules::Specification;
        sender.follow(rules)
    })
    .with("rules", name)
}

pub fn on_qos(size: u32, count: u16, global: bool) -> Action {
    Action::new("on_qos", move |sender, seen| {
        seen.qos(count, global);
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
    Action::new("on_consume", move |sender, seen| {
        seen.consume(consumer, no_ack);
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
    Action::new("on_cancel", move |sender, seen| {
        seen.cancel(consumer);
        sender.on_cancel(consumer)
    })
    .with("consumer", consumer)
    .wire(wire::naming(consumer, |consumer_tag| {
        Wire::Cancel(Cancel {
            consumer_tag,
            no_wait: false,
        })
    }))
}

pub fn queue(consumer: u16, messages: u32, body_size: u64) -> Action {
    Action::new("queue", move |sender, seen| {
        seen.waiting = seen.waiting.saturating_add(messages);
        (0..messages).try_for_each(|_| sender.queue(consumer, body_size))
    })
    .with("consumer", consumer)
    .with("messages", messages)
    .with("body_size", body_size)
}

pub fn on_ack(tag: u64, multiple: bool) -> Action {
    Action::new("on_ack", move |sender, seen| {
        seen.settle(tag, multiple);
        sender.on_ack(tag, multiple)
    })
    .adapted(move |seen| seen.has_sent(tag).then(|| on_ack(tag, multiple)))
    .with("delivery_tag", tag)
    .with("multiple", multiple)
    .wire([wire::ack(tag, multiple)])
}

pub fn on_nack(tag: u64, multiple: bool) -> Action {
    let delivery_tag = DeliveryTag::from_wire(tag);
    Action::new("on_nack", move |sender, seen| {
        seen.settle(tag, multiple);
        sender.on_nack(tag, multiple)
    })
    .adapted(move |seen| seen.has_sent(tag).then(|| on_nack(tag, multiple)))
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
    Action::new("on_reject", move |sender, seen| {
        seen.settle(tag, false);
        sender.on_reject(tag)
    })
    .adapted(move |seen| seen.has_sent(tag).then(|| on_reject(tag)))
    .with("delivery_tag", tag)
    .wire([wire::method(Wire::Reject(Reject {
        delivery_tag,
        requeue: false,
    }))])
}

pub fn on_recover() -> Action {
    Action::new("on_recover", |sender, seen| {
        seen.settle(0, true);
        sender.on_recover()
    })
    .wire([wire::method(Wire::Recover(Recover { requeue: true }))])
}

pub fn on_flow(active: bool) -> Action {
    Action::new("on_flow", move |sender, seen| {
        seen.paused = !active;
        sender.on_flow(active)
    })
    .with("active", active)
    .wire([wire::method(Wire::Flow(Flow { active }))])
}

pub fn on_tx_select() -> Action {
    Action::new("on_tx_select", |sender, seen| {
        seen.in_transaction = true;
        sender.on_tx_select()
    })
    .wire([wire::method(Wire::TxSelect)])
}

pub fn on_tx_commit() -> Action {
    Action::new("on_tx_commit", |sender, _| sender.on_tx_commit())
        .wire([wire::method(Wire::TxCommit)])
}
