//! Takes a frame to its channel, and keeps what all the channels share.

use core::marker::PhantomData;

use super::channel::{BySide, Channel, Passage};
use super::content::Piece;
use super::event::{Ended, Event, Side, Subject, Verdict, refuse};
use super::map::{Map, Place, mix};
use super::order::{discard, is_publish};
use super::role::Stance;
use crate::{
    Blocked, BodySize, ConnectionBudget, Dialect, Frame, Head, Method, MethodId, Misuse, Receiver,
    SendError, Storage, Support, Violation, ViolationKind,
};

/// One end of a connection. Use it as [`Client`](crate::Client) or [`Server`](crate::Server).
///
/// Give [`Self::on_frame`] every frame that arrives, and [`Self::sent_frame`] every frame before
/// you write it. [`Self::settle`] each message when its work is done. After any of those, send
/// what [`Self::frame_due`] gives until it gives nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub struct Connection<R, S: Storage, C: Storage = S, H: Storage = C> {
    pub(super) blocked: bool,
    pub(super) closed: bool,
    /// Whether each side's `connection.close` awaits its reply.
    pub(super) closing: BySide<bool>,
    pub(super) multiple_acks: bool,
    pub(super) dialect: Dialect,
    /// How many channels have been opened, which is the next one's generation.
    opened: u32,
    pub(super) budget: ConnectionBudget,
    role: PhantomData<R>,
    /// Its queue holds the channels that have a frame due, in the order of their turns. An
    /// observer's holds those that have had a frame since the last loss.
    pub(super) channels: Map<Channel<S, C>, H>,
}

const STRAY: Violation = Violation::new(ViolationKind::StrayContent);

/// What the router needs of a frame. Content is a few words, and takes a shorter way than a method.
pub(super) enum Load<'a> {
    Method(u16, Method<'a>),
    Content(u16, Piece),
    Opening,
    Nothing,
}

impl<'a> Load<'a> {
    #[cfg_attr(not(target_os = "none"), inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn of(Head { frame, remaining }: Head<'a>) -> Self {
        match frame {
            Frame::Method { channel, method } => Self::Method(channel, method),
            Frame::Header { channel, header } => {
                Self::Content(channel, Piece::Header(header.body_size))
            }
            Frame::Body { channel, payload } => {
                // What remains of a frame includes its end octet.
                let len = payload.len().saturating_add(remaining.saturating_sub(1));
                Self::Content(channel, Piece::Body(len.try_into().unwrap_or(u64::MAX)))
            }
            Frame::ProtocolHeader => Self::Opening,
            Frame::Heartbeat => Self::Nothing,
        }
    }
}

impl<S: Storage, C: Storage, H: Storage> Map<Channel<S, C>, H> {
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn place_of(&self, number: u16) -> Option<Place> {
        self.find(
            move || mix(0, number.into()),
            move |it| it.number() == number,
        )
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn numbered(&mut self, number: u16) -> Option<(Place, &mut Channel<S, C>)> {
        self.find_mut(
            move || mix(0, number.into()),
            move |it| it.number() == number,
        )
    }
}

impl<R: Stance, S: Storage, C: Storage, H: Storage> Connection<R, S, C, H> {
    pub(super) const fn start(dialect: Dialect) -> Self {
        Self {
            dialect,
            channels: Map::new(),
            budget: ConnectionBudget::new(),
            opened: 0,
            blocked: false,
            closed: false,
            closing: BySide([false; 2]),
            multiple_acks: true,
            role: PhantomData,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn get(&self, number: u16) -> Option<&Channel<S, C>> {
        self.channels.get(self.channels.place_of(number)?)
    }

    /// The verdict on content that is not ours.
    pub(super) fn on_content(&mut self, from: Side, number: u16, piece: Piece) -> Verdict {
        (self.content(from, number, piece)).unwrap_or_else(|error| Verdict::refusal(&error))
    }

    /// Applies a content header or a body frame. After an error nothing has changed.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn content(
        &mut self,
        from: Side,
        number: u16,
        piece: Piece,
    ) -> Result<Verdict, SendError> {
        let (place, channel) = match self.channels.numbered(number) {
            Some((place, channel)) if !channel.is_closed() => (place, channel),
            None if !self.closed => {
                return Err(Violation::new(ViolationKind::ChannelNotOpen(number)).into());
            }
            _ if R::plays(from) => return Err(Misuse::Closed.into()),
            _ => return Ok(Verdict::NOTHING),
        };
        let content = channel.content.of_mut(from);
        let event = content.take(piece).ok_or(STRAY)?;
        // A size is of no account to a broker that refuses to limit it.
        let limits_size = channel.receiver.ledger.dialect.prefetch_size == Support::Supported;
        if let (Piece::Header(size), true) = (piece, limits_size && content.is_delivery()) {
            if let Err(overrun) = channel.weigh(BodySize(size), &mut self.budget) {
                return Ok(Verdict {
                    event,
                    violation: Some(overrun),
                });
            }
        }
        // The end of our message lets out what was held back behind it.
        if R::plays(from) && channel.owes(from) {
            self.channels.index.enqueue(place);
        }
        Ok(Verdict {
            event,
            violation: None,
        })
    }

    /// Applies a method. After an error nothing has changed.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn method(
        &mut self,
        from: Side,
        number: u16,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        if number == 0 {
            return self.govern(from, method, passage);
        }
        if self.closed {
            return discard::<R>(from, method, passage);
        }
        if matches!(method, Method::ChannelOpen) {
            match self.channels.place_of(number) {
                Some(_) => return refuse(ViolationKind::ChannelInUse(number)),
                None if from == Side::Client => _ = self.open(number)?,
                None => {}
            }
        }
        let Some((place, channel)) = self.channels.numbered(number) else {
            return match method {
                Method::ChannelCloseOk if !R::plays(from) => Ok(()),
                _ => refuse(ViolationKind::ChannelNotOpen(number)),
            };
        };
        if self.blocked && R::plays(from) && is_publish(method) {
            return Err(Blocked::Connection.into());
        }
        channel.swap_budget(&mut self.budget);
        let result = channel.method::<R>(from, method, passage);
        channel.swap_budget(&mut self.budget);
        result?;
        if channel.is_closed() && channel.closing.0 == [false; 2] {
            self.channels.remove(place);
            return Ok(());
        }
        let waits = R::OURS.is_none_or(|side| channel.owes(side));
        // A channel that has had its turn goes to the back.
        if R::plays(from) || !waits {
            self.channels.index.dequeue(place);
        }
        if waits {
            self.channels.index.enqueue(place);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn open(&mut self, number: u16) -> Result<Place, Violation> {
        let no_room = Violation::new(ViolationKind::NoRoomForChannel(number));
        let place = self.channels.vacancy().ok_or(no_room)?;
        let mut channel = Channel::new(Receiver::for_channel(self.dialect, number));
        channel.receiver.generation = self.opened;
        channel.awaits_open_ok = true;
        self.opened = self.opened.wrapping_add(1);
        self.channels.insert(place, channel);
        self.channels.index.file(place, mix(0, number.into()));
        Ok(place)
    }

    /// A method of the connection class.
    #[cold]
    fn govern(
        &mut self,
        from: Side,
        method: &Method<'_>,
        passage: &mut Passage<'_>,
    ) -> Result<(), SendError> {
        let code = match (method, from) {
            (Method::ConnectionClose(close), _) => {
                passage.check_text(close.reply_text);
                *self.closing.of_mut(from) = true;
                Some(close.reply_code)
            }
            (Method::ConnectionCloseOk, _) => {
                *self.closing.of_mut(from.peer()) = false;
                None
            }
            (Method::Other(other), Side::Server) => {
                match other.id {
                    MethodId::CONNECTION_BLOCKED => {
                        (self.blocked, passage.event) = (true, Event::Blocked);
                    }
                    MethodId::CONNECTION_UNBLOCKED => {
                        (self.blocked, passage.event) = (false, Event::Unblocked);
                    }
                    MethodId::CONNECTION_OPEN_OK => {
                        passage.event = Event::Opened(Subject::Connection);
                    }
                    _ => {}
                }
                return Ok(());
            }
            (Method::Other(_), Side::Client) => return Ok(()),
            _ => return refuse(ViolationKind::ChannelNotOpen(0)),
        };
        if core::mem::replace(&mut self.closed, true) {
            return Ok(());
        }
        for place in self.channels.places() {
            self.close_channel(place, passage.ended);
        }
        let subject = Subject::Connection;
        passage.event = Event::Closed { subject, code };
        Ok(())
    }

    pub(super) fn close_channel(&mut self, place: Place, ended: &mut dyn FnMut(Ended)) {
        if let Some(channel) = self.channels.get_mut(place) {
            channel.swap_budget(&mut self.budget);
            channel.close(ended);
            channel.swap_budget(&mut self.budget);
        }
    }

    /// Ends everything. The count of generations goes on, so that old tickets stay old.
    pub(super) fn reset(&mut self, ended: &mut dyn FnMut(Ended)) {
        for place in self.channels.places() {
            self.close_channel(place, ended);
            self.channels.remove(place);
        }
        self.budget = ConnectionBudget::new();
        (self.blocked, self.closed, self.closing) = (false, false, BySide([false; 2]));
    }
}
