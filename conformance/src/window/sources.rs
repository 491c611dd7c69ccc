//! Several receivers as one.

use core::num::NonZeroU32;
use core::ops::Range;

use super::group::Receivers;
use super::row::Row;
use super::traits::{
    Delivery, DeliveryId, Endpoint, Event, LegState, Means, NotDue, Outcome, Receiver, SettleError,
};
use super::width::Window;

/// One receiver made of a [`Group`](super::Group) of them, which share its window equally.
///
/// A share is never lent. MQTT and RabbitMQ fix a window at the handshake, and credit that is
/// taken back may already be spent, so a loan could not be recalled within the bound. A source
/// that stalls, floods or is lost therefore touches no share but its own.
///
/// An open window leaves each source at least one place, however narrow it is set. A drain is not
/// passed on, since one silent source would leave it unanswered. A frame's cost grows with the
/// number of legs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sources<G: Receivers> {
    group: G,
    sources: G::Row<Source>,
    window: Window,
    presettled_ever: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Source {
    /// Pre-settled messages give their credit back as they arrive. So they are given an id here,
    /// and count against their source's share until that is settled.
    presettled: u32,
    is_suspended: bool,
}

/// What a delivery's id stands for.
struct Origin {
    leg: usize,
    is_presettled: bool,
    id: DeliveryId,
}

impl<G: Receivers> Sources<G> {
    /// Joins receivers that have not started their handshakes. The window is stopped.
    pub fn new(group: G) -> Self {
        Self {
            sources: group.row(Source::default()),
            group,
            window: Window::Stopped,
            presettled_ever: 0,
        }
    }

    /// The receivers.
    pub fn group(&self) -> &G {
        &self.group
    }

    /// The leg that brought a delivery.
    pub fn leg_of(&self, id: DeliveryId) -> Option<usize> {
        self.origin(id).map(|origin| origin.leg)
    }

    /// Says whether this leg's connection can be written to. While it cannot, its frames are not
    /// due, so they do not stand in front of the other connections' frames.
    pub fn set_writable(&mut self, leg: usize, is_writable: bool) {
        for leg in self.group.span(leg) {
            if let Some(source) = self.sources.at_mut(leg) {
                source.is_suspended = !is_writable;
            }
        }
    }

    /// This leg's connection is gone, with the legs that are returned. Its handshake falls due
    /// once it is [writable](Self::set_writable) again.
    pub fn leg_disconnected(&mut self, leg: usize) -> Range<usize> {
        if leg >= self.legs() {
            return 0..0;
        }
        self.group.disconnect(leg);
        self.set_writable(leg, false);
        self.group.span(leg)
    }

    fn writable(&self) -> impl Iterator<Item = usize> {
        let sources = self.sources.each();
        sources.filter_map(|(leg, source)| (!source.is_suspended).then_some(leg))
    }

    /// The first legs get the places that do not divide evenly. No share grows as `total` shrinks.
    fn share(&self, leg: usize, total: NonZeroU32) -> Option<NonZeroU32> {
        let (leg, legs) = (u32::try_from(leg).ok()?, u32::try_from(self.legs()).ok()?);
        NonZeroU32::new(total.get().checked_sub(leg)?.div_ceil(legs.max(1)))
    }

    fn apply_window(&mut self, leg: usize) -> Means {
        let window = match self.window {
            Window::Bounded(total) => {
                let share = self.share(leg, total).map_or(1, NonZeroU32::get);
                let taken = self.sources.at(leg).map_or(0, |source| source.presettled);
                Window::room_for(share.saturating_sub(taken))
            }
            window => window,
        };
        self.group.set_window_of(leg, window)
    }

    /// The low bits of an id that hold its leg. The bit above them marks it as pre-settled.
    fn leg_bits(&self) -> u32 {
        usize::BITS.saturating_sub(self.legs().leading_zeros())
    }

    fn name(&self, origin: Origin) -> DeliveryId {
        let marked = origin.id.0 << 1 | u64::from(origin.is_presettled);
        let leg = u64::try_from(origin.leg).unwrap_or(0);
        DeliveryId(marked.wrapping_shl(self.leg_bits()) | leg)
    }

    fn origin(&self, id: DeliveryId) -> Option<Origin> {
        let marked = id.0.wrapping_shr(self.leg_bits());
        let leg = usize::try_from(id.0 ^ marked.wrapping_shl(self.leg_bits())).ok()?;
        (leg < self.legs()).then_some(Origin {
            leg,
            is_presettled: marked & 1 == 1,
            id: DeliveryId(marked >> 1),
        })
    }

    fn arrived(&mut self, leg: usize, delivery: Delivery) -> Delivery {
        let id = match delivery {
            Delivery::Unwindowed => return delivery,
            Delivery::Unsettled(id) => id,
            Delivery::Presettled => {
                self.presettled_ever = self.presettled_ever.wrapping_add(1);
                if let Some(source) = self.sources.at_mut(leg) {
                    source.presettled = source.presettled.saturating_add(1);
                }
                let _ = self.apply_window(leg);
                DeliveryId(self.presettled_ever)
            }
        };
        let is_presettled = delivery == Delivery::Presettled;
        Delivery::Unsettled(self.name(Origin {
            leg,
            is_presettled,
            id,
        }))
    }
}

impl<G: Receivers> Endpoint for Sources<G> {
    type Frame<'a> = G::Frame<'a>;
    type Violation = G::Violation;

    fn frame_due(&self) -> Option<G::Frame<'static>> {
        self.writable().find_map(|leg| self.group.due_on(leg))
    }

    fn sent(&mut self, frame: &G::Frame<'_>) -> Result<Option<Delivery>, NotDue> {
        self.group.sent_on(frame).map(|_| None)
    }

    /// Every connection is gone, and every handshake is due again.
    fn disconnected(&mut self) {
        self.sources.change_each(|leg, source| {
            self.group.disconnect(leg);
            source.is_suspended = false;
        });
    }

    fn legs(&self) -> usize {
        self.group.size()
    }

    fn leg_state(&self, leg: usize) -> LegState {
        match self.group.state_of(leg) {
            state if state.has_ended() => state,
            _ if self
                .sources
                .at(leg)
                .is_some_and(|source| source.is_suspended) =>
            {
                LegState::Suspended
            }
            state => state,
        }
    }
}

impl<G: Receivers> Receiver for Sources<G> {
    // Room for one message cannot be offered to every source, and an idle one would sit on it.
    const GRANTS_CREDIT: bool = false;

    /// Gives the least direct of the legs' answers.
    fn set_window(&mut self, window: Window) -> Means {
        if window == Window::OnDemand {
            return Means::NotPossible;
        }
        self.window = window;
        let answers = (0..self.legs()).map(|leg| self.apply_window(leg));
        let least_direct = answers.max_by_key(|means| match means {
            Means::Handshake => 0,
            Means::Flow | Means::Qos => 1,
            Means::WithheldAcks => 2,
            Means::NotPossible => 3,
        });
        least_direct.unwrap_or(Means::NotPossible)
    }

    fn on_frame(
        &mut self,
        frame: &G::Frame<'_>,
    ) -> Result<Option<Event<G::Violation>>, G::Violation> {
        Ok(self.group.receive(frame)?.map(|(leg, event)| match event {
            Event::Arrived(delivery) => Event::Arrived(self.arrived(leg, delivery)),
            Event::Overrun(delivery, fault) => Event::Overrun(self.arrived(leg, delivery), fault),
            event => event,
        }))
    }

    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        let Origin {
            leg,
            is_presettled,
            id,
        } = self.origin(id).ok_or(SettleError::NotOpen)?;
        if !is_presettled {
            return self.group.settle_on(leg, id, outcome);
        }
        if outcome == Outcome::Released {
            return Err(SettleError::CannotRelease);
        }
        let source = self.sources.at_mut(leg).ok_or(SettleError::NotOpen)?;
        source.presettled = source
            .presettled
            .checked_sub(1)
            .ok_or(SettleError::NotOpen)?;
        let _ = self.apply_window(leg);
        Ok(())
    }

    fn set_ceiling(&mut self, ceiling: NonZeroU32) -> bool {
        (0..self.legs()).all(|leg| {
            let share = self.share(leg, ceiling);
            share.is_some_and(|share| self.group.set_ceiling_of(leg, share))
        })
    }

    fn withheld(&self) -> usize {
        let counts = (0..self.legs()).map(|leg| self.group.withheld_on(leg));
        counts.fold(0, usize::saturating_add)
    }

    fn release_withheld(&mut self) {
        (0..self.legs()).for_each(|leg| self.group.release_on(leg));
    }

    fn owes_acknowledgement(&self) -> bool {
        (0..self.legs())
            .any(|leg| self.group.withheld_on(leg) > 0 && self.group.due_on(leg).is_some())
    }

    fn will_repeat(&self, id: DeliveryId) -> bool {
        self.origin(id).is_some_and(|origin| !origin.is_presettled)
    }
}
