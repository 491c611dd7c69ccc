//! Numbers and untrusted text, made fit for a terminal.

use std::fmt::{self, Display, Write};
use std::io;

/// Text from a user or the wire, with anything that could steer a terminal written as an escape.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if steers(c) {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}

/// JSON escapes the ASCII controls but one. This escapes the rest of what steers a terminal.
fn harden_json(json: &str) -> String {
    let mut hardened = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && steers(c) {
            hardened.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            hardened.push(c);
        }
    }
    hardened
}

/// Hardens JSON on its way, so that a long document is never held whole. `serde_json` writes
/// whole characters.
pub struct HardenedJson<W>(pub W);

impl<W: io::Write> io::Write for HardenedJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let json = std::str::from_utf8(bytes).map_err(io::Error::other)?;
        if json.contains(|c| c != '\n' && steers(c)) {
            self.0.write_all(harden_json(json).as_bytes())?;
        } else {
            self.0.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Controls, line separators, and the marks that reorder text.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A count with commas between the thousands.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

impl Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(f, "{}", self.0),
            thousands => write!(f, "{},{:03}", Self(thousands), self.0 % 1000),
        }
    }
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_only_what_steers_a_terminal() {
        let text = "é\x1b[2J\n\u{9b}\u{202e}队";
        assert_eq!(Escaped(text).to_string(), r"é\u{1b}[2J\n\u{9b}\u{202e}队");
    }

    #[test]
    fn hardened_json_has_the_same_value() {
        let text = "a\u{7f}\u{9b}\u{202e}\n";
        let json = harden_json(&serde_json::to_string(text).unwrap());
        assert_eq!(json, r#""a\u007f\u009b\u202e\n""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn groups_thousands() {
        let shown = [0, 999, 1000, 1_002_003].map(|n| Grouped(n).to_string());
        assert_eq!(shown, ["0", "999", "1,000", "1,002,003"]);
    }
}
