//! What both roles share: a session with `N` links, its handshake, and which leg each link is.

use core::hash::{Hash, Hasher};

use amqp10_flow::{
    self as amqp, Attach, Begin, Connection, Ended, Event, Fixed, Frame, Handle, LinkCredit,
    LinkId, Performative, Policy, Role, Serial, SessionWindow, Storage, Subject, Value, Verdict,
};

use crate::window::traits::{LegState, NotDue};

const CHANNEL: u16 = 0;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session<S: Storage, V: Value, const N: usize> {
    pub machine: Connection<S, V, Fixed<N>, Fixed<1>>,
    pub legs: Legs<N>,
    role: Role,
    start: Serial,
    /// Our `begin`'s channel and first transfer-id, once it has gone.
    begun: Option<(u16, Serial)>,
    peers_channel: Option<u16>,
    /// The peer sent its `begin` before it had ours.
    has_crossed: bool,
}

// This takes the machine's ledgers and leaves out its tables, whose slots differ with the order in
// which deliveries ended. The model checks tell states apart by hash, and know the deliveries.
impl<S: Storage, V: Value, const N: usize> Hash for Session<S, V, N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let machine = &self.machine;
        (self.legs, self.begun, self.peers_channel, self.has_crossed).hash(state);
        (machine.outstanding(), machine.frame_due()).hash(state);
        for link in (0..N).filter_map(|leg| self.legs.link(leg)) {
            let session = machine.session_of(link).and_then(|id| machine.session(id));
            (session, machine.sender(link), machine.receiver(link)).hash(state);
        }
    }
}

/// Each leg's link, from our `attach` on. Legs attach in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Legs<const N: usize>([(Option<LinkId>, LegState); N]);

impl<const N: usize> Legs<N> {
    pub fn link(&self, leg: usize) -> Option<LinkId> {
        self.0.get(leg)?.0
    }

    pub fn leg(&self, link: LinkId) -> Option<usize> {
        (0..N).find(|&leg| self.link(leg) == Some(link))
    }

    pub fn state(&self, leg: usize) -> LegState {
        self.0
            .get(leg)
            .map_or(LegState::Closed, |(_, state)| *state)
    }

    fn next_to_attach(&self) -> Option<usize> {
        (0..N).find(|&leg| self.link(leg).is_none() && self.state(leg) == LegState::Opening)
    }

    fn follow(&mut self, event: Event) {
        let after = match event {
            Event::Opened(Subject::Link(_)) => LegState::Open,
            Event::Refused(_) => LegState::Refused,
            Event::Closed(_) => LegState::Closed,
            _ => return,
        };
        for (link, state) in &mut self.0 {
            if !state.has_ended() && (event.link().is_none() || event.link() == *link) {
                *state = after;
            }
        }
    }
}

impl<S: Storage, V: Value, const N: usize> Session<S, V, N> {
    /// The transfer-id and the delivery-counts start at `start`.
    pub const fn new(role: Role, start: Serial) -> Self {
        Self {
            machine: Connection::new(Policy::OnSettlement, LinkCredit::STOP),
            legs: Legs([(None, LegState::Opening); N]),
            role,
            start,
            begun: None,
            peers_channel: None,
            has_crossed: false,
        }
    }

    pub fn disconnected(&mut self) {
        *self = Self::new(self.role, self.start);
    }

    pub fn frame_due(&self) -> Option<Frame<'static>> {
        let Some(leg) = self.legs.next_to_attach() else {
            return self.machine.frame_due();
        };
        let Some((channel, _)) = self.begun else {
            // Credit is the only limit, so the session window is as wide as it can be.
            let begin = amqp::Session::new(self.start, SessionWindow::MAX).begin_due()?;
            return Some(Frame::new(CHANNEL, begin));
        };
        let handle = Handle(leg.try_into().ok()?);
        let attach = match self.role {
            Role::Sender => Attach::sender("", handle, self.start),
            Role::Receiver => Attach::receiver("", handle),
        };
        Some(Frame::new(channel, attach))
    }

    pub fn sent(
        &mut self,
        frame: &Frame<'_>,
        ended: impl FnMut(Ended<V>),
    ) -> Result<Event, NotDue> {
        let mut attaching = None;
        let event = match *frame {
            Frame::Performative {
                channel,
                performative: Performative::Begin(begin),
            } => {
                let answer = Frame::new(channel, answering(begin, self.peers_channel));
                let event = self.machine.sent_frame(&answer, ended);
                event.inspect(|_| self.begun = Some((channel, begin.next_outgoing_id)))
            }
            Frame::Performative {
                performative: Performative::Attach(attach),
                ..
            } => {
                let leg = self
                    .legs
                    .next_to_attach()
                    .filter(|_| attach.role == self.role);
                attaching = Some(leg.ok_or(NotDue)?);
                self.machine.sent_frame(frame, ended)
            }
            _ => self.machine.sent_frame(frame, ended),
        };
        let event = event.map_err(|_| NotDue)?;
        if let Some((link, _)) = attaching.and_then(|leg| self.legs.0.get_mut(leg)) {
            *link = event.link();
        }
        self.legs.follow(event);
        Ok(event)
    }

    /// `ended` hears the leg of each delivery that the frame ends.
    pub fn on_frame(
        &mut self,
        frame: &Frame<'_>,
        mut ended: impl FnMut(usize, Ended<V>),
    ) -> Verdict {
        let mut frame = *frame;
        if let Frame::Performative {
            channel,
            performative,
        } = &mut frame
        {
            let (our_channel, first_id) = self.begun.unzip();
            match performative {
                Performative::Begin(begin) if self.peers_channel.is_none() => {
                    self.peers_channel = Some(*channel);
                    self.has_crossed = begin.remote_channel.is_none();
                    *begin = answering(*begin, our_channel);
                }
                // A peer that has answered must state this id. One that has not may leave it out,
                // which means our first (section 2.5.6).
                Performative::Flow(flow) if self.has_crossed => {
                    flow.next_incoming_id = flow.next_incoming_id.or(first_id);
                }
                _ => {}
            }
        }
        let verdict = self.machine.on_frame(&frame, |end| {
            if let Some(leg) = link_of(end).and_then(|link| self.legs.leg(link)) {
                ended(leg, end);
            }
        });
        self.legs.follow(verdict.event);
        verdict
    }
}

/// There is one session, so the second `begin` answers the first, even if the two have crossed.
fn answering(begin: Begin<'_>, remote_channel: Option<u16>) -> Begin<'_> {
    Begin {
        remote_channel,
        ..begin
    }
}

/// The link of a delivery that has ended.
pub fn link_of<V>(ended: Ended<V>) -> Option<LinkId> {
    match ended {
        Ended::Delivery { ticket, .. } => Some(ticket.link()),
        _ => None,
    }
}

/// A lone link's performative as a frame. Callers may report an `attach` with its name or without,
/// so the machine sees none.
pub fn lone_frame(mut performative: Performative<'_>) -> Frame<'_> {
    if let Performative::Attach(attach) = &mut performative {
        attach.name = "";
    }
    Frame::Performative {
        channel: CHANNEL,
        performative,
    }
}

/// A due frame as a lone link's performative. Answering `detach` and `end` is its caller's.
pub fn lone_performative(frame: Frame<'static>) -> Option<Performative<'static>> {
    match frame {
        Frame::Performative {
            performative: Performative::Detach(_) | Performative::End(_),
            ..
        } => None,
        Frame::Performative { performative, .. } => Some(performative),
        _ => None,
    }
}
