//! The kit's AMQP 1.0 roles, over a socket.
//!
//! A scenario names its own handles and starting counters, and a client chooses others. So each
//! counter is shifted, both ways, by the difference between the two starts. If a scenario counts
//! from 100 and the client from 0, a grant from 103 goes out as one from 3, and the client's 5
//! reaches the kit as 105.

use std::collections::BTreeMap;

use amqp10_flow::wire::{Frame as Wire, OtherKind, Performative};
use amqp10_flow::{Attach, Disposition, ErrorInfo, Handle, Outcome, Role, Serial};
use anyhow::{Context, Result, bail};
use fe2o3_amqp_types::performatives::Close;
use flow_conformance::scenario::amqp10::{Begin, Flow, Frame, Receiver, Sender, Transfer};
use flow_conformance::scenario::{Stop, Value};

use super::sitting::{FRAME_SIZE, Heard, Part, Sitting};
use crate::net::amqp10::{data, decode, encode};

/// The session window of the scenarios that are about something else. Any window that their
/// longest run of transfers fits will do in its place.
const WIDE: u32 = 1000;
const WIDE_ENOUGH: u32 = 256;

/// A scenario that starts a counter above this is about its wrapping, which no shift can test.
const NEAR_WRAP: u32 = u32::MAX - WIDE;

#[derive(Default)]
pub struct Broker {
    /// The first transfer-id and the session window that the scenario asks of the client.
    first_id: u32,
    window: Option<u32>,
    session: Option<Session>,
    /// By the scenario's handle, which is also ours.
    links: BTreeMap<u32, Link>,
    /// The id of the client's first delivery.
    first_delivery_id: Option<u32>,
}

struct Session {
    channel: u16,
    shift: u32,
    is_answered: bool,
}

#[derive(Default)]
struct Link {
    /// The initial-delivery-count that the scenario asks of a sender.
    first_count: u32,
    shift: u32,
    /// The client's handle, and its whole `attach`.
    attached: Option<(Handle, Vec<u8>)>,
    is_answered: bool,
    /// How many frames each message is meant to have, and how many the latest has had.
    frames_each: u32,
    frames: u32,
    /// The rest of the message that we are sending.
    unsent: Vec<u8>,
}

impl Part for Broker {
    type Frame = Frame;

    fn hear(&mut self, frame: &[u8], _: &mut Vec<Vec<u8>>) -> Result<Heard<Frame>> {
        let closed =
            |error: Option<ErrorInfo<'_>>| Heard::Closed(error.map(|e| e.condition).into());
        Ok(match decode(frame)? {
            Wire::Performative {
                channel,
                performative,
            } => match performative {
                Performative::Begin(begin) => self.on_begin(channel, begin.into()),
                Performative::Attach(attach) => self.on_attach(&attach, frame),
                Performative::Flow(flow) => {
                    Heard::Frame(Frame::Flow(self.as_scripted(flow.into())?))
                }
                Performative::Transfer(transfer) => self.on_transfer(&transfer)?,
                Performative::Detach(detach) => closed(detach.error),
                Performative::End(end) => closed(end.error),
                _ => Heard::Nothing,
            },
            Wire::Other(other) if other.kind() == OtherKind::Close => {
                let close: Close = serde_amqp::from_slice(other.body())?;
                let condition = close
                    .error
                    .map(|error| serde_amqp::to_value(&error.condition));
                Heard::Closed(match condition.transpose()? {
                    Some(serde_amqp::Value::Symbol(symbol)) => symbol.as_str().into(),
                    _ => Value::Absent,
                })
            }
            _ => Heard::Nothing,
        })
    }

    fn owes_an_answer(&self) -> bool {
        self.session
            .as_ref()
            .is_some_and(|session| !session.is_answered)
            || self.links.values().any(|link| !link.is_answered)
    }
}

/// How far the client's first value lies from the scenario's, if the scenario can follow it there.
fn shift(scripted: u32, actual: u32) -> Option<u32> {
    (scripted == actual || scripted < NEAR_WRAP).then(|| actual.wrapping_sub(scripted))
}

impl Broker {
    fn on_begin(&mut self, channel: u16, mut begin: Begin) -> Heard<Frame> {
        if self.session.is_some() {
            return Heard::Unfit("the client begins a second session".into());
        }
        let Some(shift) = shift(self.first_id, begin.next_outgoing_id) else {
            return Heard::Unfit("the client chooses its own first transfer-id".into());
        };
        let fits = |window| match window {
            WIDE.. => begin.incoming_window >= WIDE_ENOUGH,
            _ => begin.incoming_window == window,
        };
        if !self.window.is_none_or(fits) {
            return Heard::Unfit("the client chooses its own session window".into());
        }
        self.session = Some(Session {
            channel,
            shift,
            is_answered: false,
        });
        begin.next_outgoing_id = self.first_id;
        Heard::Frame(Frame::Begin(begin))
    }

    /// Links are asked for one at a time, so this is the one that waits.
    fn on_attach(&mut self, attach: &Attach<'_>, frame: &[u8]) -> Heard<Frame> {
        let Some(link) = self.links.values_mut().find(|link| link.attached.is_none()) else {
            return Heard::Unfit("the client attaches a link of its own".into());
        };
        if attach.role == Role::Sender {
            let actual = attach.initial_delivery_count.map_or(0, Serial::get);
            let Some(shift) = shift(link.first_count, actual) else {
                return Heard::Unfit("the client chooses its own initial-delivery-count".into());
            };
            link.shift = shift;
        }
        link.attached = Some((attach.handle, frame.to_vec()));
        Heard::Nothing
    }

    fn on_transfer(&mut self, transfer: &amqp10_flow::Transfer<'_>) -> Result<Heard<Frame>> {
        self.first_delivery_id = self
            .first_delivery_id
            .or(transfer.delivery_id.map(Serial::get));
        let (handle, link) = self.link_of(transfer.handle)?;
        link.frames += 1;
        if transfer.more != (link.frames < link.frames_each) {
            return Ok(Heard::Unfit("the client chooses its own frame size".into()));
        }
        if !transfer.more {
            link.frames = 0;
        }
        Ok(Heard::Frame(Frame::Transfer { handle }))
    }

    fn link_of(&mut self, theirs: Handle) -> Result<(u32, &mut Link)> {
        let mut links = self.links.iter_mut().map(|(ours, link)| (*ours, link));
        let link = links.find(|(_, link)| link.attached.as_ref().is_some_and(|it| it.0 == theirs));
        link.with_context(|| format!("its handle {theirs} is not attached"))
    }

    fn session_shift(&self) -> u32 {
        self.session.as_ref().map_or(0, |session| session.shift)
    }

    /// The client's flow, in the scenario's numbers.
    fn as_scripted(&mut self, mut flow: Flow) -> Result<Flow> {
        flow.next_outgoing_id = flow.next_outgoing_id.wrapping_sub(self.session_shift());
        if let Some(theirs) = flow.handle {
            let (ours, link) = self.link_of(Handle(theirs))?;
            flow.handle = Some(ours);
            flow.delivery_count = flow.delivery_count.map(|n| n.wrapping_sub(link.shift));
        }
        Ok(flow)
    }

    /// The scenario's flow, in the client's numbers.
    fn flow(&self, mut flow: Flow) -> Result<Vec<u8>> {
        let link = flow.handle.and_then(|handle| self.links.get(&handle));
        let link_shift = link.map_or(0, |link| link.shift);
        flow.delivery_count = flow.delivery_count.map(|n| n.wrapping_add(link_shift));
        flow.next_incoming_id = flow
            .next_incoming_id
            .map(|n| n.wrapping_add(self.session_shift()));
        ours(Performative::Flow(flow.into()))
    }

    fn answer_begin(&mut self, begin: Begin) -> Result<Vec<u8>> {
        let session = self.session.as_mut().context("no session has begun")?;
        session.is_answered = true;
        ours(Performative::Begin(amqp10_flow::Begin {
            remote_channel: Some(session.channel),
            ..begin.into()
        }))
    }

    /// A receiver's `attach`, or with a count a sender's, that agrees to all of the client's.
    fn answer_attach(&mut self, handle: u32, count: Option<u32>) -> Result<Vec<u8>> {
        let link = self.links.get_mut(&handle).context("no such link")?;
        link.is_answered = true;
        let frame = link.attached.as_ref().map(|(_, frame)| decode(frame));
        let Some(Wire::Performative {
            performative: Performative::Attach(theirs),
            ..
        }) = frame.transpose()?
        else {
            bail!("the link is not attached");
        };
        let plain = match count {
            Some(count) => Attach::sender(theirs.name, Handle(handle), Serial::new(count)),
            None => Attach::receiver(theirs.name, Handle(handle)),
        };
        ours(Performative::Attach(Attach {
            snd_settle_mode: theirs.snd_settle_mode,
            rcv_settle_mode: theirs.rcv_settle_mode,
            source: theirs.source,
            target: theirs.target,
            ..plain
        }))
    }

    /// A message's number is its delivery-id. Each frame but the last has one byte of it, as some
    /// clients cannot take a frame with none.
    fn transfer(&mut self, transfer: Transfer) -> Result<Vec<u8>> {
        let (id, handle) = (transfer.delivery_id, transfer.handle);
        let unsent = &mut self.links.get_mut(&handle).context("no such link")?.unsent;
        if unsent.is_empty() {
            *unsent = data(id.to_string().as_bytes())?;
        }
        let length = if transfer.more { 1 } else { unsent.len() };
        let (tag, payload) = (id.to_be_bytes(), Vec::from_iter(unsent.drain(..length)));
        ours(Performative::Transfer(amqp10_flow::Transfer {
            settled: transfer.settled.then_some(true),
            more: transfer.more,
            payload: &payload,
            ..amqp10_flow::Transfer::new(Handle(handle), Serial::new(id), &tag)
        }))
    }

    fn is_attached(&self, handle: u32) -> bool {
        self.links
            .get(&handle)
            .is_some_and(|link| link.attached.is_some())
    }
}

fn ours(performative: Performative<'_>) -> Result<Vec<u8>> {
    encode(performative.on_channel(0))
}

impl Sitting<Broker> {
    fn ask_to_begin(&mut self, window: Option<u32>, first_id: u32) -> Result<(), Stop> {
        (self.part.window, self.part.first_id) = (window, first_id);
        self.connect("connect")?;
        self.ask(format_args!("begin {} {first_id}", window.unwrap_or(WIDE)))?;
        self.require("the client began no session", |it| {
            it.part.session.is_some()
        })
    }

    fn answer_begin(&mut self, begin: Begin) -> Result<(), Stop> {
        let answer = self.part.answer_begin(begin);
        self.send(answer)
    }

    fn answer_attach(&mut self, handle: u32, count: Option<u32>) -> Result<(), Stop> {
        self.require("the client attached no link", |it| {
            it.part.is_attached(handle)
        })?;
        let answer = self.part.answer_attach(handle, count);
        self.send(answer)
    }
}

impl Sender for Sitting<Broker> {
    fn on_begin(&mut self, begin: Begin, next_outgoing_id: u32) -> Result<(), Stop> {
        self.ask_to_begin(None, next_outgoing_id)?;
        self.answer_begin(begin)
    }

    fn on_attach(&mut self, handle: u32, first_count: u32) -> Result<(), Stop> {
        self.part.links.entry(handle).or_default().first_count = first_count;
        self.ask(format_args!("sender {handle} {first_count}"))?;
        self.answer_attach(handle, None)
    }

    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        self.send(self.part.flow(flow))
    }

    fn queue(&mut self, handle: u32, frames: u32) -> Result<(), Stop> {
        self.part.links.entry(handle).or_default().frames_each = frames;
        // Just too much for one frame fewer, which leaves the last frame's room for all the headers.
        let bytes = frames.saturating_sub(1) * FRAME_SIZE + 1;
        self.ask(format_args!("send {handle} {bytes}"))
    }

    fn on_disposition(&mut self, first: u32, last: u32) -> Result<(), Stop> {
        let start = self.part.first_delivery_id.unwrap_or(0);
        let id = |number: u32| Serial::new(start.wrapping_add(number));
        self.send(ours(Performative::Disposition(Disposition {
            last: Some(id(last)),
            ..Disposition::settle(Role::Receiver, id(first), Outcome::Accepted)
        })))
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}

impl Receiver for Sitting<Broker> {
    fn begin(&mut self, incoming_window: u32) -> Result<(), Stop> {
        self.ask_to_begin(Some(incoming_window), 0)
    }

    fn attach(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        self.part.links.entry(handle).or_default();
        self.ask(format_args!("receiver {handle} {window}"))?;
        // A client may hold its `attach` back until its `begin` has been answered.
        self.hope(|it| it.part.is_attached(handle)).map(drop)
    }

    fn on_begin(&mut self, begin: Begin) -> Result<(), Stop> {
        self.answer_begin(begin)
    }

    fn on_attach(&mut self, handle: u32, initial_delivery_count: u32) -> Result<(), Stop> {
        self.answer_attach(handle, Some(initial_delivery_count))
    }

    fn on_transfer(&mut self, frame: Transfer) -> Result<(), Stop> {
        let transfer = self.part.transfer(frame);
        self.send(transfer)
    }

    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        self.send(self.part.flow(flow))
    }

    fn settle(&mut self, _: u32, delivery_id: u32) -> Result<(), Stop> {
        self.await_message(delivery_id)?;
        self.ask(format_args!("ack {delivery_id}"))
    }

    fn set_window(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        self.ask(format_args!("window {handle} {window}"))
    }

    fn drain(&mut self, handle: u32) -> Result<(), Stop> {
        self.ask(format_args!("drain {handle}"))
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}
