//! mqtt-protocol-core's `Connection`, as a client. It refuses a message that does not fit, so the
//! adapter keeps messages until the connection reports a vacancy.

use std::collections::VecDeque;

use flow_conformance::scenario::mqtt5::{AckKind, Packet, Publish, Receiver, Sender};
use flow_conformance::scenario::{Kit, Stop};
use mqtt_protocol_core::mqtt::common::Cursor;
use mqtt_protocol_core::mqtt::connection::Event;
use mqtt_protocol_core::mqtt::packet::{
    Packet as Theirs, Qos, ReceiveMaximum, SessionExpiryInterval, SubEntry, SubOpts, v5_0,
};
use mqtt_protocol_core::mqtt::prelude::GenericPacketTrait;
use mqtt_protocol_core::mqtt::{Connection, Version, role};

struct Client {
    connection: Connection<role::Client>,
    waiting: VecDeque<u8>,
    written: Vec<Packet>,
}

impl Client {
    fn new() -> Self {
        let connection = Connection::new(Version::V5_0);
        Self {
            connection,
            waiting: VecDeque::new(),
            written: Vec::new(),
        }
    }

    /// Acts on the events, closing on any error, and says whether one is a message for the application.
    fn handle(&mut self, events: Vec<Event>) -> Result<bool, Stop> {
        let (mut delivered, mut closes, mut code) = (false, false, None);
        for event in events {
            match event {
                Event::RequestSendPacket { packet, .. } => {
                    let bytes = packet.to_continuous_buffer();
                    if let [0xe0, _, reason, ..] = bytes[..] {
                        code = Some(reason);
                    }
                    self.written.extend(kit::read(&bytes));
                }
                Event::NotifyPacketReceived(Theirs::V5_0Publish(_)) => delivered = true,
                Event::RequestClose | Event::NotifyError(_) => closes = true,
                _ => {}
            }
        }
        if closes {
            Err(Stop::closed(code))
        } else {
            Ok(delivered)
        }
    }

    fn send(&mut self, packet: impl Into<Theirs>) -> Result<(), Stop> {
        let events = self.connection.send(packet.into());
        self.handle(events).map(drop)
    }

    fn receive(&mut self, bytes: &[u8]) -> Result<bool, Stop> {
        let events = self.connection.recv(&mut Cursor::new(bytes));
        self.handle(events)
    }

    fn open(&mut self, own: u16, limit: Option<u16>, session_present: bool) -> Result<(), Stop> {
        self.connection.notify_closed();
        let properties = vec![
            SessionExpiryInterval::new(3600).unwrap().into(),
            ReceiveMaximum::new(own).unwrap().into(),
        ];
        let connect = v5_0::Connect::builder().client_id("kit").unwrap();
        self.send(
            connect
                .clean_start(false)
                .props(properties)
                .build()
                .unwrap(),
        )?;
        self.receive(&kit::connack(limit, session_present))
            .map(drop)
    }

    fn publish(&mut self, qos: u8) -> v5_0::Publish {
        let builder = v5_0::Publish::builder().topic_name("t").unwrap();
        let mut builder = builder.qos(Qos::try_from(qos).unwrap());
        if qos > 0 {
            builder = builder.packet_id(self.connection.acquire_packet_id().unwrap());
        }
        builder.build().unwrap()
    }
}

impl Sender for Client {
    fn connect(&mut self, limit: Option<u16>) -> Result<(), Stop> {
        self.open(u16::MAX, limit, false)
    }

    fn reconnect(&mut self, limit: Option<u16>, session_present: bool) -> Result<(), Stop> {
        self.open(u16::MAX, limit, session_present)
    }

    fn queue(&mut self, qos: u8) -> Result<(), Stop> {
        self.waiting.push_back(qos);
        Ok(())
    }

    fn subscribe(&mut self) -> Result<(), Stop> {
        let id = self.connection.acquire_packet_id().unwrap();
        let entries = vec![SubEntry::new("t", SubOpts::new()).unwrap()];
        self.send(
            v5_0::Subscribe::builder()
                .packet_id(id)
                .entries(entries)
                .build()
                .unwrap(),
        )
    }

    fn on_ack(&mut self, kind: AckKind, packet_id: u16, reason_code: u8) -> Result<(), Stop> {
        self.connection.set_auto_pub_response(true);
        self.receive(&kit::ack(kind, packet_id, reason_code))
            .map(drop)
    }

    fn on_suback(&mut self, packet_id: u16) -> Result<(), Stop> {
        self.receive(&kit::suback(packet_id)).map(drop)
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        while self.connection.get_receive_maximum_vacancy_for_send() != Some(0)
            && let Some(qos) = self.waiting.pop_front()
        {
            let publish = self.publish(qos);
            self.send(publish)?;
        }
        Ok(std::mem::take(&mut self.written))
    }
}

impl Receiver for Client {
    fn connect(&mut self, own: u16) -> Result<(), Stop> {
        self.open(own, None, false)
    }

    fn reconnect(&mut self, own: u16, session_present: bool) -> Result<(), Stop> {
        self.open(own, None, session_present)
    }

    fn on_publish(&mut self, publish: Publish) -> Result<bool, Stop> {
        self.receive(&kit::publish(publish.qos, publish.packet_id, publish.dup))
    }

    fn acknowledge(&mut self, publish: Publish, reason_code: u8) -> Result<(), Stop> {
        let body = &kit::answer(publish, reason_code)[2..];
        match publish.qos {
            1 => self.send(v5_0::Puback::parse(body).unwrap().0),
            _ => self.send(v5_0::Pubrec::parse(body).unwrap().0),
        }
    }

    fn on_pubrel(&mut self, packet_id: u16) -> Result<(), Stop> {
        self.receive(&kit::ack(AckKind::Pubrel, packet_id, 0))?;
        self.send(
            v5_0::Pubcomp::builder()
                .packet_id(packet_id)
                .build()
                .unwrap(),
        )
    }

    fn written(&mut self) -> Result<Vec<Packet>, Stop> {
        Ok(std::mem::take(&mut self.written))
    }
}

#[test]
fn it_behaves_as_recorded() {
    let sender = Kit::new().mqtt5_sender(Client::new);
    let receiver = Kit::new().mqtt5_receiver(Client::new);
    kit::assert_recorded(&sender, &receiver, include_str!("protocol_core.txt"));
}
