//! The crate's integration tests.

mod streams;
mod verdicts;
