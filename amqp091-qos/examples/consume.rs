//! Feeds what RabbitMQ 4.2.5 sent to a client, in chunks of any size, into a `Receiver`.
//!
//! The client asked for 5 on the channel and then 3 for each consumer, and started two consumers.
//! It got 6 messages, and the machine says why.
//!
//! ```sh
//! cargo run -p amqp091-qos --example consume --features bytes
//! ```

use std::error::Error;

use amqp091_qos::wire::{Decoded, Frame, MaxSize, Method, decode};
use amqp091_qos::{AckMode, ConsumerId, Dialect, Fixed, Prefetch, Qos, QueueKind, Receiver};
use bytes::{Buf, BytesMut};

const FROM_BROKER: &[u8] = include_bytes!("two-consumers.bin");
const CONSUMERS: [(&str, ConsumerId); 2] = [("a", ConsumerId(0)), ("b", ConsumerId(1))];

/// Room for 8 deliveries and 2 consumers.
type Channel = Receiver<Fixed<8>, Fixed<2>>;

fn main() -> Result<(), Box<dyn Error>> {
    for line in run(100)? {
        println!("{line}");
    }
    Ok(())
}

fn run(chunk_len: usize) -> Result<Vec<String>, Box<dyn Error>> {
    let mut log = Vec::new();
    let mut channel = Channel::new(Dialect::RABBITMQ);
    for qos in [
        Qos::global(Prefetch::from_wire(5)),
        Qos::new(Prefetch::from_wire(3)),
    ] {
        let caveats = channel.sent_qos(qos)?;
        log.push(format!(
            "qos {}, global {}: {caveats}",
            qos.prefetch_count, qos.global
        ));
    }
    for (_, id) in CONSUMERS {
        _ = channel.sent_consume(id, AckMode::Manual, QueueKind::Classic)?;
    }

    let mut buffer = BytesMut::new();
    for chunk in FROM_BROKER.chunks(chunk_len) {
        buffer.extend_from_slice(chunk);
        while let Decoded::Complete { value, used } = decode(&buffer, MaxSize::new(131_072))? {
            if let Frame::Method { channel: 1, method } = value {
                log.extend(handle(&mut channel, method)?);
            }
            buffer.advance(used);
        }
    }
    log.push(format!("{} outstanding", channel.outstanding()));
    Ok(log)
}

fn handle(channel: &mut Channel, method: Method) -> Result<Option<String>, Box<dyn Error>> {
    match method {
        Method::QosOk => channel.on_qos_ok(),
        Method::Deliver(deliver) => {
            let (name, id) = CONSUMERS
                .into_iter()
                .find(|(name, _)| *name == deliver.consumer_tag.as_str())
                .ok_or("a delivery for an unknown consumer")?;
            channel.on_deliver(id, deliver.delivery_tag)?;
            if let Err(blocked) = channel.can_send(id) {
                return Ok(Some(format!(
                    "{name} after tag {}: {blocked}",
                    deliver.delivery_tag
                )));
            }
        }
        _ => {}
    }
    Ok(None)
}

#[test]
fn every_chunking_tells_the_same_story() {
    for chunk_len in [1, 2, 7, 100, FROM_BROKER.len()] {
        assert_eq!(
            run(chunk_len).unwrap(),
            [
                "qos 5, global true: the limit applies as asked",
                "qos 3, global false: the channel's limit is erased",
                "a after tag 3: the consumer's prefetch-count of 3 is used up",
                "b after tag 6: the consumer's prefetch-count of 3 is used up",
                "6 outstanding",
            ]
        );
    }
}
