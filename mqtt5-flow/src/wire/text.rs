//! What a string may not hold, in either direction (1.5.4).

use super::{
    DecodeErrorKind as Kind,
    error::{Fault, require},
    field::Field,
};

/// Whether any byte is below `bound` (at most 0x80), eight bytes at a time.
#[inline]
fn any_below(bytes: &[u8], bound: u8) -> bool {
    let in_word = |word: [u8; 8]| {
        let word = u64::from_ne_bytes(word);
        word.wrapping_sub(u64::from_ne_bytes([bound; 8])) & !word & u64::from_ne_bytes([0x80; 8])
            != 0
    };
    let Some(last) = bytes.last_chunk() else {
        return match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(&[a, b, c, d]), Some(&[e, f, g, h])) => in_word([a, b, c, d, e, f, g, h]),
            _ => bytes.iter().any(|&byte| byte < bound),
        };
    };
    let mut rest = bytes;
    while let Some((word, others)) = rest.split_first_chunk() {
        if in_word(*word) {
            return true;
        }
        rest = others;
    }
    in_word(*last)
}

/// MQTT-1.5.4-2. Control characters, which a receiver may refuse, are let through.
#[inline]
pub(super) fn check_text(field: Field, text: &str) -> Result<(), Fault> {
    require(!any_below(text.as_bytes(), 1), field, Kind::BadText)
}

/// MQTT-3.3.2-2, MQTT-3.3.2-14
#[inline]
pub(super) fn check_topic(field: Field, topic: &str) -> Result<(), Fault> {
    // NUL and both wildcards sort before the comma; letters, digits and `/` sort after it.
    if !any_below(topic.as_bytes(), b',') {
        return Ok(());
    }
    topic.bytes().try_for_each(|byte| match byte {
        0 => Err(Fault(field, Kind::BadText)),
        b'#' | b'+' => Err(Fault(field, Kind::Wildcard)),
        _ => Ok(()),
    })
}
