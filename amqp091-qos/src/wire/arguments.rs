//! Parses each method's arguments.

use nom::Parser;

use super::field::Field;
use super::primitive::{
    Parsed, bit, foreign_text, long, long_str, octet, short, short_octets, short_str, table, tag,
    tag_or_zero,
};
use super::{Method, MethodId, Other};
use crate::{
    Ack, Cancel, Close, Consume, Deliver, Flow, Get, GetOk, Nack, Prefetch, PrefetchSize, Qos,
    Recover, Reject, ReplyCode,
};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct ConsumeBits: u8 {
        const NO_LOCAL = 1;
        const NO_ACK = 1 << 1;
        const EXCLUSIVE = 1 << 2;
        const NO_WAIT = 1 << 3;
    }

    #[derive(Clone, Copy)]
    pub(super) struct NackBits: u8 {
        const MULTIPLE = 1;
        const REQUEUE = 1 << 1;
    }
}

pub(super) fn arguments(id: MethodId, input: &[u8]) -> Parsed<'_, Method<'_>> {
    let bare = |method| Ok((input, method));
    let recover = || bit(Field::Requeue).map(|requeue| Recover { requeue });
    let flow = || bit(Field::Active).map(|active| Flow { active });
    match id {
        MethodId::BASIC_QOS => qos.map(Method::Qos).parse_complete(input),
        MethodId::BASIC_QOS_OK => bare(Method::QosOk),
        MethodId::BASIC_CONSUME => consume(input),
        MethodId::BASIC_CONSUME_OK => short_str(Field::ConsumerTag)
            .map(|consumer_tag| Method::ConsumeOk { consumer_tag })
            .parse_complete(input),
        MethodId::BASIC_CANCEL => cancel(input),
        MethodId::BASIC_CANCEL_OK => short_str(Field::ConsumerTag)
            .map(|consumer_tag| Method::CancelOk { consumer_tag })
            .parse_complete(input),
        MethodId::BASIC_DELIVER => deliver.map(Method::Deliver).parse_complete(input),
        MethodId::BASIC_GET => get(input),
        MethodId::BASIC_GET_OK => get_ok(input),
        MethodId::BASIC_GET_EMPTY => short_octets(Field::Reserved1)
            .map(|_| Method::GetEmpty)
            .parse_complete(input),
        MethodId::BASIC_ACK => ack.map(Method::Ack).parse_complete(input),
        MethodId::BASIC_NACK => nack(input),
        MethodId::BASIC_REJECT => reject(input),
        MethodId::BASIC_RECOVER => recover().map(Method::Recover).parse_complete(input),
        MethodId::BASIC_RECOVER_ASYNC => recover().map(Method::RecoverAsync).parse_complete(input),
        MethodId::BASIC_RECOVER_OK => bare(Method::RecoverOk),
        MethodId::CHANNEL_OPEN => short_octets(Field::Reserved1)
            .map(|_| Method::ChannelOpen)
            .parse_complete(input),
        MethodId::CHANNEL_OPEN_OK => long_str(Field::Reserved1)
            .map(|_| Method::ChannelOpenOk)
            .parse_complete(input),
        MethodId::CHANNEL_FLOW => flow().map(Method::Flow).parse_complete(input),
        MethodId::CHANNEL_FLOW_OK => flow().map(Method::FlowOk).parse_complete(input),
        MethodId::CHANNEL_CLOSE => close.map(Method::ChannelClose).parse_complete(input),
        MethodId::CHANNEL_CLOSE_OK => bare(Method::ChannelCloseOk),
        MethodId::CONNECTION_CLOSE => close.map(Method::ConnectionClose).parse_complete(input),
        MethodId::CONNECTION_CLOSE_OK => bare(Method::ConnectionCloseOk),
        MethodId::TX_SELECT => bare(Method::TxSelect),
        MethodId::TX_SELECT_OK => bare(Method::TxSelectOk),
        MethodId::TX_COMMIT => bare(Method::TxCommit),
        MethodId::TX_COMMIT_OK => bare(Method::TxCommitOk),
        MethodId::TX_ROLLBACK => bare(Method::TxRollback),
        MethodId::TX_ROLLBACK_OK => bare(Method::TxRollbackOk),
        MethodId::CONFIRM_SELECT => bit(Field::Nowait)
            .map(|no_wait| Method::ConfirmSelect { no_wait })
            .parse_complete(input),
        MethodId::CONFIRM_SELECT_OK => bare(Method::ConfirmSelectOk),
        _ => Ok((
            &[],
            Method::Other(Other {
                id,
                arguments: input,
            }),
        )),
    }
}

#[inline]
pub(super) fn qos(input: &[u8]) -> Parsed<'_, Qos> {
    let (rest, (size, count, global)) = (
        long(Field::PrefetchSize),
        short(Field::PrefetchCount),
        bit(Field::Global),
    )
        .parse_complete(input)?;
    let qos = Qos {
        prefetch_size: PrefetchSize::from_wire(size),
        prefetch_count: Prefetch::from_wire(count),
        global,
    };
    Ok((rest, qos))
}

fn consume(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (_, queue, consumer_tag, bits, arguments)) = (
        short(Field::Reserved1),
        foreign_text(Field::Queue),
        short_str(Field::ConsumerTag),
        octet(Field::NoLocal).map(ConsumeBits::from_bits_truncate),
        table(Field::Arguments),
    )
        .parse_complete(input)?;
    let consume = Consume {
        queue,
        consumer_tag,
        no_local: bits.contains(ConsumeBits::NO_LOCAL),
        no_ack: bits.contains(ConsumeBits::NO_ACK),
        exclusive: bits.contains(ConsumeBits::EXCLUSIVE),
        no_wait: bits.contains(ConsumeBits::NO_WAIT),
        arguments,
    };
    Ok((rest, Method::Consume(consume)))
}

fn cancel(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (consumer_tag, no_wait)) =
        (short_str(Field::ConsumerTag), bit(Field::NoWait)).parse_complete(input)?;
    Ok((
        rest,
        Method::Cancel(Cancel {
            consumer_tag,
            no_wait,
        }),
    ))
}

#[cfg_attr(not(target_os = "none"), inline)]
pub(super) fn deliver(input: &[u8]) -> Parsed<'_, Deliver<'_>> {
    let (input, consumer_tag) = short_str(Field::ConsumerTag)(input)?;
    let (input, delivery_tag) = tag(input)?;
    let (input, redelivered) = bit(Field::Redelivered)(input)?;
    let (input, exchange) = foreign_text(Field::Exchange)(input)?;
    let (rest, routing_key) = foreign_text(Field::RoutingKey)(input)?;
    let deliver = Deliver {
        consumer_tag,
        delivery_tag,
        redelivered,
        exchange,
        routing_key,
    };
    Ok((rest, deliver))
}

fn get(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (_, queue, no_ack)) = (
        short(Field::Reserved1),
        short_str(Field::Queue),
        bit(Field::NoAck),
    )
        .parse_complete(input)?;
    Ok((rest, Method::Get(Get { queue, no_ack })))
}

fn get_ok(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (delivery_tag, redelivered, exchange, routing_key, message_count)) = (
        tag,
        bit(Field::Redelivered),
        foreign_text(Field::Exchange),
        foreign_text(Field::RoutingKey),
        long(Field::MessageCount),
    )
        .parse_complete(input)?;
    let get_ok = GetOk {
        delivery_tag,
        redelivered,
        exchange,
        routing_key,
        message_count,
    };
    Ok((rest, Method::GetOk(get_ok)))
}

#[inline]
pub(super) fn ack(input: &[u8]) -> Parsed<'_, Ack> {
    let (rest, (delivery_tag, multiple)) =
        (tag_or_zero, bit(Field::Multiple)).parse_complete(input)?;
    Ok((
        rest,
        Ack {
            delivery_tag,
            multiple,
        },
    ))
}

fn nack(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (delivery_tag, bits)) = (
        tag_or_zero,
        octet(Field::Multiple).map(NackBits::from_bits_truncate),
    )
        .parse_complete(input)?;
    let nack = Nack {
        delivery_tag,
        multiple: bits.contains(NackBits::MULTIPLE),
        requeue: bits.contains(NackBits::REQUEUE),
    };
    Ok((rest, Method::Nack(nack)))
}

fn reject(input: &[u8]) -> Parsed<'_, Method<'_>> {
    let (rest, (delivery_tag, requeue)) =
        (tag_or_zero, bit(Field::Requeue)).parse_complete(input)?;
    Ok((
        rest,
        Method::Reject(Reject {
            delivery_tag,
            requeue,
        }),
    ))
}

fn close(input: &[u8]) -> Parsed<'_, Close<'_>> {
    let (rest, (reply_code, reply_text, class_id, method_id)) = (
        short(Field::ReplyCode).map(ReplyCode::from_wire),
        foreign_text(Field::ReplyText),
        short(Field::ClassId),
        short(Field::MethodId),
    )
        .parse_complete(input)?;
    Ok((
        rest,
        Close {
            reply_code,
            reply_text,
            class_id,
            method_id,
        },
    ))
}
