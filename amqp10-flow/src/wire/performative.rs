//! Reads the fields of each performative, in the specification's order.

use super::code;
use super::composite::{Fields, FirstFault, descriptor, list};
use super::error::DecodeErrorKind as Kind;
use super::fault::Fault;
use super::opaque::{map, symbols, terminus};
use super::primitive::{
    Parsed, any, boolean, out_of_range, prose, string, symbol, ubyte, uint, ulong, ushort, variable,
};
use crate::{
    Attach, Begin, DeliveryState, Described, Detach, Disposition, End, ErrorInfo, Flow, Handle,
    LinkCredit, Performative, ReceiverSettleMode, Role, SenderSettleMode, Serial, Transfer,
};

/// Any performative, by a descriptor from `begin`'s to `end`'s.
pub(super) fn performative<'a>(
    descriptor: u8,
    fields: &mut Fields<'a, '_>,
    payload: &'a [u8],
) -> Performative<'a> {
    match descriptor {
        code::BEGIN => begin(fields).into(),
        code::ATTACH => attach(fields).into(),
        code::FLOW => flow(fields).into(),
        code::TRANSFER => transfer(fields, payload).into(),
        code::DISPOSITION => disposition(fields).into(),
        code::DETACH => detach(fields).into(),
        _ => end(fields).into(),
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn begin<'a>(fields: &mut Fields<'a, '_>) -> Begin<'a> {
    Begin {
        remote_channel: fields.optional(ushort),
        next_outgoing_id: Serial::new(fields.mandatory(uint)),
        incoming_window: fields.mandatory(uint),
        outgoing_window: fields.mandatory(uint),
        handle_max: Handle(fields.optional(uint).unwrap_or(u32::MAX)),
        offered_capabilities: fields.optional(symbols),
        desired_capabilities: fields.optional(symbols),
        properties: fields.optional(map),
    }
}

fn attach<'a>(fields: &mut Fields<'a, '_>) -> Attach<'a> {
    Attach {
        name: fields.mandatory(string),
        handle: Handle(fields.mandatory(uint)),
        role: role(fields.mandatory(boolean)),
        snd_settle_mode: fields.or_default(snd_settle_mode),
        rcv_settle_mode: fields.or_default(rcv_settle_mode),
        source: fields.optional(|input| terminus(code::SOURCE, input)),
        target: fields.optional(|input| terminus(code::TARGET, input)),
        unsettled: fields.optional(map),
        incomplete_unsettled: fields.or_default(boolean),
        initial_delivery_count: fields.optional(uint).map(Serial::new),
        max_message_size: fields.optional(ulong),
        offered_capabilities: fields.optional(symbols),
        desired_capabilities: fields.optional(symbols),
        properties: fields.optional(map),
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn flow<'a>(fields: &mut Fields<'a, '_>) -> Flow<'a> {
    Flow {
        next_incoming_id: fields.optional(uint).map(Serial::new),
        incoming_window: fields.mandatory(uint),
        next_outgoing_id: Serial::new(fields.mandatory(uint)),
        outgoing_window: fields.mandatory(uint),
        handle: fields.optional(uint).map(Handle),
        delivery_count: fields.optional(uint).map(Serial::new),
        link_credit: fields.optional(uint).map(LinkCredit::from_wire),
        available: fields.optional(uint),
        drain: fields.or_default(boolean),
        echo: fields.or_default(boolean),
        properties: fields.optional(map),
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn transfer<'a>(fields: &mut Fields<'a, '_>, payload: &'a [u8]) -> Transfer<'a> {
    Transfer {
        handle: Handle(fields.mandatory(uint)),
        delivery_id: fields.optional(uint).map(Serial::new),
        delivery_tag: delivery_tag(fields),
        message_format: fields.optional(uint),
        settled: fields.optional(boolean),
        more: fields.or_default(boolean),
        rcv_settle_mode: fields.optional(rcv_settle_mode),
        state: fields.nested(delivery_state),
        resume: fields.or_default(boolean),
        aborted: fields.or_default(boolean),
        batchable: fields.or_default(boolean),
        payload,
    }
}

#[cfg_attr(not(target_os = "none"), inline(always))]
pub(super) fn disposition<'a>(fields: &mut Fields<'a, '_>) -> Disposition<'a> {
    Disposition {
        role: role(fields.mandatory(boolean)),
        first: Serial::new(fields.mandatory(uint)),
        last: fields.optional(uint).map(Serial::new),
        settled: fields.or_default(boolean),
        state: fields.nested(delivery_state),
        batchable: fields.or_default(boolean),
    }
}

fn detach<'a>(fields: &mut Fields<'a, '_>) -> Detach<'a> {
    Detach {
        handle: Handle(fields.mandatory(uint)),
        closed: fields.or_default(boolean),
        error: fields.nested(error_info),
    }
}

fn end<'a>(fields: &mut Fields<'a, '_>) -> End<'a> {
    let error = fields.nested(error_info);
    End { error }
}

pub(super) fn error_info<'a>(input: &'a [u8], fault: &mut FirstFault) -> Parsed<'a, ErrorInfo<'a>> {
    let (input, Some(code::ERROR)) = descriptor(input)? else {
        return Err(Fault::UNKNOWN_DESCRIPTOR.into());
    };
    let (rest, list) = list(input)?;
    let error = list.read_noting(fault, code::ERROR, |fields| ErrorInfo {
        condition: fields.mandatory(symbol),
        description: fields.optional(prose),
        info: fields.optional(map),
    });
    Ok((rest, error))
}

pub(super) fn delivery_state<'a>(
    input: &'a [u8],
    fault: &mut FirstFault,
) -> Parsed<'a, DeliveryState<'a>> {
    let (input, Some(number @ code::RECEIVED..=code::MODIFIED)) = descriptor(input)? else {
        return any(input).map(|(rest, other)| (rest, DeliveryState::Other(Described(other))));
    };
    let (rest, list) = list(input)?;
    let state = list.read_noting(fault, number, |fields| match number {
        code::ACCEPTED => DeliveryState::Accepted,
        code::RELEASED => DeliveryState::Released,
        code::REJECTED => DeliveryState::Rejected {
            error: fields.nested(error_info),
        },
        code::MODIFIED => DeliveryState::Modified {
            delivery_failed: fields.or_default(boolean),
            undeliverable_here: fields.or_default(boolean),
            message_annotations: fields.optional(map),
        },
        _ => DeliveryState::Received {
            section_number: fields.mandatory(uint),
            section_offset: fields.mandatory(ulong),
        },
    });
    Ok((rest, state))
}

/// Section 2.8.1.
const fn role(receiver: bool) -> Role {
    if receiver {
        Role::Receiver
    } else {
        Role::Sender
    }
}

fn snd_settle_mode(input: &[u8]) -> Parsed<'_, SenderSettleMode> {
    match ubyte(input)? {
        (rest, 0) => Ok((rest, SenderSettleMode::Unsettled)),
        (rest, 1) => Ok((rest, SenderSettleMode::Settled)),
        (rest, 2) => Ok((rest, SenderSettleMode::Mixed)),
        (_, other) => out_of_range(other, 2),
    }
}

#[cfg_attr(not(target_os = "none"), inline)]
fn rcv_settle_mode(input: &[u8]) -> Parsed<'_, ReceiverSettleMode> {
    match ubyte(input)? {
        (rest, 0) => Ok((rest, ReceiverSettleMode::First)),
        (rest, 1) => Ok((rest, ReceiverSettleMode::Second)),
        (_, other) => out_of_range(other, 1),
    }
}

#[cfg_attr(not(target_os = "none"), inline)]
fn delivery_tag<'a>(fields: &mut Fields<'a, '_>) -> Option<&'a [u8]> {
    let tag = fields.optional(|input| variable(code::BINARY8, input))?;
    if tag.len() > Transfer::MAX_TAG_LEN {
        let value = u32::try_from(tag.len()).unwrap_or(u32::MAX);
        fields.refuse(Kind::OutOfRange { value, max: 32 });
    }
    Some(tag)
}
