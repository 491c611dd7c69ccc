//! In any order of events, each of the nine relays, and each relay of several legs, keeps
//! its bound, loses nothing and moves on.

#![no_main]

#[path = "../../conformance/tests/it/properties/relay.rs"]
mod relay;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = arbitrary::Unstructured::new(input);
    let properties = [&relay::PAIRS[..], &relay::fan::FANS].concat();
    // An error only means that the input ran out.
    let _ = input
        .choose(&properties)
        .and_then(|check| check(&mut input));
});
