//! The bare counters.

use mqtt5_flow::{Blocked, Effect, ReceiveQuota, Scope, SendQuota, ViolationKind};

use crate::*;

/// MQTT-4.9.0-1, MQTT-4.9.0-2, and 3.1.2.11.3 for the absent value.
#[test]
fn exactly_the_limit_goes_with_one_quota_for_qos_1_and_2() {
    for (announced, limit) in [(Some(max(1)), 1), (Some(max(2)), 2), (None, 65_535)] {
        let mut quota = SendQuota::new(announced);
        let qos = [QOS_1, QOS_2].into_iter().cycle().take(70_000);
        assert_eq!(
            qos.take_while(|&qos| quota.sent_publish(qos).is_ok())
                .count(),
            usize::from(limit)
        );
        assert_eq!(
            quota.can_send(QOS_1),
            Err(Blocked::ReceiveMaximum(max(limit)))
        );
        assert_eq!(
            (quota.limit(), quota.outstanding(), quota.allowance()),
            (limit, limit, 0)
        );
    }
}

/// 4.9
#[test]
fn which_acknowledgements_return_quota() {
    let cases = [
        (puback(1), 1),
        (puback(1).with_reason(code(0x80)), 1),
        (pubrec(1), 0),
        (pubrec(1).with_reason(code(0x10)), 0),
        (refusal(1), 1),
        (pubrel(1), 0),
        (pubrel(1).with_reason(code(0x92)), 0),
        (pubcomp(1), 1),
        (pubcomp(1).with_reason(code(0x92)), 1),
    ];
    for (ack, returned) in cases {
        let (mut send, mut receive) = (
            SendQuota::new(Some(max(1))),
            ReceiveQuota::new(Some(max(1))),
        );
        send.sent_publish(QOS_2).unwrap();
        receive.on_publish(QOS_2).unwrap();
        // The second time finds the quota at its initial value, or changes nothing again.
        for _ in 0..2 {
            send.on_ack(&ack);
            receive.sent_ack(&ack);
            assert_eq!(
                (send.allowance(), receive.allowance()),
                (returned, returned),
                "{ack:?}"
            );
        }
    }
}

/// 4.9, 3.3.4
#[test]
fn qos_0_takes_no_quota_and_passes_at_quota_0() {
    let (mut send, mut receive) = (
        SendQuota::new(Some(max(1))),
        ReceiveQuota::new(Some(max(1))),
    );
    for qos in [QOS_0, QOS_1, QOS_0] {
        assert_eq!(
            (send.sent_publish(qos), receive.on_publish(qos)),
            (Ok(()), Ok(()))
        );
    }
    assert_eq!((send.outstanding(), receive.outstanding()), (1, 1));
}

#[test]
fn the_limit_in_force_is_the_smaller_of_the_peers_and_the_cap() {
    let mut quota = SendQuota::disconnected();
    quota.set_cap(max(2));
    assert_eq!((quota.limit(), quota.peer_limit()), (0, None));
    quota.open(Some(max(3)));
    quota.carry_over(2);
    assert_eq!(
        (quota.limit(), quota.can_send(QOS_1)),
        (2, Err(Blocked::Cap(max(2))))
    );

    quota.set_cap(max(9));
    quota.sent_publish(QOS_1).unwrap();
    assert_eq!(
        (quota.limit(), quota.can_send(QOS_1)),
        (3, Err(Blocked::ReceiveMaximum(max(3))))
    );

    // The cap outlives the connection, and the count does not (4.9).
    quota.disconnect();
    quota.open(None);
    assert_eq!(
        (quota.allowance(), quota.peer_limit()),
        (9, Some(max(65_535)))
    );
}

/// 3.3.4
#[test]
fn one_publish_may_go_before_connack_and_stays_counted() {
    let mut quota = SendQuota::disconnected();
    assert_eq!(quota.sent_publish(QOS_1), Err(Blocked::Connack));
    quota.sent_connect();
    assert_eq!(quota.sent_publish(QOS_1), Ok(()));
    assert_eq!(quota.sent_publish(QOS_1), Err(Blocked::Connack));
    quota.open(Some(max(5)));
    quota.sent_connect();
    assert_eq!(quota.allowance(), 4);
}

/// 3.3.4
#[test]
fn the_limit_is_legal_and_one_more_is_an_overrun_that_counts() {
    let mut quota = ReceiveQuota::new(Some(max(2)));
    assert_eq!(
        (quota.on_publish(QOS_1), quota.on_publish(QOS_2)),
        (Ok(()), Ok(()))
    );
    let overrun = quota.on_publish(QOS_1).unwrap_err();
    assert_eq!(
        overrun.kind(),
        ViolationKind::Overrun {
            limit: max(2),
            outstanding: 3
        }
    );
    assert_eq!(
        (
            overrun.code(),
            overrun.scope(),
            overrun.effect(),
            overrun.arrival()
        ),
        (code(0x93), Scope::Connection, Effect::Applied, None)
    );
    assert_eq!(
        overrun.to_string(),
        "3 deliveries are unacknowledged under Receive Maximum 2 (MQTT 5 section 3.3.4)"
    );
    quota.sent_ack(&puback(1));
    assert_eq!(
        (quota.limit(), quota.outstanding(), quota.allowance()),
        (max(2), 2, 0)
    );
}

#[test]
fn an_absent_limit_can_be_overrun_too() {
    let mut quota = ReceiveQuota::new(None);
    let overrun = (0..70_000)
        .find_map(|_| quota.on_publish(QOS_1).err())
        .unwrap();
    assert_eq!(
        overrun.kind(),
        ViolationKind::Overrun {
            limit: max(65_535),
            outstanding: 65_536
        }
    );
}
