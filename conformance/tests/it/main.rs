//! Tests through the public API.

mod check;
mod diagnosis;
mod mapping;
mod monitor;
mod properties;
mod relay;
mod scenarios;
mod window;
