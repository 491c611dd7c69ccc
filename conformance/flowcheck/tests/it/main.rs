//! Runs the binary as its users do.

mod run;
