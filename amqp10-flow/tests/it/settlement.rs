//! Unsettled deliveries and dispositions (sections 2.6.12 and 2.7.6).

use std::hash::{BuildHasher, RandomState};

use amqp10_flow::{
    DeliveryState, Disposition, Fixed, Growable, Handle, LinkObserver, Outcome, Policy, Role,
    Serial, Storage, Transfer, Unsettled, Untracked, ViolationKind as Kind,
};

use crate::script::*;

#[test]
fn a_reused_id_does_not_release_the_delivery_that_holds_it() {
    let mut consumer = consumer(Policy::OnArrival, 10, 10);
    consumer.on_transfer(&whole(0)).unwrap();
    assert!(matches!(
        applied(consumer.on_transfer(&first(0))),
        Kind::Untracked(_)
    ));
    consumer.on_transfer(&abort()).unwrap();
    assert_eq!(consumer.outstanding(), 1);
    assert_eq!(consumer.link().outstanding(), 1);
}

/// Even ids are on link 0, and odd ones on link 1.
pub fn record<S: Storage>(unsettled: &mut Unsettled<S>, id: u32) -> Result<(), Untracked> {
    let transfer = Transfer {
        handle: Handle(id % 2),
        ..whole(id)
    };
    unsettled.record(
        LinkObserver::mid_stream()
            .on_transfer(&transfer)
            .unwrap()
            .unwrap(),
    )
}

fn holding<S: Storage>(ids: impl IntoIterator<Item = u32>) -> Unsettled<S> {
    let mut unsettled = Unsettled::default();
    for id in ids {
        record(&mut unsettled, id).unwrap();
    }
    unsettled
}

fn settle<S: Storage>(unsettled: &mut Unsettled<S>, disposition: Disposition) -> Vec<u32> {
    let mut released = Vec::new();
    unsettled
        .settle(&disposition, |delivery| released.push(delivery.id().get()))
        .unwrap();
    released
}

/// Section 2.7.6.
#[test]
fn a_range_is_inclusive_and_may_wrap_and_span_links() {
    const TOP: u32 = u32::MAX;
    let mut unsettled = holding::<Growable>([TOP - 2, TOP - 1, TOP, 0, 1, 2, 3]);
    assert_eq!(
        settle(&mut unsettled, accept(TOP - 1, 1)),
        [TOP - 1, TOP, 0, 1]
    );
    assert_eq!(
        settle(
            &mut unsettled,
            Disposition {
                last: None,
                ..accept(2, 3)
            }
        ),
        [2]
    );
    assert_eq!(
        settle(&mut unsettled, accept(TOP, 2)),
        [0; 0],
        "settled already"
    );
    let left: Vec<_> = unsettled.iter().map(|delivery| delivery.handle()).collect();
    assert_eq!(left, [Handle(1); 2]);
}

#[test]
fn the_longest_range_costs_only_what_it_releases() {
    let mut unsettled = holding::<Fixed<3>>([5, 1 << 30, MAX_GRANT + 1]);
    assert_eq!(settle(&mut unsettled, accept(0, MAX_GRANT)), [5, 1 << 30]);
    for (first, last) in [(0, MAX_GRANT + 1), (MAX_GRANT + 1, MAX_GRANT)] {
        let backward = Kind::BackwardRange {
            first: n(first),
            last: n(last),
        };
        assert_eq!(
            ignored(&unsettled, |u| u.settle(&accept(first, last), |_| panic!())),
            backward
        );
        assert_eq!(unsettled.covered_by(&accept(first, last)).count(), 0);
    }
}

/// Sections 2.6.12 and 2.7.6.
#[test]
fn an_outcome_alone_settles_nothing() {
    let mut unsettled = holding::<Fixed<3>>(0..3);
    let outcome = Disposition {
        settled: false,
        ..accept(1, 9)
    };
    assert_eq!(settle(&mut unsettled, outcome), [0; 0]);
    assert_eq!(unsettled.covered_by(&outcome).count(), 2);
    assert_eq!(
        settle(
            &mut unsettled,
            Disposition {
                state: None,
                ..accept(1, 9)
            }
        ),
        [1, 2]
    );
}

/// Section 3.4.
#[test]
fn only_a_terminal_state_is_an_outcome() {
    let with = |state| {
        Disposition {
            state,
            ..accept(0, 0)
        }
        .outcome()
    };
    for outcome in [
        Outcome::Accepted,
        Outcome::Rejected,
        Outcome::Released,
        Outcome::Modified,
    ] {
        assert_eq!(with(Some(outcome.into())), Some(outcome));
    }
    let received = DeliveryState::Received {
        section_number: 0,
        section_offset: 0,
    };
    assert_eq!([with(Some(received)), with(None)], [None; 2]);
}

#[test]
fn full_storage_is_an_error() {
    let mut unsettled = holding::<Fixed<2>>(0..2);
    assert!(unsettled.is_full());
    assert_eq!(
        refused(&unsettled, |u| record(u, 2)),
        Untracked::StorageFull
    );
    settle(&mut unsettled, accept(1, 1));
    assert_eq!(
        (unsettled.is_full(), record(&mut unsettled, 2)),
        (false, Ok(()))
    );
    assert_eq!(
        record(&mut Unsettled::<Fixed<0>>::new(), 0),
        Err(Untracked::StorageFull)
    );
}

/// Section 2.8.8.
#[test]
fn ids_rise_and_do_not_come_round() {
    let newest = 3 << 30;
    let unsettled = holding::<Growable>([10, 1 << 31, newest]);
    for id in [newest, newest - 1, 10, 11] {
        let disorder = Untracked::OutOfOrder {
            delivery_id: n(id),
            newest: n(newest),
        };
        assert_eq!(refused(&unsettled, |u| record(u, id)), disorder);
    }
    assert_eq!(record(&mut unsettled.clone(), 9), Ok(()));
}

#[test]
fn the_value_is_the_deliveries_and_not_their_history() {
    let mut thinned = holding::<Growable>(0..6);
    thinned.remove_if(|delivery| delivery.handle() == Handle(0));
    let (same, other) = (holding([1, 3, 5]), holding([1, 3, 7]));
    let hasher = RandomState::new();
    assert_eq!(
        (&thinned, hasher.hash_one(&thinned)),
        (&same, hasher.hash_one(&same))
    );
    assert_ne!(thinned, other);
    assert_ne!(hasher.hash_one(&thinned), hasher.hash_one(&other));
}

/// Section 2.7.6: a range is of serial numbers, so it may pass from the newest id round to the oldest.
#[test]
fn a_range_settles_both_ends_of_ids_that_have_nearly_lapped() {
    let mut unsettled = holding::<Fixed<4>>([10, 2_000_000_000, 4_000_000_000, 5]);
    let disposition = Disposition {
        last: Some(Serial::new(10)),
        ..Disposition::settle(Role::Receiver, Serial::new(5), Outcome::Accepted)
    };
    let covered: Vec<_> = unsettled
        .covered_by(&disposition)
        .map(|d| d.id().get())
        .collect();
    let mut released = Vec::new();
    unsettled
        .settle(&disposition, |d| released.push(d.id().get()))
        .unwrap();
    assert_eq!((covered, released), (vec![10, 5], vec![10, 5]));
}
