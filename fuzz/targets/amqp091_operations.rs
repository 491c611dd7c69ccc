//! Any sequence of methods moves both roles as it moves a plain model.

#![no_main]

#[path = "../../amqp091-qos/tests/it/properties/operations.rs"]
mod property;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // An error only means that the input ran out.
    let _ = property::check(&mut arbitrary::Unstructured::new(input));
});
