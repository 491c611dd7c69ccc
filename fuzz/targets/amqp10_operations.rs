//! Any sequence of frames moves both roles as it moves a plain model, a refused frame changes
//! nothing, and observers agree with the machines.

#![no_main]

#[path = "../../amqp10-flow/tests/it/properties/agreement.rs"]
mod agreement;
#[path = "../../amqp10-flow/tests/it/properties/frames.rs"]
mod frames;
#[path = "../../amqp10-flow/tests/it/properties/hostile.rs"]
mod hostile;
#[path = "../../amqp10-flow/tests/it/properties/operations.rs"]
mod operations;
#[path = "../../amqp10-flow/tests/it/properties/tracking.rs"]
mod tracking;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut input = arbitrary::Unstructured::new(input);
    let properties = [
        operations::check,
        hostile::check,
        tracking::check,
        agreement::check,
    ];
    // An error only means that the input ran out.
    let _ = input
        .choose(&properties)
        .and_then(|check| check(&mut input));
});
