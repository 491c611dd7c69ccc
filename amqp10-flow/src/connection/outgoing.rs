//! Our own frames. Each is checked in full before anything changes.

use super::event::{Ended, Event, OnEnded, Value};
use super::ids::Subject;
use super::machine::{Claim, Connection, Ledger, LinkFlags, PEER, US, either};
use super::pairs::Address;
use super::router::handle_in;
use crate::blocked::refusal;
use crate::link::initial_count;
use crate::store::index::Index;
use crate::{
    Attach, Begin, Detach, End, Flow, Frame, Misuse, OtherKind, Performative, SendError,
    SessionWindow, Storage, Transfer, ViolationKind as Kind,
};

const NO_SESSION: Misuse = Misuse::WouldViolate(Kind::SessionState);
const NO_LINK: Misuse = Misuse::WouldViolate(Kind::UnattachedHandle);

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Connection<S, V, Links, Sessions> {
    /// Takes any frame that you are about to write, whoever built it, and says what it did. Write
    /// it only on `Ok`, and before any frame that is reported later. `ended` is called for each
    /// delivery and link that it brought to an end.
    ///
    /// In async code, report the frame and put it in the write buffer with no `.await` between
    /// the two, so that a dropped future cannot leave a frame counted and unwritten.
    ///
    /// # Errors
    /// A transfer is blocked, or the frame is a mistake: it breaks a rule, names a channel, a
    /// handle or a delivery that is not there, or needs storage that is full. Nothing changed.
    #[inline]
    pub fn sent_frame(
        &mut self,
        frame: &Frame<'_>,
        mut ended: impl FnMut(Ended<V>),
    ) -> Result<Event, SendError> {
        self.send(frame, Claim::None, &mut ended)
    }

    pub(super) fn send(
        &mut self,
        frame: &Frame<'_>,
        claim: Claim,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, SendError> {
        if matches!(frame, Frame::ProtocolHeader(_)) && self.is_used() {
            return Err(Misuse::StillConnected.into());
        }
        // Nothing may follow our `close` (section 2.4.3).
        if *self.closed.of(US) {
            return Err(Misuse::Closed.into());
        }
        let (channel, performative) = match frame {
            Frame::Performative {
                channel,
                performative,
            } => (*channel, performative),
            Frame::Other(open) if open.kind() == OtherKind::Open => {
                self.note_open(US, open);
                return Ok(Event::Nothing);
            }
            Frame::Other(close) if close.kind() == OtherKind::Close => {
                *self.closed.of_mut(US) = true;
                return Ok(Event::Closed(Subject::Connection));
            }
            _ => return Ok(Event::Nothing),
        };
        if *self.closed.of(PEER) {
            return Err(Misuse::Closed.into());
        }
        let known = self.router.sessions.at(Address::channel(US, channel));
        let session = match (performative, known) {
            (Performative::Begin(begin), None) => return Ok(self.sent_begin(channel, begin)?),
            (_, session) => session.ok_or(Kind::SessionState).map_err(Misuse::from)?,
        };
        Ok(match performative {
            Performative::Transfer(transfer) => {
                return self.sent_transfer(session, transfer, claim, ended);
            }
            Performative::Disposition(range) => {
                self.sent_disposition(session, range, ended)?;
                return Ok(Event::Nothing);
            }
            Performative::Begin(_) => Err(NO_SESSION),
            Performative::Attach(attach) => self.sent_attach(session, attach),
            Performative::Flow(flow) => self.sent_flow(session, flow),
            Performative::Detach(detach) => self.sent_detach(session, detach, ended),
            Performative::End(end) => self.sent_end(session, end),
        }?)
    }

    #[cold]
    fn sent_begin(&mut self, channel: u16, begin: &Begin<'_>) -> Result<Event, Misuse> {
        let (session, event) = self.pair_begin(US, channel, begin).map_err(mistake)?;
        let session = self.router.sessions.get_mut(session).ok_or(NO_SESSION)?;
        let ledger = &mut session.state.ledger;
        ledger.set_window(SessionWindow::frames(begin.incoming_window));
        ledger.sent_begin(begin)?;
        session.review(&mut self.router.marked_sessions);
        Ok(event)
    }

    #[cold]
    fn sent_attach(&mut self, session: Index, attach: &Attach<'_>) -> Result<Event, Misuse> {
        let state = self.router.session_state(session);
        state.filter(|it| it.ledger.is_open()).ok_or(NO_SESSION)?;
        // This is all that a new link's ledger could refuse.
        initial_count(attach, attach.role)?;
        let at = handle_in(session, US, attach.handle);
        let (link, event) = self.pair_attach(at, attach).map_err(mistake)?;
        let link = self.router.links.get_mut(link).ok_or(NO_LINK)?;
        either!(&mut link.state.ledger, end => end.sent_attach(attach))?;
        link.review(&mut self.router.marked_links);
        Ok(event)
    }

    fn sent_flow(&mut self, session: Index, flow: &Flow<'_>) -> Result<Event, Misuse> {
        let entry = self.router.sessions.get_mut(session).ok_or(NO_SESSION)?;
        let left = entry.state.ledger.check_flow(flow)?;
        let mut subject = entry.subject();
        if let Some(half) = flow.link() {
            let at = handle_in(session, US, half.handle);
            let link = self.router.links.at_mut(at).ok_or(NO_LINK)?;
            let state = &mut link.state;
            match &mut state.ledger {
                Ledger::Receiver(receiver) => receiver.sent_flow(&half)?,
                Ledger::Sender(sender) => {
                    sender.sent_flow(&half)?;
                    if !sender.is_draining() {
                        state.flags.remove(LinkFlags::DRY);
                    }
                }
            }
            link.end_turn(&mut self.router.marked_links);
            subject = link.subject();
        }
        entry.state.ledger.count_flow(flow, left);
        entry.review(&mut self.router.marked_sessions);
        Ok(Event::Window(subject))
    }

    fn sent_transfer(
        &mut self,
        session: Index,
        transfer: &Transfer<'_>,
        claim: Claim,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, SendError> {
        let at = handle_in(session, US, transfer.handle);
        let session = self.router.sessions.get_mut(session).ok_or(NO_SESSION)?;
        let link = self.router.links.at_mut(at).ok_or(NO_LINK)?;
        if link.sender != US {
            return Err(Misuse::from(Kind::WrongRole).into());
        }
        let ledger = &session.state.ledger;
        let sender = link.open_sender(ledger)?;
        claim.check(ledger, sender, link.state.reserved)?;
        let part = sender.check_transfer(transfer)?;
        // Two tasks that each asked for the next transfer before either sent it have the same id.
        if part.is_first() && ledger.has_used(part.delivery().id()) {
            let field = "transfer.delivery-id";
            return Err(Misuse::Stale { field }.into());
        }
        let (tree, deliveries) = (session.unsettled.of_mut(US), &mut self.router.deliveries);
        let added = (deliveries.add(tree, link, &part, self.set_aside)).map_err(refusal)?;
        let event = deliveries.follow(tree, link, &part, added, ended);
        session.state.ledger.count_transfer(transfer);
        if let Ledger::Sender(sender) = &mut link.state.ledger {
            sender.count_transfer(transfer, &part);
        }
        session.review(&mut self.router.marked_sessions);
        link.review(&mut self.router.marked_links);
        Ok(event)
    }

    /// The link's deliveries stay until the peer's `detach`, since their dispositions may cross.
    #[cold]
    fn sent_detach(
        &mut self,
        session: Index,
        detach: &Detach<'_>,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, Misuse> {
        let at = handle_in(session, US, detach.handle);
        let entry = self.router.links.at_mut(at).ok_or(NO_LINK)?;
        either!(&mut entry.state.ledger, end => end.sent_detach(detach))?;
        let (link, subject) = (entry.key.index, entry.subject());
        self.router.marked_links.set(link, false);
        if self.router.links.release(link, US) {
            self.remove_link(link, ended);
        }
        Ok(Event::Closed(subject))
    }

    /// The session's links stay until the peer's `end`, and are gone if that has come.
    #[cold]
    fn sent_end(&mut self, session: Index, end: &End<'_>) -> Result<Event, Misuse> {
        let entry = self.router.sessions.get_mut(session).ok_or(NO_SESSION)?;
        entry.state.ledger.sent_end(end)?;
        let (subject, mut at) = (entry.subject(), None);
        while let Some(link) = self.router.next_link(session, at) {
            if let Some(state) = self.router.link_state(link) {
                state.flags.insert(LinkFlags::SILENCED);
            }
            self.router.marked_links.set(link, false);
            at = Some(link);
        }
        self.router.marked_sessions.set(session, false);
        if self.router.sessions.release(session, US) {
            self.router.remove_session(session);
        }
        Ok(Event::Closed(subject))
    }
}

/// Full storage is our own limit, and no rule that the peer would see broken.
fn mistake(kind: Kind) -> Misuse {
    match kind {
        Kind::NoRoomForSession | Kind::NoRoomForLink => Misuse::StorageFull,
        kind => kind.into(),
    }
}
