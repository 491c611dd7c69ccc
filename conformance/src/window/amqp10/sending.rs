//! The end that spends credit, on any number of links.

use core::ops::Range;

use amqp10_flow::{
    self as amqp, Disposition, Ended, Event, Fate, Frame, Performative, Role, Serial, Subject,
    Transfer, Violation,
};

use super::session::Session;
use crate::storage::Storage;
use crate::window::group::{Group, Senders};
use crate::window::row::{List, Plain};
use crate::window::traits::{Delivery, DeliveryId, LegState, NotDue, Outcome};
use crate::window::width::Window;

/// `N` links on which we send, as a [`Group`] for [`Destinations`](crate::window::Destinations).
///
/// They share one session on a connection that you have opened, and its frames are that connection's.
/// Each link's handle is its leg's number. Give each `attach` its name and its target before you
/// report it as sent. Deliveries are sent as by a [`Sender`](super::Sender). `S` holds those of all
/// the links, so give it `N` times the relay's bound, or a slow link can fill it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SendingLinks<S: Storage, const N: usize> {
    session: Session<S::Amqp10, (), N>,
    links: [Link; N],
    /// The last range that a receiver which settles second has asked us to settle (section 2.8.3).
    told: Option<(Serial, Serial)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Link {
    /// The drain that the receiver last asked for is being answered.
    is_dry: bool,
    /// An unsettled delivery's last frame is still to come.
    is_midway: bool,
}

impl<S: Storage, const N: usize> SendingLinks<S, N> {
    const IDLE: [Link; N] = [Link {
        is_dry: false,
        is_midway: false,
    }; N];

    /// Links with no session yet, whose counters start at 0.
    #[must_use]
    pub const fn new() -> Self {
        Self::starting_at(Serial::new(0))
    }

    pub(super) const fn starting_at(start: Serial) -> Self {
        Self {
            session: Session::new(Role::Sender, start),
            links: Self::IDLE,
            told: None,
        }
    }

    fn ledger(&self, leg: usize) -> Option<&amqp::Sender> {
        self.session.machine.sender(self.session.legs.link(leg)?)
    }

    fn is_dry(&self, leg: usize) -> bool {
        self.links.get(leg).is_some_and(|link| link.is_dry)
            && self.ledger(leg).is_some_and(amqp::Sender::is_draining)
    }

    /// The machine settles one delivery at a time. A range is answered in one frame instead.
    fn widen(&self, disposition: &mut Disposition<'_>) {
        let mut links = (0..N).filter_map(|leg| self.session.legs.link(leg));
        disposition.last = self
            .told
            .filter(|(first, _)| *first == disposition.first)
            .map(|(_, last)| last)
            .filter(|last| links.any(|link| self.session.machine.ticket(link, *last).is_some()));
    }

    /// Whether a transfer would end a delivery with nobody told.
    fn cuts_short(&self, channel: u16, transfer: &Transfer<'_>) -> bool {
        let is_midway = || {
            let link = self.session.machine.link(channel, transfer.handle)?;
            Some(self.links.get(self.session.legs.leg(link)?)?.is_midway)
        };
        transfer.aborted || (transfer.settled == Some(true) && is_midway() == Some(true))
    }
}

impl<S: Storage, const N: usize> Default for SendingLinks<S, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage, const N: usize> Group for SendingLinks<S, N> {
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
        let mut frame = self.session.frame_due()?;
        if let Frame::Performative {
            performative: Performative::Disposition(disposition),
            ..
        } = &mut frame
        {
            self.widen(disposition);
        }
        Some(frame)
    }

    fn sent_on(&mut self, frame: &Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue> {
        let mut is_first = false;
        if let Frame::Performative {
            channel,
            performative,
        } = frame
        {
            match performative {
                Performative::Transfer(transfer) if self.cuts_short(*channel, transfer) => {
                    return Err(NotDue);
                }
                Performative::Transfer(transfer) => {
                    let link = self.session.machine.link(*channel, transfer.handle);
                    let ledger = link.and_then(|link| self.session.machine.sender(link));
                    is_first = !ledger.is_some_and(amqp::Sender::is_mid_delivery);
                }
                // Any other disposition would end a delivery with nobody told.
                Performative::Disposition(_) if self.due_on(0) != Some(*frame) => {
                    return Err(NotDue);
                }
                _ => {}
            }
        }
        let event = self.session.sent(frame, |_| {})?;
        let Some((ticket, leg)) = event
            .ticket()
            .and_then(|ticket| Some((ticket, self.session.legs.leg(ticket.link())?)))
        else {
            return Ok(None);
        };
        if let Some(link) = self.links.get_mut(leg) {
            link.is_midway = !ticket.is_settled() && !matches!(event, Event::Completed(_));
        }
        let delivery = match ticket.is_settled() {
            true => Delivery::Presettled,
            false => Delivery::Unsettled(DeliveryId(ticket.id().get().into())),
        };
        Ok(is_first.then_some((leg, delivery)))
    }

    fn disconnect(&mut self, _: usize) {
        self.session.disconnected();
        (self.links, self.told) = (Self::IDLE, None);
    }
}

impl<S: Storage, const N: usize> Senders for SendingLinks<S, N> {
    fn answer(
        &mut self,
        frame: &Frame<'_>,
        mut ended: impl FnMut(usize, DeliveryId, Option<Outcome>),
    ) -> Result<(), Violation> {
        if let Frame::Performative {
            performative: Performative::Disposition(range),
            ..
        } = frame
        {
            self.told = range
                .last
                .filter(|_| !range.settled && range.outcome().is_some())
                .map(|last| (range.first, last));
        }
        let verdict = self.session.on_frame(frame, |leg, end| {
            if let Ended::Delivery { ticket, fate, .. } = end {
                let outcome = match fate.outcome() {
                    Some(amqp::Outcome::Accepted) => Outcome::Accepted,
                    Some(amqp::Outcome::Rejected) => Outcome::Rejected,
                    _ => Outcome::Released,
                };
                ended(
                    leg,
                    DeliveryId(ticket.id().get().into()),
                    (fate != Fate::Lost).then_some(outcome),
                );
            }
        });
        if let Event::Window(Subject::Link(link)) | Event::DrainRequested(link) = verdict.event {
            if let Some(link) = self
                .session
                .legs
                .leg(link)
                .and_then(|leg| self.links.get_mut(leg))
            {
                link.is_dry = false;
            }
        }
        verdict.strict().map(drop)
    }

    fn allowance_of(&self, leg: usize) -> Window {
        let link = self.session.legs.link(leg).filter(|_| !self.is_dry(leg));
        Window::room_for(link.map_or(0, |link| self.session.machine.allowance(link)))
    }

    fn delivery_on(&self, leg: usize, _: Option<DeliveryId>) -> Option<Frame<'static>> {
        let (link, machine) = (self.session.legs.link(leg)?, &self.session.machine);
        if self.is_dry(leg)
            || self.ledger(leg)?.is_mid_delivery()
            || machine.can_send(link).is_err()
        {
            return None;
        }
        let (channel, transfer) = machine.transfer(link, &[]).ok()?;
        let settled = transfer.settled.filter(|is_settled| *is_settled);
        Some(Frame::new(
            channel,
            Transfer {
                settled,
                ..transfer
            },
        ))
    }

    /// False while the session window is shut, so that it is not taken for an empty queue.
    fn drains_on(&self, leg: usize) -> bool {
        self.ledger(leg).is_some_and(amqp::Sender::is_draining)
            && self.allowance_of(leg) != Window::Stopped
    }

    fn finish_drain_on(&mut self, leg: usize) {
        let is_draining = self.ledger(leg).is_some_and(amqp::Sender::is_draining);
        if let Some((id, link)) = self.session.legs.link(leg).zip(self.links.get_mut(leg)) {
            link.is_dry = is_draining && self.session.machine.finish_drain(id).is_ok();
        }
    }
}
