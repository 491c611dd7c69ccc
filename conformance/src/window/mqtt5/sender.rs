//! The end that publishes.

use mqtt5_flow::{
    self as mqtt, AckKind, Blocked, Ended, Event, Fixed, Packet, PacketId, Publish, QoS, Resend,
    Violation,
};

use super::end::{End, Role};
use crate::storage::Storage;
use crate::window::traits::{self, Delivery, DeliveryId, Endpoint, LegState, NotDue, Outcome};
use crate::window::width::Window;

/// Publishes at QoS 1, unless the caller changes a packet's QoS before reporting it as sent.
///
/// A resumed session repeats the identifiers of the messages that the caller sends again, and
/// gives up those that the caller passes over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    machine: End<S::Mqtt5, Fixed<0>>,
}

impl<S: Storage> Sender<S> {
    /// An end with no connection yet.
    #[must_use]
    pub const fn new(role: Role) -> Self {
        Self {
            machine: End::new(role),
        }
    }

    /// The ledger, while the connection is open. Nothing is published before CONNACK.
    fn open(&self) -> Option<&mqtt::Sender<S::Mqtt5>> {
        (self.machine.state() == LegState::Open).then(|| self.machine.sender())
    }

    fn sent_publish(&mut self, packet: &Packet<'_>, id: PacketId) -> Result<Delivery, NotDue> {
        self.open().ok_or(NotDue)?;
        let sender = self.machine.sender_mut();
        while let Some(passed) = sender
            .resend_due()
            .and_then(mqtt::Delivery::packet_id)
            .filter(|next| *next != id)
        {
            sender.skip_resend(passed).map_err(|_| NotDue)?;
        }
        self.machine.sent_frame(packet).map_err(|_| NotDue)?;
        Ok(Delivery::Unsettled(delivery_id(id)))
    }
}

fn delivery_id(id: PacketId) -> DeliveryId {
    DeliveryId(id.to_wire().into())
}

impl<S: Storage> Endpoint for Sender<S> {
    type Frame<'a> = Packet<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Packet<'static>> {
        // A PUBLISH to resend needs its message, so it comes from `delivery_due`.
        let pubrel = || self.open()?.pubrel_due().map(Packet::Ack);
        self.machine.handshake_due(None).or_else(pubrel)
    }

    fn sent(&mut self, packet: &Packet<'_>) -> Result<Option<Delivery>, NotDue> {
        match packet {
            Packet::Publish(publish) => {
                let id = publish.delivery.packet_id();
                let sent = id.map_or(Ok(Delivery::Unwindowed), |id| self.sent_publish(packet, id));
                return sent.map(Some);
            }
            Packet::Ack(ack) if ack.kind == AckKind::Pubrel => {
                self.machine.sent_frame(packet).map_err(|_| NotDue)?;
            }
            Packet::Connect(_) | Packet::Connack(_) => _ = self.machine.shake_hands(*packet),
            _ => {}
        }
        Ok(None)
    }

    fn disconnected(&mut self) {
        self.machine.disconnect();
    }

    fn leg_state(&self, _: usize) -> LegState {
        self.machine.state()
    }
}

impl<S: Storage> traits::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        Window::room_for(self.open().map_or(0, mqtt::Sender::allowance).into())
    }

    fn delivery_due(&self, earlier: Option<DeliveryId>) -> Option<Packet<'static>> {
        let sender = self.open()?;
        let resend = match sender.can_send(QoS::AtLeastOnce) {
            Ok(()) => None,
            Err(Blocked::Resend) => sender.resend_plan().find_map(|resend| match resend {
                Resend::Publish(delivery) if delivery.packet_id().map(delivery_id) == earlier => {
                    Some(delivery)
                }
                _ => None,
            }),
            Err(_) => return None,
        };
        let delivery = resend.or_else(|| sender.next_id().map(mqtt::Delivery::AtLeastOnce))?;
        Some(Packet::Publish(Publish {
            dup: resend.is_some(),
            ..Publish::new(delivery, "", &[])
        }))
    }

    fn on_frame(
        &mut self,
        packet: &Packet<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Violation> {
        let is_pubcomp = match packet {
            Packet::Ack(ack) if ack.kind != AckKind::Pubrel => ack.kind == AckKind::Pubcomp,
            Packet::Disconnect(_) => false,
            Packet::Connect(_) | Packet::Connack(_) => {
                self.machine.shake_hands(*packet);
                return Ok(());
            }
            // These belong to the other direction.
            _ => return Ok(()),
        };
        let verdict = self.machine.on_frame(packet, |ended| match ended {
            // PUBREC has settled it already.
            _ if is_pubcomp => {}
            Ended::Sent(id, mqtt::Outcome::Accepted) => settled(delivery_id(id), Outcome::Accepted),
            Ended::Sent(id, mqtt::Outcome::Refused(_)) => {
                settled(delivery_id(id), Outcome::Rejected);
            }
            _ => {}
        });
        if let Event::Receipt(id) = verdict.event {
            settled(delivery_id(id), Outcome::Accepted);
        }
        verdict.strict().map(drop)
    }
}
