//! The end that grants credit.

use amqp10_flow::wire::Performative;
use amqp10_flow::{
    self as amqp, Attach, Disposition, LinkCredit, Policy, Role, Serial, Threshold, Transfer,
    Violation, ViolationKind,
};

use super::{End, HANDLE};
use crate::window::inbox::Inbox;
use crate::window::{
    self, Delivery, DeliveryId, Endpoint, Event, Means, NotDue, Outcome, SettleError, Window,
};
use crate::{Storage, mapping};

/// Keeps credit plus unsettled deliveries at the window, granting again as soon as there is room.
///
/// Under [`Window::OnDemand`], each [`drain`](window::Receiver::drain) asks for one message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    end: End<amqp::Receiver, S::Amqp10>,
    inbox: Inbox<Serial, S>,
    window: Window,
    /// The delivery whose last frame is still to come.
    partial: Option<Partial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Partial {
    /// With the overrun that one of its frames was, if any.
    Wanted(Option<Violation>),
    /// One of its frames was answered with an error.
    Refused,
}

impl<S: Storage> Receiver<S> {
    /// An end with no session yet. Its window is stopped.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            end: Self::end(),
            inbox: Inbox::NEW,
            window: Window::Stopped,
            partial: None,
        }
    }

    const fn end() -> End<amqp::Receiver, S::Amqp10> {
        let mut link = amqp::Receiver::new(Policy::OnSettlement, LinkCredit::STOP);
        link.set_threshold(Threshold::percent(100));
        End::new(Serial::new(0), link)
    }

    fn link(&self) -> &amqp::Receiver {
        self.end.machine.link()
    }

    fn apply_window(&mut self) {
        let policy = if self.window == Window::OnDemand {
            Policy::OnDemand
        } else {
            Policy::OnSettlement
        };
        let credit = mapping::to_link_credit(self.window)
            .value()
            .unwrap_or(LinkCredit::STOP);
        self.end.machine.link_mut().set_policy(policy, credit);
    }

    fn disposition_due(&self) -> Option<Performative<'static>> {
        let (id, outcome) = self.inbox.oldest_settled()?;
        let outcome = match outcome {
            Outcome::Accepted => amqp::Outcome::Accepted,
            Outcome::Rejected => amqp::Outcome::Rejected,
            Outcome::Released => amqp::Outcome::Released,
        };
        Some(Performative::Disposition(Disposition::settle(
            Role::Receiver,
            id,
            outcome,
        )))
    }

    fn on_transfer(
        &mut self,
        transfer: &Transfer<'_>,
    ) -> Result<Option<Event<Violation>>, Violation> {
        let before = self.end.machine.outstanding();
        let (part, violation) = match self.end.machine.on_transfer(transfer) {
            Ok(Some(part)) => (part, None),
            Ok(None) => return Ok(None),
            Err(violation) => (violation.part().ok_or(violation)?, Some(violation)),
        };
        let is_untracked =
            part.is_first() && !part.is_settled() && self.end.machine.outstanding() == before;
        let error = violation.filter(|violation| {
            use ViolationKind::{CreditOverrun, WindowOverrun};
            is_untracked
                || !matches!(
                    violation.kind(),
                    CreditOverrun { .. } | WindowOverrun { .. }
                )
        });
        let partial = match self.partial.filter(|_| !part.is_first()) {
            _ if error.is_some() => Partial::Refused,
            Some(Partial::Wanted(overrun)) => Partial::Wanted(overrun.or(violation)),
            Some(Partial::Refused) => Partial::Refused,
            None => Partial::Wanted(violation),
        };
        self.partial = (!part.is_last()).then_some(partial);
        match partial {
            Partial::Wanted(overrun) if part.is_aborted() => overrun.map_or(Ok(None), Err),
            Partial::Wanted(overrun) if part.is_last() => {
                let id = part.delivery().id();
                let delivery = if part.is_settled() {
                    Delivery::Presettled
                } else {
                    self.inbox.add(id)
                };
                Ok(Some(Event::new(delivery, overrun)))
            }
            _ => error.map_or(Ok(None), Err),
        }
    }
}

impl<S: Storage> Default for Receiver<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> Endpoint for Receiver<S> {
    type Frame<'a> = Performative<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Performative<'static>> {
        // A pre-settled delivery frees its credit at its first frame, before the caller has heard
        // of it and could narrow the window. So no grant goes out in mid-delivery.
        let handshake = self.end.handshake_due(Attach::receiver("", HANDLE));
        handshake
            .or_else(|| self.disposition_due())
            .or_else(|| self.end.flow_due(self.partial.is_some()))
    }

    fn sent(&mut self, frame: &Performative<'_>) -> Result<Option<Delivery>, NotDue> {
        let released = |delivery: amqp::Delivery| self.inbox.remove(delivery.id());
        self.end
            .sent(frame, released)
            .map(|()| None)
            .map_err(|_| NotDue)
    }

    fn disconnected(&mut self) {
        self.end = Self::end();
        self.inbox.clear();
        self.partial = None;
        self.apply_window();
    }
}

impl<S: Storage> window::Receiver for Receiver<S> {
    const GRANTS_CREDIT: bool = true;

    fn set_window(&mut self, window: Window) -> Means {
        let window = Inbox::<Serial, S>::fit(window);
        if window != self.window {
            self.window = window;
            self.apply_window();
        }
        Means::Flow
    }

    /// A sender's disposition is ignored: the delivery keeps its place until it is settled here.
    fn on_frame(
        &mut self,
        frame: &Performative<'_>,
    ) -> Result<Option<Event<Violation>>, Violation> {
        if let Performative::Transfer(transfer) = frame {
            return self.on_transfer(transfer);
        }
        let (count, was_draining) = (self.link().delivery_count(), self.link().is_draining());
        self.end
            .on_frame(frame, |delivery| self.inbox.remove(delivery.id()))?;
        let gave_up_credit =
            matches!(frame, Performative::Flow(_)) && self.link().delivery_count() != count;
        Ok((was_draining && gave_up_credit && !self.link().is_draining()).then_some(Event::Dry))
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
        self.inbox.settle(id, outcome).map(drop)
    }

    fn drain(&mut self) -> bool {
        let has_storage = !self.end.machine.unsettled().is_full();
        let link = self.end.machine.link_mut();
        if self.window == Window::OnDemand {
            if has_storage {
                link.set_window(LinkCredit::from_wire(1));
            }
            return has_storage;
        }
        let has_credit =
            link.delivery_count().is_some() && link.window().to_wire() > link.outstanding();
        if has_credit {
            link.drain();
        }
        has_credit
    }

    fn is_draining(&self) -> bool {
        self.link().is_draining()
    }

    fn abandon_drain(&mut self) {
        self.end.machine.link_mut().abandon_drain();
    }
}
