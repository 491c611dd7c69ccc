//! Any frame is refused, or has its predicted length and decodes to itself.

#![no_main]

#[path = "../../amqp10-flow/tests/it/properties/values.rs"]
mod property;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // An error only means that the input ran out.
    let _ = property::check(&mut arbitrary::Unstructured::new(input));
});
