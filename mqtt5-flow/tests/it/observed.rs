//! Sequences on which real brokers and clients broke the window. Each comment says what they did.
//! Receive Maximum 0 and its repetition, which RabbitMQ 4.2.5 accepts, are in `refused`.

use crate::*;

/// Mosquitto 2.0.11 sends five more for each acknowledgement, a refusing one included.
#[test]
fn each_acknowledgement_lets_one_more_go() {
    let mut sender = sender(5);
    assert_eq!(fill(&mut sender, QOS_1), 5);
    for ack in [
        puback(5),
        puback(1),
        puback(2).with_reason(code(0x80)),
        puback(3),
    ] {
        sender.on_ack(&ack).unwrap();
        assert_eq!(fill(&mut sender, QOS_1), 1);
    }
}

/// Mosquitto 2.0.11 sends five more after one PUBCOMP.
#[test]
fn a_whole_qos_2_exchange_lets_one_more_go() {
    let mut sender = sender(5);
    fill(&mut sender, QOS_2);
    sender.on_ack(&pubrec(1)).unwrap();
    release(&mut sender);
    assert_eq!(fill(&mut sender, QOS_2), 0);
    sender.on_ack(&pubcomp(1)).unwrap();
    assert_eq!(fill(&mut sender, QOS_2), 1);
}

/// Mosquitto 2.0.11 sends 25 more, and 2.0.20 none ever again.
#[test]
fn five_refusing_pubrecs_let_five_more_go() {
    let mut sender = sender(5);
    fill(&mut sender, QOS_2);
    for number in 1..=5 {
        sender.on_ack(&refusal(number)).unwrap();
    }
    assert_eq!((fill(&mut sender, QOS_2), sender.pubrel_due()), (5, None));
}

/// Both Mosquittos send three more.
#[test]
fn unsolicited_acknowledgements_let_nothing_go() {
    for (qos, ack) in [(QOS_1, puback as fn(_) -> _), (QOS_2, pubcomp)] {
        let mut sender = sender(5);
        for expected in [5, 0] {
            assert!((901..=903).all(|number| sender.on_ack(&ack(number)).is_err()));
            assert_eq!(fill(&mut sender, qos), expected);
        }
    }
}

/// Both Mosquittos send one more for the repeat.
#[test]
fn a_repeated_puback_lets_nothing_go() {
    let mut sender = sender(5);
    fill(&mut sender, QOS_1);
    for expected in [1, 0] {
        assert_eq!(sender.on_ack(&puback(1)).is_ok(), expected == 1);
        assert_eq!(fill(&mut sender, QOS_1), expected);
    }
}

/// Both Mosquittos resend all ten at once, after a drop or a takeover.
#[test]
fn resuming_from_10_to_3_resends_three() {
    let mut sender = sender(10);
    fill(&mut sender, QOS_1);
    resume(&mut sender, 3);
    assert_eq!(resend(&mut sender), [1, 2, 3].map(qos1));
    sender.on_ack(&puback(1)).unwrap();
    assert_eq!(
        (resend(&mut sender), fill(&mut sender, QOS_1)),
        (vec![qos1(4)], 0)
    );
}

/// Both Mosquittos resend all ten, whether five or two of them are at their PUBREL.
#[test]
fn resuming_from_10_to_3_counts_the_pubrels() {
    for (pubrels, at_once, after_pubcomp) in [(5, 0, 0), (2, 1, 1)] {
        let mut sender = sender(10);
        fill(&mut sender, QOS_2);
        for number in 1..=pubrels {
            sender.on_ack(&pubrec(number)).unwrap();
        }
        resume(&mut sender, 3);
        assert_eq!(
            (release(&mut sender).len(), resend(&mut sender).len()),
            (pubrels.into(), at_once)
        );
        sender.on_ack(&pubcomp(1)).unwrap();
        assert_eq!(resend(&mut sender).len(), after_pubcomp);
    }
}

/// RabbitMQ 4.2.5 sends retained messages outside the window: all eight, and then two live ones.
#[test]
fn messages_for_separate_subscriptions_share_the_window() {
    let mut sender = sender(2);
    let sent = (1..=8)
        .filter(|&number| sender.sent_publish(qos1(number)).is_ok())
        .count();
    assert_eq!((sent, fill(&mut sender, QOS_1)), (2, 0));
}

/// Mosquitto prefers the client's 65,535 to its own `max_inflight_messages` of 3, and RabbitMQ
/// holds QoS 0 back behind a full window. Both are legal, and surprise their users.
#[test]
fn a_cap_holds_against_a_larger_limit_and_lets_qos_0_through() {
    let mut sender = sender(65_535);
    sender.set_cap(max(3));
    assert_eq!(
        (fill(&mut sender, QOS_1), fill(&mut sender, QOS_0)),
        (3, 100)
    );
}

/// MQTT.js 5.17.0 sends 12 under a limit of 3. No broker answered an overrun with 0x93, and
/// paho 2.2.0 took 25 under 5.
#[test]
fn a_burst_stops_at_the_limit_and_is_reported_beyond_it() {
    assert_eq!(fill(&mut sender(3), QOS_2), 3);
    let mut receiver = receiver(20);
    for number in 1..=30 {
        let verdict = receiver
            .on_publish(qos2(number))
            .err()
            .map(|overrun| overrun.code());
        assert_eq!(verdict, (number > 20).then_some(code(0x93)));
    }
}
