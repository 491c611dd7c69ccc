//! Drives rumqttc for `flowcheck exam client mqtt5`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use clients::{Exam, report};
use rumqttc::v5::mqttbytes::v5::{Packet, Publish};
use rumqttc::v5::mqttbytes::{QoS, qos};
use rumqttc::v5::{AsyncClient, Event, EventLoop, MqttOptions};
use tokio::sync::Notify;

#[derive(Default)]
struct Shared {
    held: Mutex<HashMap<u32, Publish>>,
    connected: Notify,
}

/// The poll after an error reconnects.
async fn poll(mut events: EventLoop, shared: Arc<Shared>) -> Result<()> {
    loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::ConnAck(_))) => shared.connected.notify_one(),
            Ok(Event::Incoming(Packet::Publish(publish))) => {
                let mut held = shared.held.lock().unwrap();
                held.insert(report(&publish.payload)?, publish);
            }
            Ok(_) => {}
            Err(error) => eprintln!("{error}"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut exam = Exam::join("mqtt5")?;
    let mut options = MqttOptions::new("exam", exam.host, exam.port);
    options.set_clean_start(false).set_manual_acks(true);
    options.set_session_expiry_interval(Some(3600));
    let (shared, mut client) = (Arc::<Shared>::default(), None);
    while let Some(line) = exam.moves.recv().await {
        let mut answer = "ok";
        match (line.parts(), &client) {
            (("limit", &[limit]), _) => {
                _ = options.set_outgoing_inflight_upper_limit(limit.try_into()?)
            }
            (("connect", &[window]), _) => {
                options.set_receive_maximum(Some(window.try_into()?));
                let (new, events) = AsyncClient::new(options.clone(), 100);
                client = Some(new);
                tokio::spawn(poll(events, shared.clone()));
                shared.connected.notified().await;
            }
            (("reconnect", _), _) => shared.connected.notified().await,
            (("publish", &[level]), Some(client)) => {
                let qos = qos(level.try_into()?).context("no such QoS")?;
                client.try_publish("exam", qos, false, "m")?;
            }
            (("subscribe", _), Some(client)) => client.try_subscribe("exam", QoS::ExactlyOnce)?,
            (("ack", &[number, 0]), Some(client)) => {
                client.try_ack(&shared.held.lock().unwrap()[&number])?
            }
            (("drop" | "sync", _), _) => tokio::task::yield_now().await,
            _ => answer = "no",
        }
        println!("{answer}");
    }
    Ok(())
}
