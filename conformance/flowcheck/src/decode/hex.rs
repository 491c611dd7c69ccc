//! Hex text, plain or as a dump with offsets.

use anyhow::{Context, Result, bail, ensure};

/// The most input, and the most that a dump's `*` lines may stand for.
pub const LIMIT_MIB: u32 = 16;
/// How many bytes a line of a dump holds.
const DUMP_WIDTH: usize = 16;

pub fn parse(text: &str) -> Result<Vec<u8>> {
    let mut first_lines = lines(text).map(|(_, line)| line);
    let [first, second] = [(); 2].map(|()| first_lines.next().unwrap_or_default());
    let (offset, rest) = first.split_once(' ').unwrap_or((first, ""));
    let zeros = offset.trim_end_matches(':');
    if zeros.len() < 4 || zeros.contains(|c| c != '0') {
        return plain(text);
    }
    let single_bytes = rest.split_whitespace().next().is_some_and(|s| s.len() == 2);
    // xxd has a colon, and `hexdump -C` and Wireshark a wide gap.
    if offset.ends_with(':') || (rest.starts_with(' ') && single_bytes && zeros.len() != 7) {
        return dump(text, 16);
    }
    // od has neither, but always a second offset.
    let next = second.split(' ').next().unwrap_or_default();
    if !matches!(zeros.len(), 6 | 7) || (next != "*" && next.len() != zeros.len()) {
        return plain(text);
    }
    ensure!(
        single_bytes,
        "this dump shows words or characters, not bytes; use xxd, `hexdump -C` or `od -t x1`"
    );
    if zeros.len() == 6 {
        return dump(text, 16);
    }
    // Seven digits are octal, decimal or hex, as od was asked. Only the wrong ones fail to add up.
    let [octal, decimal, hex] = [8, 10, 16].map(|radix| dump(text, radix));
    let readings = Vec::from_iter([&octal, &decimal, &hex].into_iter().flatten());
    ensure!(
        readings.windows(2).all(|pair| pair[0] == pair[1]),
        "the offsets do not show how many lines `*` stands for; give od the option -v"
    );
    octal.or_else(|error| decimal.or(hex).or(Err(error)))
}

/// Each line that is more than a comment, with its number.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines();
    let lines = lines.map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

fn plain(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (number, line) in lines(text) {
        ensure!(
            line != "*",
            "line {number}: with no offsets, `*` does not say how many lines it stands for; \
             make the dump with -v"
        );
        plain_line(line, &mut bytes).with_context(|| format!("line {number}"))?;
    }
    Ok(bytes)
}

/// A line `*` stands for as many repeats of the line before as reach the next offset.
fn dump(text: &str, radix: u32) -> Result<Vec<u8>> {
    let (mut bytes, mut repeats) = (Vec::new(), false);
    for (number, line) in lines(text) {
        if line != "*" {
            let read = dump_line(line, radix, repeats, &mut bytes);
            read.with_context(|| format!("line {number}"))?;
        }
        repeats = line == "*";
    }
    ensure!(!repeats, "no offset follows the last `*`");
    Ok(bytes)
}

fn dump_line(line: &str, radix: u32, after_repeats: bool, bytes: &mut Vec<u8>) -> Result<()> {
    let (offset, rest) = line.split_once(' ').unwrap_or((line, ""));
    let start = usize::from_str_radix(offset.trim_end_matches(':'), radix);
    if let (true, Ok(start)) = (after_repeats && bytes.len() >= DUMP_WIDTH, start.clone()) {
        ensure!(
            start as u64 <= u64::from(LIMIT_MIB) << 20,
            "the offset is past the limit of {LIMIT_MIB} MiB"
        );
        while bytes.len() < start {
            bytes.extend_from_within(bytes.len() - DUMP_WIDTH..);
        }
    }
    if start != Ok(bytes.len()) {
        let expected = match radix {
            8 => format!("{:o}", bytes.len()),
            _ => format!("{:x}", bytes.len()),
        };
        bail!("expected the offset {expected}; is a line left out?");
    }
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

    /// A line of 0 to 15, three of 0xaa, and then 1 and 2.
    #[test]
    fn repeated_lines_are_filled_in_whatever_the_offsets_count_in() {
        let counting = "00 01 02 03 04 05 06 07 08 09 0a 0b 0c 0d 0e 0f";
        let same = ["aa"; 16].join(" ");
        let bytes = [&Vec::from_iter(0..16)[..], &[0xaa; 48], &[1, 2]].concat();
        for [a, b, c, d] in [
            ["00000000 ", "00000010 ", "00000040 ", "00000042"],
            ["000000", "000010", "000040", "000042"],
            ["0000000", "0000020", "0000100", "0000102"],
            ["0000000", "0000016", "0000064", "0000066"],
        ] {
            let text = format!("{a} {counting}\n{b} {same}\n*\n{c} 01 02\n{d}\n");
            assert_eq!(parse(&text).unwrap(), bytes, "{text}");
        }
        assert_eq!(parse("000000 c0 00     >..<\n000002").unwrap(), [0xc0, 0]);
    }

    #[test]
    fn a_dump_that_leaves_the_bytes_open_is_refused() {
        let same = ["aa"; 16].join(" ");
        for (text, advice) in [
            ("0000000 00c0 00d0\n0000004".to_owned(), "od -t x1"),
            (format!("{same}\n*\n01"), "with -v"),
            (format!("0000000 {same}\n*\n0000040"), "option -v"),
            (format!("000000 {same}\n*"), "no offset follows"),
            (format!("00000000  {same}\n*\nfffffff0"), "limit of 16 MiB"),
        ] {
            let message = format!("{:#}", parse(&text).unwrap_err());
            assert!(message.contains(advice), "{message}");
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
