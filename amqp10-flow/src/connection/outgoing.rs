//! Our own frames. Each is checked in full before anything changes.

use super::event::{Ended, Event, Fate, OnEnded, Value};
use super::ids::Subject;
use super::machine::{Claim, Connection, Ledger, LinkFlags, PEER, US, either};
use super::pairs::Address;
use super::router::{Stage, handle_in, sender_of};
use crate::blocked::refusal;
use crate::link::initial_count;
use crate::store::index::Index;
use crate::{
    Attach, Begin, Detach, Disposition, End, Flow, Frame, Handle, Misuse, OtherKind, Performative,
    ReceiverSettleMode, Role, SendError, Session, SessionWindow, Storage, Transfer,
    ViolationKind as Kind,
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
            (_, session) => session.ok_or(NO_SESSION)?,
        };
        Ok(match performative {
            Performative::Transfer(transfer) => {
                return self.sent_transfer(session, transfer, claim, ended);
            }
            Performative::Begin(_) => Err(NO_SESSION),
            Performative::Attach(attach) => self.sent_attach(session, attach),
            Performative::Flow(flow) => self.sent_flow(session, flow),
            Performative::Disposition(range) => self.sent_disposition(session, range, ended),
            Performative::Detach(detach) => self.sent_detach(session, detach, ended),
            Performative::End(end) => self.sent_end(session, end),
        }?)
    }

    fn sent_begin(&mut self, channel: u16, begin: &Begin<'_>) -> Result<Event, Misuse> {
        let (session, event) = self.pair_begin(US, channel, begin).map_err(mistake)?;
        let ledger = self.our_session(session)?;
        ledger.set_window(SessionWindow::frames(begin.incoming_window));
        ledger.sent_begin(begin)?;
        self.review_session(session);
        Ok(event)
    }

    fn sent_attach(&mut self, session: Index, attach: &Attach<'_>) -> Result<Event, Misuse> {
        if !self.our_session(session)?.is_open() {
            return Err(NO_SESSION);
        }
        // This is all that a new link's ledger could refuse.
        initial_count(attach, attach.role)?;
        let at = handle_in(session, US, attach.handle);
        let (link, event) = self.pair_attach(at, attach).map_err(mistake)?;
        let state = self.router.link_state(link).ok_or(NO_LINK)?;
        either!(&mut state.ledger, end => end.sent_attach(attach))?;
        self.review_link(link);
        Ok(event)
    }

    #[inline]
    fn sent_flow(&mut self, session: Index, flow: &Flow<'_>) -> Result<Event, Misuse> {
        self.our_session(session)?.check_flow(flow)?;
        let mut subject = self.router.session_subject(session);
        if let Some(half) = flow.link() {
            let link = self.our_link(session, half.handle)?;
            let state = self.router.link_state(link).ok_or(NO_LINK)?;
            match &mut state.ledger {
                Ledger::Receiver(receiver) => receiver.sent_flow(&half)?,
                Ledger::Sender(sender) => {
                    sender.sent_flow(&half)?;
                    if !sender.is_draining() {
                        state.flags.remove(LinkFlags::DRY);
                    }
                }
            }
            self.end_turn(link);
            subject = Subject::Link(self.router.link_id(link));
        }
        self.our_session(session)?.sent_flow(flow)?;
        self.review_session(session);
        Ok(Event::Window(subject))
    }

    #[inline]
    fn sent_transfer(
        &mut self,
        session: Index,
        transfer: &Transfer<'_>,
        claim: Claim,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, SendError> {
        let link = self.our_link(session, transfer.handle)?;
        let Some(Ledger::Sender(sender)) = self.router.links.get(link).map(|l| &l.state.ledger)
        else {
            return Err(Misuse::from(Kind::WrongRole).into());
        };
        self.check_windows(link, claim)?;
        let part = sender.check_transfer(transfer)?;
        // Two tasks that each asked for the next transfer before either sent it have the same id.
        if part.is_first() && self.our_session(session)?.has_used(part.delivery().id()) {
            let field = "transfer.delivery-id";
            return Err(Misuse::Stale { field }.into());
        }
        let added = self.router.add_delivery(link, part, self.set_aside);
        let added = added.map_err(refusal)?;
        self.our_session(session)?.sent_transfer(transfer)?;
        if let Some(Ledger::Sender(sender)) = self.router.link_state(link).map(|s| &mut s.ledger) {
            sender.count_transfer(transfer, part);
        }
        let event = self.router.follow(link, part, added, ended);
        self.review_session(session);
        self.review_link(link);
        Ok(event)
    }

    #[inline]
    fn sent_disposition(
        &mut self,
        session: Index,
        disposition: &Disposition<'_>,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, Misuse> {
        self.check_disposition(session, disposition)?;
        let mut covered = self.router.covered(session, US, disposition)?;
        let outcome = disposition.outcome();
        while let Some((leaf, record)) = self.router.next(&mut covered) {
            let waits =
                disposition.role == Role::Receiver && leaf.mode == ReceiverSettleMode::Second;
            if disposition.settled {
                let fate = Fate::Settled(outcome);
                self.release((record.link, leaf.owner, leaf.id), fate, ended);
            } else if let Some(outcome) = outcome.filter(|_| waits) {
                self.router.set_stage(leaf.owner, Stage::Told(outcome));
            }
            self.end_turn(record.link);
        }
        Ok(Event::Nothing)
    }

    /// A range may pass over settled deliveries, but must start and end at outstanding ones.
    #[inline]
    fn check_disposition(&self, session: Index, range: &Disposition<'_>) -> Result<(), Misuse> {
        let mut covered = self.router.covered(session, US, range)?;
        let we_settle_first = range.settled && range.role == Role::Receiver;
        let mut ends = None;
        while let Some((leaf, _)) = self.router.next(&mut covered) {
            let delivery_id = leaf.id;
            if we_settle_first && leaf.mode == ReceiverSettleMode::Second {
                return Err(Misuse::SenderSettlesFirst { delivery_id });
            }
            ends = Some((ends.map_or(delivery_id, |(first, _)| first), delivery_id));
        }
        let (first, last) = (range.first, range.last.unwrap_or(range.first));
        let other_sender = sender_of(PEER, range.role);
        match ends {
            Some(ends) if ends == (first, last) => Ok(()),
            Some((found, _)) if found == first => Err(Misuse::NotOutstanding { delivery_id: last }),
            None if self
                .router
                .find_delivery(session, other_sender, first)
                .is_some() =>
            {
                Err(Kind::WrongRole.into())
            }
            _ => Err(Misuse::NotOutstanding { delivery_id: first }),
        }
    }

    /// The link's deliveries stay until the peer's `detach`, since their dispositions may cross.
    fn sent_detach(
        &mut self,
        session: Index,
        detach: &Detach<'_>,
        ended: OnEnded<'_, V>,
    ) -> Result<Event, Misuse> {
        let link = self.our_link(session, detach.handle)?;
        let state = self.router.link_state(link).ok_or(NO_LINK)?;
        either!(&mut state.ledger, end => end.sent_detach(detach))?;
        let event = Event::Closed(Subject::Link(self.router.link_id(link)));
        self.router.marked_links.set(link, false);
        if self.router.links.release(link, US) {
            self.remove_link(link, ended);
        }
        Ok(event)
    }

    /// The session's links stay until the peer's `end`, and are gone if that has come.
    fn sent_end(&mut self, session: Index, end: &End<'_>) -> Result<Event, Misuse> {
        self.our_session(session)?.sent_end(end)?;
        let event = Event::Closed(self.router.session_subject(session));
        let mut at = None;
        while let Some(link) = self.router.next_link(session, at) {
            self.router.marked_links.set(link, false);
            at = Some(link);
        }
        self.router.marked_sessions.set(session, false);
        if self.router.sessions.release(session, US) {
            self.router.remove_session(session);
        }
        Ok(event)
    }

    #[inline]
    fn our_session(&mut self, session: Index) -> Result<&mut Session, Misuse> {
        Ok(&mut self.router.session_state(session).ok_or(NO_SESSION)?.ledger)
    }

    #[inline]
    fn our_link(&self, session: Index, handle: Handle) -> Result<Index, Misuse> {
        (self.router.links.at(handle_in(session, US, handle))).ok_or(NO_LINK)
    }
}

/// Full storage is our own limit, and no rule that the peer would see broken.
fn mistake(kind: Kind) -> Misuse {
    match kind {
        Kind::NoRoomForSession | Kind::NoRoomForLink => Misuse::StorageFull,
        kind => kind.into(),
    }
}
