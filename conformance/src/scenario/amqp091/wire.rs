//! The peer's frames, encoded.

use alloc::{format, vec::Vec};

use amqp091_qos::wire::{ContentHeader, Decoded, Frame, MaxSize, Method, decode};
use amqp091_qos::{Ack, Deliver, DeliveryTag, ShortStr};

use crate::scenario::script::encoded;

const CHANNEL: u16 = 1;

pub fn method(method: Method<'_>) -> Vec<u8> {
    encoded(|out| method.on_channel(CHANNEL).encode(out))
}

/// The codec does not write tag 0 without `multiple`, so the bit is written set and then cleared.
pub fn ack(tag: u64, multiple: bool) -> Vec<u8> {
    let delivery_tag = DeliveryTag::from_wire(tag);
    let mut bytes = method(Method::Ack(Ack {
        delivery_tag,
        multiple: true,
    }));
    if let [.., bits, _frame_end] = bytes.as_mut_slice() {
        *bits = multiple.into();
    }
    bytes
}

/// A method that names a consumer, whose tag and queue are both `c0`, `c1` and so on.
pub fn naming(consumer: u16, build: impl FnOnce(ShortStr<'_>) -> Method<'_>) -> Option<Vec<u8>> {
    let name = format!("c{consumer}");
    Some(method(build(ShortStr::new(&name).ok()?)))
}

/// `basic.deliver`, and the content header of an empty message.
pub fn deliver(tag: u64) -> Option<Vec<u8>> {
    let delivery_tag = DeliveryTag::from_wire(tag)?;
    let deliver = naming(0, |name| {
        Method::Deliver(Deliver {
            consumer_tag: name,
            delivery_tag,
            redelivered: false,
            exchange: ShortStr::EMPTY,
            routing_key: name,
        })
    })?;
    let header = ContentHeader {
        body_size: 0,
        properties: &[0, 0],
    };
    Some(
        [
            deliver,
            encoded(|out| {
                Frame::Header {
                    channel: CHANNEL,
                    header,
                }
                .encode(out)
            }),
        ]
        .concat(),
    )
}

/// The same with a routing key that ends in Latin-1, which the codec cannot be asked to write.
pub fn deliver_with_binary_key(tag: u64) -> Option<Vec<u8>> {
    let mut bytes = deliver(tag)?;
    let Ok(Decoded::Complete { used, .. }) = decode(&bytes, MaxSize::ANY) else {
        return None;
    };
    // The key is the last field before the end octet.
    *bytes.get_mut(used.checked_sub(2)?)? = 0xE9;
    Some(bytes)
}
