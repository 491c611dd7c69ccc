//! Attaching, detaching and attaching again (sections 2.6.2 to 2.6.6).

use amqp10_flow::{
    Attach, Blocked, Detach, Handle, LinkFlow, Misuse, Policy, Receiver, Sender, Transfer,
    ViolationKind as Kind,
};

use crate::script::*;

/// Section 2.8.1.
#[test]
fn each_end_has_its_own_role() {
    let (sender, receiver) = (Sender::new(), Receiver::new(Policy::Manual, credit(0)));
    assert_eq!(
        ignored(&sender, |s| s.on_attach(&sender_attach(0))),
        Kind::WrongRole
    );
    assert_eq!(
        ignored(&receiver, |r| r.on_attach(&receiver_attach())),
        Kind::WrongRole
    );
    assert_eq!(
        refused(&sender, |s| s.sent_attach(&receiver_attach())),
        Kind::WrongRole.into()
    );
    assert_eq!(
        refused(&receiver, |r| r.sent_attach(&sender_attach(0))),
        Kind::WrongRole.into()
    );
}

/// Section 2.7.3.
#[test]
fn a_link_is_attached_once() {
    let (sender, receiver) = (sender(0), granting(Policy::Manual, 1));
    assert_eq!(
        ignored(&sender, |s| s.on_attach(&receiver_attach())),
        Kind::HandleInUse
    );
    assert_eq!(
        ignored(&receiver, |r| r.on_attach(&sender_attach(9))),
        Kind::HandleInUse
    );
    assert_eq!(
        refused(&sender, |s| s.sent_attach(&sender_attach(9))),
        Kind::HandleInUse.into()
    );
    assert_eq!(
        refused(&receiver, |r| r.sent_attach(&receiver_attach())),
        Kind::HandleInUse.into()
    );
}

/// Section 2.6.2.
#[test]
fn our_frames_carry_our_handle() {
    let (handle, unattached) = (Handle(3), Misuse::from(Kind::UnattachedHandle));
    let mut sender = Sender::new();
    sender
        .sent_attach(&Attach {
            handle,
            ..sender_attach(0)
        })
        .unwrap();
    sender.on_attach(&receiver_attach()).unwrap();
    sender.on_flow(&echo(0, 1)).unwrap();
    assert_eq!(
        refused(&sender, |s| s.sent_transfer(&whole(0))),
        unattached.into()
    );
    assert_eq!(refused(&sender, |s| s.sent_flow(&flow(0, 1))), unattached);
    assert_eq!(refused(&sender, |s| s.sent_detach(&CLOSE)), unattached);
    assert_eq!(sender.flush().unwrap().handle, handle);
    let part = sender
        .sent_transfer(&Transfer { handle, ..whole(0) })
        .unwrap();
    assert_eq!(part.delivery().handle(), handle);

    let receiver = granting(Policy::Manual, 1);
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&LinkFlow {
            handle,
            ..flow(0, 1)
        })),
        unattached
    );
}

/// Sections 2.7.4 and 2.8.17.
#[test]
fn the_peers_frames_need_its_attach() {
    let mut detached = granting(Policy::OnArrival, 2);
    detached.deliver([0]);
    detached.on_detach(&SUSPEND).unwrap();
    for receiver in [Receiver::new(Policy::OnArrival, credit(2)), detached] {
        assert_eq!(
            ignored(&receiver, |r| r.on_flow(&flow(0, 0))),
            Kind::UnattachedHandle
        );
        assert_eq!(
            ignored(&receiver, |r| r.on_transfer(&whole(1))),
            Kind::UnattachedHandle
        );
        assert_eq!(
            ignored(&receiver, |r| r.on_detach(&CLOSE)),
            Kind::UnattachedHandle
        );
        assert_eq!((receiver.flow_due(), receiver.is_stopped()), (None, true));
    }
    assert_eq!(
        ignored(&Sender::new(), |s| s.on_flow(&flow(0, 1))),
        Kind::UnattachedHandle
    );
}

/// Section 2.6.5.
#[test]
fn frames_may_cross_our_detach_unless_it_had_an_error() {
    let mut receiver = granting(Policy::OnArrival, 1);
    let mut failed = receiver.clone();
    receiver.sent_detach(&SUSPEND).unwrap();
    receiver.deliver([0]);
    assert_eq!(receiver.flow_due(), None);
    assert_eq!(
        refused(&receiver, |r| r.sent_flow(&flow(1, 1))),
        Kind::UnattachedHandle.into()
    );

    failed.sent_detach(&failure()).unwrap();
    assert_eq!(
        ignored(&failed, |r| r.on_transfer(&whole(0))),
        Kind::ErrantLink
    );
    for mut receiver in [receiver, failed] {
        assert_eq!(
            refused(&receiver, |r| r.sent_attach(&receiver_attach())),
            Misuse::StillDetaching
        );
        receiver.on_detach(&SUSPEND).unwrap();
        assert_eq!(receiver.sent_attach(&receiver_attach()), Ok(()));
    }
}

/// Section 2.7.6.
#[test]
fn deliveries_outlive_only_a_plain_detach() {
    for (detach, outstanding) in [(SUSPEND, 2), (CLOSE, 0), (failure(), 0)] {
        for ours in [false, true] {
            let (mut sender, mut receiver) = (granted_sender(0, 5), granting(Policy::Manual, 5));
            sender.deliver(0..2);
            receiver.deliver(0..2);
            if ours {
                sender.sent_detach(&detach).unwrap();
                receiver.sent_detach(&detach).unwrap();
            } else {
                sender.on_detach(&detach).unwrap();
                receiver.on_detach(&detach).unwrap();
            }
            assert_eq!(
                [sender.outstanding(), receiver.outstanding()],
                [outstanding; 2]
            );
            assert_eq!(
                (sender.allowance(), sender.can_send()),
                (0, Err(Blocked::NotAttached))
            );
        }
    }
}

/// Sections 2.6.3 and 2.6.13, whichever end attaches first.
#[test]
fn a_sender_attached_again_has_its_backlog_and_no_credit() {
    for peer_first in [false, true] {
        let mut sender = granted_sender(0, 10);
        sender.set_available(4);
        sender.sent_transfer(&first(0)).unwrap();
        sender.on_flow(&drain(1, 9)).unwrap();
        sender.on_detach(&SUSPEND).unwrap();
        sender.sent_detach(&SUSPEND).unwrap();
        if peer_first {
            sender.on_attach(&receiver_attach()).unwrap();
            sender.sent_attach(&sender_attach(500)).unwrap();
        } else {
            sender.sent_attach(&sender_attach(500)).unwrap();
            sender.on_attach(&receiver_attach()).unwrap();
        }
        assert_eq!(
            (sender.state(), sender.available(), sender.outstanding()),
            ((500, 0), 3, 1)
        );
        assert_eq!(
            (sender.can_send(), sender.flow_due()),
            (Err(Blocked::LinkCredit), None)
        );
        assert_eq!(sender.on_flow(&flow(None, 2)), Ok(()));
    }
}

/// Sections 2.6.3 and 2.6.13.
#[test]
fn a_receiver_attached_again_grants_what_room_is_left() {
    let mut receiver = granting(Policy::OnSettlement, 10);
    receiver.on_transfer(&first(0)).unwrap();
    receiver.drain();
    receiver.flush().unwrap();
    receiver.sent_detach(&SUSPEND).unwrap();
    receiver.on_detach(&SUSPEND).unwrap();
    receiver.sent_attach(&receiver_attach()).unwrap();
    assert_eq!(
        receiver.flush(),
        Some(LinkFlow {
            drain: true,
            ..flow(None, 9)
        })
    );
    receiver.on_attach(&sender_attach(500)).unwrap();
    receiver
        .on_transfer(&Transfer {
            resume: true,
            ..whole(1)
        })
        .unwrap();
    assert_eq!(receiver.state(), (501, 8));
}

#[test]
fn an_echo_is_not_owed_to_the_next_attachment() {
    let mut receiver = receiver(Policy::Manual, 0, 0);
    receiver.on_flow(&echo(0, 0)).unwrap();
    receiver.on_detach(&SUSPEND).unwrap();
    receiver.sent_detach(&SUSPEND).unwrap();
    receiver.on_attach(&sender_attach(0)).unwrap();
    receiver.sent_attach(&receiver_attach()).unwrap();
    assert_eq!(receiver.flow_due(), None);
}

/// Section 2.6.4: the peer may detach and attach again without waiting for us.
#[test]
fn a_pipelined_reattach_waits_for_our_detach() {
    let mut sender = granted_sender(0, 10);
    sender.on_detach(&SUSPEND).unwrap();
    sender.on_attach(&receiver_attach()).unwrap();
    sender.on_flow(&flow(None, 3)).unwrap();
    assert_eq!(sender.can_send(), Err(Blocked::NotAttached));
    assert_eq!(
        refused(&sender, |s| s.sent_attach(&sender_attach(50))),
        Kind::HandleInUse.into()
    );
    assert_eq!(
        refused(&sender, |s| s.sent_detach(&Detach {
            handle: Handle(1),
            ..SUSPEND
        })),
        Kind::UnattachedHandle.into()
    );
    sender.sent_detach(&SUSPEND).unwrap();
    sender.sent_attach(&sender_attach(50)).unwrap();
    assert_eq!(sender.state(), (50, 3));
}

/// Section 2.6.3.
#[test]
fn a_refused_link_is_attached_and_detached_at_once() {
    let mut receiver = Receiver::new(Policy::OnArrival, credit(10));
    receiver.sent_attach(&receiver_attach()).unwrap();
    receiver.flush().unwrap();
    receiver.on_attach(&sender_attach(0)).unwrap();
    receiver.on_detach(&CLOSE).unwrap();
    assert_eq!((receiver.is_stopped(), receiver.flow_due()), (true, None));
    assert_eq!(receiver.sent_detach(&CLOSE), Ok(()));
}
