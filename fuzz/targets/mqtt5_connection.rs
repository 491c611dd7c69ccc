//! A client, a server and an observer keep the counts of a plain model, whatever happens.

#![no_main]

#[path = "../../mqtt5-flow/tests/it/properties/connection.rs"]
mod connection;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = arbitrary::Unstructured::new(input);
    // An error only means that the input ran out.
    let _ = input
        .choose(&[connection::joined, connection::unruly])
        .and_then(|check| check(&mut input));
});
