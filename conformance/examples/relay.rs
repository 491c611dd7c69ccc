//! Relays MQTT 5 to AMQP 1.0, with both peers in memory.

use std::collections::HashMap;
use std::error::Error;
use std::num::NonZeroU32;

use flow_conformance::relay::{Admission, Config, Overrun, Relay, Token, Unwindowed};
use flow_conformance::window::mqtt5::Role;
use flow_conformance::window::{
    Delivery, Endpoint, Event, Outcome, Receiver, Sender, amqp10, mqtt5,
};
use flow_conformance::{Fixed, Window};

type Slots = Fixed<8>;

fn main() -> Result<(), Box<dyn Error>> {
    let config = Config::new(NonZeroU32::try_from(8)?, Unwindowed::Drop, Overrun::Close);
    let (upstream, downstream) = (
        mqtt5::Receiver::<Slots>::new(Role::Client),
        amqp10::Sender::<Slots>::new(),
    );
    let mut relay = Relay::<_, _, Slots>::new(upstream, downstream, config)?;
    let mut payloads = HashMap::new();

    // These two stand in for the far ends of two connections.
    let mut broker = mqtt5::Sender::<Slots>::new(Role::Server);
    let mut consumer = amqp10::Receiver::<Slots>::new();
    let _ = consumer.set_window(Window::room_for(3));
    let (mut published, mut consumed, mut acknowledged) = (0, Vec::new(), 0);

    while acknowledged < 20 {
        while let Some(packet) = relay.upstream_due() {
            relay.sent_upstream(&packet)?;
            broker.on_frame(&packet, |_, _| acknowledged += 1)?;
        }
        while let Some(packet) = broker.poll_frame().or_else(|| Some(broker.send()?.1)) {
            let token = Token(published);
            if relay.on_upstream(&packet, token)? == Admission::Held {
                payloads.insert(token, format!("message {published}"));
                published += 1;
            }
        }
        while let Some((frame, token)) = relay.downstream_due() {
            let payload = token.map(|token| payloads[&token].clone());
            relay.sent_downstream(&frame, |token| drop(payloads.remove(&token)))?;
            if let Some(Event::Arrived(Delivery::Unsettled(id))) = consumer.on_frame(&frame)? {
                consumed.extend(payload);
                consumer.settle(id, Outcome::Accepted)?;
            }
        }
        while let Some(frame) = consumer.poll_frame() {
            relay.on_downstream(&frame, |token| drop(payloads.remove(&token)))?;
        }
        println!(
            "holding {}, consumed {}, acknowledged {acknowledged}",
            payloads.len(),
            consumed.len()
        );
        assert!(payloads.len() <= 8 && acknowledged <= consumed.len());
    }
    assert_eq!(consumed[19], "message 19");
    Ok(())
}
