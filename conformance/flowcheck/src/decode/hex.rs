//! Hex text, plain or as a dump with offsets.

use anyhow::{Context, Result, bail, ensure};

/// How many bytes a line of a dump holds.
const DUMP_WIDTH: usize = 16;

pub fn parse(text: &str) -> Result<Vec<u8>> {
    let lines = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    let mut lines = (1..)
        .zip(lines)
        .filter(|(_, line)| !line.is_empty())
        .peekable();
    let is_dump = lines.peek().is_some_and(|(_, line)| starts_dump(line));
    let mut bytes = Vec::new();
    for (number, line) in lines {
        let read = if is_dump {
            dump_line(line, &mut bytes)
        } else {
            plain_line(line, &mut bytes)
        };
        read.with_context(|| format!("line {number}"))?;
    }
    Ok(bytes)
}

/// A dump starts with offset 0, then a colon (xxd) or single bytes (the others).
fn starts_dump(line: &str) -> bool {
    let rest = line.trim_start_matches('0');
    let is_offset = line.len() - rest.len() >= 4;
    let single_bytes =
        rest.starts_with("  ") && rest.split_whitespace().next().is_some_and(|s| s.len() == 2);
    is_offset && (rest.starts_with(": ") || single_bytes)
}

fn dump_line(line: &str, bytes: &mut Vec<u8>) -> Result<()> {
    let (offset, rest) = line.split_once(' ').unwrap_or((line, ""));
    let start = usize::from_str_radix(offset.trim_end_matches(':'), 16);
    ensure!(
        start == Ok(bytes.len()),
        "expected the offset {:x}; is a line left out?",
        bytes.len()
    );
    // The column of text follows a wider gap than any between the bytes.
    let gap = if offset.ends_with(':') { "  " } else { "   " };
    let hex = rest.trim_start().split(gap).next().unwrap_or_default();
    let groups: Vec<_> = hex.split_whitespace().take(DUMP_WIDTH).collect();
    plain_line(&groups.join(" "), bytes)
}

fn plain_line(line: &str, bytes: &mut Vec<u8>) -> Result<()> {
    let line = line
        .replace("0x", " ")
        .replace("0X", " ")
        .replace("\\x", " ");
    let groups = line.split(|c: char| c.is_whitespace() || ",:;-[]{}\"".contains(c));
    for group in groups {
        let digit = |c: char| {
            c.to_digit(16)
                .and_then(|digit| u8::try_from(digit).ok())
                .ok_or(c)
        };
        let digits = match group.chars().map(digit).collect::<Result<Vec<_>, _>>() {
            Ok(digits) => digits,
            Err(other) => bail!("{other:?} is not a hex digit"),
        };
        ensure!(
            digits.len() % 2 == 0,
            "a group has {} digit(s), but each byte takes two",
            digits.len()
        );
        bytes.extend(digits.chunks_exact(2).map(|pair| pair[0] << 4 | pair[1]));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::parse;

    const BYTES: &[u8] = b"0123456789abcdefab";

    #[test]
    fn reads_plain_forms() {
        for text in [
            "0000 001E",
            "00:00:00:1e",
            "[0x00, 0x00,\n0x00, 0x1e] # size",
            r"\x00\x00\x00\x1e",
        ] {
            assert_eq!(parse(text).unwrap(), [0, 0, 0, 0x1e], "{text}");
        }
    }

    #[test]
    fn a_dump_gives_neither_its_offsets_nor_its_text() {
        let xxd = "00000000: 3031 3233 3435 3637 3839 6162 6364 6566  0123456789abcdef\n\
                   00000010: 6162                                     ab";
        let hexdump = "00000000  30 31 32 33 34 35 36 37  38 39 61 62 63 64 65 66  |0123456789abcdef|\n\
                       00000010  61 62                                             |ab|\n00000012";
        let wireshark = "0000   30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66   0123456789abcdef\n\
                         0010   61 62                                             ab";
        for text in [xxd, hexdump, wireshark] {
            assert_eq!(parse(text).unwrap(), BYTES, "{text}");
        }
    }

    #[test]
    fn errors_name_the_line() {
        let message = |text| format!("{:#}", parse(text).unwrap_err());
        assert_eq!(message("00\n\n0g"), "line 3: 'g' is not a hex digit");
        assert_eq!(
            message("00 1"),
            "line 1: a group has 1 digit(s), but each byte takes two"
        );
        assert_eq!(
            message("0000: 30\n0010: 31"),
            "line 2: expected the offset 1; is a line left out?"
        );
    }
}
