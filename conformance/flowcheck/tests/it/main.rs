//! Runs the binary as its users do.

mod decode;
mod map;
mod run;
mod size;
