//! The AMQP side, on lapin or fe2o3-amqp.

use anyhow::Result;
use fe2o3_amqp::types::messaging::{self, Header, Message};
use flow_conformance::window::{DeliveryId, Outcome, local};
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Confirmation};
use tokio::sync::mpsc;

use crate::event::{Event, Events};

/// A message's id, the index of its queue, and its payload.
type Order = (DeliveryId, usize, Vec<u8>);

/// The relay's window is what bounds this channel.
type Messages = mpsc::UnboundedReceiver<Order>;

/// Publishes what is sent to the answer, and reports each outcome as an event. A message that
/// is refused counts as released: rejecting it would make the MQTT broker discard it.
pub fn open(url: String, queues: Vec<String>, events: Events) -> mpsc::UnboundedSender<Order> {
    let (sender, messages) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let result = match url.strip_prefix("amqp10://") {
            Some(rest) => amqp10(&format!("amqp://{rest}"), &queues, messages, &events).await,
            None => amqp091(&url, &queues, messages, &events).await,
        };
        if let Err(error) = result {
            events.send(Err(error.context("AMQP"))).await.ok();
        }
    });
    sender
}

async fn amqp091(
    url: &str,
    queues: &[String],
    mut messages: Messages,
    events: &Events,
) -> Result<()> {
    let connection = lapin::Connection::connect(url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    let options = BasicPublishOptions {
        mandatory: true,
        ..Default::default()
    };
    while let Some((id, queue, payload)) = messages.recv().await {
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let confirm = channel
            .basic_publish(
                "".into(),
                queues[queue].as_str().into(),
                options,
                &payload,
                persistent,
            )
            .await?;
        report(events, id, async move {
            match confirm.await? {
                Confirmation::Ack(None) => Ok(Outcome::Accepted),
                _ => Ok(Outcome::Released),
            }
        });
    }
    Ok(())
}

async fn amqp10(
    url: &str,
    addresses: &[String],
    mut messages: Messages,
    events: &Events,
) -> Result<()> {
    let mut connection = fe2o3_amqp::Connection::open("bridge", url).await?;
    let mut session = fe2o3_amqp::Session::begin(&mut connection).await?;
    let mut links = Vec::new();
    for (number, address) in addresses.iter().enumerate() {
        let name = format!("bridge {number}");
        links.push(fe2o3_amqp::Sender::attach(&mut session, name, address.as_str()).await?);
    }
    while let Some((id, queue, payload)) = messages.recv().await {
        let durable = Header::builder().durable(true).build();
        let settled = links[queue]
            .send_batchable(Message::builder().header(durable).data(payload).build())
            .await?;
        report(events, id, async move {
            match settled.await? {
                messaging::Outcome::Accepted(_) => Ok(Outcome::Accepted),
                _ => Ok(Outcome::Released),
            }
        });
    }
    Ok(())
}

fn report(
    events: &Events,
    id: DeliveryId,
    outcome: impl Future<Output = Result<Outcome>> + Send + 'static,
) {
    let events = events.clone();
    tokio::spawn(async move {
        let event = outcome
            .await
            .map(|outcome| Event::Downstream(local::Frame::Confirm(id, outcome)));
        events.send(event).await.ok();
    });
}
