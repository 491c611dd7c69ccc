//! What went unread or unlisted, and what to do about it.

use flow_conformance::monitor::{Elapsed, Unreadable};
use serde_json::{Value, json};

use super::collect::{Audit, MAX_LISTED, Origin};
use super::stream::Unread;
use crate::capture::{Ending, MAX_CONNECTIONS, MAX_HELD_BYTES, Opaque, Skipped};
use crate::output::Grouped;

const TLS: Unread = Unread::Bytes(Unreadable::Tls);
const WEBSOCKET: Unread = Unread::Bytes(Unreadable::WebSocket);
const UNRECOGNISED: Unread = Unread::Bytes(Unreadable::Unrecognised);
/// The most files, ports or kinds of packet that a sentence lists.
const MAX_NAMED: usize = 8;

pub fn count(number: u64, one: &str, many: &str) -> String {
    let noun = if number == 1 { one } else { many };
    format!("{} {noun}", Grouped(number))
}

fn connections(number: u64) -> String {
    count(number, "connection", "connections")
}

fn packets(number: u64) -> String {
    count(number, "packet", "packets")
}

/// Something that the reader should know about the capture.
struct Remark {
    /// For the headline, if it means that the report is not the whole story.
    clause: Option<String>,
    text: String,
}

impl Remark {
    fn short(clause: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            clause: Some(clause.into()),
            text: text.into(),
        }
    }

    fn aside(text: impl Into<String>) -> Self {
        Self {
            clause: None,
            text: text.into(),
        }
    }
}

/// A clause for the headline, if anything went unread or unlisted.
pub fn shortfall(audit: &Audit) -> Option<String> {
    const SHOWN: usize = 3;
    let mut clauses: Vec<_> = all(audit).filter_map(|remark| remark.clause).collect();
    if clauses.len() > SHOWN {
        clauses.truncate(SHOWN - 1);
        clauses.push("more went unread or unlisted".into());
    }
    let last = clauses.pop()?;
    Some(match clauses.is_empty() {
        true => last,
        false => format!("{}, and {last}", clauses.join(", ")),
    })
}

/// What was passed over or given up, and what to do about it.
pub fn remarks(audit: &Audit) -> Vec<String> {
    all(audit).map(|remark| remark.text).collect()
}

/// How much traffic there was, such as "on 1 connection, in 35 packets over 5.0 s".
pub fn extent(audit: &Audit) -> String {
    let capture = &audit.capture;
    let pieces = match audit.origin {
        Origin::Tap { .. } => count(capture.packets, "read", "reads"),
        _ => packets(capture.packets),
    };
    let over = (capture.period).map(|_| format!(" over {}", Elapsed(capture.length)));
    format!(
        "on {}, in {pieces}{}",
        connections(audit.judged),
        over.unwrap_or_default()
    )
}

/// The JSON report's `capture`.
pub fn json(audit: &Audit) -> Value {
    let capture = &audit.capture;
    let unread = |reason| audit.unread.get(&reason).copied().unwrap_or(0);
    let (tls, websocket) = (
        unread(TLS),
        unread(WEBSOCKET) + unread(Unread::Opaque(Opaque::CompressedWebSocket)),
    );
    let files = capture.files.iter().map(|file| {
        json!({"name": file.name, "first_packet": file.packets_before + 1, "packets": file.packets})
    });
    json!({
        "packets": capture.packets,
        "seconds": capture.period.map(|_| capture.length.as_secs_f64()),
        "tls_connections": tls,
        "websocket_connections": websocket,
        "other_connections": audit.unread.values().sum::<u64>() - tls - websocket,
        "unlisted_connections": audit.unlisted,
        "judged_connections": audit.judged,
        "files": Value::from_iter(files),
        "remarks": remarks(audit),
    })
}

pub fn why_nothing(audit: &Audit) -> Vec<String> {
    let mut reasons = remarks(audit);
    let capture = &audit.capture;
    let wanted = (audit.options.protocol).map_or("AMQP or MQTT".into(), |p| p.to_string());
    let advice = "Capture on the broker's port while messages flow";
    let others = (audit.unread.get(&UNRECOGNISED)).map(|&others| {
        let others = count(others, "TCP connection", "TCP connections");
        format!("No {wanted} traffic was recognised on {others}.")
    });
    let explained = !audit.unread.is_empty() || capture.skipped.keys().any(|&kind| hides_tcp(kind));
    reasons.extend(match (others, audit.origin) {
        (Some(others), Origin::Tap { .. }) => Some(others),
        (None, Origin::Tap { .. }) => (reasons.is_empty())
            .then(|| "No client sent anything. Point one at the tap's address.".into()),
        (Some(others), _) => Some(format!(
            "{others} {advice}, from before the client connects if you can; --protocol makes a few frames enough."
        )),
        (None, _) if capture.packets == 0 => Some(format!("It holds no packets. {advice}.")),
        (None, _) if explained => None,
        (None, _) if capture.skipped.is_empty() => {
            Some(format!("It holds no TCP data, so no {wanted} traffic. {advice}."))
        }
        (None, _) => {
            let kinds = capture.skipped.iter().take(MAX_NAMED);
            let kinds = Vec::from_iter(kinds.map(|(kind, &n)| format!("{} of {kind}", packets(n))));
            Some(format!(
                "No TCP data was found. It has {}. {advice}, and inside any tunnel.",
                kinds.join(", ")
            ))
        }
    });
    reasons.extend(capture.zero_window.map(|(reader, writer)| {
        format!("{reader} advertised a TCP window of zero, so it was not reading from {writer}.")
    }));
    reasons
}

fn all(audit: &Audit) -> impl Iterator<Item = Remark> {
    [of_files, of_connections, of_packets, of_limits]
        .into_iter()
        .flat_map(|of| of(audit))
}

fn of_files(audit: &Audit) -> Vec<Remark> {
    let files = &audit.capture.files;
    let mut remarks = Vec::new();
    for file in files {
        // The headline is printed as it is, so no name from outside goes into it.
        let (subject, name) = match files.len() {
            1 => ("the file", "The file"),
            _ => ("a file", &*file.name),
        };
        let after = format!("after {}", packets(file.packets));
        if file.joined > 0 {
            let parts = format!("{} captures joined end to end", file.joined + 1);
            remarks.push(Remark::short(
                format!("{subject} is damaged: it is {parts}"),
                format!(
                    "{name} is {parts}. Each was read, but Wireshark stops after the first. \
                     Give audit the separate files, or join them with `mergecap -a`."
                ),
            ));
        }
        match file.ending {
            Ending::Whole => {}
            Ending::CutOff => remarks.push(Remark::short(
                format!("{subject} is cut off {after}"),
                format!("{name} is cut off {after}."),
            )),
            Ending::Damaged => remarks.push(Remark::short(
                format!("{subject} is damaged {after}, and the rest went unread"),
                format!("{name} is damaged {after}, and was read no further."),
            )),
        }
    }
    if files.len() > 1 {
        let starts = files.iter().take(MAX_NAMED);
        let starts = starts.map(|file| format!("{} from {}", file.name, file.packets_before + 1));
        let more = if files.len() > MAX_NAMED {
            ", and so on as --json lists them"
        } else {
            ""
        };
        remarks.push(Remark::aside(format!(
            "Packets are numbered through the files: {}{more}.",
            Vec::from_iter(starts).join(", ")
        )));
    }
    if audit.origin == Origin::InterruptedPipe {
        remarks.push(Remark::short(
            "reading was interrupted",
            "The pipe was still open at Ctrl-C, so this is the report so far.",
        ));
    }
    remarks
}

fn of_connections(audit: &Audit) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for (&reason, &number) in &audit.unread {
        let Some((what, advice)) = explain(reason, audit) else {
            continue;
        };
        let subject = connections(number);
        remarks.push(Remark::short(
            format!("{subject} that used {what} went unread"),
            format!("{subject} used {what}, {advice}"),
        ));
    }
    if audit.unrecognised_at_brokers > 0 {
        let subject = connections(audit.unrecognised_at_brokers);
        remarks.push(Remark::short(
            format!("{subject} to a broker went unread"),
            format!("{subject} to a broker showed too little to be recognised as AMQP or MQTT."),
        ));
    }
    if let Origin::Tap {
        turned_away: number @ 1..,
    } = audit.origin
    {
        let subject = connections(number);
        remarks.push(Remark::short(
            format!("{subject} did not reach the broker"),
            format!("{subject} did not reach the broker."),
        ));
    }
    remarks
}

/// What an unread connection used, and the rest of the sentence.
pub fn explain(reason: Unread, audit: &Audit) -> Option<(String, String)> {
    let (what, advice) = match reason {
        TLS if matches!(audit.origin, Origin::Tap { .. }) => (
            "TLS".into(),
            "which cannot be read. Turn TLS off in the client, and give the tap a TLS URL.",
        ),
        TLS => {
            let advice = format!(
                "which cannot be read. Put `flowcheck tap` between the client and the broker. \
                 Or have the client log its keys (SSLKEYLOGFILE), unless the file holds them, \
                 and audit what this writes: {}",
                tshark_command(audit)
            );
            return Some(("TLS".into(), advice));
        }
        WEBSOCKET => (
            "WebSocket".into(),
            "with no AMQP or MQTT recognised inside.",
        ),
        Unread::Bytes(_) => return None,
        Unread::Opaque(opaque) => (
            opaque.to_string(),
            match opaque {
                Opaque::CompressedWebSocket => {
                    "which is not read. Turn compression off in the client."
                }
                Opaque::Amqp010 => "which is another protocol than 0-9-1 and 1.0, and is not read.",
                Opaque::HttpProxy | Opaque::Socks => {
                    "which is not read. Capture between the proxy and the broker."
                }
            },
        ),
    };
    Some((what, advice.into()))
}

/// The `data` dissector takes every decrypted byte once, whatever the protocol.
fn tshark_command(audit: &Audit) -> String {
    let quote = |name: &str| match name {
        "standard input" => "CAPTURE".into(),
        _ => shlex::try_quote(name).map_or("CAPTURE".into(), String::from),
    };
    let files = Vec::from_iter(audit.capture.files.iter().map(|file| quote(&file.name)));
    let input = match &files[..] {
        [file] => format!("tshark -r {file}"),
        _ => format!("mergecap -a -w - {} | tshark -r -", files.join(" ")),
    };
    let ports = audit.tls_ports.iter().take(MAX_NAMED);
    let ports = ports.map(|port| format!(" -d tcp.port=={port},tls -d tls.port=={port},data"));
    format!(
        "{input} -o tls.keylog_file:KEYS{} -U \"OSI layer 7\" -w decrypted.pcapng",
        String::from_iter(ports)
    )
}

fn hides_tcp(kind: Skipped) -> bool {
    matches!(kind, Skipped::Link(_) | Skipped::Wrapping(_))
}

fn of_packets(audit: &Audit) -> Vec<Remark> {
    let capture = &audit.capture;
    let mut remarks = Vec::new();
    for (&kind, &number) in capture.skipped.iter().filter(|(kind, _)| hides_tcp(**kind)) {
        let clause = format!("{} of {kind} went unread", packets(number));
        let text = match kind {
            Skipped::Link(link) => format!(
                "Link-layer type {link} is not read. Capture on an Ethernet or loopback interface, or on `any`."
            ),
            _ => format!(
                "{clause}. Capture on the client's or the broker's own interface, or use `flowcheck tap`."
            ),
        };
        remarks.push(Remark::short(clause, text));
    }
    if capture.snapped > 0 {
        let subject = packets(capture.snapped);
        remarks.push(Remark::short(
            format!("the snap length cut {subject} short"),
            format!(
                "The snap length cut {subject} short. Capture whole packets with `tcpdump -s 0`."
            ),
        ));
    }
    if capture.exported && audit.violations > 0 {
        remarks.push(Remark::aside(
            "Exported PDUs do not show lost packets, and a loss can pass for a violation. \
             Check that `tshark -Y tcp.analysis.lost_segment` finds none in the original capture.",
        ));
    }
    remarks
}

fn of_limits(audit: &Audit) -> Vec<Remark> {
    let capture = &audit.capture;
    let mut remarks = Vec::new();
    if capture.waits_abandoned > 0 {
        let subject = count(capture.waits_abandoned, "stretch was", "stretches were");
        remarks.push(Remark::short(
            format!("{subject} taken for lost"),
            format!(
                "The limit of {} MiB behind missing segments was reached, so {subject} taken for lost.",
                MAX_HELD_BYTES >> 20
            ),
        ));
    }
    if capture.crowded {
        let twice = if audit.may_count_twice {
            ", and some may be counted twice"
        } else {
            ""
        };
        remarks.push(Remark::short(
            "too many connections were open to follow them all",
            format!(
                "The limit of {} open connections was reached, so the quietest were judged in parts{twice}. \
                 Filter the capture by host or port.",
                Grouped(MAX_CONNECTIONS as u64)
            ),
        ));
    }
    if audit.unlisted > 0 {
        let subject = count(audit.unlisted, "connection was", "connections were");
        remarks.push(Remark::short(
            format!("{subject} not listed"),
            format!(
                "The limit of {} listed items was reached, so {subject} judged and counted but not listed.",
                Grouped(MAX_LISTED as u64)
            ),
        ));
    }
    remarks
}
