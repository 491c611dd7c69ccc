//! The MQTT side, on rumqttc with manual acknowledgements.

use anyhow::{Context, Result, bail};
use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Connack, Delivery, PacketId, Publish, ReceiveMaximum};
use rumqttc::v5::mqttbytes::{QoS, v5};
use rumqttc::v5::{AsyncClient, EventLoop, MqttOptions};

use crate::{Event, Events};

/// Subscribes at QoS 1, in a session that outlives the connection.
pub async fn open(
    broker: &str,
    topic: String,
    limit: Option<ReceiveMaximum>,
    events: Events,
) -> Result<AsyncClient> {
    let (host, port) = broker.rsplit_once(':').context("expected HOST:PORT")?;
    let limit = ReceiveMaximum::in_force(limit).to_wire();
    let mut options = MqttOptions::new(format!("bridge {topic}"), host, port.parse()?);
    options
        .set_clean_start(false)
        .set_session_expiry_interval(Some(u32::MAX))
        .set_receive_maximum(Some(limit))
        .set_max_packet_size(Some(16 << 20))
        .set_manual_acks(true);
    // There is room to queue every acknowledgement that the relay can owe, so none ever waits.
    let (client, connection) = AsyncClient::new(options, 2 * usize::from(limit) + 1);
    client.subscribe(topic, QoS::AtLeastOnce).await?;
    tokio::spawn(async move {
        if let Err(error) = listen(connection, &events).await {
            events.send(Err(error.context("MQTT"))).await.ok();
        }
    });
    Ok(client)
}

pub async fn acknowledge(client: &AsyncClient, id: PacketId) -> Result<()> {
    let publish = v5::Publish {
        qos: QoS::AtLeastOnce,
        pkid: id.to_wire(),
        ..Default::default()
    };
    Ok(client.ack(&publish).await?)
}

/// The relay takes plain values, so only the fields that move the window are copied over.
async fn listen(mut connection: EventLoop, events: &Events) -> Result<()> {
    loop {
        let rumqttc::v5::Event::Incoming(packet) = connection.poll().await? else {
            continue;
        };
        let event = match packet {
            v5::Packet::ConnAck(_) => {
                Event::Upstream(Packet::Connack(Connack::default()), Vec::new())
            }
            v5::Packet::Publish(publish) => {
                let delivery = PacketId::from_wire(publish.pkid)
                    .map_or(Delivery::AtMostOnce, Delivery::AtLeastOnce);
                Event::Upstream(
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
        events.send(Ok(event)).await.ok();
    }
}
