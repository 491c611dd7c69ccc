//! Feeds a contestant deliveries whose numbers go on rising, as a connection machine demands.

use criterion::{BatchSize, Bencher};

use crate::codecs::BATCH;

pub type Contestant = (&'static str, fn(&mut Bencher));

pub const PAYLOAD: [u8; 64] = [b'm'; 64];
/// What our consumers announce.
pub const WINDOW: u16 = 100;

/// Times `handle` on batches of deliveries. `write` adds the frames of the delivery with this
/// number, from 0, and `fill` makes a batch's buffer. Neither of those is timed.
#[inline]
pub fn time<B>(
    bencher: &mut Bencher,
    write: fn(u32, &mut Vec<u8>),
    fill: fn(Vec<u8>) -> B,
    handle: impl FnMut(&mut B),
) {
    let mut numbers = 0..;
    let batch = || {
        let mut bytes = Vec::new();
        for number in numbers.by_ref().take(BATCH) {
            write(number, &mut bytes);
        }
        fill(bytes)
    };
    bencher.iter_batched_ref(batch, handle, BatchSize::NumIterations(8));
}

/// Room for the answers to one batch.
pub fn output() -> Vec<u8> {
    vec![0; 128 * BATCH]
}
