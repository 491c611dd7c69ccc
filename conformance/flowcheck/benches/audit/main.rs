//! What `audit` and `tap` cost: `cargo bench -p flowcheck --bench audit [-- PART...]`.
//!
//! The parts are `speed`, `growth`, `memory` and `tap`. They need GNU `time`, and `speed` needs
//! `tshark` and 1 GB of temporary space. With `KEEP_CAPTURES` set to a folder, the captures of
//! `growth` and `memory` are left there for a profiler.

mod growth;
mod measure;
#[path = "../../tests/it/audit/packets.rs"]
mod packets;
mod speed;
mod tap;
mod traffic;

fn main() {
    let (flags, named): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` runs this too, unoptimised.
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let parts: [(_, fn()); 4] = [
        ("speed", speed::run),
        ("growth", growth::time),
        ("memory", growth::memory),
        ("tap", tap::run),
    ];
    for (name, part) in parts {
        if named.is_empty() || named.iter().any(|word| word == name) {
            part();
        }
    }
}
