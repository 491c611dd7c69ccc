//! Connecting and subscribing, with rumqttc's packets. The machine hears of each like any other.

use anyhow::{Result, bail};
use bytes::BytesMut;
use mqtt5_flow::{Client, Disconnect, Event, Growable, Packet, ReceiveMaximum};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{self as rumqttc_v5, ConnectProperties, Filter, Subscribe};

use super::socket::{Socket, decode};

pub type Machine = Client<Growable>;

/// A new session, with no Keep Alive and so no timer.
pub async fn connect(address: &str, limit: Option<ReceiveMaximum>) -> Result<(Machine, Socket)> {
    let (mut client, mut socket) = (Machine::new(), Socket::connect(address).await?);
    let connect = rumqttc_v5::Connect {
        keep_alive: 0,
        client_id: String::new(),
        clean_start: true,
        properties: Some(ConnectProperties {
            receive_maximum: limit.map(ReceiveMaximum::to_wire),
            ..ConnectProperties::new()
        }),
    };
    let connect = rumqttc_v5::Packet::Connect(connect, None, None);
    send(&mut client, &mut socket, &connect)?;
    let answer = socket.receive().await?;
    match client.on_frame(&decode(&answer)?, drop).strict()? {
        Event::Opened(_) => Ok((client, socket)),
        other => bail!("the broker answered CONNECT with {other:?}"),
    }
}

/// Asks for messages at any QoS. The SUBACK comes among the other packets.
pub fn subscribe(client: &mut Machine, socket: &mut Socket, filter: &str) -> Result<()> {
    let Some(id) = client.sender.next_id() else {
        bail!("every packet identifier is in use");
    };
    let mut subscribe = Subscribe::new(Filter::new(filter, QoS::ExactlyOnce), None);
    subscribe.pkid = id.to_wire();
    send(client, socket, &rumqttc_v5::Packet::Subscribe(subscribe))
}

pub async fn disconnect(mut client: Machine, mut socket: Socket) -> Result<()> {
    let packet = Packet::Disconnect(Disconnect::default());
    client.sent_frame(&packet, drop)?;
    socket.put(&packet)?;
    socket.close().await
}

fn send(client: &mut Machine, socket: &mut Socket, packet: &rumqttc_v5::Packet) -> Result<()> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, None)?;
    let packet = decode(&bytes)?;
    client.sent_frame(&packet, drop)?;
    socket.put(&packet)
}
