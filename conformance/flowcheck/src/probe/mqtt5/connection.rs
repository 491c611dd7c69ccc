//! An MQTT 5 client that acknowledges only when told to.

use std::collections::VecDeque;
use std::iter::zip;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use mqtt5_flow::wire::{Other, Packet, PacketType};
use mqtt5_flow::{
    Client, Connack, Connect, Disconnect, Event, Growable, PacketId, Properties, Property, Publish,
    QoS, ReasonCode, ReceiveMaximum, Ticket,
};

use crate::net::Closed;
use crate::net::mqtt5::{decode, encode};
use crate::probe::recording::{Peer, Recording, closed};
use crate::probe::run_state::{EXPIRY_SECONDS, RunState};

const KEEP_ALIVE_SECONDS: u16 = 120;

/// What becomes of a client's session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// It replaces any earlier one, and ends with the connection.
    Connection,
    /// It outlasts the connection.
    Lasting,
    /// It is the lasting one that an earlier connection left.
    Resumed,
}

/// What CONNACK offered.
#[derive(Clone, Copy)]
pub struct Offer {
    pub session_present: bool,
    pub maximum_qos: QoS,
    pub retains: bool,
}

pub struct Connection {
    run: Rc<RunState>,
    transport: Recording,
    client: Client<Growable>,
    /// The messages that have had no answer, oldest first.
    held: VecDeque<Ticket>,
    offer: Option<Offer>,
    /// The body of the packet that answers the last request.
    reply: Option<Vec<u8>>,
    /// How many PINGREQs `ping` has sent, and how many PINGRESPs have come, heartbeats' included.
    pings: u32,
    pongs: u32,
    pub delivered: u32,
}

impl Connection {
    /// Connects with this wire value as its Receive Maximum, which may be the illegal 0.
    pub fn open(
        run: &Rc<RunState>,
        client_id: &str,
        limit: Option<u16>,
        lifetime: Lifetime,
    ) -> Result<(Self, Offer)> {
        let expiry = [Property::SessionExpiryInterval(EXPIRY_SECONDS)];
        let connect = Connect {
            clean_start: lifetime != Lifetime::Resumed,
            keep_alive: KEEP_ALIVE_SECONDS,
            receive_maximum: limit.and_then(|limit| ReceiveMaximum::from_wire(limit).ok()),
            properties: match lifetime {
                Lifetime::Connection => Properties::NONE,
                Lifetime::Lasting | Lifetime::Resumed => Properties::new(&expiry),
            },
            client_id,
            will: None,
            user_name: run.target.user.as_deref(),
            password: run.target.password.as_deref().map(str::as_bytes),
        };
        let bytes = match limit {
            Some(0) => with_zero_receive_maximum(connect)?,
            _ => encode(Packet::Connect(connect))?,
        };
        let mut connection = Self {
            run: Rc::clone(run),
            transport: Recording::connect(run)?,
            client: Client::new(),
            held: VecDeque::new(),
            offer: None,
            reply: None,
            pings: 0,
            pongs: 0,
            delivered: 0,
        };
        connection
            .client
            .sent_frame(&Packet::Connect(connect), |_| {})?;
        connection.transport.send(&bytes)?;
        let offer = connection.wait_for("CONNACK", |this| this.offer)?;
        Ok((connection, offer))
    }

    /// Subscribes to each topic, and gives the lowest QoS granted.
    pub fn subscribe(&mut self, topics: &[String], qos: QoS) -> Result<QoS> {
        let id = self
            .client
            .sender
            .next_id()
            .context("no packet identifier is free")?;
        let suback = self.request(PacketType::Subscribe, &subscribe_body(id, topics, qos)?)?;
        // It ends with one reason code for each topic (3.9.3).
        let mut codes = suback.iter().rev().take(topics.len());
        codes.try_fold(qos, |lowest, &code| {
            let granted = QoS::from_wire(code.min(lowest.to_wire())).filter(|_| code <= 2);
            let code = ReasonCode::from_wire(code);
            granted.with_context(|| format!("the broker refused to subscribe: {code}"))
        })
    }

    /// Publishes to each topic within the broker's own window, and waits until it has taken all.
    pub fn publish(&mut self, topics: &[String], qos: QoS, retain: bool, body: &str) -> Result<()> {
        let expiry = [Property::MessageExpiryInterval(EXPIRY_SECONDS)];
        let what = "acknowledgement";
        for topic in topics {
            let delivery =
                self.wait_for(what, |this| this.client.sender.next_delivery(qos).ok())?;
            self.send(Packet::Publish(Publish {
                retain,
                properties: Properties::new(&expiry),
                ..Publish::new(delivery, topic, body.as_bytes())
            }))?;
        }
        self.wait_for(what, |this| {
            (this.client.sender.outstanding() == 0).then_some(())
        })
    }

    /// Sends the PUBACK or PUBREC for the oldest message, if there is one.
    pub fn answer(&mut self, code: ReasonCode) -> Result<()> {
        if let Some(ticket) = self.held.pop_front() {
            self.client.settle(ticket, code)?;
        }
        self.flush()
    }

    /// Sends the PUBCOMP for a message that has had its PUBREC.
    pub fn complete(&mut self) -> Result<()> {
        self.wait_for("PUBREL", |this| this.client.frame_due())?;
        self.flush()
    }

    pub fn ping(&mut self) -> Result<()> {
        self.transport.send(&pingreq()?)?;
        self.pings += 1;
        let asked = self.pings + self.transport.beats;
        self.wait_for("answer to PINGREQ", |this| {
            (this.pongs >= asked).then_some(())
        })
    }

    /// Keeps the connection alive while another one is being waited on.
    pub fn beat(&mut self) -> Result<()> {
        self.transport.beat()
    }

    /// Disconnects in order if it can. The socket closes either way.
    pub fn close(mut self) {
        // A broker closes once it has put the session away, but need not (3.14.4).
        let until = Instant::now() + self.run.patience();
        let disconnect = encode(Packet::Disconnect(Disconnect::default()));
        if disconnect.is_ok_and(|packet| self.transport.send_last(&packet).is_ok()) {
            while let Ok(Some(_)) = self.transport.receive(until) {}
        }
    }

    fn request(&mut self, packet_type: PacketType, body: &[u8]) -> Result<Vec<u8>> {
        self.send(Packet::Other(Other { packet_type, body }))?;
        self.wait_for(&format!("answer to {packet_type}"), |this| {
            this.reply.take()
        })
    }

    /// The consumer calls this only when a step says so, which holds back its PUBCOMP.
    fn flush(&mut self) -> Result<()> {
        while let Some(packet) = self.client.frame_due() {
            self.send(packet)?;
        }
        Ok(())
    }

    fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        self.client.sent_frame(&packet, |_| {})?;
        self.transport.send(&encode(packet)?)
    }

    fn on_connack(&mut self, connack: &Connack<'_>) -> Result<()> {
        let limit = connack
            .receive_maximum
            .map(|limit| limit.to_wire().to_string());
        self.run
            .learn("receive maximum", limit.as_deref().unwrap_or("absent"));
        self.run
            .learn("maximum qos", connack.maximum_qos().to_wire());
        // The server's Keep Alive replaces ours, and 0 turns it off (3.2.2.3.14).
        let keep_alive = connack
            .properties
            .iter()
            .find_map(|property| match property {
                Property::ServerKeepAlive(seconds) => Some(seconds),
                _ => None,
            });
        if let seconds @ 1.. = keep_alive.unwrap_or(KEEP_ALIVE_SECONDS) {
            let interval = Duration::from_secs(seconds.into()) / 2;
            self.transport.keep_alive(interval, pingreq()?);
        }
        let mut properties = connack.properties.iter();
        self.offer = Some(Offer {
            session_present: connack.session_present,
            maximum_qos: connack.maximum_qos(),
            retains: properties.all(|property| property != Property::RetainAvailable(false)),
        });
        Ok(())
    }

    fn closed(&self, what: &str, code: ReasonCode, properties: Properties<'_>) -> Closed {
        let reason = properties.iter().find_map(|property| match property {
            Property::ReasonString(text) => Some(format!(": {}", self.run.target.quote(text))),
            _ => None,
        });
        closed(format!("{what} with {code}{}", reason.unwrap_or_default()))
    }
}

impl Peer for Connection {
    fn run(&self) -> &RunState {
        &self.run
    }

    fn poll(&mut self, until: Instant) -> Result<bool> {
        let Some(bytes) = self.transport.receive(until)? else {
            return Ok(false);
        };
        let packet = decode(&bytes).context("the broker sent a malformed packet")?;
        // The monitor reports what is wrong with it.
        let event = self.client.on_frame(&packet, |_| {}).event;
        match (event, packet) {
            (Event::Opened(_), Packet::Connack(connack)) => self.on_connack(&connack)?,
            (Event::Refused(code), Packet::Connack(connack)) => {
                bail!(self.closed("refused the connection", code, connack.properties));
            }
            (Event::Closed(code), Packet::Disconnect(end)) => {
                bail!(self.closed("disconnected", code, end.properties));
            }
            (Event::Window, Packet::Ack(ack)) if ack.reason_code.is_failure() => {
                bail!(self.closed("refused a message", ack.reason_code, ack.properties));
            }
            (Event::Receipt(_), _) => self.flush()?,
            (_, Packet::Publish(publish)) => {
                if let Event::Completed(ticket) = event {
                    self.held.extend(ticket);
                }
                // No window applies at QoS 0 (4.9).
                self.delivered += u32::from(publish.delivery.qos() != QoS::AtMostOnce);
            }
            (_, Packet::Other(other)) if other.packet_type == PacketType::Pingresp => {
                self.pongs += 1;
            }
            (_, Packet::Other(other)) => self.reply = Some(other.body.to_vec()),
            (_, Packet::Ack(_)) => {}
            _ => bail!("the broker sent {} out of turn", packet.packet_type()),
        }
        Ok(true)
    }
}

fn pingreq() -> Result<Vec<u8>> {
    let (packet_type, body) = (PacketType::Pingreq, &[]);
    encode(Packet::Other(Other { packet_type, body }))
}

/// The codec cannot write 0, so this clears the one byte in which the limits 1 and 2 differ.
fn with_zero_receive_maximum(connect: Connect<'_>) -> Result<Vec<u8>> {
    let with = |limit| {
        let receive_maximum = Some(ReceiveMaximum::from_wire(limit)?);
        encode(Packet::Connect(Connect {
            receive_maximum,
            ..connect
        }))
    };
    let pairs = zip(with(1)?, with(2)?);
    Ok(pairs
        .map(|(one, two)| if one == two { one } else { 0 })
        .collect())
}

/// The identifier, no properties, and each filter with its QoS (3.8.2 and 3.8.3).
///
/// No other packet needs a codec but ours, and `rumqttc` or `mqtt-protocol-core` would bring 17
/// crates or more for it.
fn subscribe_body(id: PacketId, topics: &[String], qos: QoS) -> Result<Vec<u8>> {
    let mut body = id.to_wire().to_be_bytes().to_vec();
    body.push(0);
    for topic in topics {
        let length = u16::try_from(topic.len()).context("the topic is too long")?;
        body.extend(length.to_be_bytes());
        body.extend(topic.as_bytes());
        body.push(qos.to_wire());
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_limit_is_patched() {
        let connect = Connect {
            keep_alive: 1,
            client_id: "!",
            ..Connect::default()
        };
        assert_eq!(
            with_zero_receive_maximum(connect).unwrap(),
            b"\x10\x11\0\x04MQTT\x05\0\0\x01\x03\x21\0\0\0\x01!"
        );
    }
}
