//! Files that users name, with `-` for standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// What to call the file in a message.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// Reads a whole file, unless it is longer than `limit_mib` mebibytes.
pub fn read_bytes(path: &Path, limit_mib: u32) -> Result<Vec<u8>> {
    let limit = u64::from(limit_mib) << 20;
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
    };
    let length = read.with_context(|| format!("cannot read {}", name(path)))?;
    ensure!(
        length as u64 <= limit,
        "{} is larger than the limit of {limit_mib} MiB",
        name(path)
    );
    Ok(bytes)
}

/// Reads UTF-8, or UTF-16 with a byte order mark. Every line ending becomes `\n`.
pub fn read_text(path: &Path, limit_mib: u32) -> Result<String> {
    let bytes = read_bytes(path, limit_mib)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !text.contains('\0'),
        "{} is not text; save it as UTF-8 text",
        name(path)
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
