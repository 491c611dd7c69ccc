//! rumqttc's v5 `MqttState`. Its event loop decides when the state gets a request, and that needs a
//! socket, so the adapter makes the same decisions.

use std::collections::VecDeque;

use bytes::BytesMut;
use flow_conformance::scenario::mqtt5::{AckKind, Packet, Publish, Receiver, Sender};
use flow_conformance::scenario::{Kit, Stop};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet as Theirs, Subscribe};
use rumqttc::v5::{Event, MqttState, Request};

struct Client {
    state: MqttState,
    own_limit: u16,
    /// The state's copy of the limit is private.
    limit: u16,
    requests: VecDeque<Request>,
    /// The loop sends these whatever the limit.
    carried: VecDeque<Request>,
    written: Vec<Packet>,
}

fn parse(bytes: &[u8]) -> Result<Theirs, Stop> {
    Ok(Theirs::read(&mut BytesMut::from(bytes), None)?)
}

impl Client {
    fn new(own_limit: u16) -> Self {
        Self {
            state: MqttState::new(own_limit, true),
            own_limit,
            limit: own_limit,
            requests: VecDeque::new(),
            carried: VecDeque::new(),
            written: Vec::new(),
        }
    }

    fn open(&mut self, limit: Option<u16>, session_present: bool) -> Result<(), Stop> {
        self.carried.extend(self.state.clean());
        self.requests
            .retain(|request| !matches!(request, Request::PubAck(_)));
        self.carried.append(&mut self.requests);
        if !session_present {
            self.carried.clear();
        }
        self.limit = limit.map_or(self.limit, |limit| limit.min(self.own_limit));
        self.receive(&kit::connack(limit, session_present))
    }

    fn receive(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        self.state.events.clear();
        let reply = self.state.handle_incoming_packet(parse(bytes)?)?;
        self.write(reply)
    }

    fn write(&mut self, packet: Option<Theirs>) -> Result<(), Stop> {
        if let Some(packet) = packet {
            let mut bytes = BytesMut::new();
            packet.write(&mut bytes, None)?;
            self.written.extend(kit::read(&bytes));
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<Vec<Packet>, Stop> {
        loop {
            let has_room = self.state.inflight() < self.limit && self.state.collision.is_none();
            let new = || has_room.then(|| self.requests.pop_front())?;
            let Some(request) = self.carried.pop_front().or_else(new) else {
                return Ok(std::mem::take(&mut self.written));
            };
            let packet = self.state.handle_outgoing_packet(request)?;
            self.write(packet)?;
        }
    }
}

impl Sender for Client {
    fn set_own_limit(&mut self, limit: u16) -> Result<(), Stop> {
        *self = Self::new(limit);
        Ok(())
    }

    fn connect(&mut self, limit: Option<u16>) -> Result<(), Stop> {
        self.open(limit, false)
    }

    fn reconnect(&mut self, limit: Option<u16>, session_present: bool) -> Result<(), Stop> {
        self.open(limit, session_present)
    }

    fn queue(&mut self, qos: u8) -> Result<(), Stop> {
        let qos = rumqttc::v5::mqttbytes::qos(qos).unwrap();
        let publish = rumqttc::v5::mqttbytes::v5::Publish::new("t", qos, "", None);
        self.requests.push_back(Request::Publish(publish));
        Ok(())
    }

    fn subscribe(&mut self) -> Result<(), Stop> {
        let subscribe = Subscribe::new(Filter::new("t", QoS::AtLeastOnce), None);
        self.requests.push_back(Request::Subscribe(subscribe));
        Ok(())
    }

    fn on_ack(&mut self, kind: AckKind, packet_id: u16, reason_code: u8) -> Result<(), Stop> {
        self.receive(&kit::ack(kind, packet_id, reason_code))
    }

    fn on_suback(&mut self, packet_id: u16) -> Result<(), Stop> {
        self.receive(&kit::suback(packet_id))
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        self.flush()
    }
}

// The state is not told the Receive Maximum that the client announces.
impl Receiver for Client {
    fn connect(&mut self, _: u16) -> Result<(), Stop> {
        self.open(None, false)
    }

    fn reconnect(&mut self, _: u16, session_present: bool) -> Result<(), Stop> {
        self.open(None, session_present)
    }

    fn on_publish(&mut self, publish: Publish) -> Result<bool, Stop> {
        self.receive(&kit::publish(publish.qos, publish.packet_id, publish.dup))?;
        Ok(matches!(
            self.state.events.front(),
            Some(Event::Incoming(Theirs::Publish(_)))
        ))
    }

    fn acknowledge(&mut self, publish: Publish, reason_code: u8) -> Result<(), Stop> {
        self.requests
            .push_back(match parse(&kit::answer(publish, reason_code))? {
                Theirs::PubAck(puback) => Request::PubAck(puback),
                Theirs::PubRec(pubrec) => Request::PubRec(pubrec),
                other => unreachable!("{other:?}"),
            });
        Ok(())
    }

    fn on_pubrel(&mut self, packet_id: u16) -> Result<(), Stop> {
        self.receive(&kit::ack(AckKind::Pubrel, packet_id, 0))
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        self.flush()
    }
}

#[test]
fn it_behaves_as_recorded() {
    let new = || Client::new(u16::MAX);
    let (sender, receiver) = (Kit::new().mqtt5_sender(new), Kit::new().mqtt5_receiver(new));
    // https://github.com/bytebeamio/rumqtt/issues/1060
    assert!(
        sender
            .failures()
            .any(|(s, _)| s.name == "refused-pubrec-returns-quota")
    );
    kit::assert_recorded(&sender, &receiver, include_str!("rumqttc.txt"));
}
