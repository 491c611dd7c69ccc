//! What went unread or unlisted, and what to do about it.

use flow_conformance::monitor::Unreadable;
use serde_json::{Value, json};

use super::collect::{Audit, MAX_LISTED};
use crate::capture::{self, MAX_CONNECTIONS, MAX_HELD_BYTES};
use crate::output::Grouped;

pub fn count(number: u64, one: &str, many: &str) -> String {
    let noun = if number == 1 { one } else { many };
    format!("{} {noun}", Grouped(number))
}

fn connections(number: u64) -> String {
    count(number, "connection", "connections")
}

/// A clause for the headline, if anything went unread or unlisted.
pub fn shortfall(audit: &Audit) -> Option<String> {
    (!remarks(audit).is_empty()).then(|| "part of the capture went unread".into())
}

/// The JSON report's `capture`.
pub fn json(audit: &Audit) -> Value {
    let unread = |reason| audit.unreadable.get(&reason).copied().unwrap_or(0);
    json!({
        "packets": audit.capture.packets,
        "seconds": audit.capture.period.map(|(first, last)| (last - first).as_secs_f64()),
        "tls_connections": unread(Unreadable::Tls),
        "websocket_connections": unread(Unreadable::WebSocket),
        "other_connections": unread(Unreadable::Unrecognised),
        "unlisted_connections": audit.unlisted,
        "remarks": remarks(audit),
    })
}

/// How much traffic there was, such as "on 1 connection, in 35 packets over 5.0 s".
pub fn extent(audit: &Audit) -> String {
    let over = (audit.capture.period)
        .map(|(first, last)| flow_conformance::monitor::Elapsed(last - first));
    format!(
        "on {}, in {}{}",
        connections(audit.connections.len() as u64 + audit.unlisted),
        count(audit.capture.packets, "packet", "packets"),
        over.map(|length| format!(" over {length}"))
            .unwrap_or_default(),
    )
}

/// What was passed over or given up, and what to do about it.
pub fn remarks(audit: &Audit) -> Vec<String> {
    let capture = &audit.capture;
    let mut remarks = Vec::new();
    let mut add = |applies: bool, text: String| remarks.extend(applies.then_some(text));
    let unread = |reason| audit.unreadable.get(&reason).copied().unwrap_or(0);
    for (reason, advice) in [
        (
            Unreadable::Tls,
            "TLS, which cannot be read. Capture on a plain listener (5672, 1883), or behind the proxy that ends TLS",
        ),
        (
            Unreadable::WebSocket,
            "WebSocket, which is not read. Connect the client over plain TCP, and capture that",
        ),
    ] {
        add(
            unread(reason) > 0,
            format!("{} used {advice}.", connections(unread(reason))),
        );
    }
    let packets = count(capture.packets, "packet", "packets");
    match capture.ending {
        capture::Ending::Whole => {}
        capture::Ending::CutOff => add(true, format!("The file is cut off after {packets}.")),
        capture::Ending::Damaged => add(
            true,
            format!("The file is damaged after {packets}, and was read no further."),
        ),
    }
    add(
        capture.snapped > 0,
        format!(
            "The snap length cut {} short. Capture whole packets with `tcpdump -s 0`.",
            count(capture.snapped, "packet", "packets")
        ),
    );
    for link in &capture.unknown_links {
        add(
            true,
            format!(
                "Link-layer type {link} is not read. Capture on an Ethernet or loopback interface, or on `any`."
            ),
        );
    }
    add(
        capture.waits_abandoned > 0,
        format!(
            "The limit of {} MiB behind missing segments was reached, so {} taken for lost.",
            MAX_HELD_BYTES >> 20,
            count(capture.waits_abandoned, "stretch was", "stretches were")
        ),
    );
    add(
        capture.evicted > 0,
        format!(
            "The limit of {} open connections was reached, so {} ended early. Filter the capture by port.",
            Grouped(MAX_CONNECTIONS as u64),
            count(capture.evicted, "quiet one was", "quiet ones were")
        ),
    );
    add(
        audit.unlisted > 0,
        format!(
            "The limit of {} listed items was reached, so {} judged and counted but not listed.",
            Grouped(MAX_LISTED as u64),
            count(audit.unlisted, "connection was", "connections were")
        ),
    );
    remarks
}

pub fn why_nothing(audit: &Audit) -> Vec<String> {
    let mut reasons = remarks(audit);
    let wanted = audit
        .options
        .protocol
        .map_or("AMQP or MQTT".into(), |p| p.to_string());
    let advice = "Capture on the broker's port while messages flow";
    match (audit.unreadable.get(&Unreadable::Unrecognised), audit.capture.packets) {
        (Some(&others), _) => reasons.push(format!(
            "No {wanted} traffic was recognised on {}. {advice}, from before the client connects if you can; --protocol makes a few frames enough.",
            count(others, "TCP connection", "TCP connections"),
        )),
        (None, 0) => reasons.push(format!("It holds no packets. {advice}.")),
        (None, _) if audit.unreadable.is_empty() => reasons.push(format!("It holds no TCP data, so no {wanted} traffic. {advice}.")),
        (None, _) => {}
    }
    reasons
}
