//! Finds what `.ci/brokers` has started, and sets it up for a test.

pub mod mqtt;
mod rabbit;

use std::process::Child;

pub use rabbit::Rabbit;

/// The value of one of the variables that `.ci/brokers` exports, named without `LIVE_`.
///
/// # Panics
/// It is not set. A live test fails without its broker, and is never skipped.
pub fn require(name: &str) -> String {
    std::env::var(format!("LIVE_{name}"))
        .unwrap_or_else(|_| panic!("LIVE_{name} is not set; run this test through .ci/brokers"))
}

/// The host and the port in a broker's URL.
pub fn address(url: &str) -> &str {
    url.rsplit(['@', '/']).next().unwrap()
}

/// A process that ends with the test, however the test ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
