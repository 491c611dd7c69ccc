//! Reassembles one TCP connection.
//!
//! A segment waits for the bytes before it in its own direction, and also for the bytes that it
//! acknowledges in the other. Without that second rule, a delivery could be judged ahead of the
//! lost or late acknowledgement that made room for it.
//!
//! Sequence numbers are unwrapped into 64-bit offsets. The two directions are indexed 0 and 1.

use std::{collections::BTreeMap, net::SocketAddr};

use super::{
    packet::Segment,
    signals::Signals,
    sink::{Closing, End, Endpoints, Position, Sink},
};

/// A number this far from the stream's position does not belong to the stream.
const FAR: i64 = 1 << 26;
/// How many signals may wait behind a missing segment before it is given up for lost.
const MAX_WAITING_SIGNALS: usize = 256;
/// MQTT, AMQP and their TLS forms.
const BROKER_PORTS: [u16; 4] = [1883, 8883, 5671, 5672];

/// Names a segment that had to wait.
#[derive(Clone, Copy)]
pub struct Ticket {
    from: usize,
    offset: i64,
}

#[derive(Clone, Copy)]
struct Piece {
    at: Position,
    offset: i64,
    /// Where it ends on the wire, which may be beyond the captured bytes.
    end: i64,
    /// How much of the other direction its sender had received.
    ack: Option<i64>,
}

#[derive(Default)]
struct Direction {
    /// The latest offset, near which the next number is unwrapped.
    near: Option<i64>,
    syn: Option<u32>,
    /// The offset of the next byte due. Unknown until a SYN is seen or given up on.
    next: Option<i64>,
    /// How far the stream is known to reach, from any header in either direction.
    reach: Option<i64>,
    fin: Option<i64>,
    held: BTreeMap<i64, (Piece, Box<[u8]>)>,
}

impl Direction {
    fn offset(&self, number: u32) -> i64 {
        self.near.map_or(number.into(), |near| {
            let low = u32::try_from(near & i64::from(u32::MAX)).unwrap_or_default();
            near + i64::from(number.wrapping_sub(low).cast_signed())
        })
    }

    fn is_far(&self, number: u32) -> bool {
        self.near
            .is_some_and(|near| (self.offset(number) - near).abs() > FAR)
    }

    fn head(&self) -> Option<Piece> {
        self.held.values().next().map(|(piece, _)| *piece)
    }

    /// A FIN takes a sequence number, but is no byte of the stream.
    fn without_fin(&self, offset: i64) -> i64 {
        self.fin.map_or(offset, |fin| offset.min(fin))
    }

    fn has_passed(&self, offset: i64) -> bool {
        self.next >= Some(self.without_fin(offset))
    }
}

pub struct Connection<S: Sink> {
    pub addresses: [SocketAddr; 2],
    pub first_packet: u64,
    pub latest: Position,
    pub closed: Option<Position>,
    directions: [Direction; 2],
    signals: Signals,
    /// Which direction is the client's, if the handshake showed it.
    client: Option<usize>,
    /// Whether an acknowledgement number has ever matched the other direction exactly.
    acks_agree: bool,
    /// The sink's state, and the direction that it knows as the client's.
    stream: Option<(S::Stream, usize)>,
}

impl<S: Sink> Connection<S> {
    pub fn new(addresses: [SocketAddr; 2], at: Position) -> Self {
        Self {
            addresses,
            first_packet: at.packet,
            latest: at,
            closed: None,
            directions: Default::default(),
            signals: Signals::default(),
            client: None,
            acks_agree: false,
            stream: None,
        }
    }

    fn direction_of(&self, segment: &Segment<'_>) -> usize {
        usize::from(segment.source != self.addresses[0])
    }

    /// False if the segment belongs to a later connection between the same ports.
    pub fn owns(&self, segment: &Segment<'_>) -> bool {
        let from = self.direction_of(segment);
        let (own, other) = (&self.directions[from], &self.directions[1 - from]);
        if !segment.syn {
            let strays = (own.reach.is_some() && own.is_far(segment.seq))
                || (self.acks_agree && segment.ack.is_some_and(|ack| other.is_far(ack)));
            return segment.payload.is_empty() || !strays;
        }
        match (own.syn, own.head()) {
            (Some(seq), _) if seq != segment.seq => false,
            (Some(_), _) => (self.closed).is_none_or(|closed| segment.at.time <= closed.time),
            (None, _) if own.next.is_some() || own.is_far(segment.seq) => false,
            (None, Some(head)) => own.offset(segment.seq) < head.offset,
            (None, None) => true,
        }
    }

    /// Passes on whatever the segment makes ready. Returns a ticket if it has to wait.
    pub fn add(&mut self, segment: &Segment<'_>, sink: &mut S) -> Option<Ticket> {
        let from = self.direction_of(segment);
        self.latest = segment.at;
        if segment.fin || segment.rst {
            self.closed.get_or_insert(segment.at);
        }
        if segment.rst {
            self.signals.reset(from, segment.at);
            self.pass_due_signals(sink);
            return None;
        }
        if self.directions[from].is_far(segment.seq) && segment.payload.is_empty() {
            return None;
        }
        let piece = self.place(from, segment);
        self.signals.observe(from, segment, piece.end, piece.ack);
        let mut ticket = None;
        if piece.end > piece.offset && self.directions[from].next < Some(piece.end) {
            if self.is_ready(from, piece) {
                self.deliver(from, piece, segment.payload, sink);
            } else {
                ticket = self.hold(from, piece, segment.payload);
            }
        }
        self.drain(sink);
        self.pass_due_signals(sink);
        ticket
    }

    fn is_holding(&self) -> bool {
        self.directions.iter().any(|own| !own.held.is_empty())
    }

    /// Passes on the signals, unless they have bytes to wait for.
    fn pass_due_signals(&mut self, sink: &mut S) {
        while self.signals.waiting.len() > MAX_WAITING_SIGNALS && self.is_holding() {
            self.force(sink);
        }
        if self.stream.is_none() {
            // Signals alone open no stream.
            self.signals.waiting.truncate(MAX_WAITING_SIGNALS);
        } else if !self.signals.waiting.is_empty() && !self.is_holding() {
            self.pass_signals(u64::MAX, sink);
        }
    }

    fn pass_signals(&mut self, before_packet: u64, sink: &mut S) {
        while let Some(&(from, signal, at)) = self.signals.waiting.front()
            && at.packet < before_packet
        {
            self.signals.waiting.pop_front();
            let (stream, end) = self.stream(from, sink);
            sink.signal(stream, end, signal, at);
        }
        if self.signals.waiting.is_empty() {
            self.signals.waiting.shrink_to_fit();
        }
    }

    /// Unwraps the segment's numbers and notes what its header shows.
    fn place(&mut self, from: usize, segment: &Segment<'_>) -> Piece {
        let own = &mut self.directions[from];
        let offset = own.offset(segment.seq) + i64::from(segment.syn);
        let end = offset + length(segment.payload.len() + segment.missing);
        own.near = Some(offset);
        own.reach = own.reach.max(Some(end));
        if segment.fin {
            own.fin = Some(end);
        }
        if segment.syn && own.syn.is_none() {
            own.syn = Some(segment.seq);
            own.next = Some(offset);
            let answers = segment.ack.is_some();
            self.client.get_or_insert(from ^ usize::from(answers));
        }
        let other = &mut self.directions[1 - from];
        let ack = segment.ack.filter(|&ack| !other.is_far(ack));
        let ack = ack.map(|ack| other.offset(ack));
        if other.reach.is_some() {
            self.acks_agree |= ack == other.reach;
            other.reach = other.reach.max(ack);
        } else {
            other.near = ack.or(other.near);
        }
        Piece {
            at: segment.at,
            offset,
            end,
            ack,
        }
    }

    fn hold(&mut self, from: usize, piece: Piece, bytes: &[u8]) -> Option<Ticket> {
        let held = &mut self.directions[from].held;
        let offset = piece.offset;
        if (held.get(&offset)).is_some_and(|(_, earlier)| earlier.len() >= bytes.len()) {
            return None;
        }
        held.insert(offset, (piece, bytes.into()));
        Some(Ticket { from, offset })
    }

    fn is_ready(&self, from: usize, piece: Piece) -> bool {
        let (own, other) = (&self.directions[from], &self.directions[1 - from]);
        own.next >= Some(piece.end)
            || own.next >= Some(piece.offset) && piece.ack.is_none_or(|ack| other.has_passed(ack))
    }

    /// Of the segments at the head of each queue that pass `test`, the one earlier in the file.
    fn first_head(&self, test: impl Fn(usize, Piece) -> bool) -> Option<(usize, Piece)> {
        (0..2)
            .filter_map(|from| Some((from, self.directions[from].head()?)))
            .filter(|&(from, piece)| test(from, piece))
            .min_by_key(|(_, piece)| piece.at.packet)
    }

    fn drain(&mut self, sink: &mut S) {
        while let Some((from, _)) = self.first_head(|from, piece| self.is_ready(from, piece)) {
            self.deliver_head(from, sink);
        }
    }

    /// Stops waiting until the ticket's segment is through. Returns how many gaps that left.
    pub fn release(&mut self, ticket: Ticket, sink: &mut S) -> u64 {
        let mut gaps = 0;
        while (self.directions[ticket.from].held).contains_key(&ticket.offset) {
            gaps += self.force(sink);
        }
        gaps
    }

    /// Delivers the earliest waiting segment, after declaring lost only what it waits for.
    fn force(&mut self, sink: &mut S) -> u64 {
        self.assume_starts();
        let heads = [0, 1].map(|from| self.directions[from].head().map(|head| head.offset));
        let precedes_other =
            |from: usize, piece: Piece| heads[1 - from].is_none_or(|head| piece.ack <= Some(head));
        // Each head can acknowledge the other if one of them is a retransmission.
        let earliest = (self.first_head(precedes_other)).or_else(|| self.first_head(|_, _| true));
        let Some((from, piece)) = earliest else {
            return 0;
        };
        let mut gaps = 0;
        if let Some(ack) = piece.ack {
            let to = heads[1 - from].map_or(ack, |head| head.min(ack));
            let to = self.directions[1 - from].without_fin(to);
            gaps += self.skip(1 - from, to, piece.at, sink);
        }
        gaps += self.skip(from, piece.offset, piece.at, sink);
        self.deliver_head(from, sink);
        self.drain(sink);
        gaps
    }

    /// Starts a direction that had no SYN at the earliest byte that either end mentions.
    fn assume_starts(&mut self) {
        for from in 0..2 {
            let first = self.directions[from].head().map(|head| head.offset);
            let acked = self.directions[1 - from].head().and_then(|head| head.ack);
            let own = &mut self.directions[from];
            own.next = own.next.or(first.into_iter().chain(acked).min());
        }
    }

    fn deliver_head(&mut self, from: usize, sink: &mut S) {
        if let Some((_, (piece, bytes))) = self.directions[from].held.pop_first() {
            self.deliver(from, piece, &bytes, sink);
        }
    }

    fn deliver(&mut self, from: usize, piece: Piece, bytes: &[u8], sink: &mut S) {
        let next = self.directions[from].next.unwrap_or(piece.offset);
        let repeated = usize::try_from(next - piece.offset).unwrap_or_default();
        if let Some(fresh @ [_, ..]) = bytes.get(repeated..) {
            self.directions[from].next = Some(piece.offset + length(bytes.len()));
            self.pass_signals(piece.at.packet, sink);
            let (stream, end) = self.stream(from, sink);
            sink.data(stream, end, fresh, piece.at);
        }
        self.skip(from, piece.end, piece.at, sink);
    }

    /// Declares the bytes before `to` lost, if any are still due. Returns 1 if so.
    fn skip(&mut self, from: usize, to: i64, at: Position, sink: &mut S) -> u64 {
        let next = self.directions[from].next.get_or_insert(to);
        let Ok(len @ 1..) = u64::try_from(to - *next) else {
            return 0;
        };
        *next = to;
        self.pass_signals(at.packet, sink);
        let (stream, end) = self.stream(from, sink);
        sink.gap(stream, end, len, at);
        1
    }

    fn stream(&mut self, from: usize, sink: &mut S) -> (&mut S::Stream, End) {
        let (stream, client) = self.stream.get_or_insert_with(|| {
            let rank =
                |address: SocketAddr| (!BROKER_PORTS.contains(&address.port()), address.port());
            let guess = || usize::from(rank(self.addresses[0]) <= rank(self.addresses[1]));
            let client = self.client.unwrap_or_else(guess);
            let endpoints = Endpoints {
                client: self.addresses[client],
                server: self.addresses[1 - client],
                guessed: self.client.is_none(),
            };
            (sink.open(endpoints, self.first_packet), client)
        });
        let end = if from == *client {
            End::Client
        } else {
            End::Server
        };
        (stream, end)
    }

    /// `last` and `closing` are for a connection that neither end has closed.
    pub fn finish(mut self, last: Position, closing: Closing, sink: &mut S) {
        while self.is_holding() {
            self.force(sink);
        }
        for from in 0..2 {
            let own = &self.directions[from];
            let Some((next, reach)) = own.next.zip(own.reach) else {
                continue;
            };
            // A single number beyond the last byte is a FIN, seen or not.
            if reach > next + 1 {
                self.skip(from, own.without_fin(reach), self.latest, sink);
            }
        }
        if self.stream.is_some() {
            self.pass_signals(u64::MAX, sink);
        }
        if let Some((stream, _)) = self.stream {
            let (at, closing) = self
                .closed
                .map_or((last, closing), |at| (at, Closing::Ended));
            sink.close(stream, at, closing);
        }
    }
}

fn length(bytes: usize) -> i64 {
    u32::try_from(bytes).unwrap_or(u32::MAX).into()
}
