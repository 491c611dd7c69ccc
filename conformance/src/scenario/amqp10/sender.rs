//! The steps of a sender's scenarios.

use alloc::vec::Vec;

use super::granted::Granted;
use super::{Begin, Flow, Sender, wire};
use crate::System;
use crate::scenario::script::{self, Claim, Watch};
use crate::scenario::{Role, Stop};

pub type Seen = super::seen::Seen<Granted>;
pub type Action = script::Action<Seen>;

impl Watch for Seen {
    type Subject = dyn Sender;
    const SIDE: (System, Role) = (System::Amqp10, Role::Sender);

    fn wait_for_more(sender: &mut Self::Subject) -> bool {
        sender.wait_for_more()
    }

    fn collect(&mut self, sender: &mut Self::Subject) -> Result<(), Stop> {
        let written = sender.written();
        self.own.add(written.as_deref().unwrap_or_default());
        self.add(written)
    }

    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        let mut rules = Vec::new();
        for (handle, room) in self.own.rooms() {
            let transfers = Self::TRANSFERS.of(handle);
            rules.push((transfers.at_most(room.credit), "2.6.7"));
            rules.push((transfers.at_most(room.window), "2.5.6"));
            if let (true, Some(count)) = (self.has_flowed(handle), room.steady_count) {
                rules.push((Self::DELIVERY_COUNT.of(handle).is(count), "2.6.7"));
            }
        }
        rules
    }
}

pub fn on_begin(incoming_window: u32, own_next_outgoing_id: u32) -> Action {
    let begin = Begin {
        incoming_window,
        ..Begin::default()
    };
    let action = Action::new("on_begin", move |sender, seen| {
        seen.own.begin(own_next_outgoing_id, incoming_window);
        sender.on_begin(begin, own_next_outgoing_id)
    });
    wire::with_begin(action, begin, false).with("own_next_outgoing_id", own_next_outgoing_id)
}

pub fn on_attach(handle: u32, own_count: u32) -> Action {
    Action::new("on_attach", move |sender, seen| {
        seen.own.attach(handle, own_count);
        sender.on_attach(handle, own_count)
    })
    .with("handle", handle)
    .with("own_initial_delivery_count", own_count)
    .wire([wire::attach(handle, None)])
}

pub fn on_flow(flow: Flow) -> Action {
    let action = Action::new("on_flow", move |sender, seen| {
        seen.own.flow(flow);
        sender.on_flow(flow)
    });
    wire::with_flow(action, flow).adapted(move |seen| Some(on_flow(seen.own.truthful(flow))))
}

pub fn queue(handle: u32, messages: u32, frames: u32) -> Action {
    Action::new("queue", move |sender, seen| {
        seen.own.queue(handle, frames);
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
    .adapted(move |seen| {
        let last = last.min(seen.own.deliveries().checked_sub(1)?);
        (first <= last).then(|| on_disposition(first, last))
    })
}
