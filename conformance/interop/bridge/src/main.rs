//! Copies messages from an MQTT 5 topic to an AMQP queue, at least once and in bounded memory.
//!
//! The client libraries move the bytes. The relay decides the window, what is published and what
//! is acknowledged. Any fault ends the program: the MQTT session keeps what was not acknowledged,
//! so start it again.

mod destination;
mod source;

use std::collections::HashMap;
use std::num::NonZeroU16;

use anyhow::{Context, Result};
use clap::Parser;
use flow_conformance::Growable;
use flow_conformance::relay::{Admission, Config, Overrun, Relay, Token, Unwindowed};
use flow_conformance::window::{local, mqtt5};
use mqtt5_flow::wire::Packet;
use tokio::sync::mpsc;

/// Copies messages from an MQTT 5 topic to an AMQP queue
#[derive(Parser)]
struct Args {
    /// The MQTT broker, as HOST:PORT
    broker: String,
    /// The topic filter. It also names the session.
    topic: String,
    /// amqp://USER:PASSWORD@HOST:PORT for AMQP 0-9-1, or amqp10:// for AMQP 1.0
    url: String,
    /// An existing queue, or its AMQP 1.0 address
    queue: String,
    /// The most messages that the MQTT broker may send ahead
    #[arg(long, default_value = "100")]
    window: NonZeroU16,
}

/// What the two libraries tell the relay.
enum Event {
    Upstream(Packet<'static>, Vec<u8>),
    Downstream(local::Frame),
}

type Events = mpsc::Sender<Result<Event>>;

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    // The spare places take QoS 0 messages, and what Mosquitto sends beyond the window on resuming.
    let config = Config::new(args.window.into(), Unwindowed::UseSpare, Overrun::UseSpare)
        .with_spare(args.window.get().into());
    let mut relay = Relay::<_, _, Growable>::new(
        mqtt5::Receiver::<Growable>::new(mqtt5::Role::Client),
        // Neither library shows its window, so this one bounds what awaits confirmation.
        local::Sender::<Growable>::new(args.window.into()),
        config,
    )?;

    let (events, mut inbox) = mpsc::channel(args.window.get().into());
    let destination = destination::open(args.url, args.queue, events.clone());
    let Some(packet @ Packet::Connect(connect)) = relay.upstream_due() else {
        unreachable!("a client starts with CONNECT");
    };
    relay.sent_upstream(&packet)?;
    let source = source::open(&args.broker, args.topic, connect.receive_maximum, events).await?;

    let mut payloads = HashMap::new();
    for token in (0..).map(Token) {
        match inbox.recv().await.context("both connections are gone")?? {
            Event::Upstream(packet, payload) => {
                if relay.on_upstream(&packet, token)? == Admission::Held {
                    payloads.insert(token, payload);
                }
            }
            Event::Downstream(frame) => {
                relay.on_downstream(&frame, |token| drop(payloads.remove(&token)))?;
            }
        }
        while let Some((frame @ local::Frame::Publish(id), Some(token))) = relay.downstream_due() {
            destination.send((id, payloads[&token].clone()))?;
            relay.sent_downstream(&frame, |token| drop(payloads.remove(&token)))?;
        }
        while let Some(packet @ Packet::Ack(ack)) = relay.upstream_due() {
            relay.sent_upstream(&packet)?;
            source::acknowledge(&source, ack.packet_id).await?;
        }
    }
    Ok(())
}
