//! The facts of both roles' scenarios.

use alloc::{collections::BTreeMap, vec::Vec};

use super::{Flow, Frame};
use crate::scenario::script::Fact;
use crate::scenario::{Stop, Value};

/// What an implementation has written, and in `own` what its peer knows from its own moves.
#[derive(Clone, Default)]
pub struct Seen<T> {
    earlier: Vec<Frame>,
    this_step: Vec<Frame>,
    /// The next-outgoing-id of the peer's `begin`.
    pub first_transfer_id: u32,
    /// The initial-delivery-count of each of the peer's links.
    pub first_counts: BTreeMap<u32, u32>,
    pub own: T,
}

fn flow_on(handle: u32) -> impl Fn(&Frame) -> Option<Flow> {
    move |frame| match frame {
        Frame::Flow(flow) if flow.handle == Some(handle) => Some(*flow),
        _ => None,
    }
}

/// Not wrapped, so that limits compare as plain numbers.
fn limit(base: u32, amount: u32) -> Value {
    u64::from(base).saturating_add(amount.into()).into()
}

impl<T> Seen<T> {
    pub const TRANSFERS: Fact<Self> = Fact::new("transfers", |seen, handle| {
        let frames = seen.this_step.iter();
        Value::count(frames.filter(|frame| **frame == Frame::Transfer { handle }))
    });
    pub const FLOWS: Fact<Self> = Fact::new("flows", |seen, handle| {
        Value::count(seen.this_step.iter().filter_map(flow_on(handle)))
    });
    pub const FLOWS_SO_FAR: Fact<Self> = Fact::new("flows_so_far", |seen, handle| {
        Value::count(seen.frames().filter_map(flow_on(handle)))
    });
    pub const DELIVERY_COUNT: Fact<Self> = Fact::new("delivery_count", |seen, handle| {
        seen.link(handle).delivery_count.into()
    });
    pub const LINK_CREDIT: Fact<Self> = Fact::new("link_credit", |seen, handle| {
        seen.link(handle).link_credit.into()
    });
    pub const DRAIN: Fact<Self> = Fact::new("drain", |seen, handle| seen.link(handle).drain.into());
    pub const ECHO: Fact<Self> = Fact::new("echo", |seen, handle| seen.link(handle).echo.into());
    pub const DELIVERY_LIMIT: Fact<Self> = Fact::new("delivery_limit", |seen, handle| {
        let flow = seen.link(handle);
        let base = flow
            .delivery_count
            .or(seen.first_counts.get(&handle).copied());
        limit(base.unwrap_or(0), flow.link_credit.unwrap_or(0))
    });
    pub const NEXT_INCOMING_ID: Fact<Self> = Fact::new("next_incoming_id", |seen, _| {
        seen.session().next_incoming_id.into()
    });
    pub const INCOMING_LIMIT: Fact<Self> = Fact::new("incoming_limit", |seen, _| {
        let flow = seen.session();
        limit(
            flow.next_incoming_id.unwrap_or(seen.first_transfer_id),
            flow.incoming_window,
        )
    });
    pub const OUTGOING_LIMIT: Fact<Self> = Fact::new("outgoing_limit", |seen, _| {
        let flow = seen.session();
        limit(flow.next_outgoing_id, flow.outgoing_window)
    });

    pub fn add(&mut self, written: Result<Vec<Frame>, Stop>) -> Result<(), Stop> {
        self.earlier.append(&mut self.this_step);
        self.this_step = written?;
        Ok(())
    }

    pub fn this_step(&self) -> &[Frame] {
        &self.this_step
    }

    /// Whether the link has sent a flow in this step.
    pub fn has_flowed(&self, handle: u32) -> bool {
        self.this_step.iter().find_map(flow_on(handle)).is_some()
    }

    fn frames(&self) -> impl DoubleEndedIterator<Item = &Frame> {
        self.earlier.iter().chain(&self.this_step)
    }

    /// The link's latest flow.
    pub fn link(&self, handle: u32) -> Flow {
        self.frames()
            .rev()
            .find_map(flow_on(handle))
            .unwrap_or_default()
    }

    /// The latest flow or `begin`.
    pub fn session(&self) -> Flow {
        let latest = self.frames().rev().find_map(|frame| match *frame {
            Frame::Flow(flow) => Some(flow),
            Frame::Begin(begin) => Some(Flow {
                next_outgoing_id: begin.next_outgoing_id,
                incoming_window: begin.incoming_window,
                outgoing_window: begin.outgoing_window,
                ..Flow::default()
            }),
            Frame::Transfer { .. } => None,
        });
        latest.unwrap_or_default()
    }
}
