//! Several senders as one.

use super::group::Senders;
use super::outbox::{Outbox, Stage};
use super::row::Row;
use super::traits::{Delivery, DeliveryId, Endpoint, Laggard, LegState, NotDue, Outcome, Sender};
use super::width::Window;
use crate::storage::Storage;
use crate::table::Table;

/// How the outcomes of a message's copies make one outcome, once every copy has settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Quorum {
    /// Released if any copy was released, else rejected if any was rejected, else accepted. A
    /// released message comes again to every destination, even one that accepted it.
    All,
    /// Accepted if any copy was accepted, else released if any was released, else rejected.
    Any,
}

impl Quorum {
    fn join(self, one: Outcome, other: Outcome) -> Outcome {
        use Outcome::{Accepted, Rejected, Released};
        let [first, second, last] = match self {
            Self::All => [Released, Rejected, Accepted],
            Self::Any => [Accepted, Released, Rejected],
        };
        let prevails = |outcome: &Outcome| [one, other].contains(outcome);
        [first, second].into_iter().find(prevails).unwrap_or(last)
    }
}

/// One sender made of a [`Group`](super::Group) of them, each of which gets a copy of every message.
///
/// A delivery starts with its first copy, and [`copy_due`](Sender::copy_due) gives the others. Each
/// destination takes its copies in order and at its own pace, so a quick one runs ahead of a slow
/// one by as many messages as `S` and the caller can hold. A destination that is lost gets its
/// unsettled copies again when it is back, and the others get no repeats.
///
/// A frame's cost grows with the number of legs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destinations<G: Senders, S: Storage> {
    group: G,
    destinations: G::Row<Destination<S>>,
    tallies: Tallies<S>,
    next_id: u64,
    /// The delivery that the last frame sent has ended, until the caller has heard.
    settled: Option<(DeliveryId, Outcome)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Destination<S: Storage> {
    /// Each is named by its delivery's id.
    copies: Outbox<(), S>,
    is_suspended: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Tallies<S: Storage> {
    quorum: Quorum,
    /// For each delivery: how many copies are unsettled, and the outcome of the others.
    open: Table<(usize, Option<Outcome>), S>,
}

impl<S: Storage> Tallies<S> {
    /// Counts one copy's outcome, and gives the delivery's if that was the last.
    fn settle(&mut self, id: u64, outcome: Outcome) -> Option<(DeliveryId, Outcome)> {
        let slot = self.open.find(id, |_| true)?;
        let (left, so_far) = self.open.get_mut(slot)?;
        let outcome = self.quorum.join(so_far.unwrap_or(outcome), outcome);
        (*left, *so_far) = (left.saturating_sub(1), Some(outcome));
        if *left > 0 {
            return None;
        }
        self.open.remove(slot).map(|_| (DeliveryId(id), outcome))
    }
}

impl<G: Senders, S: Storage> Destinations<G, S> {
    /// Joins senders that have not started their handshakes.
    pub fn new(group: G, quorum: Quorum) -> Self {
        Self {
            destinations: group.row(Destination {
                copies: Outbox::NEW,
                is_suspended: false,
            }),
            group,
            tallies: Tallies {
                quorum,
                open: Table::NEW,
            },
            next_id: 0,
            settled: None,
        }
    }

    /// The senders.
    pub fn group(&self) -> &G {
        &self.group
    }

    /// Says whether this leg's connection can be written to. While it cannot, its frames are not
    /// due, so they do not stand in front of the other connections' frames.
    pub fn set_writable(&mut self, leg: usize, is_writable: bool) {
        for leg in self.group.span(leg) {
            if let Some(destination) = self.destinations.at_mut(leg) {
                destination.is_suspended = !is_writable;
            }
        }
    }

    /// This leg's connection is gone. Its handshake falls due once it is
    /// [writable](Self::set_writable) again, and then the copies that it had not settled.
    pub fn leg_disconnected(&mut self, leg: usize) {
        if leg >= self.legs() {
            return;
        }
        self.group.disconnect(leg);
        for leg in self.group.span(leg) {
            if let Some(destination) = self.destinations.at_mut(leg) {
                destination.copies.recall();
                destination.is_suspended = true;
            }
        }
    }

    fn writable(&self) -> impl Iterator<Item = (usize, &Outbox<(), S>)> {
        let destinations = self.destinations.each();
        destinations.filter_map(|(leg, to)| (!to.is_suspended).then_some((leg, &to.copies)))
    }

    /// The legs that have been sent every copy, and so can start a new delivery.
    fn caught_up(&self) -> impl Iterator<Item = usize> {
        let legs = self.writable();
        legs.filter_map(|(leg, copies)| copies.next_waiting().is_none().then_some(leg))
    }

    /// Queues a copy of a new delivery for every leg. Where storage runs out it ends as released.
    fn start(&mut self) -> DeliveryId {
        let id = self.next_id;
        self.next_id = id.wrapping_add(1);
        if self.tallies.open.push(id, (self.legs(), None)).is_none() {
            self.settled = Some((DeliveryId(id), Outcome::Released));
            return DeliveryId(id);
        }
        self.destinations.change_each(|_, destination| {
            if !destination.copies.add(id, ()) {
                self.settled = self.tallies.settle(id, Outcome::Released);
            }
        });
        DeliveryId(id)
    }
}

impl<G: Senders, S: Storage> Endpoint for Destinations<G, S> {
    type Frame<'a> = G::Frame<'a>;
    type Violation = G::Violation;

    fn frame_due(&self) -> Option<G::Frame<'static>> {
        self.writable().find_map(|(leg, _)| self.group.due_on(leg))
    }

    fn sent(&mut self, frame: &G::Frame<'_>) -> Result<Option<Delivery>, NotDue> {
        if self.settled.is_some() {
            return Err(NotDue);
        }
        let Some((leg, copy)) = self.group.sent_on(frame)? else {
            return Ok(None);
        };
        let destination = self.destinations.at(leg);
        let is_first = destination.is_some_and(|to| to.copies.next_waiting().is_none());
        let started = is_first.then(|| Delivery::Unsettled(self.start()));
        if let Some(Destination { copies, .. }) = self.destinations.at_mut(leg) {
            if let Delivery::Unsettled(id) = copy {
                copies.sent(id);
            } else if let Some(copy) = copies.take_next_waiting() {
                self.settled = self.tallies.settle(copy.name, Outcome::Accepted);
            }
        }
        Ok(started)
    }

    /// Every connection is gone, and every handshake is due again.
    fn disconnected(&mut self) {
        self.retain(|_| false);
        self.settled = None;
        self.destinations.change_each(|leg, destination| {
            self.group.disconnect(leg);
            destination.is_suspended = false;
        });
    }

    fn legs(&self) -> usize {
        self.group.size()
    }

    fn leg_state(&self, leg: usize) -> LegState {
        match self.group.state_of(leg) {
            state if state.has_ended() => state,
            _ if self.destinations.at(leg).is_some_and(|to| to.is_suspended) => LegState::Suspended,
            state => state,
        }
    }
}

impl<G: Senders, S: Storage> Sender for Destinations<G, S> {
    /// That of the destination with the most room beyond the copies that wait for it.
    fn allowance(&self) -> Window {
        let room = self.writable().map(|(leg, copies)| {
            let waiting = u32::try_from(copies.count(Stage::Waiting)).unwrap_or(u32::MAX);
            let ahead = self.group.allowance_of(leg).ahead();
            ahead.map_or(Window::Unlimited, |ahead| {
                Window::room_for(ahead.saturating_sub(waiting))
            })
        });
        room.max().unwrap_or(Window::Stopped)
    }

    fn delivery_due(&self, _: Option<DeliveryId>) -> Option<G::Frame<'static>> {
        if self.tallies.open.count() >= S::CAPACITY {
            return None;
        }
        self.caught_up()
            .find_map(|leg| self.group.delivery_on(leg, None))
    }

    fn on_frame(
        &mut self,
        frame: &G::Frame<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), G::Violation> {
        self.group.answer(frame, |leg, id, outcome| {
            // A copy that went down with its link stays in flight, to go again after the reconnect.
            let ended = outcome.and_then(|outcome| {
                let copy = self.destinations.at_mut(leg)?.copies.take_in_flight(id)?;
                self.tallies.settle(copy.name, outcome)
            });
            if let Some((id, outcome)) = ended {
                settled(id, outcome);
            }
        })
    }

    fn is_draining(&self) -> bool {
        self.caught_up().any(|leg| self.group.drains_on(leg))
    }

    fn finish_drain(&mut self) {
        for (leg, destination) in self.destinations.each() {
            if destination.copies.next_waiting().is_none() && self.group.drains_on(leg) {
                self.group.finish_drain_on(leg);
            }
        }
    }

    fn copy_due(&self) -> Option<(G::Frame<'static>, DeliveryId)> {
        self.writable().find_map(|(leg, copies)| {
            let copy = copies.next_waiting()?;
            Some((self.group.delivery_on(leg, copy.id)?, DeliveryId(copy.name)))
        })
    }

    fn poll_settled(&mut self) -> Option<(DeliveryId, Outcome)> {
        self.settled.take()
    }

    fn retain(&mut self, kept: impl Fn(DeliveryId) -> bool) {
        self.tallies.open.retain(|id, _| kept(DeliveryId(id)));
        self.destinations.change_each(|_, destination| {
            destination
                .copies
                .retain(|copy| kept(DeliveryId(copy.name)));
        });
    }

    fn laggard(&self) -> Option<Laggard> {
        let (leg, slowest) = self
            .destinations
            .each()
            .max_by_key(|(_, to)| to.copies.total())?;
        let waiting = slowest.copies.count(Stage::Waiting);
        (slowest.copies.total() > 0).then_some(Laggard { leg, waiting })
    }
}
