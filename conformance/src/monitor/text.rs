//! Times and names, as findings show them.

use alloc::{format, string::String};
use core::{fmt, time::Duration};

/// A length of time, to two or three figures.
#[derive(Clone, Copy, Debug)]
pub struct Elapsed(pub Duration);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs_f64();
        match self.0.as_micros() {
            0 => f.write_str("0 s"),
            micros @ 1..1000 => write!(f, "{micros} µs"),
            1000..1_000_000 => write!(f, "{} ms", self.0.as_millis()),
            1_000_000..120_000_000 => write!(f, "{seconds:.1} s"),
            120_000_000..7_200_000_000 => write!(f, "{:.1} min", seconds / 60.0),
            _ => write!(f, "{:.1} h", seconds / 3600.0),
        }
    }
}

/// A name from the wire, cut to a length that is fit to keep and to show.
pub(super) fn clip(name: &str) -> String {
    const MAX_CHARS: usize = 200;
    let cut = (name.char_indices().nth(MAX_CHARS)).and_then(|(at, _)| name.get(..at));
    cut.map_or_else(|| name.into(), |start| format!("{start}…"))
}
