//! The tracking sender within one connection.

use mqtt5_flow::{Blocked, Effect, Fixed, Misuse, Progress, Scope, SendError, ViolationKind};

use crate::*;

/// MQTT-3.3.4-7, MQTT-3.3.4-9, MQTT-4.9.0-2
#[test]
fn qos_1_and_2_share_one_quota() {
    let mut sender = sender(2);
    sender.sent_publish(qos1(1)).unwrap();
    sender.sent_publish(qos2(2)).unwrap();
    let blocked = Blocked::ReceiveMaximum(max(2));
    assert_eq!(sender.next_delivery(QOS_2), Err(blocked));
    assert_eq!(
        sender.sent_publish(qos1(3)),
        Err(SendError::Blocked(blocked))
    );
    assert_eq!(
        (sender.limit(), sender.outstanding(), sender.oldest()),
        (2, 2, Some(id(1)))
    );
}

/// MQTT-4.3.3-4, 4.9
#[test]
fn a_successful_pubrec_frees_nothing_and_pubcomp_does() {
    for success in [0x00, 0x10] {
        let mut sender = sender(1);
        fill(&mut sender, QOS_2);
        assert_eq!(
            sender.on_ack(&pubrec(1).with_reason(code(success))),
            Ok(Progress::Received)
        );
        assert_eq!(release(&mut sender), [pubrel(1)]);
        assert_eq!(sender.allowance(), 0);
        assert_eq!(sender.on_ack(&pubcomp(1)), Ok(Progress::Completed));
        assert_eq!((sender.allowance(), sender.oldest()), (1, None));
    }
}

/// MQTT-4.4.0-2, 4.9
#[test]
fn a_refusal_frees_the_slot_and_nothing_follows_it() {
    let mut sender = sender(2);
    sender.sent_publish(qos1(1)).unwrap();
    sender.sent_publish(qos2(2)).unwrap();
    assert_eq!(
        sender.on_ack(&puback(1).with_reason(code(0x97))),
        Ok(Progress::Refused(code(0x97)))
    );
    assert_eq!(
        sender.on_ack(&refusal(2)),
        Ok(Progress::Refused(code(0x80)))
    );
    assert_eq!((sender.allowance(), sender.pubrel_due()), (2, None));
    resume(&mut sender, 2);
    assert_eq!(sender.resend_plan().count(), 0);
}

/// MQTT-3.3.4-8, MQTT-3.3.4-10, MQTT-4.9.0-3
#[test]
fn a_full_window_and_full_storage_delay_nothing_but_publish() {
    let mut sender = Sender::<Fixed<1>>::new(Some(max(1)));
    fill(&mut sender, QOS_2);
    assert_eq!(sender.next_delivery(QOS_0), Ok(Delivery::AtMostOnce));
    assert_eq!(sender.sent_publish(Delivery::AtMostOnce), Ok(()));
    assert_eq!(sender.sent_request(sender.next_id().unwrap()), Ok(()));
    sender.on_ack(&pubrec(1)).unwrap();
    assert_eq!(release(&mut sender), [pubrel(1)]);
}

/// MQTT-4.6.0-4. The receiver may answer in any order.
#[test]
fn pubrels_keep_the_order_of_their_pubrecs() {
    let mut sender = sender(4);
    fill(&mut sender, QOS_2);
    for number in [3, 1, 4] {
        sender.on_ack(&pubrec(number)).unwrap();
    }
    assert_eq!(release(&mut sender), [3, 1, 4].map(pubrel));
    assert_eq!(sender.oldest(), Some(id(2)));
}

/// MQTT-2.2.1-5, 4.3
#[test]
fn only_the_next_step_of_an_exchange_is_accepted() {
    let mut sender = sender(4);
    for delivery in [qos1(1), qos2(2), qos2(3), qos2(4)] {
        sender.sent_publish(delivery).unwrap();
    }
    sender.on_ack(&pubrec(4)).unwrap();
    release(&mut sender);
    sender.on_ack(&pubrec(3)).unwrap();
    sender.sent_request(id(5)).unwrap();
    sender.sent_request(id(6)).unwrap();

    let next_steps = [puback(1), pubrec(2), refusal(2), pubcomp(4)];
    let all = (1..=7)
        .flat_map(|number| [puback, pubrec, refusal, pubrel, pubcomp].map(|ack| ack(number)));
    for ack in all.filter(|ack| !next_steps.contains(ack)) {
        let before = sender.clone();
        let violation = sender.on_ack(&ack).unwrap_err();
        let (ack, packet_id) = (ack.kind, ack.packet_id);
        let expected = match packet_id.to_wire() {
            ..=4 => (ViolationKind::WrongAck { ack, packet_id }, "4.3"),
            _ => (ViolationKind::UnknownAck { ack, packet_id }, "2.2.1"),
        };
        assert_eq!((violation.kind(), violation.section()), expected);
        assert_eq!(
            (violation.code(), violation.scope(), violation.effect()),
            (code(0x82), Scope::Packet, Effect::Ignored)
        );
        assert_eq!(sender, before);
    }
}

#[test]
fn a_pubrel_that_is_not_due_is_misuse() {
    let mut sender = sender(1);
    fill(&mut sender, QOS_2);
    let ack = AckKind::Pubrel;
    assert_eq!(
        sender.sent_pubrel(id(1)),
        Err(Misuse::WrongAck {
            ack,
            packet_id: id(1)
        })
    );
    let unknown = sender.sent_pubrel(id(2)).unwrap_err();
    assert_eq!(
        unknown.to_string(),
        "PUBREL for packet identifier 2, which is not outstanding"
    );
}

/// MQTT-2.2.1-3, MQTT-2.2.1-4, and MQTT-4.4.0-1, which forbids a resend on a timer.
#[test]
fn publish_subscribe_and_unsubscribe_share_the_identifiers() {
    let mut sender = sender(9);
    sender.sent_request(id(2)).unwrap();
    sender.sent_request(id(3)).unwrap();
    sender.sent_publish(qos1(4)).unwrap();
    assert_eq!((sender.allowance(), sender.oldest()), (8, Some(id(4))));
    for number in 2..=4 {
        let in_use = Err(SendError::Misuse(Misuse::PacketIdInUse(id(number))));
        assert_eq!(sender.sent_publish(qos1(number)), in_use);
        assert_eq!(sender.sent_request(id(number)), in_use);
        assert_ne!(sender.next_id(), Some(id(number)));
    }
    for number in [3, 2] {
        assert_eq!(sender.on_request_ack(id(number)), Ok(()));
    }
    for number in 2..=4 {
        let violation = sender.on_request_ack(id(number)).unwrap_err();
        assert_eq!(
            (violation.kind(), violation.scope()),
            (ViolationKind::UnknownRequest(id(number)), Scope::Packet)
        );
    }
    assert_eq!(sender.sent_publish(qos1(2)), Ok(()));
}

#[test]
fn identifiers_wrap_past_zero_and_around_one_that_stays_in_use() {
    // A session whose next identifier is 65,534.
    let mut sender = Sender::<Fixed<4>>::import_session(b"MQ5S\x01\0\0\xFF\xFE\0\0").unwrap();
    resume(&mut sender, 4);
    sender.sent_publish(qos1(2)).unwrap();
    let mut cycle = || {
        let packet_id = sender.next_id().unwrap();
        sender
            .sent_publish(Delivery::AtLeastOnce(packet_id))
            .unwrap();
        sender
            .on_ack(&Ack::new(AckKind::Puback, packet_id))
            .unwrap();
        packet_id.to_wire()
    };
    assert_eq!([cycle(), cycle()], [65_535, 1]);
    assert_ne!(cycle(), 2);
    assert_eq!([cycle(), cycle()], [3, 4]);
}

#[test]
fn storage_smaller_than_the_limit_binds_first() {
    let mut sender = Sender::<Fixed<3>>::new(None);
    assert_eq!(fill(&mut sender, QOS_1), 3);
    assert_eq!(
        (sender.can_send(QOS_1), sender.allowance()),
        (Err(Blocked::StorageFull), 65_532)
    );
    assert_eq!(
        sender.sent_publish(qos1(9)),
        Err(Blocked::StorageFull.into())
    );
    assert_eq!(sender.sent_request(id(9)), Ok(()));
    assert_eq!(
        sender.sent_request(id(10)),
        Err(Blocked::StorageFull.into())
    );
}

#[test]
fn every_identifier_can_be_in_use_at_once() {
    let mut sender = Sender::<Growable>::new(None);
    for number in 1..=65_535 {
        sender.sent_publish(qos1(number)).unwrap();
    }
    assert_eq!((sender.allowance(), sender.next_id()), (0, None));

    sender.on_ack(&puback(40_000)).unwrap();
    assert_eq!(sender.next_delivery(QOS_1), Ok(qos1(40_000)));
    sender.sent_request(id(40_000)).unwrap();
    assert_eq!(
        (sender.can_send(QOS_1), sender.next_id()),
        (Err(Blocked::StorageFull), None)
    );
}
