//! What the client's methods do to an open channel.

use super::channel::{Channel, Passage};
use super::event::{Event, MessageKind, refuse};
use super::name::Name;
use super::role::Stance;
use crate::delivery::Settlement;
use crate::ledger::Phase;
use crate::{
    Blocked, Cancel, Consume, ConsumerId, Method, Misuse, SendError, ShortStr, Storage, Violation,
    ViolationKind,
};

impl<S: Storage, C: Storage> Channel<S, C> {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn request<R: Stance>(
        &mut self,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let channel = self.number();
        match *method {
            Method::Qos(qos) => {
                let caveats = self.receiver.sent_qos(qos)?;
                if R::SERVES {
                    self.receiver.on_qos_ok();
                }
                passage.event = Event::Qos {
                    channel,
                    qos,
                    caveats,
                };
            }
            Method::Consume(ref consume) => self.consume::<R>(consume, passage)?,
            Method::Cancel(cancel) => self.cancel::<R>(cancel, passage)?,
            Method::CancelOk { consumer_tag } => self.answer_cancel(consumer_tag, passage),
            Method::Get(get) => {
                self.receiver.sent_get(passage.queue)?;
                self.getting = get.ack_mode();
                let mode = self.getting;
                passage.event = Event::Get { channel, mode };
            }
            Method::Recover(recover) => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_recover(recover, released)?;
                if R::SERVES {
                    let (receiver, released) = self.books(passage.ended);
                    receiver.on_recover_ok(released);
                }
                passage.event = self.window_moved();
            }
            Method::RecoverAsync(recover) => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_recover_async(recover, released)?;
                passage.event = self.window_moved();
            }
            Method::Flow(flow) => {
                self.receiver.sent_flow(flow)?;
                passage.event = self.window_moved();
            }
            Method::TxSelect => self.receiver.sent_tx_select()?,
            // What has been settled belongs in the transaction that is ending.
            Method::TxCommit | Method::TxRollback if self.receiver.ledger.unacked.has_due() => {
                return Err(Blocked::ReplyDue.into());
            }
            Method::TxCommit => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_tx_commit(released)?;
                passage.event = Event::Committed(channel);
            }
            Method::TxRollback => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_tx_rollback_with(released)?;
                passage.event = Event::RolledBack(channel);
            }
            Method::ConfirmSelect { .. } => self.confirms.select(),
            Method::ChannelOpen | Method::FlowOk(_) | Method::Other(_) => {}
            _ => return Err(Misuse::WrongSide(method.id()).into()),
        }
        Ok(())
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn acknowledge(
        &mut self,
        settlement: Settlement,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let (receiver, released) = self.books(passage.ended);
        receiver.settle(settlement, released)?;
        self.has_acks = true;
        passage.event = self.window_moved();
        Ok(())
    }

    pub(super) fn publish<R: Stance>(
        &mut self,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        if !R::SERVES && !R::OBSERVES {
            self.admit_publish()?;
        }
        let (tag, booked) = self.confirms.publish().unzip();
        if booked == Some(false) {
            self.has_gap = true;
            passage.note(ViolationKind::StorageFull);
        }
        self.begin::<R>(
            MessageKind::Publish,
            None,
            tag,
            booked == Some(true),
            passage,
        );
        Ok(())
    }

    fn consume<R: Stance>(
        &mut self,
        consume: &Consume<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let (tag, mode) = (consume.consumer_tag, consume.ack_mode());
        self.receiver.ledger.check_consume(mode, passage.queue)?;
        if let Some(old) = self
            .owner::<R>(tag, passage)?
            .filter(|_| tag != ShortStr::EMPTY)
        {
            match self.receiver.ledger.phase(old) {
                // An observer may have missed its cancel.
                Phase::Running if !R::OBSERVES => {
                    return refuse(ViolationKind::ConsumerInUse(old));
                }
                // Deliveries under this tag are the old consumer's until the server replies.
                Phase::Cancelling if !(consume.no_wait && self.lingers(old)) => {}
                _ => self.retire(old, passage.ended),
            }
        }
        let id = self.vacancy(passage)?;
        let caveats = self.receiver.sent_consume(id, mode, passage.queue)?;
        self.enter(id, !consume.no_wait);
        if tag == ShortStr::EMPTY {
            if R::SERVES {
                self.invent_name(id);
            }
        } else if let Some(old) = self.find(tag).and_then(|old| self.tags.get_mut(old.0)) {
            old.heir = Some(id);
            self.tags.index.dequeue(id.0);
        } else {
            self.name(id, tag);
        }
        passage.check_text(consume.queue);
        let consumer = self.consumer(id);
        passage.event = Event::Consume { consumer, caveats };
        Ok(())
    }

    /// The next consumer's id. A lingering consumer gives way if there is no other room.
    pub(super) fn vacancy(&mut self, passage: &mut Passage<'_>) -> Result<ConsumerId, Violation> {
        if let Some(place) = self.tags.vacancy() {
            return Ok(ConsumerId(place));
        }
        let beyond = ConsumerId(self.tags.places().end);
        let id = (self.consumers().find(|&id| self.lingers(id)))
            .ok_or(Violation::new(ViolationKind::NoRoomForConsumer(beyond)))?;
        self.retire(id, passage.ended);
        Ok(id)
    }

    fn lingers(&self, id: ConsumerId) -> bool {
        self.tags.get(id.0).is_some_and(|tagged| tagged.lingers)
    }

    fn invent_name(&mut self, id: ConsumerId) {
        let names = (self.consumers_started..=u32::MAX).map(Name::generated);
        if let Some(name) = { names }.find(|name| self.find(name.get()).is_none()) {
            self.name(id, name.get());
        }
    }

    /// The consumer that a request names. While a tag is changing hands a client must wait, as the
    /// replies could not be told apart, and an observer takes the change as made.
    fn owner<R: Stance>(
        &mut self,
        tag: ShortStr<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Option<ConsumerId>, Blocked> {
        let id = self.find(tag);
        match id.zip(id.and_then(|id| self.tags.get(id.0)?.heir)) {
            None => Ok(id),
            Some(_) if !R::OBSERVES => Err(Blocked::TagPending),
            Some((old, heir)) => {
                self.retire(old, passage.ended);
                Ok(Some(heir))
            }
        }
    }

    fn cancel<R: Stance>(
        &mut self,
        cancel: Cancel<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let owner = self.owner::<R>(cancel.consumer_tag, passage)?;
        let (asked, _) = &mut self.cancels;
        *asked = asked.wrapping_add((!cancel.no_wait).into());
        let reply = (!cancel.no_wait).then_some(*asked);
        match owner {
            None => {}
            Some(id) if R::SERVES => self.close_consumer(id, passage),
            Some(id) => {
                self.receiver.sent_cancel(id)?;
                self.await_crossing(id, reply, passage);
            }
        }
        Ok(())
    }

    fn answer_cancel(&mut self, tag: ShortStr<'_>, passage: &mut Passage<'_>) {
        let is_suspended = |&id: &ConsumerId| self.receiver.ledger.phase(id) == Phase::Suspended;
        let Some(id) = self.find(tag).filter(is_suspended) else {
            return;
        };
        self.receiver.sent_cancel_ok(id);
        match self.receiver.ledger.phase(id) {
            Phase::Idle => self.close_consumer(id, passage),
            _ => self.await_crossing(id, None, passage),
        }
    }

    fn await_crossing(&mut self, id: ConsumerId, reply: Option<u16>, passage: &mut Passage<'_>) {
        if let Some(tagged) = self.tags.get_mut(id.0) {
            tagged.cancel = tagged.cancel.or(reply);
            tagged.lingers = tagged.cancel.is_none();
        }
        passage.event = Event::Cancelling(self.consumer(id));
    }
}
