//! A session, watched from outside.

use super::origin::Origin;
use crate::counter::Miscount;
use crate::grant::{Grant, remaining};
use crate::session::{count_frame, judge_flow};
use crate::violation::verdict;
use crate::{Begin, Blocked, Flow, Serial, Side, Violation};

/// The transfer frames that go one way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Direction {
    window: Grant,
    origin: Origin,
    /// How far the sending side has set its count back, below an id that it had reached.
    retreat: u32,
    /// The receiving side has been seen to state a window.
    stated: bool,
    /// The receiving side has shown that it has the sending side's `begin`.
    informed: bool,
}

/// Judges both ends of a session, from their frames in the order seen.
///
/// Each [`Violation`] is by the author of the frame just given.
///
/// ```
/// use amqp10_flow::{Begin, Blocked, SessionObserver, Side};
///
/// let mut session = SessionObserver::new();
/// session.on_begin(Side::Client, &Begin::default());
/// session.on_begin(Side::Server, &Begin { incoming_window: 1, ..Begin::default() });
///
/// assert!(session.on_transfer(Side::Client).is_ok());
/// assert_eq!(session.can_send(Side::Client), Err(Blocked::SessionWindow));
/// assert!(session.on_transfer(Side::Client).is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionObserver {
    from_client: Direction,
    from_server: Direction,
}

impl Default for SessionObserver {
    fn default() -> Self {
        Self::new()
    }
}

impl SessionObserver {
    /// For a session whose begins are still to come.
    #[must_use]
    pub const fn new() -> Self {
        Self::starting(Origin::Awaited)
    }

    /// For a session that is running already. Its windows are followed, but overruns are not
    /// judged: a wider one may have been missed, and no frame ever confirms a narrower one.
    #[must_use]
    pub const fn mid_stream() -> Self {
        Self::starting(Origin::Missed)
    }

    const fn starting(origin: Origin) -> Self {
        const fn direction(origin: Origin) -> Direction {
            Direction {
                window: Grant::NEW,
                origin,
                retreat: 0,
                stated: false,
                informed: false,
            }
        }
        Self {
            from_client: direction(origin),
            from_server: direction(origin),
        }
    }

    /// How many more frames `sender` may send under its peer's latest window, if one was seen.
    #[must_use]
    pub fn window(&self, sender: Side) -> Option<u32> {
        let direction = self.from(sender);
        direction.stated.then_some(direction.window.latest())
    }

    /// The id that `sender`'s peer has opened its window from, while `sender`'s `begin` is awaited.
    /// If that `begin` has another id, the early flow did harm.
    #[must_use]
    pub const fn presumed_id(&self, sender: Side) -> Option<Serial> {
        self.from(sender).origin.presumed()
    }

    /// Whether the session lets a frame from `sender` through, as far as is known.
    ///
    /// # Errors
    /// A `begin` is missing, or the latest window is used up.
    pub fn can_send(&self, sender: Side) -> Result<(), Blocked> {
        let origins = [self.from_client.origin, self.from_server.origin];
        if origins.iter().any(|origin| origin.is_awaited()) {
            Err(Blocked::NotAttached)
        } else if self.window(sender) == Some(0) {
            Err(Blocked::SessionWindow)
        } else {
            Ok(())
        }
    }

    /// A `begin` from `author` passed.
    pub fn on_begin(&mut self, author: Side, begin: &Begin<'_>) {
        let (outgoing, incoming) = self.directions(author);
        outgoing
            .origin
            .start(&mut outgoing.window, begin.next_outgoing_id);
        incoming.window.restate(begin.incoming_window);
        incoming.stated = true;
        incoming.informed = begin.remote_channel.is_some();
    }

    /// A flow from `author` passed, with or without a handle.
    ///
    /// # Errors
    /// Its next-incoming-id is early, missing or ahead, or it has link fields and no handle. It
    /// was applied as written.
    pub fn on_flow(&mut self, author: Side, flow: &Flow<'_>) -> Result<(), Violation> {
        let (outgoing, incoming) = self.directions(author);
        if outgoing.origin.is_certain() {
            let reached = outgoing.window.count().plus(outgoing.retreat);
            outgoing.window.move_to(flow.next_outgoing_id);
            outgoing.retreat = remaining(0, reached, flow.next_outgoing_id);
        } else {
            outgoing
                .origin
                .estimate(&mut outgoing.window, flow.next_outgoing_id);
        }
        let (base, now) = (flow.next_incoming_id, incoming.window.count());
        let reading = incoming.origin.read(
            &mut incoming.window,
            (now, incoming.informed),
            base,
            Some(flow.incoming_window),
        );
        incoming
            .window
            .restate(reading.map_or(0, |reading| reading.left));
        incoming.stated = reading.is_some();
        incoming.informed |= base.is_some() && incoming.origin.has_count();
        // The author is not to blame for believing an id that its peer has since taken back.
        let fault = reading.and_then(|reading| reading.fault).filter(|fault| {
            !matches!(fault, Miscount::Ahead { reported, actual }
                if reported.since(*actual) <= incoming.retreat)
        });
        judge_flow(flow, fault)
    }

    /// A transfer frame from `author` passed, on any link.
    ///
    /// # Errors
    /// It overran every window that was announced, and was counted.
    pub fn on_transfer(&mut self, author: Side) -> Result<(), Violation> {
        let (outgoing, _) = self.directions(author);
        outgoing.retreat = outgoing.retreat.saturating_sub(1);
        verdict(count_frame(&mut outgoing.window).filter(|_| outgoing.origin.is_certain()))
    }

    const fn from(&self, sender: Side) -> &Direction {
        match sender {
            Side::Client => &self.from_client,
            Side::Server => &self.from_server,
        }
    }

    /// The frames that `author` sends, and those that it receives.
    const fn directions(&mut self, author: Side) -> (&mut Direction, &mut Direction) {
        match author {
            Side::Client => (&mut self.from_client, &mut self.from_server),
            Side::Server => (&mut self.from_server, &mut self.from_client),
        }
    }
}
