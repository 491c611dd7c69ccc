//! What an observer reports, from the start and from mid-stream.

use amqp10_flow::{
    Attach, Blocked, Flow, LinkFlow, LinkObserver, Misuse, Role, SessionObserver,
    Side::{Client, Server},
    Transfer, ViolationKind as Kind,
};

use crate::script::*;

fn granted(initial: u32, amount: u32) -> LinkObserver {
    let mut link = LinkObserver::default();
    link.on_attach(&receiver_attach()).unwrap();
    link.on_attach(&sender_attach(initial)).unwrap();
    link.on_flow(Role::Receiver, &flow(initial, amount))
        .unwrap();
    link
}

/// The count, the credit and the allowance.
fn view(link: &LinkObserver) -> [Option<u32>; 3] {
    [
        link.delivery_count().map(|count| count.get()),
        link.credit().map(|left| left.to_wire()),
        link.allowance(),
    ]
}

#[test]
fn a_link_is_blocked_until_both_attaches_and_a_grant() {
    for attaches in [
        [sender_attach(7), receiver_attach()],
        [receiver_attach(), sender_attach(7)],
    ] {
        let mut link = LinkObserver::new();
        for attach in attaches {
            assert_eq!(link.can_send(), Err(Blocked::NotAttached));
            link.on_attach(&attach).unwrap();
        }
        assert_eq!(
            (link.can_send(), link.granted()),
            (Err(Blocked::LinkCredit), None)
        );
        link.on_flow(Role::Receiver, &drain(7, 1)).unwrap();
        link.on_flow(Role::Sender, &with_backlog(5, drain(7, 1)))
            .unwrap();
        assert_eq!((link.can_send(), link.is_draining()), (Ok(()), true));
        link.on_transfer(&first(0)).unwrap();
        assert_eq!(
            (link.can_send(), link.is_draining(), link.available()),
            (Ok(()), false, 4)
        );
        link.on_transfer(&last()).unwrap();
        assert_eq!(
            (link.can_send(), link.granted()),
            (Err(Blocked::LinkCredit), Some(credit(1)))
        );
        link.release(n(0)).unwrap();
        assert_eq!(link.release(n(0)), Err(Misuse::NothingOutstanding));
    }
}

/// Section 2.7.4.
#[test]
fn a_missing_count_is_a_fault_only_once_its_author_has_one() {
    let mut link = LinkObserver::new();
    link.on_attach(&receiver_attach()).unwrap();
    link.on_flow(Role::Receiver, &flow(None, 3)).unwrap();
    assert_eq!(view(&link), [None, Some(3), Some(3)]);
    link.on_attach(&sender_attach(100)).unwrap();
    link.on_transfer(&whole(0)).unwrap();
    for _ in 0..2 {
        link.on_flow(Role::Receiver, &flow(None, 5)).unwrap();
        assert_eq!(view(&link), [Some(101), Some(4), Some(4)]);
    }
    link.on_flow(Role::Receiver, &flow(101, 5)).unwrap();
    for _ in 0..2 {
        assert_eq!(
            applied(link.on_flow(Role::Receiver, &flow(None, 9))),
            Kind::MissingDeliveryCount
        );
    }
}

/// Section 2.7.4.
#[test]
fn a_guessed_count_is_applied_as_written() {
    for (initial, left) in [(u32::MAX - 4, 15), (4, 6), (1000, 0)] {
        let mut link = LinkObserver::new();
        link.on_attach(&receiver_attach()).unwrap();
        assert_eq!(
            applied(link.on_flow(Role::Receiver, &flow(0, 10))),
            Kind::EarlyDeliveryCount { reported: n(0) }
        );
        assert_eq!(link.can_send(), Err(Blocked::NotAttached));
        link.on_attach(&sender_attach(initial)).unwrap();
        assert_eq!(view(&link), [Some(initial), Some(left), Some(left)]);
        assert_eq!(link.on_flow(Role::Receiver, &flow(None, 1)), Ok(()));
    }
}

/// Section 2.6.7.
#[test]
fn each_end_answers_for_its_own_flows() {
    let mut link = granted(0, 10);
    assert!(matches!(
        applied(link.on_flow(Role::Sender, &flow(0, 11))),
        Kind::UnknownGrant { .. }
    ));
    assert_eq!(
        applied(link.on_flow(Role::Receiver, &flow(5, 10))),
        Kind::DeliveryCountAhead {
            reported: n(5),
            actual: n(0)
        }
    );
    assert_eq!(view(&link), [Some(0), Some(15), Some(15)]);
    link.on_flow(
        Role::Receiver,
        &LinkFlow {
            link_credit: None,
            ..flow(0, 0)
        },
    )
    .unwrap();
    assert_eq!(
        (link.credit(), link.granted()),
        (Some(credit(15)), Some(credit(10)))
    );
}

#[test]
fn a_huge_credit_is_negative_only_after_an_overrun() {
    let mut link = granted(0, u32::MAX);
    assert_eq!(link.allowance(), Some(u32::MAX));
    link.on_flow(Role::Sender, &drain(u32::MAX, 0)).unwrap();
    assert_eq!(view(&link), [Some(u32::MAX), Some(0), Some(0)]);

    let mut link = granted(0, 0);
    link.on_transfer(&whole(0)).unwrap_err();
    link.on_flow(Role::Receiver, &flow(1, u32::MAX)).unwrap();
    assert_eq!(link.allowance(), Some(0));
    link.on_flow(Role::Receiver, &flow(1, 2)).unwrap();
    assert_eq!(link.allowance(), Some(2));
}

#[test]
fn mid_stream_credit_is_judged_once_the_sender_confirms_a_grant() {
    let mut link = LinkObserver::mid_stream();
    link.on_transfer(&whole(0)).unwrap();
    assert_eq!((view(&link), link.can_send()), ([None; 3], Ok(())));
    link.on_flow(Role::Sender, &flow(50, 3)).unwrap();
    assert_eq!(view(&link), [Some(50), None, None]);
    link.on_flow(Role::Receiver, &flow(49, 1)).unwrap();
    link.on_flow(Role::Sender, &flow(50, 0)).unwrap();
    assert_eq!(
        (view(&link), link.can_send()),
        ([Some(50), Some(0), None], Err(Blocked::LinkCredit))
    );
    link.on_transfer(&whole(1)).unwrap();
    link.on_flow(Role::Receiver, &flow(53, 2)).unwrap();
    link.on_flow(Role::Sender, &flow(53, 7)).unwrap();
    link.on_transfer(&first(2)).unwrap();
    link.on_flow(Role::Sender, &flow(54, 1)).unwrap();
    assert_eq!(view(&link), [Some(54), Some(1), None]);

    link.on_transfer(&last()).unwrap();
    link.on_flow(Role::Sender, &flow(54, 1)).unwrap();
    assert_eq!(view(&link), [Some(54), Some(1), Some(1)]);
    link.on_transfer(&whole(3)).unwrap();
    assert_eq!(
        applied(link.on_transfer(&whole(4))),
        Kind::CreditOverrun {
            delivery_count: n(56),
            limit: n(55)
        }
    );

    // A grant from a start that was never seen may be of any height.
    link.on_flow(Role::Receiver, &flow(None, 1)).unwrap();
    assert_eq!(view(&link), [None; 3]);
}

#[test]
fn mid_stream_passes_over_the_tail_of_a_delivery() {
    for end in [
        last(),
        Transfer {
            more: true,
            ..abort()
        },
    ] {
        let mut link = LinkObserver::mid_stream();
        link.on_flow(Role::Receiver, &flow(5, 2)).unwrap();
        link.on_flow(Role::Sender, &flow(5, 2)).unwrap();
        assert_eq!(link.allowance(), None, "the sender may be in mid-delivery");
        for tail in [
            Transfer {
                delivery_id: None,
                ..first(0)
            },
            Transfer {
                delivery_tag: None,
                ..first(0)
            },
            Transfer {
                message_format: None,
                ..first(0)
            },
            end,
        ] {
            assert_eq!(link.on_transfer(&tail), Ok(None));
        }
        assert!(link.on_transfer(&last()).is_err());
    }

    let mut link = LinkObserver::mid_stream();
    link.on_transfer(&first(0)).unwrap();
    assert!(link.on_transfer(&last()).unwrap().unwrap().is_last());
}

/// Section 2.7.3.
#[test]
fn a_link_whose_sender_gave_no_count_is_not_judged() {
    let mut link = LinkObserver::new();
    let countless = Attach {
        initial_delivery_count: None,
        ..sender_attach(0)
    };
    assert_eq!(
        applied(link.on_attach(&countless)),
        Kind::MissingInitialCount
    );
    assert!(link.on_transfer(&whole(0)).unwrap().is_some());
}

/// Section 2.5.6.
#[test]
fn a_session_has_a_window_each_way() {
    let mut session = SessionObserver::default();
    session.on_begin(Client, &begin(100, 1));
    assert_eq!(
        (session.can_send(Server), session.window(Client)),
        (Err(Blocked::NotAttached), None)
    );
    session.on_begin(Server, &answer(u32::MAX, 2));
    session.on_transfer(Server).unwrap();
    assert_eq!(
        [Client, Server].map(|side| session.window(side)),
        [Some(2), Some(0)]
    );
    assert_eq!(
        [Client, Server].map(|side| session.can_send(side)),
        [Ok(()), Err(Blocked::SessionWindow)]
    );
    assert_eq!(
        applied(session.on_transfer(Server)),
        Kind::WindowOverrun {
            next_incoming_id: n(1),
            limit: n(0)
        }
    );
}

/// Section 2.7.4.
#[test]
fn a_sessions_flow_states_only_what_its_author_knows() {
    let mut session = SessionObserver::new();
    session.on_begin(Client, &begin(0, 1));
    assert_eq!(
        applied(session.on_flow(Client, &window(0, 5))),
        Kind::EarlyTransferId { reported: n(0) }
    );
    assert_eq!(session.can_send(Server), Err(Blocked::NotAttached));
    session.on_begin(Server, &answer(0, 1));
    for _ in 0..2 {
        session.on_flow(Client, &window(None, 5)).unwrap();
    }
    assert_eq!(
        applied(session.on_flow(Client, &window(2, 5))),
        Kind::TransferIdAhead {
            reported: n(2),
            actual: n(0)
        }
    );
    assert_eq!(session.window(Server), Some(7));
    for side in [Client, Server, Server] {
        assert_eq!(
            applied(session.on_flow(side, &window(None, 5))),
            Kind::MissingTransferId
        );
    }
    let stray = Flow {
        drain: true,
        ..window(0, 5)
    };
    assert_eq!(
        applied(session.on_flow(Client, &stray)),
        Kind::LinkFieldWithoutHandle {
            field: "flow.drain"
        }
    );
}

#[test]
fn a_session_in_mid_stream_is_followed_and_not_judged() {
    let mut session = SessionObserver::mid_stream();
    session.on_transfer(Server).unwrap();
    assert_eq!(
        (session.window(Server), session.can_send(Server)),
        (None, Ok(()))
    );
    session
        .on_flow(
            Server,
            &Flow {
                next_outgoing_id: n(52),
                ..window(0, 9)
            },
        )
        .unwrap();
    session.on_flow(Client, &window(50, 3)).unwrap();
    assert_eq!(session.window(Server), Some(1));
    for _ in 0..2 {
        session.on_transfer(Server).unwrap();
        assert_eq!(session.can_send(Server), Err(Blocked::SessionWindow));
    }
}
