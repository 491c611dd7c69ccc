//! The AMQP 0-9-1 ends, method by method.

use amqp091_qos::{
    Cancel, Close, Consume, ContentHeader, Deliver, DeliveryTag, Flow, Frame, Method, Prefetch,
    Qos, Recover, ReplyCode, ShortStr, Violation,
};
use flow_conformance::window::Sources;

use super::*;

const NO_TAG: ShortStr = ShortStr::EMPTY;
const CLOSE: Close = Close {
    reply_code: ReplyCode::from_wire(404),
    reply_text: ShortStr::EMPTY,
    class_id: 60,
    method_id: 20,
};

fn tag() -> ShortStr<'static> {
    ShortStr::new("c").unwrap()
}

fn qos(count: u16) -> Method<'static> {
    Method::Qos(Qos::new(Prefetch::from_wire(count)))
}

fn consume() -> Method<'static> {
    Method::Consume(Consume::default())
}

fn cancel() -> Method<'static> {
    Method::Cancel(Cancel {
        consumer_tag: tag(),
        no_wait: false,
    })
}

fn deliver(number: u64) -> Method<'static> {
    Method::Deliver(Deliver {
        consumer_tag: tag(),
        delivery_tag: DeliveryTag::from_wire(number).unwrap(),
        redelivered: false,
        exchange: ShortStr::EMPTY,
        routing_key: ShortStr::EMPTY,
    })
}

#[test]
fn a_consumer_makes_one_request_at_a_time_and_none_once_it_is_cancelled() {
    let mut receiver = amqp091::Receiver::<Slots>::new(Dialect::SPECIFICATION);
    assert_eq!(receiver.set_window(FOUR), Means::Handshake);
    let consume_ok = Method::ConsumeOk {
        consumer_tag: tag(),
    };
    for (request, window, reply, state) in [
        (qos(4), 4, Method::QosOk, LegState::Opening),
        (consume(), 2, consume_ok, LegState::Open),
        (qos(2), 2, Method::QosOk, LegState::Open),
    ] {
        assert_eq!(receiver.poll_frame(), Some(request));
        let _ = receiver.set_window(Window::room_for(window));
        assert_eq!(receiver.frame_due(), None);
        assert_eq!(receiver.on_frame(&reply), Ok(None));
        assert_eq!(receiver.leg_state(0), state);
    }
    receiver.on_frame(&cancel()).unwrap();
    let _ = receiver.set_window(FOUR);
    assert_eq!(
        [(); 2].map(|()| receiver.poll_frame()),
        [
            Some(Method::CancelOk {
                consumer_tag: NO_TAG
            }),
            None
        ]
    );
}

#[test]
fn the_ceiling_is_asked_for_only_where_the_limit_cannot_change_later() {
    for (dialect, window, due) in [
        (Dialect::RABBITMQ, 2, Some(qos(6))),
        (Dialect::RABBITMQ, 0, None),
        (Dialect::SPECIFICATION, 2, Some(qos(2))),
    ] {
        let mut receiver = amqp091::Receiver::<Slots>::new(dialect);
        assert!(receiver.set_ceiling(6.try_into().unwrap()));
        let _ = receiver.set_window(Window::room_for(window));
        assert_eq!(receiver.frame_due(), due);
        receiver.disconnected();
        assert_eq!(receiver.frame_due(), due);
    }
}

#[test]
fn stopping_an_unlimited_consumer_first_gives_it_a_limit() {
    let mut receiver = amqp091::Receiver::<Slots>::new(Dialect::SPECIFICATION);
    let unlimited = Consume {
        no_wait: true,
        ..Consume::default()
    };
    receiver.sent(&Method::Consume(unlimited)).unwrap();
    assert_eq!(receiver.frame_due(), Some(qos(1)));
}

#[test]
fn a_delivery_beyond_the_prefetch_is_an_overrun_and_a_repeated_tag_an_error() {
    let mut receiver = channel(Dialect::RABBITMQ, FOUR).receiver;
    let overrun = receiver.on_frame(&deliver(5));
    assert!(
        matches!(overrun, Ok(Some(Event::Overrun(..)))),
        "{overrun:?}"
    );
    assert!(receiver.on_frame(&deliver(5)).is_err());
}

#[test]
fn a_lone_receiver_follows_the_close_of_its_channel_and_not_its_other_methods() {
    let mut receiver = channel(Dialect::RABBITMQ, FOUR).receiver;
    for (method, state) in [
        (Method::ChannelOpen, LegState::Open),
        (Method::ChannelClose(CLOSE), LegState::Closed),
        (Method::ChannelCloseOk, LegState::Closed),
    ] {
        assert_eq!(receiver.sent(&method), Ok(None));
        assert_eq!(receiver.leg_state(0), state);
    }
}

#[test]
fn a_broker_answers_each_request_and_follows_its_consumer() {
    use LegState::{Cancelled, Open, Opening};
    let mut sender = amqp091::Sender::<Slots>::new(Dialect::SPECIFICATION);
    let flow = Flow { active: true };
    for (request, reply, state) in [
        (qos(1), Method::QosOk, Opening),
        (
            consume(),
            Method::ConsumeOk {
                consumer_tag: NO_TAG,
            },
            Open,
        ),
        (Method::Flow(flow), Method::FlowOk(flow), Open),
        (
            Method::Recover(Recover { requeue: true }),
            Method::RecoverOk,
            Open,
        ),
        (Method::TxSelect, Method::TxSelectOk, Open),
        (Method::TxCommit, Method::TxCommitOk, Open),
        (Method::TxRollback, Method::TxRollbackOk, Open),
        (
            cancel(),
            Method::CancelOk {
                consumer_tag: NO_TAG,
            },
            Cancelled,
        ),
    ] {
        sender.on_frame(&request, |_, _| {}).unwrap();
        assert_eq!(
            (sender.poll_frame(), sender.leg_state(0)),
            (Some(reply), state)
        );
    }
}

#[test]
fn deliveries_that_go_down_with_their_channel_have_no_outcome() {
    let (mut sender, mut ended) = (channel(Dialect::RABBITMQ, FOUR).sender, Vec::new());
    sender
        .on_frame_with(&Method::ChannelClose(CLOSE), |_, outcome| {
            ended.push(outcome);
        })
        .unwrap();
    assert_eq!(
        (ended, sender.leg_state(0)),
        (vec![None; 4], LegState::Closed)
    );
}

type Consumers = Sources<amqp091::Consumers<Slots, 1>>;

/// One consumer of a connection, whose `basic.consume` awaits its answer.
fn consuming(mut consumers: Consumers) -> Consumers {
    assert!(consumers.set_ceiling(6.try_into().unwrap()));
    let _ = consumers.set_window(FOUR);
    for (request, reply) in [
        (Method::ChannelOpen, Method::ChannelOpenOk),
        (qos(6), Method::QosOk),
    ] {
        assert_eq!(
            [(); 2].map(|()| consumers.poll_frame()),
            [Some(request.on_channel(1)), None]
        );
        assert_eq!(consumers.on_frame(&reply.on_channel(1)), Ok(None));
    }
    assert_eq!(consumers.poll_frame(), Some(consume().on_channel(1)));
    consumers
}

fn running() -> Consumers {
    let mut consumers = consuming(Sources::new(amqp091::Consumers::new(Dialect::RABBITMQ)));
    let consume_ok = Method::ConsumeOk {
        consumer_tag: tag(),
    };
    consumers.on_frame(&consume_ok.on_channel(1)).unwrap();
    consumers
}

/// What the method and the header of an empty message each mean.
fn arrive(
    consumers: &mut Consumers,
    number: u64,
) -> [Result<Option<Event<Violation>>, Violation>; 2] {
    let header = ContentHeader {
        body_size: 0,
        properties: &[0, 0],
    };
    [
        deliver(number).on_channel(1),
        Frame::Header { channel: 1, header },
    ]
    .map(|frame| consumers.on_frame(&frame))
}

#[test]
fn consumers_withhold_acknowledgements_but_no_reply() {
    let mut consumers = running();
    let _ = consumers.set_window(Window::Stopped);
    for number in [1, 2] {
        let [Ok(None), Ok(Some(Event::Arrived(Delivery::Unsettled(id))))] =
            arrive(&mut consumers, number)
        else {
            panic!("no message");
        };
        consumers.settle(id, Outcome::Accepted).unwrap();
    }
    let flow = Flow { active: false };
    consumers
        .on_frame(&Method::Flow(flow).on_channel(1))
        .unwrap();
    assert_eq!(
        [(); 2].map(|()| consumers.poll_frame()),
        [Some(Method::FlowOk(flow).on_channel(1)), None]
    );
    assert_eq!(consumers.withheld(), 2);
    consumers.release_withheld();
    assert_eq!(std::iter::from_fn(|| consumers.poll_frame()).count(), 2);
}

#[test]
fn the_content_of_a_delivery_that_was_an_error_is_no_message() {
    let mut consumers = running();
    assert!(matches!(arrive(&mut consumers, 1), [Ok(None), Ok(Some(_))]));
    assert!(matches!(arrive(&mut consumers, 1), [Err(_), Ok(None)]));
}

#[test]
fn consumers_end_with_their_connection_and_start_afresh_on_the_next() {
    let close = Method::ConnectionClose(CLOSE).on_channel(0);
    let mut consumers = running();
    assert_eq!(
        consumers.on_frame(&close),
        Ok(Some(Event::Ended(LegState::Closed)))
    );
    consumers.disconnected();

    // A refusal stays the reason.
    let mut consumers = consuming(consumers);
    for frame in [Method::ChannelClose(CLOSE).on_channel(1), close] {
        consumers.on_frame(&frame).unwrap();
        assert_eq!(consumers.leg_state(0), LegState::Refused);
    }
}
