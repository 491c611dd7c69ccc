//! Our codec beside amq-protocol: when both accept a frame the fields agree, each reads what the
//! other writes, and only these differences are allowed.
//!
//! | Difference | Reason |
//! |---|---|
//! | It has no `prefetch-size`, and writes 0. | RabbitMQ does not implement the field. |
//! | It accepts a zero octet in a consumer tag. | Section 4.2.5.3 forbids that. |
//! | It accepts tag 0 in a delivery. | The `delivery-tag` domain forbids that. |
//! | It accepts any class and weight in a content header. | Section 4.2.6.1 fixes both. |
//! | It reads any frame on any channel. | Sections 4.2.3 and 4.2.6.1 reserve channel 0. |
//! | It accepts other versions' protocol headers. | It leaves that check to its caller. |
//! | It refuses unknown methods, and bad tables, properties or arguments in what we carry unread. | They move no window. |
//! | It refuses a reserved string that is not UTF-8. | We skip reserved fields. |
//! | It refuses a name or a reply text that is not UTF-8. | RabbitMQ delivers them, and the frame must stay usable. |
//! | It writes an ack of tag 0 without `multiple`. | That closes the channel, so we do not. |

#![no_main]

use amq_protocol::frame::{AMQPFrame, WriteContext, gen_frame, parse_frame};
use amq_protocol::protocol::{AMQPClass, basic, channel, confirm, connection};
use amq_protocol::types::ShortString;
use amqp091_qos::wire::{
    DecodeErrorKind as Kind, Decoded, Frame, MaxSize, Method, MethodId, decode,
};
use amqp091_qos::{Close, DeliveryTag, ShortStr, ShortStrError};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = input;
    while let Some(used) = compare(rest) {
        rest = &rest[used..];
    }
});

/// Compares the readings of the first frame, and gives its length if there is one.
fn compare(input: &[u8]) -> Option<usize> {
    match (decode(input, MaxSize::ANY), parse_frame(input).ok()) {
        (Ok(Decoded::Complete { value, used }), Some((rest, theirs))) => {
            assert_eq!(used + rest.len(), input.len());
            agree(value, &theirs);
            exchange(value, &theirs);
            Some(used)
        }
        (Ok(Decoded::Complete { value, used }), None) => {
            assert!(
                has_unread_part(value) || has_octets(value),
                "only we accept {value:?}"
            );
            Some(used)
        }
        (Ok(Decoded::NeedMore(_)), Some((_, theirs))) => panic!("{theirs:?} is whole"),
        (Err(error), Some((rest, theirs))) => {
            let known = matches!(
                error.kind(),
                Kind::BadText(ShortStrError::ZeroOctet)
                    | Kind::IllegalValue(_)
                    | Kind::WrongClass(_)
                    | Kind::ChannelZero
                    | Kind::NotChannelZero(_)
                    | Kind::UnsupportedVersion(_)
            );
            assert!(known, "only they accept {theirs:?}: {error}");
            Some(input.len() - rest.len())
        }
        (_, None) => None,
    }
}

fn has_unread_part(frame: Frame) -> bool {
    match frame {
        Frame::Method {
            method: Method::Consume(consume),
            ..
        } => !consume.arguments.0.is_empty(),
        Frame::Method { method, .. } => matches!(
            method,
            Method::Other(_) | Method::GetEmpty | Method::ChannelOpen
        ),
        Frame::Header { header, .. } => header.properties != [0, 0],
        _ => false,
    }
}

/// Whether one of its short strings is not UTF-8.
fn has_octets(frame: Frame) -> bool {
    let Frame::Method { method, .. } = frame else {
        return false;
    };
    let strings: &[ShortStr] = match method {
        Method::Deliver(it) => &[it.consumer_tag, it.exchange, it.routing_key],
        Method::GetOk(it) => &[it.exchange, it.routing_key],
        Method::Get(it) => &[it.queue],
        Method::Consume(it) => &[it.queue, it.consumer_tag],
        Method::ChannelClose(it) | Method::ConnectionClose(it) => &[it.reply_text],
        Method::Cancel(it) => &[it.consumer_tag],
        Method::ConsumeOk { consumer_tag } | Method::CancelOk { consumer_tag } => &[consumer_tag],
        _ => &[],
    };
    strings.iter().any(|string| !string.is_text())
}

/// Each reads what the other writes.
fn exchange(ours: Frame, theirs: &AMQPFrame) {
    let mut written = Vec::new();
    if ours.put(&mut written).is_ok() {
        agree(ours, &parse_frame(&written[..]).expect("they read ours").1);
    }
    if let Ok(context) = gen_frame(theirs)(WriteContext::from(Vec::new())) {
        match decode(&context.write, MaxSize::ANY) {
            Ok(Decoded::Complete { value, .. }) => agree(value, theirs),
            other => panic!("{other:?} for their {theirs:?}"),
        }
    }
}

fn agree(ours: Frame, theirs: &AMQPFrame) {
    assert_eq!(ours.channel(), theirs.channel_id());
    match (ours, theirs) {
        (Frame::ProtocolHeader, AMQPFrame::ProtocolHeader(version)) => {
            assert_eq!((version.major, version.minor, version.revision), (0, 9, 1));
        }
        (Frame::Method { method, .. }, AMQPFrame::Method(_, class)) => {
            assert_eq!(
                method.id(),
                MethodId::new(class.get_amqp_class_id(), class.get_amqp_method_id())
            );
            agree_on_arguments(method, class);
        }
        (Frame::Header { header, .. }, AMQPFrame::Header(_, theirs)) => {
            assert_eq!(header.body_size, theirs.body_size);
        }
        (Frame::Body { payload, .. }, AMQPFrame::Body(_, theirs)) => assert_eq!(payload, theirs),
        (Frame::Heartbeat, AMQPFrame::Heartbeat) => {}
        _ => panic!("{ours:?} is not {theirs:?}"),
    }
}

#[rustfmt::skip]
fn agree_on_arguments(ours: Method, theirs: &AMQPClass) {
    use AMQPClass::{Basic, Channel, Confirm, Connection};
    use basic::AMQPMethod as B;
    use channel::AMQPMethod as C;

    let same = |ours: ShortStr, theirs: &ShortString| ours.octets() == theirs.as_str().as_bytes();
    let tag = |tag: Option<DeliveryTag>| tag.map_or(0, DeliveryTag::to_wire);
    let close = |a: Close, code, text, class_id, method_id| {
        (a.reply_code.to_wire(), a.class_id, a.method_id) == (code, class_id, method_id) && same(a.reply_text, text)
    };
    let equal = match (ours, theirs) {
        (Method::Qos(a), Basic(B::Qos(b))) => (a.prefetch_count.to_wire(), a.global) == (b.prefetch_count, b.global),
        (Method::Consume(a), Basic(B::Consume(b))) => {
            same(a.queue, &b.queue)
                && same(a.consumer_tag, &b.consumer_tag)
                && [a.no_local, a.no_ack, a.exclusive, a.no_wait] == [b.no_local, b.no_ack, b.exclusive, b.nowait]
                && b.arguments.inner().keys().all(|key| matches!(a.arguments.get(key.as_str()), Ok(Some(_))))
        }
        (Method::ConsumeOk { consumer_tag }, Basic(B::ConsumeOk(b))) => same(consumer_tag, &b.consumer_tag),
        (Method::Cancel(a), Basic(B::Cancel(b))) => same(a.consumer_tag, &b.consumer_tag) && a.no_wait == b.nowait,
        (Method::CancelOk { consumer_tag }, Basic(B::CancelOk(b))) => same(consumer_tag, &b.consumer_tag),
        (Method::Deliver(a), Basic(B::Deliver(b))) => {
            (a.delivery_tag.to_wire(), a.redelivered) == (b.delivery_tag, b.redelivered)
                && same(a.consumer_tag, &b.consumer_tag)
                && same(a.exchange, &b.exchange)
                && same(a.routing_key, &b.routing_key)
        }
        (Method::Get(a), Basic(B::Get(b))) => same(a.queue, &b.queue) && a.no_ack == b.no_ack,
        (Method::GetOk(a), Basic(B::GetOk(b))) => {
            (a.delivery_tag.to_wire(), a.redelivered, a.message_count) == (b.delivery_tag, b.redelivered, b.message_count)
                && same(a.exchange, &b.exchange)
                && same(a.routing_key, &b.routing_key)
        }
        (Method::Ack(a), Basic(B::Ack(b))) => (tag(a.delivery_tag), a.multiple) == (b.delivery_tag, b.multiple),
        (Method::Nack(a), Basic(B::Nack(b))) => (tag(a.delivery_tag), a.multiple, a.requeue) == (b.delivery_tag, b.multiple, b.requeue),
        (Method::Reject(a), Basic(B::Reject(b))) => (tag(a.delivery_tag), a.requeue) == (b.delivery_tag, b.requeue),
        (Method::Recover(a), Basic(B::Recover(b))) => a.requeue == b.requeue,
        (Method::RecoverAsync(a), Basic(B::RecoverAsync(b))) => a.requeue == b.requeue,
        (Method::Flow(a), Channel(C::Flow(b))) => a.active == b.active,
        (Method::FlowOk(a), Channel(C::FlowOk(b))) => a.active == b.active,
        (Method::ChannelClose(a), Channel(C::Close(b))) => close(a, b.reply_code, &b.reply_text, b.class_id, b.method_id),
        (Method::ConnectionClose(a), Connection(connection::AMQPMethod::Close(b))) => close(a, b.reply_code, &b.reply_text, b.class_id, b.method_id),
        (Method::ConfirmSelect { no_wait }, Confirm(confirm::AMQPMethod::Select(b))) => no_wait == b.nowait,
        // The rest have no arguments that we read, and their numbers are equal.
        _ => true,
    };
    assert!(equal, "{ours:?} is not {theirs:?}");
}
