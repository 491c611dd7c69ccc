//! A session's two windows of transfer frames (section 2.5.6).

use crate::counter::{Counter, Miscount};
use crate::grant::{Grant, remaining};
use crate::violation::verdict;
use crate::{
    Begin, Blocked, End, Flow, Misuse, Serial, Transfer, Violation, ViolationKind as Kind,
};

/// How many transfer frames a session lets its peer have in flight. 0 is shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SessionWindow(u32);

impl SessionWindow {
    /// The widest window that every peer can take: 2^31-1 frames.
    pub const MAX: Self = Self(Serial::MAX_DISTANCE);

    /// A window of `frames`, or [`MAX`](Self::MAX) if that is less.
    #[must_use]
    pub const fn frames(frames: u32) -> Self {
        if frames < Self::MAX.0 {
            Self(frames)
        } else {
            Self::MAX
        }
    }

    /// The number of frames.
    #[must_use]
    pub const fn get(self) -> u32 {
        self.0
    }
}

impl Begin<'_> {
    /// A request for a session that keeps `window` open, and numbers its frames from 0. Set
    /// `remote_channel` to make it an answer.
    #[must_use]
    pub fn new(window: SessionWindow) -> Self {
        Self {
            incoming_window: window.0,
            outgoing_window: SessionWindow::MAX.0,
            ..Self::default()
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Flags: u16 {
        const BEGUN = 1 << 0;
        const ENDED = 1 << 1;
        /// Our `end` had an error, so the peer's frames are dropped.
        const DISCARDING = 1 << 2;
        const PEER_BEGUN = 1 << 3;
        const PEER_ENDED = 1 << 4;
        /// The peer has shown that it has our `begin`.
        const PEER_INFORMED = 1 << 5;
        const ECHO_OWED = 1 << 6;
        const ECHO_WANTED = 1 << 7;
        const RESIZED = 1 << 8;
        /// A delivery has been sent, so the next one's id is fixed.
        const NUMBERED = 1 << 9;
        /// The peer's window runs from an id that it guessed before our `begin`.
        const GUESSED = 1 << 10;
    }
}

/// One end of a session: how many transfer frames may go each way, over all its links.
///
/// Give it every `begin`, `flow`, `transfer` and `end` of the session, in both directions. After
/// each, ask [`flow_due`](Self::flow_due): the incoming window refills when half is used, whatever
/// the links do. To send a link's flow, join it to [`flow`](Self::flow). A
/// [`Connection`](crate::Connection) makes these calls for you.
///
/// ```
/// use amqp10_flow::{Begin, Blocked, Handle, Serial, Session, SessionWindow, Transfer};
///
/// let mut session = Session::new(Serial::new(0), SessionWindow::frames(400));
/// let begin = session.begin_due().unwrap();
/// session.sent_begin(&begin)?;
/// session.on_begin(&Begin { incoming_window: 1, ..Begin::default() })?;
///
/// session.sent_transfer(&Transfer::new(Handle(0), session.next_delivery_id(), b"tag"))?;
/// assert_eq!(session.can_send(), Err(Blocked::SessionWindow));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Session {
    incoming: Grant,
    window: SessionWindow,
    /// Until our `begin`, the id that the peer has guessed.
    initial_outgoing_id: Serial,
    next_outgoing_id: Serial,
    next_delivery_id: Serial,
    /// What the peer believes is left of our outgoing window.
    outgoing_window: u32,
    remote_incoming_window: u32,
    remote_outgoing_window: u32,
    flags: Flags,
}

impl Session {
    /// A session that numbers its frames from `next_outgoing_id`, and keeps `window` open.
    #[must_use]
    pub const fn new(next_outgoing_id: Serial, window: SessionWindow) -> Self {
        Self {
            incoming: Grant::NEW,
            window,
            initial_outgoing_id: next_outgoing_id,
            next_outgoing_id,
            next_delivery_id: Serial::new(0),
            outgoing_window: 0,
            remote_incoming_window: 0,
            remote_outgoing_window: 0,
            flags: Flags::empty(),
        }
    }

    /// The id of the next frame from the peer, once its `begin` has arrived.
    #[must_use]
    pub fn next_incoming_id(&self) -> Option<Serial> {
        self.flags
            .contains(Flags::PEER_BEGUN)
            .then_some(self.incoming.count())
    }

    /// The implicit id of our next transfer frame.
    #[must_use]
    pub const fn next_outgoing_id(&self) -> Serial {
        self.next_outgoing_id
    }

    /// The id that the peer has opened its window from, if it did so before our `begin`. Begin
    /// with this id, since any other moves the window by the difference.
    #[must_use]
    pub fn presumed_id(&self) -> Option<Serial> {
        self.flags
            .contains(Flags::GUESSED)
            .then_some(self.initial_outgoing_id)
    }

    /// The delivery-id for our next delivery, on any link: one more than the last, from 0.
    #[must_use]
    pub const fn next_delivery_id(&self) -> Serial {
        self.next_delivery_id
    }

    /// How many frames are left of the window that we last announced.
    #[must_use]
    pub const fn incoming_window(&self) -> u32 {
        self.incoming.latest()
    }

    /// How many more frames we may send.
    #[must_use]
    pub const fn remote_incoming_window(&self) -> u32 {
        self.remote_incoming_window
    }

    /// How many more frames the peer said that it could send. It limits nothing.
    #[must_use]
    pub const fn remote_outgoing_window(&self) -> u32 {
        self.remote_outgoing_window
    }

    /// Whether a transfer frame may be sent, on any link.
    ///
    /// # Errors
    /// The session is not open at both ends, or the peer's window is shut.
    #[inline]
    pub const fn can_send(&self) -> Result<(), Blocked> {
        if !self.is_open() || !self.flags.contains(Flags::PEER_BEGUN) {
            Err(Blocked::NotAttached)
        } else if self.remote_incoming_window == 0 {
            Err(Blocked::SessionWindow)
        } else {
            Ok(())
        }
    }

    /// Resizes the incoming window. Frames within a wider one, once announced, are still accepted.
    pub fn set_window(&mut self, window: SessionWindow) {
        self.window = window;
        self.flags.insert(Flags::RESIZED);
    }

    /// Makes a flow due that asks for the peer's state. Many peers never answer.
    pub fn request_echo(&mut self) {
        self.flags.insert(Flags::ECHO_WANTED);
    }

    /// Our `begin`, until it is sent. Set its `remote_channel` if it answers the peer's.
    #[must_use]
    pub fn begin_due(&self) -> Option<Begin<'static>> {
        (!self.flags.contains(Flags::BEGUN)).then(|| Begin {
            next_outgoing_id: self.next_outgoing_id,
            ..Begin::new(self.window)
        })
    }

    /// The session half of a flow, as of now. [`Flow::with_link`] adds a link half.
    #[cfg_attr(not(target_os = "none"), inline)]
    #[must_use]
    pub fn flow(&self) -> Flow<'static> {
        Flow {
            next_incoming_id: self.next_incoming_id(),
            incoming_window: self.window.0,
            next_outgoing_id: self.next_outgoing_id,
            outgoing_window: SessionWindow::MAX.0,
            ..Flow::default()
        }
    }

    /// The flow that the session needs sent, if any. Any link's flow refills the window as well.
    #[must_use]
    pub fn flow_due(&self) -> Option<Flow<'static>> {
        self.is_flow_due().then(|| Flow {
            echo: self.flags.contains(Flags::ECHO_WANTED),
            ..self.flow()
        })
    }

    /// The peer's `begin` arrived.
    ///
    /// # Errors
    /// It is the second.
    pub fn on_begin(&mut self, begin: &Begin<'_>) -> Result<(), Violation> {
        if self.flags.contains(Flags::PEER_BEGUN) {
            return Err(Kind::SessionState.ignored());
        }
        self.flags.insert(Flags::PEER_BEGUN);
        self.flags
            .set(Flags::PEER_INFORMED, begin.remote_channel.is_some());
        self.incoming.start_at(begin.next_outgoing_id);
        self.remote_incoming_window = begin.incoming_window;
        self.remote_outgoing_window = begin.outgoing_window;
        Ok(())
    }

    /// A flow arrived, with or without a handle. Its link half goes to the link whatever this says.
    ///
    /// # Errors
    /// The peer's session is not open; or a field is wrong, and the flow was applied as written.
    pub fn on_flow(&mut self, flow: &Flow<'_>) -> Result<(), Violation> {
        if !self.admits()? {
            return Ok(());
        }
        let begun = self.flags.contains(Flags::BEGUN);
        let reading = Counter::stepping(
            begun.then_some(self.initial_outgoing_id),
            self.next_outgoing_id,
            self.flags.contains(Flags::PEER_INFORMED),
        )
        .read(flow.next_incoming_id, flow.incoming_window);
        // Our first id is not fixed yet, so `sent_begin` does the sum.
        if !begun {
            self.initial_outgoing_id = flow.next_incoming_id.unwrap_or_default();
            self.flags
                .set(Flags::GUESSED, flow.next_incoming_id.is_some());
        }
        self.remote_incoming_window = reading.left;
        self.remote_outgoing_window = flow.outgoing_window;
        self.incoming.move_to(flow.next_outgoing_id);
        if flow.next_incoming_id.is_some() && begun {
            self.flags.insert(Flags::PEER_INFORMED);
        }
        if flow.echo && flow.handle.is_none() {
            self.flags.insert(Flags::ECHO_OWED);
        }
        judge_flow(flow, reading.fault)
    }

    /// A transfer frame arrived, on any link.
    ///
    /// # Errors
    /// The peer's session is not open; or the frame overran the window, and was counted.
    #[inline]
    pub fn on_transfer(&mut self) -> Result<(), Violation> {
        if !self.admits()? {
            return Ok(());
        }
        self.remote_outgoing_window = self.remote_outgoing_window.saturating_sub(1);
        verdict(count_frame(&mut self.incoming))
    }

    /// The peer's `end` arrived.
    ///
    /// # Errors
    /// The peer's session is not open.
    pub fn on_end(&mut self) -> Result<(), Violation> {
        self.admits()?;
        self.flags.insert(Flags::PEER_ENDED);
        Ok(())
    }

    /// Our `begin` went out. Its counters hold, whoever built it.
    ///
    /// # Errors
    /// It is the second.
    pub fn sent_begin(&mut self, begin: &Begin<'_>) -> Result<(), Misuse> {
        if self.flags.contains(Flags::BEGUN) {
            return Err(Kind::SessionState.into());
        }
        if let Some(presumed) = self.presumed_id() {
            self.remote_incoming_window = remaining(
                self.remote_incoming_window,
                presumed,
                begin.next_outgoing_id,
            );
        }
        self.flags.remove(Flags::GUESSED);
        self.flags.insert(Flags::BEGUN);
        self.initial_outgoing_id = begin.next_outgoing_id;
        self.next_outgoing_id = begin.next_outgoing_id;
        self.announced(begin.incoming_window, begin.outgoing_window);
        Ok(())
    }

    /// Our flow went out, with or without a handle.
    ///
    /// # Errors
    /// The session is not open, or a field is wrong or out of date.
    #[inline]
    pub fn sent_flow(&mut self, flow: &Flow<'_>) -> Result<(), Misuse> {
        let left = self.check_flow(flow)?;
        self.count_flow(flow, left);
        Ok(())
    }

    /// Our transfer frame went out, on any link.
    ///
    /// # Errors
    /// As for [`can_send`](Self::can_send).
    #[inline]
    pub fn sent_transfer(&mut self, transfer: &Transfer<'_>) -> Result<(), Blocked> {
        self.can_send()?;
        self.count_transfer(transfer);
        Ok(())
    }

    /// Our `end` went out. If it has an error, later frames from the peer change nothing
    /// (section 2.5.4).
    ///
    /// # Errors
    /// Our `begin` has not been sent, or our `end` has.
    pub fn sent_end(&mut self, end: &End<'_>) -> Result<(), Misuse> {
        self.check_sending()?;
        self.flags.insert(Flags::ENDED);
        self.flags.set(Flags::DISCARDING, end.error.is_some());
        Ok(())
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn is_flow_due(&self) -> bool {
        let (left, window) = (self.incoming.latest(), self.window.0);
        let refill = left != window && (left <= window / 2 || self.flags.contains(Flags::RESIZED));
        let due = refill
            || self.outgoing_window == 0
            || self.flags.intersects(Flags::ECHO_OWED | Flags::ECHO_WANTED);
        due && self.is_open()
    }

    /// Whether our deliveries have gone past `id`.
    #[inline]
    pub(crate) const fn has_used(&self, id: Serial) -> bool {
        self.flags.contains(Flags::NUMBERED) && self.next_delivery_id.is_after(id)
    }

    /// Our `begin` is out, and neither side has ended.
    #[inline]
    pub(crate) const fn is_open(&self) -> bool {
        self.flags.contains(Flags::BEGUN)
            && !self.flags.intersects(Flags::ENDED.union(Flags::PEER_ENDED))
    }

    /// Whether a frame from the peer is to be applied, or dropped.
    #[inline]
    pub(crate) const fn admits(&self) -> Result<bool, Violation> {
        if !self.flags.contains(Flags::PEER_BEGUN) || self.flags.contains(Flags::PEER_ENDED) {
            return Err(Kind::SessionState.ignored());
        }
        Ok(!self.flags.contains(Flags::DISCARDING))
    }

    #[inline]
    pub(crate) const fn check_sending(&self) -> Result<(), Misuse> {
        if !self.flags.contains(Flags::BEGUN) || self.flags.contains(Flags::ENDED) {
            return Err(Misuse::WouldViolate(Kind::SessionState));
        }
        Ok(())
    }

    /// The rules of section 2.7.4 for the session half of our own flow. Gives the window that it
    /// leaves.
    pub(crate) fn check_flow(&self, flow: &Flow<'_>) -> Result<u32, Misuse> {
        self.check_sending()?;
        if flow.next_outgoing_id != self.next_outgoing_id {
            return Err(Misuse::Stale {
                field: "flow.next-outgoing-id",
            });
        }
        let reading = Counter::stepping(self.next_incoming_id(), self.incoming.count(), true)
            .read(flow.next_incoming_id, flow.incoming_window);
        match judge_flow(flow, reading.fault) {
            Ok(()) => Ok(reading.left),
            Err(violation) => Err(violation.kind().into()),
        }
    }

    /// Counts a flow that has been checked, and leaves a window of `left`.
    pub(crate) fn count_flow(&mut self, flow: &Flow<'_>, left: u32) {
        self.announced(left, flow.outgoing_window);
        self.flags.remove(Flags::ECHO_OWED);
        if flow.echo {
            self.flags.remove(Flags::ECHO_WANTED);
        }
    }

    /// Counts a transfer frame that the window lets through.
    #[inline]
    pub(crate) fn count_transfer(&mut self, transfer: &Transfer<'_>) {
        self.next_outgoing_id = self.next_outgoing_id.plus(1);
        self.remote_incoming_window = self.remote_incoming_window.saturating_sub(1);
        self.outgoing_window = self.outgoing_window.saturating_sub(1);
        // A later frame may repeat the id of a delivery that others have since overtaken.
        if let Some(id) = transfer.delivery_id.filter(|id| !self.has_used(*id)) {
            self.next_delivery_id = id.plus(1);
            self.flags.insert(Flags::NUMBERED);
        }
    }

    #[inline]
    fn announced(&mut self, incoming_window: u32, outgoing_window: u32) {
        self.incoming.restate(incoming_window);
        self.outgoing_window = outgoing_window;
        if incoming_window == self.window.0 {
            self.flags.remove(Flags::RESIZED);
        }
    }
}

/// The verdict on a flow's session half (section 2.7.4).
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn judge_flow(flow: &Flow<'_>, miscount: Option<Miscount>) -> Result<(), Violation> {
    // This is `graver`, written out because firmware pays some 140 bytes for the call.
    let miscount = miscount.map(Miscount::of_session);
    match (miscount, flow.stray_link_field()) {
        (Some(fault), stray) if !fault.is_harmless() || stray.is_none() => Err(fault),
        (_, stray) => verdict(stray.map(|field| Kind::LinkFieldWithoutHandle { field })),
    }
}

/// Counts one transfer frame against a window.
#[inline]
pub(crate) fn count_frame(window: &mut Grant) -> Option<Kind> {
    let overrun = window.highest() == 0;
    window.advance(1);
    overrun.then(|| Kind::WindowOverrun {
        next_incoming_id: window.count(),
        limit: window.limit(),
    })
}
