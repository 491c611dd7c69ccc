//! An AMQP 1.0 client with a publisher and a consumer, each in a session of its own.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::wire::{Frame, OtherKind, Performative};
use amqp10_flow::{
    Attach, Begin, Described, Detach, Disposition, End, Endpoint, Flow, Growable, Handle, Link,
    LinkCredit, Outcome, Policy, Receiver, Role, Sender, SenderSettleMode, Serial, Session,
    SessionWindow, Terminus, Transfer,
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
    /// Our channel for each of the broker's.
    channels: HashMap<u16, u16>,
    pub consumer: Endpoint<Receiver, Growable>,
    publisher: Endpoint<Sender, Growable>,
    /// Where the consumer is attached.
    address: Option<String>,
    has_publisher: bool,
    /// The channel of the last round trip.
    spare: u16,
    is_closing: bool,
    /// The broker has detached the consumer, or ended its session.
    is_dismissed: bool,
    /// The probe's messages that are unsettled, oldest first.
    pub held: VecDeque<Serial>,
    /// Messages that are not the probe's.
    pub foreign: Vec<Serial>,
    pub delivered: u32,
    /// How many messages the broker has taken, and how many of them it has been rid of.
    pub stored: u32,
    pub removed: u32,
}

impl Connection {
    pub fn open(run: &Rc<RunState>, name: &str) -> Result<Self> {
        let session = Session::new(Serial::new(0), WIDE);
        Ok(Self {
            run: Rc::clone(run),
            name: name.to_owned(),
            transport: handshake::open(run, name)?,
            channels: HashMap::new(),
            consumer: Endpoint::new(
                session.clone(),
                Receiver::new(Policy::Manual, LinkCredit::STOP),
            ),
            publisher: Endpoint::new(session, Sender::new()),
            address: None,
            has_publisher: false,
            spare: PUBLISHER,
            is_closing: false,
            is_dismissed: false,
            held: VecDeque::new(),
            foreign: Vec::new(),
            delivered: 0,
            stored: 0,
            removed: 0,
        })
    }

    /// Attaches the consumer, with no credit, to the run's address or else to a temporary one.
    pub fn attach(&mut self) -> Result<()> {
        let (name, source) = (
            self.name.clone(),
            frames::source(self.run.address.as_deref())?,
        );
        let attach = Attach {
            snd_settle_mode: SenderSettleMode::Unsettled,
            source: Some(Terminus::Encoded(Described::from_encoded(&source)?)),
            target: Some(Terminus::Address(&name)),
            ..Attach::receiver(&name, HANDLE)
        };
        let frames = start(&mut self.consumer, CONSUMER, attach)?;
        self.transport.send(&frames)?;
        self.wait_for("attach", |this| this.address.is_some().then_some(()))
    }

    /// Sets the credit, and gives the flow that says so, counted as sent.
    pub fn grant(&mut self, credit: LinkCredit) -> Result<Flow<'static>> {
        let link = self.consumer.link_mut();
        link.set_window(credit);
        // The link has this credit already, and nothing else would make it say so again.
        if link.flow_due().is_none() {
            link.request_echo();
        }
        let flow = self
            .consumer
            .flow_due()
            .context("the consumer is not attached")?;
        self.consumer.sent_flow(&flow)?;
        Ok(flow)
    }

    /// Sends the consumer's flows in one write.
    pub fn send_flows(&mut self, flows: &[Flow<'_>]) -> Result<()> {
        let frames = flows
            .iter()
            .map(|flow| encode(Performative::Flow(*flow).on_channel(CONSUMER)));
        self.transport
            .send(&frames.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Publishes within the broker's own credit, and waits until it has taken all.
    pub fn publish(&mut self, count: u32) -> Result<()> {
        if !std::mem::replace(&mut self.has_publisher, true) {
            let name = format!("{}p", self.name);
            let attach = Attach {
                snd_settle_mode: SenderSettleMode::Unsettled,
                source: Some(Terminus::Address(&name)),
                target: self.address.as_deref().map(Terminus::Address),
                ..Attach::sender(&name, HANDLE, Serial::new(0))
            };
            self.transport
                .send(&start(&mut self.publisher, PUBLISHER, attach)?)?;
        }
        let payload = &frames::message(&self.name)?;
        for _ in 0..count {
            self.wait_for("credit", |this| this.publisher.can_send().ok())?;
            self.run
                .learn("credit for a publisher", self.publisher.link().allowance());
            let id = self.publisher.session().next_delivery_id();
            let tag = id.get().to_be_bytes();
            let transfer = Transfer {
                payload,
                settled: Some(false),
                ..Transfer::new(HANDLE, id, &tag)
            };
            self.publisher.sent_transfer(&transfer)?;
            self.send(PUBLISHER, Performative::Transfer(transfer))?;
        }
        self.wait_for("disposition", |this| {
            (this.publisher.outstanding() == 0).then_some(())
        })
    }

    /// Accepts the oldest of the probe's messages, if there is one.
    pub fn accept(&mut self) -> Result<()> {
        let Some(id) = self.held.pop_front() else {
            return Ok(());
        };
        self.removed += 1;
        self.settle(id, Outcome::Accepted)
    }

    /// An echo may go unanswered, but a `begin` may not (2.5.1). RabbitMQ 3.10 sometimes leaves
    /// an `end` unanswered, so that is not awaited and no channel is used twice.
    pub fn round_trip(&mut self) -> Result<()> {
        let spare = self.spare.checked_add(1).context("no channel is left")?;
        self.spare = spare;
        let begin = Session::new(Serial::new(0), WIDE).begin_due();
        self.send(
            spare,
            Performative::Begin(begin.context("a new session has no begin")?),
        )?;
        self.wait_for("begin", |this| {
            this.channels.values().find(|ours| **ours == spare).copied()
        })?;
        self.send(spare, Performative::End(End::default()))
    }

    /// Hands back what is not the probe's, and closes in order if it can. The socket closes either
    /// way.
    pub fn close(mut self) {
        self.is_closing = true;
        if !self.is_dismissed {
            let _ = self.detach();
        }
        let until = Instant::now() + self.run.timeout;
        if close()
            .and_then(|close| self.transport.send_last(&close))
            .is_ok()
        {
            while let Ok(true) = self.poll(until) {}
        }
    }

    fn detach(&mut self) -> Result<()> {
        while let Some(id) = self.foreign.pop() {
            self.settle(id, Outcome::Released)?;
        }
        let detach = Detach {
            handle: HANDLE,
            closed: true,
            error: None,
        };
        self.consumer.sent_detach(&detach, |_| {})?;
        self.send(CONSUMER, Performative::Detach(detach))?;
        self.wait_for("detach", |this| this.is_dismissed.then_some(()))
    }

    fn settle(&mut self, id: Serial, outcome: Outcome) -> Result<()> {
        let disposition = Disposition::settle(Role::Receiver, id, outcome);
        self.consumer.sent_disposition(&disposition, |_| {})?;
        self.send(CONSUMER, Performative::Disposition(disposition))
    }

    fn send(&mut self, channel: u16, performative: Performative<'_>) -> Result<()> {
        self.transport
            .send(&encode(performative.on_channel(channel))?)
    }

    fn on_consumer(&mut self, performative: Performative<'_>) -> Result<()> {
        follow(&mut self.consumer, performative);
        match performative {
            // One that has no source is a refusal, and a detach follows with the reason (2.6.3).
            Performative::Attach(attach) if attach.source.is_some() => self.on_attach(&attach)?,
            Performative::Transfer(transfer) => self.on_transfer(&transfer),
            Performative::Detach(_) | Performative::End(_) => self.is_dismissed = true,
            Performative::Flow(flow) if flow.echo => {
                if let Some(answer) = self.consumer.flow_due() {
                    self.consumer.sent_flow(&answer)?;
                    self.send_flows(&[answer])?;
                }
            }
            _ => {}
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

    fn on_transfer(&mut self, transfer: &Transfer<'_>) {
        let part = self
            .consumer
            .on_transfer(transfer)
            .unwrap_or_else(|fault| fault.part());
        let Some(part) = part.filter(|part| part.is_first()) else {
            return;
        };
        // The probe's messages are far smaller than a frame.
        let mark = self.run.name.as_bytes();
        if !transfer
            .payload
            .windows(mark.len())
            .any(|bytes| bytes == mark)
        {
            return self.foreign.push(part.delivery().id());
        }
        self.delivered += 1;
        if part.is_settled() {
            self.removed += 1;
        } else {
            self.held.push_back(part.delivery().id());
        }
    }

    fn on_publisher(&mut self, performative: Performative<'_>) -> Result<()> {
        let before = self.publisher.outstanding();
        follow(&mut self.publisher, performative);
        if let Performative::Disposition(disposition) = performative {
            if let Some(outcome) = disposition.outcome().filter(|is| *is != Outcome::Accepted) {
                bail!("the broker did not take a message: its outcome is {outcome:?}");
            }
            self.stored += before - self.publisher.outstanding();
        }
        while let Some(flow) = self.publisher.flow_due().filter(|_| !self.is_closing) {
            self.publisher.sent_flow(&flow)?;
            self.send(PUBLISHER, Performative::Flow(flow))?;
        }
        Ok(())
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
        let (theirs, performative) = match decode(&bytes)? {
            Frame::Performative {
                channel,
                performative,
            } => (channel, performative),
            Frame::Other(other) if other.kind() == OtherKind::Close => {
                bail!(closed(&self.run, "closed the connection", other.error()));
            }
            _ => return Ok(true),
        };
        if let Performative::Begin(Begin {
            remote_channel: Some(ours),
            ..
        }) = performative
        {
            self.channels.insert(theirs, ours);
        }
        let ours = self.channels.get(&theirs).copied();
        match ours {
            Some(CONSUMER) => self.on_consumer(performative)?,
            Some(PUBLISHER) => self.on_publisher(performative)?,
            _ => {}
        }
        match performative {
            _ if self.is_closing || ours > Some(PUBLISHER) => {}
            Performative::Detach(detach) => {
                bail!(closed(&self.run, "detached the link", detach.error));
            }
            Performative::End(end) => bail!(closed(&self.run, "ended the session", end.error)),
            _ => {}
        }
        Ok(true)
    }
}

/// An endpoint's `begin` and `attach`, counted as sent.
fn start<L: Link>(
    endpoint: &mut Endpoint<L, Growable>,
    channel: u16,
    attach: Attach<'_>,
) -> Result<Vec<u8>> {
    let begin = endpoint
        .begin_due()
        .context("the session has begun already")?;
    endpoint.sent_begin(&begin)?;
    endpoint.sent_attach(&attach)?;
    let frames = [Performative::Begin(begin), Performative::Attach(attach)];
    let [begin, attach] = frames.map(|frame| encode(frame.on_channel(channel)));
    Ok([begin?, attach?].concat())
}

/// Tells an endpoint of any frame but a transfer. The monitor reports what is wrong with it.
fn follow<L: Link>(endpoint: &mut Endpoint<L, Growable>, performative: Performative<'_>) {
    let _ = match performative {
        Performative::Begin(begin) => endpoint.on_begin(&begin),
        Performative::Attach(attach) => endpoint.on_attach(&attach),
        Performative::Flow(flow) => endpoint.on_flow(&flow),
        Performative::Disposition(disposition) => endpoint.on_disposition(&disposition, |_| {}),
        Performative::Detach(detach) => endpoint.on_detach(&detach, |_| {}),
        Performative::End(_) => endpoint.on_end(|_| {}),
        Performative::Transfer(_) => Ok(()),
    };
}
