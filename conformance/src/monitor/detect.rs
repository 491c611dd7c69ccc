//! Works out what a connection carries, holding its first bytes meanwhile.
//!
//! An opening settles it at once. Without one, the bytes are searched for frames in batches. Most
//! connections that are joined late carry something else, so both costs are bounded: a batch with
//! no sign of a frame is dropped while it is small, and after the first megabytes only a share of
//! the bytes is searched. The search never ends, since the connection may have been joined within
//! a message of any size.

use alloc::vec::Vec;

use super::{
    options::{Options, PerSide, Protocol, Side, Stamp, Start},
    resync::{self, Search},
    shape::{self, Probe, Shape},
    unreadable::Unreadable,
};

/// How much is held before a first look for frames. If it has no sign of one, it is dropped.
const GLANCE_BYTES: usize = 2 << 10;
/// How much is held at most. If that decides nothing, it is dropped.
const BATCH_BYTES: usize = 16 << 10;
/// How far into a running connection every byte is searched.
const PATIENCE_BYTES: usize = 4 << 20;
/// From then on, so many bytes must pass for one to be searched.
const SKIM_RATIO: usize = 32;
/// The searching that is saved up for chunks that end a write, and not spent on others.
const RESERVE_BYTES: usize = 256 << 10;
/// Chance frames add up in a long stream, so the evidence lapses after so much searching.
const MEMORY_BYTES: usize = 1 << 20;
/// What holding an event costs, besides its bytes.
const EVENT_BYTES: usize = 64;
/// The evidence that settles it: see [`Evidence::weigh`].
const CONVINCING: u32 = 4;

const PROBES: [(Protocol, Probe); 3] = [
    (Protocol::Amqp10, shape::amqp10),
    (Protocol::Amqp091, shape::amqp091),
    (Protocol::Mqtt5, shape::mqtt),
];

#[derive(Clone, Debug)]
pub(super) enum Event {
    Bytes(Vec<u8>),
    Gap(Option<u64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Detected {
    pub protocol: Protocol,
    /// The side that the caller calls the client is the server.
    pub swapped: bool,
    /// The frames, and not only the caller, say which side is which.
    pub sides_shown: bool,
    /// The held events start with the client's first bytes.
    pub opening_seen: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Detector {
    pub held: Vec<(Side, Stamp, Event)>,
    held_bytes: usize,
    /// The held bytes have had their first look, and had a sign of a frame.
    promising: bool,
    dropped_bytes: usize,
    /// Past [`PATIENCE_BYTES`], the searching that has been earned and not yet done.
    allowance: usize,
    latest_len: usize,
    tally: Tally,
}

/// What the batches so far have shown.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    searched_bytes: usize,
    /// In the order of `PROBES`.
    evidence: [Evidence; 3],
    tls_records: u32,
    /// Chunks that are exactly one binary WebSocket frame.
    websocket_frames: usize,
    chunks: usize,
}

impl Tally {
    fn signs(&self) -> u64 {
        self.evidence
            .iter()
            .map(|evidence| u64::from(evidence.weight).saturating_add(evidence.sightings.into()))
            .sum()
    }
}

type Verdict = Result<Detected, Unreadable>;

impl Detector {
    pub fn add(
        &mut self,
        from: Side,
        at: Stamp,
        event: Event,
        options: &Options,
    ) -> Option<Verdict> {
        let len = match &event {
            Event::Bytes(bytes) => bytes.len(),
            Event::Gap(_) => 0,
        };
        if self.dropped_bytes > PATIENCE_BYTES && !self.is_worth_searching(&event) {
            return None;
        }
        self.held.push((from, at, event));
        self.held_bytes = (self.held_bytes.saturating_add(len)).saturating_add(EVENT_BYTES);
        if options.start == Start::Beginning {
            let opened = self.opening(Side::Client, options);
            if opened.is_some() {
                return opened;
            }
            if options.protocol.is_none() && self.opens_otherwise() {
                return Some(Err(Unreadable::Unrecognised));
            }
        }
        let is_full = self.held_bytes >= BATCH_BYTES;
        let may_open = options.start == Start::Beginning && self.dropped_bytes == 0;
        if !is_full && (self.promising || may_open || self.held_bytes < GLANCE_BYTES) {
            return None;
        }
        let tally = self.tallied(options);
        let verdict = self.judge(&tally, options);
        if !is_full && (tally.signs() > self.tally.signs() || verdict.is_ok()) {
            self.promising = true;
            return None;
        }
        // One TLS record may be chance, while more is to come.
        let is_early = verdict == Err(Unreadable::Tls) && !is_full && tally.tls_records < 2;
        if verdict != Err(Unreadable::Unrecognised) && !is_early {
            return Some(verdict);
        }
        self.tally = Some(tally)
            .filter(|tally| tally.searched_bytes < MEMORY_BYTES)
            .unwrap_or_default();
        if self.dropped_bytes <= PATIENCE_BYTES {
            self.allowance = RESERVE_BYTES;
        }
        self.dropped_bytes = self.dropped_bytes.saturating_add(self.held_bytes);
        (self.held, self.held_bytes, self.promising) = (Vec::new(), 0, false);
        None
    }

    /// Whether to spend a search on this event. Frames are likeliest at the start of a chunk, and
    /// in one that is not as long as the one before, since a large payload comes in full segments.
    fn is_worth_searching(&mut self, event: &Event) -> bool {
        let Event::Bytes(bytes) = event else {
            return !self.held.is_empty();
        };
        let is_odd = core::mem::replace(&mut self.latest_len, bytes.len()) != bytes.len();
        let earned = bytes.len().div_ceil(SKIM_RATIO);
        self.allowance = self.allowance.saturating_add(earned);
        let reserve = if is_odd { 0 } else { RESERVE_BYTES };
        let starts_frame = |(_, probe): &(_, Probe)| matches!(probe(bytes), Shape::Frame(_));
        let worth = !self.held.is_empty()
            || self.allowance > reserve.saturating_add(bytes.len())
            || PROBES.iter().any(starts_frame);
        if worth {
            self.allowance = self.allowance.saturating_sub(bytes.len());
        }
        worth
    }

    /// Decides on what has been seen so far.
    pub fn conclude(&self, options: &Options) -> Verdict {
        self.judge(&self.tallied(options), options)
    }

    /// The tally with the held bytes added.
    fn tallied(&self, options: &Options) -> Tally {
        let mut tally = self.tally;
        tally.searched_bytes = tally.searched_bytes.saturating_add(self.held_bytes);
        for side in [Side::Client, Side::Server] {
            for run in self.runs(side) {
                tally.tls_records = tally.tls_records.saturating_add(run.tls_records());
                tally.websocket_frames = tally
                    .websocket_frames
                    .saturating_add(run.websocket_frames());
                tally.chunks = tally.chunks.saturating_add(run.chunks.len());
                for (evidence, (protocol, probe)) in tally.evidence.iter_mut().zip(PROBES) {
                    if options.admit(protocol).is_some() {
                        evidence.weigh(probe, side, &run);
                    }
                }
            }
        }
        tally
    }

    fn judge(&self, tally: &Tally, options: &Options) -> Verdict {
        let needed = options.protocol.map_or(CONVINCING, |_| 1);
        let best = (PROBES.iter().zip(tally.evidence).rev())
            .filter_map(|(&(found, _), evidence)| Some((options.admit(found)?, evidence)))
            .filter(|(_, evidence)| evidence.weight >= needed)
            .max_by_key(|(_, evidence)| evidence.weight);
        let swapped = options.start == Start::Unknown
            && best.is_some_and(|(_, e)| e.votes.server > e.votes.client);
        let sides_shown = best.is_some_and(|(_, e)| e.votes.server != e.votes.client);
        let client = if swapped { Side::Server } else { Side::Client };
        match (self.opening(client, options), best) {
            (Some(opened), _) => opened.map(|opened| Detected {
                swapped,
                sides_shown,
                ..opened
            }),
            (None, _) if tally.tls_records >= 2 => Err(Unreadable::Tls),
            (None, _) if tally.websocket_frames > (tally.chunks / 2).max(2) => {
                Err(Unreadable::WebSocket)
            }
            (None, Some((protocol, _))) => Ok(Detected {
                protocol,
                swapped,
                sides_shown,
                opening_seen: false,
            }),
            (None, None) if tally.tls_records > 0 => Err(Unreadable::Tls),
            (None, None) => Err(Unreadable::Unrecognised),
        }
    }

    /// What the connection is, if this side's first bytes are a client's opening.
    fn opening(&self, side: Side, options: &Options) -> Option<Verdict> {
        let bytes = self.first_bytes(side)?;
        let found = match *bytes {
            [0x16, 3, 0..=4, _, _, 1, ..] | [b'A', b'M', b'Q', b'P', 2, 1, 0, 0, ..] => {
                return Some(Err(Unreadable::Tls));
            }
            [b'G', b'E', b'T', b' ', ..] if asks_for_websocket(&bytes) => {
                return Some(Err(Unreadable::WebSocket));
            }
            [b'A', b'M', b'Q', b'P', 0 | 3, 1, 0, 0, ..] => Protocol::Amqp10,
            [b'A', b'M', b'Q', b'P', 0, 0, 9, 1, ..] => Protocol::Amqp091,
            [0x10, ..] if matches!(shape::mqtt(&bytes), Shape::Frame(_)) => Protocol::Mqtt5,
            _ => return None,
        };
        let detected = options.admit(found).map(|protocol| Detected {
            protocol,
            swapped: false,
            sides_shown: true,
            opening_seen: true,
        });
        Some(detected.ok_or(Unreadable::Unrecognised))
    }

    /// Whether the client's first bytes rule out all three protocols, so that no more need be held.
    fn opens_otherwise(&self) -> bool {
        /// Older versions of AMQP, and the two forms of a load balancer's PROXY header.
        const PREAMBLES: [&[u8]; 3] = [b"AMQP", b"PROXY ", b"\r\n\r\n\0"];
        self.first_bytes(Side::Client).is_some_and(|bytes| {
            let may_upgrade = bytes.starts_with(b"GET ") && !bytes.ends_with(b"\r\n\r\n");
            bytes.len() >= 8
                && !may_upgrade
                && !PREAMBLES.iter().any(|start| bytes.starts_with(start))
                && PROBES
                    .iter()
                    .all(|(_, probe)| matches!(probe(&bytes), Shape::No))
        })
    }

    /// What a side sent before any gap, unless that has been dropped.
    fn first_bytes(&self, side: Side) -> Option<Vec<u8>> {
        let first = (self.dropped_bytes == 0).then(|| self.runs(side).into_iter().next())??;
        Some(first.bytes).filter(|bytes| !bytes.is_empty())
    }

    /// One side's held bytes, joined up between the gaps.
    fn runs(&self, side: Side) -> Vec<Run> {
        let (mut runs, mut run) = (Vec::new(), Run::default());
        for (_, _, event) in self.held.iter().filter(|(from, ..)| *from == side) {
            match event {
                Event::Bytes(bytes) => {
                    run.chunks.push(run.bytes.len());
                    run.bytes.extend_from_slice(bytes);
                }
                Event::Gap(_) => runs.push(core::mem::take(&mut run)),
            }
        }
        runs.push(run);
        runs
    }
}

fn asks_for_websocket(request: &[u8]) -> bool {
    const HEADER: &[u8] = b"\nsec-websocket-";
    (request.windows(HEADER.len())).any(|window| window.eq_ignore_ascii_case(HEADER))
}

#[derive(Default)]
struct Run {
    bytes: Vec<u8>,
    /// The offsets at which the caller's chunks began.
    chunks: Vec<usize>,
}

impl Run {
    /// RFC 6455 section 5.2. A client's frames have a mask of four bytes.
    fn websocket_frames(&self) -> usize {
        let ends = self
            .chunks
            .iter()
            .copied()
            .skip(1)
            .chain([self.bytes.len()]);
        let chunks =
            (self.chunks.iter().zip(ends)).filter_map(|(&from, to)| self.bytes.get(from..to));
        let is_frame = |chunk: &&[u8]| {
            let (flags, len, rest) = match **chunk {
                [0x82, flags @ (0x7e | 0xfe), high, low, ref rest @ ..] => {
                    (flags, u16::from_be_bytes([high, low]), rest)
                }
                [0x82, flags, ref rest @ ..] => (flags, (flags & 0x7f).into(), rest),
                _ => return false,
            };
            match rest {
                _ if flags >= 0x80 => rest.len().checked_sub(4) == Some(len.into()),
                // MQTT's SUBSCRIBE has the same header, and then an identifier that is usually low.
                [0, 1..=0xff, ..] => false,
                _ => rest.len() == usize::from(len),
            }
        };
        chunks.filter(is_frame).count()
    }

    fn tls_records(&self) -> u32 {
        let starts_record = |&&at: &&usize| {
            matches!(
                self.bytes.get(at..),
                Some([0x14..=0x17, 3, 1..=3, ..=0x48, ..])
            )
        };
        u32::try_from(self.chunks.iter().filter(starts_record).count()).unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    weight: u32,
    /// Distinctive frames, even lone ones that weigh nothing until the next comes into view.
    sightings: u32,
    /// For each of the caller's sides being the client.
    votes: PerSide<u32>,
}

impl Evidence {
    /// A distinctive frame weighs 2 if it starts a chunk or has a neighbour. Frames that fill a
    /// whole run weigh 1 more each, and so does the run.
    fn weigh(&mut self, probe: Probe, side: Side, run: &Run) {
        let mut end = 0_usize;
        while let Some(Search::Found(offset)) =
            (run.bytes.get(end..)).map(|rest| resync::find(probe, rest))
        {
            let start = end.saturating_add(offset);
            end = start;
            let (mut frames, mut distinctive) = (0_u32, 0_u32);
            for shape in resync::chain(probe, run.bytes.get(start..).unwrap_or_default()) {
                let Shape::Frame(sighting) = shape else { break };
                end = end.saturating_add(sighting.len);
                frames = frames.saturating_add(1);
                distinctive = distinctive.saturating_add(sighting.distinctive.into());
                if let Some(author) = sighting.author {
                    let client = match author {
                        Side::Client => side,
                        Side::Server => side.peer(),
                    };
                    let votes = self.votes.of_mut(client);
                    *votes = votes.saturating_add(1);
                }
            }
            self.sightings = self.sightings.saturating_add(distinctive);
            if frames > 1 || run.chunks.contains(&start) {
                self.weight = self.weight.saturating_add(distinctive.saturating_mul(2));
            }
            if start == 0 && end == run.bytes.len() {
                self.weight = self.weight.saturating_add(frames).saturating_add(1);
            }
        }
    }
}
