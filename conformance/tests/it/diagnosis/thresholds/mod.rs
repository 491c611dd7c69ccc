//! The thresholds that each `Cause` documents, from both sides. The patience is one second.

mod limits;
mod waits;
