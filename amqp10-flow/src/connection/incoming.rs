//! The peer's frames.

use super::event::{Ended, Event, Fate, OnEnded, Value, Verdict};
use super::ids::Subject;
use super::machine::{Connection, Ledger, LinkFlags, PEER, either};
use super::pairs::Address;
use super::router::{NO_LINK, NO_SESSION, Stage, Step, handle_in};
use crate::link::destroys;
use crate::store::index::Index;
use crate::store::slab::Key;
use crate::{
    Attach, Begin, Detach, Disposition, Flow, Frame, Handle, OtherKind, Performative, Role,
    Session, Storage, Transfer, Violation, ViolationKind as Kind,
};

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Connection<S, V, Links, Sessions> {
    /// Takes any frame that has arrived, and says what it did. `ended` is called for each delivery
    /// and link that it brought to an end.
    ///
    /// A transfer's payload is not read, so the frame may come from `wire::decode_head`.
    #[inline]
    pub fn on_frame(&mut self, frame: &Frame<'_>, mut ended: impl FnMut(Ended<V>)) -> Verdict {
        let mut verdict = Verdict::NOTHING;
        let step = self.receive(frame, &mut verdict, &mut ended);
        verdict.note(step);
        verdict
    }

    fn receive(&mut self, frame: &Frame<'_>, verdict: &mut Verdict, ended: OnEnded<'_, V>) -> Step {
        let (channel, performative) = match frame {
            Frame::Performative {
                channel,
                performative,
            } => (*channel, performative),
            Frame::Other(open) if open.kind() == OtherKind::Open => {
                self.note_open(PEER, open);
                return Ok(());
            }
            Frame::Other(close) if close.kind() == OtherKind::Close => {
                *self.closed.of_mut(PEER) = true;
                self.remove_sessions(ended);
                verdict.event = Event::Closed(Subject::Connection);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let known = self.router.sessions.at(Address::channel(PEER, channel));
        let session = match (performative, known) {
            (Performative::Begin(begin), None) => return self.on_begin(channel, begin, verdict),
            (_, session) => session.ok_or(NO_SESSION)?,
        };
        verdict.subject = self.router.session_subject(session);
        let admitted = self.peers_session(session)?.admits()?;
        match performative {
            Performative::Begin(_) => Err(NO_SESSION),
            Performative::End(_) => self.on_end(session, verdict, ended),
            // Our `end` had an error, so the rest is dropped (section 2.5.4).
            _ if !admitted => Ok(()),
            Performative::Attach(attach) => self.on_attach(session, attach, verdict),
            Performative::Flow(flow) => self.on_flow(session, flow, verdict),
            Performative::Transfer(transfer) => self.on_transfer(session, transfer, verdict, ended),
            Performative::Disposition(range) => self.on_disposition(session, range, ended),
            Performative::Detach(detach) => self.on_detach(session, detach, verdict, ended),
        }
    }

    fn on_begin(&mut self, channel: u16, begin: &Begin<'_>, verdict: &mut Verdict) -> Step {
        if *self.closed.of(PEER) {
            return Err(NO_SESSION);
        }
        let (session, event) = self
            .pair_begin(PEER, channel, begin)
            .map_err(Kind::ignored)?;
        (verdict.subject, verdict.event) = (self.router.session_subject(session), event);
        self.peers_session(session)?.on_begin(begin)
    }

    fn on_attach(&mut self, session: Index, attach: &Attach<'_>, verdict: &mut Verdict) -> Step {
        let at = handle_in(session, PEER, attach.handle);
        let (link, event) = self.pair_attach(at, attach).map_err(Kind::ignored)?;
        (verdict.subject, verdict.event) = (Subject::Link(self.router.link_id(link)), event);
        let step = either!(self.ledger(link)?, end => end.on_attach(attach));
        self.review_link(link);
        step
    }

    fn on_flow(&mut self, session: Index, flow: &Flow<'_>, verdict: &mut Verdict) -> Step {
        verdict.note(self.peers_session(session)?.on_flow(flow));
        self.review_session(session);
        verdict.event = Event::Window(verdict.subject);
        let Some(half) = flow.link() else {
            return Ok(());
        };
        let link = (self.peers_link(session, half.handle, verdict)).map_err(Violation::applied)?;
        let id = self.router.link_id(link);
        let state = self.router.link_state(link).ok_or(NO_LINK)?;
        verdict.event = Event::Window(verdict.subject);
        let step = match &mut state.ledger {
            Ledger::Sender(sender) => {
                let step = sender.on_flow(&half);
                state.flags.remove(LinkFlags::DRY);
                if sender.is_draining() {
                    verdict.event = Event::DrainRequested(id);
                }
                step
            }
            Ledger::Receiver(receiver) => {
                let awaited = receiver.awaits_drain();
                let step = receiver.on_flow(&half);
                if awaited && !receiver.awaits_drain() {
                    verdict.event = Event::Drained(id);
                }
                step
            }
        };
        self.review_link(link);
        step.map_err(Violation::applied)
    }

    #[inline]
    fn on_transfer(
        &mut self,
        session: Index,
        transfer: &Transfer<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        // The frame uses the session window, whatever the link makes of it.
        verdict.note(self.peers_session(session)?.on_transfer());
        self.review_session(session);
        let link = self.peers_link(session, transfer.handle, verdict);
        let link = link.map_err(Violation::applied)?;
        let Ledger::Receiver(receiver) = self.ledger(link)? else {
            return Err(Kind::WrongRole.applied());
        };
        let part = receiver.on_transfer(transfer).or_else(|violation| {
            let part = violation.part().ok_or(violation.applied())?;
            verdict.add(violation);
            Ok(part)
        })?;
        verdict.begins_delivery = part.is_first();
        let added = self.router.add_delivery(link, part, self.set_aside);
        if added.is_err() {
            // No disposition will find it.
            either!(self.ledger(link)?, end => end.release(part.delivery().id()).ok());
        }
        verdict.event = (self.router).follow(link, part, added.unwrap_or(Key::NONE), ended);
        self.review_link(link);
        added
            .map(drop)
            .map_err(|untracked| Kind::Untracked(untracked).applied().with_part(Some(part)))
    }

    /// Ids that are not outstanding are passed over, since the two ends' dispositions can cross.
    fn on_disposition(
        &mut self,
        session: Index,
        disposition: &Disposition<'_>,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let covered = self.router.covered(session, PEER, disposition);
        let (mut covered, outcome) = (covered.map_err(Kind::ignored)?, disposition.outcome());
        // A receiver's outcome is final, and it then waits for us to settle (section 2.8.3).
        let to_settle = outcome.filter(|_| disposition.role == Role::Receiver);
        if !disposition.settled && to_settle.is_none() {
            return Ok(());
        }
        while let Some((leaf, record)) = self.router.next(&mut covered) {
            let fate = Fate::Settled(outcome);
            if disposition.settled {
                self.release((record.link, leaf.owner, leaf.id), fate, ended);
            } else if let Some(outcome) = to_settle {
                self.router.report(leaf.owner, fate, ended);
                self.router.set_stage(leaf.owner, Stage::Concluded(outcome));
            }
            self.review_link(record.link);
        }
        Ok(())
    }

    fn on_detach(
        &mut self,
        session: Index,
        detach: &Detach<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let link = self.peers_link(session, detach.handle, verdict)?;
        let state = self.router.link_state(link).ok_or(NO_LINK)?;
        either!(&mut state.ledger, end => end.on_detach(detach))?;
        state.flags.set(LinkFlags::CLOSED, detach.closed);
        verdict.event = Event::Closed(verdict.subject);
        if self.router.links.release(link, PEER) {
            self.remove_link(link, ended);
            return Ok(());
        }
        // On a link that is only suspended, what we owe can still go before our answer.
        if destroys(detach) {
            self.router.lose_deliveries(link, ended);
        }
        self.review_link(link);
        Ok(())
    }

    fn on_end(&mut self, session: Index, verdict: &mut Verdict, ended: OnEnded<'_, V>) -> Step {
        self.peers_session(session)?.on_end()?;
        verdict.event = Event::Closed(verdict.subject);
        self.remove_links(session, ended);
        if self.router.sessions.release(session, PEER) {
            self.router.remove_session(session);
        } else {
            self.review_session(session);
        }
        Ok(())
    }

    #[inline]
    fn peers_session(&mut self, session: Index) -> Result<&mut Session, Violation> {
        Ok(&mut self.router.session_state(session).ok_or(NO_SESSION)?.ledger)
    }

    #[inline]
    fn peers_link(
        &self,
        session: Index,
        handle: Handle,
        verdict: &mut Verdict,
    ) -> Result<Index, Violation> {
        let link = (self.router.links.at(handle_in(session, PEER, handle))).ok_or(NO_LINK)?;
        verdict.subject = Subject::Link(self.router.link_id(link));
        Ok(link)
    }

    #[inline]
    fn ledger(&mut self, link: Index) -> Result<&mut Ledger, Violation> {
        Ok(&mut self.router.link_state(link).ok_or(NO_LINK)?.ledger)
    }
}
