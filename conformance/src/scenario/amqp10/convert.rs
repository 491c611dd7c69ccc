//! The kit's plain numbers to and from `amqp10-flow`'s values, for implementations built on it.

use amqp10_flow::{Handle, LinkCredit, Serial};

use super::{Begin, Flow};

impl From<Begin> for amqp10_flow::Begin<'_> {
    fn from(begin: Begin) -> Self {
        Self {
            next_outgoing_id: Serial::new(begin.next_outgoing_id),
            incoming_window: begin.incoming_window,
            outgoing_window: begin.outgoing_window,
            ..Self::default()
        }
    }
}

impl From<amqp10_flow::Begin<'_>> for Begin {
    fn from(begin: amqp10_flow::Begin<'_>) -> Self {
        Self {
            next_outgoing_id: begin.next_outgoing_id.get(),
            incoming_window: begin.incoming_window,
            outgoing_window: begin.outgoing_window,
        }
    }
}

impl From<Flow> for amqp10_flow::Flow<'_> {
    fn from(flow: Flow) -> Self {
        Self {
            next_incoming_id: flow.next_incoming_id.map(Serial::new),
            incoming_window: flow.incoming_window,
            next_outgoing_id: Serial::new(flow.next_outgoing_id),
            outgoing_window: flow.outgoing_window,
            handle: flow.handle.map(Handle),
            delivery_count: flow.delivery_count.map(Serial::new),
            link_credit: flow.link_credit.map(LinkCredit::from_wire),
            available: flow.available,
            drain: flow.drain,
            echo: flow.echo,
            properties: None,
        }
    }
}

impl From<amqp10_flow::Flow<'_>> for Flow {
    fn from(flow: amqp10_flow::Flow<'_>) -> Self {
        Self {
            next_incoming_id: flow.next_incoming_id.map(Serial::get),
            incoming_window: flow.incoming_window,
            next_outgoing_id: flow.next_outgoing_id.get(),
            outgoing_window: flow.outgoing_window,
            handle: flow.handle.map(|handle| handle.0),
            delivery_count: flow.delivery_count.map(Serial::get),
            link_credit: flow.link_credit.map(LinkCredit::to_wire),
            available: flow.available,
            drain: flow.drain,
            echo: flow.echo,
        }
    }
}
