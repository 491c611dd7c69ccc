//! Writes the fields of each composite, in the specification's order. A default goes as null.

use super::code;
use super::writer::{Composite, Extent, List, Sink, Value, Variable};
use crate::{
    Attach, Begin, DeliveryState, Detach, Disposition, End, ErrorInfo, Flow, LinkCredit, Map,
    Performative, ReceiverSettleMode, Role, SenderSettleMode, Serial, Symbols, Terminus, Transfer,
};

impl<S: Sink> Composite<S> for Performative<'_> {
    fn fields(&self, list: &mut List<S>) {
        match self {
            Self::Begin(it) => it.fields(list),
            Self::Attach(it) => it.fields(list),
            Self::Flow(it) => it.fields(list),
            Self::Transfer(it) => it.fields(list),
            Self::Disposition(it) => it.fields(list),
            Self::Detach(it) => it.fields(list),
            Self::End(it) => it.fields(list),
        }
    }
}

impl<S: Sink> Composite<S> for Begin<'_> {
    fn fields(&self, list: &mut List<S>) {
        list.optional(self.remote_channel);
        list.field(self.next_outgoing_id.get());
        list.field(self.incoming_window);
        list.field(self.outgoing_window);
        list.optional(Some(self.handle_max.0).filter(|max| *max != u32::MAX));
        list.optional(self.offered_capabilities.map(Symbols::as_encoded));
        list.optional(self.desired_capabilities.map(Symbols::as_encoded));
        list.optional(self.properties.map(Map::as_encoded));
    }
}

impl<S: Sink> Composite<S> for Attach<'_> {
    fn fields(&self, list: &mut List<S>) {
        list.field(string(self.name));
        list.field(self.handle.0);
        list.field(self.role == Role::Receiver);
        list.optional(match self.snd_settle_mode {
            SenderSettleMode::Unsettled => Some(0_u8),
            SenderSettleMode::Settled => Some(1),
            SenderSettleMode::Mixed => None,
        });
        list.optional(Some(self.rcv_settle_mode).filter(|mode| *mode != ReceiverSettleMode::First));
        list.optional(self.source.as_ref().map(|source| (code::SOURCE, source)));
        list.optional(self.target.as_ref().map(|target| (code::TARGET, target)));
        list.optional(self.unsettled.map(Map::as_encoded));
        list.flag(self.incomplete_unsettled);
        list.optional(self.initial_delivery_count.map(Serial::get));
        list.optional(self.max_message_size);
        list.optional(self.offered_capabilities.map(Symbols::as_encoded));
        list.optional(self.desired_capabilities.map(Symbols::as_encoded));
        list.optional(self.properties.map(Map::as_encoded));
    }
}

impl<S: Sink> Composite<S> for Flow<'_> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn fields(&self, list: &mut List<S>) {
        list.optional(self.next_incoming_id.map(Serial::get));
        list.field(self.incoming_window);
        list.field(self.next_outgoing_id.get());
        list.field(self.outgoing_window);
        list.optional(self.handle.map(|handle| handle.0));
        list.optional(self.delivery_count.map(Serial::get));
        list.optional(self.link_credit.map(LinkCredit::to_wire));
        list.optional(self.available);
        list.flag(self.drain);
        list.flag(self.echo);
        list.optional(self.properties.map(Map::as_encoded));
    }
}

impl<S: Sink> Composite<S> for Transfer<'_> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn fields(&self, list: &mut List<S>) {
        list.field(self.handle.0);
        list.optional(self.delivery_id.map(Serial::get));
        list.optional(self.delivery_tag.map(|tag| Variable(code::BINARY8, tag)));
        list.optional(self.message_format);
        list.optional(self.settled);
        list.flag(self.more);
        list.optional(self.rcv_settle_mode);
        list.optional(self.state.as_ref());
        list.flag(self.resume);
        list.flag(self.aborted);
        list.flag(self.batchable);
    }
}

impl<S: Sink> Composite<S> for Disposition<'_> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn fields(&self, list: &mut List<S>) {
        list.field(self.role == Role::Receiver);
        list.field(self.first.get());
        list.optional(self.last.map(Serial::get));
        list.flag(self.settled);
        list.optional(self.state.as_ref());
        list.flag(self.batchable);
    }
}

impl<S: Sink> Composite<S> for Detach<'_> {
    fn fields(&self, list: &mut List<S>) {
        list.field(self.handle.0);
        list.flag(self.closed);
        list.optional(self.error.as_ref());
    }
}

impl<S: Sink> Composite<S> for End<'_> {
    fn fields(&self, list: &mut List<S>) {
        list.optional(self.error.as_ref());
    }
}

impl<S: Sink> Composite<S> for ErrorInfo<'_> {
    fn fields(&self, list: &mut List<S>) {
        list.field(Variable(code::SYMBOL8, self.condition.as_bytes()));
        list.optional(self.description.map(string));
        list.optional(self.info.map(Map::as_encoded));
    }
}

impl Value for &ErrorInfo<'_> {
    fn write(self, out: &mut List<impl Sink>) {
        out.nest(code::ERROR, self);
    }
}

impl Value for &DeliveryState<'_> {
    #[cfg_attr(not(target_os = "none"), inline)]
    fn write(self, out: &mut List<impl Sink>) {
        let descriptor = match self {
            DeliveryState::Accepted => return out.header(code::ACCEPTED, Extent::default()),
            DeliveryState::Released => code::RELEASED,
            DeliveryState::Received { .. } => code::RECEIVED,
            DeliveryState::Rejected { .. } => code::REJECTED,
            DeliveryState::Modified { .. } => code::MODIFIED,
            DeliveryState::Other(other) => return out.put(other.as_encoded()),
        };
        out.nest(descriptor, self);
    }
}

impl<S: Sink> Composite<S> for DeliveryState<'_> {
    fn fields(&self, list: &mut List<S>) {
        match self {
            DeliveryState::Received {
                section_number,
                section_offset,
            } => {
                list.field(*section_number);
                list.field(*section_offset);
            }
            DeliveryState::Rejected { error } => list.optional(error.as_ref()),
            DeliveryState::Modified {
                delivery_failed,
                undeliverable_here,
                message_annotations,
            } => {
                list.flag(*delivery_failed);
                list.flag(*undeliverable_here);
                list.optional(message_annotations.map(Map::as_encoded));
            }
            DeliveryState::Accepted | DeliveryState::Released | DeliveryState::Other(_) => {}
        }
    }
}

/// A terminus, after the descriptor to use if it is only an address.
impl Value for (u8, &Terminus<'_>) {
    fn write(self, out: &mut List<impl Sink>) {
        match self {
            (descriptor, Terminus::Address(address)) => out.nest(descriptor, address),
            (_, Terminus::Encoded(encoded)) => out.put(encoded.as_encoded()),
        }
    }
}

/// A source or a target that is only an address.
impl<S: Sink> Composite<S> for &str {
    fn fields(&self, list: &mut List<S>) {
        list.field(string(self));
    }
}

impl Value for ReceiverSettleMode {
    #[inline]
    fn write(self, out: &mut List<impl Sink>) {
        u8::from(self == Self::Second).write(out);
    }
}

const fn string(text: &str) -> Variable<'_> {
    Variable(code::STRING8, text.as_bytes())
}
