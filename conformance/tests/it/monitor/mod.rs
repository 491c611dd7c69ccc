//! Scripted conversations. Real ones are in `flowcheck`'s tests, as captures.

mod amqp091;
mod amqp10;
mod framing;
mod mqtt;

use std::time::Duration;

use Side::{Client, Server};
use flow_conformance::monitor::{
    Kind, Monitor, Options, Protocol, Report, Side, Stamp, Start, Unreadable,
};

/// Packets, numbered from 1, each with its sender and its time in milliseconds.
#[derive(Clone, Default)]
struct Script {
    packets: Vec<(Side, u64, Vec<u8>)>,
    now: u64,
    lost: Vec<usize>,
    options: Options,
}

impl Script {
    fn send(&mut self, from: Side, bytes: &[u8]) -> u64 {
        self.packets.push((from, self.now, bytes.to_vec()));
        self.packets.len() as u64
    }

    fn wait(&mut self, millis: u64) {
        self.now += millis;
    }

    /// The capture misses the latest packet.
    fn lose_last(&mut self) {
        self.lost.push(self.packets.len() - 1);
    }

    fn join_late(&mut self) {
        self.packets.clear();
        self.options.start = Start::Unknown;
    }

    fn run(&self, chunk: usize) -> Result<Report, Unreadable> {
        let stamp = |index: usize, millis| Stamp {
            packet: Some(index as u64 + 1),
            time: Some(Duration::from_millis(millis)),
        };
        let mut monitor = Monitor::new(self.options.clone());
        for (index, (from, millis, bytes)) in self.packets.iter().enumerate() {
            let at = stamp(index, *millis);
            if self.lost.contains(&index) {
                monitor.gap(*from, bytes.len() as u64, at);
            } else {
                bytes
                    .chunks(chunk)
                    .for_each(|bytes| monitor.feed(*from, bytes, at));
            }
        }
        monitor.finish(stamp(self.packets.len(), self.now))
    }

    /// The report, which for a whole connection must not depend on how the bytes are cut.
    #[track_caller]
    fn report(&self) -> Report {
        let report = self.run(usize::MAX).unwrap();
        if self.lost.is_empty() && self.options.start == Start::Beginning {
            for chunk in [1, 5] {
                assert_eq!(
                    self.run(chunk).as_ref(),
                    Ok(&report),
                    "in chunks of {chunk}"
                );
            }
        }
        report
    }

    /// Who broke what, in which packet.
    #[track_caller]
    fn violations(&self) -> Vec<(Kind, Side, u64)> {
        let report = self.report();
        let violations = report.violations();
        violations
            .map(|v| (v.kind, v.by.unwrap(), v.at.packet.unwrap()))
            .collect()
    }
}

fn has(report: &Report, kind: Kind) -> bool {
    report.findings.iter().any(|finding| finding.kind == kind)
}

#[test]
fn what_cannot_be_read_is_named() {
    let upgrade = b"GET /mqtt HTTP/1.1\r\nUpgrade: websocket\r\nSec-WebSocket-Key: x\r\n\r\n";
    let cases: [(&[u8], _); 5] = [
        (b"\x16\x03\x01\x00\x50\x01\0\0\x4c\x03\x03", Unreadable::Tls),
        (b"AMQP\x02\x01\0\0", Unreadable::Tls),
        (upgrade, Unreadable::WebSocket),
        (b"GET / HTTP/1.1\r\n\r\n", Unreadable::Unrecognised),
        (b"", Unreadable::Unrecognised),
    ];
    for (bytes, reason) in cases {
        let mut script = Script::default();
        script.send(Client, bytes);
        assert_eq!(script.run(usize::MAX), Err(reason));
    }
}

#[test]
fn a_named_protocol_excludes_the_others() {
    let mut script = Script::default();
    script.send(Client, b"AMQP\0\0\x09\x01");
    assert_eq!(script.report().protocol, Protocol::Amqp091);
    script.options.protocol = Some(Protocol::Amqp10);
    assert_eq!(script.run(8), Err(Unreadable::Unrecognised));
}

#[test]
fn noise_is_no_protocol() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut script = Script::default();
        script.join_late();
        for from in [Client, Server].repeat(10) {
            let mut bytes = vec![0; random.usize(1..1400)];
            random.fill(&mut bytes);
            script.send(from, &bytes);
        }
        assert_eq!(script.run(usize::MAX), Err(Unreadable::Unrecognised));
    }
}
