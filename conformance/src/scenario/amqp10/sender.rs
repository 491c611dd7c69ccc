//! The steps of a sender's scenarios.

use super::{Begin, Flow, Sender, wire};
use crate::System;
use crate::scenario::script::{self, Watch};
use crate::scenario::{Role, Stop};

pub type Seen = super::seen::Seen<dyn Sender>;
pub type Action = script::Action<Seen>;

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Amqp10, Role::Sender);

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        self.add(sender.written())
    }
}

pub fn on_begin(incoming_window: u32, own_next_outgoing_id: u32) -> Action {
    let begin = Begin {
        incoming_window,
        ..Begin::default()
    };
    let action = Action::new("on_begin", move |sender, _| {
        sender.on_begin(begin, own_next_outgoing_id)
    });
    wire::with_begin(action, begin, false).with("own_next_outgoing_id", own_next_outgoing_id)
}

pub fn on_attach(handle: u32, own_count: u32) -> Action {
    Action::new("on_attach", move |sender, _| {
        sender.on_attach(handle, own_count)
    })
    .with("handle", handle)
    .with("own_initial_delivery_count", own_count)
    .wire([wire::attach(handle, None)])
}

pub fn on_flow(flow: Flow) -> Action {
    wire::with_flow(
        Action::new("on_flow", move |sender, _| sender.on_flow(flow)),
        flow,
    )
}

pub fn queue(handle: u32, messages: u32, frames: u32) -> Action {
    Action::new("queue", move |sender, _| {
        (0..messages).try_for_each(|_| sender.queue(handle, frames))
    })
    .with("handle", handle)
    .with("messages", messages)
    .with("frames", frames)
}

pub fn on_disposition(first: u32, last: u32) -> Action {
    Action::new("on_disposition", move |sender, _| {
        sender.on_disposition(first, last)
    })
    .with("first", first)
    .with("last", last)
    .wire([wire::disposition(first, last)])
}
