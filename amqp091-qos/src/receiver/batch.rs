//! Acknowledging work that finishes out of order, or after its channel has gone.

use super::Receiver;
use crate::{Ack, DeliveryTag, Misuse, Storage};

/// A delivery tag that remembers its channel. Every channel counts from 1, so after a reconnect a
/// bare tag could acknowledge the wrong message. Hand workers one of these instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Receipt {
    tag: DeliveryTag,
    generation: u32,
}

impl<S: Storage, C: Storage> Receiver<S, C> {
    /// The receipt for a delivery that has just arrived.
    #[must_use]
    pub const fn receipt(&self, tag: DeliveryTag) -> Receipt {
        Receipt {
            tag,
            generation: self.generation,
        }
    }

    /// The receipt's tag, if an ack, a nack or a reject may name it now.
    pub fn redeem(&self, receipt: Receipt) -> Result<DeliveryTag, Misuse> {
        self.require_current(receipt)?;
        self.ledger.find(receipt.tag)?;
        Ok(receipt.tag)
    }

    /// The application is done with a delivery, so [`Self::ack_due`] may cover it.
    pub fn finish(&mut self, receipt: Receipt) -> Result<(), Misuse> {
        self.require_current(receipt)?;
        if let Some(open) = self.ledger.find(receipt.tag)? {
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

    fn require_current(&self, receipt: Receipt) -> Result<(), Misuse> {
        if receipt.generation != self.generation {
            return Err(Misuse::OldChannel(receipt.tag));
        }
        self.require_live_tags()
    }
}
