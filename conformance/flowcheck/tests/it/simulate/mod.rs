//! `flowcheck simulate`.

mod examples;
mod files;
