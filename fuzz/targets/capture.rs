//! The capture reader takes any files, closes every stream that it opens, and invents no packet.
//! Each stream goes through the unwrapper, which invents no byte.
//!
//! An input is read as two files, split at the first `<next file>`.

#![no_main]

#[expect(dead_code, unused_imports, reason = "flowcheck uses the rest")]
#[path = "../../conformance/flowcheck/src/capture/mod.rs"]
mod capture;

use capture::{Closing, End, Endpoints, Position, Reader, Signal, Sink, Unwrapped, Unwrapper};

const SEPARATOR: &[u8] = b"<next file>";

#[derive(Default)]
struct Tally {
    open: u64,
    last_packet: u64,
}

struct Stream {
    unwrapper: Unwrapper,
    bytes_in: usize,
    bytes_out: usize,
}

impl Sink for Tally {
    type Stream = Stream;

    fn open(&mut self, endpoints: Endpoints, first_packet: u64) -> Stream {
        self.open += 1;
        self.last_packet = self.last_packet.max(first_packet);
        Stream {
            unwrapper: Unwrapper::new(endpoints.guessed),
            bytes_in: 0,
            bytes_out: 0,
        }
    }

    fn data(&mut self, stream: &mut Stream, from: End, bytes: &[u8], at: Position) {
        assert!(!bytes.is_empty());
        self.last_packet = self.last_packet.max(at.packet);
        stream.bytes_in += bytes.len();
        stream
            .unwrapper
            .data(from, bytes, at, &mut |inner| match inner {
                Unwrapped::Data(_, bytes, _) => stream.bytes_out += bytes.len(),
                Unwrapped::Gap(..) => {}
                Unwrapped::Restart => stream.bytes_out = 0,
            });
        assert!(stream.bytes_out <= stream.bytes_in);
    }

    fn gap(&mut self, stream: &mut Stream, from: End, len: u64, at: Position) {
        assert!(len > 0);
        self.last_packet = self.last_packet.max(at.packet);
        stream.unwrapper.gap(from, len, at, &mut |inner| {
            assert!(matches!(inner, Unwrapped::Gap(..)))
        });
    }

    fn signal(&mut self, _: &mut Stream, _: End, _: Signal, at: Position) {
        self.last_packet = self.last_packet.max(at.packet);
    }

    fn close(&mut self, _: Stream, at: Position, _: Closing) {
        self.open -= 1;
        self.last_packet = self.last_packet.max(at.packet);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let split = input
        .windows(SEPARATOR.len())
        .position(|bytes| bytes == SEPARATOR);
    let (first, second) = input.split_at(split.unwrap_or(input.len()));
    let mut tally = Tally::default();
    let mut reader = Reader::new(&mut tally);
    for file in [first, second.get(SEPARATOR.len()..).unwrap_or_default()] {
        _ = reader.read("", file);
    }
    let summary = reader.finish();
    assert_eq!(tally.open, 0);
    assert!(tally.last_packet <= summary.packets);
    let (start, end) = summary.period.unwrap_or_default();
    assert!(summary.length <= end - start);
});
