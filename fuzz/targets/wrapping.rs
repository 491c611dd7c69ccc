//! The unwrapper takes any bytes from either end, with any gaps. What it gives of an unbroken
//! direction that opens with a PROXY header or a WebSocket handshake does not depend on the chunks,
//! as long as no frame is broken.
//!
//! An input is a byte of options, then records: a byte of flags, a length and that many bytes.

#![no_main]

#[expect(dead_code, unused_imports, reason = "flowcheck uses the rest")]
#[path = "../../conformance/flowcheck/src/capture/mod.rs"]
mod capture;

use capture::{End, Position, Unwrapped, Unwrapper};

const OPENINGS: [&[u8]; 4] = [
    b"",
    b"PROXY ",
    b"\r\n\r\n\0\r\nQUIT\n",
    b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
];
const JOINS_LATE: u8 = 4;
const FROM_SERVER: u8 = 1;
const IS_GAP: u8 = 2;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&options, records)) = input.split_first() else {
        return;
    };
    let [whole, in_pieces] = [usize::MAX, 3].map(|chunk_len| unwrap(options, records, chunk_len));
    if let (Some(whole), Some(in_pieces), 1..JOINS_LATE) = (whole, in_pieces, options % 8) {
        assert_eq!(whole, in_pieces);
    }
});

/// The client's bytes, if the server was silent and nothing was lost or opaque.
fn unwrap(options: u8, mut records: &[u8], chunk_len: usize) -> Option<Vec<u8>> {
    let (mut unwrapper, at) = (
        Unwrapper::new(options & JOINS_LATE != 0),
        Position::default(),
    );
    let (mut inside, mut unbroken, mut one_sided) = (Vec::new(), true, true);
    let mut emit = |inner: Unwrapped<'_>| match inner {
        Unwrapped::Data(_, bytes, _) => inside.extend_from_slice(bytes),
        Unwrapped::Gap(..) | Unwrapped::Restart => unbroken = false,
    };
    unwrapper.data(
        End::Client,
        OPENINGS[usize::from(options % 4)],
        at,
        &mut emit,
    );
    while let [flags, len, rest @ ..] = records {
        let (bytes, later) = rest.split_at(rest.len().min(usize::from(*len)));
        records = later;
        let from = [End::Client, End::Server][usize::from(flags & FROM_SERVER)];
        one_sided &= from == End::Client;
        if flags & IS_GAP != 0 {
            unwrapper.gap(from, u64::from(*len) + 1, at, &mut emit);
        } else {
            (bytes.chunks(chunk_len)).for_each(|chunk| unwrapper.data(from, chunk, at, &mut emit));
        }
    }
    (unbroken && one_sided && unwrapper.opaque().is_none()).then_some(inside)
}
