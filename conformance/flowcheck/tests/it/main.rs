//! Runs the binary as its users do.

mod audit;
mod check;
mod compatibility;
mod decode;
mod docs;
mod exam_bridge;
mod exam_client;
mod map;
mod probe;
mod run;
mod simulate;
mod size;
mod tap;
mod vectors;
