//! Must not link: it shows that the check can fail.

#![no_std]
#![no_main]

use bare_metal::{any, entry, keep};

entry!(main);

fn main() {
    keep(any::<&[u8]>()[0]);
}
