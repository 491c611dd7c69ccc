//! Watches a connection's bytes, and says who broke a window and what held a sender back.
//!
//! The monitor has no window rules of its own. It decodes the frames and reports them to the
//! protocol crates' machines.
//!
//! ```
//! use flow_conformance::monitor::{Kind, Monitor, Options, Side, Stamp};
//!
//! let mut monitor = Monitor::new(Options::default());
//! let mut feed = |from, bytes: &[u8]| monitor.feed(from, bytes, Stamp::default());
//!
//! // CONNECT with Receive Maximum 1, CONNACK, and two QoS 1 PUBLISH packets with no PUBACK.
//! feed(Side::Client, b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x01\0\0");
//! feed(Side::Server, b"\x20\x03\0\0\0");
//! feed(Side::Server, b"\x32\x06\0\x01t\0\x01\0\x32\x06\0\x01t\0\x02\0");
//!
//! let report = monitor.finish(Stamp::default())?;
//! let violations: Vec<_> = report.violations().map(|v| (v.kind, v.by)).collect();
//! assert_eq!(violations, [(Kind::Overrun, Some(Side::Server))]);
//! # Ok::<(), flow_conformance::monitor::Unreadable>(())
//! ```

mod amqp091;
mod amqp10;
mod detect;
mod journal;
mod meter;
mod mqtt;
mod options;
mod report;
mod search;
mod share;
mod stream;
mod timeline;

use alloc::boxed::Box;
use core::mem;

use detect::{Detected, Detector, Event};
use journal::{Journal, Shortfall};
use options::PerSide;
pub use options::{Options, Protocol, Side, Stamp, Start};
pub use report::{
    Blocked, Elapsed, Ending, Finding, Gate, Kind, Lane, LaneId, Limit, Report, Spell, Totals,
    Unreadable,
};
pub use share::note_uneven_shares;
use stream::{Follower, Stream};
pub use timeline::{Level, Timeline};

/// The most of one frame that is buffered. Payloads are never buffered, so they do not count.
const MAX_HEAD_BYTES: usize = 1 << 20;
/// The most lanes that a report lists. Later ones still count in its totals and findings.
const MAX_LANES: usize = 1000;
/// The most findings that a report lists.
const MAX_FINDINGS: usize = 1000;
/// Input is taken this much at a time, so that no buffer grows with the caller's chunk.
const PIECE_BYTES: usize = 64 << 10;

/// Follows one connection.
///
/// Give it the bytes of both directions, in any chunks, in the order they were seen at one point:
/// either end, or anywhere between. Its memory follows the lanes and the outstanding deliveries.
///
/// It accuses only on what it has seen. If it joins late or is told of a [`gap`](Self::gap), it
/// finds the frames again, adds a [`Kind::PartialCapture`] note, and from then on reports only the
/// violations that the missing bytes could not excuse.
#[derive(Debug)]
pub struct Monitor {
    journal: Journal,
    state: State,
    broken_off: bool,
}

#[derive(Debug)]
enum State {
    Detecting(Detector),
    Following {
        connection: Box<dyn Connection>,
        swapped: bool,
    },
    Unreadable(Unreadable),
}

impl Monitor {
    /// A monitor that has seen nothing.
    #[must_use]
    pub fn new(options: Options) -> Self {
        Self {
            journal: Journal::new(options),
            state: State::Detecting(Detector::default()),
            broken_off: false,
        }
    }

    /// The next bytes from one side.
    pub fn feed(&mut self, from: Side, bytes: &[u8], at: Stamp) {
        for piece in bytes.chunks(PIECE_BYTES) {
            match &mut self.state {
                State::Detecting(_) => self.detect(from, at, Event::Bytes(piece.into())),
                State::Following {
                    connection,
                    swapped,
                } => {
                    let from = if *swapped { from.peer() } else { from };
                    connection.feed(from, piece, at, &mut self.journal);
                }
                State::Unreadable(_) => {}
            }
        }
    }

    /// The next `len` bytes from one side are missing. Say so before feeding anything that the
    /// other side sent after it had received them.
    pub fn gap(&mut self, from: Side, len: u64, at: Stamp) {
        match &mut self.state {
            State::Detecting(_) => self.detect(from, at, Event::Gap(len)),
            State::Following {
                connection,
                swapped,
            } => {
                let from = if *swapped { from.peer() } else { from };
                connection.gap(from, len, at, &mut self.journal);
            }
            State::Unreadable(_) => {}
        }
    }

    /// What has been found so far. A lane's stalls are added when the lane ends.
    #[must_use]
    pub fn findings(&self) -> &[Finding] {
        &self.journal.findings
    }

    /// Ends the connection. A window that is still shut counts as shut until `at`.
    ///
    /// # Errors
    ///
    /// The bytes were not plain AMQP or MQTT.
    pub fn finish(mut self, at: Stamp) -> Result<Report, Unreadable> {
        if let State::Detecting(detector) = &mut self.state {
            let verdict = detector.conclude(&self.journal.options);
            self.settle(verdict);
        }
        match self.state {
            State::Following {
                connection,
                swapped,
            } => {
                self.journal.advance(at);
                if self.broken_off {
                    let message = "the capture breaks off while the connection is open";
                    self.journal.fall_short(Shortfall::End, message);
                }
                let protocol = connection.finish(&mut self.journal);
                Ok(self.journal.report(protocol, swapped))
            }
            State::Unreadable(reason) => Err(reason),
            State::Detecting(_) => Err(Unreadable::Unrecognised),
        }
    }

    /// Like [`finish`](Self::finish), for a record that breaks off while the connection is open.
    /// The report has a [`Kind::PartialCapture`] note to say so.
    ///
    /// # Errors
    ///
    /// As for [`finish`](Self::finish).
    pub fn break_off(mut self, at: Stamp) -> Result<Report, Unreadable> {
        self.broken_off = true;
        self.finish(at)
    }

    fn detect(&mut self, from: Side, at: Stamp, event: Event) {
        if let State::Detecting(detector) = &mut self.state {
            if let Some(verdict) = detector.add(from, at, event, &self.journal.options) {
                self.settle(verdict);
            }
        }
    }

    /// Acts on the detector's verdict, and replays what it held.
    fn settle(&mut self, verdict: Result<Detected, Unreadable>) {
        let State::Detecting(detector) = &mut self.state else {
            return;
        };
        let held = mem::take(&mut detector.held);
        if let Some(&(_, at, _)) = held.first() {
            self.journal.advance(at);
        }
        self.state = match verdict {
            Ok(detected) => State::Following {
                connection: follow(detected, &mut self.journal),
                swapped: detected.swapped,
            },
            Err(reason) => State::Unreadable(reason),
        };
        for (from, at, event) in held {
            match event {
                Event::Bytes(bytes) => self.feed(from, &bytes, at),
                Event::Gap(len) => self.gap(from, len, at),
            }
        }
    }
}

fn follow(detected: Detected, journal: &mut Journal) -> Box<dyn Connection> {
    if !detected.opening_seen {
        journal.fall_short(
            Shortfall::Start,
            "the connection began before the capture, so limits set earlier are not judged \
             and counts are lower bounds",
        );
    }
    if journal.options.start == Start::Unknown && !detected.sides_shown {
        let message = "nothing in the traffic shows which side is the server, so that is a guess";
        journal.fall_short(Shortfall::Sides, message);
    }
    match detected.protocol {
        Protocol::Amqp10 => Framed::start(amqp10::Follower::default(), detected, journal),
        Protocol::Amqp091 => Framed::start(amqp091::Follower::new(journal), detected, journal),
        Protocol::Mqtt5 | Protocol::Mqtt311 => {
            Framed::start(mqtt::Follower::new(journal), detected, journal)
        }
    }
}

/// A connection of any protocol.
trait Connection: core::fmt::Debug + Send + Sync {
    fn feed(&mut self, from: Side, bytes: &[u8], at: Stamp, journal: &mut Journal);
    fn gap(&mut self, from: Side, len: u64, at: Stamp, journal: &mut Journal);
    fn finish(self: Box<Self>, journal: &mut Journal) -> Protocol;
}

#[derive(Debug)]
struct Framed<F> {
    streams: PerSide<Stream>,
    follower: F,
}

impl<F: Follower> Framed<F> {
    fn start(mut follower: F, detected: Detected, journal: &mut Journal) -> Box<dyn Connection> {
        let streams = PerSide::new(|side| {
            let mut stream = Stream::default();
            if !detected.opening_seen {
                stream.lose(side, &mut follower, journal);
            }
            stream
        });
        Box::new(Self { streams, follower })
    }
}

impl<F: Follower> Connection for Framed<F> {
    fn feed(&mut self, from: Side, bytes: &[u8], at: Stamp, journal: &mut Journal) {
        journal.advance(at);
        journal.blind = self.streams.of(from.peer()).is_doubtful();
        (self.streams.of_mut(from)).feed(from, bytes, &mut self.follower, journal);
    }

    fn gap(&mut self, from: Side, len: u64, at: Stamp, journal: &mut Journal) {
        let stream = self.streams.of_mut(from);
        let (shortfall, consequence) = if stream.bridge(len) {
            (
                Shortfall::PayloadGap,
                "they were payload, so no verdict changes",
            )
        } else {
            // Before the clock moves: a shut window may have opened at any time since.
            stream.lose(from, &mut self.follower, journal);
            let consequence = "counts are lower bounds, and what they could excuse is not judged";
            (Shortfall::Gap, consequence)
        };
        journal.advance(at);
        journal.fall_short(
            shortfall,
            format_args!("{len} bytes from the {from} are missing; {consequence}"),
        );
    }

    fn finish(self: Box<Self>, journal: &mut Journal) -> Protocol {
        let protocol = self.follower.protocol();
        self.follower.finish(journal);
        protocol
    }
}
