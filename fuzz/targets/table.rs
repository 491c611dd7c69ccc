//! Any text is read as a table of mappings or refused, and each row is given its own line.

#![no_main]
#![allow(dead_code, unused_imports, reason = "flowcheck uses the rest")]

#[path = "../../conformance/flowcheck/src/output/mod.rs"]
mod output;
#[path = "../../conformance/flowcheck/src/setting.rs"]
mod setting;
#[path = "../../conformance/flowcheck/src/check/table.rs"]
mod table;
#[path = "../../conformance/flowcheck/src/units.rs"]
mod units;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The command turns every line ending into this one.
    let text = String::from_utf8_lossy(input).replace('\r', "\n");
    if let Ok(rows) = table::judge(&text) {
        assert!(rows.is_sorted_by(|a, b| a.number < b.number));
        let lines = Vec::from_iter(text.lines());
        for row in rows {
            let line = lines[usize::try_from(row.number).unwrap() - 1];
            assert!(!line.is_empty() && !line.starts_with('#'), "{line}");
        }
    }
});
