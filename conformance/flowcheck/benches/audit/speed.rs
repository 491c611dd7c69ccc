//! Time and memory on one long connection, beside tshark.

use std::io::{BufWriter, Write};
use std::process::Command;

use tempfile::NamedTempFile;

use crate::measure::{Cost, FLOWCHECK, measure};
use crate::packets::{Conversation, PLAIN};
use crate::traffic::{PROTOCOLS, Round};

pub fn run() {
    for (name, port, round, fields) in PROTOCOLS {
        for megabytes in [100, 1000] {
            let (capture, deliveries) = generate(port, round, megabytes * 1_000_000);
            let path = capture.path().to_str().unwrap();
            let ours = [FLOWCHECK, "audit", path, "--json"];
            let report = Command::new(ours[0]).args(&ours[1..]).output().unwrap();
            let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
            assert_eq!(
                (&report["deliveries"], &report["violations"]),
                (&deliveries.into(), &0.into())
            );

            let Cost {
                seconds,
                megabytes: memory,
                ..
            } = (0..3)
                .map(|_| measure(&ours))
                .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
                .unwrap();
            let page = NamedTempFile::new().unwrap();
            measure(&[&ours[..], &["--html", page.path().to_str().unwrap()]].concat());
            let page = page.as_file().metadata().unwrap().len() / 1000;
            print!(
                "{name}, {megabytes} MB, {deliveries} deliveries: {seconds:.3} s, {memory} MB, a page of {page} KB"
            );
            if megabytes == 100 {
                let mut tshark = vec!["tshark", "-n", "-r", path, "-T", "fields"];
                tshark.extend(fields.split(' ').flat_map(|field| ["-e", field]));
                let Cost {
                    seconds: theirs,
                    megabytes: memory,
                    ..
                } = measure(&tshark);
                print!(
                    "; tshark {theirs:.1} s, {memory} MB: {:.0} times as long",
                    theirs / seconds
                );
            }
            println!();
        }
    }
}

/// A capture of at least `len` bytes, and the number of its deliveries.
fn generate(port: u16, round: Round, len: usize) -> (NamedTempFile, u32) {
    let mut file = BufWriter::new(NamedTempFile::new().unwrap());
    let (mut conversation, handshake) = Conversation::open(port);
    file.write_all(&PLAIN.file(&handshake)).unwrap();
    let (mut rounds, mut written) = (0, 0);
    while written < len {
        for (from, bytes) in round(rounds).iter().enumerate() {
            let frame = conversation.says(from, bytes).frame(PLAIN.link, false);
            let record = PLAIN.record(2 + 2 * rounds as usize + from, &frame);
            file.write_all(&record).unwrap();
            written += record.len();
        }
        rounds += 1;
    }
    (file.into_inner().unwrap(), 10 * rounds)
}
