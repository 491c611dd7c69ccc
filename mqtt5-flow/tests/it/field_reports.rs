//! Faults reported in public against other libraries and brokers, each with the right outcome.

use mqtt5_flow::{Blocked, Client, Connect, Fixed, Misuse, Progress, Server};

use crate::*;

/// <https://github.com/bytebeamio/rumqtt/issues/1060>,
/// <https://github.com/eclipse-paho/paho.mqtt.python/pull/956>
#[test]
fn a_refused_qos_2_publish_returns_its_slot_and_gets_no_pubrel() {
    let mut sender = sender(2);
    assert_eq!(fill(&mut sender, QOS_2), 2);
    for number in [1, 2] {
        assert_eq!(
            sender.on_ack(&pubrec(number).with_reason(code(0x87))),
            Ok(Progress::Refused(code(0x87)))
        );
    }
    assert_eq!((sender.allowance(), sender.pubrel_due()), (2, None));
}

/// <https://github.com/espressif/esp-mqtt/issues/317>
#[test]
fn a_resent_subscribe_takes_no_quota() {
    let mut sender = sender(2);
    for _ in 0..3 {
        resume(&mut sender, 2);
        sender.sent_request(id(1)).unwrap();
    }
    sender.on_request_ack(id(1)).unwrap();
    assert_eq!(fill(&mut sender, QOS_1), 2);
}

/// <https://github.com/ukemp/ktor-mqtt/pull/27>
#[test]
fn a_packet_that_never_left_costs_nothing() {
    let mut sender = sender(2);
    for _failed_write in 0..2 {
        assert_eq!(sender.next_delivery(QOS_1), Ok(qos1(1)));
    }
    assert_eq!(fill(&mut sender, QOS_1), 2);
}

/// <https://github.com/eclipse-mosquitto/mosquitto/issues/1822>
#[test]
fn resent_and_new_messages_share_the_new_connections_limit() {
    let mut sender = sender(10);
    fill(&mut sender, QOS_1);
    resume(&mut sender, 10);
    assert_eq!(
        (resend(&mut sender).len(), fill(&mut sender, QOS_1)),
        (10, 0)
    );
}

/// <https://github.com/halfgaar/FlashMQ/issues/173>
#[test]
fn a_spent_quota_is_not_session_state() {
    let mut sender = sender(1);
    fill(&mut sender, QOS_1);
    resume(&mut sender, 4);
    assert_eq!(
        (resend(&mut sender), fill(&mut sender, QOS_1)),
        (vec![qos1(1)], 3)
    );
}

/// <https://github.com/bytebeamio/rumqtt/issues/1056>
#[test]
fn the_limit_bounds_how_many_identifiers_and_not_their_values() {
    let mut sender = Sender::<Fixed<2>>::new(Some(max(2)));
    fill(&mut sender, QOS_1);
    sender.on_ack(&puback(2)).unwrap();
    assert_eq!(sender.next_delivery(QOS_1), Ok(qos1(3)));

    sender.disconnect();
    sender.open(Some(max(2)), Session::New, drop).unwrap();
    assert_eq!(sender.sent_publish(qos1(1)), Ok(()));
    assert_eq!(fill(&mut sender, QOS_1), 1);
}

/// <https://github.com/hivemq/hivemq-mqtt-client/pull/428>
#[test]
fn a_message_from_the_old_connection_is_acknowledged_only_once_redelivered() {
    let mut receiver = receiver(5);
    let old = arrive(&mut receiver, qos1(7));
    receiver.disconnect(drop);
    receiver.open(Some(max(5)), Session::Resumed, drop).unwrap();
    assert_eq!(receiver.acknowledge(old, OK), Err(Misuse::StaleAck(id(7))));

    let new = arrive(&mut receiver, qos1(7));
    assert_eq!(
        (receiver.acknowledge(old, OK), receiver.ack_due()),
        (Err(Misuse::StaleAck(id(7))), None)
    );
    receiver.acknowledge(new, OK).unwrap();
    assert_eq!(flush(&mut receiver), [puback(7)]);
}

/// <https://github.com/eclipse-mosquitto/mosquitto/issues/3002>
#[test]
fn a_local_setting_never_overrides_a_smaller_receive_maximum() {
    let mut sender = sender(10);
    sender.set_cap(max(20));
    assert_eq!(fill(&mut sender, QOS_1), 10);
}

/// <https://github.com/dotnet/MQTTnet/pull/2265>
#[test]
fn a_server_keeps_to_the_clients_limit() {
    let (mut server, bytes) = (Server::<Growable>::new(), connect_with(b"\x21\0\x01"));
    let Packet::Connect(connect) = packet(&bytes) else {
        panic!("not a CONNECT");
    };
    server.on_connect(&connect).unwrap();
    server.sent_connack(&Default::default(), drop).unwrap();
    assert_eq!(fill(&mut server.sender, QOS_1), 1);
    assert_eq!(
        server.sender.can_send(QOS_1),
        Err(Blocked::ReceiveMaximum(max(1)))
    );
}

/// <https://github.com/ntex-rs/ntex-mqtt/pull/100>
#[test]
fn an_absent_receive_maximum_is_65535() {
    let (mut client, bytes) = (Client::<Growable>::new(), connack_with(b""));
    let Packet::Connack(connack) = packet(&bytes) else {
        panic!("not a CONNACK");
    };
    client.sent_connect(&Connect::default()).unwrap();
    client.on_connack(&connack, drop).unwrap();
    assert_eq!(
        (connack.receive_maximum, client.sender.allowance()),
        (None, 65_535)
    );
}

/// <https://github.com/rabbitmq/rabbitmq-server/pull/17057>
#[test]
fn receive_maximum_zero_is_refused() {
    let error = decode(&connect_with(b"\x21\0\0"), MaxSize::ANY).unwrap_err();
    assert_eq!(error.code(), code(0x82));
}
