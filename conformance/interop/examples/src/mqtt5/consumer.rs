//! A subscriber that never holds more than its Receive Maximum.

use anyhow::{Result, bail};
use bytes::Bytes;
use mqtt5_flow::{Event, Packet, ReasonCode, ReceiveMaximum, Ticket, Version};

use super::handshake::{self, Machine};
use super::socket::{Socket, decode};

pub struct Consumer {
    client: Machine,
    socket: Socket,
}

pub struct Message {
    pub topic: String,
    pub payload: Bytes,
    /// There is none at QoS 0.
    ticket: Option<Ticket>,
}

impl Consumer {
    pub async fn connect(address: &str, limit: ReceiveMaximum, filters: &[&str]) -> Result<Self> {
        let (mut client, mut socket) = handshake::connect(address, Some(limit)).await?;
        for filter in filters {
            handshake::subscribe(&mut client, &mut socket, filter)?;
        }
        Ok(Self { client, socket })
    }

    /// The next message. This also sends what is due, so keep calling it while work goes on. The
    /// future can be dropped at any time.
    pub async fn next(&mut self) -> Result<Message> {
        loop {
            self.send_due()?;
            let bytes = self.socket.receive().await?;
            let packet = decode(&bytes)?;
            match (self.client.on_frame(&packet, drop).strict()?, packet) {
                (Event::Completed(ticket), Packet::Publish(publish)) => {
                    return Ok(Message {
                        topic: publish.topic_name.to_owned(),
                        payload: bytes.slice_ref(publish.payload),
                        ticket,
                    });
                }
                (Event::Closed(code), _) => bail!("the broker disconnected with {code}"),
                (_, Packet::Other(other)) => {
                    if let Some(code) = other.refusal(Version::V5) {
                        eprintln!("a subscription was refused with {code}");
                    }
                }
                _ => {}
            }
        }
    }

    /// Accepts a message. They may finish in any order.
    pub fn finish(&mut self, message: Message) -> Result<()> {
        if let Some(ticket) = message.ticket {
            self.client.settle(ticket, ReasonCode::SUCCESS)?;
        }
        self.send_due()
    }

    pub async fn close(self) -> Result<()> {
        handshake::disconnect(self.client, self.socket).await
    }

    fn send_due(&mut self) -> Result<()> {
        while let Some(packet) = self.client.frame_due() {
            self.client.sent_frame(&packet, drop)?;
            self.socket.put(&packet)?;
        }
        Ok(())
    }
}
