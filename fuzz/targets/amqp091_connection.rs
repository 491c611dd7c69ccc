//! A client, a server and an observer agree with a plain model, whatever is sent and however late.

#![no_main]

#[path = "../../amqp091-qos/tests/it/properties/connection.rs"]
mod property;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // An error only means that the input ran out.
    let _ = property::check(&mut arbitrary::Unstructured::new(input));
});
