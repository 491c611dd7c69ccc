//! An AMQP 1.0 broker, which accepts every session and link.

use std::collections::BTreeMap;

use amqp10_flow::wire::{Frame, Performative};
use amqp10_flow::{
    Attach, Begin, Connection, Ended, Event, Fate, Growable, LinkCredit, LinkId, Outcome, Policy,
    SenderSettleMode, Serial, SessionWindow, Subject, Ticket, Transfer, ViolationKind,
};
use anyhow::{Context, Result};
use flow_conformance::mapping::{System, Value};

use super::neutral::{Fact, LITTLE, Malformed, Outgoing, Role, Room, Sent, check_parts, gather};
use crate::exam::bridge::journal::{Answer, Number, Parting};
use crate::exam::bridge::window::Asked;
use crate::net::amqp10::{data, decode, encode};

type Outbox = super::neutral::Outbox<Ticket>;

/// Credit, and a session window, that never hold a bridge back.
const AMPLE: u32 = 10_000;

/// A link on which the bridge receives.
struct Consumer {
    /// The most credit that a flow has granted.
    credit: Option<u32>,
    is_presettled: bool,
    is_draining: bool,
}

pub struct Amqp10 {
    /// Each delivery of ours that awaits settlement has its message's number.
    machine: Connection<Growable, Option<Number>>,
    consumers: BTreeMap<LinkId, Consumer>,
    /// The links on which the bridge sends, each with what has come of its current message.
    publishers: BTreeMap<LinkId, Vec<u8>>,
    /// The consumer that had the last message.
    last_served: Option<LinkId>,
}

impl Default for Amqp10 {
    fn default() -> Self {
        Self {
            machine: Connection::new(Policy::Manual, LinkCredit::STOP),
            consumers: BTreeMap::new(),
            publishers: BTreeMap::new(),
            last_served: None,
        }
    }
}

impl Amqp10 {
    fn send(&mut self, frame: Frame<'_>, out: &mut Outbox) -> Result<Event> {
        let mut ended = Vec::new();
        let event = self.machine.sent_frame(&frame, |it| ended.push(it));
        let event = event.with_context(|| format!("cannot send {}", frame.name()))?;
        self.on_ended(ended, out);
        out.bytes.extend(encode(frame)?);
        Ok(event)
    }

    fn on_ended(&mut self, ended: Vec<Ended<Option<Number>>>, out: &mut Outbox) {
        for ended in ended {
            match ended {
                Ended::Delivery {
                    fate,
                    value: Some(number),
                    ..
                } => {
                    let parting = match fate {
                        Fate::Settled(Some(Outcome::Accepted)) => Parting::Acknowledged,
                        Fate::Settled(Some(Outcome::Rejected)) => Parting::Rejected,
                        Fate::Settled(None) => Parting::Unstated,
                        _ => Parting::Returned,
                    };
                    out.facts.push(Fact::Parted(number, parting));
                }
                Ended::Link { link, .. } => {
                    self.consumers.remove(&link);
                    self.publishers.remove(&link);
                }
                _ => {}
            }
        }
    }

    /// Answers with the bridge's own channel, handle and termini.
    fn accept(
        &mut self,
        link: LinkId,
        channel: u16,
        request: Attach<'_>,
        out: &mut Outbox,
    ) -> Result<()> {
        let answer = if request.role == amqp10_flow::Role::Receiver {
            let consumer = Consumer {
                credit: None,
                is_presettled: request.snd_settle_mode == SenderSettleMode::Settled,
                is_draining: false,
            };
            self.consumers.insert(link, consumer);
            Attach {
                rcv_settle_mode: request.rcv_settle_mode,
                ..Attach::sender(request.name, request.handle, Serial::new(0))
            }
        } else {
            self.publishers.insert(link, Vec::new());
            Attach::receiver(request.name, request.handle)
        };
        check_parts(self.consumers.len() + self.publishers.len(), "links")?;
        let answer = Attach {
            snd_settle_mode: request.snd_settle_mode,
            source: request.source,
            target: request.target,
            ..answer
        };
        self.send(Frame::new(channel, answer), out).map(drop)
    }
}

impl Role for Amqp10 {
    type Receipt = Ticket;

    fn on_frame(&mut self, bytes: &[u8], out: &mut Outbox) -> Result<()> {
        let frame = decode(bytes).context(Malformed)?;
        let mut ended = Vec::new();
        let verdict = self.machine.on_frame(&frame, |it| ended.push(it));
        self.on_ended(ended, out);
        for violation in verdict.violations().filter(|it| !it.is_harmless()) {
            let is_overrun = matches!(
                violation.kind(),
                ViolationKind::CreditOverrun { .. } | ViolationKind::WindowOverrun { .. }
            );
            out.broken(is_overrun, violation);
        }
        let Frame::Performative {
            channel,
            performative,
        } = frame
        else {
            return Ok(());
        };
        match (verdict.event, performative) {
            (Event::Requested(Subject::Session(_)), _) => {
                let begin = Begin {
                    remote_channel: Some(channel),
                    ..Begin::new(SessionWindow::frames(AMPLE))
                };
                self.send(Frame::new(channel, begin), out)?;
            }
            (Event::Requested(Subject::Link(link)), Performative::Attach(attach)) => {
                self.accept(link, channel, attach, out)?;
            }
            (event, Performative::Flow(flow)) => {
                if let Some(consumer) = event.link().and_then(|link| self.consumers.get_mut(&link))
                {
                    consumer.credit = consumer
                        .credit
                        .max(flow.link_credit.map(LinkCredit::to_wire));
                    consumer.is_draining = flow.drain;
                }
            }
            (event, Performative::Transfer(transfer)) => {
                let Some(body) = event.link().and_then(|link| self.publishers.get_mut(&link))
                else {
                    return Ok(());
                };
                gather(body, transfer.payload)?;
                match event {
                    Event::Completed(ticket) => {
                        let receipt = Some(ticket).filter(|ticket| !ticket.is_settled());
                        out.facts
                            .push(Fact::Published(std::mem::take(body), receipt));
                    }
                    Event::Aborted(_) => body.clear(),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn send_answer(&mut self, frame: &[u8], out: &mut Outbox) -> Result<()> {
        self.send(decode(frame)?, out).map(drop)
    }

    fn flush(&mut self, out: &mut Outbox) -> Result<()> {
        while let Some(frame) = self.machine.frame_due() {
            self.send(frame, out)?;
        }
        Ok(())
    }

    fn disconnect(&mut self, out: &mut Outbox) {
        let mut ended = Vec::new();
        self.machine.disconnect(|it| ended.push(it));
        self.on_ended(ended, out);
    }

    fn asked(&self) -> Option<Asked> {
        let asked = self.consumers.values().map(|consumer| {
            Asked::by_one(
                System::Amqp10,
                Value::from(consumer.credit),
                !consumer.is_presettled,
            )
        });
        asked.reduce(Asked::and)
    }

    fn deliver(&mut self, message: &Outgoing, out: &mut Outbox) -> Result<Option<Sent>> {
        let ready =
            (self.consumers.iter()).filter(|(link, _)| self.machine.can_send(**link).is_ok());
        let next = ready.min_by_key(|(link, _)| Some(**link) <= self.last_served);
        let Some((&link, &Consumer { is_presettled, .. })) = next else {
            return Ok(None);
        };
        self.last_served = Some(link);
        let (tag, payload) = (message.number.to_be_bytes(), data(&message.body)?);
        let (channel, transfer) = self.machine.transfer(link, &tag)?;
        let transfer = Transfer {
            payload: &payload,
            settled: Some(is_presettled),
            ..transfer
        };
        match self.send(Frame::new(channel, transfer), out)? {
            Event::Completed(ticket) if !is_presettled => {
                self.machine.set_value(ticket, Some(message.number))?;
                Ok(Some(Sent::AwaitsAcknowledgement))
            }
            _ => Ok(Some(Sent::Forgotten)),
        }
    }

    fn run_dry(&mut self, _: &mut Outbox) -> Result<()> {
        for (link, consumer) in &mut self.consumers {
            if std::mem::take(&mut consumer.is_draining) {
                // The credit may have been used up, which ends a drain too.
                let _ = self.machine.finish_drain(*link);
            }
        }
        Ok(())
    }

    fn make_room(&mut self, room: Room, _: &mut Outbox) -> Result<()> {
        let credit = match room {
            Room::None => return Ok(()),
            Room::Little => LITTLE.into(),
            Room::Ample => AMPLE,
        };
        // Credit is only ever raised, so no transfer can cross a flow that forbids it.
        for &link in self.publishers.keys() {
            if self.machine.allowance(link) < credit / 2 {
                self.machine
                    .set_window(link, LinkCredit::from_wire(credit))?;
            }
        }
        Ok(())
    }

    fn settle(&mut self, ticket: Ticket, answer: Answer, _: &mut Outbox) -> bool {
        let outcome = match answer {
            Answer::Accept => Outcome::Accepted,
            Answer::Refuse => Outcome::Rejected,
        };
        self.machine.settle(ticket, outcome).is_ok()
    }
}
