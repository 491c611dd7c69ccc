//! Any text is read as hex or refused, and any bytes come back from their dump.

#![no_main]

#[path = "../../conformance/flowcheck/src/decode/hex.rs"]
mod hex;

use std::fmt::Write;

/// As `hexdump -C` writes it, with `*` for lines that repeat the one before.
fn dump(bytes: &[u8]) -> Result<String, std::fmt::Error> {
    let (mut text, mut previous) = (String::new(), None);
    for (number, line) in bytes.chunks(16).enumerate() {
        if previous.replace(line) != Some(line) {
            write!(text, "{:08x} ", number * 16)?;
            line.iter()
                .try_for_each(|byte| write!(text, " {byte:02x}"))?;
            let gap = 2 + 3 * (16 - line.len());
            writeln!(text, "{:gap$}|{}|", "", line.escape_ascii())?;
        } else if !text.ends_with("*\n") {
            text += "*\n";
        }
    }
    Ok(text + &format!("{:08x}", bytes.len()))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(bytes) = hex::parse(&String::from_utf8_lossy(input)) {
        assert!(bytes.len() <= input.len() + ((hex::LIMIT_MIB as usize) << 20));
    }
    if !input.is_empty() {
        assert_eq!(hex::parse(&dump(input).unwrap()).unwrap(), input);
    }
});
