//! Any text is read as a simulation file or refused, and a small one that is read also runs.

#![no_main]
#![allow(dead_code, unused_imports, reason = "flowcheck uses the rest")]

#[path = "../../conformance/flowcheck/src/output/mod.rs"]
mod output;
#[path = "../../conformance/flowcheck/src/setting.rs"]
mod setting;
#[path = "../../conformance/flowcheck/src/units.rs"]
mod units;

#[path = "../../conformance/flowcheck/src/simulate"]
mod simulate {
    pub mod engine;
    pub mod file;
    pub mod keys;
    mod limits;
    mod report;
    pub mod scenario;
    mod value;
}

use simulate::{engine, file, keys};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for settings in file::read_cases("file", text).unwrap_or_default() {
        let Ok(scenario) = keys::read("file", settings) else {
            continue;
        };
        if scenario.messages() > 500 || scenario.consumers() > 50 {
            continue;
        }
        let window = scenario.window(scenario.windows[0]).unwrap();
        match engine::run_for(&scenario, window, 20_000) {
            Ok(results) => {
                let ended = results.all.completed + results.dead_lettered;
                assert!(ended <= results.accepted && results.accepted <= results.offered);
                assert!((0.0..1.000_001).contains(&results.all.limited_share));
            }
            Err(error) => assert!(error.to_string().starts_with("gave up"), "{error}"),
        }
    }
});
