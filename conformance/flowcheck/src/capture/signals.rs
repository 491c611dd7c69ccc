//! What a connection's TCP headers say apart from its bytes: windows, closes and round trips.

use std::{collections::VecDeque, time::Duration};

use super::{
    packet::Segment,
    sink::{Position, Signal},
};

/// The two directions are indexed 0 and 1, and offsets are unwrapped sequence numbers.
#[derive(Default)]
pub struct Signals {
    sides: [Side; 2],
    /// A signal waits here for any earlier packet that reassembly still holds.
    pub waiting: VecDeque<(usize, Signal, Position)>,
}

#[derive(Default)]
struct Side {
    shut: bool,
    fin: bool,
    reset: bool,
    /// The most that it has acknowledged. A segment that acknowledges less has a stale window.
    acked: Option<i64>,
    /// The end of the furthest segment that it has sent.
    sent: Option<i64>,
    /// One segment of its own is timed at a time: where it ends, and when it passed.
    timed: Option<(i64, Duration)>,
    shortest: Option<Duration>,
}

impl Signals {
    pub fn reset(&mut self, from: usize, at: Position) {
        if !std::mem::replace(&mut self.sides[from].reset, true) {
            self.waiting.push_back((from, Signal::Reset, at));
        }
    }

    /// Takes in a segment that ends at `end`, and acknowledges the other direction up to `ack`.
    pub fn observe(&mut self, from: usize, segment: &Segment<'_>, end: i64, ack: Option<i64>) {
        let [first, second] = &mut self.sides;
        let (own, other) = if from == 0 {
            (first, second)
        } else {
            (second, first)
        };
        let mut raise = |signal| self.waiting.push_back((from, signal, segment.at));

        if let Some((_, sent_at)) = other.timed.take_if(|(end, _)| ack >= Some(*end))
            && let Some(trip) = segment.at.time.and_then(|now| now.checked_sub(sent_at))
            && own.shortest.is_none_or(|shortest| trip < shortest)
        {
            own.shortest = Some(trip);
            raise(Signal::RoundTrip(trip));
        }
        if segment.syn || !segment.payload.is_empty() {
            // An acknowledgement of a repeated segment may answer either copy (RFC 6298 section 3).
            let timed = own.timed.or(segment.at.time.map(|now| (end, now)));
            own.timed = timed.filter(|_| Some(end) > own.sent);
            own.sent = own.sent.max(Some(end));
        }

        if ack.is_some() && ack >= own.acked && !segment.syn {
            own.acked = ack;
            match (std::mem::replace(&mut own.shut, segment.shut), segment.shut) {
                (false, true) => raise(Signal::WindowShut),
                (true, false) => raise(Signal::WindowOpen),
                _ => {}
            }
        }
        if segment.fin && !std::mem::replace(&mut own.fin, true) {
            raise(Signal::Fin);
        }
    }
}
