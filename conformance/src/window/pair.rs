//! Two groups as one.

use core::num::NonZeroU32;
use core::ops::Range;

use super::group::{Arrival, Group, Receivers, Senders, renumber};
use super::row::Plain;
use super::traits::{Delivery, DeliveryId, LegState, Means, NotDue, Outcome, SettleError};
use super::width::Window;

/// A frame or a violation of one of the two groups in a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Either<A, B> {
    /// The first's.
    #[error(transparent)]
    Left(A),
    /// The second's.
    #[error(transparent)]
    Right(B),
}

/// Makes the call on whichever of a pair's groups has the leg, under its number there.
macro_rules! on_leg {
    ($pair:ident.$method:ident($leg:ident $(, $argument:expr)*)) => {
        match $leg.checked_sub($pair.0.size()) {
            None => $pair.0.$method($leg $(, $argument)*),
            Some(leg) => $pair.1.$method(leg $(, $argument)*),
        }
    };
}

impl<A: Group, B: Group> Group for (A, B) {
    type Frame<'a> = Either<A::Frame<'a>, B::Frame<'a>>;
    type Violation = Either<A::Violation, B::Violation>;
    type Row<T: Plain> = (A::Row<T>, B::Row<T>);

    fn row<T: Plain>(&self, value: T) -> Self::Row<T> {
        (self.0.row(value.clone()), self.1.row(value))
    }

    fn size(&self) -> usize {
        self.0.size().saturating_add(self.1.size())
    }

    fn span(&self, leg: usize) -> Range<usize> {
        let first = if leg < self.0.size() {
            0
        } else {
            self.0.size()
        };
        let span = on_leg!(self.span(leg));
        span.start.saturating_add(first)..span.end.saturating_add(first)
    }

    fn state_of(&self, leg: usize) -> LegState {
        on_leg!(self.state_of(leg))
    }

    fn due_on(&self, leg: usize) -> Option<Self::Frame<'static>> {
        match leg.checked_sub(self.0.size()) {
            None => self.0.due_on(leg).map(Either::Left),
            Some(leg) => self.1.due_on(leg).map(Either::Right),
        }
    }

    fn sent_on(&mut self, frame: &Self::Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue> {
        let (first, sent) = match frame {
            Either::Left(frame) => (0, self.0.sent_on(frame)?),
            Either::Right(frame) => (self.0.size(), self.1.sent_on(frame)?),
        };
        Ok(sent.map(|(leg, delivery)| (first.saturating_add(leg), delivery)))
    }

    fn disconnect(&mut self, leg: usize) {
        on_leg!(self.disconnect(leg));
    }
}

impl<A: Receivers, B: Receivers> Receivers for (A, B) {
    fn receive(&mut self, frame: &Self::Frame<'_>) -> Arrival<Self::Violation> {
        match frame {
            Either::Left(frame) => renumber(self.0.receive(frame), 0, Either::Left),
            Either::Right(frame) => renumber(self.1.receive(frame), self.0.size(), Either::Right),
        }
    }

    fn set_window_of(&mut self, leg: usize, window: Window) -> Means {
        on_leg!(self.set_window_of(leg, window))
    }

    fn set_ceiling_of(&mut self, leg: usize, ceiling: NonZeroU32) -> bool {
        on_leg!(self.set_ceiling_of(leg, ceiling))
    }

    fn settle_on(
        &mut self,
        leg: usize,
        id: DeliveryId,
        outcome: Outcome,
    ) -> Result<(), SettleError> {
        on_leg!(self.settle_on(leg, id, outcome))
    }

    fn withheld_on(&self, leg: usize) -> usize {
        on_leg!(self.withheld_on(leg))
    }

    fn release_on(&mut self, leg: usize) {
        on_leg!(self.release_on(leg));
    }
}

impl<A: Senders, B: Senders> Senders for (A, B) {
    fn answer(
        &mut self,
        frame: &Self::Frame<'_>,
        mut ended: impl FnMut(usize, DeliveryId, Option<Outcome>),
    ) -> Result<(), Self::Violation> {
        let first = self.0.size();
        match frame {
            Either::Left(frame) => self.0.answer(frame, ended).map_err(Either::Left),
            Either::Right(frame) => {
                let ended = |leg, id, outcome| ended(first.saturating_add(leg), id, outcome);
                self.1.answer(frame, ended).map_err(Either::Right)
            }
        }
    }

    fn allowance_of(&self, leg: usize) -> Window {
        on_leg!(self.allowance_of(leg))
    }

    fn delivery_on(&self, leg: usize, earlier: Option<DeliveryId>) -> Option<Self::Frame<'static>> {
        match leg.checked_sub(self.0.size()) {
            None => self.0.delivery_on(leg, earlier).map(Either::Left),
            Some(leg) => self.1.delivery_on(leg, earlier).map(Either::Right),
        }
    }

    fn drains_on(&self, leg: usize) -> bool {
        on_leg!(self.drains_on(leg))
    }

    fn finish_drain_on(&mut self, leg: usize) {
        on_leg!(self.finish_drain_on(leg));
    }
}
