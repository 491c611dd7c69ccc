//! An AMQP 1.0 client with a publisher and a consumer, each in a session of its own.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::wire::{Frame, Performative};
use amqp10_flow::{
    Attach, Begin, Described, Detach, End, Ended, Event, Fate, Flow, Growable, Handle, LinkCredit,
    LinkId, Outcome, Policy, Receiver, SenderSettleMode, Serial, SessionWindow, Subject, Terminus,
    Ticket, Transfer,
};
use anyhow::{Context, Result, bail, ensure};

use super::frames;
use super::handshake::{self, closed, decode};
use crate::net::amqp10::{close, encode};
use crate::probe::recording::{Peer, Recording};
use crate::probe::run_state::RunState;

/// Our channels. Each later one serves one round trip.
const CONSUMER: u16 = 0;
const PUBLISHER: u16 = 1;

const HANDLE: Handle = Handle(0);

/// More frames than any experiment brings, so it needs no refilling.
const WIDE: SessionWindow = SessionWindow::frames(10_000);

pub struct Connection {
    run: Rc<RunState>,
    /// Names the links, and is the body of each message.
    name: String,
    transport: Recording,
    machine: amqp10_flow::Connection<Growable>,
    /// What the consumer's session begins with.
    pub session_window: SessionWindow,
    /// Where the consumer is attached.
    address: Option<String>,
    /// The channel of the last round trip, and whether the broker has answered it.
    spare: u16,
    is_spare_begun: bool,
    is_closing: bool,
    /// The probe's messages that are unsettled, oldest first.
    pub held: VecDeque<Ticket>,
    /// Messages that are not the probe's.
    pub foreign: Vec<Ticket>,
    /// The delivery whose frames are arriving.
    arriving: Option<Ticket>,
    pub delivered: u32,
    /// How many messages the broker has taken, and how many of them it has been rid of.
    pub stored: u32,
    pub removed: u32,
}

impl Connection {
    pub fn open(run: &Rc<RunState>, name: &str) -> Result<Self> {
        Ok(Self {
            run: Rc::clone(run),
            name: name.to_owned(),
            transport: handshake::open(run, name)?,
            machine: amqp10_flow::Connection::new(Policy::Manual, LinkCredit::STOP),
            session_window: WIDE,
            address: None,
            spare: PUBLISHER,
            is_spare_begun: false,
            is_closing: false,
            held: VecDeque::new(),
            foreign: Vec::new(),
            arriving: None,
            delivered: 0,
            stored: 0,
            removed: 0,
        })
    }

    pub fn consumer(&self) -> Option<&Receiver> {
        self.machine.receiver(self.link(CONSUMER).ok()?)
    }

    /// Attaches the consumer, with no credit, to the run's address or else to a temporary one.
    pub fn attach(&mut self) -> Result<()> {
        let name = self.name.clone();
        let source = frames::source(self.run.address.as_deref())?;
        let attach = Attach {
            snd_settle_mode: SenderSettleMode::Unsettled,
            source: Some(Terminus::Encoded(Described::from_encoded(&source)?)),
            target: Some(Terminus::Address(&name)),
            ..Attach::receiver(&name, HANDLE)
        };
        self.send(Frame::new(CONSUMER, Begin::new(self.session_window)))?;
        self.send(Frame::new(CONSUMER, attach))?;
        self.wait_for("attach", |this| this.address.is_some().then_some(()))
    }

    /// Makes the next grant a drain.
    pub fn drain(&mut self) -> Result<()> {
        Ok(self.machine.drain(self.link(CONSUMER)?)?)
    }

    /// Sets the credit, with so many copies of the flow in one write.
    pub fn grant(&mut self, credit: u32, copies: usize) -> Result<()> {
        let (link, credit) = (self.link(CONSUMER)?, LinkCredit::from_wire(credit));
        self.machine.set_window(link, credit)?;
        // The link has this credit already, and nothing else would make it say so again.
        if self.machine.frame_due().is_none() {
            self.machine.request_echo(link)?;
        }
        let Some(
            due @ Frame::Performative {
                performative: Performative::Flow(flow),
                ..
            },
        ) = self.machine.frame_due()
        else {
            bail!("the consumer is not attached");
        };
        self.machine.sent_frame(&due, |_| {})?;
        // No machine grants more than 2^31-1, so a larger value is put in afterwards.
        let link_credit = Some(credit);
        let flow = encode(Frame::new(
            CONSUMER,
            Flow {
                link_credit,
                ..flow
            },
        ))?;
        self.transport.send(&flow.repeat(copies))
    }

    /// Publishes within the broker's own credit, and waits until it has taken all.
    pub fn publish(&mut self, count: u32) -> Result<()> {
        if self.link(PUBLISHER).is_err() {
            let (name, address) = (format!("{}p", self.name), self.address.clone());
            let attach = Attach {
                snd_settle_mode: SenderSettleMode::Unsettled,
                source: Some(Terminus::Address(&name)),
                target: address.as_deref().map(Terminus::Address),
                ..Attach::sender(&name, HANDLE, Serial::new(0))
            };
            self.send(Frame::new(PUBLISHER, Begin::new(WIDE)))?;
            self.send(Frame::new(PUBLISHER, attach))?;
        }
        let (link, payload) = (self.link(PUBLISHER)?, &frames::message(&self.name)?);
        let all = self.stored + count;
        for number in self.stored..all {
            self.wait_for("credit", |this| this.machine.can_send(link).ok())?;
            let credit = self.machine.sender(link).map_or(0, |it| it.allowance());
            self.run.learn("credit for a publisher", credit);
            let tag = number.to_be_bytes();
            let (channel, transfer) = self.machine.transfer(link, &tag)?;
            let settled = Some(false);
            self.send(Frame::new(
                channel,
                Transfer {
                    payload,
                    settled,
                    ..transfer
                },
            ))?;
        }
        self.wait_for("disposition", |this| (this.stored == all).then_some(()))
    }

    /// Accepts the oldest of the probe's messages, if there is one.
    pub fn accept(&mut self) -> Result<()> {
        if let Some(ticket) = self.held.pop_front() {
            self.removed += 1;
            self.machine.settle(ticket, Outcome::Accepted)?;
        }
        self.flush()
    }

    /// An echo may go unanswered, but a `begin` may not (2.5.1). RabbitMQ 3.10 sometimes leaves
    /// an `end` unanswered, so that is not awaited and no channel is used twice.
    pub fn round_trip(&mut self) -> Result<()> {
        self.spare = self.spare.checked_add(1).context("no channel is left")?;
        self.is_spare_begun = false;
        self.send(Frame::new(self.spare, Begin::new(WIDE)))?;
        self.wait_for("begin", |this| this.is_spare_begun.then_some(()))?;
        self.send(Frame::new(self.spare, End::default()))
    }

    /// Hands back what is not the probe's, and closes in order if it can. The socket closes either
    /// way.
    pub fn close(mut self) {
        self.is_closing = true;
        let _ = self.detach();
        let until = Instant::now() + self.run.timeout;
        if close().is_ok_and(|close| self.transport.send_last(&close).is_ok()) {
            let _ = self.machine.sent_frame(&Frame::CLOSE, |_| {});
            while let Ok(true) = self.poll(until) {}
        }
    }

    fn detach(&mut self) -> Result<()> {
        let link = self.link(CONSUMER)?;
        while let Some(ticket) = self.foreign.pop() {
            self.machine.settle(ticket, Outcome::Released)?;
        }
        self.flush()?;
        let detach = Detach {
            handle: HANDLE,
            closed: true,
            error: None,
        };
        self.send(Frame::new(CONSUMER, detach))?;
        self.wait_for("detach", |this| {
            this.machine.receiver(link).is_none().then_some(())
        })
    }

    fn link(&self, channel: u16) -> Result<LinkId> {
        let link = self.machine.link(channel, HANDLE);
        link.context("the link is not attached")
    }

    fn send(&mut self, frame: Frame<'_>) -> Result<()> {
        self.machine.sent_frame(&frame, |_| {})?;
        self.transport.send(&encode(frame)?)
    }

    fn flush(&mut self) -> Result<()> {
        while let Some(frame) = self.machine.frame_due() {
            match frame {
                // A narrow session window is the experiment, so the broker never hears of a refill.
                Frame::Performative {
                    channel: CONSUMER,
                    performative: Performative::Flow(_),
                } if self.session_window != WIDE => {
                    self.machine.sent_frame(&frame, |_| {})?;
                }
                _ => self.send(frame)?,
            }
        }
        Ok(())
    }

    fn on_attach(&mut self, attach: &Attach<'_>) -> Result<()> {
        ensure!(
            attach.snd_settle_mode != SenderSettleMode::Settled,
            "the broker settles each message as it sends it, so none could be handed back"
        );
        let count = attach
            .initial_delivery_count
            .context("its attach has no delivery-count")?;
        self.run.learn("initial delivery-count", count.get());
        let made = attach.source.and_then(|source| source.address());
        let address = self.run.address.as_deref().or(made);
        self.address = Some(address.context("its attach has no address")?.to_owned());
        Ok(())
    }

    /// The probe's messages are far smaller than a frame, so a delivery's first frame tells whose it is.
    fn on_message(&mut self, ticket: Ticket, payload: &[u8]) {
        if self
            .arriving
            .replace(ticket)
            .is_some_and(|last| last.id() == ticket.id())
        {
            return;
        }
        let mark = self.run.name.as_bytes();
        if !payload.windows(mark.len()).any(|bytes| bytes == mark) {
            return self.foreign.push(ticket);
        }
        self.delivered += 1;
        if ticket.is_settled() {
            self.removed += 1;
        } else {
            self.held.push_back(ticket);
        }
    }
}

impl Peer for Connection {
    fn run(&self) -> &RunState {
        &self.run
    }

    fn poll(&mut self, until: Instant) -> Result<bool> {
        let Some(bytes) = self.transport.receive(until)? else {
            return Ok(false);
        };
        let frame = decode(&bytes)?;
        let [consumer, publisher] = [CONSUMER, PUBLISHER].map(|channel| self.link(channel).ok());
        let sessions = [consumer, publisher].map(|link| self.machine.session_of(link?));
        let mut refusal = None;
        // The monitor reports what is wrong with it.
        let verdict = self.machine.on_frame(&frame, |ended| match ended {
            Ended::Delivery {
                ticket,
                fate: Fate::Settled(outcome),
                ..
            } if Some(ticket.link()) == publisher => {
                refusal = refusal.or(outcome.filter(|it| *it != Outcome::Accepted));
                self.stored += u32::from(refusal.is_none());
            }
            _ => {}
        });
        if let Some(outcome) = refusal {
            bail!("the broker did not take a message: its outcome is {outcome:?}");
        }
        self.flush()?;
        let performative = match (verdict.event, frame) {
            (_, Frame::Performative { performative, .. }) => performative,
            (Event::Closed(_), Frame::Other(close)) => {
                bail!(closed(&self.run, "closed the connection", close.error()));
            }
            _ => return Ok(true),
        };
        match (verdict.event, performative) {
            (Event::Opened(Subject::Session(session)), _) => {
                self.is_spare_begun |= self.machine.channel(session) == Some(self.spare);
            }
            (Event::Opened(Subject::Link(link)), Performative::Attach(attach))
                if Some(link) == consumer =>
            {
                self.on_attach(&attach)?;
            }
            (Event::Began(ticket) | Event::Completed(ticket), Performative::Transfer(transfer)) => {
                self.on_message(ticket, transfer.payload);
            }
            _ if self.is_closing => {}
            (Event::Closed(_), Performative::Detach(detach)) => {
                bail!(closed(&self.run, "detached the link", detach.error));
            }
            (Event::Closed(Subject::Session(session)), Performative::End(end))
                if sessions.contains(&Some(session)) =>
            {
                bail!(closed(&self.run, "ended the session", end.error));
            }
            _ => {}
        }
        Ok(true)
    }
}
