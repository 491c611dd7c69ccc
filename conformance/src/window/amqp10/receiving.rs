//! The end that grants credit, on any number of links.

use core::num::NonZeroU32;
use core::ops::Range;

use amqp10_flow::{
    self as amqp, Ended, Frame, LinkCredit, Performative, Policy, ReceiverSettleMode, Role, Serial,
    Threshold, Ticket, Verdict, Violation, ViolationKind,
};

use super::session::{Session, link_of};
use crate::mapping;
use crate::storage::Storage;
use crate::window::group::{Arrival, Group, Receivers};
use crate::window::numbering::Numbering;
use crate::window::row::{List, Plain};
use crate::window::traits::{
    Delivery, DeliveryId, Event, LegState, Means, NotDue, Outcome, SettleError,
};
use crate::window::width::{Window, fit};
use crate::window::withholding::size;

/// `N` links on which we receive, as a [`Group`] for [`Sources`](crate::window::Sources).
///
/// They share one session on a connection that you have opened, and its frames are that connection's.
/// Each link's handle is its leg's number. Give each `attach` its name and its source before you
/// report it as sent. A link gets no credit until it is accepted, so one that is refused leaves the
/// others running. `S` is shared equally among the links.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReceivingLinks<S: Storage, const N: usize> {
    /// A delivery's value says whether the caller has settled it.
    pub(super) session: Session<S::Amqp10, bool, N>,
    links: [Link; N],
    /// We have attached in settle mode `second`, where the sender's disposition ends a delivery.
    settles_second: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Link {
    window: Window,
    ids: Numbering<0xFFFF_FFFF>,
    withheld: usize,
    /// The delivery whose last frame is still to come.
    partial: Option<Partial>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Partial {
    /// The overrun that one of its frames was, if any.
    overrun: Option<Violation>,
    /// One of its frames was answered with an error.
    is_refused: bool,
    is_presettled: bool,
}

impl Link {
    const NEW: Self = Self {
        window: Window::Stopped,
        ids: Numbering::NEW,
        withheld: 0,
        partial: None,
    };

    fn ended(&mut self, ended: Ended<bool>) {
        if let Ended::Delivery { value: true, .. } = ended {
            self.withheld = self.withheld.saturating_sub(1);
        }
    }

    /// A pre-settled delivery frees its credit at its first frame, before the caller has heard of
    /// it and could narrow the window. So it takes a place out of the window until its last.
    fn effective_window(&self) -> Window {
        match self.window {
            Window::Bounded(window)
                if self.partial.is_some_and(|partial| partial.is_presettled) =>
            {
                Window::room_for(window.get().saturating_sub(1))
            }
            window => window,
        }
    }

    fn on_transfer(
        &mut self,
        verdict: &Verdict,
        ticket: Ticket,
    ) -> Result<Option<Event<Violation>>, Violation> {
        use ViolationKind::{CreditOverrun, WindowOverrun};
        let is_overrun =
            |fault: &Violation| matches!(fault.kind(), CreditOverrun { .. } | WindowOverrun { .. });
        let faults = || {
            verdict
                .violations()
                .filter(|violation| !violation.is_harmless())
        };
        let has_error = !faults().all(|fault| is_overrun(&fault));
        let earlier = self.partial.take().unwrap_or_default();
        let partial = Partial {
            overrun: earlier.overrun.or(faults().next()),
            is_refused: earlier.is_refused || has_error,
            is_presettled: ticket.is_settled(),
        };
        match verdict.event {
            amqp::Event::Began(_) | amqp::Event::Continued(_) => self.partial = Some(partial),
            _ if partial.is_refused => {}
            amqp::Event::Aborted(_) => return partial.overrun.map_or(Ok(None), Err),
            _ if partial.is_presettled => {
                return Ok(Some(Event::new(Delivery::Presettled, partial.overrun)));
            }
            _ => {
                let id = self.ids.id(ticket.id().get().into());
                return Ok(Some(Event::new(Delivery::Unsettled(id), partial.overrun)));
            }
        }
        faults().next().filter(|_| has_error).map_or(Ok(None), Err)
    }
}

impl<S: Storage, const N: usize> ReceivingLinks<S, N> {
    /// Links with no session yet.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            session: Session::new(Role::Receiver, Serial::new(0)),
            links: [Link::NEW; N],
            settles_second: false,
        }
    }

    /// Asks for what the sender has: for one message under [`Window::OnDemand`], and otherwise by
    /// a drain. False if there is no room to ask for any.
    pub(super) fn drain(&mut self, leg: usize) -> Option<bool> {
        let (link, machine) = (self.session.legs.link(leg)?, &mut self.session.machine);
        if self.links.get(leg)?.window == Window::OnDemand {
            let has_storage = size(machine.outstanding()) < S::CAPACITY;
            return Some(has_storage && machine.set_window(link, LinkCredit::from_wire(1)).is_ok());
        }
        let ledger = machine.receiver(link)?;
        let has_credit =
            ledger.delivery_count().is_some() && ledger.window().to_wire() > ledger.outstanding();
        Some(has_credit && machine.drain(link).is_ok())
    }

    /// Changes a leg, and tells the machine if that has moved its window.
    fn change<T>(&mut self, leg: usize, change: impl FnOnce(&mut Link) -> T) -> Option<T> {
        let link = self.links.get_mut(leg)?;
        let (before, result) = (link.effective_window(), change(link));
        if link.effective_window() != before {
            self.apply_window(leg);
        }
        Some(result)
    }

    fn apply_window(&mut self, leg: usize) -> Option<()> {
        let (link, window) = (
            self.session.legs.link(leg)?,
            self.links.get(leg)?.effective_window(),
        );
        let policy = match window {
            Window::OnDemand => Policy::OnDemand,
            _ => Policy::OnSettlement,
        };
        let credit = mapping::to_link_credit(window)
            .value()
            .unwrap_or(LinkCredit::STOP);
        self.session.machine.set_policy(link, policy, credit).ok()
    }
}

impl<S: Storage, const N: usize> Default for ReceivingLinks<S, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage, const N: usize> Group for ReceivingLinks<S, N> {
    type Frame<'a> = Frame<'a>;
    type Violation = Violation;
    type Row<T: Plain> = List<[T; N]>;

    fn row<T: Plain>(&self, value: T) -> Self::Row<T> {
        List::filled(value)
    }

    fn size(&self) -> usize {
        N
    }

    fn span(&self, _: usize) -> Range<usize> {
        0..N
    }

    fn state_of(&self, leg: usize) -> LegState {
        self.session.legs.state(leg)
    }

    fn due_on(&self, _: usize) -> Option<Frame<'static>> {
        self.session.frame_due()
    }

    fn sent_on(&mut self, frame: &Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue> {
        let legs = self.session.legs;
        let event = self.session.sent(frame, |ended| {
            let leg = link_of(ended).and_then(|link| legs.leg(link));
            if let Some(link) = leg.and_then(|leg| self.links.get_mut(leg)) {
                link.ended(ended);
            }
        })?;
        if let (
            Frame::Performative {
                performative: Performative::Attach(attach),
                ..
            },
            Some(link),
        ) = (frame, event.link())
        {
            self.settles_second |= attach.rcv_settle_mode == ReceiverSettleMode::Second;
            let _ = self
                .session
                .machine
                .set_threshold(link, Threshold::percent(100));
            self.session
                .legs
                .leg(link)
                .and_then(|leg| self.apply_window(leg));
        }
        Ok(None)
    }

    fn disconnect(&mut self, _: usize) {
        self.session.disconnected();
        self.settles_second = false;
        for link in &mut self.links {
            (link.ids, link.withheld, link.partial) = (link.ids.reconnected(), 0, None);
        }
    }
}

impl<S: Storage, const N: usize> Receivers for ReceivingLinks<S, N> {
    fn receive(&mut self, frame: &Frame<'_>) -> Arrival<Violation> {
        // The caller still holds a delivery that its sender has settled, so it keeps its place.
        if matches!(
            frame,
            Frame::Performative {
                performative: Performative::Disposition(_),
                ..
            }
        ) && !self.settles_second
        {
            return Ok(None);
        }
        let verdict = self.session.on_frame(frame, |leg, ended| {
            if let Some(link) = self.links.get_mut(leg) {
                link.ended(ended);
            }
        });
        let leg = verdict
            .event
            .link()
            .map_or(Some(0), |link| self.session.legs.leg(link));
        let Some(leg) = leg else {
            return verdict.strict().map(|_| None);
        };
        let event = match verdict.event.ticket() {
            Some(ticket) => self
                .change(leg, |link| link.on_transfer(&verdict, ticket))
                .unwrap_or(Ok(None))?,
            None => match verdict.strict()? {
                amqp::Event::Drained(_) => Some(Event::Dry),
                amqp::Event::Refused(_) | amqp::Event::Closed(_) => {
                    Some(Event::Ended(self.state_of(leg)))
                }
                _ => None,
            },
        };
        Ok(event.map(|event| (leg, event)))
    }

    fn set_window_of(&mut self, leg: usize, window: Window) -> Means {
        let changed = self.change(leg, |link| link.window = fit::<S>(window, N));
        changed.map_or(Means::NotPossible, |()| Means::Flow)
    }

    fn set_ceiling_of(&mut self, _: usize, _: NonZeroU32) -> bool {
        S::CAPACITY >= N
    }

    fn settle_on(
        &mut self,
        leg: usize,
        id: DeliveryId,
        outcome: Outcome,
    ) -> Result<(), SettleError> {
        let outcome = match outcome {
            Outcome::Accepted => amqp::Outcome::Accepted,
            Outcome::Rejected => amqp::Outcome::Rejected,
            Outcome::Released => amqp::Outcome::Released,
        };
        let mut settle = || {
            let (link, machine) = (self.links.get_mut(leg)?, &mut self.session.machine);
            let serial = Serial::new(link.ids.number(id)?.try_into().ok()?);
            let ticket = machine.ticket(self.session.legs.link(leg)?, serial)?;
            machine.settle(ticket, outcome).ok()?;
            link.withheld = link.withheld.saturating_add(1);
            machine.set_value(ticket, true).ok()
        };
        settle().ok_or(SettleError::NotOpen)
    }

    fn withheld_on(&self, leg: usize) -> usize {
        self.links.get(leg).map_or(0, |link| link.withheld)
    }

    /// Credit does all the narrowing, so every disposition is due at once.
    fn release_on(&mut self, _: usize) {}
}
