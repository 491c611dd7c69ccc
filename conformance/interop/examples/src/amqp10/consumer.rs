//! Consumes from several addresses, on two sessions.

use std::collections::HashMap;

use amqp10_flow::{
    Attach, Begin, Connection, Event, Frame, Growable, Handle, LinkCredit, LinkId, Outcome,
    Performative, Policy, SessionWindow, Subject, Terminus, Ticket,
};
use anyhow::{Result, bail};

use super::handshake;
use super::socket::{Socket, decode, reason};

/// Links are known by their position among the addresses.
pub enum News {
    Message {
        link: u32,
        ticket: Ticket,
        sections: Vec<u8>,
    },
    /// The broker has refused or detached a link. The others go on.
    Detached { link: u32, reason: String },
}

pub struct Consumer {
    socket: Socket,
    machine: Connection<Growable, u32>,
    /// The message that is arriving on each link.
    partial: HashMap<LinkId, Vec<u8>>,
}

impl Consumer {
    /// Holds at most `window` unsettled messages from each address.
    pub async fn connect(url: &str, addresses: &[&str], window: LinkCredit) -> Result<Self> {
        let (socket, _) = handshake::open(url).await?;
        let machine = Connection::new(Policy::OnSettlement, window);
        let mut this = Self {
            socket,
            machine,
            partial: HashMap::new(),
        };
        for channel in [0, 1] {
            this.send(&Frame::new(channel, Begin::new(SessionWindow::frames(64))))?;
        }
        for (number, address) in (0..).zip(addresses) {
            let source = Some(Terminus::Address(address));
            let attach = Attach {
                source,
                ..Attach::receiver(address, Handle(number))
            };
            if let Some(link) = this
                .send(&Frame::new((number % 2 == 1).into(), attach))?
                .link()
            {
                this.machine.set_link_value(link, number)?;
            }
        }
        Ok(this)
    }

    /// It is safe to cancel: it waits only where no frame is in hand.
    pub async fn next(&mut self) -> Result<News> {
        loop {
            self.send_due()?;
            let bytes = self.socket.receive().await?;
            let frame = decode(&bytes)?;
            let event = self.machine.on_frame(&frame, drop).strict()?;
            if let (
                Some(ticket),
                Frame::Performative {
                    performative: Performative::Transfer(part),
                    ..
                },
            ) = (event.ticket(), frame)
            {
                self.partial
                    .entry(ticket.link())
                    .or_default()
                    .extend(part.payload);
            }
            let link = event
                .link()
                .and_then(|id| self.machine.link_value(id))
                .unwrap_or_default();
            match event {
                Event::Completed(ticket) => {
                    let sections = self.partial.remove(&ticket.link()).unwrap_or_default();
                    return Ok(News::Message {
                        link,
                        ticket,
                        sections,
                    });
                }
                Event::Aborted(ticket) => _ = self.partial.remove(&ticket.link()),
                Event::Closed(Subject::Link(id)) => {
                    self.partial.remove(&id);
                    return Ok(News::Detached {
                        link,
                        reason: reason(&frame),
                    });
                }
                Event::Closed(_) => {
                    bail!("the broker sent {} with {}", frame.name(), reason(&frame))
                }
                _ => {}
            }
        }
    }

    /// Messages may be accepted in any order.
    pub fn accept(&mut self, ticket: Ticket) -> Result<()> {
        Ok(self.machine.settle(ticket, Outcome::Accepted)?)
    }

    /// Whatever has not been accepted goes back to its queue.
    pub async fn close(mut self) -> Result<()> {
        self.send_due()?;
        self.send(&Frame::CLOSE)?;
        self.socket.await_close().await
    }

    fn send_due(&mut self) -> Result<()> {
        while let Some(frame) = self.machine.frame_due() {
            self.send(&frame)?;
        }
        Ok(())
    }

    fn send(&mut self, frame: &Frame<'_>) -> Result<Event> {
        let event = self.machine.sent_frame(frame, drop)?;
        self.socket.put(frame).map(|()| event)
    }
}
