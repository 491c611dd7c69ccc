//! `flowcheck decode`, on frames laid out by hand from the specifications.

use serde_json::json;

use crate::run::{Run, flowcheck_with_input};

fn hex(protocol: &str, text: &str) -> Run {
    flowcheck_with_input(&["decode", protocol, "--hex", "--json"], text.as_bytes())
}

#[test]
fn an_amqp10_flow_keeps_absent_apart_from_zero() {
    let run = hex(
        "amqp10",
        "0000001e 02000000 005313 c01107 43 7000000800 43 7000000800 43 43 5201",
    );
    let flow = json!({
        "type": "flow", "offset": 0, "size": 30, "channel": 0,
        "next_incoming_id": 0, "incoming_window": 2048, "next_outgoing_id": 0, "outgoing_window": 2048,
        "handle": 0, "delivery_count": 0, "link_credit": 1, "available": null, "drain": false, "echo": false,
    });
    assert_eq!((run.status, &run.json()["frames"]), (0, &json!([flow])));
}

#[test]
fn raw_amqp091_bytes_are_one_line_a_frame() {
    let bytes = b"AMQP\0\0\x09\x01\x01\0\x01\0\0\0\x0b\0\x3c\0\x0a\0\0\x04\0\0\x0a\x01\xce";
    let run = flowcheck_with_input(&["decode", "amqp-0-9-1"], bytes);
    assert_eq!(
        run.stdout,
        "     0  protocol-header channel=0\n     \
         8  basic.qos channel=1 prefetch_size=1024 prefetch_count=10 global=true\n"
    );
}

#[test]
fn a_fault_keeps_the_frames_before_it() {
    let run = hex("mqtt5", "20 06 00 00 03 21 00 14  20 06 00 00 03 21 00 00");
    let json = run.json();
    assert_eq!(
        (run.status, &json["frames"][0]["receive_maximum"]),
        (1, &json!(20))
    );
    assert_eq!(
        (&json["error"]["offset"], &json["error"]["code"]),
        (&json!(8), &json!(0x82))
    );
    assert!(
        run.stderr.contains("at byte 8: Receive Maximum"),
        "{}",
        run.stderr
    );

    let cut = hex("mqtt5", "40 02 00");
    assert_eq!(
        (cut.status, &cut.json()["error"]["missing"]),
        (1, &json!(1))
    );
}

#[test]
fn wire_text_cannot_steer_the_terminal() {
    let run = flowcheck_with_input(&["decode", "mqtt5"], b"\x30\x09\0\x06\x1b[2J\xc2\x9b\0");
    assert!(
        run.stdout.contains(r#"topic_name="\u001b[2J\u{9b}""#),
        "{}",
        run.stdout
    );
}

#[test]
fn the_wrong_kind_of_input_gets_advice() {
    let advice = |input: &[u8]| flowcheck_with_input(&["decode", "amqp10"], input).stderr;
    assert!(advice(b"00 00 00 08 02 00 00 00\n").contains("add --hex"));
    assert!(advice(b"\xd4\xc3\xb2\xa1\x02\0\x04\0").contains("flowcheck audit"));
    assert!(advice(b"").contains("holds no bytes"));
    assert!(advice(&vec![0; (16 << 20) + 1]).contains("limit of 16 MiB"));
}
