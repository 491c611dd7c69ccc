//! A whole connection, watched from outside.

use super::event::{Ended, Event, Fate, OnEnded, Value, Verdict};
use super::ids::{LinkId, SessionId, Subject, Ticket};
use super::pairs::{Address, Number, Pairs, Topic};
use super::router::{Router, handle_in, topic};
use crate::side::PerSide;
use crate::storage::Plain;
use crate::store::index::Index;
use crate::store::slab::Key;
use crate::{
    Attach, Begin, Disposition, Flow, Frame, Handle, LinkFlow, LinkObserver, Misuse, OtherKind,
    Performative, Role, Serial, SessionObserver, Side, Storage, Transfer, Violation,
    ViolationKind as Kind,
};

type Step = Result<(), Violation>;

const NO_SESSION: Violation = Kind::SessionState.ignored();
const NO_LINK: Violation = Kind::UnattachedHandle.ignored();

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WatchedSession {
    ledger: SessionObserver,
    /// Every frame since its first `begin` has been seen.
    whole: bool,
}

impl WatchedSession {
    const NEW: Self = Self {
        ledger: SessionObserver::new(),
        whole: true,
    };
    const RUNNING: Self = Self {
        ledger: SessionObserver::mid_stream(),
        whole: false,
    };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WatchedLink {
    ledger: LinkObserver,
    /// Every frame since its first `attach` has been seen.
    whole: bool,
    /// A flow does not say its author's role. So until an `attach` or a transfer has shown which
    /// side sends, each side's latest flow waits here.
    undirected: Option<PerSide<Option<LinkFlow>>>,
    /// The era in which both attaches were seen, and the two handles surely named one link.
    paired_in: Option<u32>,
}

impl WatchedLink {
    const NEW: Self = Self {
        ledger: LinkObserver::new(),
        whole: true,
        undirected: None,
        paired_in: None,
    };
    const RUNNING: Self = Self {
        ledger: LinkObserver::mid_stream(),
        whole: false,
        undirected: Some(PerSide::both(None)),
        paired_in: None,
    };

    fn forget(&mut self) {
        (self.ledger, self.whole) = (LinkObserver::mid_stream(), false);
        self.undirected = self.undirected.and(Self::RUNNING.undirected);
    }
}

/// Follows both directions of a connection, for a proxy or an audit, and judges both ends by the
/// rules that a [`Connection`](crate::Connection) keeps. The type parameters are the same too.
///
/// It may stand anywhere on the path, so it reports only what no crossing of frames can explain.
/// Where it has missed a `begin` or an `attach`, it pairs the two sides' numbers by a guess, and
/// follows the link without judging it.
///
/// ```
/// use amqp10_flow::{
///     Attach, Begin, Fixed, Frame, Handle, Observer, Serial, SessionWindow, Side, Transfer,
///     ViolationKind,
/// };
///
/// let (handle, zero, begin) = (Handle(0), Serial::new(0), Begin::new(SessionWindow::MAX));
/// let mut observer = Observer::<Fixed<4>>::new();
/// for (from, frame) in [
///     (Side::Client, Frame::new(0, begin)),
///     (Side::Server, Frame::new(9, Begin { remote_channel: Some(0), ..begin })),
///     (Side::Client, Frame::new(0, Attach::receiver("orders", handle))),
///     (Side::Server, Frame::new(9, Attach::sender("orders", handle, zero))),
/// ] {
///     observer.observe(from, &frame, drop).strict()?;
/// }
///
/// let uninvited = Frame::new(9, Transfer::new(handle, zero, b"tag"));
/// let overrun = observer.observe(Side::Server, &uninvited, drop).violation.unwrap();
/// assert!(matches!(overrun.kind(), ViolationKind::CreditOverrun { .. }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Observer<S: Storage, V: Value = (), Links: Storage = S, Sessions: Storage = Links> {
    /// Its marked sessions and links are those that have had a frame since the last loss. A loss
    /// need not visit the others, of which nothing is known already.
    router: Router<S, V, Links, Sessions, WatchedLink, WatchedSession>,
    /// Every frame of the connection has been seen.
    complete: bool,
    lost: PerSide<bool>,
    /// Counts the losses in which a handle may have passed to another link unnoticed.
    era: u32,
}

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Default
    for Observer<S, V, Links, Sessions>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Observer<S, V, Links, Sessions> {
    /// For a connection that is watched from its first frame.
    #[must_use]
    pub const fn new() -> Self {
        Self::starting(true)
    }

    /// For a connection that is running already.
    #[must_use]
    pub const fn mid_stream() -> Self {
        Self::starting(false)
    }

    const fn starting(complete: bool) -> Self {
        Self {
            router: Router::NEW,
            complete,
            lost: PerSide::both(false),
            era: 0,
        }
    }

    /// A session's ledger.
    #[must_use]
    pub fn session(&self, session: SessionId) -> Option<&SessionObserver> {
        Some(&self.router.session(session)?.ledger)
    }

    /// A link's ledger.
    #[must_use]
    pub fn link(&self, link: LinkId) -> Option<&LinkObserver> {
        Some(&self.router.link(link)?.state.ledger)
    }

    /// The session that a link is on.
    #[must_use]
    pub fn session_of(&self, link: LinkId) -> Option<SessionId> {
        self.router.session_of(link)
    }

    /// A session's links.
    pub fn links(&self, session: SessionId) -> impl Iterator<Item = LinkId> + '_ {
        let index = self.router.sessions.find(session.0);
        (index
            .into_iter()
            .flat_map(|index| self.router.links_of(index)))
        .map(|link| self.router.link_id(link))
    }

    /// The side that sends on a link, once a frame has shown it.
    #[must_use]
    pub fn sender(&self, link: LinkId) -> Option<Side> {
        let entry = self.router.link(link)?;
        entry.state.undirected.is_none().then_some(entry.sender)
    }

    /// The unsettled deliveries that a disposition from `author` is about, oldest first.
    pub fn covered_by(
        &self,
        session: SessionId,
        author: Side,
        disposition: &Disposition<'_>,
    ) -> impl Iterator<Item = Ticket> + use<'_, S, V, Links, Sessions> {
        let index = self.router.sessions.find(session.0);
        let mut covered = index.and_then(|at| self.router.covered(at, author, disposition).ok());
        core::iter::from_fn(move || {
            self.router
                .ticket(self.router.next(covered.as_mut()?)?.0.owner)
        })
    }

    /// Your value for a link.
    #[must_use]
    pub fn link_value(&self, link: LinkId) -> Option<V> {
        Some(self.router.link(link)?.value)
    }

    /// Your value for an unsettled delivery.
    #[must_use]
    pub fn value(&self, ticket: Ticket) -> Option<V> {
        self.router.value(ticket)
    }

    /// Keeps `value` with an unsettled delivery.
    ///
    /// # Errors
    /// The delivery has ended, or was sent settled.
    pub fn set_value(&mut self, ticket: Ticket, value: V) -> Result<(), Misuse> {
        self.router.set_value(ticket, value)
    }

    /// Keeps `value` with a link.
    ///
    /// # Errors
    /// The link is gone.
    pub fn set_link_value(&mut self, link: LinkId, value: V) -> Result<(), Misuse> {
        self.router.set_link_value(link, value)
    }

    /// Takes any frame, in the order seen, and says what it did. A violation is by `from`, unless
    /// it [is belated](Violation::is_belated). `ended` is called for each delivery and link that
    /// the frame brought to an end.
    pub fn observe(
        &mut self,
        from: Side,
        frame: &Frame<'_>,
        mut ended: impl FnMut(Ended<V>),
    ) -> Verdict {
        let mut verdict = Verdict::NOTHING;
        match frame {
            Frame::Performative {
                channel,
                performative,
            } => {
                let step = self.route(from, *channel, performative, &mut verdict, &mut ended);
                verdict.note(step);
            }
            Frame::Other(close) if close.kind() == OtherKind::Close => {
                verdict.event = Event::Closed(Subject::Connection);
            }
            _ => {}
        }
        verdict
    }

    /// Some frames from `from` were missed. Every unsettled delivery ends as [`Fate::Lost`], and
    /// each link is judged again once its sender has confirmed a grant.
    pub fn lose(&mut self, from: Side, mut ended: impl FnMut(Ended<V>)) {
        self.complete = false;
        *self.lost.of_mut(from) = true;
        // A handle can pass to another link unnoticed only if both sides' frames were lost.
        if self.lost == PerSide::both(true) {
            self.era = self.era.wrapping_add(1);
        }
        while let Some(link) = self.router.marked_links.first() {
            self.router.marked_links.set(link, false);
            self.forget(link, &mut ended);
            if is_abandoned(&self.router.links, link) {
                self.router.remove_link(link, &mut ended);
            }
        }
        while let Some(session) = self.router.marked_sessions.first() {
            self.router.marked_sessions.set(session, false);
            if is_abandoned(&self.router.sessions, session) {
                self.remove_session(session, &mut ended);
            } else if let Some(state) = self.router.session_state(session) {
                *state = WatchedSession::RUNNING;
            }
        }
    }

    /// The transport is gone. Every delivery and link ends, and the observer is as new.
    pub fn disconnect(&mut self, mut ended: impl FnMut(Ended<V>)) {
        while let Some(session) = self.router.all_sessions.first() {
            self.remove_session(session, &mut ended);
        }
        (self.complete, self.lost) = (true, PerSide::both(false));
    }

    fn route(
        &mut self,
        from: Side,
        channel: u16,
        performative: &Performative<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let at = Address::channel(from, channel);
        let session = match performative {
            Performative::Begin(begin) => return self.begin(at, channel, begin, verdict, ended),
            Performative::End(_) => {
                if let Some(session) = self.end(at, ended) {
                    (verdict.subject, verdict.event) = (session, Event::Closed(session));
                }
                return Ok(());
            }
            _ => self.session_at(at)?,
        };
        self.router.marked_sessions.set(session, true);
        verdict.subject = self.router.session_subject(session);
        let at = |handle| handle_in(session, from, handle);
        match performative {
            Performative::Attach(attach) => self.attach(at(attach.handle), attach, verdict, ended),
            Performative::Flow(flow) => self.flow(session, from, flow, verdict, ended),
            Performative::Transfer(frame) => self.transfer(at(frame.handle), frame, verdict, ended),
            Performative::Disposition(range) => self.disposition(session, from, range, ended),
            Performative::Detach(detach) => {
                if let Some(link) = self.detach(at(detach.handle), ended) {
                    (verdict.subject, verdict.event) = (link, Event::Closed(link));
                }
                Ok(())
            }
            Performative::Begin(_) | Performative::End(_) => Ok(()),
        }
    }

    fn begin(
        &mut self,
        at: Address,
        channel: u16,
        begin: &Begin<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        const FULL: Violation = Kind::NoRoomForSession.ignored();
        // If the channel is in use, its `end` went unseen.
        self.end(at, ended);
        let (from, peer) = (at.side, at.side.peer());
        let (session, event): (_, fn(Subject) -> Event) = match begin.remote_channel {
            None => {
                let topic = Some(Topic::of_channel(from, channel));
                let session = self.router.add_session(at, topic, WatchedSession::NEW);
                (session.ok_or(FULL)?, Event::Requested)
            }
            Some(remote) => {
                let request = Address::channel(peer, remote);
                let sessions = &self.router.sessions;
                let known = (sessions.awaiting(Topic::of_channel(peer, remote))).or_else(|| {
                    (sessions.at(request))
                        .filter(|it| sessions.number(*it, from) == Number::Awaited)
                });
                let session = known.or_else(|| {
                    self.end(request, ended);
                    (self.router).add_session(request, None, WatchedSession::RUNNING)
                });
                let session = session.ok_or(FULL)?;
                self.router.sessions.assign(session, at, Number::Stated);
                (session, Event::Opened)
            }
        };
        self.router.marked_sessions.set(session, true);
        verdict.subject = self.router.session_subject(session);
        verdict.event = event(verdict.subject);
        let state = self.router.session_state(session).ok_or(NO_SESSION)?;
        // A window that went unseen between the begins would make the first id look certain.
        if !state.whole {
            return Ok(());
        }
        let presumed = state.ledger.presumed_id(from);
        state.ledger.on_begin(from, begin);
        belated(presumed, Some(begin.next_outgoing_id), |reported| {
            Kind::EarlyTransferId { reported }
        })
    }

    fn attach(
        &mut self,
        at: Address,
        attach: &Attach<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        // If the handle is in use, its `detach` went unseen.
        self.detach(at, ended);
        let request = self
            .router
            .links
            .awaiting(topic(at, at.side.peer(), attach));
        let link = match request {
            Some(link) => link,
            None => self.add_requested_link(at, attach)?,
        };
        self.router.marked_links.set(link, true);
        verdict.subject = Subject::Link(self.router.link_id(link));
        verdict.event = match request {
            Some(link) => self.router.answer_link(link, at, attach),
            None => Event::Requested(verdict.subject),
        };
        let state = self.router.link_state(link).ok_or(NO_LINK)?;
        state.paired_in = request.and(Some(self.era));
        // A grant that went unseen between the attaches would make the first count look certain.
        if !state.whole {
            return Ok(());
        }
        let presumed = state.ledger.presumed_count();
        state.ledger.on_attach(attach)?;
        let starts = attach.role == Role::Sender && !matches!(verdict.event, Event::Refused(_));
        belated(
            presumed,
            attach.initial_delivery_count.filter(|_| starts),
            |reported| Kind::EarlyDeliveryCount { reported },
        )
    }

    fn add_requested_link(&mut self, at: Address, attach: &Attach<'_>) -> Result<Index, Violation> {
        // After a loss, an older request of this name has probably had its answer.
        let older = self.router.links.awaiting(topic(at, at.side, attach));
        if let Some(older) = older.filter(|_| !self.complete) {
            self.router.links.unlist(older, at.side.peer());
        }
        (self.router.add_link(at, Some(attach), WatchedLink::NEW))
            .ok_or(Kind::NoRoomForLink.ignored())
    }

    fn flow(
        &mut self,
        session: Index,
        from: Side,
        flow: &Flow<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let state = self.router.session_state(session).ok_or(NO_SESSION)?;
        verdict.note(state.ledger.on_flow(from, flow));
        verdict.event = Event::Window(verdict.subject);
        let Some(half) = flow.link() else {
            return Ok(());
        };
        let link = self.link_at(handle_in(session, from, half.handle), ended)?;
        let (id, judged) = (self.router.link_id(link), self.is_judged(link));
        verdict.subject = Subject::Link(id);
        verdict.event = Event::Window(verdict.subject);
        let entry = self.router.links.get_mut(link).ok_or(NO_LINK)?;
        if let Some(flows) = &mut entry.state.undirected {
            *flows.of_mut(from) = Some(half);
            return Ok(());
        }
        let ledger = &mut entry.state.ledger;
        let (role, was_draining) = (role_of(from, entry.sender), ledger.is_draining());
        let step = ledger.on_flow(role, &half);
        if role == Role::Receiver && half.drain {
            verdict.event = Event::DrainRequested(id);
        } else if role == Role::Sender && was_draining && !ledger.is_draining() {
            verdict.event = Event::Drained(id);
        }
        if judged { step } else { Ok(()) }
    }

    fn transfer(
        &mut self,
        at: Address,
        transfer: &Transfer<'_>,
        verdict: &mut Verdict,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let state = self.router.session_state(at.scope).ok_or(NO_SESSION)?;
        verdict.note(state.ledger.on_transfer(at.side));
        let link = self.link_at(at, ended)?;
        verdict.subject = Subject::Link(self.router.link_id(link));
        let link = self.direct(link, at, ended)?;
        verdict.subject = Subject::Link(self.router.link_id(link));
        let (judged, complete) = (self.is_judged(link), self.complete);
        let ledger = &mut self.router.link_state(link).ok_or(NO_LINK)?.ledger;
        let part = ledger.on_transfer(transfer).unwrap_or_else(|violation| {
            let counted = violation.part().is_some();
            if judged && (counted || complete) {
                verdict.add(violation);
            }
            // The receiver may count it although we cannot, and is then not ahead of the sender.
            if !counted {
                ledger.doubt_count();
            }
            violation.part()
        });
        let Some(part) = part else { return Ok(()) };
        verdict.begins_delivery = part.is_first();
        let added = self.router.add_delivery(link, part, 0);
        verdict.event = (self.router).follow(link, part, added.unwrap_or(Key::NONE), ended);
        let Err(untracked) = added else { return Ok(()) };
        // No disposition will find it.
        self.release(link, part.delivery().id());
        let violation = Kind::Untracked(untracked).applied().with_part(Some(part));
        if judged { Err(violation) } else { Ok(()) }
    }

    /// A transfer shows which side sends. Gives the link that it belongs to.
    fn direct(
        &mut self,
        link: Index,
        at: Address,
        ended: OnEnded<'_, V>,
    ) -> Result<Index, Violation> {
        let judged = self.is_judged(link);
        let entry = self.router.links.get_mut(link).ok_or(NO_LINK)?;
        if let Some(flows) = entry.state.undirected.take() {
            entry.sender = at.side;
            // Which came first is not kept, and it is the receiver's that holds the grant.
            for side in [at.side, at.side.peer()] {
                if let Some(flow) = flows.of(side) {
                    entry
                        .state
                        .ledger
                        .on_flow(role_of(side, at.side), flow)
                        .ok();
                }
            }
        } else if entry.sender != at.side {
            if judged {
                return Err(Kind::WrongRole.applied());
            }
            // A guess was wrong, so this is another link than we took it for.
            let others = self.router.links.number(link, at.side.peer()).get();
            self.router.remove_link(link, ended);
            let state = WatchedLink {
                undirected: None,
                ..WatchedLink::RUNNING
            };
            let link = self.router.add_link(at, None, state).ok_or(NO_LINK)?;
            if let Some(number) = others {
                let other = handle_in(at.scope, at.side.peer(), Handle(number));
                self.router.links.assign(link, other, Number::Guessed);
            }
            self.router.marked_links.set(link, true);
            return Ok(link);
        }
        Ok(link)
    }

    fn disposition(
        &mut self,
        session: Index,
        from: Side,
        disposition: &Disposition<'_>,
        ended: OnEnded<'_, V>,
    ) -> Step {
        let covered = self.router.covered(session, from, disposition);
        let (mut covered, outcome) = (covered.map_err(Kind::ignored)?, disposition.outcome());
        if !disposition.settled {
            return Ok(());
        }
        while let Some((leaf, record)) = self.router.next(&mut covered) {
            self.router.end(leaf.owner, Fate::Settled(outcome), ended);
            self.release(record.link, leaf.id);
        }
        Ok(())
    }

    /// Frees a handle, and gives the link that had it. Its deliveries stay until both sides have
    /// detached, since their dispositions may cross.
    fn detach(&mut self, at: Address, ended: OnEnded<'_, V>) -> Option<Subject> {
        let link = self.router.links.at(at)?;
        let subject = Subject::Link(self.router.link_id(link));
        let over = self.router.links.release(link, at.side);
        if over || (!self.complete && is_abandoned(&self.router.links, link)) {
            self.router.remove_link(link, ended);
        }
        Some(subject)
    }

    /// Frees a channel, and gives the session that had it.
    fn end(&mut self, at: Address, ended: OnEnded<'_, V>) -> Option<Subject> {
        let session = self.router.sessions.at(at)?;
        let subject = self.router.session_subject(session);
        let over = self.router.sessions.release(session, at.side);
        if over || (!self.complete && is_abandoned(&self.router.sessions, session)) {
            self.remove_session(session, ended);
        }
        Some(subject)
    }

    /// The session on a channel. If frames were missed, its `begin` may have been one of them.
    fn session_at(&mut self, at: Address) -> Result<Index, Violation> {
        if let Some(session) = self.router.sessions.at(at) {
            return Ok(session);
        } else if self.complete {
            return Err(NO_SESSION);
        }
        let only = only(self.router.all_sessions.iter());
        let Some(session) = guess(&mut self.router.sessions, at, only) else {
            let session = self.router.add_session(at, None, WatchedSession::RUNNING);
            return session.ok_or(Kind::NoRoomForSession.ignored());
        };
        if let Some(state) = self.router.session_state(session).filter(|it| it.whole) {
            *state = WatchedSession::RUNNING;
        }
        Ok(session)
    }

    /// The link with a handle. If frames were missed, its `attach` may have been one of them.
    fn link_at(&mut self, at: Address, ended: OnEnded<'_, V>) -> Result<Index, Violation> {
        let link = match self.router.links.at(at) {
            Some(link) => link,
            None if self.complete => return Err(NO_LINK.applied()),
            None => self
                .guess_link(at, ended)
                .ok_or(Kind::NoRoomForLink.applied())?,
        };
        self.router.marked_links.set(link, true);
        Ok(link)
    }

    fn guess_link(&mut self, at: Address, ended: OnEnded<'_, V>) -> Option<Index> {
        let only = only(self.router.links_of(at.scope));
        let Some(link) = guess(&mut self.router.links, at, only) else {
            return self.router.add_link(at, None, WatchedLink::RUNNING);
        };
        let state = self.router.link_state(link)?;
        state.paired_in = None;
        if state.whole {
            self.forget(link, ended);
        }
        Some(link)
    }

    /// Whether the two sides' frames surely belong to one link.
    fn is_judged(&self, link: Index) -> bool {
        let entry = self.router.links.get(link);
        self.complete || entry.is_some_and(|entry| entry.state.paired_in == Some(self.era))
    }

    fn forget(&mut self, link: Index, ended: OnEnded<'_, V>) {
        self.router.lose_deliveries(link, ended);
        if let Some(state) = self.router.link_state(link) {
            state.forget();
        }
    }

    fn release(&mut self, link: Index, id: Serial) {
        if let Some(state) = self.router.link_state(link) {
            state.ledger.release(id).ok();
        }
    }

    fn remove_session(&mut self, session: Index, ended: OnEnded<'_, V>) {
        while let Some(link) = self.router.next_link(session, None) {
            self.router.remove_link(link, ended);
        }
        self.router.remove_session(session);
    }
}

fn role_of(side: Side, sender: Side) -> Role {
    if side == sender {
        Role::Sender
    } else {
        Role::Receiver
    }
}

/// The verdict on an early flow, once the sender has said where its counter really starts.
fn belated(presumed: Option<Serial>, actual: Option<Serial>, kind: fn(Serial) -> Kind) -> Step {
    match presumed.zip(actual) {
        Some((presumed, actual)) if presumed != actual => Err(kind(presumed).applied().belated()),
        _ => Ok(()),
    }
}

/// Whether neither side has a number for an entry. After a loss, no answer can be relied on to come.
fn is_abandoned<S: Storage, T: Plain>(pairs: &Pairs<S, T>, index: Index) -> bool {
    [Side::Client, Side::Server].map(|side| pairs.number(index, side).get()) == [None; 2]
}

fn only(mut all: impl Iterator<Item = Index>) -> Option<Index> {
    all.next().filter(|_| all.next().is_none())
}

/// Pairs a number whose `begin` or `attach` went unseen: with the same number on the other side,
/// which is what most peers choose, or else with the `only` entry that there is.
fn guess<S: Storage, T: Plain>(
    pairs: &mut Pairs<S, T>,
    at: Address,
    only: Option<Index>,
) -> Option<Index> {
    let side = at.side.peer();
    let same = pairs.at(Address { side, ..at });
    let index = same.or(only)?;
    match pairs.number(index, at.side) {
        Number::Awaited => {}
        Number::Guessed(_) if same.is_some() => {}
        _ => return None,
    }
    pairs.assign(index, at, Number::Guessed);
    Some(index)
}
