//! Any line from a driver is one of the protocol's three or is refused, and those three come back
//! from how a driver writes them.

#![no_main]

#[path = "../../conformance/flowcheck/src/exam/client/said.rs"]
#[allow(dead_code)]
mod said;

use said::Said;

libfuzzer_sys::fuzz_target!(|input: (&str, u32)| {
    let (line, number) = input;
    let words: Vec<_> = line.split_whitespace().collect();
    match Said::parse(line) {
        Some(Said::Ok) => assert_eq!(words, ["ok"]),
        Some(Said::No(reason)) => assert!(words[0] == "no" && line.contains(reason)),
        Some(Said::Message(read)) => assert_eq!((words.len(), words[1].parse()), (2, Ok(read))),
        None => assert!(line != "ok" && !line.starts_with("no ")),
    }
    let declined = format!("no {line}");
    assert_eq!(Said::parse(&declined), Some(Said::No(line.trim())));
    let reported = format!("message {number}");
    assert_eq!(Said::parse(&reported), Some(Said::Message(number)));
});
