//! `flowcheck audit`.

mod captures;
mod damage;
mod files;
mod incidents;
mod packets;
mod report;
mod sources;
mod wrappings;

use std::fs;

use etherparse::{NetSlice, SlicedPacket, TransportSlice};
use pcap_parser::{Block, PcapBlockOwned, PcapError, create_reader};
use serde_json::Value;

use crate::run::{Run, flowcheck_with_input};
use packets::Segment;

/// One capture with an overrun in each protocol.
const OVERRUNS: [&str; 3] = [
    "amqp10-rabbitmq3-raw-overrun-minimal.pcap",
    "amqp091-rabbitmq3-pika-stream-prefetch5-overrun.pcap",
    "mqtt5-mosquitto2011-paho-rm5-overrun.pcap",
];

fn file(name: &str) -> Vec<u8> {
    fs::read(format!(
        "{}/tests/captures/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// The path of an incident's capture.
fn form(name: &str) -> String {
    format!("{}/tests/incidents/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// What each capture is known to hold.
fn index() -> Vec<Value> {
    serde_json::from_slice(&file("index.json")).unwrap()
}

fn audit(capture: &[u8], options: &[&str]) -> Run {
    flowcheck_with_input(&[&["audit", "-"], options].concat(), capture)
}

fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().map_or(&[], Vec::as_slice)
}

fn findings<'a>(report: &'a Value, severity: &str) -> Vec<&'a Value> {
    let all = items(report, "connections")
        .iter()
        .flat_map(|c| items(c, "findings"));
    all.filter(|finding| finding["severity"] == severity)
        .collect()
}

fn has_note(report: &Value, kind: &str) -> bool {
    findings(report, "note")
        .iter()
        .any(|note| note["kind"] == kind)
}

/// The counts and the violations, without what depends on the packets' numbers or addresses.
fn verdict(capture: &[u8]) -> Vec<String> {
    let report = audit(capture, &["--json"]).json();
    let counts = items(&report, "connections").iter();
    let counts = counts.map(|c| format!("{} {} {}", c["protocol"], c["to_client"], c["to_server"]));
    let violations = findings(&report, "violation").into_iter();
    let mut lines =
        Vec::from_iter(counts.chain(violations.map(|v| format!("{} {}", v["kind"], v["by"]))));
    lines.sort();
    lines
}

/// Takes a capture apart, to be written again in another way.
fn segments(name: &str) -> Vec<Segment> {
    let bytes = file(name);
    let mut reader = create_reader(1 << 20, &bytes[..]).unwrap();
    let (mut link, mut segments) = (0, Vec::new());
    loop {
        let (used, block) = match reader.next() {
            Err(PcapError::Eof) => return segments,
            next => next.unwrap(),
        };
        match block {
            PcapBlockOwned::LegacyHeader(header) => link = header.network.0,
            PcapBlockOwned::NG(Block::InterfaceDescription(block)) => link = block.linktype.0,
            PcapBlockOwned::Legacy(record) => segments.push(segment(link, record.data)),
            PcapBlockOwned::NG(Block::EnhancedPacket(block)) => {
                segments.push(segment(link, block.data));
            }
            PcapBlockOwned::NG(_) => {}
        }
        reader.consume(used);
        reader.refill().unwrap();
    }
}

fn segment(link: i32, frame: &[u8]) -> Segment {
    let header_len = match link {
        1 => 14,
        113 => 16,
        _ => 20,
    };
    let packet = SlicedPacket::from_ip(&frame[header_len..]).unwrap();
    let (Some(NetSlice::Ipv4(_) | NetSlice::Ipv6(_)), Some(TransportSlice::Tcp(tcp))) =
        (packet.net, packet.transport)
    else {
        panic!("not TCP");
    };
    Segment {
        header: tcp.to_header(),
        payload: tcp.payload().to_vec(),
    }
}
