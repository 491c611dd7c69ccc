//! The MQTT side, on rumqttc with manual acknowledgements.

use anyhow::{Context, Result, bail};
use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Connack, Delivery, PacketId, Publish, ReceiveMaximum};
use rumqttc::Outgoing;
use rumqttc::v5::mqttbytes::{QoS, v5};
use rumqttc::v5::{AsyncClient, EventLoop, MqttOptions};
use tokio::task::JoinHandle;

use crate::event::{Event, Events};

pub struct Source {
    client: AsyncClient,
    /// Ends with the connection, and says whether that was at our request.
    listener: JoinHandle<bool>,
}

impl Source {
    /// Subscribes at QoS 1, in a session that outlives the connection.
    pub async fn open(
        broker: &str,
        topic: &str,
        limit: Option<ReceiveMaximum>,
        leg: usize,
        events: Events,
    ) -> Result<Self> {
        let address = broker.strip_prefix("mqtt://").unwrap_or(broker);
        let (host, port) = address.rsplit_once(':').context("expected HOST:PORT")?;
        let mut options = MqttOptions::new(format!("bridge {topic}"), host, port.parse()?);
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(u32::MAX))
            .set_receive_maximum(limit.map(ReceiveMaximum::to_wire))
            .set_max_packet_size(Some(16 << 20))
            .set_manual_acks(true);
        // There is room to queue an acknowledgement for every identifier, so none ever waits.
        let (client, connection) = AsyncClient::new(options, 1 << 16);
        client.subscribe(topic, QoS::AtLeastOnce).await?;
        let listener = tokio::spawn(async move {
            let Err(error) = listen(connection, leg, &events).await else {
                return true;
            };
            events.send(Err(error.context("MQTT"))).await.ok();
            false
        });
        Ok(Self { client, listener })
    }

    pub async fn acknowledge(&self, id: PacketId) -> Result<()> {
        let publish = v5::Publish {
            qos: QoS::AtLeastOnce,
            pkid: id.to_wire(),
            ..Default::default()
        };
        Ok(self.client.ack(&publish).await?)
    }

    /// Waits for the broker to hang up. Closing a socket with messages unread would reset it, and
    /// the broker could lose the last acknowledgements.
    pub async fn close(self) -> Result<()> {
        self.client.disconnect().await?;
        let is_clean = self.listener.await?;
        is_clean
            .then_some(())
            .context("MQTT: the last acknowledgements may be lost")
    }
}

/// The relay takes plain values, so only the fields that move the window are copied over.
async fn listen(mut connection: EventLoop, leg: usize, events: &Events) -> Result<()> {
    loop {
        let packet = match connection.poll().await? {
            rumqttc::v5::Event::Incoming(packet) => packet,
            rumqttc::v5::Event::Outgoing(Outgoing::Disconnect) => break,
            rumqttc::v5::Event::Outgoing(_) => continue,
        };
        let (packet, payload) = match packet {
            v5::Packet::ConnAck(_) => (Packet::Connack(Connack::default()), Vec::new()),
            v5::Packet::Publish(publish) => {
                let delivery = PacketId::from_wire(publish.pkid)
                    .map_or(Delivery::AtMostOnce, Delivery::AtLeastOnce);
                (
                    Packet::Publish(Publish::new(delivery, "", &[])),
                    publish.payload.into(),
                )
            }
            v5::Packet::SubAck(answer) => match answer.return_codes[..] {
                [v5::SubscribeReasonCode::Success(_)] => {
                    println!("subscribed");
                    continue;
                }
                _ => bail!("the subscription was refused: {:?}", answer.return_codes),
            },
            _ => continue,
        };
        events
            .send(Ok(Event::Upstream((leg, packet), payload)))
            .await
            .ok();
    }
    while connection.poll().await.is_ok() {}
    Ok(())
}
