//! Ctrl-C, for the commands that have something to clean up.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use crate::output;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The first signal makes [`check`] fail, so that the run ends and cleans up. The second ends the
/// process at once, after `before_leaving`.
pub fn catch(before_leaving: fn()) -> Result<()> {
    let handler = move || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            before_leaving();
            std::process::exit(2);
        }
        output::inform("Cleaning up. Interrupt again to leave at once.");
    };
    ctrlc::set_handler(handler).context("cannot catch Ctrl-C")
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    ensure!(!is_interrupted(), "interrupted");
    Ok(())
}
