//! Runs the binary as its users do.

mod check;
mod decode;
mod docs;
mod map;
mod run;
mod size;
