//! A consumer with a window of 10, fed with the 40 messages that RabbitMQ 4.1.3 sent to one.
//! That broker starts its counters just below 2^32, so they wrap on the way.
//!
//! `cargo run -p amqp10-flow --example consumer --features bytes`

use std::error::Error;

use amqp10_flow::wire::{self, Decoded, MaxSize};
use amqp10_flow::{
    Attach, Begin, Connection, Event, Fixed, Frame, Handle, LinkCredit, Outcome, Performative,
    Policy, Serial, SessionWindow,
};
use bytes::{Buf, BytesMut};

const FROM_BROKER: &[u8] = include_bytes!("rabbitmq.bin");
/// The name under which the link in that recording was asked for.
const LINK: &str = "in";
const MAX_SIZE: MaxSize = MaxSize::new(4096);

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    for (count, credit) in run(100)? {
        println!("flow: delivery-count {count}, link-credit {credit}");
    }
    Ok(())
}

/// Reads the stream in chunks, as from a socket, and gives the grants that were due.
fn run(chunk_len: usize) -> Result<Vec<(Serial, LinkCredit)>> {
    let mut connection =
        Connection::<Fixed<10>, (), Fixed<1>>::new(Policy::OnSettlement, LinkCredit::from_wire(10));
    connection.sent_frame(&Frame::new(0, Begin::new(SessionWindow::frames(400))), drop)?;
    connection.sent_frame(&Frame::new(0, Attach::receiver(LINK, Handle(0))), drop)?;

    let (mut input, mut grants) = (BytesMut::new(), Vec::new());
    for chunk in FROM_BROKER.chunks(chunk_len) {
        input.extend_from_slice(chunk);
        while let Decoded::Complete { value, used } = wire::decode(&input, MAX_SIZE)? {
            if let Event::Completed(ticket) = connection.on_frame(&value, drop).strict()? {
                connection.settle(ticket, Outcome::Accepted)?;
            }
            input.advance(used);
            while let Some(frame) = connection.frame_due() {
                connection.sent_frame(&frame, drop)?;
                // A real consumer writes the frame here.
                if let Frame::Performative {
                    performative: Performative::Flow(flow),
                    ..
                } = frame
                {
                    grants.extend(flow.delivery_count.zip(flow.link_credit));
                }
            }
        }
    }
    Ok(grants)
}

#[test]
fn any_chunking_refills_at_every_fifth_message_across_the_wrap() {
    let expected = [4_294_967_291, 0, 5, 10, 15, 20, 25, 30, 35]
        .map(|count| (Serial::new(count), LinkCredit::from_wire(10)));
    for chunk_len in [1, 2, 7, 100, FROM_BROKER.len()] {
        assert_eq!(run(chunk_len).unwrap(), expected);
    }
}
