//! What the server's methods do to an open channel.

use super::channel::{Channel, Passage};
use super::event::{Ended, Event, MessageKind, Part};
use super::role::Stance;
use crate::delivery::Settlement;
use crate::ledger::Phase;
use crate::{
    Blocked, ConsumerId, Deliver, DeliveryTag, Effect, Method, MethodId, Misuse, SendError,
    ShortStr, Storage, Violation, ViolationKind,
};

/// Stands in the ledger for an unknown consumer tag. No place in a map has this number.
const NOBODY: ConsumerId = ConsumerId(u16::MAX);

impl<S: Storage, C: Storage> Channel<S, C> {
    #[inline]
    pub(super) fn response<R: Stance>(
        &mut self,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        Ok(match *method {
            Method::Deliver(ref deliver) => self.deliver::<R>(deliver, passage)?,
            Method::GetOk(ref got) => {
                if R::SERVES {
                    self.admit_entry(self.getting)?;
                }
                passage.check_text(got.exchange);
                passage.check_text(got.routing_key);
                let result = self.receiver.on_get_ok(got.delivery_tag, self.getting);
                self.arrive::<R>(MessageKind::Get, None, got.delivery_tag, result, passage)?
            }
            Method::Other(other) if other.id == MethodId::BASIC_RETURN => {
                self.begin::<R>(MessageKind::Return, None, None, false)
            }
            Method::Ack(ack) => self.confirm(ack.into(), passage)?,
            Method::Nack(nack) => self.confirm(nack.into(), passage)?,
            Method::QosOk => {
                self.receiver.on_qos_ok();
                self.window_moved()
            }
            Method::ConsumeOk { consumer_tag } => {
                let id = if R::SERVES {
                    self.sent_consume_ok(consumer_tag)?
                } else {
                    self.on_consume_ok::<R>(consumer_tag, passage)
                };
                id.map_or(Event::Nothing, |id| {
                    Event::Opened(Part::Consumer(self.consumer(id)))
                })
            }
            Method::Cancel(cancel) => self.server_cancel::<R>(cancel.consumer_tag, passage),
            // A server ended the consumer when it read the cancel, and the tag may be in use again.
            Method::CancelOk { consumer_tag } if !R::SERVES => {
                self.cancels.1 = self.cancels.1.wrapping_add(1);
                let asked = |id: &ConsumerId| {
                    let cancel = self.tags.get(id.0).and_then(|tagged| tagged.cancel);
                    self.receiver.ledger.mid_stream || cancel == Some(self.cancels.1)
                };
                match self.find(consumer_tag).filter(asked) {
                    Some(id) => self.retire(id, passage.ended),
                    None => Event::Nothing,
                }
            }
            Method::RecoverOk => {
                let (receiver, released) = self.books(passage.ended);
                receiver.on_recover_ok(released);
                self.window_moved()
            }
            Method::Flow(flow) => {
                self.publishing_paused = !flow.active;
                self.window_moved()
            }
            Method::FlowOk(flow) => {
                self.receiver.on_flow_ok(flow);
                self.window_moved()
            }
            Method::ChannelOpenOk => {
                self.awaits_open_ok = false;
                Event::Opened(Part::Channel(self.number()))
            }
            Method::CancelOk { .. }
            | Method::GetEmpty
            | Method::TxSelectOk
            | Method::TxCommitOk
            | Method::TxRollbackOk
            | Method::ConfirmSelectOk => Event::Nothing,
            Method::Other(other) if other.id != MethodId::BASIC_PUBLISH => Event::Nothing,
            _ => return Err(Misuse::WrongSide(method.id()).into()),
        })
    }

    #[inline]
    fn deliver<R: Stance>(
        &mut self,
        deliver: &Deliver<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        let (name, tag) = (deliver.consumer_tag, deliver.delivery_tag);
        let id = self
            .find(name)
            .or_else(|| self.stranger::<R>(name, passage));
        if R::SERVES {
            let budget = &self.receiver.ledger.connection;
            self.admit_delivery(budget, id.ok_or(Blocked::NotConsuming)?, passage.size)?;
        }
        if let Some(id) = id.filter(|_| R::OBSERVES && !self.has_acks) {
            self.receiver.ledger.presume_no_ack(id);
        }
        passage.check_text(deliver.exchange);
        passage.check_text(deliver.routing_key);
        let result = match id {
            Some(id) => self.receiver.on_deliver(id, tag),
            None => (self.receiver.ledger.deliver(NOBODY, tag, false))
                .and(Err(Violation::new(ViolationKind::UnknownConsumer))),
        };
        if R::SERVES && result.is_ok() {
            self.receiver.ledger.weigh(passage.size);
        }
        Ok(self.arrive::<R>(MessageKind::Delivery, id, tag, result, passage)?)
    }

    /// The owner of a tag that is not in the map: the first consumer that left its tag to the
    /// server, or for an observer one whose start went unseen.
    #[cold]
    fn stranger<R: Stance>(
        &mut self,
        tag: ShortStr<'_>,
        passage: &mut Passage<'_>,
    ) -> Option<ConsumerId> {
        if R::OBSERVES && self.tags.index.front().is_none() {
            let id = self.vacancy(passage).ok()?;
            self.enter(id, false);
        }
        self.name_first_unnamed(tag)
    }

    fn name_first_unnamed(&mut self, tag: ShortStr<'_>) -> Option<ConsumerId> {
        let id = ConsumerId(self.tags.index.front()?);
        self.name(id, tag);
        Some(id)
    }

    /// Begins a message that the ledger has judged. The peer's content follows even if the ledger
    /// could not take it.
    #[inline]
    fn arrive<R: Stance>(
        &mut self,
        kind: MessageKind,
        consumer: Option<ConsumerId>,
        tag: DeliveryTag,
        result: Result<(), Violation>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, Misuse> {
        let mut booked = self.receiver.ledger.unacked.newest_mut(tag).is_some();
        if let Err(violation) = result {
            if violation.effect() == Effect::Ignored {
                if R::SERVES {
                    return Err(violation.into());
                }
                (self.has_gap, booked) = (true, false);
            }
            passage.noted = Some(violation);
        }
        Ok(self.begin::<R>(kind, consumer, Some(tag), booked))
    }

    fn confirm(&mut self, confirm: Settlement, passage: &mut Passage<'_>) -> Result<Event, Misuse> {
        let channel = self.number();
        self.confirms.confirm(confirm, |tag, outcome| {
            (passage.ended)(Ended::Publish {
                channel,
                tag,
                outcome,
            });
        })?;
        Ok(self.window_moved())
    }

    fn on_consume_ok<R: Stance>(
        &mut self,
        tag: ShortStr<'_>,
        passage: &mut Passage<'_>,
    ) -> Option<ConsumerId> {
        if let Some(id) = self.find(tag) {
            if core::mem::take(&mut self.tags.get_mut(id.0)?.awaits_consume_ok) {
                return Some(id);
            }
            // The tag has a new owner, whose `basic.consume` an observer may have missed.
            if !R::OBSERVES && self.receiver.ledger.phase(id) == Phase::Running {
                return None;
            }
            self.retire(id, passage.ended);
        }
        let id = self.find(tag).or_else(|| self.name_first_unnamed(tag))?;
        self.tags.get_mut(id.0)?.awaits_consume_ok = false;
        Some(id)
    }

    /// A server may answer with a tag of its own choice, in place of the one that is due.
    fn sent_consume_ok(&mut self, tag: ShortStr<'_>) -> Result<Option<ConsumerId>, Misuse> {
        let due = (self.replies.front()).and_then(|due| self.find(ShortStr::trusted(due.octets)));
        match (due, self.find(tag)) {
            (Some(id), None) => self.name(id, tag),
            (Some(id), Some(other)) if other != id => {
                return Err(Violation::new(ViolationKind::ConsumerInUse(other)).into());
            }
            _ => {}
        }
        Ok(due)
    }

    fn server_cancel<R: Stance>(&mut self, tag: ShortStr<'_>, passage: &mut Passage<'_>) -> Event {
        let Some(id) = self.find(tag) else {
            return Event::Nothing;
        };
        self.receiver.on_cancel(id);
        match self.receiver.ledger.phase(id) {
            Phase::Suspended if !R::SERVES => Event::Suspended(self.consumer(id)),
            Phase::Cancelling => Event::Nothing,
            _ => self.retire(id, passage.ended),
        }
    }
}
