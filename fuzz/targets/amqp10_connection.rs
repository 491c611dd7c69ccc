//! Two connections route every frame as a plain model does, and one survives any frames at all.

#![no_main]

#[path = "../../amqp10-flow/tests/it/properties/connection.rs"]
mod connection;
#[path = "../../amqp10-flow/tests/it/properties/frames.rs"]
mod frames;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = arbitrary::Unstructured::new(input);
    let properties = [connection::check, connection::check_hostile];
    // An error only means that the input ran out.
    let _ = input
        .choose(&properties)
        .and_then(|check| check(&mut input));
});
