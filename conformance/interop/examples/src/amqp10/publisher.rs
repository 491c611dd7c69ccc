//! Publishes to several addresses, within the broker's credit and its session window.

use amqp10_flow::{
    Attach, Begin, Blocked, Ended, Event, Frame, Handle, LinkCredit, LinkId, Outcome, Reservation,
    Serial, SessionWindow, Subject,
};
use anyhow::{Context, Result, bail};
use bytes::Bytes;
use scopeguard::{ScopeGuard, guard};

use super::peer::Peer;

pub struct Publisher {
    peer: Peer,
    links: Vec<LinkId>,
    /// What is left of the message being sent. It outlives any future, so none can cut it short.
    rest: Option<(LinkId, Bytes)>,
    /// How many have been begun, which makes each tag different.
    messages: u64,
    accepted: u64,
}

impl Publisher {
    pub async fn connect(url: &str, addresses: &[&str]) -> Result<Self> {
        let (mut peer, mut links) = (Peer::connect(url, LinkCredit::STOP).await?, Vec::new());
        peer.send(&Frame::new(0, Begin::new(SessionWindow::MAX)))?;
        for (number, address) in (0..).zip(addresses) {
            let attach = Attach::sender(address, Handle(number), Serial::new(0));
            let event = peer.send(&Frame::new(0, attach.with_addresses("us", address)))?;
            links.extend(event.link());
        }
        Ok(Self {
            peer,
            links,
            rest: None,
            messages: 0,
            accepted: 0,
        })
    }

    /// Waits for credit on the address at position `at`, and only then for the encoded message. If
    /// this is cancelled, nothing is sent and no credit is lost.
    pub async fn publish(&mut self, at: usize, message: impl Future<Output = Bytes>) -> Result<()> {
        let link = *self.links.get(at).context("there is no such address")?;
        loop {
            match self.peer.machine.can_send(link) {
                Ok(()) if self.rest.is_none() => break,
                Err(Blocked::Closed) => bail!("the link was refused or detached"),
                _ => self.turn().await?,
            }
        }
        let machine = &mut self.peer.machine;
        let place = guard(machine.reserve(link)?, |unspent| machine.give_back(unspent));
        self.rest = Some((link, message.await));
        self.messages += 1;
        let place = ScopeGuard::into_inner(place);
        self.send_what_may_go(Some(place))
    }

    /// Waits for every outcome, and gives how many messages the broker accepted.
    pub async fn close(mut self) -> Result<u64> {
        while self.rest.is_some() || self.peer.machine.outstanding() > 0 {
            self.turn().await?;
        }
        self.peer.close().await.map(|()| self.accepted)
    }

    async fn turn(&mut self) -> Result<()> {
        let count = |ended| {
            if let Ended::Delivery { fate, .. } = ended {
                self.accepted += u64::from(fate.outcome() == Some(Outcome::Accepted));
            }
        };
        match self.peer.turn(count).await?.0 {
            Event::DrainRequested(link) => self.peer.machine.finish_drain(link)?,
            Event::Closed(Subject::Link(link)) => _ = self.rest.take_if(|it| it.0 == link),
            _ => {}
        }
        self.send_what_may_go(None)
    }

    /// The first frame spends the reservation, and the others need only the session window.
    fn send_what_may_go(&mut self, mut place: Option<Reservation>) -> Result<()> {
        while let Some((link, rest)) = &mut self.rest
            && (place.is_some() || self.peer.machine.can_send(*link).is_ok())
        {
            let tag = self.messages.to_be_bytes();
            let (channel, mut transfer) = self.peer.machine.transfer(*link, &tag)?;
            let part = rest.split_to(rest.len().min(self.peer.max_payload));
            (transfer.payload, transfer.more) = (&part, !rest.is_empty());
            let frame = Frame::new(channel, transfer);
            match place.take() {
                Some(place) => self.peer.machine.sent_reserved(place, &frame)?,
                None => self.peer.machine.sent_frame(&frame, drop)?,
            };
            self.peer.put(&frame)?;
            self.rest.take_if(|_| !transfer.more);
        }
        Ok(())
    }
}
