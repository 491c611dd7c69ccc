//! A window that exists only on our side, released by confirmations.
//!
//! `basic.qos` never limits a publisher, and some libraries hide their credit. To send through
//! either, bound what awaits confirmation with this [`Sender`].

use core::num::NonZeroU32;

use super::traits::{self, Delivery, DeliveryId, Endpoint, NotDue, Outcome};
use super::width::Window;
use crate::storage::Storage;
use crate::table::Table;

/// What passes between the [`Sender`] and the library behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// To the library: publish a message. Ids count from 1 on each connection, as AMQP 0-9-1
    /// publisher confirms do.
    Publish(DeliveryId),
    /// From the library: that message has ended.
    Confirm(DeliveryId, Outcome),
    /// From the library: that message and all before it have ended.
    ConfirmUpTo(DeliveryId, Outcome),
}

/// A confirmation named a message that awaits none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("message {} awaits no confirmation", .0.0)]
pub struct UnknownConfirm(pub DeliveryId);

/// Lets a fixed number of messages await confirmation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    limit: NonZeroU32,
    next: DeliveryId,
    unconfirmed: Table<DeliveryId, S>,
}

impl<S: Storage> Sender<S> {
    /// A sender that may start at once.
    #[must_use]
    pub const fn new(limit: NonZeroU32) -> Self {
        Self {
            limit,
            next: DeliveryId(1),
            unconfirmed: Table::NEW,
        }
    }
}

impl<S: Storage> Endpoint for Sender<S> {
    type Frame<'a> = Frame;
    type Violation = UnknownConfirm;

    fn frame_due(&self) -> Option<Frame> {
        None
    }

    fn sent(&mut self, frame: &Frame) -> Result<Option<Delivery>, NotDue> {
        let id = self.next;
        if traits::Sender::delivery_due(self, None) != Some(*frame)
            || self.unconfirmed.push(id.0, id).is_none()
        {
            return Err(NotDue);
        }
        self.next = DeliveryId(id.0.wrapping_add(1));
        Ok(Some(Delivery::Unsettled(id)))
    }

    fn disconnected(&mut self) {
        self.next = DeliveryId(1);
        self.unconfirmed.clear();
    }
}

impl<S: Storage> traits::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        let unconfirmed = u32::try_from(self.unconfirmed.count()).unwrap_or(u32::MAX);
        Window::room_for(self.limit.get().saturating_sub(unconfirmed))
    }

    fn delivery_due(&self, _: Option<DeliveryId>) -> Option<Frame> {
        let is_open = self.allowance() != Window::Stopped && self.unconfirmed.count() < S::CAPACITY;
        is_open.then_some(Frame::Publish(self.next))
    }

    fn on_frame(
        &mut self,
        frame: &Frame,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), UnknownConfirm> {
        match *frame {
            Frame::Publish(_) => {}
            Frame::Confirm(id, outcome) => {
                self.unconfirmed.take(id.0).ok_or(UnknownConfirm(id))?;
                settled(id, outcome);
            }
            Frame::ConfirmUpTo(last, _) if last >= self.next => return Err(UnknownConfirm(last)),
            Frame::ConfirmUpTo(last, outcome) => {
                while let Some(id) = self.unconfirmed.front().filter(|id| *id <= last) {
                    self.unconfirmed.take(id.0);
                    settled(id, outcome);
                }
            }
        }
        Ok(())
    }
}
