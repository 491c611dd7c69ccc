//! A publisher that keeps to the broker's Receive Maximum, and whose futures can be cancelled.

use anyhow::{Result, bail};
use mqtt5_flow::{Ended, Event, Outcome, Packet, Publish, QoS, Reservation};

use super::handshake::{self, Machine};
use super::socket::{Socket, decode};

pub struct Publisher {
    client: Machine,
    socket: Socket,
    outcomes: Vec<Outcome>,
}

/// Gives its reservation back if the future that holds it is dropped.
struct Guard<'a>(&'a mut Machine, Option<Reservation>);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        if let Some(reservation) = self.1.take() {
            self.0.give_back(reservation);
        }
    }
}

impl Publisher {
    pub async fn connect(address: &str) -> Result<Self> {
        let (client, socket) = handshake::connect(address, None).await?;
        Ok(Self {
            client,
            socket,
            outcomes: Vec::new(),
        })
    }

    /// Waits for a place in the window, and only then for the payload, so that none is made early.
    pub async fn publish(
        &mut self,
        topic: &str,
        qos: QoS,
        payload: impl Future<Output = Vec<u8>>,
    ) -> Result<()> {
        while self.client.sender.can_send(qos).is_err() {
            self.receive().await?;
        }
        let reservation = self.client.reserve(qos)?;
        let delivery = reservation.delivery();
        let mut guard = Guard(&mut self.client, Some(reservation));
        let payload = payload.await;

        // There is no `await` until the packet is both counted and buffered.
        let packet = Packet::Publish(Publish::new(delivery, topic, &payload));
        packet.encoded_len()?;
        if let Some(reservation) = guard.1.take() {
            guard.0.sent_reserved(reservation, &packet)?;
        }
        self.socket.put(&packet)?;
        self.socket.flush().await
    }

    /// Waits for every acknowledgement, and gives the outcomes in the order that they came.
    pub async fn close(mut self) -> Result<Vec<Outcome>> {
        while self.client.sender.outstanding() > 0 {
            self.receive().await?;
        }
        handshake::disconnect(self.client, self.socket).await?;
        Ok(self.outcomes)
    }

    async fn receive(&mut self) -> Result<()> {
        let bytes = self.socket.receive().await?;
        let verdict = self.client.on_frame(&decode(&bytes)?, |ended| {
            if let Ended::Sent(_, outcome) = ended {
                self.outcomes.push(outcome);
            }
        });
        if let Event::Closed(code) = verdict.strict()? {
            bail!("the broker disconnected with {code}");
        }
        while let Some(packet) = self.client.frame_due() {
            self.client.sent_frame(&packet, drop)?;
            self.socket.put(&packet)?;
        }
        Ok(())
    }
}
