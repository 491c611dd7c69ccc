//! Tests through the public API.

mod mapping;
