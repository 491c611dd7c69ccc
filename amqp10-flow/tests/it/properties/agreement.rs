//! An observer beside a sender reads every grant as the sender does, lawful or not.

use amqp10_flow::{
    Attach, Begin, Flow, Handle, LinkCredit, LinkFlow, LinkObserver, Role, Sender, Serial, Session,
    SessionObserver, SessionWindow, Side, Transfer,
};
use arbitrary::{Result, Unstructured};

use super::frames::number;

/// Absent, anything, or close to the true count on either side.
fn base(u: &mut Unstructured, count: Serial) -> Result<Option<Serial>> {
    Ok(match u.int_in_range(0..=3)? {
        0 => None,
        1 => Some(Serial::new(number(u)?)),
        _ => Some(count.plus(u.int_in_range(0..=3u32)?.wrapping_sub(2))),
    })
}

pub fn check(u: &mut Unstructured) -> Result<()> {
    if u.arbitrary()? { link(u) } else { session(u) }
}

fn link(u: &mut Unstructured) -> Result<()> {
    let (mut sender, mut observer) = (Sender::new(), LinkObserver::new());
    let request = Attach::receiver("", Handle(0));
    sender.on_attach(&request).unwrap();
    observer.on_attach(&request).unwrap();
    let mut answer = Some(Attach::sender("", Handle(0), Serial::new(number(u)?)));
    while !u.is_empty() {
        match u.int_in_range(0..=3)? {
            0 | 1 => {
                let credit = LinkCredit::from_wire(number(u)?);
                let flow = LinkFlow {
                    delivery_count: base(u, sender.delivery_count())?,
                    link_credit: u.ratio(7, 8)?.then_some(credit),
                    drain: u.arbitrary()?,
                    ..LinkFlow::default()
                };
                assert_eq!(
                    sender.on_flow(&flow),
                    observer.on_flow(Role::Receiver, &flow)
                );
            }
            _ if answer.is_some() => {
                let attach = answer.take().unwrap();
                sender.sent_attach(&attach).unwrap();
                observer.on_attach(&attach).unwrap();
            }
            2 if sender.can_send().is_ok() => {
                let transfer = Transfer::new(Handle(0), Serial::new(0), b"");
                sender.sent_transfer(&transfer).unwrap();
                observer.on_transfer(&transfer).unwrap();
            }
            _ => {
                sender.announce();
                let flow = sender.flow_due().unwrap();
                sender.sent_flow(&flow).unwrap();
                observer.on_flow(Role::Sender, &flow).unwrap();
            }
        }
        assert_eq!(sender.presumed_count(), observer.presumed_count());
        assert_eq!(sender.can_send(), observer.can_send());
        if answer.is_none() {
            assert_eq!(Some(sender.delivery_count()), observer.delivery_count());
            let credit = LinkCredit::from_wire(sender.allowance());
            assert_eq!(Some(credit), observer.credit());
        }
    }
    Ok(())
}

fn session(u: &mut Unstructured) -> Result<()> {
    let mut session = Session::new(Serial::new(number(u)?), SessionWindow::MAX);
    let mut observer = SessionObserver::new();
    let request = Begin {
        incoming_window: number(u)?,
        ..Begin::default()
    };
    session.on_begin(&request).unwrap();
    observer.on_begin(Side::Client, &request);
    while !u.is_empty() {
        if u.arbitrary()? {
            let flow = Flow {
                next_incoming_id: base(u, session.next_outgoing_id())?,
                incoming_window: number(u)?,
                drain: u.ratio(1, 8)?,
                ..Flow::default()
            };
            assert_eq!(
                session.on_flow(&flow),
                observer.on_flow(Side::Client, &flow)
            );
        } else if let Some(begin) = session.begin_due() {
            session.sent_begin(&begin).unwrap();
            observer.on_begin(Side::Server, &begin);
        } else if session.sent_transfer(&Transfer::default()).is_ok() {
            observer.on_transfer(Side::Server).unwrap();
        }
        assert_eq!(session.presumed_id(), observer.presumed_id(Side::Server));
        assert_eq!(session.can_send(), observer.can_send(Side::Server));
        let window = session.remote_incoming_window();
        assert_eq!(Some(window), observer.window(Side::Server));
    }
    Ok(())
}
