//! The frame that states a setting.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Flow, LinkFlow, Serial};
use amqp091_qos::Qos;
use amqp091_qos::wire::Method;
use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Connect, ReceiveMaximum};

use crate::mapping::{System, Value, ValueError};

/// Where the AMQP 1.0 sender's counters start: just below the wrap.
pub(super) const START: Serial = Serial::new(u32::MAX);

/// The bytes that the cross-check gives a sender for a setting: a `flow`, a CONNECT or a
/// `basic.qos`. There are none for a product, or for an absent prefetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carrier {
    bytes: [u8; 64],
    len: usize,
}

impl Carrier {
    /// Encodes `value`, even if it is Receive Maximum 0.
    ///
    /// # Errors
    ///
    /// The number does not fit the protocol's field.
    pub fn of(system: System, value: Value) -> Result<Self, ValueError> {
        let mut bytes = [0; 64];
        let len = match system {
            System::Amqp10 => {
                let link = LinkFlow {
                    delivery_count: Some(START),
                    link_credit: value.link_credit()?,
                    ..LinkFlow::default()
                };
                // The session window never binds.
                let session = Flow {
                    next_incoming_id: Some(START),
                    incoming_window: u32::MAX,
                    ..Flow::default()
                };
                let flow = Performative::Flow(session.with_link(link));
                flow.on_channel(0).encode(&mut bytes).ok()
            }
            System::Mqtt5 => connect(value.field()?, &mut bytes),
            System::Amqp091 => value.prefetch()?.and_then(|prefetch| {
                Method::Qos(Qos::new(prefetch))
                    .on_channel(1)
                    .encode(&mut bytes)
                    .ok()
            }),
            _ => None,
        };
        let len = len.unwrap_or(0);
        Ok(Self { bytes, len })
    }

    /// The whole frame.
    #[must_use]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }
}

fn connect(number: Option<u16>, bytes: &mut [u8]) -> Option<usize> {
    /// Where the property's value lies in a CONNECT that has no other (section 3.1.2).
    const FIELD: core::ops::Range<usize> = 14..16;

    let connect = Connect {
        clean_start: true,
        receive_maximum: number.map(|_| ReceiveMaximum::MIN),
        ..Connect::default()
    };
    let len = Packet::Connect(connect).encode(bytes).ok()?;
    // No encoder writes 0, and it is for the decoder to refuse it.
    if let Some(number) = number {
        *bytes.get_mut(FIELD)?.first_chunk_mut()? = number.to_be_bytes();
    }
    Some(len)
}
