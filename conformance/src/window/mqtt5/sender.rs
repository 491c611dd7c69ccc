//! The end that publishes.

use mqtt5_flow::wire::Packet;
use mqtt5_flow::{
    self as mqtt, AckKind, Blocked, PacketId, Progress, Publish, QoS, Resend, Violation,
};

use super::handshake::{Handshake, Role};
use crate::Storage;
use crate::window::{self, Delivery, DeliveryId, Endpoint, NotDue, Outcome, Window};

/// Publishes at QoS 1, unless the caller changes a packet's QoS before reporting it as sent.
///
/// A resumed session repeats the identifiers of the messages that the caller sends again, and
/// gives up those that the caller passes over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    machine: mqtt::Sender<S::Mqtt5>,
    handshake: Handshake,
}

impl<S: Storage> Sender<S> {
    /// An end with no connection yet.
    #[must_use]
    pub const fn new(role: Role) -> Self {
        Self {
            machine: mqtt::Sender::disconnected(),
            handshake: Handshake::new(role),
        }
    }

    fn shake_hands(&mut self, packet: &Packet<'_>) {
        if let Some(opened) = self.handshake.advance(packet) {
            // This fails only on an open connection, and a handshake finishes once.
            let _ = self.machine.open(opened.peer_limit, opened.session, |_| {});
        }
    }

    fn resends(&self) -> impl Iterator<Item = mqtt::Delivery> {
        self.machine
            .resend_plan()
            .filter_map(|resend| match resend {
                Resend::Publish(delivery) => Some(delivery),
                Resend::Pubrel(_) => None,
            })
    }

    fn sent_publish(&mut self, delivery: mqtt::Delivery) -> Result<Delivery, NotDue> {
        let Some(id) = delivery.packet_id() else {
            return Ok(Delivery::Unwindowed);
        };
        while let Some(passed) = self
            .machine
            .resend_due()
            .and_then(mqtt::Delivery::packet_id)
            .filter(|next| *next != id)
        {
            self.machine.skip_resend(passed).map_err(|_| NotDue)?;
        }
        self.machine.sent_publish(delivery).map_err(|_| NotDue)?;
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
        self.handshake
            .packet_due(None)
            .or_else(|| self.machine.pubrel_due().map(Packet::Ack))
    }

    fn sent(&mut self, packet: &Packet<'_>) -> Result<Option<Delivery>, NotDue> {
        match packet {
            Packet::Publish(publish) => return self.sent_publish(publish.delivery).map(Some),
            Packet::Ack(ack) if ack.kind == AckKind::Pubrel => {
                self.machine
                    .sent_pubrel(ack.packet_id)
                    .map_err(|_| NotDue)?;
            }
            _ => self.shake_hands(packet),
        }
        Ok(None)
    }

    fn disconnected(&mut self) {
        self.machine.disconnect();
        self.handshake.restart();
    }
}

impl<S: Storage> window::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        Window::room_for(self.machine.allowance().into())
    }

    fn delivery_due(&self, earlier: Option<DeliveryId>) -> Option<Packet<'static>> {
        let resend = match self.machine.can_send(QoS::AtLeastOnce) {
            Ok(()) => None,
            Err(Blocked::Resend) => self
                .resends()
                .find(|resend| resend.packet_id().map(delivery_id) == earlier),
            Err(_) => return None,
        };
        let delivery =
            resend.or_else(|| self.machine.next_id().map(mqtt::Delivery::AtLeastOnce))?;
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
        match packet {
            Packet::Ack(ack) if ack.kind != AckKind::Pubrel => match self.machine.on_ack(ack)? {
                // PUBREC has settled it already.
                _ if ack.kind == AckKind::Pubcomp => {}
                Progress::Received | Progress::Completed => {
                    settled(delivery_id(ack.packet_id), Outcome::Accepted);
                }
                Progress::Refused(_) => settled(delivery_id(ack.packet_id), Outcome::Rejected),
            },
            _ => self.shake_hands(packet),
        }
        Ok(())
    }
}
