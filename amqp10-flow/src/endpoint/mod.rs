//! A session, one link and its unsettled deliveries, driven by one call per frame.

mod link;
mod transfer;

pub use link::Link;

use crate::link::destroys;
use crate::violation::graver;
use crate::{
    Attach, Begin, Delivery, Detach, Disposition, Effect, End, Flow, Handle, Misuse,
    ReceiverSettleMode, Role, Session, Storage, Unsettled, Violation, ViolationKind as Kind,
};

/// A session with one link: `Endpoint<Sender, _>` or `Endpoint<Receiver, _>`.
///
/// Give each frame that arrives to its `on_` method. Give each frame to its `sent_` method as you
/// commit it to the connection, and write it only on `Ok`. After either, ask
/// [`flow_due`](Self::flow_due). The [crate's documentation](crate) shows a consumer.
///
/// `S` must hold every unsettled delivery that a receiver's window lets in. Nothing checks that
/// beforehand, since deliveries that come settled need no room.
///
/// A [`Connection`](crate::Connection) does all this for any number of sessions and links, takes
/// every frame through one call, and refuses more mistakes. Prefer it in new code.
///
/// ```
/// use amqp10_flow::{
///     Attach, Begin, Endpoint, Fixed, Flow, Handle, LinkCredit, Sender, Serial, Session,
///     SessionWindow, Transfer,
/// };
///
/// let (handle, zero) = (Handle(0), Serial::new(0));
/// let session = Session::new(zero, SessionWindow::MAX);
/// let mut producer = Endpoint::<_, Fixed<8>>::new(session, Sender::new());
/// producer.sent_begin(&producer.begin_due().unwrap())?;
/// producer.sent_attach(&Attach::sender("orders", handle, zero))?;
/// producer.on_begin(&Begin::default())?;
/// producer.on_attach(&Attach::receiver("orders", handle))?;
///
/// // Credit for five, but a session window of one frame.
/// producer.on_flow(&Flow {
///     next_incoming_id: Some(zero),
///     incoming_window: 1,
///     handle: Some(handle),
///     delivery_count: Some(zero),
///     link_credit: Some(LinkCredit::from_wire(5)),
///     ..Flow::default()
/// })?;
/// producer.sent_transfer(&Transfer::new(handle, producer.session().next_delivery_id(), b"1"))?;
/// assert_eq!((producer.link().allowance(), producer.allowance()), (4, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint<L: Link, S: Storage> {
    session: Session,
    link: L,
    unsettled: Unsettled<S>,
    peer_handle: Option<Handle>,
}

impl<L: Link, S: Storage> Endpoint<L, S> {
    /// Joins a session to a link that is not yet attached.
    #[must_use]
    pub const fn new(session: Session, link: L) -> Self {
        Self {
            session,
            link,
            unsettled: Unsettled::new(),
            peer_handle: None,
        }
    }

    /// The session.
    #[must_use]
    pub const fn session(&self) -> &Session {
        &self.session
    }

    /// The session, for its commands. Frames go through the endpoint.
    pub const fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// The link.
    #[must_use]
    pub const fn link(&self) -> &L {
        &self.link
    }

    /// The link, for its commands. Frames and releases go through the endpoint.
    pub const fn link_mut(&mut self) -> &mut L {
        &mut self.link
    }

    /// The deliveries that await settlement.
    #[must_use]
    pub const fn unsettled(&self) -> &Unsettled<S> {
        &self.unsettled
    }

    /// How many deliveries await settlement.
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.unsettled.outstanding()
    }

    /// Our `begin`, until it is sent: see [`Session::begin_due`].
    #[must_use]
    pub fn begin_due(&self) -> Option<Begin<'static>> {
        self.session.begin_due()
    }

    /// The flow to send now, for the link or else for the session. Ask until there is none.
    #[inline]
    #[must_use]
    pub fn flow_due(&self) -> Option<Flow<'static>> {
        match self.link.flow_due() {
            Some(link) if self.session.is_open() => Some(self.session.flow().with_link(link)),
            _ => self.session.flow_due(),
        }
    }

    /// The peer's `begin` arrived.
    ///
    /// # Errors
    /// As for [`Session::on_begin`].
    pub fn on_begin(&mut self, begin: &Begin<'_>) -> Result<(), Violation> {
        self.session.on_begin(begin)
    }

    /// The peer's `attach` arrived.
    ///
    /// # Errors
    /// The session is not open, the attach is for a second link, or the link finds fault with it.
    pub fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        if !self.session.admits()? {
            return Ok(());
        }
        if self
            .peer_handle
            .is_some_and(|handle| handle != attach.handle)
        {
            return Err(Kind::TooManyLinks.ignored());
        }
        let verdict = self.link.on_attach(attach);
        if !verdict.is_err_and(|violation| violation.effect() == Effect::Ignored) {
            self.peer_handle = Some(attach.handle);
        }
        verdict
    }

    /// A flow arrived. Each half is applied whatever is wrong with the other.
    ///
    /// # Errors
    /// The session's violation, or else the link's. A fault goes before a harmless deviation.
    #[inline]
    pub fn on_flow(&mut self, flow: &Flow<'_>) -> Result<(), Violation> {
        if !self.session.admits()? {
            return Ok(());
        }
        let session = self.session.on_flow(flow);
        let link = flow.link().map_or(Ok(()), |link| {
            self.check_peer_handle(link.handle)?;
            self.link.on_flow(&link)
        });
        graver(session, link.map_err(Violation::applied))
    }

    /// A disposition arrived. `released` is called for each delivery that it settles.
    ///
    /// # Errors
    /// The session is not open, or the range runs backwards.
    #[inline]
    pub fn on_disposition(
        &mut self,
        disposition: &Disposition<'_>,
        released: impl FnMut(Delivery),
    ) -> Result<(), Violation> {
        // One in our own role is about the other direction, where nothing is unsettled.
        if !self.session.admits()? || disposition.role == L::ROLE {
            return Ok(());
        }
        self.unsettled
            .settle(disposition, release_on(&mut self.link, released))
    }

    /// The peer's `detach` arrived. If it closes the link or has an error, `released` is called
    /// for each delivery that will now never be settled.
    ///
    /// # Errors
    /// The session is not open, or the handle is not attached.
    pub fn on_detach(
        &mut self,
        detach: &Detach<'_>,
        released: impl FnMut(Delivery),
    ) -> Result<(), Violation> {
        if !self.session.admits()? {
            return Ok(());
        }
        self.check_peer_handle(detach.handle)?;
        self.link.on_detach(detach)?;
        self.peer_handle = None;
        if destroys(detach) {
            self.release_all(released);
        }
        Ok(())
    }

    /// The peer's `end` arrived. `released` is called for each delivery that was still unsettled.
    ///
    /// # Errors
    /// As for [`Session::on_end`].
    pub fn on_end(&mut self, released: impl FnMut(Delivery)) -> Result<(), Violation> {
        self.session.on_end()?;
        self.release_all(released);
        Ok(())
    }

    /// Our `begin` went out.
    ///
    /// # Errors
    /// As for [`Session::sent_begin`].
    pub fn sent_begin(&mut self, begin: &Begin<'_>) -> Result<(), Misuse> {
        self.session.sent_begin(begin)
    }

    /// Our `attach` went out.
    ///
    /// # Errors
    /// The session is not open, or the link refuses it.
    pub fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse> {
        self.session.check_sending()?;
        self.link.sent_attach(attach)
    }

    /// Our flow went out.
    ///
    /// # Errors
    /// The session or the link refuses its half.
    #[inline]
    pub fn sent_flow(&mut self, flow: &Flow<'_>) -> Result<(), Misuse> {
        if let Some(link) = flow.link() {
            self.session.check_flow(flow)?;
            self.link.sent_flow(&link)?;
        }
        self.session.sent_flow(flow)
    }

    /// Our disposition went out. `released` is called for each delivery that it settles.
    ///
    /// # Errors
    /// The session is not open, the role is not ours, the range runs backwards, or it settles a
    /// delivery that the sender must settle first.
    #[inline]
    pub fn sent_disposition(
        &mut self,
        disposition: &Disposition<'_>,
        released: impl FnMut(Delivery),
    ) -> Result<(), Misuse> {
        self.session.check_sending()?;
        if disposition.role != L::ROLE {
            return Err(Kind::WrongRole.into());
        }
        if L::ROLE == Role::Receiver && disposition.settled {
            let mut covered = self.unsettled.covered_by(disposition);
            if let Some(delivery) =
                covered.find(|delivery| delivery.rcv_settle_mode == ReceiverSettleMode::Second)
            {
                return Err(Misuse::SenderSettlesFirst {
                    delivery_id: delivery.id,
                });
            }
        }
        let verdict = self
            .unsettled
            .settle(disposition, release_on(&mut self.link, released));
        verdict.map_err(|violation| violation.kind().into())
    }

    /// Our `detach` went out. If it closes the link or has an error, `released` is called for each
    /// delivery that will now never be settled.
    ///
    /// # Errors
    /// The session is not open, or the handle is not attached.
    pub fn sent_detach(
        &mut self,
        detach: &Detach<'_>,
        released: impl FnMut(Delivery),
    ) -> Result<(), Misuse> {
        self.session.check_sending()?;
        self.link.sent_detach(detach)?;
        if destroys(detach) {
            self.release_all(released);
        }
        Ok(())
    }

    /// Our `end` went out. Deliveries stay outstanding until the peer's arrives.
    ///
    /// # Errors
    /// As for [`Session::sent_end`].
    pub fn sent_end(&mut self, end: &End<'_>) -> Result<(), Misuse> {
        self.session.sent_end(end)
    }

    /// Gives up the deliveries that `lost` picks, with no disposition. Use it when a suspended link
    /// is attached again, since a resumed delivery arrives under a new id (section 2.6.13).
    pub fn remove_if(&mut self, mut lost: impl FnMut(Delivery) -> bool) {
        let mut release = release_on(&mut self.link, |_| {});
        self.unsettled.remove_if(|delivery| {
            let lost = lost(delivery);
            if lost {
                release(delivery);
            }
            lost
        });
    }

    #[inline]
    fn check_peer_handle(&self, handle: Handle) -> Result<(), Violation> {
        if self.peer_handle == Some(handle) {
            Ok(())
        } else {
            Err(Kind::UnattachedHandle.ignored())
        }
    }

    fn release_all(&mut self, mut released: impl FnMut(Delivery)) {
        self.remove_if(|delivery| {
            released(delivery);
            true
        });
    }
}

/// Tells the link of each release, and then the caller.
#[inline]
fn release_on<L: Link>(link: &mut L, mut released: impl FnMut(Delivery)) -> impl FnMut(Delivery) {
    move |delivery| {
        // A link that has been closed has let go of its deliveries already.
        link.release(delivery.id).ok();
        released(delivery);
    }
}
