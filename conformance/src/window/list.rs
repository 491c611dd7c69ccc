//! An array or a `Vec` of ends as a group.

use core::num::NonZeroU32;
use core::ops::Range;

use super::group::{Arrival, Group, Receivers, Senders, renumber};
use super::row::{List, Plain};
use super::traits::{
    Delivery, DeliveryId, Endpoint, LegState, Means, NotDue, Outcome, Receiver, Sender, SettleError,
};
use super::width::Window;

/// Why an array of ends did not take a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum GroupError<V> {
    /// The peer of the end at this index broke a rule.
    #[error("peer {0}: {1}")]
    Violation(usize, V),
    /// The frame's index is beyond the array.
    #[error("there is no end at index {0}")]
    NoSuchEnd(usize),
}

/// An array and a `Vec` differ only in how they make a row.
macro_rules! list {
    ([$($generics:tt)*] $list:ty, $row:ty, $make:expr) => {
        impl<E: Endpoint, $($generics)*> Group for $list {
            type Frame<'a> = (usize, E::Frame<'a>);
            type Violation = GroupError<E::Violation>;
            type Row<T: Plain> = List<$row>;

            fn row<T: Plain>(&self, value: T) -> Self::Row<T> {
                $make(self.len(), value)
            }

            fn size(&self) -> usize {
                self.len()
            }

            fn span(&self, leg: usize) -> Range<usize> {
                leg..leg.saturating_add(1)
            }

            fn state_of(&self, leg: usize) -> LegState {
                self.get(leg).map_or(LegState::Closed, |end| end.leg_state(0))
            }

            fn due_on(&self, leg: usize) -> Option<Self::Frame<'static>> {
                Some((leg, self.get(leg)?.frame_due()?))
            }

            fn sent_on(
                &mut self,
                &(leg, ref frame): &Self::Frame<'_>,
            ) -> Result<Option<(usize, Delivery)>, NotDue> {
                let delivery = self.get_mut(leg).ok_or(NotDue)?.sent(frame)?;
                Ok(delivery.map(|delivery| (leg, delivery)))
            }

            fn disconnect(&mut self, leg: usize) {
                self.get_mut(leg).into_iter().for_each(E::disconnected);
            }
        }

        impl<E: Receiver, $($generics)*> Receivers for $list {
            fn receive(&mut self, &(leg, ref frame): &Self::Frame<'_>) -> Arrival<Self::Violation> {
                let end = self.get_mut(leg).ok_or(GroupError::NoSuchEnd(leg))?;
                let blame = |violation| GroupError::Violation(leg, violation);
                renumber(end.receive(frame), leg, blame)
            }

            fn set_window_of(&mut self, leg: usize, window: Window) -> Means {
                self.get_mut(leg).map_or(Means::NotPossible, |end| end.set_window(window))
            }

            fn set_ceiling_of(&mut self, leg: usize, ceiling: NonZeroU32) -> bool {
                self.get_mut(leg).is_some_and(|end| end.set_ceiling(ceiling))
            }

            fn settle_on(
                &mut self,
                leg: usize,
                id: DeliveryId,
                outcome: Outcome,
            ) -> Result<(), SettleError> {
                self.get_mut(leg).ok_or(SettleError::NotOpen)?.settle(id, outcome)
            }

            fn withheld_on(&self, leg: usize) -> usize {
                self.get(leg).map_or(0, E::withheld)
            }

            fn release_on(&mut self, leg: usize) {
                self.get_mut(leg).into_iter().for_each(E::release_withheld);
            }
        }

        impl<E: Sender, $($generics)*> Senders for $list {
            fn answer(
                &mut self,
                &(leg, ref frame): &Self::Frame<'_>,
                mut ended: impl FnMut(usize, DeliveryId, Option<Outcome>),
            ) -> Result<(), Self::Violation> {
                let end = self.get_mut(leg).ok_or(GroupError::NoSuchEnd(leg))?;
                end.on_frame_with(frame, |id, outcome| ended(leg, id, outcome))
                    .map_err(|violation| GroupError::Violation(leg, violation))
            }

            fn allowance_of(&self, leg: usize) -> Window {
                self.get(leg).map_or(Window::Stopped, E::allowance)
            }

            fn delivery_on(
                &self,
                leg: usize,
                earlier: Option<DeliveryId>,
            ) -> Option<Self::Frame<'static>> {
                Some((leg, self.get(leg)?.delivery_due(earlier)?))
            }

            fn drains_on(&self, leg: usize) -> bool {
                self.get(leg).is_some_and(E::is_draining)
            }

            fn finish_drain_on(&mut self, leg: usize) {
                self.get_mut(leg).into_iter().for_each(E::finish_drain);
            }
        }
    };
}

list!([const N: usize] [E; N], [T; N], |_, value| List::filled(value));
#[cfg(feature = "alloc")]
list!([] alloc::vec::Vec<E>, alloc::vec::Vec<T>, |len, value| List(alloc::vec![value; len]));
