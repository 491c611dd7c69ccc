//! The steps of a receiver's scenarios.

use alloc::{collections::BTreeMap, vec::Vec};

use super::{Begin, Flow, Frame, Receiver, Transfer, wire};
use crate::System;
use crate::scenario::script::{self, Claim, Watch};
use crate::scenario::{Role, Stop};

pub type Seen = super::seen::Seen<Sent>;
pub type Action = script::Action<Seen>;

/// The counters of the receiver's peer.
#[derive(Clone, Default)]
pub struct Sent {
    next_outgoing_id: Option<u32>,
    delivery_counts: BTreeMap<u32, u32>,
    next_delivery_id: u32,
    /// The step moved a counter, so a flow written during it may state either value.
    moving: bool,
    moved: bool,
}

impl Seen {
    /// Whether the receiver's latest grants let `frames` one-frame messages go on this link.
    fn has_room(&self, handle: u32, frames: u32) -> bool {
        let covers = |next: Option<u32>, from: Option<u32>, first: u32, granted: u32| {
            let used = next.map(|next| next.wrapping_sub(from.unwrap_or(first)));
            used.is_some_and(|used| granted.saturating_sub(used) >= frames)
        };
        let (session, link) = (self.session(), self.link(handle));
        covers(
            self.own.next_outgoing_id,
            session.next_incoming_id,
            self.first_transfer_id,
            session.incoming_window,
        ) && covers(
            self.own.delivery_counts.get(&handle).copied(),
            link.delivery_count,
            self.first_counts.get(&handle).copied().unwrap_or(0),
            link.link_credit.unwrap_or(0),
        )
    }

    /// The sender's state as it really is, with the flags of `flow`. A drain uses up the credit.
    fn truthful(&self, mut flow: Flow) -> Option<Flow> {
        let handle = flow.handle?;
        let grant = self.link(handle);
        let base = grant
            .delivery_count
            .or(self.first_counts.get(&handle).copied());
        let limit = base?.wrapping_add(grant.link_credit?);
        let count = match (flow.drain, grant.drain) {
            (false, _) => *self.own.delivery_counts.get(&handle)?,
            (true, true) => limit,
            (true, false) => return None,
        };
        flow.next_outgoing_id = self.own.next_outgoing_id?;
        flow.delivery_count = Some(count);
        flow.link_credit = Some(limit.wrapping_sub(count)).filter(|credit| *credit < 1 << 31);
        Some(flow)
    }
}

impl Sent {
    fn transfer(&mut self, transfer: Transfer) {
        self.moving = true;
        self.next_outgoing_id = self.next_outgoing_id.map(|id| id.wrapping_add(1));
        if transfer.delivery_id == self.next_delivery_id {
            self.next_delivery_id = self.next_delivery_id.wrapping_add(1);
            let count = self.delivery_counts.entry(transfer.handle).or_default();
            *count = count.wrapping_add(1);
        }
    }
}

impl Watch for Seen {
    type Subject = dyn Receiver;
    const SIDE: (System, Role) = (System::Amqp10, Role::Receiver);

    fn wait_for_more(receiver: &mut Self::Subject) -> bool {
        receiver.wait_for_more()
    }

    fn collect(&mut self, receiver: &mut Self::Subject) -> Result<(), Stop> {
        self.own.moved = core::mem::take(&mut self.own.moving);
        self.add(receiver.written())
    }

    /// Each flow states the sender's counters as they were last heard of (section 2.7.4).
    fn rules(&self) -> Vec<(Claim<Self>, &'static str)> {
        let mut rules = Vec::new();
        if self.own.moved {
            return rules;
        }
        for (&handle, &count) in &self.own.delivery_counts {
            if self.has_flowed(handle) {
                rules.push((Self::DELIVERY_COUNT.of(handle).is(count), "2.6.7"));
            }
        }
        if self.this_step().iter().any(|f| matches!(f, Frame::Flow(_))) {
            rules.push((
                Self::NEXT_INCOMING_ID.is(self.own.next_outgoing_id),
                "2.5.6",
            ));
        }
        rules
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
        seen.own.next_outgoing_id = Some(next_outgoing_id);
        seen.own.moving = true;
        receiver.on_begin(begin)
    });
    wire::with_begin(action, begin, true)
}

pub fn on_attach(handle: u32, count: u32) -> Action {
    Action::new("on_attach", move |receiver, seen| {
        seen.first_counts.insert(handle, count);
        seen.own.delivery_counts.insert(handle, count);
        seen.own.moving = true;
        receiver.on_attach(handle, count)
    })
    .with("handle", handle)
    .with("initial_delivery_count", count)
    .wire([wire::attach(handle, Some(count))])
}

pub fn on_refusal(handle: u32) -> Action {
    Action::new("on_refusal", move |receiver, _| receiver.on_refusal(handle))
        .with("handle", handle)
        .wire(wire::refusal(handle))
}

pub fn on_flow(flow: Flow) -> Action {
    let action = Action::new("on_flow", move |receiver, seen| {
        let count = flow.handle.zip(flow.delivery_count);
        seen.own.delivery_counts.extend(count);
        receiver.on_flow(flow)
    });
    wire::with_flow(action, flow).adapted(move |seen| seen.truthful(flow).map(on_flow))
}

/// As [`on_flow`], where the scenario has left the size of the grant to the receiver. The flow
/// states the credit that was really granted.
pub fn on_truthful_flow(flow: Flow) -> Action {
    let action = Action::new("on_flow", move |receiver, seen| {
        receiver.on_flow(seen.truthful(flow).unwrap_or(flow))
    });
    wire::with_flow(action, flow)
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
    Action::new("on_transfer", move |receiver, seen| {
        transfers().try_for_each(|transfer| {
            seen.own.transfer(transfer);
            receiver.on_transfer(transfer)
        })
    })
    .adapted(move |seen| {
        // As many whole messages as there is room for.
        let frames = |last: &u32| last.saturating_sub(first.delivery_id).saturating_add(1);
        let mut lasts = (first.delivery_id..=last).rev();
        let last = lasts.find(|last| seen.has_room(first.handle, frames(last)))?;
        let is_next = first.delivery_id == seen.own.next_delivery_id && !first.more;
        is_next.then(|| on_transfers(first, last))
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
    .adapted(move |seen| {
        let last = last.min(seen.own.next_delivery_id.checked_sub(1)?);
        (first <= last).then(|| settle(handle, first, last))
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
