//! Short ways to write frames, and machines in their usual starting states.
//!
//! Both ends call the link handle 0. The tests of handles choose their own.

use std::fmt::Debug;

use amqp10_flow::{
    Attach, Begin, Condition, Detach, Disposition, Effect, Endpoint, Flow, Growable, Handle, Link,
    LinkCredit, LinkFlow, Outcome, Policy, Receiver, Role, Sender, Serial, Session, SessionWindow,
    Transfer, Violation, ViolationKind,
};

pub const H: Handle = Handle(0);
pub const MAX_GRANT: u32 = (1 << 31) - 1;
pub const SUSPEND: Detach = Detach {
    handle: H,
    closed: false,
    error: None,
};
pub const CLOSE: Detach = Detach {
    closed: true,
    ..SUSPEND
};

pub const fn n(value: u32) -> Serial {
    Serial::new(value)
}

pub const fn credit(value: u32) -> LinkCredit {
    LinkCredit::from_wire(value)
}

pub fn failure() -> Detach<'static> {
    Detach {
        error: Some(Condition::InvalidField.into()),
        ..SUSPEND
    }
}

pub fn flow(count: impl Into<Option<u32>>, amount: u32) -> LinkFlow {
    LinkFlow {
        delivery_count: count.into().map(n),
        link_credit: Some(credit(amount)),
        ..LinkFlow::default()
    }
}

pub fn drain(count: u32, amount: u32) -> LinkFlow {
    LinkFlow {
        drain: true,
        ..flow(count, amount)
    }
}

pub fn echo(count: u32, amount: u32) -> LinkFlow {
    LinkFlow {
        echo: true,
        ..flow(count, amount)
    }
}

/// As a sender writes it, with `available`.
pub fn with_backlog(messages: u32, flow: LinkFlow) -> LinkFlow {
    LinkFlow {
        available: Some(messages),
        ..flow
    }
}

/// A session's flow from a peer that has sent no transfer, and numbers them from 0.
pub fn window(next_incoming_id: impl Into<Option<u32>>, frames: u32) -> Flow<'static> {
    Flow {
        next_incoming_id: next_incoming_id.into().map(n),
        incoming_window: frames,
        ..Flow::default()
    }
}

pub fn begin(next_outgoing_id: u32, incoming_window: u32) -> Begin<'static> {
    Begin {
        next_outgoing_id: n(next_outgoing_id),
        incoming_window,
        ..Begin::default()
    }
}

pub fn answer(next_outgoing_id: u32, incoming_window: u32) -> Begin<'static> {
    Begin {
        remote_channel: Some(0),
        ..begin(next_outgoing_id, incoming_window)
    }
}

pub fn sender_attach(initial: u32) -> Attach<'static> {
    Attach::sender("link", H, n(initial))
}

pub const fn receiver_attach() -> Attach<'static> {
    Attach::receiver("link", H)
}

/// A delivery in one frame.
pub fn whole(id: u32) -> Transfer<'static> {
    Transfer::new(H, n(id), b"tag")
}

pub fn presettled(id: u32) -> Transfer<'static> {
    Transfer {
        settled: Some(true),
        ..whole(id)
    }
}

/// The first frame of several.
pub fn first(id: u32) -> Transfer<'static> {
    Transfer {
        more: true,
        ..whole(id)
    }
}

pub fn middle() -> Transfer<'static> {
    Transfer {
        more: true,
        ..last()
    }
}

pub fn last() -> Transfer<'static> {
    Transfer::default()
}

pub fn abort() -> Transfer<'static> {
    Transfer {
        aborted: true,
        ..last()
    }
}

pub fn accept(first: u32, last: u32) -> Disposition<'static> {
    Disposition {
        last: Some(n(last)),
        ..Disposition::settle(Role::Receiver, n(first), Outcome::Accepted)
    }
}

/// A session that has sent its `begin`, and not had the answer.
pub fn begun(next_outgoing_id: u32, frames: u32) -> Session {
    let mut session = Session::new(n(next_outgoing_id), SessionWindow::frames(frames));
    session.sent_begin(&session.begin_due().unwrap()).unwrap();
    session
}

pub fn session(next_outgoing_id: u32, frames: u32, peers_frames: u32) -> Session {
    let mut session = begun(next_outgoing_id, frames);
    session.on_begin(&answer(0, peers_frames)).unwrap();
    session
}

/// An attached sender, with no credit.
pub fn sender(initial: u32) -> Sender {
    let mut sender = Sender::new();
    sender.sent_attach(&sender_attach(initial)).unwrap();
    sender.on_attach(&receiver_attach()).unwrap();
    sender
}

pub fn granted_sender(initial: u32, amount: u32) -> Sender {
    let mut sender = sender(initial);
    sender.on_flow(&flow(initial, amount)).unwrap();
    sender
}

/// An attached receiver, whose first flow is still to be sent.
pub fn receiver(policy: Policy, window: u32, initial: u32) -> Receiver {
    let mut receiver = Receiver::new(policy, credit(window));
    receiver.sent_attach(&receiver_attach()).unwrap();
    receiver.on_attach(&sender_attach(initial)).unwrap();
    receiver
}

/// A receiver that has granted its window from count 0.
pub fn granting(policy: Policy, window: u32) -> Receiver {
    let mut receiver = receiver(policy, window, 0);
    receiver.flush().unwrap();
    receiver
}

fn endpoint<L: Link>(link: L, frames: u32, ours: Attach, peers: Attach) -> Endpoint<L, Growable> {
    let mut endpoint = Endpoint::new(session(0, frames, frames), link);
    endpoint.sent_attach(&ours).unwrap();
    endpoint.on_attach(&peers).unwrap();
    endpoint
}

/// A sending endpoint that has `amount` of credit, and `frames` of window each way.
pub fn producer(amount: u32, frames: u32) -> Endpoint<Sender, Growable> {
    let mut producer = endpoint(Sender::new(), frames, sender_attach(0), receiver_attach());
    producer
        .on_flow(&window(0, frames).with_link(flow(0, amount)))
        .unwrap();
    producer
}

/// A receiving endpoint that has granted its window, and has `frames` of window each way.
pub fn consumer(policy: Policy, window: u32, frames: u32) -> Endpoint<Receiver, Growable> {
    let link = Receiver::new(policy, credit(window));
    let mut consumer = endpoint(link, frames, receiver_attach(), sender_attach(0));
    consumer.sent_flow(&consumer.flow_due().unwrap()).unwrap();
    consumer
}

/// Drives either end of a link.
pub trait Drive {
    /// Sends the flow that is due, if any. No second may then be due.
    fn flush(&mut self) -> Option<LinkFlow>;

    /// Sends or receives a whole delivery for each id.
    fn deliver(&mut self, ids: impl IntoIterator<Item = u32>);

    /// The delivery-count and the credit.
    fn state(&self) -> (u32, u32);
}

impl Drive for Sender {
    fn flush(&mut self) -> Option<LinkFlow> {
        let flow = self.flow_due()?;
        self.sent_flow(&flow).unwrap();
        assert_eq!(self.flow_due(), None);
        Some(flow)
    }

    fn deliver(&mut self, ids: impl IntoIterator<Item = u32>) {
        for id in ids {
            self.sent_transfer(&whole(id)).unwrap();
        }
    }

    fn state(&self) -> (u32, u32) {
        (self.delivery_count().get(), self.allowance())
    }
}

impl Drive for Receiver {
    fn flush(&mut self) -> Option<LinkFlow> {
        let flow = self.flow_due()?;
        self.sent_flow(&flow).unwrap();
        assert_eq!(self.flow_due(), None);
        Some(flow)
    }

    fn deliver(&mut self, ids: impl IntoIterator<Item = u32>) {
        for id in ids {
            self.on_transfer(&whole(id)).unwrap();
        }
    }

    fn state(&self) -> (u32, u32) {
        (
            self.delivery_count().unwrap().get(),
            self.credit().to_wire(),
        )
    }
}

pub fn release(receiver: &mut Receiver, ids: impl IntoIterator<Item = u32>) {
    for id in ids {
        receiver.release(n(id)).unwrap();
    }
}

/// The violation of a frame that counted all the same.
#[track_caller]
pub fn applied<T: Debug>(verdict: Result<T, Violation>) -> ViolationKind {
    let violation = verdict.unwrap_err();
    assert_eq!(violation.effect(), Effect::Applied, "{violation}");
    violation.kind()
}

/// The violation of a frame that left `machine` as it was.
#[track_caller]
pub fn ignored<M: Clone + Debug + Eq, T: Debug>(
    machine: &M,
    event: impl FnOnce(&mut M) -> Result<T, Violation>,
) -> ViolationKind {
    let violation = refused(machine, event);
    assert_eq!(violation.effect(), Effect::Ignored, "{violation}");
    violation.kind()
}

/// The error of an event that left `machine` as it was.
#[track_caller]
pub fn refused<M: Clone + Debug + Eq, T: Debug, E>(
    machine: &M,
    event: impl FnOnce(&mut M) -> Result<T, E>,
) -> E {
    let mut after = machine.clone();
    let error = event(&mut after).unwrap_err();
    assert_eq!(&after, machine);
    error
}
