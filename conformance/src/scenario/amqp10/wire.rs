//! The peer's frames, as arguments and encoded.

use alloc::{format, vec::Vec};

use amqp10_flow::wire::Performative;
use amqp10_flow::{
    Attach, Detach, Disposition, ErrorInfo, Handle, Outcome, Role, Serial, Terminus,
};

use super::{Begin, Flow, Transfer};
use crate::scenario::script::{Action, Watch, encoded};

/// An amqp-value section that holds `true`.
const MESSAGE: &[u8] = &[0x00, 0x53, 0x77, 0x41];

fn encode(performative: Performative<'_>) -> Vec<u8> {
    encoded(|out| performative.on_channel(0).encode(out))
}

pub fn with_begin<W: Watch>(action: Action<W>, begin: Begin, answers: bool) -> Action<W> {
    action
        .with("next_outgoing_id", begin.next_outgoing_id)
        .with("incoming_window", begin.incoming_window)
        .with("outgoing_window", begin.outgoing_window)
        .wire([encode(Performative::Begin(amqp10_flow::Begin {
            remote_channel: answers.then_some(0),
            ..begin.into()
        }))])
}

pub fn with_flow<W: Watch>(action: Action<W>, flow: Flow) -> Action<W> {
    action
        .with("next_incoming_id", flow.next_incoming_id)
        .with("incoming_window", flow.incoming_window)
        .with("next_outgoing_id", flow.next_outgoing_id)
        .with("outgoing_window", flow.outgoing_window)
        .with("handle", flow.handle)
        .with("delivery_count", flow.delivery_count)
        .with("link_credit", flow.link_credit)
        .with("available", flow.available)
        .with("drain", flow.drain)
        .with("echo", flow.echo)
        .wire([encode(Performative::Flow(flow.into()))])
}

/// A sender's if it has a count, or else a receiver's.
pub fn attach(handle: u32, initial_delivery_count: Option<u32>) -> Vec<u8> {
    let name = format!("link{handle}");
    let attach = match initial_delivery_count {
        Some(count) => Attach::sender(&name, Handle(handle), Serial::new(count)),
        None => Attach::receiver(&name, Handle(handle)),
    };
    let node = Some(Terminus::Address(&name));
    encode(Performative::Attach(Attach {
        source: node,
        target: node,
        ..attach
    }))
}

/// A sender's `attach` with only its name, handle and role, and a `detach` with the reason.
pub fn refusal(handle: u32) -> [Vec<u8>; 2] {
    const SENDER: u8 = 0x42;
    let (name, handle) = (format!("link{handle}"), Handle(handle));
    // Our encoder refuses a sender's without a count, so this is a receiver's, whose role is last.
    let mut attach = encode(Performative::Attach(Attach::receiver(&name, handle)));
    attach.pop();
    attach.push(SENDER);
    let error = Some(ErrorInfo {
        condition: "amqp:not-found",
        description: None,
        info: None,
    });
    let detach = Detach {
        handle,
        closed: true,
        error,
    };
    [attach, encode(Performative::Detach(detach))]
}

/// The whole message is in the delivery's last frame.
pub fn transfer(transfer: Transfer) -> Vec<u8> {
    let (id, tag) = (
        Serial::new(transfer.delivery_id),
        transfer.delivery_id.to_be_bytes(),
    );
    encode(Performative::Transfer(amqp10_flow::Transfer {
        settled: transfer.settled.then_some(true),
        more: transfer.more,
        payload: if transfer.more { &[] } else { MESSAGE },
        ..amqp10_flow::Transfer::new(Handle(transfer.handle), id, &tag)
    }))
}

pub fn disposition(first: u32, last: u32) -> Vec<u8> {
    encode(Performative::Disposition(Disposition {
        last: Some(Serial::new(last)),
        ..Disposition::settle(Role::Receiver, Serial::new(first), Outcome::Accepted)
    }))
}
