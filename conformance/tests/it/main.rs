//! Tests through the public API.

mod check;
mod mapping;
mod properties;
