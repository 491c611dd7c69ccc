//! An AMQP 1.0 client on the ledgers: one session, a link that consumes and a link that publishes.
//!
//! It starts where SASL ends, and has no timers. It needs both links, so whatever ends one of them
//! closes the connection. `conformance/tests/amqp10_device.rs` runs it against a broker.

use amqp10_flow::wire::{self, Decoded, MaxSize};
use amqp10_flow::{
    Attach, Begin, Condition, Detach, Disposition, End, Flow, Frame, Handle, LinkCredit, OtherKind,
    Outcome, Part, Performative, Policy, ProtocolHeader, Receiver, Role, Sender, Serial, Session,
    SessionWindow, Transfer, Violation,
};

/// Room for a frame of the size that every broker takes (section 2.7.1).
pub type Buffer = [u8; 512];
/// What is left of it after the longest head of a transfer.
pub const MAX_MESSAGE: usize = 484;

/// The protocol header, and an `open` from `device` with a max-frame-size of 512 and one channel.
const OPEN: &[u8] = b"AMQP\0\x01\0\0\
    \0\0\0\x1f\x02\0\0\0\0\x53\x10\xc0\x12\x04\xa1\x06device\x40\x70\0\0\x02\0\x60\0\0";
/// A `close` with no error.
const CLOSE: &[u8] = b"\0\0\0\x0c\x02\0\0\0\0\x53\x18\x45";
const FRAMES: SessionWindow = SessionWindow::frames(64);
const CREDIT: LinkCredit = LinkCredit::from_wire(16);
const CONSUMER: Attach = Attach::receiver("in", Handle(0));
const PUBLISHER: Attach = Attach::sender("out", Handle(1), Serial::new(0));

/// The rest of the firmware.
pub trait Port {
    /// Sends bytes to the broker.
    fn write(&mut self, bytes: &[u8]);
    /// A frame of a message arrived. After its last, settle the message once, unless it is settled.
    fn message(&mut self, part: &Part, payload: &[u8]);
    /// A publish is over. It has no outcome if the broker gave none or the connection closed.
    fn published(&mut self, id: Serial, outcome: Option<Outcome>);
}

pub struct Device<'a, P> {
    pub port: P,
    buffer: &'a mut Buffer,
    session: Session,
    receiver: Receiver,
    sender: Sender,
    /// The broker's handles for the two links.
    consumer: Option<Handle>,
    publisher: Option<Handle>,
    /// A bit for each of the last 32 publishes that is unsettled, the latest lowest. With one
    /// link their ids are consecutive, so this does for an `Unsettled`.
    unsettled: u32,
    closed: bool,
}

impl<'a, P: Port> Device<'a, P> {
    /// Opens the connection, begins the session and attaches to `source` and `target`, without
    /// waiting. `None` means that an address is too long for a frame.
    pub fn open(port: P, buffer: &'a mut Buffer, source: &str, target: &str) -> Option<Self> {
        let mut device = Self {
            port,
            buffer,
            session: Session::new(Serial::new(0), FRAMES),
            receiver: Receiver::new(Policy::OnSettlement, CREDIT),
            sender: Sender::new(),
            consumer: None,
            publisher: None,
            unsettled: 0,
            closed: false,
        };
        let begin = Begin::new(FRAMES);
        device.session.sent_begin(&begin).ok()?;
        device.receiver.sent_attach(&CONSUMER).ok()?;
        device.sender.sent_attach(&PUBLISHER).ok()?;
        // RabbitMQ ends the session if a link that it refuses gets a flow.
        device.receiver.pause();
        device.port.write(OPEN);
        device.write(&begin.into());
        device.write(&CONSUMER.with_addresses(source, "device").into())?;
        device.write(&PUBLISHER.with_addresses("device", target).into())?;
        Some(device)
    }

    /// Takes the frame at the start of `input`, and gives its length: 0 if it is not all there.
    /// `None` means that the connection has closed.
    pub fn receive(&mut self, input: &[u8]) -> Option<usize> {
        if self.closed {
            return None;
        }
        let step = match &wire::decode(input, MaxSize::new(512)) {
            Ok(Decoded::Complete { value, used }) => self.on_frame(value).map(|()| *used),
            Ok(Decoded::NeedMore(_)) => Ok(0),
            Err(error) => Err(error.code()),
        };
        let used = step.map_err(|fault| self.end(Some(fault))).ok()?;
        self.send_flows();
        (!self.closed).then_some(used)
    }

    /// Sends an encoded message in one frame and gives its id, if every limit lets it through.
    pub fn publish(&mut self, payload: &[u8]) -> Option<Serial> {
        if self.closed || payload.len() > MAX_MESSAGE || self.unsettled >> 31 == 1 {
            return None;
        }
        let id = self.session.next_delivery_id();
        let tag = id.get().to_le_bytes();
        let transfer = Transfer {
            payload,
            ..Transfer::new(PUBLISHER.handle, id, &tag)
        };
        self.session.can_send().ok()?;
        self.sender.sent_transfer(&transfer).ok()?;
        self.session.sent_transfer(&transfer).ok()?;
        self.unsettled = self.unsettled << 1 | 1;
        self.write(&transfer.into());
        self.send_flows();
        Some(id)
    }

    /// Finishes a message, in any order, and grants the credit that this frees.
    pub fn settle(&mut self, id: Serial, outcome: Outcome) {
        if !self.closed && self.receiver.release(id).is_ok() {
            self.write(&Disposition::settle(Role::Receiver, id, outcome).into());
            self.send_flows();
        }
    }

    /// Closes the connection, and gives up the publishes that are unsettled.
    pub fn close(&mut self) {
        if !self.closed {
            self.closed = true;
            self.port.write(CLOSE);
            self.finish(Serial::new(0), u32::MAX, None);
        }
    }

    /// Ends the session, with the broker's `fault` if there is one, and closes the connection.
    fn end(&mut self, fault: Option<Condition>) {
        let error = fault.map(Into::into);
        self.write(&End { error }.into());
        self.close();
    }

    fn on_frame(&mut self, frame: &Frame) -> Step {
        let performative = match frame {
            Frame::Performative {
                channel: 0,
                performative,
            } => performative,
            Frame::ProtocolHeader(ProtocolHeader::Amqp) | Frame::Heartbeat { .. } => return Ok(()),
            Frame::Other(open) if open.kind() == OtherKind::Open => return Ok(()),
            Frame::Other(close) if close.kind() == OtherKind::Close => {
                self.close();
                return Ok(());
            }
            _ => return Err(Condition::IllegalState),
        };
        match performative {
            Performative::Begin(begin) => strict(self.session.on_begin(begin)),
            _ if self.session.next_incoming_id().is_none() => Err(Condition::IllegalState),
            Performative::Attach(attach) => self.on_attach(attach),
            Performative::Flow(flow) => self.on_flow(flow),
            Performative::Transfer(transfer) => self.on_transfer(transfer),
            Performative::Disposition(range) => self.on_disposition(range),
            Performative::Detach(detach) => self.on_detach(detach),
            Performative::End(_) => {
                self.end(None);
                Ok(())
            }
        }
    }

    fn on_attach(&mut self, attach: &Attach) -> Step {
        if self.role_at(attach.handle).is_ok() {
            Err(Condition::HandleInUse)
        } else if attach.name == CONSUMER.name {
            self.consumer = Some(attach.handle);
            // An answer without a source is a refusal, and its detach follows.
            if attach.source.is_some() {
                self.receiver.resume();
            }
            strict(self.receiver.on_attach(attach))
        } else if attach.name == PUBLISHER.name {
            self.publisher = Some(attach.handle);
            strict(self.sender.on_attach(attach))
        } else {
            Err(Condition::ResourceLimitExceeded)
        }
    }

    fn on_flow(&mut self, flow: &Flow) -> Step {
        strict(self.session.on_flow(flow))?;
        let Some(half) = flow.link() else {
            return Ok(());
        };
        match self.role_at(half.handle)? {
            Role::Receiver => strict(self.receiver.on_flow(&half)),
            Role::Sender => strict(self.sender.on_flow(&half)),
        }
    }

    fn on_transfer(&mut self, transfer: &Transfer) -> Step {
        strict(self.session.on_transfer())?;
        if self.role_at(transfer.handle)? != Role::Receiver {
            return Err(Condition::IllegalState);
        }
        match &self.receiver.on_transfer(transfer) {
            Ok(part) => self.port.message(part, transfer.payload),
            Err(violation) => return Err(violation.code()),
        }
        Ok(())
    }

    fn on_disposition(&mut self, range: &Disposition) -> Step {
        let more = range.last.map_or(0, |last| last.since(range.first));
        if more > u32::MAX / 2 {
            return Err(Condition::InvalidField);
        }
        if range.role == Role::Receiver && range.settled {
            self.finish(range.first, more, range.outcome());
        }
        Ok(())
    }

    fn on_detach(&mut self, detach: &Detach) -> Step {
        let handle = match self.role_at(detach.handle)? {
            Role::Receiver => CONSUMER.handle,
            Role::Sender => PUBLISHER.handle,
        };
        let answer = Detach {
            handle,
            closed: detach.closed,
            error: None,
        };
        self.write(&answer.into());
        self.close();
        Ok(())
    }

    /// Our role on the link that has the broker's `handle`.
    fn role_at(&self, handle: Handle) -> Result<Role, Condition> {
        if self.consumer == Some(handle) {
            Ok(Role::Receiver)
        } else if self.publisher == Some(handle) {
            Ok(Role::Sender)
        } else {
            Err(Condition::UnattachedHandle)
        }
    }

    /// Reports the unsettled publishes among `first` and the `more` ids after it, oldest first.
    fn finish(&mut self, first: Serial, more: u32, outcome: Option<Outcome>) {
        for age in (0..32).rev() {
            let id = self.session.next_delivery_id().plus(u32::MAX - age);
            if self.unsettled >> age & 1 == 1 && id.since(first) <= more {
                self.unsettled ^= 1 << age;
                _ = self.sender.release(id);
                self.port.published(id, outcome);
            }
        }
    }

    #[inline(never)]
    fn send_flows(&mut self) {
        while !self.closed && self.send_flow().is_some() {}
    }

    fn send_flow(&mut self) -> Option<()> {
        let half = if let Some(half) = self.receiver.flow_due() {
            self.receiver.sent_flow(&half).ok()?;
            Some(half)
        } else if let Some(half) = self.sender.flow_due() {
            self.sender.sent_flow(&half).ok()?;
            Some(half)
        } else {
            self.session.flow_due()?;
            None
        };
        let mut flow = self.session.flow();
        if let Some(half) = half {
            flow = flow.with_link(half);
        }
        self.session.sent_flow(&flow).ok()?;
        self.write(&flow.into())
    }

    /// Sends a frame on the session, unless it is too long for the buffer.
    fn write(&mut self, performative: &Performative) -> Option<()> {
        let len = performative.on_channel(0).encode(self.buffer).ok()?;
        self.port.write(self.buffer.get(..len)?);
        Some(())
    }
}

/// A frame was taken, or is the broker's fault.
type Step = Result<(), Condition>;

/// Lets a harmless deviation pass.
fn strict(verdict: Result<(), Violation>) -> Step {
    match verdict {
        Err(violation) if !violation.is_harmless() => Err(violation.code()),
        _ => Ok(()),
    }
}
