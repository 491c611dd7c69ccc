//! Any bytes decode without a panic, alike in any chunking, and survive encoding.

#![no_main]

#[path = "../../amqp10-flow/tests/it/properties/bytes.rs"]
mod property;

libfuzzer_sys::fuzz_target!(|input: &[u8]| property::check(input));
