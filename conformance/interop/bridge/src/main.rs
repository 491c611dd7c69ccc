//! Copies messages from MQTT 5 topics to an AMQP queue, at least once and in bounded memory.
//!
//! The client libraries move the bytes. The relay decides the window, what is published and what
//! is acknowledged. Ctrl-C stops it cleanly, so that the next run repeats nothing. Any fault ends
//! it at once: the MQTT sessions keep what was not acknowledged, so start it again.

mod destination;
mod event;
mod source;

use std::collections::HashMap;
use std::num::{NonZeroU16, NonZeroU32};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use flow_conformance::Growable;
use flow_conformance::relay::{Admission, Config, Exhausted, Overrun, Relay, Token, Unwindowed};
use flow_conformance::window::{Outcome, Sources, local, mqtt5};
use mqtt5_flow::wire::Packet;
use tokio::sync::mpsc;

use event::Event;
use source::Source;

/// A message gets this many attempts. The later half go to the dead-letter queue, if there is one.
const ATTEMPTS: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// Copies messages from MQTT 5 topics to an AMQP queue
#[derive(Parser)]
struct Args {
    /// The MQTT broker, as HOST:PORT or mqtt://HOST:PORT
    broker: String,
    /// The topic filter. It also names the session.
    topic: String,
    /// amqp://USER:PASSWORD@HOST:PORT for AMQP 0-9-1, or amqp10:// for AMQP 1.0
    url: String,
    /// An existing queue, or its AMQP 1.0 address
    queue: String,
    /// The most messages that the MQTT broker may send ahead, over all topics
    #[arg(long, default_value = "100")]
    window: NonZeroU16,
    /// A further topic filter, with a session and a share of the window of its own
    #[arg(long, value_name = "TOPIC")]
    also: Vec<String>,
    /// Acknowledge the messages that start with this, and do not forward them
    #[arg(long, value_name = "PREFIX")]
    skip: Option<String>,
    /// An existing queue, or its address, for the messages that QUEUE keeps refusing
    #[arg(long, value_name = "QUEUE")]
    dead_letter: Option<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let topics = [vec![args.topic], args.also].concat();
    let queues = Vec::from_iter([args.queue].into_iter().chain(args.dead_letter));
    // The spare places take QoS 0 messages, and what Mosquitto sends beyond the window on resuming.
    let config = Config::new(args.window.into(), Unwindowed::UseSpare, Overrun::UseSpare)
        .with_spare(args.window.get().into())
        .with_attempts(ATTEMPTS, Exhausted::Park);
    let mut relay = Relay::<_, _, Growable>::new(
        Sources::new(vec![
            mqtt5::Receiver::<Growable>::new(mqtt5::Role::Client);
            topics.len()
        ]),
        // Neither library shows its window, so this one bounds what awaits confirmation.
        local::Sender::<Growable>::new(args.window.into()),
        config,
    )?;

    let (events, mut inbox) = mpsc::channel(args.window.get().into());
    event::report_interrupts(events.clone());
    let destination = destination::open(args.url, queues.clone(), events.clone());
    let mut sources = Vec::new();
    while let Some(frame @ (leg, Packet::Connect(connect))) = relay.upstream_due() {
        relay.sent_upstream(&frame)?;
        let limit = connect.receive_maximum;
        sources.push(Source::open(&args.broker, &topics[leg], limit, leg, events.clone()).await?);
    }

    let (mut payloads, mut token, mut is_stopping) = (HashMap::new(), Token(0), false);
    let is_skipped = |payload: &[u8]| {
        args.skip
            .iter()
            .any(|skip| payload.starts_with(skip.as_bytes()))
    };
    while !relay.is_shut_down() {
        match inbox.recv().await.context("every connection is gone")?? {
            Event::Upstream(frame, payload) => {
                token.0 += 1;
                match relay.on_upstream(&frame, token)? {
                    Admission::Held if is_skipped(&payload) => {
                        _ = relay.finish(token, Outcome::Accepted)?
                    }
                    Admission::Held => _ = payloads.insert(token, payload),
                    Admission::NoMessage | Admission::Dropped => {}
                }
            }
            Event::Downstream(frame) => {
                relay.on_downstream(&frame, |token| drop(payloads.remove(&token)))?;
                ensure!(
                    relay.parked().count() == 0,
                    "a message was refused {ATTEMPTS} times"
                );
            }
            Event::Interrupt if is_stopping => {
                bail!("stopped while waiting for {}", relay.waits_for())
            }
            Event::Interrupt => {
                eprintln!(
                    "finishing {} messages; Ctrl-C again exits at once",
                    relay.held()
                );
                is_stopping = true;
                relay.shut_down();
            }
        }
        while let Some((frame @ local::Frame::Publish(id), Some(token))) = relay.downstream_due() {
            let is_dead = relay.retries(token) >= Some(ATTEMPTS.get() / 2);
            let queue = if is_dead { queues.len() - 1 } else { 0 };
            relay.sent_downstream(&frame, |_| {})?;
            // If the destination has failed, its error is on its way to the inbox.
            destination.send((id, queue, payloads[&token].clone())).ok();
        }
        while let Some(frame @ (leg, Packet::Ack(ack))) = relay.upstream_due() {
            relay.sent_upstream(&frame)?;
            sources[leg].acknowledge(ack.packet_id).await?;
        }
    }
    drop(inbox);
    for source in sources {
        source.close().await?;
    }
    Ok(())
}
