//! The end that acknowledges.

use mqtt5_flow::wire::Packet;
use mqtt5_flow::{
    self as mqtt, Ack, AckKind, Arrival, Completion, PacketId, ReasonCode, ReceiveMaximum, Session,
    Violation,
};

use super::handshake::{Handshake, Role};
use crate::table::Table;
use crate::window::inbox::{Inbox, means_under};
use crate::window::{
    self, Delivery, DeliveryId, Endpoint, Event, Means, NotDue, Outcome, SettleError, Window,
};
use crate::{Storage, mapping};

/// Receives at any QoS. It keeps nothing from one connection to the next, so a QoS 2 message whose
/// PUBREC was lost with its connection arrives again.
///
/// A handshake cannot announce a stop, so it announces the last window that was open, or else 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    machine: mqtt::Receiver<S::Mqtt5>,
    handshake: Handshake,
    inbox: Inbox<PacketId, S>,
    /// Answers to the PUBREL packets that an earlier connection left.
    pubcomps: Table<Ack<'static>, S>,
    last_open: ReceiveMaximum,
    ceiling: Option<ReceiveMaximum>,
    is_stopped: bool,
    /// What our CONNECT or CONNACK said, once it has gone out.
    announced: Option<ReceiveMaximum>,
}

impl<S: Storage> Receiver<S> {
    /// An end with no connection yet. Its window is stopped.
    #[must_use]
    pub const fn new(role: Role) -> Self {
        Self {
            machine: mqtt::Receiver::disconnected(),
            handshake: Handshake::new(role),
            inbox: Inbox::NEW,
            pubcomps: Table::NEW,
            last_open: ReceiveMaximum::MIN,
            ceiling: None,
            is_stopped: true,
            announced: None,
        }
    }

    fn wanted(&self) -> Window {
        if self.is_stopped {
            Window::Stopped
        } else {
            self.last_open.into()
        }
    }

    fn shake_hands(&mut self, packet: &Packet<'_>) {
        if let Some(opened) = self.handshake.advance(packet) {
            // `announce` has checked the limit, and a handshake finishes once.
            let _ = self.machine.open(opened.our_limit, Session::New, |_| {});
        }
    }

    fn announce(&mut self, limit: Option<ReceiveMaximum>) -> Result<(), NotDue> {
        let limit = ReceiveMaximum::in_force(limit);
        if self.handshake.packet_due(None).is_none() || usize::from(limit.to_wire()) > S::CAPACITY {
            return Err(NotDue);
        }
        self.announced = Some(limit);
        Ok(())
    }

    fn ack_due(&self) -> Option<Ack<'static>> {
        let announced = self.announced?.into();
        // Only a message's first answer is withheld. That is enough to keep its quota taken.
        let may_go = |ack: &Ack| {
            ack.kind == AckKind::Pubcomp
                || !self.inbox.holds(ack.packet_id)
                || self.inbox.may_acknowledge(announced, self.wanted())
        };
        self.pubcomps
            .front()
            .or_else(|| self.machine.ack_due().filter(may_go))
    }

    fn sent_ack(&mut self, ack: &Ack<'_>) -> Result<(), NotDue> {
        self.machine.sent_ack(ack).map_err(|_| NotDue)?;
        if ack.kind != AckKind::Pubcomp {
            self.inbox.remove(ack.packet_id);
        } else if self
            .pubcomps
            .front()
            .is_some_and(|due| due.packet_id == ack.packet_id)
        {
            self.pubcomps.take(ack.packet_id.to_wire().into());
        }
        Ok(())
    }

    fn on_publish(
        &mut self,
        delivery: mqtt::Delivery,
    ) -> Result<Option<Event<Violation>>, Violation> {
        let (arrival, overrun) = match self.machine.on_publish(delivery) {
            Ok(arrival) => (arrival, None),
            Err(violation) => (violation.arrival().ok_or(violation)?, Some(violation)),
        };
        match arrival {
            Arrival::AtMostOnce => Ok(Some(Event::Arrived(Delivery::Unwindowed))),
            Arrival::New(ticket) | Arrival::Redelivered(ticket) => Ok(Some(Event::new(
                self.inbox.add(ticket.packet_id()),
                overrun,
            ))),
            Arrival::Repeat | Arrival::Untracked => overrun.map_or(Ok(None), Err),
        }
    }
}

impl<S: Storage> Endpoint for Receiver<S> {
    type Frame<'a> = Packet<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Packet<'static>> {
        self.handshake
            .packet_due(self.ceiling.or(Some(self.last_open)))
            .or_else(|| self.ack_due().map(Packet::Ack))
    }

    fn sent(&mut self, packet: &Packet<'_>) -> Result<Option<Delivery>, NotDue> {
        match packet {
            Packet::Connect(connect) => self.announce(connect.receive_maximum)?,
            Packet::Connack(connack) => self.announce(connack.receive_maximum)?,
            Packet::Ack(ack) if ack.kind != AckKind::Pubrel => self.sent_ack(ack)?,
            _ => {}
        }
        self.shake_hands(packet);
        Ok(None)
    }

    fn disconnected(&mut self) {
        self.machine = mqtt::Receiver::disconnected();
        self.handshake.restart();
        self.inbox.clear();
        self.pubcomps = Table::NEW;
        self.announced = None;
    }
}

impl<S: Storage> window::Receiver for Receiver<S> {
    const GRANTS_CREDIT: bool = false;

    fn set_window(&mut self, window: Window) -> Means {
        if window == Window::OnDemand {
            return Means::NotPossible;
        }
        let limit = mapping::to_receive_maximum(Inbox::<PacketId, S>::fit(window)).value();
        self.is_stopped = limit.is_err();
        self.last_open = limit.unwrap_or(self.last_open);
        means_under(
            self.announced
                .or(self.ceiling)
                .unwrap_or(self.last_open)
                .into(),
            self.wanted(),
        )
    }

    fn on_frame(&mut self, packet: &Packet<'_>) -> Result<Option<Event<Violation>>, Violation> {
        match packet {
            Packet::Publish(publish) => return self.on_publish(publish.delivery),
            Packet::Ack(ack) if ack.kind == AckKind::Pubrel => {
                if let Completion::Immediate(pubcomp) = self.machine.on_pubrel(ack.packet_id)? {
                    // No limit that we announced was above this queue's capacity, so a peer that
                    // kept to them cannot fill it. Any other repeats its PUBREL on reconnecting.
                    let _ = self.pubcomps.push(ack.packet_id.to_wire().into(), pubcomp);
                }
            }
            _ => self.shake_hands(packet),
        }
        Ok(None)
    }

    fn set_ceiling(&mut self, ceiling: core::num::NonZeroU32) -> bool {
        let ceiling = Inbox::<PacketId, S>::fit(Window::Bounded(ceiling));
        self.ceiling = mapping::to_receive_maximum(ceiling).value().ok();
        true
    }

    fn withheld(&self) -> usize {
        self.inbox.withheld()
    }

    fn release_withheld(&mut self) {
        self.inbox.release_withheld();
    }

    fn owes_acknowledgement(&self) -> bool {
        self.withheld() > 0 && self.frame_due().is_some()
    }

    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        let code = match outcome {
            Outcome::Accepted => ReasonCode::SUCCESS,
            Outcome::Rejected => ReasonCode::UNSPECIFIED_ERROR,
            Outcome::Released => return Err(SettleError::CannotRelease),
        };
        let ticket = self
            .machine
            .ticket(self.inbox.settle(id, outcome)?)
            .ok_or(SettleError::NotOpen)?;
        self.machine
            .acknowledge(ticket, code)
            .map_err(|_| SettleError::NotOpen)
    }
}
