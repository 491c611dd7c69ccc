//! The capture reader takes any file, closes every stream that it opens, and invents no packet.

#![no_main]

#[expect(unused_imports, reason = "flowcheck uses the rest")]
#[path = "../../conformance/flowcheck/src/capture/mod.rs"]
mod capture;

use capture::{End, Endpoints, Position, Sink};

#[derive(Default)]
struct Tally {
    open: u64,
    last_packet: u64,
}

impl Sink for Tally {
    type Stream = ();

    fn open(&mut self, _: Endpoints, first_packet: u64) {
        self.open += 1;
        self.last_packet = self.last_packet.max(first_packet);
    }

    fn data(&mut self, (): &mut (), _: End, bytes: &[u8], at: Position) {
        assert!(!bytes.is_empty());
        self.last_packet = self.last_packet.max(at.packet);
    }

    fn gap(&mut self, (): &mut (), _: End, len: u64, at: Position) {
        assert!(len > 0);
        self.last_packet = self.last_packet.max(at.packet);
    }

    fn close(&mut self, (): (), _: Position, _: bool) {
        self.open -= 1;
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut tally = Tally::default();
    if let Ok(summary) = capture::read(input, &mut tally) {
        assert_eq!(tally.open, 0);
        assert!(tally.last_packet <= summary.packets);
    }
});
