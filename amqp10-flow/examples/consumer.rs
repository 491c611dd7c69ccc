//! A consumer with a window of 10, fed with the 40 messages that RabbitMQ 4.1.3 sent to one.
//! That broker starts its counters just below 2^32, so they wrap on the way.
//!
//! `cargo run -p amqp10-flow --example consumer --features bytes`

use std::error::Error;

use amqp10_flow::wire::{self, Decoded, Frame, MaxSize, Performative};
use amqp10_flow::{
    Attach, Disposition, Endpoint, Fixed, Handle, LinkCredit, Outcome, Policy, Receiver, Role,
    Serial, Session, SessionWindow,
};
use bytes::{Buf, BytesMut};

const FROM_BROKER: &[u8] = include_bytes!("rabbitmq.bin");
const MAX_SIZE: MaxSize = MaxSize::new(4096);

type Consumer = Endpoint<Receiver, Fixed<10>>;
type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    for (count, credit) in run(100)? {
        println!("flow: delivery-count {count}, link-credit {credit}");
    }
    Ok(())
}

/// Reads the stream in chunks, as from a socket, and gives the grants that were due.
fn run(chunk_len: usize) -> Result<Vec<(Serial, LinkCredit)>> {
    let mut consumer = Consumer::new(
        Session::new(Serial::new(0), SessionWindow::frames(400)),
        Receiver::new(Policy::OnSettlement, LinkCredit::from_wire(10)),
    );
    if let Some(begin) = consumer.begin_due() {
        consumer.sent_begin(&begin)?;
    }
    consumer.sent_attach(&Attach::receiver("orders", Handle(0)))?;

    let (mut input, mut grants) = (BytesMut::new(), Vec::new());
    for chunk in FROM_BROKER.chunks(chunk_len) {
        input.extend_from_slice(chunk);
        while let Decoded::Complete { value, used } = wire::decode(&input, MAX_SIZE)? {
            if let Frame::Performative { performative, .. } = value {
                handle(&mut consumer, &performative)?;
            }
            input.advance(used);
            // This consumer grants nothing until it knows where the count starts.
            while let (Some(flow), Some(count)) =
                (consumer.flow_due(), consumer.link().delivery_count())
            {
                consumer.sent_flow(&flow)?;
                grants.extend(flow.link_credit.map(|credit| (count, credit)));
            }
        }
    }
    Ok(grants)
}

fn handle(consumer: &mut Consumer, performative: &Performative) -> Result {
    match performative {
        Performative::Begin(begin) => consumer.on_begin(begin)?,
        Performative::Attach(attach) => consumer.on_attach(attach)?,
        Performative::Flow(flow) => consumer.on_flow(flow)?,
        Performative::Transfer(transfer) => {
            let part = consumer.on_transfer(transfer)?;
            if let Some(part) = part.filter(|part| part.is_last() && !part.is_settled()) {
                let id = part.delivery().id();
                let accept = Disposition::settle(Role::Receiver, id, Outcome::Accepted);
                consumer.sent_disposition(&accept, drop)?;
            }
        }
        Performative::Disposition(disposition) => consumer.on_disposition(disposition, drop)?,
        Performative::Detach(detach) => consumer.on_detach(detach, drop)?,
        Performative::End(_) => consumer.on_end(drop)?,
    }
    Ok(())
}

#[test]
fn any_chunking_refills_at_every_fifth_message_across_the_wrap() {
    let expected = [4_294_967_291, 0, 5, 10, 15, 20, 25, 30, 35]
        .map(|count| (Serial::new(count), LinkCredit::from_wire(10)));
    for chunk_len in [1, 2, 7, 100, FROM_BROKER.len()] {
        assert_eq!(run(chunk_len).unwrap(), expected);
    }
}
