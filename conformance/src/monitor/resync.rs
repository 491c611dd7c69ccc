//! Finds the frames again where no boundary is known: after a loss, or in a connection joined late.
//!
//! None of the three protocols marks the start of a frame in a way that a payload cannot. So the
//! search tries each offset in turn, and follows the length that a frame there would have, to see
//! whether another starts where it ends. It takes the first offset with a believable run.
//!
//! Believable is not true. These bytes end a payload of Java strings, and are also a PUBLISH:
//!
//! ```text
//! ... s e n s o r - 2  1  00 0b t e m p e r a t u r e  00 21  t w e n t y ...
//!                   |  |  topic                        id     payload, to the true end
//!         QoS 1 PUBLISH  of 49 bytes
//! ```
//!
//! It even ends where the real message ends, so every later frame agrees with it. The next frame
//! therefore proves nothing about this one, and the search keeps these invariants:
//!
//! - Frames that it finds are on [`Trial`]. They are counted, but nobody is accused meanwhile.
//! - A trial is passed on evidence that a payload cannot forge: where the sender's writes end.
//! - Passing says that the position is right from here on, and not that the earlier frames were
//!   real. What they did to the ledgers is forgotten before the ledgers accuse anyone.
//! - An offset costs at most four probes, so a search is linear in its input.

use super::shape::{Probe, Shape, Stake};

#[derive(Clone, Copy, Debug)]
pub(super) enum Search {
    Found(usize),
    /// No frame starts before this offset, and more bytes are needed to judge the rest.
    Undecided(usize),
}

/// The frames that follow each other from the start of `input`, and then what stops the run.
pub(super) fn chain(probe: Probe, input: &[u8]) -> impl Iterator<Item = Shape> {
    let mut rest = Some(input);
    core::iter::from_fn(move || {
        let input = rest.take().filter(|input| !input.is_empty())?;
        let shape = probe(input);
        if let Shape::Frame(sighting) = shape {
            rest = input.get(sighting.len..);
        }
        Some(shape)
    })
}

/// Finds the first offset that starts a believable run of frames.
pub(super) fn find(probe: Probe, input: &[u8]) -> Search {
    /// So many frames in a row are no accident, however plain each is.
    const RUN: usize = 4;
    'offsets: for offset in 0..input.len() {
        let rest = input.get(offset..).unwrap_or_default();
        let (mut frames, mut len, mut distinctive) = (0_usize, 0_usize, false);
        for shape in chain(probe, rest).take(RUN) {
            match shape {
                Shape::Frame(_) if distinctive => return Search::Found(offset),
                Shape::Frame(sighting) => {
                    frames = frames.saturating_add(1);
                    len = len.saturating_add(sighting.len);
                    distinctive = sighting.distinctive;
                }
                Shape::TooShort if distinctive => break,
                Shape::TooShort => return Search::Undecided(offset),
                Shape::No => continue 'offsets,
            }
        }
        // Writes usually begin and end with a frame.
        let fits = len == rest.len() && (offset == 0 || frames > 1);
        if distinctive || fits || frames == RUN {
            return Search::Found(offset);
        }
    }
    Search::Undecided(input.len())
}

/// Whether `input` is exactly some whole frames, none of which ordinary data would pass for. A
/// write that looks like that needs no trial.
pub(super) fn is_evident(probe: Probe, input: &[u8]) -> bool {
    let len = chain(probe, input).try_fold(0_usize, |len, shape| match shape {
        Shape::Frame(sighting) if sighting.stake != Stake::Delivery => {
            len.checked_add(sighting.len)
        }
        _ => None,
    });
    len == Some(input.len())
}

/// The evidence so far that a run of frames is the real one.
///
/// A sender writes whole frames, and the last segment of a write is short. So a short chunk that
/// ends just where a frame ends is good evidence. A full segment ends anywhere, and agrees with
/// false frames now and then by chance, so it counts for less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Trial(u8);

impl Trial {
    /// Takes in a chunk that ended with a frame. True once that has happened often enough.
    pub fn passes(&mut self, chunk_len: usize, longest_chunk: usize) -> bool {
        /// A full segment has at least 536 bytes (RFC 9293 section 3.7.1), less TCP's options.
        const LEAST_FULL_SEGMENT: usize = 496;
        /// Two short chunks, or eight full ones.
        const ENOUGH: u8 = 8;
        /// Offloading joins segments, so the longest chunk can be far longer than a full one.
        const USUAL_FULL_SEGMENT: usize = 1400;
        let is_short = chunk_len < LEAST_FULL_SEGMENT.max(longest_chunk.min(USUAL_FULL_SEGMENT));
        self.0 = self.0.saturating_add(if is_short { 4 } else { 1 });
        self.0 >= ENOUGH
    }
}
