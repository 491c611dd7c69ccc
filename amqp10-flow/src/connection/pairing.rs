//! Pairs a machine's begins and attaches, whichever side asks and whichever answers.

use super::event::{Event, Value};
use super::ids::Subject;
use super::machine::{Connection, SessionState, US};
use super::pairs::{Address, Number, Topic};
use super::router::topic;
use crate::side::PerSide;
use crate::store::index::Index;
use crate::{
    Attach, Begin, Handle, Role, Serial, Session, SessionWindow, Side, Storage,
    ViolationKind as Kind,
};

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Connection<S, V, Links, Sessions> {
    /// Finds the session that a `begin` on a free channel answers, or adds the one that it asks for.
    pub(super) fn pair_begin(
        &mut self,
        author: Side,
        channel: u16,
        begin: &Begin<'_>,
    ) -> Result<(Index, Event), Kind> {
        let max = *self.channel_max.of(author.peer());
        if channel > max {
            return Err(Kind::ChannelAboveMax { channel, max });
        }
        let at = Address::channel(author, channel);
        let (session, event): (_, fn(Subject) -> Event) = match begin.remote_channel {
            Some(remote) => {
                let topic = Topic::of_channel(author.peer(), remote);
                let session = (self.router.sessions.awaiting(topic)).ok_or(Kind::SessionState)?;
                self.router.sessions.assign(session, at, Number::Stated);
                (session, Event::Opened)
            }
            None => {
                // Our own `begin` sets both of these.
                let ledger = Session::new(Serial::new(0), SessionWindow::MAX);
                let handle_max = PerSide::both(Handle(u32::MAX));
                let topic = Some(Topic::of_channel(author, channel));
                let session =
                    (self.router).add_session(at, topic, SessionState { ledger, handle_max });
                (session.ok_or(Kind::NoRoomForSession)?, Event::Requested)
            }
        };
        if let Some(state) = self.router.session_state(session) {
            *state.handle_max.of_mut(author) = begin.handle_max;
        }
        Ok((session, event(self.router.session_subject(session))))
    }

    /// Finds the link that an `attach` answers, or adds the one that it asks for.
    pub(super) fn pair_attach(
        &mut self,
        at: Address,
        attach: &Attach<'_>,
    ) -> Result<(Index, Event), Kind> {
        let session = self
            .router
            .session_state(at.scope)
            .ok_or(Kind::SessionState)?;
        let (handle, max) = (attach.handle, *session.handle_max.of(at.side.peer()));
        if handle > max {
            return Err(Kind::HandleAboveMax { handle, max });
        } else if self.router.links.at(at).is_some() {
            return Err(Kind::HandleInUse);
        }
        if let Some(link) = self
            .router
            .links
            .awaiting(topic(at, at.side.peer(), attach))
        {
            return Ok((link, self.router.answer_link(link, at, attach)));
        }
        let we_send = (attach.role == Role::Sender) == (at.side == US);
        let state = self.new_link(if we_send {
            Role::Sender
        } else {
            Role::Receiver
        });
        let link = (self.router.add_link(at, Some(attach), state)).ok_or(Kind::NoRoomForLink)?;
        Ok((
            link,
            Event::Requested(Subject::Link(self.router.link_id(link))),
        ))
    }
}
