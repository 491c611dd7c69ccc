//! One end of a connection: what it keeps, and what can be asked of it.

use super::entries::{Answer, LinkEntry, SessionEntry};
use super::event::{Ended, OnEnded, Value};
use super::ids::{LinkId, SessionId, Ticket};
use super::pairs::{Address, Number, Pair};
use super::router::{Router, handle_in};
use crate::side::PerSide;
use crate::store::index::Index;
use crate::{
    Blocked, Handle, LinkCredit, Other, Policy, Receiver, Role, Sender, Serial, Session, Side,
    Storage,
};

// The protocol treats both peers alike, so a machine takes itself for the client.
pub(super) const US: Side = Side::Client;
pub(super) const PEER: Side = Side::Server;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SessionState {
    pub(super) ledger: Session,
    /// The highest handle that each side accepts (section 2.7.2).
    pub(super) handle_max: PerSide<Handle>,
}

/// Our end of a link.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Ledger {
    Sender(Sender),
    Receiver(Receiver),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(super) struct LinkFlags: u8 {
        /// Flows need not wait for the answer to our `attach`.
        const EARLY = 1 << 0;
        /// The application has nothing more for the drain that was last asked for.
        const DRY = 1 << 1;
        /// The peer's `detach` closed the link, so ours must too (section 2.6.6).
        const CLOSED = 1 << 2;
        /// We have ended its session, and may say nothing more.
        const SILENCED = 1 << 3;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LinkState {
    pub(super) ledger: Ledger,
    pub(super) flags: LinkFlags,
    /// How many reservations are out.
    pub(super) reserved: u32,
}

impl LinkState {
    /// How many entries of the delivery storage its reservations hold.
    pub(super) const fn set_aside(&self) -> u32 {
        match &self.ledger {
            Ledger::Sender(sender) if !sender.presettles() => self.reserved,
            _ => 0,
        }
    }
}

pub(super) type OurSession = Pair<SessionEntry<SessionState>>;
pub(super) type OurLink<V> = Pair<LinkEntry<LinkState, V>>;

impl OurSession {
    /// Our channel, from our `begin` until our `end`.
    #[inline]
    pub(super) fn channel(&self) -> Option<u16> {
        u16::try_from(self.number(US).get()?).ok()
    }
}

impl<V> OurLink<V> {
    /// Our handle, from our `attach` until our `detach`.
    #[inline]
    pub(super) fn handle(&self) -> Option<Handle> {
        self.number(US).get().map(Handle)
    }

    /// Its ledger, if we send on it and it is open at both ends.
    #[inline]
    pub(super) fn open_sender(&self, session: &Session) -> Result<&Sender, Blocked> {
        match &self.state.ledger {
            Ledger::Sender(sender)
                if self.answer == Answer::Accepted
                    && session.is_open()
                    && sender.can_send() != Err(Blocked::NotAttached) =>
            {
                Ok(sender)
            }
            Ledger::Sender(_) if matches!(self.answer, Answer::Awaited { .. }) => {
                Err(Blocked::NotAttached)
            }
            _ => Err(Blocked::Closed),
        }
    }
}

/// Whether a delivery may use credit that has been set aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    None,
    Reserved,
}

impl Claim {
    /// Whether credit and the session window let a link's next frame through.
    #[inline]
    pub(super) fn check(
        self,
        session: &Session,
        sender: &Sender,
        reserved: u32,
    ) -> Result<(), Blocked> {
        let spoken_for = if self == Self::Reserved { 0 } else { reserved };
        if !sender.is_mid_delivery() && sender.allowance() <= spoken_for {
            return Err(Blocked::LinkCredit);
        }
        session.can_send()
    }
}

/// One end of a connection, client or broker, with any number of sessions and links.
///
/// Four calls do all the flow control:
///
/// | When | Call |
/// |---|---|
/// | Any frame arrives | [`on_frame`](Self::on_frame) |
/// | You are about to write any frame | [`sent_frame`](Self::sent_frame), and write it only on `Ok` |
/// | You have finished with a message | [`settle`](Self::settle) |
/// | After any other call | [`frame_due`](Self::frame_due), and send what it gives until it gives `None` |
///
/// You build each `begin`, `attach` and `transfer`, and choose your channels and handles. A
/// session keeps open the incoming window of your `begin`. The [crate's documentation](crate) shows
/// a consumer.
///
/// `S` stores the unsettled deliveries of all links, in both directions. It must hold the sum of
/// the receiving links' windows: see [`LinkCredit::fits`]. `V` is a [`Value`] of yours. `Links` and
/// `Sessions` store those, so `Connection<Fixed<16>, (), Fixed<2>, Fixed<1>>` has room for sixteen
/// deliveries on two links of one session, and `Connection<Growable>` for any number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Connection<S: Storage, V: Value = (), Links: Storage = S, Sessions: Storage = Links> {
    /// Its marked sessions and links are exactly those that have a frame due.
    pub(super) router: Router<S, V, Links, Sessions, LinkState, SessionState>,
    policy: Policy,
    window: LinkCredit,
    /// The sum of [`LinkState::set_aside`].
    pub(super) set_aside: u32,
    /// The highest channel that each side accepts (section 2.7.1).
    pub(super) channel_max: PerSide<u16>,
    /// Which sides have sent `close`.
    pub(super) closed: PerSide<bool>,
}

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Connection<S, V, Links, Sessions> {
    /// A connection with no sessions. Each link on which we receive starts with `policy` and
    /// `window`, so that none is left without credit by oversight.
    #[must_use]
    pub const fn new(policy: Policy, window: LinkCredit) -> Self {
        Self {
            router: Router::NEW,
            policy,
            window,
            set_aside: 0,
            channel_max: PerSide::both(u16::MAX),
            closed: PerSide::both(false),
        }
    }

    /// The link that has our `handle` on our `channel`.
    #[must_use]
    pub fn link(&self, channel: u16, handle: Handle) -> Option<LinkId> {
        let session = self.router.sessions.at(Address::channel(US, channel))?;
        let link = self.router.links.at(handle_in(session, US, handle))?;
        Some(self.router.link_id(link))
    }

    /// The session that a link is on.
    #[must_use]
    pub fn session_of(&self, link: LinkId) -> Option<SessionId> {
        self.router.session_of(link)
    }

    /// Our channel for a session, from our `begin` until our `end`.
    #[must_use]
    pub fn channel(&self, session: SessionId) -> Option<u16> {
        self.router.sessions.find(session.0)?.channel()
    }

    /// Our handle for a link, from our `attach` until our `detach`.
    #[must_use]
    pub fn handle(&self, link: LinkId) -> Option<Handle> {
        self.router.link(link)?.handle()
    }

    /// A session's ledger.
    #[must_use]
    pub fn session(&self, session: SessionId) -> Option<&Session> {
        Some(&self.router.session(session)?.ledger)
    }

    /// The ledger of a link on which we send.
    #[must_use]
    pub fn sender(&self, link: LinkId) -> Option<&Sender> {
        match &self.router.link(link)?.state.ledger {
            Ledger::Sender(sender) => Some(sender),
            Ledger::Receiver(_) => None,
        }
    }

    /// The ledger of a link on which we receive.
    #[must_use]
    pub fn receiver(&self, link: LinkId) -> Option<&Receiver> {
        match &self.router.link(link)?.state.ledger {
            Ledger::Receiver(receiver) => Some(receiver),
            Ledger::Sender(_) => None,
        }
    }

    /// How many deliveries await settlement, over all links and in both directions. One that we
    /// have settled counts until its disposition is sent.
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.router.deliveries.records.len()
    }

    /// The ticket of a link's unsettled delivery.
    #[must_use]
    pub fn ticket(&self, link: LinkId, delivery_id: Serial) -> Option<Ticket> {
        let entry = self.router.link(link)?;
        let record = self.router.find(entry.session, entry.sender, delivery_id)?;
        (self.router.deliveries.ticket(record)).filter(|ticket| ticket.link == link)
    }

    /// Your value for a link.
    #[must_use]
    pub fn link_value(&self, link: LinkId) -> Option<V> {
        Some(self.router.link(link)?.value)
    }

    /// Your value for an unsettled delivery.
    #[must_use]
    pub fn value(&self, ticket: Ticket) -> Option<V> {
        Some(self.router.deliveries.redeem(ticket)?.value)
    }

    /// The transport is gone. Every delivery and link ends, and the machine is ready for a new
    /// connection, on which the old tickets and ids are refused.
    pub fn disconnect(&mut self, mut ended: impl FnMut(Ended<V>)) {
        self.remove_sessions(&mut ended);
        self.channel_max = PerSide::both(u16::MAX);
        self.closed = PerSide::both(false);
    }

    /// Whether we have sent anything that only [`Self::disconnect`] clears. The peer may be ahead
    /// of our protocol header, since it need not wait for that (section 2.4.2).
    pub(super) fn is_used(&self) -> bool {
        let is_begun = |session| self.router.sessions.number(session, US) != Number::Awaited;
        *self.closed.of(US) || self.router.all_sessions.iter().any(is_begun)
    }

    pub(super) const fn new_link(&self, role: Role) -> LinkState {
        LinkState {
            ledger: match role {
                Role::Sender => Ledger::Sender(Sender::new()),
                Role::Receiver => Ledger::Receiver(Receiver::new(self.policy, self.window)),
            },
            flags: LinkFlags::empty(),
            reserved: 0,
        }
    }

    /// Notes the channel-max of an `open`. Only the codec can build an `open`, or read one.
    pub(super) fn note_open(&mut self, author: Side, open: &Other<'_>) {
        #[cfg(feature = "codec")]
        let stated = open.channel_max();
        #[cfg(not(feature = "codec"))]
        let (stated, _) = (None, open);
        *self.channel_max.of_mut(author) = stated.unwrap_or(u16::MAX);
    }

    pub(super) fn remove_link(&mut self, link: Index, ended: OnEnded<'_, V>) {
        let freed = (self.router.link_state(link)).map_or(0, |state| state.set_aside());
        self.set_aside = self.set_aside.saturating_sub(freed);
        self.router.remove_link(link, ended);
    }

    pub(super) fn remove_links(&mut self, session: Index, ended: OnEnded<'_, V>) {
        while let Some(link) = self.router.next_link(session, None) {
            self.remove_link(link, ended);
        }
    }

    pub(super) fn remove_sessions(&mut self, ended: OnEnded<'_, V>) {
        while let Some(session) = self.router.all_sessions.first() {
            self.remove_links(session, ended);
            self.router.remove_session(session);
        }
    }
}

/// Makes the same call on a link's ledger, whichever role it has.
macro_rules! either {
    ($ledger:expr, $end:ident => $call:expr) => {
        match $ledger {
            $crate::connection::machine::Ledger::Sender($end) => $call,
            $crate::connection::machine::Ledger::Receiver($end) => $call,
        }
    };
}
pub(super) use either;
