//! One message through a machine whose window is full: the oldest ends, and a new one takes its place.

use std::collections::VecDeque;
use std::hint::black_box;

use criterion::Criterion;

use crate::{OURS, amqp10_connection, amqp091_connection};

pub const WINDOWS: [u16; 2] = [10, 65_535];
/// How many links, sessions, channels or consumers share a connection.
pub const CROWDS: [u16; 2] = [10, 10_000];

pub fn measure(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cycle MQTT send and PUBACK");
    let (mut ours, mut rumqttc, mut core) = (mqtt5_sender(10), rumqttc(10), protocol_core(10));
    group.bench_function(OURS, |bencher| bencher.iter(&mut ours));
    group.bench_function("rumqttc", |bencher| bencher.iter(&mut rumqttc));
    group.bench_function("mqtt-protocol-core", |bencher| bencher.iter(&mut core));
    group.finish();

    scale(criterion, "amqp10 sender", amqp10_sender);
    scale(criterion, "amqp10 receiver", amqp10_receiver);
    scale(criterion, "mqtt5 sender", mqtt5_sender);
    scale(criterion, "mqtt5 receiver", mqtt5_receiver);
    scale(criterion, "amqp091 sender", amqp091_sender);
    scale(criterion, "amqp091 receiver", amqp091_receiver);

    crowd(criterion, "amqp10 links", amqp10_connection::links);
    crowd(criterion, "amqp10 sessions", amqp10_connection::sessions);
    crowd(criterion, "amqp091 channels", amqp091_connection::channels);
    crowd(
        criterion,
        "amqp091 consumers",
        amqp091_connection::consumers,
    );
}

fn scale<C: FnMut()>(criterion: &mut Criterion, machine: &str, new: fn(u16) -> C) {
    at_sizes(criterion, format!("window {machine}"), WINDOWS, new);
}

fn crowd<C: FnMut()>(criterion: &mut Criterion, members: &str, new: fn(u16) -> C) {
    at_sizes(criterion, format!("crowd {members}"), CROWDS, new);
}

fn at_sizes<C: FnMut()>(
    criterion: &mut Criterion,
    name: String,
    sizes: [u16; 2],
    new: fn(u16) -> C,
) {
    let mut group = criterion.benchmark_group(name);
    for size in sizes {
        let mut cycle = new(size);
        group.bench_function(size.to_string(), |bencher| bencher.iter(&mut cycle));
    }
}

/// Fills the window with `start`, and gives the cycle.
fn cycle<M, Id>(
    mut machine: M,
    window: u16,
    mut start: impl FnMut(&mut M) -> Id,
    mut end: impl FnMut(&mut M, Id),
) -> impl FnMut() {
    let mut open: VecDeque<_> = (0..window).map(|_| start(&mut machine)).collect();
    move || {
        end(black_box(&mut machine), open.pop_front().unwrap());
        open.push_back(start(black_box(&mut machine)));
    }
}

fn mqtt5_sender(window: u16) -> impl FnMut() {
    use mqtt5_flow::{Ack, AckKind, Growable, QoS, ReceiveMaximum, Sender};

    cycle(
        Sender::<Growable>::new(ReceiveMaximum::from_wire(window).ok()),
        window,
        |sender| {
            let delivery = sender.next_delivery(QoS::AtLeastOnce).unwrap();
            sender.sent_publish(delivery).unwrap();
            delivery.packet_id().unwrap()
        },
        |sender, id| _ = sender.on_ack(&Ack::new(AckKind::Puback, id)).unwrap(),
    )
}

fn mqtt5_receiver(window: u16) -> impl FnMut() {
    use mqtt5_flow::{Arrival, Delivery, Growable, PacketId, ReasonCode, ReceiveMaximum, Receiver};

    let mut id = PacketId::MIN;
    cycle(
        Receiver::<Growable>::new(ReceiveMaximum::from_wire(window).ok()).unwrap(),
        window,
        move |receiver| {
            id = id.next();
            match receiver.on_publish(Delivery::AtLeastOnce(id)) {
                Ok(Arrival::New(ticket)) => ticket,
                other => panic!("{other:?}"),
            }
        },
        |receiver, ticket| {
            receiver.acknowledge(ticket, ReasonCode::SUCCESS).unwrap();
            receiver.sent_ack(&receiver.ack_due().unwrap()).unwrap();
        },
    )
}

fn amqp10_sender(window: u16) -> impl FnMut() {
    use amqp10_flow::{
        Attach, Begin, Disposition, Endpoint, Flow, Growable, Handle, LinkCredit, Outcome, Role,
        Sender, Serial, Session, SessionWindow, Transfer,
    };

    let grant = move |first: Serial| Flow {
        next_incoming_id: Some(first),
        incoming_window: window.into(),
        handle: Some(Handle(0)),
        delivery_count: Some(first),
        link_credit: Some(LinkCredit::from_wire(window.into())),
        ..Flow::default()
    };
    let zero = Serial::new(0);
    let mut sender =
        Endpoint::<_, Growable>::new(Session::new(zero, SessionWindow::MAX), Sender::new());
    sender.sent_begin(&sender.begin_due().unwrap()).unwrap();
    sender.on_begin(&Begin::default()).unwrap();
    sender
        .sent_attach(&Attach::sender("", Handle(0), zero))
        .unwrap();
    sender.on_attach(&Attach::receiver("", Handle(0))).unwrap();
    sender.on_flow(&grant(zero)).unwrap();
    cycle(
        sender,
        window,
        |sender| {
            let id = sender.session().next_delivery_id();
            _ = sender
                .sent_transfer(&Transfer::new(Handle(0), id, b"t"))
                .unwrap();
            id
        },
        move |sender, id| {
            let accept = Disposition::settle(Role::Receiver, id, Outcome::Accepted);
            sender.on_disposition(&accept, drop).unwrap();
            sender.on_flow(&grant(id.plus(1))).unwrap();
        },
    )
}

fn amqp10_receiver(window: u16) -> impl FnMut() {
    use amqp10_flow::{
        Attach, Begin, Disposition, Endpoint, Growable, Handle, LinkCredit, Outcome, Policy,
        Receiver, Role, Serial, Session, SessionWindow, Transfer,
    };

    let mut id = Serial::new(0);
    let link = Receiver::new(Policy::OnSettlement, LinkCredit::from_wire(window.into()));
    let mut receiver = Endpoint::<_, Growable>::new(Session::new(id, SessionWindow::MAX), link);
    receiver.sent_begin(&receiver.begin_due().unwrap()).unwrap();
    receiver.on_begin(&Begin::default()).unwrap();
    receiver
        .sent_attach(&Attach::receiver("", Handle(0)))
        .unwrap();
    receiver
        .on_attach(&Attach::sender("", Handle(0), id))
        .unwrap();
    cycle(
        receiver,
        window,
        move |receiver| {
            if let Some(flow) = receiver.flow_due() {
                receiver.sent_flow(&flow).unwrap();
            }
            id = id.plus(1);
            _ = receiver
                .on_transfer(&Transfer::new(Handle(0), id, b"t"))
                .unwrap();
            id
        },
        |receiver, id| {
            let accept = Disposition::settle(Role::Receiver, id, Outcome::Accepted);
            receiver.sent_disposition(&accept, drop).unwrap();
        },
    )
}

fn amqp091_sender(window: u16) -> impl FnMut() {
    use amqp091_qos::{
        Ack, AckMode, BodySize, ConsumerId, Dialect, Growable, Prefetch, Qos, QueueKind, Sender,
    };

    let mut sender = Sender::<Growable>::new(Dialect::RABBITMQ);
    _ = sender
        .on_qos(Qos::new(Prefetch::from_wire(window)))
        .unwrap();
    _ = sender
        .on_consume(ConsumerId::FIRST, AckMode::Manual, QueueKind::Classic)
        .unwrap();
    cycle(
        sender,
        window,
        |sender| {
            let tag = sender.next_tag();
            sender
                .sent_deliver(ConsumerId::FIRST, tag, BodySize(64))
                .unwrap();
            tag
        },
        |sender, tag| sender.on_ack(Ack::single(tag), |_, _| {}).unwrap(),
    )
}

fn amqp091_receiver(window: u16) -> impl FnMut() {
    use amqp091_qos::{
        Ack, AckMode, ConsumerId, DeliveryTag, Dialect, Growable, Prefetch, Qos, QueueKind,
        Receiver,
    };

    let mut receiver = Receiver::<Growable>::new(Dialect::RABBITMQ);
    _ = receiver
        .sent_qos(Qos::new(Prefetch::from_wire(window)))
        .unwrap();
    receiver.on_qos_ok();
    _ = receiver
        .sent_consume(ConsumerId::FIRST, AckMode::Manual, QueueKind::Classic)
        .unwrap();
    let mut tags = (1..).filter_map(DeliveryTag::from_wire);
    cycle(
        receiver,
        window,
        move |receiver| {
            let tag = tags.next().unwrap();
            receiver.on_deliver(ConsumerId::FIRST, tag).unwrap();
            tag
        },
        |receiver, tag| receiver.sent_ack(Ack::single(tag), |_, _| {}).unwrap(),
    )
}

fn rumqttc(window: u16) -> impl FnMut() {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::mqttbytes::v5::{Packet, PubAck, Publish};
    use rumqttc::v5::{MqttState, Request};

    let mut publish = Publish {
        qos: QoS::AtLeastOnce,
        ..Publish::default()
    };
    publish.topic = bytes::Bytes::from_static(b"t");
    cycle(
        MqttState::new(window, false),
        window,
        move |state| match state.handle_outgoing_packet(Request::Publish(publish.clone())) {
            Ok(Some(Packet::Publish(sent))) => sent.pkid,
            other => panic!("{other:?}"),
        },
        |state, id| {
            state
                .handle_incoming_packet(Packet::PubAck(PubAck::new(id, None)))
                .unwrap();
            state.events.clear();
        },
    )
}

fn protocol_core(window: u16) -> impl FnMut() {
    use mqtt_protocol_core::mqtt::common::Cursor;
    use mqtt_protocol_core::mqtt::connection::Event;
    use mqtt_protocol_core::mqtt::packet::{Qos, v5_0};
    use mqtt_protocol_core::mqtt::{Connection, Version, role};

    let receive = |connection: &mut Connection<role::Client>, bytes: &[u8]| {
        let events = connection.recv(&mut Cursor::new(bytes));
        assert!(matches!(
            events.last(),
            Some(Event::NotifyPacketReceived(_))
        ));
    };
    let mut connection = Connection::new(Version::V5_0);
    connection.send(v5_0::Connect::builder().build().unwrap().into());
    let [high, low] = window.to_be_bytes();
    receive(&mut connection, &[0x20, 6, 0, 0, 3, 0x21, high, low]);
    cycle(
        connection,
        window,
        |connection| {
            let id = connection.acquire_packet_id().unwrap();
            let publish = v5_0::Publish::builder()
                .topic_name("t")
                .unwrap()
                .qos(Qos::AtLeastOnce);
            connection.send(publish.packet_id(id).build().unwrap().into());
            id.to_be_bytes()
        },
        move |connection, [high, low]| receive(connection, &[0x40, 2, high, low]),
    )
}
