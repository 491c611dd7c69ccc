//! The order of a channel's frames: content follows its method, replies go in turn, and a close
//! ends both.

use super::channel::{Channel, Passage};
use super::event::{Event, Message, MessageKind, Part, Side};
use super::replies::Reply;
use super::role::Stance;
use crate::{
    Blocked, BodySize, Close, Frame, Head, Method, MethodId, Misuse, SendError, Storage, Violation,
    ViolationKind,
};

pub(super) fn is_publish(method: &Method<'_>) -> bool {
    matches!(method, Method::Other(other) if other.id == MethodId::BASIC_PUBLISH)
}

/// `channel.close` and `connection.close`: the frames that cross them are discarded.
pub(super) fn discard<R: Stance>(
    from: Side,
    method: Option<&Method<'_>>,
) -> Result<Event, SendError> {
    match method {
        _ if R::plays(from) => Err(Misuse::Closed.into()),
        Some(method) if is_publish(method) => Ok(Event::Void),
        Some(Method::Deliver(_) | Method::GetOk(_)) => Ok(Event::Void),
        _ => Ok(Event::Nothing),
    }
}

impl<S: Storage, C: Storage> Channel<S, C> {
    #[inline]
    pub(super) fn content(
        &mut self,
        from: Side,
        head: &Head<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        let content = self.content.of_mut(from);
        match head.frame {
            Frame::Header { header, .. } => {
                let event = content.header(header.body_size)?;
                if let Event::Continued(Message {
                    kind: MessageKind::Delivery,
                    ..
                }) = event
                {
                    let size = BodySize(header.body_size);
                    passage.noted = self.receiver.on_content_header(size).err();
                }
                Ok(event)
            }
            Frame::Body { payload, .. } => {
                // What remains of a frame includes its end octet.
                let len = (payload.len()).saturating_add(head.remaining.saturating_sub(1));
                Ok(content.body(len.try_into().unwrap_or(u64::MAX))?)
            }
            _ => Ok(Event::Nothing),
        }
    }

    #[inline]
    pub(super) fn method<R: Stance>(
        &mut self,
        from: Side,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        match method {
            Method::ChannelClose(close) => return self.begin_close::<R>(from, close, passage),
            Method::ChannelCloseOk => {
                let asked = core::mem::take(self.closing.of_mut(from.peer()));
                let unasked = Misuse::NotDue(MethodId::CHANNEL_CLOSE_OK);
                return asked.then_some(Event::Nothing).ok_or(unasked.into());
            }
            _ if self.is_closed() => return discard::<R>(from, Some(method)),
            _ => {}
        }
        let within_content = !self.content.of(from).is_idle();
        let (mut reply, mut answers) = (None, false);
        if R::plays(from) {
            if within_content {
                return Err(Blocked::Content.into());
            }
            answers = self.is_reply_due(from, method)?;
        } else if !R::OBSERVES {
            reply = Reply::to(method);
            if reply.is_some_and(|reply| !self.replies.make_room(reply)) {
                return Err(Violation::new(ViolationKind::NoRoomForReply).into());
            }
        }
        let event = match from {
            Side::Client => self.request::<R>(method, passage),
            Side::Server => self.response::<R>(method, passage),
        }?;
        if answers {
            self.replies.pop();
        }
        if let Some(mut reply) = reply {
            if let Event::Consume { consumer, .. } = event {
                let name = self.tags.get(consumer.id.0).map(|tagged| tagged.name.get());
                reply.octets = name.unwrap_or_default().as_bytes();
            }
            self.replies.push(reply);
        }
        if within_content && matches!(event, Event::Began(_)) && !R::OBSERVES {
            passage.note(ViolationKind::ContentCutShort);
        }
        Ok(event)
    }

    /// Whether our method is the reply that is next. Another reply would be out of turn.
    #[inline]
    fn is_reply_due(&self, from: Side, method: &Method<'_>) -> Result<bool, Misuse> {
        let id = method.id();
        if self.replies.front().is_some_and(|reply| reply.id == id) {
            return Ok(true);
        }
        // A client may answer the server's cancel although it asks for no reply.
        let optional = from == Side::Client && id == MethodId::BASIC_CANCEL_OK;
        match (Reply { id, octets: &[] }).method() {
            Some(_) if !optional => Err(Misuse::NotDue(id)),
            _ => Ok(false),
        }
    }

    fn begin_close<R: Stance>(
        &mut self,
        from: Side,
        close: &Close<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<Event, SendError> {
        let crossing = self.is_closed();
        if crossing && R::plays(from) {
            return Err(Misuse::Closed.into());
        }
        *self.closing.of_mut(from) = true;
        self.close(passage.ended);
        passage.check_text(close.reply_text);
        let (channel, code) = (self.number(), close.reply_code);
        let cause = MethodId::new(close.class_id, close.method_id);
        Ok(match from {
            _ if crossing => Event::Nothing,
            Side::Server if cause == MethodId::BASIC_CONSUME => Event::Refused { channel, code },
            _ => Event::Closed {
                part: Part::Channel(channel),
                code: Some(code),
            },
        })
    }
}
