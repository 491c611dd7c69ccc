//! The connection layer, driven as a library would drive it.

use std::fmt::Debug;
use std::hash::Hash;

use amqp10_flow::{
    Attach, Begin, Blocked, Connection, Detach, Disposition, End, Ended, Event, Fate, Fixed, Frame,
    Growable, Handle, Misuse, Observer, Other, Outcome, Performative as P, Policy, ProtocolHeader,
    ReceiverSettleMode, Role, SessionWindow, Side, Subject, Transfer, Untracked,
    ViolationKind as Kind,
};

use crate::rig::*;
use crate::script::*;

#[test]
fn the_machines_are_plain_values_and_small_while_idle() {
    const fn size<T: Clone + Debug + Eq + Hash + Send + Sync>(_: &T) -> usize {
        size_of::<T>()
    }
    static DEVICE: Connection<Fixed<8>, (), Fixed<2>, Fixed<1>> =
        Connection::new(Policy::OnSettlement, credit(4));
    assert!(size(&DEVICE) <= 1450);
    assert!(size(&const { Connection::<Growable>::new(Policy::Manual, credit(0)) }) <= 480);
    assert!(size(&const { Observer::<Growable>::new() }) <= 480);
}

/// Section 2.6.3.
#[test]
fn a_refused_link_gets_no_credit_and_its_neighbour_goes_on() {
    for count in [Some(n(0)), None] {
        let mut rig = rig(5);
        let healthy = rig.consumer(0);
        let link = rig
            .send(request(1, Role::Receiver))
            .unwrap()
            .link()
            .unwrap();
        rig.machine.set_link_value(link, 7).unwrap();
        assert_eq!(rig.flush(), []);
        let refusal = Attach {
            source: None,
            initial_delivery_count: count,
            ..acceptance(1, Role::Sender)
        };
        assert_eq!(
            (rig.receive(refusal), rig.flush()),
            (Event::Refused(link), vec![])
        );

        let closed = rig.receive(Detach {
            handle: theirs(1),
            ..CLOSE
        });
        assert_eq!(closed, Event::Closed(Subject::Link(link)));
        assert_eq!(
            rig.flush(),
            [P::Detach(Detach {
                handle: Handle(1),
                ..CLOSE
            })]
        );
        assert_eq!(rig.ended, [Ended::Link { link, value: 7 }]);
        assert_eq!(rig.deliver(0, 0).link(), healthy);

        let again = rig.consumer(1);
        assert_eq!(rig.machine.allowance(again), 5);
        assert_eq!(rig.machine.pause(link), Err(Misuse::Gone));
    }
}

/// Section 2.7.4.
#[test]
fn credit_can_follow_the_attach_on_request() {
    let mut rig = rig(5);
    let link = rig
        .send(request(0, Role::Receiver))
        .unwrap()
        .link()
        .unwrap();
    rig.machine.grant_early(link).unwrap();
    assert_eq!(halves(&rig.flush()), [flow(None, 5)]);
}

#[test]
fn links_take_turns_and_credit_follows_the_dispositions_that_free_it() {
    let mut rig = rig(3);
    let _ = (rig.consumer(0), rig.consumer(1));
    for (id, link) in [(0, 0), (1, 0), (2, 0), (3, 1)] {
        let ticket = rig.deliver(link, id);
        rig.machine.settle(ticket, Outcome::Accepted).unwrap();
    }
    let sent = rig.flush();
    assert_eq!(rig.fates(), [0, 3, 1, 2].map(|id| (id, ACCEPTED)));
    assert_eq!(halves(&sent[4..]), [flow(3, 3)]);
}

/// Section 2.6.7.
#[test]
fn an_overrun_keeps_its_ticket() {
    let mut rig = rig(0);
    let link = rig.consumer(0);
    let verdict = rig.verdict(Transfer::new(theirs(0), n(0), b"tag"));
    assert!(matches!(
        verdict.strict().unwrap_err().kind(),
        Kind::CreditOverrun { .. }
    ));
    assert_eq!(verdict.subject, Subject::Link(link));
    let ticket = verdict.event.ticket().unwrap();
    assert_eq!(rig.machine.ticket(link, n(0)), Some(ticket));
    rig.machine.settle(ticket, Outcome::Released).unwrap();
}

#[test]
fn a_delivery_that_finds_the_storage_full_is_reported() {
    let mut rig = Rig::<Fixed<1>>::begun(2);
    rig.consumer(0);
    rig.deliver(0, 0);
    let verdict = rig.verdict(Transfer::new(theirs(0), n(1), b"tag"));
    assert_eq!(
        verdict.strict().unwrap_err().kind(),
        Kind::Untracked(Untracked::StorageFull)
    );
    let settled = rig
        .machine
        .settle(verdict.event.ticket().unwrap(), Outcome::Accepted);
    assert_eq!(settled, Err(Misuse::NotOutstanding { delivery_id: n(1) }));
}

#[test]
fn mistakes_are_errors() {
    let mut rig = rig(5);
    let (consumer, producer) = (rig.consumer(0), rig.producer(1, 5));
    let ticket = rig.deliver(0, 7);
    let missing = |id| Err(Misuse::NotOutstanding { delivery_id: n(id) }.into());
    let breach = |kind| Err(Misuse::WouldViolate(kind).into());
    assert_eq!(rig.send(accept(999_999, 999_999)), missing(999_999));
    assert_eq!(rig.send(accept(7, 8)), missing(8));
    assert_eq!(rig.send(accept(6, 7)), missing(6));
    let role = Role::Sender;
    assert_eq!(
        rig.send(Disposition {
            role,
            ..accept(7, 7)
        }),
        breach(Kind::WrongRole)
    );
    assert_eq!(rig.send(whole(0)), breach(Kind::WrongRole));
    assert_eq!(
        rig.send(Transfer::new(theirs(1), n(0), b"")),
        breach(Kind::UnattachedHandle)
    );
    assert_eq!(
        rig.send(request(0, Role::Sender)),
        breach(Kind::HandleInUse)
    );
    assert_eq!(rig.send(begin(0, 1)), breach(Kind::SessionState));
    assert_eq!(rig.machine.drain(producer), Err(Misuse::WrongEnd));
    assert_eq!(rig.machine.finish_drain(consumer), Err(Misuse::WrongEnd));

    let (_, twice) = rig.machine.transfer(producer, b"").unwrap();
    rig.send(Transfer {
        settled: Some(true),
        ..twice
    })
    .unwrap();
    let field = "transfer.delivery-id";
    assert_eq!(rig.send(twice), Err(Misuse::Stale { field }.into()));

    let delivery_id = n(7);
    rig.machine.settle(ticket, Outcome::Accepted).unwrap();
    let settle = |rig: &mut Rig| rig.machine.settle(ticket, Outcome::Rejected);
    assert_eq!(
        settle(&mut rig),
        Err(Misuse::AlreadySettled { delivery_id })
    );
    rig.flush();
    assert_eq!(
        settle(&mut rig),
        Err(Misuse::NotOutstanding { delivery_id })
    );
}

#[test]
fn a_ticket_does_not_outlive_its_connection() {
    let mut rig = rig(5);
    rig.consumer(0);
    let old = rig.deliver(0, 0);
    rig.machine.set_value(old, 42).unwrap();
    rig.machine.disconnect(|it| rig.ended.push(it));
    let (ticket, fate) = (old, Fate::Lost);
    assert_eq!(
        rig.ended[0],
        Ended::Delivery {
            ticket,
            fate,
            value: 42
        }
    );

    rig.send(Begin::new(SessionWindow::MAX)).unwrap();
    rig.receive(answer(0, 1));
    rig.consumer(0);
    let new = rig.deliver(0, 0);
    assert!(rig.machine.settle(old, Outcome::Accepted).is_err());
    assert_eq!(rig.machine.value(new), Some(0));
}

/// Section 2.6.7.
#[test]
fn a_drain_reports_an_empty_queue_only_on_the_applications_word() {
    let mut rig = rig(0);
    let link = rig.producer(0, 0);
    rig.machine.finish_drain(link).unwrap();
    assert_eq!(
        rig.receive(grant(0, drain(0, 3))),
        Event::DrainRequested(link)
    );
    rig.publish(link).unwrap();
    assert_eq!(rig.flush(), []);

    let reservation = rig.machine.reserve(link).unwrap();
    rig.machine.finish_drain(link).unwrap();
    assert_eq!(rig.flush(), []);
    rig.machine.give_back(reservation);
    assert_eq!(halves(&rig.flush()), [with_backlog(0, drain(3, 0))]);

    // That word held for one drain. Messages may have come since.
    rig.machine.request_echo(link).unwrap();
    assert_eq!(halves(&rig.flush())[0].available, None);

    // Deliveries use up this one, and nobody has said what is left.
    rig.receive(grant(0, drain(3, 1)));
    rig.publish(link).unwrap();
    assert_eq!(halves(&rig.flush()), [drain(4, 0)]);
}

#[test]
fn a_receiver_hears_when_the_sender_gives_up_its_credit() {
    let mut rig = rig(3);
    let link = rig.consumer(0);
    rig.machine.drain(link).unwrap();
    assert_eq!(halves(&rig.flush()), [drain(0, 3)]);
    assert_eq!(
        rig.receive(grant(0, drain(0, 3))),
        Event::Window(Subject::Link(link))
    );
    assert_eq!(rig.receive(grant(0, drain(3, 0))), Event::Drained(link));
}

#[test]
fn reservations_hold_credit_and_are_numbered_when_they_are_spent() {
    let mut rig = rig(0);
    let (link, other) = (rig.producer(0, 3), rig.producer(1, 1));
    let [early, late, wasted] = [(); 3].map(|()| rig.machine.reserve(link).unwrap());
    assert_eq!(rig.machine.reserve(link), Err(Blocked::LinkCredit));
    assert_eq!(rig.publish(link), Err(Blocked::LinkCredit.into()));
    assert_eq!(rig.publish(other).unwrap().id(), n(0));

    let mut spend = |reservation, link| {
        let (channel, transfer) = rig.machine.transfer(link, b"").unwrap();
        let sent = (rig.machine).sent_reserved(reservation, &Frame::new(channel, transfer));
        sent.map(|event| event.ticket().unwrap().id())
    };
    assert_eq!(
        (spend(late, link), spend(early, link)),
        (Ok(n(1)), Ok(n(2)))
    );
    assert_eq!(spend(wasted, other), Err(Misuse::NotReserved.into()));
    assert_eq!(rig.machine.allowance(link), 1);
}

/// Section 2.6.7.
#[test]
fn reservations_share_what_is_left_of_a_lowered_credit() {
    let mut rig = rig(0);
    let link = rig.producer(0, 2);
    let [first, second] = [(); 2].map(|()| rig.machine.reserve(link).unwrap());
    rig.receive(grant(0, flow(0, 1)));
    assert_eq!(rig.machine.can_send_reserved(&second), Ok(()));
    rig.machine
        .sent_reserved(second, &Frame::new(0, whole(0)))
        .unwrap();
    assert_eq!(
        rig.machine.can_send_reserved(&first),
        Err(Blocked::LinkCredit)
    );
}

#[test]
fn a_reservation_holds_storage_until_its_link_ends() {
    let mut rig = Rig::<Fixed<1>>::begun(0);
    let (link, other) = (rig.producer(0, 1), rig.producer(1, 1));
    let void = rig.machine.reserve(link).unwrap();
    assert_eq!(rig.machine.reserve(other), Err(Blocked::StorageFull));
    assert_eq!(rig.publish(other), Err(Blocked::StorageFull.into()));

    rig.receive(Detach {
        handle: theirs(0),
        ..CLOSE
    });
    rig.flush();
    assert_eq!(rig.machine.can_send(other), Ok(()));

    let _held = rig.machine.reserve(other).unwrap();
    let spent = rig.machine.sent_reserved(void, &Frame::new(0, whole(0)));
    assert_eq!(
        (spent, rig.machine.allowance(other)),
        (Err(Misuse::Gone.into()), 0)
    );
}

/// Section 2.8.3.
#[test]
fn in_mode_second_the_receiver_tells_and_the_sender_settles() {
    let told = Disposition {
        settled: false,
        ..Disposition::settle(Role::Receiver, n(0), Outcome::Accepted)
    };
    let settled = Disposition::settle(Role::Sender, n(0), Outcome::Accepted);

    let mut receiving = rig(1);
    let rcv_settle_mode = ReceiverSettleMode::Second;
    receiving
        .send(Attach {
            rcv_settle_mode,
            ..request(0, Role::Receiver)
        })
        .unwrap();
    receiving.receive(acceptance(0, Role::Sender));
    receiving.flush();
    let ticket = receiving.deliver(0, 0);
    receiving.machine.settle(ticket, Outcome::Accepted).unwrap();
    assert_eq!(
        (receiving.flush(), receiving.fates()),
        (vec![P::Disposition(told)], vec![])
    );
    receiving.receive(Disposition {
        state: None,
        ..settled
    });
    assert_eq!(receiving.fates(), [(0, ACCEPTED)]);
    assert_eq!(halves(&receiving.flush()), [flow(1, 1)]);

    let mut sending = rig(0);
    let link = sending.producer(0, 1);
    sending.publish(link).unwrap();
    sending.receive(told);
    assert_eq!(sending.fates(), [(0, ACCEPTED)]);
    assert_eq!(
        (sending.flush(), sending.fates()),
        (vec![P::Disposition(settled)], vec![])
    );
    assert_eq!(sending.machine.outstanding(), 0);
}

#[test]
fn an_outcome_that_crosses_our_detach_is_not_lost() {
    let mut rig = rig(0);
    let link = rig.producer(0, 2);
    let _ = (rig.publish(link), rig.publish(link), rig.send(CLOSE));
    rig.receive(accept(0, 0));
    rig.receive(Detach {
        handle: theirs(0),
        ..CLOSE
    });
    assert_eq!(rig.fates(), [(0, ACCEPTED), (1, Fate::Lost)]);
}

/// Sections 2.4.3 and 2.5.2.
#[test]
fn an_end_and_a_close_are_answered() {
    let mut rig = rig(5);
    rig.consumer(0);
    let ticket = rig.deliver(0, 0);
    rig.machine.settle(ticket, Outcome::Accepted).unwrap();
    rig.receive(End::default());
    assert_eq!(rig.fates(), [(0, Fate::Lost)]);
    assert_eq!(rig.flush(), [P::End(End::default())]);

    let closed = rig.machine.on_frame(&Frame::CLOSE, drop).strict();
    assert_eq!(closed, Ok(Event::Closed(Subject::Connection)));
    assert_eq!(rig.send(begin(0, 1)), Err(Misuse::Closed.into()));
    assert_eq!(rig.machine.frame_due(), Some(Frame::CLOSE));
    rig.machine.sent_frame(&Frame::CLOSE, drop).unwrap();
    assert_eq!(rig.machine.frame_due(), None);
}

/// Sections 2.7.1, 2.7.2 and 2.8.15.
#[test]
fn channels_and_handles_stay_within_their_maximums_and_the_storage() {
    let mut broker = Connection::<Fixed<1>>::new(Policy::Manual, credit(0));
    let open = Other::from_encoded(0, b"\0\x53\x10\xc0\x08\x04\xa1\0\x40\x40\x60\0\x01").unwrap();
    broker.sent_frame(&Frame::Other(open), drop).unwrap();
    let fault = |broker: &mut Connection<_>, frame| {
        broker.on_frame(&frame, drop).violation.map(|it| it.kind())
    };
    let faults = [2, 1, 0].map(|channel| fault(&mut broker, Frame::new(channel, begin(0, 1))));
    let above = Kind::ChannelAboveMax { channel: 2, max: 1 };
    assert_eq!(faults, [Some(above), None, Some(Kind::NoRoomForSession)]);

    let (handle, max) = (Handle(2), Handle(1));
    let answer = Begin {
        remote_channel: Some(1),
        handle_max: max,
        ..begin(0, 1)
    };
    broker.sent_frame(&Frame::new(0, answer), drop).unwrap();
    let faults =
        [2, 1, 0].map(|link| fault(&mut broker, Frame::new(1, request(link, Role::Sender))));
    assert_eq!(
        faults,
        [
            Some(Kind::HandleAboveMax { handle, max }),
            None,
            Some(Kind::NoRoomForLink)
        ]
    );
    let own = broker.sent_frame(&Frame::new(0, request(2, Role::Sender)), drop);
    assert_eq!(own, Err(Misuse::StorageFull.into()));
}

#[test]
fn thousands_of_links_are_found_by_any_handles_and_removed_in_any_order() {
    let mut rig = rig(1);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut links = Vec::from_iter((0..3000_u32).map(|number| {
        let (name, handle) = (number.to_string(), Handle(number.reverse_bits()));
        let link = rig.receive(Attach::sender(&name, handle, n(0))).link();
        (handle, Subject::Link(link.unwrap()))
    }));
    rng.shuffle(&mut links);
    for (handle, link) in links {
        assert_eq!(rig.receive(Detach { handle, ..CLOSE }), Event::Closed(link));
        assert!(rig.verdict(Detach { handle, ..CLOSE }).strict().is_err());
    }
}

fn watch(
    observer: &mut Observer<Growable>,
    from: Side,
    body: impl Into<P<'static>>,
) -> amqp10_flow::Verdict {
    observer.observe(from, &Frame::new(0, body), drop)
}

fn watching_a_request() -> Observer<Growable> {
    let mut observer = Observer::new();
    watch(&mut observer, Side::Client, begin(0, 100))
        .strict()
        .unwrap();
    watch(&mut observer, Side::Server, answer(0, 100))
        .strict()
        .unwrap();
    watch(&mut observer, Side::Client, receiver_attach())
        .strict()
        .unwrap();
    observer
}

/// Section 2.7.4.
#[test]
fn an_early_count_becomes_a_fault_only_if_the_sender_starts_elsewhere() {
    for initial in [0, u32::MAX - 4] {
        let mut observer = watching_a_request();
        let early = watch(
            &mut observer,
            Side::Client,
            window(0, 100).with_link(flow(0, 10)),
        );
        assert!(early.violation.unwrap().is_harmless() && early.strict().is_ok());
        assert!(!early.violation.unwrap().is_belated());
        let fault = watch(&mut observer, Side::Server, sender_attach(initial))
            .strict()
            .err();
        let expected =
            (initial != 0).then_some((Kind::EarlyDeliveryCount { reported: n(0) }, true));
        assert_eq!(fault.map(|it| (it.kind(), it.is_belated())), expected);
    }
}

/// Section 2.7.5.
#[test]
fn a_receiver_is_not_blamed_for_counting_a_transfer_that_has_no_id() {
    let mut observer = watching_a_request();
    watch(&mut observer, Side::Server, sender_attach(0))
        .strict()
        .unwrap();
    watch(
        &mut observer,
        Side::Client,
        window(0, 100).with_link(flow(0, 10)),
    )
    .strict()
    .unwrap();
    assert!(watch(&mut observer, Side::Server, last()).strict().is_err());
    let next = watch(
        &mut observer,
        Side::Client,
        window(1, 100).with_link(flow(1, 10)),
    );
    assert_eq!(next.violation, None);
}

/// Section 2.7.5: a continuation's tag may not differ from the first frame's.
#[test]
fn a_message_left_half_sent_does_not_run_into_the_next() {
    let mut rig = rig(1);
    let link = rig.producer(0, 5);
    let (_, first) = rig.machine.transfer(link, b"one").unwrap();
    let more = true;
    rig.send(Transfer { more, ..first }).unwrap();
    let (_, next) = rig.machine.transfer(link, b"two").unwrap();
    let field = "transfer.delivery-tag";
    let changed = Misuse::from(Kind::ChangedTransferField { field });
    assert_eq!(rig.send(next), Err(changed.into()));
    let (_, rest) = rig.machine.transfer(link, b"one").unwrap();
    assert!(matches!(rig.send(rest), Ok(Event::Completed(_))));
}

#[test]
fn a_link_that_will_never_send_is_told_from_one_that_waits() {
    let mut rig = rig(1);
    let receiving = rig.consumer(0);
    assert_eq!(rig.machine.can_send(receiving), Err(Blocked::Closed));
    let link = rig.send(request(1, Role::Sender)).unwrap().link().unwrap();
    assert_eq!(rig.machine.can_send(link), Err(Blocked::NotAttached));
    rig.receive(Attach {
        target: None,
        ..acceptance(1, Role::Receiver)
    });
    assert_eq!(rig.machine.can_send(link), Err(Blocked::Closed));
    rig.machine.disconnect(drop);
    assert_eq!(rig.machine.can_send(link), Err(Blocked::Closed));
}

/// Section 2.2: the protocol header begins a connection.
#[test]
fn a_new_connection_waits_for_disconnect() {
    let (mut machine, header) = (rig(1).machine, Frame::ProtocolHeader(ProtocolHeader::Amqp));
    let early = machine.sent_frame(&header, drop);
    assert_eq!(early, Err(Misuse::StillConnected.into()));
    machine.disconnect(drop);
    assert_eq!(machine.sent_frame(&header, drop), Ok(Event::Nothing));
}

/// Section 2.4.2: a client may send its `begin` before it has seen our protocol header.
#[test]
fn a_pipelined_begin_does_not_make_our_header_a_second_one() {
    let (mut machine, header) = (rig(1).machine, Frame::ProtocolHeader(ProtocolHeader::Amqp));
    machine.disconnect(drop);
    for frame in [header, Frame::new(0, Begin::new(SessionWindow::MAX))] {
        machine.on_frame(&frame, drop).strict().unwrap();
    }
    assert_eq!(machine.sent_frame(&header, drop), Ok(Event::Nothing));
}
