//! Session windows (sections 2.5.4 to 2.5.6, 2.7.2 and 2.7.4), and serial numbers.

use amqp10_flow::{
    Begin, Blocked, Condition, End, Flow, Handle, Misuse, Session, SessionWindow, Transfer,
    ViolationKind as Kind,
};

use crate::script::*;

fn send(session: &mut Session, frames: u32) {
    for _ in 0..frames {
        session.sent_transfer(&middle()).unwrap();
    }
}

fn receive(session: &mut Session, frames: u32) {
    for _ in 0..frames {
        session.on_transfer().unwrap();
    }
}

fn flush(session: &mut Session) -> Option<Flow<'static>> {
    let flow = session.flow_due()?;
    session.sent_flow(&flow).unwrap();
    assert_eq!(session.flow_due(), None);
    Some(flow)
}

/// RFC 1982, section 3.2.
#[test]
fn serial_numbers_compare_within_half_their_range() {
    for start in [0, 7, MAX_GRANT, u32::MAX].map(n) {
        for (steps, after, before) in [
            (0, false, false),
            (1, true, false),
            (MAX_GRANT, true, false),
            (MAX_GRANT + 1, false, false),
            (MAX_GRANT + 2, false, true),
            (u32::MAX, false, true),
        ] {
            let moved = start.plus(steps);
            assert_eq!(moved.since(start), steps);
            assert_eq!(
                (moved.is_after(start), start.is_after(moved)),
                (after, before)
            );
        }
    }
}

/// Section 2.7.2.
#[test]
fn the_begins_set_every_counter() {
    let mut session = Session::new(n(7), SessionWindow::frames(400));
    let ours = Begin {
        outgoing_window: MAX_GRANT,
        ..begin(7, 400)
    };
    assert_eq!(session.begin_due(), Some(ours));
    assert_eq!(session.flow_due(), None);
    session.sent_begin(&ours).unwrap();
    assert_eq!(session.begin_due(), None);
    assert_eq!(session.next_incoming_id(), None);
    assert_eq!(session.can_send(), Err(Blocked::NotAttached));

    session
        .on_begin(&Begin {
            outgoing_window: 9,
            ..answer(1000, 5)
        })
        .unwrap();
    assert_eq!(session.next_incoming_id(), Some(n(1000)));
    assert_eq!(session.next_outgoing_id(), n(7));
    assert_eq!(session.incoming_window(), 400);
    assert_eq!(session.remote_incoming_window(), 5);
    assert_eq!(session.remote_outgoing_window(), 9);
    assert_eq!((session.can_send(), session.flow_due()), (Ok(()), None));
}

#[test]
fn a_begin_built_elsewhere_holds() {
    let mut session = Session::new(n(0), SessionWindow::frames(400));
    session.on_begin(&begin(0, 10)).unwrap();
    assert_eq!(session.can_send(), Err(Blocked::NotAttached));
    session
        .sent_begin(&Begin {
            outgoing_window: 2,
            ..answer(50, 300)
        })
        .unwrap();
    assert_eq!(
        (session.next_outgoing_id(), session.incoming_window()),
        (n(50), 300)
    );

    // Its outgoing window is announced again when it runs out.
    send(&mut session, 1);
    assert_eq!(session.flow_due(), None);
    send(&mut session, 1);
    assert_eq!(flush(&mut session).unwrap().outgoing_window, MAX_GRANT);
}

#[test]
fn no_window_is_wider_than_a_serial_sum_allows() {
    for (asked, given) in [
        (0, 0),
        (MAX_GRANT, MAX_GRANT),
        (MAX_GRANT + 1, MAX_GRANT),
        (u32::MAX, MAX_GRANT),
    ] {
        assert_eq!(SessionWindow::frames(asked).get(), given);
    }
}

/// Section 2.5.6: each frame takes an id and one of the window, even in mid-delivery.
#[test]
fn sending_stops_at_a_shut_window() {
    let mut session = session(u32::MAX, 10, 2);
    send(&mut session, 2);
    assert_eq!(session.next_outgoing_id(), n(1));
    assert_eq!(
        refused(&session, |s| s.sent_transfer(&last())),
        Blocked::SessionWindow
    );
}

/// Section 2.5.6: next-incoming-id + incoming-window - next-outgoing-id, and never below 0.
#[test]
fn a_flow_sets_the_remote_window() {
    for start in [0, u32::MAX - 8] {
        let mut session = session(start, 10, 10);
        send(&mut session, 10);
        for (frames, left) in [(5, 2), (5, 2), (0, 0), (3, 0), (u32::MAX, u32::MAX - 3)] {
            session
                .on_flow(&window(start.wrapping_add(7), frames))
                .unwrap();
            assert_eq!(session.remote_incoming_window(), left);
        }
    }
}

/// Sections 2.5.6 and 2.7.4.
#[test]
fn a_flow_without_an_id_counts_from_our_first_frame() {
    let mut session = begun(100, 10);
    session.on_begin(&begin(0, 10)).unwrap();
    send(&mut session, 3);
    for _ in 0..2 {
        session.on_flow(&window(None, 10)).unwrap();
        assert_eq!(session.remote_incoming_window(), 7);
    }

    session.on_flow(&window(103, 1)).unwrap();
    assert_eq!(
        applied(session.on_flow(&window(None, 9))),
        Kind::MissingTransferId
    );
    assert_eq!(session.remote_incoming_window(), 6);
}

/// Section 2.7.4: a `begin` that answers ours shows that its author has our id.
#[test]
fn the_answering_peer_may_not_leave_the_id_out() {
    assert_eq!(
        applied(session(0, 1, 1).on_flow(&window(None, 9))),
        Kind::MissingTransferId
    );
}

/// Section 2.7.4.
#[test]
fn an_id_before_our_begin_is_a_guess() {
    let mut session = Session::new(n(0), SessionWindow::frames(1));
    session.on_begin(&begin(0, 1)).unwrap();
    assert_eq!(
        applied(session.on_flow(&window(0, 9))),
        Kind::EarlyTransferId { reported: n(0) }
    );
    assert_eq!(session.on_flow(&window(None, 8)), Ok(()));
    session.sent_begin(&answer(50, 1)).unwrap();
    assert_eq!(session.remote_incoming_window(), 8);
}

/// Section 2.5.6: with or without a handle.
#[test]
fn every_flow_moves_the_incoming_id() {
    let mut session = session(0, 10, 10);
    for (id, left, link) in [
        (3, 7, None),
        (1, 9, Some(flow(0, 0))),
        (12, 0, None),
        (11, 0, None),
        (8, 2, None),
    ] {
        let half = Flow {
            next_outgoing_id: n(id),
            outgoing_window: id + 50,
            ..window(0, 1)
        };
        session
            .on_flow(&link.map_or(half, |link| half.with_link(link)))
            .unwrap();
        assert_eq!(session.next_incoming_id(), Some(n(id)));
        assert_eq!(
            (session.incoming_window(), session.remote_outgoing_window()),
            (left, id + 50)
        );
    }
}

/// Section 2.5.6.
#[test]
fn a_frame_beyond_the_window_is_counted_and_reported() {
    let mut session = session(0, 2, 0);
    receive(&mut session, 2);
    for id in [3, 4] {
        let overrun = Kind::WindowOverrun {
            next_incoming_id: n(id),
            limit: n(2),
        };
        assert_eq!(applied(session.on_transfer()), overrun);
    }
    assert_eq!(flush(&mut session).unwrap().next_incoming_id, Some(n(4)));
    receive(&mut session, 2);
    let overrun = Kind::WindowOverrun {
        next_incoming_id: n(7),
        limit: n(6),
    };
    assert_eq!(applied(session.on_transfer()), overrun);
}

#[test]
fn the_window_refills_when_half_is_used() {
    for (frames, batch) in [(1, 1), (2, 1), (3, 2), (400, 200)] {
        let mut session = session(0, frames, 0);
        for round in 1..=2 {
            receive(&mut session, batch - 1);
            assert_eq!(session.flow_due(), None);
            receive(&mut session, 1);
            let refill = Flow {
                outgoing_window: MAX_GRANT,
                ..window(round * batch, frames)
            };
            assert_eq!(flush(&mut session), Some(refill));
        }
    }
}

#[test]
fn a_narrowed_window_tolerates_the_frames_in_flight() {
    let mut session = session(0, 5, 0);
    session.set_window(SessionWindow::frames(0));
    assert_eq!(flush(&mut session).unwrap().incoming_window, 0);
    receive(&mut session, 5);
    assert_eq!((session.incoming_window(), session.flow_due()), (0, None));
    assert!(session.on_transfer().is_err());
}

#[test]
fn a_resize_is_announced_at_once_and_batching_goes_on() {
    let mut session = session(0, 10, 0);
    session.set_window(SessionWindow::frames(11));
    assert_eq!(flush(&mut session).unwrap().incoming_window, 11);
    receive(&mut session, 1);
    assert_eq!(session.flow_due(), None);
}

#[test]
fn frames_that_arrive_after_a_flow_is_built_count_against_it() {
    let mut session = session(0, 10, 0);
    let flow = session.flow();
    receive(&mut session, 3);
    session.sent_flow(&flow).unwrap();
    assert_eq!(session.incoming_window(), 7);
}

/// Section 2.7.4.
#[test]
fn an_echo_is_answered_once_and_without_echo() {
    let mut session = session(0, 10, 10);
    let ask = Flow {
        echo: true,
        ..window(0, 10)
    };
    session.on_flow(&ask.with_link(echo(0, 0))).unwrap();
    assert_eq!(session.flow_due(), None, "that one is the link's to answer");
    session.on_flow(&ask).unwrap();
    session.on_flow(&ask).unwrap();
    assert!(!flush(&mut session).unwrap().echo);

    session.on_flow(&ask).unwrap();
    session
        .sent_flow(&session.flow().with_link(flow(0, 0)))
        .unwrap();
    assert_eq!(
        session.flow_due(),
        None,
        "a link's flow has the session's state too"
    );

    session.request_echo();
    session.sent_flow(&session.flow()).unwrap();
    assert!(flush(&mut session).unwrap().echo);
}

/// Section 2.7.4.
#[test]
fn link_fields_need_a_handle() {
    let bare = window(0, 9);
    for (field, flow) in [
        (
            "flow.delivery-count",
            Flow {
                delivery_count: Some(n(0)),
                ..bare
            },
        ),
        (
            "flow.link-credit",
            Flow {
                link_credit: Some(credit(0)),
                ..bare
            },
        ),
        (
            "flow.available",
            Flow {
                available: Some(0),
                ..bare
            },
        ),
        (
            "flow.drain",
            Flow {
                drain: true,
                ..bare
            },
        ),
    ] {
        let (mut session, kind) = (session(0, 1, 1), Kind::LinkFieldWithoutHandle { field });
        assert_eq!(refused(&session, |s| s.sent_flow(&flow)), kind.into());
        assert_eq!(applied(session.on_flow(&flow)), kind);
        assert_eq!(session.remote_incoming_window(), 9);
        assert_eq!(
            session.on_flow(&Flow {
                handle: Some(Handle(1)),
                ..flow
            }),
            Ok(())
        );
    }
}

/// Section 2.7.4: next-incoming-id is set exactly when the peer's `begin` has arrived.
#[test]
fn our_flows_state_only_what_we_know() {
    let mut early = begun(0, 10);
    assert_eq!(
        refused(&early, |s| s.sent_flow(&window(0, 1))),
        Kind::EarlyTransferId { reported: n(0) }.into()
    );
    early.sent_flow(&window(None, 20)).unwrap();
    early.on_begin(&answer(1000, 0)).unwrap();
    assert_eq!(early.incoming_window(), 20);

    let session = session(0, 10, 10);
    for (flow, misuse) in [
        (window(None, 1), Kind::MissingTransferId.into()),
        (
            window(1, 1),
            Kind::TransferIdAhead {
                reported: n(1),
                actual: n(0),
            }
            .into(),
        ),
        (
            Flow {
                next_outgoing_id: n(1),
                ..window(0, 1)
            },
            Misuse::Stale {
                field: "flow.next-outgoing-id",
            },
        ),
    ] {
        assert_eq!(refused(&session, |s| s.sent_flow(&flow)), misuse);
    }
}

#[test]
fn delivery_ids_are_consecutive_over_interleaved_links() {
    let mut session = session(500, 10, 10);
    assert_eq!(session.next_delivery_id(), n(0));
    let other_link = Transfer {
        handle: Handle(1),
        ..whole(u32::MAX)
    };
    for (frame, next) in [
        (first(u32::MAX - 1), u32::MAX),
        (other_link, 0),
        (first(u32::MAX - 1), 0),
        (last(), 0),
        (whole(0), 1),
    ] {
        session.sent_transfer(&frame).unwrap();
        assert_eq!(session.next_delivery_id(), n(next));
    }
}

/// Section 2.5.5.
#[test]
fn frames_belong_between_a_begin_and_an_end() {
    let mut ended = session(0, 10, 10);
    ended.request_echo();
    ended.on_end().unwrap();
    for session in [begun(0, 10), ended.clone()] {
        assert_eq!(
            ignored(&session, |s| s.on_flow(&window(0, 1))),
            Kind::SessionState
        );
        assert_eq!(ignored(&session, Session::on_transfer), Kind::SessionState);
        assert_eq!(ignored(&session, Session::on_end), Kind::SessionState);
        assert_eq!(
            (session.can_send(), session.flow_due()),
            (Err(Blocked::NotAttached), None)
        );
    }
    assert_eq!(
        ignored(&ended, |s| s.on_begin(&begin(9, 9))),
        Kind::SessionState
    );
    assert_eq!(
        refused(&ended, |s| s.sent_begin(&begin(9, 9))),
        Kind::SessionState.into()
    );

    ended.sent_end(&End::default()).unwrap();
    for session in [Session::new(n(0), SessionWindow::MAX), ended] {
        assert_eq!(
            refused(&session, |s| s.sent_flow(&s.flow())),
            Kind::SessionState.into()
        );
        assert_eq!(
            refused(&session, |s| s.sent_end(&End::default())),
            Kind::SessionState.into()
        );
    }
}

/// Section 2.5.4.
#[test]
fn only_an_end_with_an_error_discards_what_follows() {
    for (error, id, frames) in [
        (None, 1, 3),
        (Some(Condition::WindowViolation.into()), 0, 10),
    ] {
        let mut session = session(0, 10, 10);
        session.sent_end(&End { error }).unwrap();
        session.on_flow(&window(0, 3)).unwrap();
        session.on_transfer().unwrap();
        assert_eq!(
            (session.next_incoming_id(), session.remote_incoming_window()),
            (Some(n(id)), frames)
        );
        assert_eq!(session.can_send(), Err(Blocked::NotAttached));
        assert_eq!(session.on_end(), Ok(()));
    }
}
