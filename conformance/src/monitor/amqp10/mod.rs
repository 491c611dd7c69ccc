//! Follows an AMQP 1.0 connection, with an observer for each session and link.

mod judge;
mod link;
mod pairs;
mod remarks;
mod session;

use amqp10_flow::{
    Begin,
    wire::{self, DecodeErrorKind, Decoded, Frame, MaxSize, OtherKind, Performative},
};

use super::{
    finding::Kind,
    journal::Journal,
    options::{PerSide, Protocol, Side},
    report::Scope,
    shape::{self, Probe},
    stream::{self, Step},
};
use judge::Section;
use pairs::Pairs;
use session::Session;

#[derive(Clone, Debug, Default)]
pub(super) struct Follower {
    sessions: Pairs<Session>,
    /// Which sides have had frames go unread.
    lost: PerSide<bool>,
}

impl Follower {
    fn performative(
        &mut self,
        from: Side,
        channel: u16,
        frame: &Performative<'_>,
        journal: &mut Journal,
    ) {
        let number = u32::from(channel);
        match frame {
            Performative::Begin(begin) => self.begin(from, channel, begin, journal),
            Performative::End(end) => {
                remarks::with_error(end.error, |error| {
                    journal.close(from, Scope::Session(channel), error)
                });
                self.end(from, number, journal);
            }
            _ => {
                let known = self.sessions.key(from, number);
                if known.is_none() && journal.complete {
                    return journal.accuse(
                        Kind::IllegalValue,
                        from,
                        None,
                        Section("2.5.5"),
                        format_args!("a frame came on channel {channel}, which has no session"),
                    );
                }
                let key = known.unwrap_or_else(|| {
                    let guess = self.sessions.guess(from, number);
                    let key = guess.unwrap_or_else(|| {
                        self.sessions
                            .insert(from, number, Session::new(channel, from))
                    });
                    if let Some(session) = self.sessions.get_mut(key) {
                        session.pair_by_guess();
                    }
                    key
                });
                if let Some(session) = self.sessions.get_mut(key) {
                    session.performative(from, frame, journal);
                }
            }
        }
    }

    fn begin(&mut self, from: Side, channel: u16, begin: &Begin<'_>, journal: &mut Journal) {
        let number = u32::from(channel);
        // If the channel is in use, its `end` went unread.
        self.end(from, number, journal);
        let remote = begin.remote_channel.map(u32::from);
        let answered = (remote.and_then(|remote| self.sessions.key(from.peer(), remote)))
            .filter(|&key| self.sessions.answer(key, from, number));
        let key = answered.unwrap_or_else(|| {
            self.sessions
                .insert(from, number, Session::new(channel, from))
        });
        if let (None, Some(remote)) = (answered, remote) {
            self.end(from.peer(), remote, journal);
            self.sessions.answer(key, from.peer(), remote);
        }
        if let Some(session) = self.sessions.get_mut(key) {
            if answered.is_none() && remote.is_some() {
                session.pair_by_guess();
            }
            session.begin(from, begin, journal);
        }
    }

    fn end(&mut self, from: Side, number: u32, journal: &mut Journal) {
        if let Some(session) = self.sessions.find(from, number) {
            session.stop(journal);
        }
        if let Some(session) = self.sessions.release(from, number) {
            session.retire(journal);
        }
    }
}

impl stream::Follower for Follower {
    const PROBE: Probe = shape::amqp10;

    fn read(&mut self, from: Side, input: &[u8], journal: &mut Journal) -> Step {
        let decoded = wire::decode_head(input, MaxSize::ANY);
        let (head, used) = match &decoded {
            Ok(Decoded::Complete { value, used }) => (value, used),
            Ok(Decoded::NeedMore(_)) => return Step::NeedMore,
            // 2.2: a server refuses a version by naming its own.
            Err(error) if matches!(error.kind(), DecodeErrorKind::UnsupportedProtocol { .. }) => {
                return Step::Frame(8);
            }
            Err(error) => {
                journal.accuse(Kind::Malformed, from, None, Section("2.3"), error);
                return Step::Broken;
            }
        };
        match &head.frame {
            Frame::Performative {
                channel,
                performative,
            } => {
                self.performative(from, *channel, performative, journal);
            }
            Frame::Other(other) if other.kind() == OtherKind::Close => {
                remarks::with_error(other.error(), |error| {
                    journal.close(from, Scope::Connection, error)
                });
                self.sessions
                    .values_mut()
                    .for_each(|session| session.stop(journal));
            }
            _ => {}
        }
        Step::Frame(used.saturating_add(head.remaining))
    }

    fn protocol(&self) -> Protocol {
        Protocol::Amqp10
    }

    fn lose(&mut self, from: Side, journal: &mut Journal) {
        *self.lost.of_mut(from) = true;
        // A handle can pass to another link unnoticed only if both sides' frames were lost.
        let unpaired = self.lost.client && self.lost.server;
        for session in self.sessions.values_mut() {
            session.lose(unpaired, journal);
        }
    }

    fn finish(self, journal: &mut Journal) {
        for session in self.sessions.into_values() {
            session.retire(journal);
        }
    }
}
