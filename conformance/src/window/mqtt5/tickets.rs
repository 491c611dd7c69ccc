//! The tickets that a caller has yet to use, by ids that never repeat.
//!
//! Packet identifiers are used again in any order, so such an id cannot be worked out from one. But
//! MQTT acknowledges in the order of arrival (section 4.6), so the ids in use lie within one window
//! of each other. A ring then holds each ticket at its id, and finds it in one step. A `Table`
//! would take two, and at the widest window each of them misses the cache.

use mqtt5_flow::{PacketId, Ticket};

use crate::storage::{Array, Storage};
use crate::window::traits::DeliveryId;

/// No window is wider.
const WIDEST: usize = 65_535;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tickets<S: Storage> {
    ring: S::Array<(DeliveryId, Ticket)>,
    next_id: u64,
    count: usize,
    /// Where `forget` last found a ticket. The next is most likely just after it.
    cursor: usize,
}

impl<S: Storage> Tickets<S> {
    pub const NEW: Self = Self {
        ring: Array::NEW,
        next_id: 0,
        count: 0,
        cursor: 0,
    };

    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives the ticket the next id, unless there is no room.
    pub fn insert(&mut self, ticket: Ticket) -> Option<DeliveryId> {
        if !matches!(self.place(DeliveryId(self.next_id)), Some(None)) {
            self.grow();
        }
        // An id is passed over only if the caller has sent acknowledgements out of turn.
        for _ in 0..self.ring.as_ref().len() {
            let id = DeliveryId(self.next_id);
            self.next_id = self.next_id.wrapping_add(1);
            if let Some(place @ None) = self.place(id) {
                *place = Some((id, ticket));
                self.count = self.count.saturating_add(1);
                return Some(id);
            }
        }
        None
    }

    pub fn take(&mut self, id: DeliveryId) -> Option<Ticket> {
        let (_, ticket) = self.place(id)?.take_if(|(held, _)| *held == id)?;
        self.count = self.count.saturating_sub(1);
        Some(ticket)
    }

    /// Drops the ticket of a message that the caller has answered without settling it.
    pub fn forget(&mut self, packet_id: PacketId) {
        let ring = self.ring.as_ref();
        let found = (self.cursor..ring.len())
            .chain(0..self.cursor)
            .filter_map(|at| Some((at, (*ring.get(at)?)?)))
            .find(|(_, (_, ticket))| ticket.packet_id() == packet_id);
        if let Some((at, (id, _))) = found {
            self.cursor = at;
            self.take(id);
        }
    }

    pub fn clear(&mut self) {
        self.ring.as_mut().fill(None);
        self.count = 0;
    }

    fn place(&mut self, id: DeliveryId) -> Option<&mut Option<(DeliveryId, Ticket)>> {
        let ring = self.ring.as_mut();
        let at = id.0.checked_rem(ring.len().try_into().ok()?)?;
        ring.get_mut(usize::try_from(at).ok()?)
    }

    /// Doubles the ring if it can. Each ticket then stays, or moves to the new half.
    fn grow(&mut self) {
        let len = self.ring.as_ref().len();
        if len < WIDEST && self.ring.grow_to(len.saturating_mul(2).max(4)) {
            for at in 0..len {
                let entry = self.ring.as_mut().get_mut(at).and_then(Option::take);
                if let Some(place) = entry.and_then(|(id, _)| self.place(id)) {
                    *place = entry;
                }
            }
        }
    }
}

#[cfg(test)]
#[cfg(feature = "alloc")]
mod tests {
    use alloc::collections::BTreeMap;

    use mqtt5_flow::{Arrival, Delivery, Receiver};

    use super::*;
    use crate::storage::{Fixed, Growable};

    fn follows_a_plain_map<S: Storage>() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut source = Receiver::<mqtt5_flow::Growable>::disconnected();
        let (mut tickets, mut map, mut newest) = (Tickets::<S>::NEW, BTreeMap::new(), None);
        for packet_id in (1..3000).filter_map(PacketId::from_wire) {
            let Ok(Arrival::New(ticket)) = source.on_publish(Delivery::AtLeastOnce(packet_id))
            else {
                panic!("no ticket")
            };
            let id = tickets.insert(ticket);
            assert_eq!(id.is_some(), map.len() < S::CAPACITY);
            if let Some(id) = id {
                assert!(newest.replace(id) < Some(id));
                map.insert(id, ticket);
            }
            let top = newest.map_or(0, |id| id.0);
            let id = DeliveryId(top.saturating_sub(random.u64(..50)));
            match (random.u8(..), map.get(&id)) {
                (0, _) => {
                    tickets.clear();
                    map.clear();
                }
                (..100, Some(ticket)) => {
                    tickets.forget(ticket.packet_id());
                    map.remove(&id);
                }
                _ => assert_eq!(tickets.take(id), map.remove(&id)),
            }
            assert_eq!(tickets.count(), map.len());
        }
    }

    #[test]
    fn it_follows_a_plain_map_on_any_storage() {
        follows_a_plain_map::<Fixed<0>>();
        follows_a_plain_map::<Fixed<7>>();
        follows_a_plain_map::<Growable>();
    }
}
