//! Publisher confirms: after `confirm.select` both sides number a channel's publishes from 1, and
//! the server answers each with `basic.ack` or `basic.nack`. The protocol sets no limit on how many
//! may be unconfirmed, so the window is the publisher's own.

use crate::delivery::Settlement;
use crate::unacked::{Charge, Entry, Unacked};
use crate::{
    Ack, Allowance, Blocked, ConsumerId, DeliveryTag, Nack, Outcome, Storage, Violation,
    ViolationKind,
};

/// How a publish ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Fate {
    /// The server has taken the message.
    Acked,
    /// The server could not take it.
    Nacked,
    /// Its channel closed first, so the server may or may not have it.
    Lost,
}

/// A publisher's side of one channel in confirm mode: may it publish, and what became of each message?
///
/// This is the ledger beneath [`Client`](crate::Client), which routes a whole connection's frames for you.
/// `S` stores the unconfirmed publishes, and calls that end them pass each to `ended`. It does not
/// know of `connection.blocked` or the broker's `channel.flow`, so hold back under those yourself.
///
/// ```
/// use amqp091_qos::{Ack, Allowance, Blocked, Confirms, Fate, Fixed};
///
/// let mut confirms = Confirms::<Fixed<8>>::new(Allowance::Limited(1));
/// let number = confirms.sent_publish()?;
/// assert_eq!(confirms.can_send(), Err(Blocked::Unconfirmed { limit: 1 }));
///
/// confirms.on_ack(Ack::single(number), |tag, fate| assert_eq!((tag, fate), (number, Fate::Acked)))?;
/// assert_eq!(confirms.can_send(), Ok(()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub struct Confirms<S: Storage> {
    /// The next publish's number. `None` outside confirm mode, which ends with the channel.
    pub(crate) next: Option<DeliveryTag>,
    pub(crate) window: Allowance,
    pub(crate) pending: Unacked<S>,
}

impl<S: Storage> Confirms<S> {
    /// A channel on which `confirm.select` has just gone out. The window is your own and never goes
    /// on the wire, so here 0 is stop.
    #[must_use]
    pub const fn new(window: Allowance) -> Self {
        Self {
            next: Some(DeliveryTag::FIRST),
            window,
            pending: Unacked::new(),
        }
    }

    /// Whether a `basic.publish` may go now.
    ///
    /// # Errors
    ///
    /// The window is used up, the storage is full, or the channel is closed.
    pub fn can_send(&self) -> Result<(), Blocked> {
        self.next.ok_or(Blocked::Closed)?;
        self.admit(0)
    }

    /// `basic.publish` went out. Gives its number.
    ///
    /// # Errors
    ///
    /// As [`Self::can_send`]. Nothing has changed, and the method must not be written.
    pub fn sent_publish(&mut self) -> Result<DeliveryTag, Blocked> {
        self.can_send()?;
        self.publish().map(|(tag, _)| tag).ok_or(Blocked::Closed)
    }

    /// The broker's `basic.ack` arrived.
    ///
    /// # Errors
    ///
    /// It names a publish that awaits no confirm. Nothing has changed.
    pub fn on_ack(
        &mut self,
        ack: Ack,
        ended: impl FnMut(DeliveryTag, Fate),
    ) -> Result<(), Violation> {
        self.confirm(ack.into(), ended)
    }

    /// The broker's `basic.nack` arrived.
    ///
    /// # Errors
    ///
    /// As [`Self::on_ack`].
    pub fn on_nack(
        &mut self,
        nack: Nack,
        ended: impl FnMut(DeliveryTag, Fate),
    ) -> Result<(), Violation> {
        self.confirm(nack.into(), ended)
    }

    /// Either side closed the channel, or the connection ended. All that is unconfirmed is lost, so
    /// discard any confirm that crosses the close.
    pub fn on_close(&mut self, mut ended: impl FnMut(DeliveryTag, Fate)) {
        self.next = None;
        while let Some(entry) = self.pending.remove_oldest() {
            ended(entry.delivery().tag, Fate::Lost);
        }
    }

    /// A channel that is not in confirm mode.
    pub(crate) const fn off() -> Self {
        let mut confirms = Self::new(Allowance::Unlimited);
        confirms.next = None;
        confirms
    }

    pub(crate) fn select(&mut self) {
        self.next.get_or_insert(DeliveryTag::FIRST);
    }

    /// Whether there is a place for a publish, beside those that are `reserved`.
    pub(crate) fn admit(&self, reserved: u32) -> Result<(), Blocked> {
        match self.window {
            _ if self.next.is_none() => Ok(()),
            Allowance::Limited(limit)
                if self.pending.len().saturating_add(reserved) >= limit.into() =>
            {
                Err(Blocked::Unconfirmed { limit })
            }
            _ if !self.pending.has_room_beside(reserved) => Err(Blocked::StorageFull),
            _ => Ok(()),
        }
    }

    /// Numbers a publish, and says whether there was room to remember it.
    pub(crate) fn publish(&mut self) -> Option<(DeliveryTag, bool)> {
        let tag = self.next?;
        self.next = Some(tag.successor());
        let entry = Entry::new(tag, ConsumerId::FIRST, Charge::Get);
        Some((tag, self.pending.push(entry)))
    }

    /// A multiple confirm may name any publish that has been made, since it cannot be misread.
    pub(crate) fn confirm(
        &mut self,
        confirm: Settlement,
        mut ended: impl FnMut(DeliveryTag, Fate),
    ) -> Result<(), Violation> {
        let Settlement { tag, multiple, .. } = confirm;
        let mut named = tag.and_then(|tag| self.pending.find_open(tag));
        if named.is_none() && !(multiple && tag < self.next) {
            let number = tag.map_or(0, DeliveryTag::to_wire);
            return Err(Violation::new(ViolationKind::UnknownConfirm(number)));
        }
        // The `requeue` bit of a confirm has no meaning.
        let fate = match confirm.outcome {
            Outcome::Acked => Fate::Acked,
            Outcome::Requeued | Outcome::Discarded => Fate::Nacked,
        };
        while let Some(open) = self.pending.next_covered(confirm, &mut named) {
            if let Some(entry) = self.pending.remove(open) {
                ended(entry.delivery().tag, fate);
            }
        }
        Ok(())
    }
}
