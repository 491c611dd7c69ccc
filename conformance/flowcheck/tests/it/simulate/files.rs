//! The file format, and what a wrong file is told.

use crate::run::{Run, flowcheck, flowcheck_with_input};

const PLAIN: &str = "protocol = 'mqtt5'\nwork.time = '1ms'\nqueue.backlog = 50\n";

fn simulate(text: &str, options: &[&str]) -> Run {
    flowcheck_with_input(&[&["simulate", "-"], options].concat(), text.as_bytes())
}

#[test]
fn every_key_that_was_ever_released_is_read() {
    let run = simulate(include_str!("../../fixtures/every-key.toml"), &["--json"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
    let report = run.json();
    for case in 0..3 {
        let run = &report["cases"][case]["runs"][1];
        assert_eq!((&run["offered"], &run["crashes"]), (&120.into(), &1.into()));
        assert_eq!(run["limits"].as_array().unwrap().len(), 8);
    }
}

#[test]
fn the_seed_alone_decides_a_run() {
    let output = |seed| {
        simulate(
            &format!("{PLAIN}work.p99 = '3ms'\nseed = {seed}"),
            &["--json"],
        )
        .stdout
    };
    assert_eq!(output(1), output(1));
    assert_ne!(output(1), output(2));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    assert_eq!(
        simulate(&saved, &["--json"]).json(),
        simulate(PLAIN, &["--json"]).json()
    );
}

#[test]
fn a_wrong_line_is_named_with_what_to_write() {
    for (line, advice) in [
        ("windwo = 5", "did you mean `window`"),
        ("prefetch = 5", "did you mean `window`"),
        ("clients.worker = 2", "did you mean `clients.workers`"),
        ("round_trip = 5", "with its unit"),
        ("round_trip = 5ms", "in plain quotes"),
        ("window = 0", "Receive Maximum 0"),
        ("queue.rate = '5/s'", "needs `duration`"),
        ("queue.partitions = 3", "does not apply"),
        (
            "queue.rate = '1000000/s'\nduration = '1h'",
            "the limit is 5,000,000",
        ),
    ] {
        let run = simulate(&format!("{PLAIN}{line}"), &[]);
        assert_eq!((run.status, &*run.stdout), (2, ""), "{line}");
        assert!(
            run.stderr.contains("line 4") && run.stderr.contains(advice),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_broken_limit_exits_1() {
    let status = |most| simulate(&format!("{PLAIN}window = 7\nlimits.held = {most}"), &[]).status;
    assert_eq!([status(7), status(6)], [0, 1]);
}

#[test]
fn a_printed_example_runs_as_a_file() {
    let text = flowcheck(&["simulate", "crash", "--print"]).stdout;
    assert_eq!(
        simulate(&text, &[]).stdout,
        flowcheck(&["simulate", "crash"]).stdout
    );
    let unknown = flowcheck(&["simulate", "crush"]);
    assert!(
        unknown.status == 2 && unknown.stderr.contains("\n    crash"),
        "{}",
        unknown.stderr
    );
}

#[test]
fn names_stay_text_in_the_terminal_and_the_page() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let text = format!("{PLAIN}window = [1, 2]\ntitle = \"<script>\\u001b[2J\"\nname = '<img>'");
    let run = simulate(&text, &["--html", page.to_str().unwrap()]);
    assert!(run.stdout.contains(r"<script>\u{1b}[2J"), "{}", run.stdout);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("<svg") && page.contains("&lt;script&gt;"));
    assert!(!page.contains("<script") && !page.contains("<img"));
}

#[test]
fn a_thousands_comma_in_a_sweep_is_no_window_of_zero() {
    let run = simulate(PLAIN, &["--sweep", "250,1,000"]);
    assert_eq!((run.status, &*run.stdout), (2, ""));
    assert!(run.stderr.contains("write 1000"), "{}", run.stderr);
    assert_eq!(simulate(PLAIN, &["--sweep", "250,1,100"]).status, 0);
}
