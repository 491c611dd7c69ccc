//! The router's unsettled deliveries.
//!
//! Each has a record, which three structures lead to. Its session's tree finds it by id, one of its
//! link's two rings finds it when the link ends or has a turn to send, and a ticket finds it at once.

use super::event::{Ended, Event, Fate, OnEnded, Value};
use super::ids::Ticket;
use super::router::{LinkEntry, Record, Router, Stage, sender_of};
use crate::storage::Plain;
use crate::store::forest::{Leaf, Walk};
use crate::store::index::{Index, NONE};
use crate::store::rings::Ring;
use crate::store::slab::Key;
use crate::{Disposition, Misuse, Part, Serial, Side, Storage, Untracked, ViolationKind as Kind};

/// A walk over the deliveries that a disposition covers.
pub(super) struct Covered {
    session: Index,
    sender: Side,
    walk: Walk,
}

impl<D: Storage, V: Value, L: Storage, S: Storage, Ls: Plain, Ss: Plain>
    Router<D, V, L, S, Ls, Ss>
{
    #[inline]
    pub(super) fn leaf(&self, record: Index) -> Option<Leaf> {
        self.forest.leaf(self.records.get(record)?.leaf)
    }

    #[inline]
    pub(super) fn ticket(&self, record: Index) -> Option<Ticket> {
        Some(Ticket {
            link: self.link_id(self.records.get(record)?.link),
            record: self.records.key(record),
            id: self.leaf(record)?.id,
            settled: false,
        })
    }

    /// The record that `ticket` names, if every part of the ticket matches it.
    #[inline]
    pub(super) fn redeem(&self, ticket: Ticket) -> Option<Index> {
        let record = ticket.record.index;
        (self.ticket(record)? == ticket).then_some(record)
    }

    #[inline]
    pub(super) fn find_delivery(&self, session: Index, sender: Side, id: Serial) -> Option<Index> {
        let tree = self.sessions.get(session)?.unsettled.of(sender);
        Some(self.forest.find(tree, id)?.owner)
    }

    pub(super) fn value(&self, ticket: Ticket) -> Option<V> {
        Some(self.records.get(self.redeem(ticket)?)?.value)
    }

    pub(super) fn set_value(&mut self, ticket: Ticket, value: V) -> Result<(), Misuse> {
        let record = self.redeem(ticket).and_then(|at| self.records.get_mut(at));
        let delivery_id = ticket.id;
        record.ok_or(Misuse::NotOutstanding { delivery_id })?.value = value;
        Ok(())
    }

    fn first_held(&self, link: Index) -> Option<Index> {
        self.links.get(link)?.held.first()
    }

    #[inline]
    pub(super) fn first_owed(&self, link: Index) -> Option<Index> {
        self.links.get(link)?.owed.first()
    }

    /// Tracks the delivery that `part` begins, leaving room for `set_aside` others. On an error
    /// nothing has changed.
    #[inline]
    pub(super) fn add_delivery(
        &mut self,
        link: Index,
        part: Part,
        set_aside: u32,
    ) -> Result<Key, Untracked> {
        const FULL: Untracked = Untracked::StorageFull;
        if !part.is_first() || part.is_settled() {
            return Ok(Key::NONE);
        }
        let entry = self.links.get_mut(link).ok_or(FULL)?;
        let session = self.sessions.get_mut(entry.session).ok_or(FULL)?;
        let (tree, id) = (session.unsettled.of_mut(entry.sender), part.delivery.id);
        self.forest.check_order(tree, id)?;
        let len = self.records.next_len();
        if !(self.records.has_room(set_aside)
            && self.forest.grow_to(len)
            && self.record_rings.grow_to(len))
        {
            return Err(FULL);
        }
        let record = Record {
            link,
            stage: Stage::Held,
            value: V::default(),
            leaf: NONE,
        };
        let owner = self.records.insert(record).ok_or(FULL)?;
        let mode = part.delivery.rcv_settle_mode;
        let leaf = self.forest.push(tree, Leaf { id, owner, mode });
        self.records.get_mut(owner).ok_or(FULL)?.leaf = leaf;
        self.record_rings.push(&mut entry.held, owner);
        Ok(self.records.key(owner))
    }

    /// What a counted transfer frame did. `added` is what [`Self::add_delivery`] gave for it.
    #[inline]
    pub(super) fn follow(
        &mut self,
        link: Index,
        part: Part,
        added: Key,
        ended: OnEnded<'_, V>,
    ) -> Event {
        let id = self.link_id(link);
        let Some(entry) = self.links.get_mut(link) else {
            return Event::Nothing;
        };
        if part.is_first() {
            entry.current = added;
        }
        let mut ticket = Ticket {
            link: id,
            record: entry.current,
            id: part.delivery.id,
            settled: part.is_settled(),
        };
        if !part.is_first() && ticket.record != Key::NONE {
            match self.records.find(ticket.record) {
                Some(record) if part.is_aborted() => self.end(record, Fate::Aborted, ended),
                Some(record) if part.is_settled() => self.end(record, Fate::Settled(None), ended),
                Some(_) => {}
                // A disposition has overtaken its last frame.
                None => ticket.settled = true,
            }
        }
        match (part.is_first(), part.is_last()) {
            _ if part.is_aborted() => Event::Aborted(ticket),
            (_, true) => Event::Completed(ticket),
            (true, false) => Event::Began(ticket),
            (false, false) => Event::Continued(ticket),
        }
    }

    /// The deliveries that `author`'s disposition covers.
    #[inline]
    pub(super) fn covered(
        &self,
        session: Index,
        author: Side,
        disposition: &Disposition<'_>,
    ) -> Result<Covered, Kind> {
        let sender = sender_of(author, disposition.role);
        let entry = self.sessions.get(session).ok_or(Kind::SessionState)?;
        let walk = self.forest.walk(entry.unsettled.of(sender), disposition)?;
        Ok(Covered {
            session,
            sender,
            walk,
        })
    }

    /// The next of them, whose `owner` is its record. That one may be ended before the next call.
    #[inline]
    pub(super) fn next(&self, covered: &mut Covered) -> Option<(Leaf, Record<V>)> {
        let session = self.sessions.get(covered.session)?;
        let tree = session.unsettled.of(covered.sender);
        let (_, leaf) = self.forest.next(tree, &mut covered.walk)?;
        Some((leaf, *self.records.get(leaf.owner)?))
    }

    #[inline]
    pub(super) fn set_stage(&mut self, index: Index, stage: Stage) -> Option<()> {
        self.unqueue(index)?;
        let record = self.records.get_mut(index)?;
        record.stage = stage;
        let ring = self.links.get_mut(record.link)?.ring_for(stage);
        self.record_rings.push(ring, index);
        Some(())
    }

    /// Tells the caller that a delivery has ended, unless it has been told.
    #[inline]
    pub(super) fn report(&self, index: Index, fate: Fate, ended: OnEnded<'_, V>) -> Option<()> {
        let Record { stage, value, .. } = *self.records.get(index)?;
        let fate = match (stage, fate) {
            (Stage::Concluded(_), _) => return None,
            (Stage::Told(outcome), Fate::Settled(None)) => Fate::Settled(Some(outcome)),
            _ => fate,
        };
        ended(Ended::Delivery {
            ticket: self.ticket(index)?,
            fate,
            value,
        });
        Some(())
    }

    /// Reports a delivery, and forgets it. Its link's ledger is the caller's to tell.
    pub(super) fn end(&mut self, index: Index, fate: Fate, ended: OnEnded<'_, V>) {
        self.report(index, fate, ended);
        self.unqueue(index);
        self.fell(index);
        self.records.remove(index);
    }

    pub(super) fn lose_deliveries(&mut self, link: Index, ended: OnEnded<'_, V>) {
        while let Some(record) = self.first_owed(link).or_else(|| self.first_held(link)) {
            self.end(record, Fate::Lost, ended);
        }
    }

    #[inline]
    fn unqueue(&mut self, index: Index) -> Option<()> {
        let record = self.records.get(index)?;
        let ring = self.links.get_mut(record.link)?.ring_for(record.stage);
        self.record_rings.remove(ring, index);
        Some(())
    }

    #[inline]
    fn fell(&mut self, index: Index) -> Option<()> {
        let record = self.records.get(index)?;
        let link = self.links.get(record.link)?;
        let session = self.sessions.get_mut(link.session)?;
        self.forest
            .remove(session.unsettled.of_mut(link.sender), record.leaf);
        Some(())
    }
}

impl<T, V> LinkEntry<T, V> {
    #[inline]
    const fn ring_for(&mut self, stage: Stage) -> &mut Ring {
        match stage.owed() {
            Some(_) => &mut self.owed,
            None => &mut self.held,
        }
    }
}
