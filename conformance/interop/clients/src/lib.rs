//! What the Rust drivers for `flowcheck exam client` share.

mod exam;
mod own;

pub use exam::{Exam, Move, report};
pub use own::{Own, drive};
