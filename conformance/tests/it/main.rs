//! Tests through the public API.

mod check;
mod mapping;
mod properties;
mod relay;
mod window;
