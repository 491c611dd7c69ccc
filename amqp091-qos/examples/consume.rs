//! Feeds what RabbitMQ 4.2.5 sent to a client, in chunks of any size, into a `Client`.
//!
//! The client asked for 5 on the channel and then 3 for each consumer, and started two consumers.
//! It got 6 messages, and the machine says why.
//!
//! ```sh
//! cargo run -p amqp091-qos --example consume --features bytes
//! ```

use std::error::Error;

use amqp091_qos::wire::{Decoded, MaxSize, decode};
use amqp091_qos::{
    Client, Consume, Dialect, Event, Fixed, Message, Method, Prefetch, Qos, ShortStr,
};
use bytes::{Buf, BytesMut};

const FROM_BROKER: &[u8] = include_bytes!("two-consumers.bin");

/// Room for 8 deliveries, 2 consumers and 1 channel.
type Machine = Client<Fixed<8>, Fixed<2>, Fixed<1>>;

fn main() -> Result<(), Box<dyn Error>> {
    for line in run(100)? {
        println!("{line}");
    }
    Ok(())
}

fn run(chunk_len: usize) -> Result<Vec<String>, Box<dyn Error>> {
    let mut log = Vec::new();
    let mut client = Machine::new(Dialect::RABBITMQ);
    let mut requests = vec![
        Method::ChannelOpen,
        Method::Qos(Qos::global(Prefetch::from_wire(5))),
        Method::Qos(Qos::new(Prefetch::from_wire(3))),
    ];
    for name in ["a", "b"] {
        requests.push(Method::Consume(Consume {
            consumer_tag: ShortStr::new(name)?,
            ..Consume::default()
        }));
    }
    for request in requests {
        if let Event::Qos { qos, caveats, .. } = client.sent_frame(request.on_channel(1), drop)? {
            let (count, global) = (qos.prefetch_count, qos.global);
            log.push(format!("qos {count}, global {global}: {caveats}"));
        }
    }

    let mut buffer = BytesMut::new();
    let mut completed = 0;
    for chunk in FROM_BROKER.chunks(chunk_len) {
        buffer.extend_from_slice(chunk);
        while let Decoded::Complete { value, used } = decode(&buffer, MaxSize::new(131_072))? {
            if let Event::Completed(message) = client.on_frame(value, drop).strict()? {
                completed += 1;
                log.extend(why_no_more(&client, message));
            }
            buffer.advance(used);
        }
    }
    log.push(format!("{completed} outstanding"));
    Ok(log)
}

/// What holds the message's consumer back, if anything does.
fn why_no_more(client: &Machine, message: Message) -> Option<String> {
    let (channel, id) = (client.channel(message.channel)?, message.consumer?);
    let (name, blocked) = (channel.consumer_tag(id)?, channel.standing(id)?.blocked?);
    Some(format!("{name} after tag {}: {blocked}", message.tag?))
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
