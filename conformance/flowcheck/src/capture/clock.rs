//! When the capture was running.
//!
//! Silence is evidence only while somebody listens. So the packets are divided into recordings,
//! which are stretches without a break, and a connection that stays open lasts until the end of
//! the recording that has its last packet. Rotated files make one recording. Unrelated files make
//! one each, and the days between them are nobody's stall.

use std::time::Duration;

use super::sink::Position;

/// A longer step between two packets is a clock being set, or a damaged time.
const LONGEST_STEP: Duration = Duration::from_secs(24 * 60 * 60);
/// Files as close as this belong together, even if no connection runs through both.
const ROTATION: Duration = Duration::from_secs(1);
const MAX_RECORDINGS: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Recording {
    first_packet: u64,
    start: Duration,
    end: Duration,
    /// It began with a file, and so may turn out to continue the one before.
    may_continue: bool,
}

#[derive(Default)]
pub struct Clock {
    recordings: Vec<Recording>,
    packets: u64,
    new_file: bool,
}

impl Clock {
    pub fn packets(&self) -> u64 {
        self.packets
    }

    pub fn begin_file(&mut self) {
        self.new_file = true;
    }

    /// Numbers the next packet.
    pub fn tick(&mut self, time: Option<Duration>) -> Position {
        self.packets += 1;
        let packet = self.packets;
        if let Some(time) = time {
            let new_file = std::mem::take(&mut self.new_file);
            let longest = if new_file { ROTATION } else { LONGEST_STEP };
            let full = self.recordings.len() >= MAX_RECORDINGS;
            match self.recordings.last_mut() {
                Some(last) if full || last.end.abs_diff(time) <= longest => last.cover(time, time),
                _ => self.recordings.push(Recording {
                    first_packet: packet,
                    start: time,
                    end: time,
                    may_continue: new_file,
                }),
            }
        }
        Position { packet, time }
    }

    /// The latest packet belongs to the same connection as this earlier one.
    pub fn link(&mut self, earlier_packet: u64) {
        while let [.., before, last] = &mut self.recordings[..]
            && last.may_continue
            && earlier_packet < last.first_packet
        {
            before.cover(last.start, last.end);
            self.recordings.pop();
        }
    }

    /// The capture ran on until `end`, unless that is beyond belief.
    pub fn run_until(&mut self, end: Duration) {
        if let Some(last) = self.recordings.last_mut()
            && end.saturating_sub(last.end) <= 30 * LONGEST_STEP
        {
            last.end = last.end.max(end);
        }
    }

    /// The end of the recording that has this packet.
    pub fn end_after(&self, packet: u64) -> Position {
        let next = (self.recordings).partition_point(|recording| recording.first_packet <= packet);
        let own = self.recordings.get(next.saturating_sub(1));
        Position {
            packet: (self.recordings.get(next.max(1)))
                .map_or(self.packets, |next| next.first_packet - 1),
            time: own.map(|own| own.end),
        }
    }

    /// The earliest and the latest time.
    pub fn period(&self) -> Option<(Duration, Duration)> {
        let spans = self.recordings.iter().map(|each| (each.start, each.end));
        spans.reduce(|all, each| (all.0.min(each.0), all.1.max(each.1)))
    }

    /// For how long anything was being recorded.
    pub fn length(&self) -> Duration {
        let mut recordings = self.recordings.clone();
        recordings.sort_by_key(|recording| recording.start);
        let (mut length, mut covered) = (Duration::ZERO, Duration::ZERO);
        for Recording { start, end, .. } in recordings {
            length += end.saturating_sub(start.max(covered));
            covered = covered.max(end);
        }
        length
    }
}

impl Recording {
    fn cover(&mut self, start: Duration, end: Duration) {
        (self.start, self.end) = (self.start.min(start), self.end.max(end));
    }
}
