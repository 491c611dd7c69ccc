//! Sorts segments into connections, within fixed limits on memory.

use std::{
    collections::{HashMap, VecDeque},
    net::SocketAddr,
};

use super::{
    clock::Clock,
    connection::{Connection, Ticket},
    packet::Segment,
    sink::{Closing, Sink},
};

/// How much may queue behind missing segments, over all connections, before the oldest is
/// given up for lost.
pub const MAX_HELD_BYTES: usize = 16 << 20;
/// How many connections are followed at once. Beyond it, the quieter half is closed.
pub const MAX_CONNECTIONS: usize = 50_000;
/// How many closed connections stay, to absorb their late and repeated segments.
const LINGERING: usize = 1024;
/// What holding a segment costs, besides its payload.
const HOLDING_OVERHEAD: usize = 256;

/// A connection's addresses, the lower first.
type Key = (SocketAddr, SocketAddr);

/// A place in the table, and the first packet of the connection that had it then.
#[derive(Clone, Copy)]
struct Handle {
    slot: usize,
    first_packet: u64,
}

pub struct Table<'s, S: Sink> {
    sink: &'s mut S,
    slots: Vec<Option<Box<Connection<S>>>>,
    vacant: Vec<usize>,
    index: HashMap<Key, usize>,
    /// Packets come in runs, so this spares most of the hashing.
    recent: Option<(Key, usize)>,
    held: VecDeque<(Handle, Ticket, usize)>,
    held_bytes: usize,
    lingering: VecDeque<Handle>,
    /// Times that [`MAX_HELD_BYTES`] ended the wait for a missing segment.
    pub waits_abandoned: u64,
    /// [`MAX_CONNECTIONS`] was reached.
    pub crowded: bool,
}

impl<'s, S: Sink> Table<'s, S> {
    pub fn new(sink: &'s mut S) -> Self {
        Self {
            sink,
            slots: Vec::new(),
            vacant: Vec::new(),
            index: HashMap::new(),
            recent: None,
            held: VecDeque::new(),
            held_bytes: 0,
            lingering: VecDeque::new(),
            waits_abandoned: 0,
            crowded: false,
        }
    }

    /// Returns the number of the packet before this one on its connection.
    pub fn add(&mut self, segment: &Segment<'_>) -> Option<u64> {
        let slot = self.slot_for(segment)?;
        let connection = self.slots[slot].as_mut()?;
        let earlier_packet = connection.latest.packet;
        let handle = Handle {
            slot,
            first_packet: connection.first_packet,
        };
        let was_open = connection.closed.is_none();
        let ticket = connection.add(segment, self.sink);
        if was_open && connection.closed.is_some() {
            self.linger(handle);
        }
        if let Some(ticket) = ticket {
            self.hold(handle, ticket, segment.payload.len() + HOLDING_OVERHEAD);
        }
        Some(earlier_packet)
    }

    pub fn finish(mut self, clock: &Clock, cut_off: bool) {
        let closing = if cut_off {
            Closing::CutOff
        } else {
            Closing::Ended
        };
        // The sink is about to need the room.
        drop(self.index);
        let mut remaining: Vec<_> = self.slots.drain(..).flatten().collect();
        remaining.sort_by_key(|connection| connection.first_packet);
        for connection in remaining {
            let last = clock.end_after(connection.latest.packet);
            connection.finish(last, closing, self.sink);
        }
    }

    /// Finds or makes the segment's connection. A bare acknowledgement starts none.
    fn slot_for(&mut self, segment: &Segment<'_>) -> Option<usize> {
        let (source, destination) = (segment.source, segment.destination);
        let key = (source.min(destination), source.max(destination));
        let known = match self.recent {
            Some((recent, slot)) if recent == key => Some(slot),
            _ => self.index.get(&key).copied(),
        };
        if let Some(slot) = known {
            if self.slots[slot].as_ref()?.owns(segment) {
                self.recent = Some((key, slot));
                return known;
            }
            self.remove(slot, Closing::Ended);
        }
        if !segment.syn && segment.payload.is_empty() && segment.missing == 0 {
            return None;
        }
        if self.index.len() >= MAX_CONNECTIONS {
            self.evict();
        }
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(Box::new(Connection::new(key.into(), segment.at)));
        self.index.insert(key, slot);
        Some(slot)
    }

    fn hold(&mut self, handle: Handle, ticket: Ticket, cost: usize) {
        self.held.push_back((handle, ticket, cost));
        self.held_bytes += cost;
        while self.held_bytes > MAX_HELD_BYTES {
            let Some((handle, ticket, cost)) = self.held.pop_front() else {
                break;
            };
            self.held_bytes -= cost;
            if let Some(connection) = handle.find(&mut self.slots) {
                self.waits_abandoned += connection.release(ticket, self.sink);
            }
        }
    }

    fn linger(&mut self, handle: Handle) {
        self.lingering.push_back(handle);
        if self.lingering.len() > LINGERING
            && let Some(oldest) = self.lingering.pop_front()
            && oldest.find(&mut self.slots).is_some()
        {
            self.remove(oldest.slot, Closing::Ended);
        }
    }

    fn evict(&mut self) {
        let mut by_age: Vec<_> = (self.slots.iter().enumerate())
            .filter_map(|(slot, connection)| Some((connection.as_ref()?.latest.packet, slot)))
            .collect();
        by_age.sort_unstable();
        for &(_, slot) in &by_age[..by_age.len() / 2] {
            self.remove(slot, Closing::Evicted);
        }
        self.crowded = true;
    }

    fn remove(&mut self, slot: usize, closing: Closing) {
        if let Some(connection) = self.slots[slot].take() {
            self.index.remove(&connection.addresses.into());
            self.vacant.push(slot);
            self.recent = None;
            let latest = connection.latest;
            connection.finish(latest, closing, self.sink);
        }
    }
}

impl Handle {
    fn find<S: Sink>(self, slots: &mut [Option<Box<Connection<S>>>]) -> Option<&mut Connection<S>> {
        let connection = slots[self.slot].as_deref_mut()?;
        (connection.first_packet == self.first_packet).then_some(connection)
    }
}
