//! Tells what a client speaks from its first bytes.

use crate::net::Protocol;

/// What the client speaks, if that is plainly not `expected`. Too few bytes give `None` too.
pub fn other_than(expected: Protocol, first: &[u8]) -> Option<String> {
    let spoken = match first {
        [b'A', b'M', b'Q', b'P', 0, 0, 9, 1, ..] => Ok(Protocol::Amqp091),
        [b'A', b'M', b'Q', b'P', 0 | 3, 1, 0, 0, ..] => Ok(Protocol::Amqp10),
        [b'A', b'M', b'Q', b'P', 2, 1, 0, 0, ..] | [0x16, ..] => Err("TLS"),
        [b'A', b'M', b'Q', b'P', _, _, _, _, ..] => Err("another version of AMQP"),
        _ if first.starts_with(b"AMQP") || b"AMQP".starts_with(first) => return None,
        [0x10, rest @ ..] => {
            // The protocol's name and version follow the packet's length (3.1.2.1 and 3.1.2.2).
            let length = rest.iter().position(|byte| byte & 0x80 == 0)?;
            match rest.get(length + 1..length + 8)? {
                b"\0\x04MQTT\x05" => Ok(Protocol::Mqtt5),
                b"\0\x04MQTT\x04" => Err("MQTT 3.1.1"),
                b"\0\x06MQIsd" => Err("MQTT 3.1"),
                _ => Err("something else"),
            }
        }
        [b'G', b'E', b'T', b' ', ..] | [b'P', b'O', b'S', b'T', ..] => Err("HTTP"),
        _ => Err("something else"),
    };
    match spoken {
        Ok(protocol) => (protocol != expected).then(|| protocol.to_string()),
        Err(name) => Some(name.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_proper_greeting_is_refused() {
        for (protocol, greeting) in [
            (Protocol::Amqp091, &b"AMQP\0\0\x09\x01"[..]),
            (Protocol::Amqp10, b"AMQP\x03\x01\0\0"),
            (Protocol::Mqtt5, b"\x10\x80\x01\0\x04MQTT\x05\x02"),
        ] {
            for end in 0..=greeting.len() {
                assert_eq!(other_than(protocol, &greeting[..end]), None);
            }
        }
    }

    #[test]
    fn another_protocol_is_named() {
        for (greeting, name) in [
            (&b"AMQP\0\0\x09\x01"[..], "AMQP 0-9-1"),
            (b"\x10\x0c\0\x04MQTT\x04\x02", "MQTT 3.1.1"),
            (b"\x16\x03\x01", "TLS"),
            (b"GET /mqtt", "HTTP"),
            (b"y\ny\n", "something else"),
        ] {
            assert_eq!(other_than(Protocol::Mqtt5, greeting).unwrap(), name);
        }
    }
}
