//! What the probe makes of an AMQP 1.0 broker's `open`.

use std::io::{Read, Write};
use std::sync::mpsc;

use amqp10_flow::wire::{self, MaxSize};
use bytes::BytesMut;
use fe2o3_amqp_types::performatives::Open;

use super::{mock, probe};
use crate::run::Run;

const HEARTBEAT: &[u8] = b"\0\0\0\x08\x02\0\0\0";
const CLOSE: &[u8] = b"\0\0\0\x0c\x02\0\0\0\0\x53\x18\x45";

/// An `open` with an idle-time-out of 100 ms, an empty array of offered-capabilities and a product.
fn open(product: &str) -> Vec<u8> {
    let sized = |code: u8, body: &[u8]| [&[code, body.len().try_into().unwrap()], body].concat();
    let properties = [b"\x02\xa3\x07product", &sized(0xa1, product.as_bytes())[..]].concat();
    let fields = b"\x0a\xa1\x01b\x40\x40\x40\x52\x64\x40\x40\xe0\x02\x00\xa3\x40";
    let list = sized(0xc0, &[fields, &sized(0xc1, &properties)[..]].concat());
    let size = u32::try_from(11 + list.len()).unwrap().to_be_bytes();
    [&size[..], b"\x02\0\0\0\0\x53\x10", &list].concat()
}

/// Probes a broker that answers each `open` as told, and closes at the first heartbeat. Gives the
/// hostnames that were asked for.
fn hostnames(path: &str, answer: fn(&str) -> Vec<u8>) -> (Vec<String>, Run) {
    let (sender, heard) = mpsc::channel();
    let address = mock::serve(move |mut socket| {
        let (mut buffer, mut chunk) = (BytesMut::new(), [0; 4096]);
        while let Ok(length @ 1..) = socket.read(&mut chunk) {
            buffer.extend_from_slice(&chunk[..length]);
            while let Some(frame) = wire::split(&mut buffer, MaxSize::ANY).unwrap() {
                if frame.starts_with(b"AMQP") {
                    socket.write_all(b"AMQP\0\x01\0\0").unwrap();
                } else if frame == HEARTBEAT || frame == CLOSE {
                    return socket.write_all(CLOSE).unwrap();
                } else if frame[8..].starts_with(b"\0\x53\x10") {
                    let open: Open = serde_amqp::from_slice(&frame[8..]).unwrap();
                    let hostname = open.hostname.unwrap();
                    sender.send(hostname.clone()).unwrap();
                    socket.write_all(&answer(&hostname)).unwrap();
                }
            }
        }
    });
    let run = probe(&[&format!("amqp10://{address}{path}")]);
    (heard.try_iter().collect(), run)
}

/// AMQP 1.0, 1.4 and 2.4.5.
#[test]
fn empty_capabilities_are_taken_and_the_idle_time_out_is_kept() {
    let (hostnames, run) = hostnames("", |_| open("Other"));
    assert_eq!(hostnames, ["127.0.0.1"]);
    // The probe was waiting for an attach, and only its heartbeat makes the mock close.
    let closed = "names an existing one): the broker closed the connection";
    assert!(run.stderr.contains(closed), "{}", run.stderr);
}

#[test]
fn only_rabbitmq_gets_its_prefix_on_the_virtual_host() {
    assert_eq!(hostnames("/a", |_| open("Other")).0, ["a"]);
    assert_eq!(hostnames("/a", |_| open("RabbitMQ")).0, ["a", "vhost:a"]);
    // So it answers a user who may not use the default virtual host.
    let strict = |hostname: &str| match hostname {
        "vhost:a" => open("RabbitMQ"),
        _ => CLOSE.to_vec(),
    };
    assert_eq!(hostnames("/a", strict).0, ["a", "vhost:a"]);
}
