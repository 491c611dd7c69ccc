//! What every image shares: values that the optimiser cannot see, and a panic handler that cannot link.

#![no_std]

use core::hint::{black_box, spin_loop};

/// A value about which nothing is known. Machines are made this way too, so a call is checked in
/// every state, reachable or not.
#[inline(never)]
pub fn any<T>() -> T {
    loop {
        if let Some(value) = black_box(None) {
            return value;
        }
        spin_loop();
    }
}

/// Makes the optimiser compute `value`.
pub fn keep<T>(value: T) {
    black_box(&value);
}

/// Walks an iterator to its end.
pub fn walk(items: impl Iterator) {
    items.for_each(keep);
}

/// Makes `main` the image's entry point.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn _start() -> ! {
            loop {
                $main();
            }
        }
    };
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        /// Defined nowhere.
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}
