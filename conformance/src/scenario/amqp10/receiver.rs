//! The steps of a receiver's scenarios.

use super::{Begin, Flow, Receiver, Transfer, wire};
use crate::System;
use crate::scenario::script::{self, Watch};
use crate::scenario::{Role, Stop};

pub type Seen = super::seen::Seen<dyn Receiver>;
pub type Action = script::Action<Seen>;

impl Watch for Seen {
    type Subject = dyn Receiver;
    const SIDE: (System, Role) = (System::Amqp10, Role::Receiver);

    fn collect(&mut self, receiver: &mut Self::Subject) -> Result<(), Stop> {
        self.add(receiver.written())
    }
}

pub fn begin(incoming_window: u32) -> Action {
    Action::new("begin", move |receiver, _| receiver.begin(incoming_window))
        .with("incoming_window", incoming_window)
}

pub fn attach(handle: u32, window: u32) -> Action {
    Action::new("attach", move |receiver, _| receiver.attach(handle, window))
        .with("handle", handle)
        .with("window", window)
}

pub fn on_begin(next_outgoing_id: u32, outgoing_window: u32) -> Action {
    let begin = Begin {
        next_outgoing_id,
        incoming_window: 0,
        outgoing_window,
    };
    let action = Action::new("on_begin", move |receiver, seen| {
        seen.first_transfer_id = next_outgoing_id;
        receiver.on_begin(begin)
    });
    wire::with_begin(action, begin, true)
}

pub fn on_attach(handle: u32, count: u32) -> Action {
    Action::new("on_attach", move |receiver, seen| {
        seen.first_counts.insert(handle, count);
        receiver.on_attach(handle, count)
    })
    .with("handle", handle)
    .with("initial_delivery_count", count)
    .wire([wire::attach(handle, Some(count))])
}

pub fn on_flow(flow: Flow) -> Action {
    wire::with_flow(
        Action::new("on_flow", move |receiver, _| receiver.on_flow(flow)),
        flow,
    )
}

/// An unsettled message in one frame.
pub const fn whole(handle: u32, delivery_id: u32) -> Transfer {
    Transfer {
        handle,
        delivery_id,
        settled: false,
        more: false,
    }
}

/// A frame like `first` for each delivery-id from its own to `last`.
pub fn on_transfers(first: Transfer, last: u32) -> Action {
    let transfers = move || {
        (first.delivery_id..=last).map(move |delivery_id| Transfer {
            delivery_id,
            ..first
        })
    };
    Action::new("on_transfer", move |receiver, _| {
        transfers().try_for_each(|transfer| receiver.on_transfer(transfer))
    })
    .with("handle", first.handle)
    .with("first", first.delivery_id)
    .with("last", last)
    .with("settled", first.settled)
    .with("more", first.more)
    .wire(transfers().map(wire::transfer))
}

pub fn settle(handle: u32, first: u32, last: u32) -> Action {
    Action::new("settle", move |receiver, _| {
        (first..=last).try_for_each(|id| receiver.settle(handle, id))
    })
    .with("handle", handle)
    .with("first", first)
    .with("last", last)
}

pub fn set_window(handle: u32, window: u32) -> Action {
    Action::new("set_window", move |receiver, _| {
        receiver.set_window(handle, window)
    })
    .with("handle", handle)
    .with("window", window)
}

pub fn drain(handle: u32) -> Action {
    Action::new("drain", move |receiver, _| receiver.drain(handle)).with("handle", handle)
}
