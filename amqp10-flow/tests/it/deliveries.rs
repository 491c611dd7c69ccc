//! Transfer frames as deliveries (sections 2.6.12 to 2.6.14, 2.7.3 and 2.7.5).

use amqp10_flow::{
    Attach, Blocked, Misuse, Part, Policy, Receiver, ReceiverSettleMode as Rcv, Sender,
    SenderSettleMode as Snd, Transfer, ViolationKind as Kind,
};

use crate::script::*;

/// Both ends of a link with 10 credit. They must read every frame alike.
struct Ends(Sender, Receiver);

impl Ends {
    fn new() -> Self {
        Self::attached(sender_attach(0), receiver_attach())
    }

    /// Each end wishes for the opposite of what the other decides.
    fn agreed(snd: Snd, rcv: Rcv) -> Self {
        let snd_wish = if snd == Snd::Settled {
            Snd::Unsettled
        } else {
            Snd::Settled
        };
        let rcv_wish = if rcv == Rcv::First {
            Rcv::Second
        } else {
            Rcv::First
        };
        Self::attached(
            Attach {
                snd_settle_mode: snd,
                rcv_settle_mode: rcv_wish,
                ..sender_attach(0)
            },
            Attach {
                snd_settle_mode: snd_wish,
                rcv_settle_mode: rcv,
                ..receiver_attach()
            },
        )
    }

    fn attached(senders: Attach, receivers: Attach) -> Self {
        let (mut sender, mut receiver) = (Sender::new(), Receiver::new(Policy::Manual, credit(10)));
        sender.sent_attach(&senders).unwrap();
        receiver.sent_attach(&receivers).unwrap();
        sender.on_attach(&receivers).unwrap();
        receiver.on_attach(&senders).unwrap();
        sender.on_flow(&receiver.flush().unwrap()).unwrap();
        Self(sender, receiver)
    }

    #[track_caller]
    fn pass(&mut self, transfer: Transfer) -> Part {
        let part = self.0.sent_transfer(&transfer).unwrap();
        assert_eq!(self.1.on_transfer(&transfer), Ok(part));
        assert_eq!(self.0.is_mid_delivery(), !part.is_last());
        part
    }

    /// The sender refuses the frame, and the receiver counts it and reports the same fault.
    #[track_caller]
    fn fault(&self, transfer: Transfer) -> Kind {
        let kind = applied(self.1.clone().on_transfer(&transfer));
        assert_eq!(
            refused(&self.0, |s| s.sent_transfer(&transfer)),
            Misuse::from(kind).into()
        );
        kind
    }

    /// The credit left, and the deliveries outstanding.
    #[track_caller]
    fn counts(&self) -> (u32, u32) {
        assert_eq!(self.0.state(), self.1.state());
        assert_eq!(self.0.outstanding(), self.1.outstanding());
        (self.0.allowance(), self.0.outstanding())
    }
}

/// Sections 2.6.7 and 2.6.14.
#[test]
fn a_delivery_in_three_frames_uses_one_credit() {
    let mut ends = Ends::new();
    for (frame, is_first, is_last) in [
        (first(7), true, false),
        (middle(), false, false),
        (whole(7), false, true),
    ] {
        let part = ends.pass(frame);
        assert_eq!((part.is_first(), part.is_last()), (is_first, is_last));
        assert_eq!(
            (part.delivery().id(), part.is_aborted(), part.is_settled()),
            (n(7), false, false)
        );
        assert_eq!(ends.counts(), (9, 1));
    }
}

/// Section 2.6.7.
#[test]
fn a_delivery_that_has_begun_needs_no_more_credit() {
    let (mut sender, mut receiver) = (granted_sender(0, 1), granting(Policy::Manual, 1));
    sender.sent_transfer(&first(0)).unwrap();
    receiver.on_transfer(&first(0)).unwrap();
    assert_eq!((sender.can_send(), receiver.is_stopped()), (Ok(()), false));
    sender.sent_transfer(&last()).unwrap();
    receiver.on_transfer(&last()).unwrap();
    assert_eq!(
        (sender.can_send(), receiver.is_stopped()),
        (Err(Blocked::LinkCredit), true)
    );
}

#[test]
fn a_sender_holds_its_flow_until_the_delivery_ends() {
    let mut sender = granted_sender(0, 10);
    sender.sent_transfer(&first(0)).unwrap();
    sender.on_flow(&drain(0, 10)).unwrap();
    assert_eq!(sender.flow_due(), None);
    sender.sent_transfer(&last()).unwrap();
    assert_eq!(sender.flush(), Some(with_backlog(0, drain(10, 0))));
}

#[test]
fn a_peer_may_count_a_delivery_at_its_last_frame() {
    let mut ends = Ends::new();
    ends.pass(first(0));
    ends.0.on_flow(&flow(0, 10)).unwrap();
    ends.1.on_flow(&flow(0, 10)).unwrap();
    ends.pass(last());
    ends.1.on_flow(&flow(1, 9)).unwrap();
    assert_eq!(ends.counts(), (9, 1));
}

/// Sections 2.6.14 and 2.7.5.
#[test]
fn an_abort_ends_and_settles_a_delivery_whatever_more_says() {
    let mut ends = Ends::new();
    ends.pass(first(0));
    for (frame, left) in [
        (abort(), 9),
        (
            Transfer {
                aborted: true,
                ..first(1)
            },
            8,
        ),
    ] {
        let part = ends.pass(frame);
        assert!(part.is_last() && part.is_aborted() && part.is_settled());
        assert_eq!(ends.counts(), (left, 0));
    }
}

/// Section 2.7.5.
#[test]
fn a_delivery_is_settled_from_the_first_frame_that_says_so() {
    let mut ends = Ends::new();
    ends.pass(whole(0));
    assert!(ends.pass(presettled(1)).is_settled());
    assert_eq!(ends.counts(), (8, 1));
    for (frame, settled, outstanding) in [
        (first(2), false, 2),
        (
            Transfer {
                settled: Some(false),
                ..middle()
            },
            false,
            2,
        ),
        (
            Transfer {
                settled: Some(true),
                ..middle()
            },
            true,
            1,
        ),
        (middle(), true, 1),
        (abort(), true, 1),
        (
            Transfer {
                settled: Some(true),
                ..first(3)
            },
            true,
            1,
        ),
        (last(), true, 1),
        (whole(4), false, 2),
    ] {
        assert_eq!(ends.pass(frame).is_settled(), settled);
        assert_eq!(ends.counts().1, outstanding);
    }
}

#[test]
fn a_delivery_settled_under_way_is_not_released_again_by_its_abort() {
    for (released, outstanding) in [(1, 1), (0, 0)] {
        let mut ends = Ends::new();
        ends.pass(whole(0));
        ends.pass(first(1));
        ends.0.release(n(released)).unwrap();
        ends.1.release(n(released)).unwrap();
        ends.pass(middle());
        ends.pass(abort());
        assert_eq!(ends.counts(), (8, outstanding));
    }
}

/// Sections 2.6.7 and 2.6.12.
#[test]
fn settlement_gives_no_credit_back() {
    let mut sender = granted_sender(0, 1);
    sender.deliver([0]);
    sender.release(n(0)).unwrap();
    assert_eq!(sender.can_send(), Err(Blocked::LinkCredit));
    assert_eq!(
        refused(&sender, |s| s.release(n(0))),
        Misuse::NothingOutstanding
    );
}

/// Section 2.7.5.
#[test]
fn the_first_frame_names_the_delivery() {
    let ends = Ends::new();
    let missing = |field| Kind::MissingTransferField { field };
    assert_eq!(
        ends.fault(Transfer {
            delivery_tag: None,
            ..whole(0)
        }),
        missing("transfer.delivery-tag")
    );
    assert_eq!(
        ends.fault(Transfer {
            message_format: None,
            ..whole(0)
        }),
        missing("transfer.message-format")
    );
    assert_eq!(
        ignored(&ends.1, |r| r.on_transfer(&last())),
        missing("transfer.delivery-id")
    );
    assert_eq!(
        refused(&ends.0, |s| s.sent_transfer(&last())),
        Misuse::from(missing("transfer.delivery-id")).into()
    );
}

/// Sections 2.6.14 and 2.7.5: a link's deliveries do not interleave.
#[test]
fn later_frames_may_not_rename_the_delivery() {
    let mut ends = Ends::new();
    ends.pass(first(0));
    ends.pass(middle());
    for (field, frame) in [
        ("transfer.delivery-id", whole(1)),
        (
            "transfer.delivery-tag",
            Transfer {
                delivery_tag: Some(b"tga"),
                ..last()
            },
        ),
        (
            "transfer.delivery-tag",
            Transfer {
                delivery_tag: Some(b"\0tag"),
                ..last()
            },
        ),
        (
            "transfer.message-format",
            Transfer {
                message_format: Some(1 << 24),
                ..last()
            },
        ),
    ] {
        assert_eq!(ends.fault(frame), Kind::ChangedTransferField { field });
    }
    ends.pass(whole(0));
}

/// Sections 2.7.3 and 2.7.5.
#[test]
fn the_senders_settle_mode_binds() {
    let wrong = Kind::SettleMode {
        field: "transfer.settled",
    };
    let mut unsettled = Ends::agreed(Snd::Unsettled, Rcv::First);
    assert_eq!(unsettled.fault(presettled(0)), wrong);
    unsettled.pass(first(0));
    unsettled.pass(Transfer {
        settled: Some(true),
        ..abort()
    });

    let mut settled = Ends::agreed(Snd::Settled, Rcv::First);
    assert_eq!(settled.fault(whole(0)), wrong);
    settled.pass(first(0));
    assert_eq!(settled.fault(last()), wrong);
    settled.pass(Transfer {
        settled: Some(true),
        ..last()
    });
    assert_eq!(settled.counts(), (9, 0));
}

/// Sections 2.7.3 and 2.7.5.
#[test]
fn a_transfer_may_lower_the_receivers_settle_mode_and_not_raise_it() {
    let asking = |mode, transfer| Transfer {
        rcv_settle_mode: Some(mode),
        ..transfer
    };
    let mut on_first = Ends::agreed(Snd::Mixed, Rcv::First);
    assert_eq!(
        on_first.fault(asking(Rcv::Second, whole(0))),
        Kind::SettleMode {
            field: "transfer.rcv-settle-mode"
        }
    );
    on_first.pass(asking(Rcv::Second, presettled(0)));
    on_first.pass(asking(Rcv::First, whole(1)));

    let mut on_second = Ends::agreed(Snd::Mixed, Rcv::Second);
    for (frame, mode) in [
        (asking(Rcv::First, first(0)), Rcv::First),
        (last(), Rcv::First),
        (first(1), Rcv::Second),
        (last(), Rcv::Second),
        (asking(Rcv::Second, whole(2)), Rcv::Second),
    ] {
        assert_eq!(on_second.pass(frame).delivery().rcv_settle_mode(), mode);
    }
}

/// Sections 2.6.13 and 2.7.3.
#[test]
fn incomplete_unsettled_allows_only_resumed_deliveries() {
    let incomplete = |attach| Attach {
        incomplete_unsettled: true,
        ..attach
    };
    for mut ends in [
        Ends::attached(incomplete(sender_attach(0)), receiver_attach()),
        Ends::attached(sender_attach(0), incomplete(receiver_attach())),
    ] {
        ends.pass(Transfer {
            resume: true,
            ..first(0)
        });
        ends.pass(last());
        assert_eq!(ends.counts(), (9, 1));
        assert_eq!(ends.fault(whole(1)), Kind::IncompleteUnsettled);
    }
}

#[test]
fn credit_can_be_spent_before_the_delivery_has_its_id() {
    let mut sender = granted_sender(0, 2);
    let nameless = Transfer {
        delivery_id: None,
        ..first(0)
    };
    let whole = Transfer {
        more: false,
        ..nameless
    };
    let earlier = sender.sent_unnumbered(&whole).unwrap().number(n(1));
    let begun = sender.sent_unnumbered(&nameless).unwrap();
    assert_eq!((begun.is_first(), sender.state()), (true, (2, 0)));
    assert_eq!(begun.number(n(2)).delivery().id(), n(2));

    // Settling the earlier one leaves the one under way outstanding, until it is aborted.
    sender.release(earlier.delivery().id()).unwrap();
    assert!(!sender.sent_unnumbered(&abort()).unwrap().is_first());
    assert_eq!(sender.outstanding(), 0);
}
