//! Deliveries going out and coming back.

use super::{Ledger, Reach, Transactions};
use crate::delivery::Settlement;
use crate::unacked::{Charge, Entry, Open};
use crate::window::{Usage, Window};
use crate::{
    AckMode, BodySize, ConsumerId, Delivery, DeliveryTag, Feature, Outcome, Recover, Storage,
    Violation, ViolationKind,
};

impl<S: Storage, C: Storage> Ledger<S, C> {
    /// Counts a delivery, whether or not the windows allow it. Its size follows.
    ///
    /// One that is `void` takes no shared place, since the broker may give that to another channel
    /// before it says so on this one.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn deliver(
        &mut self,
        id: ConsumerId,
        tag: DeliveryTag,
        void: bool,
    ) -> Result<(), Violation> {
        let (mode, charge) = match self.consumer(id) {
            None => (AckMode::Manual, Charge::Stray),
            Some(consumer) if consumer.reach == Reach::Reached && !void => {
                (consumer.mode, Charge::Shared)
            }
            Some(consumer) => (consumer.mode, Charge::Consumer),
        };
        self.record(Entry::new(tag, id, charge), mode)
    }

    pub(crate) fn get_ok(&mut self, tag: DeliveryTag, mode: AckMode) -> Result<(), Violation> {
        self.record(Entry::new(tag, ConsumerId::FIRST, Charge::Get), mode)
    }

    pub(super) fn check_rising(&self, tag: DeliveryTag) -> Result<(), Violation> {
        match self.last_tag {
            Some(last) if tag <= last => {
                Err(Violation::new(ViolationKind::TagNotRising { tag, last }))
            }
            _ => Ok(()),
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn record(&mut self, entry: Entry, mode: AckMode) -> Result<(), Violation> {
        let tag = entry.delivery().tag;
        self.check_rising(tag)?;
        if mode == AckMode::Manual {
            if !self.unacked.push(entry) {
                return Err(Violation::new(ViolationKind::StorageFull));
            }
            self.book(&entry, Usage::one(0), Usage::NONE);
        }
        self.unseen_up_to = self.unseen_up_to.min(tag.to_wire().saturating_sub(1));
        self.last_tag = Some(tag);
        Ok(())
    }

    /// Gives the newest delivery its size, and says whose it is if a window counts it.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn weigh(&mut self, size: BodySize) -> Option<ConsumerId> {
        let entry = self
            .unacked
            .newest_mut(self.last_tag?)
            .filter(|entry| entry.octets == 0)?;
        entry.octets = size.0.try_into().unwrap_or(u32::MAX);
        let entry = *entry;
        let more = Usage {
            count: 0,
            ..entry.usage()
        };
        self.book(&entry, more, Usage::NONE);
        matches!(entry.charge, Charge::Consumer | Charge::Shared).then_some(entry.consumer)
    }

    /// Changes the usage of each window that counts `entry`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn book(&mut self, entry: &Entry, more: Usage, less: Usage) {
        if matches!(entry.charge, Charge::Consumer | Charge::Shared) {
            let owner = self.slot_mut(entry.consumer);
            let owns = owner.is_some_and(|consumer| consumer.since < entry.tag);
            let shared = entry.charge == Charge::Shared;
            self.charge(owns.then_some(entry.consumer), shared, more, less);
        }
    }

    /// Changes the usage of a consumer's own window, and with `shared` the wider ones'.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn charge(
        &mut self,
        own: Option<ConsumerId>,
        shared: bool,
        more: Usage,
        less: Usage,
    ) {
        let change = |window: &mut Window| window.used = window.used.plus(more).minus(less);
        if let Some(consumer) = own.and_then(|id| self.slot_mut(id)) {
            change(&mut consumer.window);
        }
        if shared {
            change(&mut self.channel);
            change(&mut self.connection.window);
        }
    }

    /// `basic.ack`: a tag must name an outstanding delivery, even with `multiple`. `None` stands for
    /// one that came before the ledger began.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn find(&self, tag: DeliveryTag) -> Result<Option<Open>, Violation> {
        match self.unacked.find_open(tag) {
            None if tag.to_wire() > self.unseen_up_to => {
                Err(Violation::new(ViolationKind::UnknownTag(tag)))
            }
            found => Ok(found),
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn settle(
        &mut self,
        settlement: Settlement,
        mut released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        let mut named = match settlement.tag {
            Some(tag) => self.find(tag)?,
            None if settlement.multiple => None,
            None => return Err(Violation::new(ViolationKind::ZeroTag)),
        };
        while let Some(open) = self.unacked.next_covered(settlement, &mut named) {
            self.settle_one(open, settlement.outcome, &mut released);
        }
        Ok(())
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn settle_one(
        &mut self,
        open: Open,
        outcome: Outcome,
        released: &mut impl FnMut(Delivery, Outcome),
    ) {
        if self.transactions == Transactions::On {
            // `tx.commit`: acknowledgements take effect then.
            let frees = self.dialect.frees_in_transaction;
            if let Some(entry) = self.unacked.hold(open, outcome, frees).filter(|_| frees) {
                self.release(&entry);
            }
        } else if let Some(entry) = self.unacked.remove(open) {
            released(self.release(&entry), outcome);
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    fn release(&mut self, entry: &Entry) -> Delivery {
        self.book(entry, Usage::NONE, entry.usage());
        entry.delivery()
    }

    pub(crate) fn commit(
        &mut self,
        mut released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.require_transactions()?;
        while let Some((entry, outcome)) = self.unacked.remove_held() {
            released(self.release(&entry), outcome);
        }
        Ok(())
    }

    pub(crate) fn rollback(
        &mut self,
        mut released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        if self.transactions == Transactions::Unknown {
            // Acks that were taken as final are undone, so their tags may be named again.
            self.tolerate_past_tags();
        }
        self.require_transactions()?;
        if self.dialect.frees_in_transaction {
            return self.commit(|delivery, _| released(delivery, Outcome::Requeued));
        }
        self.unacked.roll_back();
        Ok(())
    }

    /// Lets an acknowledgement name any tag so far, since some may be outstanding unknown.
    pub(crate) fn tolerate_past_tags(&mut self) {
        self.unseen_up_to = self.last_tag.map_or(u64::MAX, DeliveryTag::to_wire);
    }

    fn require_transactions(&mut self) -> Result<(), Violation> {
        if self.transactions == Transactions::Off {
            return Err(Violation::new(ViolationKind::NotTransactional));
        }
        self.transactions = Transactions::On;
        Ok(())
    }

    pub(crate) fn recover(
        &mut self,
        recover: Recover,
        released: impl FnMut(Delivery, Outcome),
    ) -> Result<(), Violation> {
        self.dialect
            .recover_without_requeue
            .check(Feature::RecoverWithoutRequeue, !recover.requeue)?;
        self.requeue_open(u32::MAX, released);
        Ok(())
    }

    /// Releases up to `count` of the oldest deliveries, but none that a transaction holds.
    pub(crate) fn requeue_open(&mut self, count: u32, mut released: impl FnMut(Delivery, Outcome)) {
        for _ in 0..count {
            let Some(entry) = self.unacked.remove_oldest() else {
                break;
            };
            released(self.release(&entry), Outcome::Requeued);
        }
    }

    /// Section 4.5: what is unacknowledged at close is delivered again.
    pub(crate) fn close(&mut self, released: impl FnMut(Delivery, Outcome)) {
        self.unacked.roll_back();
        self.requeue_open(u32::MAX, released);
        // What is still counted was only reserved.
        self.charge(None, true, Usage::NONE, self.channel.used);
        self.connection
            .abandon(core::mem::take(&mut self.unconfirmed_on_connection));
        self.closed = true;
    }
}
