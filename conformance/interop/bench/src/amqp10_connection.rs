//! One message through an AMQP 1.0 consumer, with the links taking turns.

use std::hint::black_box;

use amqp10_flow::{
    Attach, Begin, Connection, Event, Frame, Growable, Handle, LinkCredit, Outcome, Policy, Serial,
    SessionWindow, Transfer,
};

/// All the links are on one session.
pub fn links(count: u16) -> impl FnMut() {
    cycle(1, count)
}

/// Each link has a session of its own.
pub fn sessions(count: u16) -> impl FnMut() {
    cycle(count, count)
}

fn cycle(sessions: u16, links: u16) -> impl FnMut() {
    let mut consumer = Connection::<Growable>::new(Policy::OnSettlement, LinkCredit::from_wire(10));
    let mut exchange = |request: Frame, answer: Frame| {
        consumer.sent_frame(&request, drop).unwrap();
        consumer.on_frame(&answer, drop).strict().unwrap();
        flush(&mut consumer);
    };
    for channel in 0..sessions {
        let begin = Begin::new(SessionWindow::frames(400));
        let answer = Begin {
            remote_channel: Some(channel),
            ..begin
        };
        exchange(Frame::new(channel, begin), Frame::new(channel, answer));
    }
    let places = Vec::from_iter((0..links).map(|n| (n % sessions, Handle((n / sessions).into()))));
    for &(channel, handle) in &places {
        let name = handle.to_string();
        exchange(
            Frame::new(channel, Attach::receiver(&name, handle)),
            Frame::new(channel, Attach::sender(&name, handle, Serial::new(0))),
        );
    }
    let (mut turns, mut id) = (places.into_iter().cycle(), Serial::new(0));
    move || {
        let (channel, handle) = turns.next().unwrap();
        id = id.plus(1);
        let transfer = Frame::new(channel, Transfer::new(handle, id, b"tag"));
        let Ok(Event::Completed(ticket)) = consumer.on_frame(black_box(&transfer), drop).strict()
        else {
            panic!("no message");
        };
        consumer.settle(ticket, Outcome::Accepted).unwrap();
        flush(&mut consumer);
    }
}

fn flush(consumer: &mut Connection<Growable>) {
    while let Some(frame) = consumer.frame_due() {
        consumer.sent_frame(black_box(&frame), drop).unwrap();
    }
}
