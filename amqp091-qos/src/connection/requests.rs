//! What the client's methods do to an open channel.

use super::channel::{Channel, Passage};
use super::event::{Event, MessageKind};
use super::name::Name;
use super::role::Stance;
use crate::delivery::Settlement;
use crate::ledger::Phase;
use crate::{
    Blocked, Cancel, Consume, ConsumerId, Method, MethodId, Misuse, SendError, ShortStr, Storage,
    Violation, ViolationKind,
};

impl<S: Storage, C: Storage> Channel<S, C> {
    pub(super) fn request<R: Stance>(
        &mut self,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        let channel = self.number();
        Ok(match *method {
            Method::Ack(ack) => self.acknowledge(ack.into(), passage)?,
            Method::Nack(nack) => self.acknowledge(nack.into(), passage)?,
            Method::Reject(reject) => self.acknowledge(reject.into(), passage)?,
            Method::Other(other) if other.id == MethodId::BASIC_PUBLISH => {
                self.publish::<R>(passage)?
            }
            Method::Qos(qos) => {
                let caveats = self.receiver.sent_qos(qos)?;
                if R::SERVES {
                    self.receiver.on_qos_ok();
                }
                Event::Qos {
                    channel,
                    qos,
                    caveats,
                }
            }
            Method::Consume(ref consume) => self.consume::<R>(consume, passage)?,
            Method::Cancel(cancel) => self.cancel::<R>(cancel, passage)?,
            Method::CancelOk { consumer_tag } => self.answer_cancel(consumer_tag, passage),
            Method::Get(get) => {
                self.receiver.sent_get(passage.queue)?;
                self.getting = get.ack_mode();
                let mode = self.getting;
                Event::Get { channel, mode }
            }
            Method::Recover(recover) => {
                let (receiver, mut released) = self.books(passage.ended);
                receiver.sent_recover(recover, &mut released)?;
                if R::SERVES {
                    receiver.on_recover_ok(&mut released);
                }
                drop(released);
                self.window_moved()
            }
            Method::RecoverAsync(recover) => {
                let (receiver, mut released) = self.books(passage.ended);
                receiver.sent_recover_async(recover, &mut released)?;
                drop(released);
                self.window_moved()
            }
            Method::Flow(flow) => {
                self.receiver.sent_flow(flow)?;
                self.window_moved()
            }
            Method::TxSelect => {
                self.receiver.sent_tx_select()?;
                Event::Nothing
            }
            // What has been settled belongs in the transaction that is ending.
            Method::TxCommit | Method::TxRollback if self.receiver.ledger.unacked.has_due() => {
                return Err(Blocked::ReplyDue.into());
            }
            Method::TxCommit => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_tx_commit(released)?;
                Event::Committed(channel)
            }
            Method::TxRollback => {
                let (receiver, released) = self.books(passage.ended);
                receiver.sent_tx_rollback_with(released)?;
                Event::RolledBack(channel)
            }
            Method::ConfirmSelect { .. } => {
                self.confirms.select();
                Event::Nothing
            }
            Method::ChannelOpen | Method::FlowOk(_) | Method::Other(_) => Event::Nothing,
            _ => return Err(Misuse::WrongSide(method.id()).into()),
        })
    }

    fn acknowledge(
        &mut self,
        settlement: Settlement,
        passage: &mut Passage<'_>,
    ) -> Result<Event, Misuse> {
        let (receiver, released) = self.books(passage.ended);
        receiver.settle(settlement, released)?;
        self.has_acks = true;
        Ok(self.window_moved())
    }

    fn publish<R: Stance>(&mut self, passage: &mut Passage<'_>) -> Result<Event, Blocked> {
        if !R::SERVES && !R::OBSERVES {
            self.admit_publish()?;
        }
        let (tag, booked) = self.confirms.publish().unzip();
        if booked == Some(false) {
            self.has_gap = true;
            passage.note(ViolationKind::StorageFull);
        }
        Ok(self.begin::<R>(MessageKind::Publish, None, tag, booked == Some(true)))
    }

    fn consume<R: Stance>(
        &mut self,
        consume: &Consume<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        let (tag, mode) = (consume.consumer_tag, consume.ack_mode());
        self.receiver.ledger.check_consume(mode, passage.queue)?;
        if let Some(old) = self
            .owner::<R>(tag, passage)?
            .filter(|_| tag != ShortStr::EMPTY)
        {
            match self.receiver.ledger.phase(old) {
                // An observer may have missed its cancel.
                Phase::Running if !R::OBSERVES => {
                    return Err(Violation::new(ViolationKind::ConsumerInUse(old)).into());
                }
                // Deliveries under this tag are the old consumer's until the server replies.
                Phase::Cancelling if !(consume.no_wait && self.lingers(old)) => {}
                _ => _ = self.retire(old, passage.ended),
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
        Ok(Event::Consume { consumer, caveats })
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
    ) -> Result<Event, SendError> {
        let owner = self.owner::<R>(cancel.consumer_tag, passage)?;
        let (asked, _) = &mut self.cancels;
        *asked = asked.wrapping_add((!cancel.no_wait).into());
        let reply = (!cancel.no_wait).then_some(*asked);
        Ok(match owner {
            None => Event::Nothing,
            Some(id) if R::SERVES => self.retire(id, passage.ended),
            Some(id) => {
                self.receiver.sent_cancel(id)?;
                self.await_crossing(id, reply)
            }
        })
    }

    fn answer_cancel(&mut self, tag: ShortStr<'_>, passage: &mut Passage<'_>) -> Event {
        let is_suspended = |&id: &ConsumerId| self.receiver.ledger.phase(id) == Phase::Suspended;
        let Some(id) = self.find(tag).filter(is_suspended) else {
            return Event::Nothing;
        };
        self.receiver.sent_cancel_ok(id);
        match self.receiver.ledger.phase(id) {
            Phase::Idle => self.retire(id, passage.ended),
            _ => self.await_crossing(id, None),
        }
    }

    fn await_crossing(&mut self, id: ConsumerId, reply: Option<u16>) -> Event {
        if let Some(tagged) = self.tags.get_mut(id.0) {
            tagged.cancel = tagged.cancel.or(reply);
            tagged.lingers = tagged.cancel.is_none();
        }
        Event::Cancelling(self.consumer(id))
    }
}
