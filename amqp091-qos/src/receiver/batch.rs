//! Acknowledging work that finishes out of order, or after its channel has gone.

use super::Receiver;
use crate::{Ack, DeliveryTag, Misuse, Storage, Ticket};

impl<S: Storage, C: Storage> Receiver<S, C> {
    /// The ticket of an outstanding delivery. Take it as the delivery arrives.
    #[must_use]
    pub fn ticket(&self, tag: DeliveryTag) -> Option<Ticket> {
        self.ledger.find(tag).ok().map(|_| self.issue(tag))
    }

    pub(crate) const fn issue(&self, tag: DeliveryTag) -> Ticket {
        Ticket {
            tag,
            generation: self.generation,
            channel: self.channel,
        }
    }

    /// The ticket's tag, if an ack, a nack or a reject may name it now.
    ///
    /// # Errors
    ///
    /// The ticket is from another channel or an earlier one, or its delivery is not outstanding.
    pub fn redeem(&self, ticket: Ticket) -> Result<DeliveryTag, Misuse> {
        self.require_current(ticket)?;
        self.ledger.find(ticket.tag)?;
        Ok(ticket.tag)
    }

    /// The application is done with a delivery, so [`Self::ack_due`] may cover it. It keeps its
    /// place in the window until that ack is sent.
    ///
    /// # Errors
    ///
    /// As [`Self::redeem`].
    pub fn acknowledge(&mut self, ticket: Ticket) -> Result<(), Misuse> {
        self.require_current(ticket)?;
        if let Some(open) = self.ledger.find(ticket.tag)? {
            self.ledger.unacked.finish(open);
        }
        Ok(())
    }

    /// The multiple ack that covers the most finished deliveries and no unfinished one.
    ///
    /// Deliveries that finish behind a slow one keep their places in the window. Acknowledge them
    /// singly if that is too long to wait.
    #[must_use]
    pub fn ack_due(&self) -> Option<Ack> {
        self.ledger.unacked.finished_up_to().map(Ack::up_to)
    }

    fn require_current(&self, ticket: Ticket) -> Result<(), Misuse> {
        if ticket.channel != self.channel {
            return Err(Misuse::OtherChannel(ticket.channel));
        }
        if ticket.generation != self.generation {
            return Err(Misuse::OldChannel(ticket.tag));
        }
        self.require_live_tags()
    }
}
