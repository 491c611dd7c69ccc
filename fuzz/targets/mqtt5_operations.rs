//! Any sequence of packets moves both roles as it moves a plain model.

#![no_main]

#[path = "../../mqtt5-flow/tests/it/properties/handshakes.rs"]
mod handshakes;
#[path = "../../mqtt5-flow/tests/it/properties/operations.rs"]
mod operations;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = arbitrary::Unstructured::new(input);
    let properties = [operations::joined, operations::unruly, handshakes::check];
    // An error only means that the input ran out.
    let _ = input
        .choose(&properties)
        .and_then(|check| check(&mut input));
});
