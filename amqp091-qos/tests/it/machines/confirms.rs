//! The publisher's ledger.

use amqp091_qos::{Ack, Allowance, Blocked, Confirms, Fate, Fixed, Nack, ViolationKind};

use crate::tag;

#[test]
fn the_window_or_the_storage_stops_a_publish_and_nothing_changes() {
    for (window, room, why) in [
        (Allowance::Limited(0), 0, Blocked::Unconfirmed { limit: 0 }),
        (Allowance::Limited(2), 2, Blocked::Unconfirmed { limit: 2 }),
        (Allowance::Unlimited, 4, Blocked::StorageFull),
    ] {
        let mut confirms = Confirms::<Fixed<4>>::new(window);
        (1..=room).for_each(|n| assert_eq!(confirms.sent_publish(), Ok(tag(n))));
        let before = confirms.clone();
        assert_eq!(confirms.can_send(), Err(why));
        assert_eq!(confirms.sent_publish(), Err(why));
        assert_eq!(confirms, before);
    }
}

#[test]
fn each_publish_ends_once() {
    let mut confirms = Confirms::<Fixed<4>>::new(Allowance::Unlimited);
    while confirms.sent_publish().is_ok() {}
    let mut fates = Vec::new();
    let mut ended = |tag, fate| fates.push((tag, fate));
    let nack = Nack {
        delivery_tag: Some(tag(2)),
        multiple: false,
        requeue: false,
    };
    confirms.on_nack(nack, &mut ended).unwrap();
    let again = confirms.on_nack(nack, &mut ended).unwrap_err();
    assert_eq!(again.kind(), ViolationKind::UnknownConfirm(2));
    confirms.on_ack(Ack::up_to(tag(3)), &mut ended).unwrap();
    confirms.on_close(&mut ended);
    assert_eq!(confirms.can_send(), Err(Blocked::Closed));
    assert_eq!(confirms.sent_publish(), Err(Blocked::Closed));
    let expected = [
        (2, Fate::Nacked),
        (1, Fate::Acked),
        (3, Fate::Acked),
        (4, Fate::Lost),
    ];
    assert_eq!(fates, expected.map(|(n, fate)| (tag(n), fate)));
}
