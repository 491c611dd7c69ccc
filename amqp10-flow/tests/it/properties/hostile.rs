//! Frames that follow no rule, from the peer and from the caller.

use amqp10_flow::{
    Begin, Effect, Endpoint, Fixed, Link, LinkCredit, LinkObserver, Receiver, Role, Sender, Serial,
    Session, SessionObserver, SessionWindow, Transfer, Violation, wire::Performative as P,
};
use arbitrary::{Result, Unstructured};

use super::frames::{frame, number};

type Small<L> = Endpoint<L, Fixed<3>>;

fn is_ignored<T>(verdict: core::result::Result<T, Violation>) -> bool {
    verdict.is_err_and(|violation| violation.effect() == Effect::Ignored)
}

/// `transfer` reports a transfer as ours or as the peer's, and says whether it was refused.
fn step<L: Link + Clone + Eq + core::fmt::Debug>(
    end: &mut Small<L>,
    frame: &P,
    ours: bool,
    transfer: fn(&mut Small<L>, &Transfer, bool) -> bool,
) {
    let before = end.clone();
    let refused = match (frame, ours) {
        (P::Attach(attach), true) => end.sent_attach(attach).is_err(),
        (P::Attach(attach), false) => is_ignored(end.on_attach(attach)),
        (P::Detach(detach), true) => end.sent_detach(detach, drop).is_err(),
        (P::Detach(detach), false) => is_ignored(end.on_detach(detach, drop)),
        (P::Disposition(range), true) => end.sent_disposition(range, drop).is_err(),
        (P::Disposition(range), false) => is_ignored(end.on_disposition(range, drop)),
        (P::Flow(flow), true) => end.sent_flow(flow).is_err(),
        (P::Flow(flow), false) => is_ignored(end.on_flow(flow)),
        (P::Transfer(frame), _) => transfer(end, frame, ours),
        (P::Begin(_) | P::End(_), _) => unreachable!(),
    };
    assert!(!refused || *end == before, "{frame:?} changed {before:?}");
    for _ in 0..2 {
        if let Some(flow) = end.flow_due() {
            end.sent_flow(&flow).unwrap();
        }
    }
    assert_eq!(end.flow_due(), None);
}

/// Nothing panics, a refusal changes nothing, the flow that is due is always one that may be sent,
/// and a link's count of unsettled deliveries stays that of the tracker.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let mut session = Session::new(Serial::new(0), SessionWindow::frames(number(u)?));
    session.sent_begin(&session.begin_due().unwrap()).unwrap();
    session.on_begin(&Begin::default()).unwrap();
    let link = Receiver::new(u.arbitrary()?, LinkCredit::from_wire(number(u)?));
    let mut consumer = Small::new(session.clone(), link);
    let mut producer = Small::new(session, Sender::new());
    let mut observers = if u.arbitrary()? {
        (SessionObserver::new(), LinkObserver::new())
    } else {
        (SessionObserver::mid_stream(), LinkObserver::mid_stream())
    };
    while !u.is_empty() {
        let (frame, author) = (frame(u)?, u.arbitrary()?);
        step(
            &mut producer,
            &frame,
            author == Role::Sender,
            |end, frame, ours| {
                if ours {
                    end.sent_transfer(frame).is_err()
                } else {
                    is_ignored(end.on_transfer(frame))
                }
            },
        );
        step(
            &mut consumer,
            &frame,
            author == Role::Receiver,
            |end, frame, _| is_ignored(end.on_transfer(frame)),
        );
        assert_eq!(producer.link().outstanding(), producer.outstanding());
        assert_eq!(consumer.link().outstanding(), consumer.outstanding());

        let (session, link) = &mut observers;
        let before = link.clone();
        let refused = match frame {
            P::Attach(attach) => is_ignored(link.on_attach(&attach)),
            P::Transfer(transfer) => {
                assert!(!is_ignored(session.on_transfer(u.arbitrary()?)));
                is_ignored(link.on_transfer(&transfer))
            }
            P::Flow(flow) => {
                assert!(!is_ignored(session.on_flow(u.arbitrary()?, &flow)));
                flow.link()
                    .is_some_and(|half| is_ignored(link.on_flow(author, &half)))
            }
            _ => false,
        };
        assert!(!refused || *link == before, "{frame:?} changed {before:?}");
    }
    Ok(())
}
