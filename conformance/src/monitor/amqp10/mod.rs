//! Follows an AMQP 1.0 connection through its [`Observer`], with a meter for each link.

mod judge;
mod link;
mod remarks;

use alloc::{boxed::Box, format, vec::Vec};

use amqp10_flow::{
    self as amqp, Disposition, Ended, Event, Fate, Frame, Growable, LinkId, Observer, Performative,
    Role, SessionId, Subject, Verdict, Violation,
    wire::{self, DecodeErrorKind, Decoded, MaxSize},
};

use super::{
    finding::Kind,
    journal::Journal,
    lane::Gate,
    options::{Protocol, Side},
    report::Scope,
    shape::{self, Probe},
    small_map::SmallMap,
    stream::{self, Step},
    text::clip,
    touched::Touched,
};
use judge::{Section, Suspended, judge, judge_stray};
use link::{Link, level, window_number};

#[derive(Clone, Debug, Default)]
pub(super) struct Follower {
    observer: Observer<Growable>,
    /// By [`SessionId::index`].
    sessions: SmallMap<usize, Session>,
    links: SmallMap<LinkId, Box<Link>>,
    touched_sessions: Touched<usize>,
    touched_links: Touched<LinkId>,
    /// What the current frame ended.
    ended: Vec<Ended>,
}

#[derive(Clone, Debug)]
struct Session {
    id: SessionId,
    /// The channel of the side that was seen first.
    channel: u16,
    early_id: Suspended,
}

impl Session {
    fn name(&self) -> impl core::fmt::Display + use<> {
        format!("the session on channel {}", self.channel)
    }

    fn retire(mut self, journal: &mut Journal) {
        let name = self.name();
        self.early_id.resolve(None, None, &name, journal);
        self.reopen(journal);
    }

    fn reopen(&self, journal: &mut Journal) {
        for sender in [Side::Client, Side::Server] {
            journal.set_shared(Gate::SessionWindow, window_number(self.id, sender), false);
        }
    }
}

impl Follower {
    fn frame(&mut self, from: Side, frame: &Frame<'_>, journal: &mut Journal) {
        let verdict = (self.observer).observe(observed(from), frame, |it| self.ended.push(it));
        match frame {
            Frame::Performative {
                channel,
                performative,
            } => self.performative(from, *channel, performative, &verdict, journal),
            Frame::Other(close) if verdict.event == Event::Closed(Subject::Connection) => {
                remarks::with_error(close.error(), |error| {
                    journal.close(from, Scope::Connection, error);
                });
                for link in self.links.values_mut() {
                    link.meter.stop(journal);
                }
            }
            _ => {}
        }
        if !self.ended.is_empty() {
            self.retire_ended(journal);
        }
    }

    fn performative(
        &mut self,
        from: Side,
        channel: u16,
        performative: &Performative<'_>,
        verdict: &Verdict,
        journal: &mut Journal,
    ) {
        let (session, link) = match verdict.subject {
            Subject::Connection => (None, None),
            Subject::Session(session) => (Some(session), None),
            Subject::Link(link) => (self.observer.session_of(link), Some(link)),
        };
        let named = session.map_or(channel, |id| self.meet_session(id, channel, journal));
        if let Some((link, session)) = link.zip(session) {
            self.meet_link(link, (session, named), performative, journal);
        }
        if verdict.violation.is_some() {
            for violation in verdict.violations() {
                if !judge_stray(&violation, from, named, performative, journal) {
                    self.judge(violation, from, (session, link), journal);
                }
            }
        }
        match performative {
            Performative::Disposition(range) => self.disposition(from, session, range, journal),
            Performative::End(end) => {
                remarks::with_error(end.error, |error| {
                    journal.close(from, Scope::Session(channel), error);
                });
                for id in session.into_iter().flat_map(|id| self.observer.links(id)) {
                    if let Some(link) = self.links.get_mut(id) {
                        link.meter.stop(journal);
                    }
                }
            }
            Performative::Detach(detach)
                if !journal.complete && link.is_none_or(|id| self.links.get(id).is_none()) =>
            {
                remarks::with_error(detach.error, |error| {
                    journal.close(from, Scope::UnknownLink, error);
                });
            }
            Performative::Begin(_) if matches!(verdict.event, Event::Opened(_)) => {
                if let Some(session) = session.and_then(|id| self.sessions.get_mut(id.index())) {
                    let name = session.name();
                    session.early_id.resolve(None, None, &name, journal);
                }
            }
            _ => {}
        }
        if let Some(link) = link {
            self.link_frame(link, from, performative, verdict, journal);
        }
        if let Some((id, ledger)) = session.and_then(|id| Some((id, self.observer.session(id)?))) {
            for sender in [Side::Client, Side::Server] {
                let shut = ledger.window(observed(sender)) == Some(0);
                journal.set_shared(Gate::SessionWindow, window_number(id, sender), shut);
            }
        }
    }

    /// Gives the channel by which the session is known.
    fn meet_session(&mut self, id: SessionId, channel: u16, journal: &mut Journal) -> u16 {
        self.touched_sessions.insert(id.index());
        if let Some(session) = self.sessions.get(id.index()).filter(|it| it.id == id) {
            return session.channel;
        }
        let session = Session {
            id,
            channel,
            early_id: Suspended::default(),
        };
        if let Some(earlier) = self.sessions.remove(id.index()) {
            earlier.retire(journal);
        }
        self.sessions.get_or_insert_with(id.index(), || session);
        channel
    }

    /// Gives a link its meter, at the `attach` or the transfer that shows its direction.
    fn meet_link(
        &mut self,
        id: LinkId,
        (session, channel): (SessionId, u16),
        performative: &Performative<'_>,
        journal: &mut Journal,
    ) {
        self.touched_links.insert(id);
        if let Some(link) = self.links.get_mut(id) {
            // A handle was paired with this link by a guess, so what was known of it is void.
            let lost = |ended: &Ended| matches!(ended, Ended::Delivery { ticket, fate: Fate::Lost, .. } if ticket.link() == id);
            if self.ended.iter().any(lost) {
                link.lose(journal);
            }
            return;
        }
        let name = match performative {
            Performative::Attach(attach) => format!("link \"{}\"", clip(attach.name)),
            Performative::Transfer(transfer) => {
                format!("link with handle {} on channel {channel}", transfer.handle)
            }
            _ => return,
        };
        if let Some((sender, ledger)) = self.observer.sender(id).zip(self.observer.link(id)) {
            let mut link = Link::new(name, monitored(sender), session, journal);
            link.grant(ledger, ledger.is_draining(), journal);
            self.links.get_or_insert_with(id, || link);
        }
    }

    fn link_frame(
        &mut self,
        id: LinkId,
        from: Side,
        performative: &Performative<'_>,
        verdict: &Verdict,
        journal: &mut Journal,
    ) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if let Performative::Detach(detach) = performative {
            return remarks::with_error(detach.error, |error| {
                link.meter.close(from, error, journal);
            });
        }
        let Some(ledger) = self.observer.link(id) else {
            return;
        };
        match performative {
            Performative::Attach(attach) => {
                link.locate(attach);
                let lane = &link.meter.lane;
                (link.early_count).resolve(None, Some(lane.id), &lane.name, journal);
            }
            Performative::Flow(flow) if from != link.meter.lane.sender => {
                link.grant(ledger, flow.drain, journal);
            }
            _ => {}
        }
        if verdict.begins_delivery {
            link.meter.count_delivery(journal);
        }
        match verdict.event {
            Event::Completed(ticket) if self.observer.value(ticket).is_some() => {
                link.meter.hold(ticket.id().get().into(), None, journal);
            }
            _ => {}
        }
        link.observe(ledger, journal);
    }

    fn disposition(
        &mut self,
        from: Side,
        session: Option<SessionId>,
        disposition: &Disposition<'_>,
        journal: &mut Journal,
    ) {
        // The receiver has given its outcome, and waits for the sender to settle (2.6.12).
        let tells = disposition.role == Role::Receiver && disposition.outcome().is_some();
        if let Some(session) = session.filter(|_| tells && !disposition.settled) {
            for ticket in self
                .observer
                .covered_by(session, observed(from), disposition)
            {
                if let Some(link) = self.links.get_mut(ticket.link()) {
                    (link.meter).pass_turn(ticket.id().get().into(), from.peer(), journal);
                }
            }
        }
        let fate = remarks::fate(disposition);
        for ended in &self.ended {
            let Ended::Delivery { ticket, .. } = ended else {
                continue;
            };
            let id = ticket.link();
            if let Some((link, ledger)) = self.links.get_mut(id).zip(self.observer.link(id)) {
                link.meter.settle(ticket.id().get().into(), fate, journal);
                link.meter.gauge(level(ledger), journal);
            }
        }
        self.ended.clear();
        if disposition.role == Role::Receiver {
            journal.end_ack(from);
        }
    }

    fn judge(
        &mut self,
        violation: Violation,
        by: Side,
        (session, link): (Option<SessionId>, Option<LinkId>),
        journal: &mut Journal,
    ) {
        if violation.scope() == amqp::Scope::Link {
            if let Some(link) = link.and_then(|id| self.links.get_mut(id)) {
                let lane = &link.meter.lane;
                judge(
                    violation,
                    by,
                    &mut link.early_count,
                    Some(lane.id),
                    &lane.name,
                    journal,
                );
            }
        } else if let Some(session) = session.and_then(|id| self.sessions.get_mut(id.index())) {
            let name = session.name();
            judge(violation, by, &mut session.early_id, None, &name, journal);
        }
    }

    /// Deliveries that went down with their link stay in its meter, as its backlog.
    fn retire_ended(&mut self, journal: &mut Journal) {
        for ended in self.ended.drain(..) {
            if let Ended::Link { link: id, .. } = ended {
                self.touched_links.remove(id);
                if let Some(link) = self.links.remove(id) {
                    link.retire(journal);
                }
            }
        }
    }
}

impl stream::Follower for Follower {
    const PROBE: Probe = shape::amqp10;

    fn read(&mut self, from: Side, input: &[u8], journal: &mut Journal) -> Step {
        let decoded = match wire::decode_head(input, MaxSize::ANY) {
            // 2.2: a server refuses a version by naming its own.
            Err(error) if matches!(error.kind(), DecodeErrorKind::UnsupportedProtocol { .. }) => {
                return Step::Frame(8);
            }
            Err(error) => {
                journal.accuse(Kind::Malformed, from, None, Section("2.3"), error);
                wire::salvage(input, MaxSize::ANY)
            }
            decoded => decoded,
        };
        match &decoded {
            Ok(Decoded::Complete { value: head, used }) => {
                self.frame(from, &head.frame, journal);
                Step::Frame(used.saturating_add(head.remaining))
            }
            Ok(Decoded::NeedMore(_)) => Step::NeedMore,
            Err(_) => Step::Broken,
        }
    }

    fn protocol(&self) -> Protocol {
        Protocol::Amqp10
    }

    fn lose(&mut self, from: Side, journal: &mut Journal) {
        self.observer.lose(observed(from), |it| self.ended.push(it));
        for index in self.touched_sessions.take(self.sessions.keys()) {
            if let Some(session) = self.sessions.get(index) {
                session.reopen(journal);
            }
        }
        for id in self.touched_links.take(self.links.keys()) {
            if let Some(link) = self.links.get_mut(id) {
                link.lose(journal);
            }
        }
        self.retire_ended(journal);
    }

    fn finish(mut self, journal: &mut Journal) {
        while let Some(link) = self.links.pop_first() {
            link.retire(journal);
        }
        while let Some(session) = self.sessions.pop_first() {
            session.retire(journal);
        }
    }
}

const fn observed(side: Side) -> amqp::Side {
    match side {
        Side::Client => amqp::Side::Client,
        Side::Server => amqp::Side::Server,
    }
}

const fn monitored(side: amqp::Side) -> Side {
    match side {
        amqp::Side::Client => Side::Client,
        amqp::Side::Server => Side::Server,
    }
}
