//! What a connection owes its peer, and whose turn it is.
//!
//! Nothing is queued as a frame. A session or link is marked while its state says that a frame is
//! due, and the frame is built from that state when it is asked for, so it is never out of date.
//! Whatever changes a session or a link therefore reviews its mark afterwards.

use super::event::{Fate, OnEnded, Value};
use super::machine::{Connection, Ledger, LinkFlags, PEER, US, either};
use super::pairs::Number;
use super::router::Answer;
use crate::store::index::Index;
use crate::{Detach, Disposition, End, Frame, LinkFlow, ReceiverSettleMode, Role, Serial, Storage};

/// What a link owes, in the order in which it is sent.
enum Owed {
    /// For the delivery with this record. It goes before the credit that it frees.
    Disposition(Index),
    Detach {
        closed: bool,
    },
    Flow(LinkFlow),
}

impl<S: Storage, V: Value, Links: Storage, Sessions: Storage> Connection<S, V, Links, Sessions> {
    /// The next frame to send: a flow, a disposition, or the answer to the peer's `detach`, `end`
    /// or `close`. Asking changes nothing. Report the frame to [`sent_frame`](Self::sent_frame),
    /// write it, and ask again until there is none.
    ///
    /// Sessions go first, and links take turns, one frame each. A link grants no credit until its
    /// `attach` has been accepted, because RabbitMQ answers a flow for a refused link by ending the
    /// whole session.
    #[inline]
    #[must_use]
    pub fn frame_due(&self) -> Option<Frame<'static>> {
        if *self.closed.of(US) {
            None
        } else if *self.closed.of(PEER) {
            Some(Frame::CLOSE)
        } else if let Some(session) = self.router.marked_sessions.first() {
            self.session_frame(session)
        } else {
            self.link_frame(self.router.marked_links.first()?)
        }
    }

    #[inline]
    fn session_frame(&self, session: Index) -> Option<Frame<'static>> {
        let channel = self.our_channel(session)?;
        if self.router.sessions.number(session, PEER) == Number::Released {
            return Some(Frame::new(channel, End::default()));
        }
        let ledger = &self.router.sessions.get(session)?.state.ledger;
        Some(Frame::new(channel, ledger.flow_due()?))
    }

    #[inline]
    fn link_frame(&self, link: Index) -> Option<Frame<'static>> {
        let entry = self.router.links.get(link)?;
        let channel = self.our_channel(entry.session)?;
        Some(match self.owed(link)? {
            Owed::Disposition(record) => {
                let leaf = self.router.leaf(record)?;
                let outcome = self.router.records.get(record)?.stage.owed()?;
                let role = if entry.sender == US {
                    Role::Sender
                } else {
                    Role::Receiver
                };
                let disposition = Disposition {
                    // In mode `second` the receiver only tells its outcome (section 2.8.3).
                    settled: role == Role::Sender || leaf.mode == ReceiverSettleMode::First,
                    ..Disposition::settle(role, leaf.id, outcome)
                };
                Frame::new(channel, disposition)
            }
            Owed::Detach { closed } => {
                let (handle, error) = (self.our_handle(link)?, None);
                let detach = Detach {
                    handle,
                    closed,
                    error,
                };
                Frame::new(channel, detach)
            }
            Owed::Flow(half) => {
                let session = &self.router.sessions.get(entry.session)?.state.ledger;
                Frame::new(channel, session.flow().with_link(half))
            }
        })
    }

    #[inline]
    fn owed(&self, link: Index) -> Option<Owed> {
        let entry = self.router.links.get(link)?;
        // After our `detach` or `end` we may say nothing more.
        self.our_handle(link).and(self.our_channel(entry.session))?;
        if let Some(record) = self.router.first_owed(link) {
            return Some(Owed::Disposition(record));
        }
        let state = &entry.state;
        if self.router.links.number(link, PEER) == Number::Released {
            let closed = state.flags.contains(LinkFlags::CLOSED);
            return Some(Owed::Detach { closed });
        }
        let may_flow = match entry.answer {
            Answer::Awaited { .. } => state.flags.contains(LinkFlags::EARLY),
            answer => answer == Answer::Accepted,
        };
        let flow = match &state.ledger {
            _ if !may_flow => None,
            Ledger::Receiver(receiver) => receiver.flow_due(),
            Ledger::Sender(sender) => {
                let dry = state.flags.contains(LinkFlags::DRY) && state.reserved == 0;
                // An empty queue is reported only on the application's word.
                sender.flow_if(dry).map(|flow| LinkFlow {
                    available: flow.available.filter(|messages| *messages > 0 || dry),
                    ..flow
                })
            }
        };
        flow.map(Owed::Flow)
    }

    #[inline]
    pub(super) fn review_session(&mut self, session: Index) {
        let due = self.session_frame(session).is_some();
        self.router.marked_sessions.set(session, due);
    }

    #[inline]
    pub(super) fn review_link(&mut self, link: Index) {
        let due = self.owed(link).is_some();
        self.router.marked_links.set(link, due);
    }

    /// The link has had its turn, and goes to the back if it owes more.
    #[inline]
    pub(super) fn end_turn(&mut self, link: Index) {
        self.router.marked_links.set(link, false);
        self.review_link(link);
    }

    /// A disposition from either end has settled the delivery `id` of `link`.
    #[inline]
    pub(super) fn release(
        &mut self,
        (link, record, id): (Index, Index, Serial),
        fate: Fate,
        ended: OnEnded<'_, V>,
    ) {
        self.router.end(record, fate, ended);
        if let Some(state) = self.router.link_state(link) {
            // A link that we have closed has let go of its deliveries already.
            either!(&mut state.ledger, end => end.release(id).ok());
        }
    }
}
