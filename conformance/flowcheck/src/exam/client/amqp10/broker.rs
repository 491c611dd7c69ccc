//! The broker's side of an AMQP 1.0 session.
//!
//! A scenario names its own handles and starting counters, and a client chooses others. So each
//! counter is shifted, both ways, by the difference between the two starts. If a scenario counts
//! from 100 and the client from 0, a grant from 103 goes out as one from 3, and the client's 5
//! reaches the kit as 105.

use std::collections::BTreeMap;

use amqp10_flow::wire::{Frame as Wire, OtherKind, Performative};
use amqp10_flow::{Attach, Condition, Detach, Disposition, Handle, Outcome, Role, Serial};
use anyhow::{Context, Result, bail};
use flow_conformance::scenario::amqp10::{Begin, Flow, Frame, Transfer};

use crate::exam::client::sitting::{Heard, Part};
use crate::net::amqp10::{data, decode, encode};

/// The session window of the scenarios that are about something else. Any window that their
/// longest run of transfers fits will do in its place.
pub const WIDE: u32 = 1000;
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
    /// A flow of ours has left out a counter, as one does that crosses the client's `begin` or
    /// `attach`. Here it follows our answers to those, so a strict client may close (2.7.4).
    feigned_a_crossing: bool,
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
    /// We have detached it, so the client's `detach` is only the answer.
    is_refused: bool,
    /// How many frames each message is meant to have, and how many the latest has had.
    frames_each: u32,
    frames: u32,
    /// The rest of the message that we are sending.
    unsent: Vec<u8>,
}

impl Part for Broker {
    type Frame = Frame;

    fn hear(&mut self, frame: &[u8], _: &mut Vec<Vec<u8>>) -> Result<Heard<Frame>> {
        let feigned = self.feigned_a_crossing;
        let closed = |condition: Option<&str>| match feigned {
            true => Heard::Unfit("the client takes no flow that leaves out a known counter".into()),
            false => Heard::Closed(condition.into()),
        };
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
                Performative::Detach(detach) if self.link_of(detach.handle)?.1.is_refused => {
                    Heard::Nothing
                }
                Performative::Detach(detach) => closed(detach.error.map(|error| error.condition)),
                Performative::End(end) => closed(end.error.map(|error| error.condition)),
                _ => Heard::Nothing,
            },
            Wire::Other(other) if other.kind() == OtherKind::Close => {
                closed(other.error().map(|error| error.condition))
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
    /// The client is about to be asked for a session.
    pub fn expect_session(&mut self, window: Option<u32>, first_id: u32) {
        (self.window, self.first_id) = (window, first_id);
    }

    /// The client is about to be asked for a link. A receiver has no count of its own.
    pub fn expect_link(&mut self, handle: u32, first_count: u32) {
        self.links.entry(handle).or_default().first_count = first_count;
    }

    /// The client is about to be asked for a message of this many frames.
    pub fn expect_frames(&mut self, handle: u32, frames: u32) {
        self.links.entry(handle).or_default().frames_each = frames;
    }

    pub fn has_session(&self) -> bool {
        self.session.is_some()
    }

    /// Accepts the client's deliveries, which a scenario numbers from 0.
    pub fn disposition(&self, first: u32, last: u32) -> Result<Vec<u8>> {
        let id =
            |number: u32| Serial::new(self.first_delivery_id.unwrap_or(0).wrapping_add(number));
        ours(Performative::Disposition(Disposition {
            last: Some(id(last)),
            ..Disposition::settle(Role::Receiver, id(first), Outcome::Accepted)
        }))
    }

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
    pub fn flow(&mut self, mut flow: Flow) -> Result<Vec<u8>> {
        self.feigned_a_crossing |= flow.next_incoming_id.is_none()
            || flow.handle.is_some() != flow.delivery_count.is_some();
        let link = flow.handle.and_then(|handle| self.links.get(&handle));
        let link_shift = link.map_or(0, |link| link.shift);
        flow.delivery_count = flow.delivery_count.map(|n| n.wrapping_add(link_shift));
        flow.next_incoming_id = flow
            .next_incoming_id
            .map(|n| n.wrapping_add(self.session_shift()));
        ours(Performative::Flow(flow.into()))
    }

    pub fn answer_begin(&mut self, begin: Begin) -> Result<Vec<u8>> {
        let session = self.session.as_mut().context("no session has begun")?;
        session.is_answered = true;
        ours(Performative::Begin(amqp10_flow::Begin {
            remote_channel: Some(session.channel),
            ..begin.into()
        }))
    }

    /// The client's `attach` for the link, which is about to be answered.
    fn take_up(&mut self, handle: u32) -> Result<Attach<'_>> {
        let link = self.links.get_mut(&handle).context("no such link")?;
        link.is_answered = true;
        let frame = link.attached.as_ref().map(|(_, frame)| decode(frame));
        match frame.transpose()? {
            Some(Wire::Performative {
                performative: Performative::Attach(attach),
                ..
            }) => Ok(attach),
            _ => bail!("the link is not attached"),
        }
    }

    /// A sender's `attach` with only a name, a handle and a role, and a `detach` with the reason.
    pub fn refuse(&mut self, handle: u32) -> Result<Vec<u8>> {
        /// The encoding of `false`, which as a role is the sender.
        const SENDER: u8 = 0x42;
        self.links.entry(handle).or_default().is_refused = true;
        let (name, handle) = (self.take_up(handle)?.name, Handle(handle));
        // The codec writes no sender without a count. A bare receiver ends with its role.
        let attach = ours(Performative::Attach(Attach::receiver(name, handle)))?;
        let detach = ours(Performative::Detach(Detach {
            handle,
            closed: true,
            error: Some(Condition::NotImplemented.into()),
        }))?;
        Ok([&attach[..attach.len() - 1], &[SENDER], &detach].concat())
    }

    /// A receiver's `attach`, or with a count a sender's, that agrees to all of the client's.
    pub fn answer_attach(&mut self, handle: u32, count: Option<u32>) -> Result<Vec<u8>> {
        let theirs = self.take_up(handle)?;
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
    pub fn transfer(&mut self, transfer: Transfer) -> Result<Vec<u8>> {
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

    pub fn is_attached(&self, handle: u32) -> bool {
        self.links
            .get(&handle)
            .is_some_and(|link| link.attached.is_some())
    }
}

fn ours(performative: Performative<'_>) -> Result<Vec<u8>> {
    encode(performative.on_channel(0))
}
