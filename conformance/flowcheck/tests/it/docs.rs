//! Runs each command in the manual's `console` blocks, and compares what it prints.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The README, the pages under `docs` and each crate's README.
fn pages() -> Vec<PathBuf> {
    let folders = [
        ".",
        "docs",
        "amqp10-flow",
        "mqtt5-flow",
        "amqp091-qos",
        "conformance",
        "conformance/flowcheck",
    ];
    let files = folders
        .iter()
        .flat_map(|folder| fs::read_dir(root().join(folder)).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// A line of `...` stands for any lines.
fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((line, rest)) if line.trim() == "..." => {
            (0..=printed.len()).any(|n| matches(rest, &printed[n..]))
        }
        Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

#[test]
fn commands_print_what_the_pages_show() {
    // The commands see the repository's folders, and what they write stays out of it.
    let folder = tempfile::tempdir().unwrap();
    for name in ["docs", "conformance"] {
        std::os::unix::fs::symlink(root().join(name), folder.path().join(name)).unwrap();
    }
    let mut commands = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text
            .split("```console")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap());
        for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let example = example.replace("\\\n", "");
            let lines: Vec<_> = example.trim_end().lines().collect();
            let script = format!("exec 2>&1; flowcheck() {{ \"$0\" \"$@\"; }}; {}", lines[0]);
            let mut shell = Command::new("sh");
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_flowcheck")]);
            let output = shell
                .current_dir(&folder)
                .env("NO_COLOR", "1")
                .output()
                .unwrap();
            let output = String::from_utf8(output.stdout).unwrap();
            let printed: Vec<_> = output.trim_end().lines().map(str::trim_end).collect();
            assert!(
                matches(&lines[1..], &printed),
                "{}: `{}` printed\n{output}",
                page.display(),
                lines[0]
            );
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let kept = heading
            .chars()
            .filter(|c| c.is_alphanumeric() || " -".contains(*c));
        kept.collect::<String>()
            .trim()
            .to_lowercase()
            .replace(' ', "-")
    };
    let mut links = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&file).unwrap();
                text.lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(
                file.exists() && (wanted.is_empty() || has_heading()),
                "{}: {target}",
                page.display()
            );
            links += 1;
        }
    }
    assert!(links > 0);
}
