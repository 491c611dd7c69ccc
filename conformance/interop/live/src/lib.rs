//! Finds what `.ci/brokers` has started.

/// The value of one of the variables that `.ci/brokers` exports.
///
/// # Panics
/// It is not set. A live test fails without its broker, and is never skipped.
pub fn require(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run this test through .ci/brokers"))
}
