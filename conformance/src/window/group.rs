//! Several legs, numbered from 0. A group only finds the leg that a call or a frame is for.

use core::error::Error;
use core::fmt::Debug;
use core::num::NonZeroU32;
use core::ops::Range;

use super::row::{List, Plain, Row};
use super::traits::{
    Delivery, DeliveryId, Endpoint, Event, LegState, Means, NotDue, Outcome, Receiver, Sender,
    SettleError,
};
use super::width::Window;

/// The legs behind [`Sources`](super::Sources) or [`Destinations`](super::Destinations).
///
/// | Group | Its frames |
/// |---|---|
/// | One end | That end's |
/// | An array or `Vec` of ends, each with its own connection | `(index, frame)` |
/// | [`ReceivingLinks`](super::amqp10::ReceivingLinks), [`SendingLinks`](super::amqp10::SendingLinks) or [`Consumers`](super::amqp091::Consumers), on one connection | That connection's |
/// | A pair of groups, which may differ in protocol | [`Either`](super::Either) group's |
///
/// Legs are numbered from 0, left to right. The trait is not for implementing: write a
/// [`Receiver`] or a [`Sender`], which is a group of one.
pub trait Group {
    /// A frame, with what says which connection it belongs to.
    type Frame<'a>: Clone + Debug;

    /// A rule that one of the peers broke.
    type Violation: Error;

    #[doc(hidden)]
    type Row<T: Plain>: Row<T>;

    #[doc(hidden)]
    fn row<T: Plain>(&self, value: T) -> Self::Row<T>;

    #[doc(hidden)]
    fn size(&self) -> usize;

    /// The legs that share a connection with this one, itself included.
    #[doc(hidden)]
    fn span(&self, leg: usize) -> Range<usize>;

    #[doc(hidden)]
    fn state_of(&self, leg: usize) -> LegState;

    /// What is due on this leg's connection.
    #[doc(hidden)]
    fn due_on(&self, leg: usize) -> Option<Self::Frame<'static>>;

    #[doc(hidden)]
    fn sent_on(&mut self, frame: &Self::Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue>;

    #[doc(hidden)]
    fn disconnect(&mut self, leg: usize);
}

/// What a frame meant, and to which leg.
pub type Arrival<V> = Result<Option<(usize, Event<V>)>, V>;

/// A [`Group`] of receivers.
pub trait Receivers: Group {
    #[doc(hidden)]
    fn receive(&mut self, frame: &Self::Frame<'_>) -> Arrival<Self::Violation>;

    #[doc(hidden)]
    fn set_window_of(&mut self, leg: usize, window: Window) -> Means;

    #[doc(hidden)]
    fn set_ceiling_of(&mut self, leg: usize, ceiling: NonZeroU32) -> bool;

    #[doc(hidden)]
    fn settle_on(
        &mut self,
        leg: usize,
        id: DeliveryId,
        outcome: Outcome,
    ) -> Result<(), SettleError>;

    #[doc(hidden)]
    fn withheld_on(&self, leg: usize) -> usize;

    #[doc(hidden)]
    fn release_on(&mut self, leg: usize);
}

/// A [`Group`] of senders.
pub trait Senders: Group {
    #[doc(hidden)]
    fn answer(
        &mut self,
        frame: &Self::Frame<'_>,
        ended: impl FnMut(usize, DeliveryId, Option<Outcome>),
    ) -> Result<(), Self::Violation>;

    #[doc(hidden)]
    fn allowance_of(&self, leg: usize) -> Window;

    #[doc(hidden)]
    fn delivery_on(&self, leg: usize, earlier: Option<DeliveryId>) -> Option<Self::Frame<'static>>;

    #[doc(hidden)]
    fn drains_on(&self, leg: usize) -> bool;

    #[doc(hidden)]
    fn finish_drain_on(&mut self, leg: usize);
}

impl<E: Endpoint> Group for E {
    type Frame<'a> = E::Frame<'a>;
    type Violation = E::Violation;
    type Row<T: Plain> = List<[T; 1]>;

    fn row<T: Plain>(&self, value: T) -> Self::Row<T> {
        List([value])
    }

    fn size(&self) -> usize {
        1
    }

    fn span(&self, _: usize) -> Range<usize> {
        0..1
    }

    fn state_of(&self, _: usize) -> LegState {
        self.leg_state(0)
    }

    fn due_on(&self, _: usize) -> Option<Self::Frame<'static>> {
        self.frame_due()
    }

    fn sent_on(&mut self, frame: &Self::Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue> {
        Ok(self.sent(frame)?.map(|delivery| (0, delivery)))
    }

    fn disconnect(&mut self, _: usize) {
        self.disconnected();
    }
}

impl<R: Receiver> Receivers for R {
    fn receive(&mut self, frame: &Self::Frame<'_>) -> Arrival<Self::Violation> {
        Ok(self.on_frame(frame)?.map(|event| (0, event)))
    }

    fn set_window_of(&mut self, _: usize, window: Window) -> Means {
        self.set_window(window)
    }

    fn set_ceiling_of(&mut self, _: usize, ceiling: NonZeroU32) -> bool {
        self.set_ceiling(ceiling)
    }

    fn settle_on(&mut self, _: usize, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        self.settle(id, outcome)
    }

    fn withheld_on(&self, _: usize) -> usize {
        self.withheld()
    }

    fn release_on(&mut self, _: usize) {
        self.release_withheld();
    }
}

impl<D: Sender> Senders for D {
    fn answer(
        &mut self,
        frame: &Self::Frame<'_>,
        mut ended: impl FnMut(usize, DeliveryId, Option<Outcome>),
    ) -> Result<(), Self::Violation> {
        self.on_frame_with(frame, |id, outcome| ended(0, id, outcome))
    }

    fn allowance_of(&self, _: usize) -> Window {
        self.allowance()
    }

    fn delivery_on(&self, _: usize, earlier: Option<DeliveryId>) -> Option<Self::Frame<'static>> {
        self.delivery_due(earlier)
    }

    fn drains_on(&self, _: usize) -> bool {
        self.is_draining()
    }

    fn finish_drain_on(&mut self, _: usize) {
        self.finish_drain();
    }
}

/// An arrival in a part of a group, whose legs start at `first`, as the whole group tells it.
pub fn renumber<V, W>(arrival: Arrival<V>, first: usize, wrap: impl Fn(V) -> W) -> Arrival<W> {
    Ok(arrival.map_err(&wrap)?.map(|(leg, event)| {
        let event = match event {
            Event::Arrived(delivery) => Event::Arrived(delivery),
            Event::Overrun(delivery, violation) => Event::Overrun(delivery, wrap(violation)),
            Event::Dry => Event::Dry,
            Event::Ended(state) => Event::Ended(state),
        };
        (first.saturating_add(leg), event)
    }))
}
