//! What holds for any packet that can be built.

use arbitrary::Unstructured;
use mqtt5_flow::wire::{
    Decoded, EncodeError, MaxSize, Packet, decode, decode_head, decode_outline,
};
use mqtt5_flow::{Properties, Property};

/// Builds a packet, gives it those of some properties that it may carry, and checks each attempt.
pub fn check(u: &mut Unstructured) -> arbitrary::Result<()> {
    let mut kept: Vec<Property> = Vec::new();
    let (packet, in_will) = u.arbitrary()?;
    if check_packet(&packet).is_err() {
        return Ok(());
    }
    for _ in 0..u.int_in_range(0..=8)? {
        kept.push(u.arbitrary()?);
        if check_packet(&carrying(packet, in_will, &kept)).is_err() {
            kept.pop();
        }
    }
    Ok(())
}

fn carrying<'a>(mut packet: Packet<'a>, in_will: bool, list: &'a [Property<'a>]) -> Packet<'a> {
    let place = match &mut packet {
        Packet::Connect(connect) => match &mut connect.will {
            Some(will) if in_will => &mut will.properties,
            _ => &mut connect.properties,
        },
        Packet::Connack(connack) => &mut connack.properties,
        Packet::Publish(publish) => &mut publish.properties,
        Packet::Ack(ack) => &mut ack.properties,
        Packet::Disconnect(disconnect) => &mut disconnect.properties,
        _ => return packet,
    };
    *place = Properties::new(list);
    packet
}

/// A packet is refused with nothing written, or has the predicted length, decodes to itself, and
/// has only prefixes that need more.
pub fn check_packet(packet: &Packet) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::new();
    assert_eq!(packet.put(&mut bytes), packet.encoded_len());
    let len = packet.encoded_len().inspect_err(|&error| {
        let mut out = [0; 64];
        assert_eq!(
            (packet.encode(&mut out), out, bytes.len()),
            (Err(error), [0; 64], 0)
        );
    })?;

    let mut out = vec![0xAA; len + 1];
    let too_small = Err(EncodeError::BufferTooSmall { needed: len });
    assert_eq!(packet.encode(&mut out[..len - 1]), too_small);
    assert_eq!(packet.put(&mut &mut out[..len - 1]), too_small);
    assert!(out.iter().all(|&byte| byte == 0xAA));
    assert_eq!(packet.encode(&mut out), Ok(len));
    assert_eq!((&out[..len], out[len]), (&bytes[..], 0xAA));
    assert_eq!(
        decode(&out, MaxSize::ANY),
        Ok(Decoded::Complete {
            value: *packet,
            used: len
        })
    );

    let header_len = 2 + bytes[1..].iter().take_while(|&&byte| byte >= 0x80).count();
    for cut in 0..len {
        let prefix = &bytes[..cut];
        let Ok(Decoded::NeedMore(need)) = decode(prefix, MaxSize::ANY) else {
            panic!("{cut} bytes of {packet:?} are not a prefix");
        };
        let end = cut + need.at_least().get();
        assert!(end == len || (cut < header_len && end <= header_len));
        assert!(
            decode_head(prefix, MaxSize::ANY).is_ok()
                && decode_outline(prefix, MaxSize::ANY).is_ok()
        );
    }
    Ok(bytes)
}
