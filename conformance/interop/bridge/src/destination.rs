//! The AMQP side, on lapin or fe2o3-amqp.

use anyhow::{Result, bail};
use fe2o3_amqp::types::messaging::{self, Header, Message};
use flow_conformance::window::{DeliveryId, Outcome, local};
use lapin::options::BasicPublishOptions;
use lapin::{BasicProperties, Confirmation};
use tokio::sync::mpsc;

use crate::{Event, Events};

/// The relay's window is what bounds this channel.
type Messages = mpsc::UnboundedReceiver<(DeliveryId, Vec<u8>)>;

/// Publishes what is sent to the answer, and reports each outcome as an event.
pub fn open(
    url: String,
    queue: String,
    events: Events,
) -> mpsc::UnboundedSender<(DeliveryId, Vec<u8>)> {
    let (sender, messages) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let result = match url.strip_prefix("amqp10://") {
            Some(rest) => amqp10(&format!("amqp://{rest}"), &queue, messages, &events).await,
            None => amqp091(&url, &queue, messages, &events).await,
        };
        if let Err(error) = result {
            events.send(Err(error.context("AMQP"))).await.ok();
        }
    });
    sender
}

async fn amqp091(url: &str, queue: &str, mut messages: Messages, events: &Events) -> Result<()> {
    let connection = lapin::Connection::connect(url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    let options = BasicPublishOptions {
        mandatory: true,
        ..Default::default()
    };
    while let Some((id, payload)) = messages.recv().await {
        let persistent = BasicProperties::default().with_delivery_mode(2);
        let confirm = channel
            .basic_publish("".into(), queue.into(), options, &payload, persistent)
            .await?;
        report(events, id, async move {
            match confirm.await? {
                Confirmation::Ack(None) => Ok(Outcome::Accepted),
                Confirmation::Nack(None) => Ok(Outcome::Released),
                _ => bail!("no queue took a message"),
            }
        });
    }
    Ok(())
}

async fn amqp10(url: &str, address: &str, mut messages: Messages, events: &Events) -> Result<()> {
    let mut connection = fe2o3_amqp::Connection::open("bridge", url).await?;
    let mut session = fe2o3_amqp::Session::begin(&mut connection).await?;
    let mut link = fe2o3_amqp::Sender::attach(&mut session, "bridge", address).await?;
    while let Some((id, payload)) = messages.recv().await {
        let durable = Header::builder().durable(true).build();
        let settled = link
            .send_batchable(Message::builder().header(durable).data(payload).build())
            .await?;
        report(events, id, async move {
            match settled.await? {
                messaging::Outcome::Accepted(_) => Ok(Outcome::Accepted),
                messaging::Outcome::Rejected(reason) => bail!("a message was rejected: {reason:?}"),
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
