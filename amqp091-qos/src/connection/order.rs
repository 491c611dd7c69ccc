//! The order of a channel's frames: content follows its method, replies go in turn, and a close
//! ends both.

use super::channel::{Channel, Passage};
use super::event::{Event, Side, Subject, refuse};
use super::replies::Reply;
use super::role::Stance;
use crate::{
    Blocked, Close, ConsumerId, Method, MethodId, Misuse, SendError, Storage, ViolationKind,
};

#[inline]
pub(super) fn is_publish(method: &Method<'_>) -> bool {
    matches!(method, Method::Other(other) if other.id == MethodId::BASIC_PUBLISH)
}

/// `channel.close` and `connection.close`: the frames that cross them are discarded.
#[cold]
pub(super) fn discard<R: Stance>(
    from: Side,
    method: &Method<'_>,
    passage: &mut Passage<'_>,
) -> Result<(), SendError> {
    if R::plays(from) {
        return Err(Misuse::Closed.into());
    }
    if is_publish(method) || matches!(method, Method::Deliver(_) | Method::GetOk(_)) {
        passage.event = Event::Void;
    }
    Ok(())
}

impl<S: Storage, C: Storage> Channel<S, C> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn method<R: Stance>(
        &mut self,
        from: Side,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let settlement = match *method {
            Method::ChannelClose(ref close) => return self.begin_close::<R>(from, close, passage),
            Method::ChannelCloseOk => {
                let asked = core::mem::take(self.closing.of_mut(from.peer()));
                let unasked = Misuse::NotDue(MethodId::CHANNEL_CLOSE_OK);
                return asked.then_some(()).ok_or(unasked.into());
            }
            _ if self.is_closed() => return discard::<R>(from, method, passage),
            _ if R::plays(from) && !self.content.of(from).is_idle() => {
                return Err(Blocked::Content.into());
            }
            // Messages and their acknowledgements neither are replies nor have any.
            Method::Deliver(ref deliver) if from == Side::Server => {
                return self.deliver::<R>(deliver, passage);
            }
            _ if from == Side::Client && is_publish(method) => return self.publish::<R>(passage),
            Method::Ack(ack) => ack.into(),
            Method::Nack(nack) => nack.into(),
            Method::Reject(reject) if from == Side::Client => reject.into(),
            _ => return self.converse::<R>(from, method, passage),
        };
        match from {
            Side::Client => self.acknowledge(settlement, passage),
            Side::Server => self.confirm(settlement, passage),
        }
    }

    /// A method that may be a request or a reply.
    #[inline(never)]
    fn converse<R: Stance>(
        &mut self,
        from: Side,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let (mut reply, mut answers) = (None, false);
        if R::plays(from) {
            answers = self.is_reply_due(from, method)?;
        } else if !R::OBSERVES {
            reply = Reply::to(method);
            if reply.is_some_and(|reply| !self.replies.make_room(reply)) {
                return refuse(ViolationKind::NoRoomForReply);
            }
        }
        match from {
            Side::Client => self.request::<R>(method, passage),
            Side::Server => self.response::<R>(method, passage),
        }?;
        if answers {
            self.replies.pop();
        }
        if let Some(mut reply) = reply {
            if let (true, Event::Consume { consumer, .. }) = (R::SERVES, passage.event) {
                let name = self.tags.get(consumer.id.0).map(|tagged| tagged.tag());
                reply.octets = name.unwrap_or_default().as_bytes();
            }
            self.replies.push(reply);
        }
        Ok(())
    }

    /// Whether our method is the reply that is next. Another reply would be out of turn.
    fn is_reply_due(&self, from: Side, method: &Method<'_>) -> Result<bool, Misuse> {
        let id = method.id();
        if self.replies.front().is_some_and(|reply| reply.id == id) {
            return Ok(true);
        }
        // A client may answer the server's cancel although it asks for no reply.
        let optional = from == Side::Client && id == MethodId::BASIC_CANCEL_OK;
        if optional || matches!(Reply::bare(id).method(), Method::Other(_)) {
            return Ok(false);
        }
        Err(Misuse::NotDue(id))
    }

    #[cold]
    fn begin_close<R: Stance>(
        &mut self,
        from: Side,
        close: &Close<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let crossing = self.is_closed();
        if crossing && R::plays(from) {
            return Err(Misuse::Closed.into());
        }
        *self.closing.of_mut(from) = true;
        self.close(passage.ended);
        passage.check_text(close.reply_text);
        let (channel, code) = (self.number(), close.reply_code);
        let cause = MethodId::new(close.class_id, close.method_id);
        passage.event = match from {
            _ if crossing => Event::Nothing,
            Side::Server if cause == MethodId::BASIC_CONSUME => Event::Refused {
                channel,
                consumer: self.drop_refused(),
                code,
            },
            _ => Event::Closed {
                subject: Subject::Channel(channel),
                code: Some(code),
            },
        };
        Ok(())
    }

    /// A server answers in turn, so it has refused the oldest consumer that still awaits its answer.
    fn drop_refused(&mut self) -> Option<ConsumerId> {
        if self.has_no_wait || self.receiver.ledger.mid_stream {
            return None;
        }
        let waiting = self.consumers().filter_map(|id| {
            let tagged = self.tags.get(id.0).filter(|it| it.awaits_consume_ok)?;
            Some((self.consumers_started.wrapping_sub(tagged.serial), id))
        });
        let (_, id) = waiting.max_by_key(|&(age, _)| age)?;
        self.receiver.ledger.cancel(id);
        Some(id)
    }
}
