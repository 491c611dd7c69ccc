//! Both directions of a client or a server, and the handshake that sets their limits.

use crate::{
    Connack, Connect, Disconnect, Misuse, PacketId, ReasonCode, ReceiveMaximum, Receiver, Sender,
    Session, Storage, Violation, ViolationKind,
};

/// An exchange that ended with its connection or its session. What is kept for it can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub enum Discarded {
    /// One of our messages, which may or may not have arrived.
    Sent(PacketId),
    /// One of the peer's.
    Received(PacketId),
}

/// The packet to send before closing the connection over the peer's fault (4.13).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub enum Refusal {
    /// From a server that has not accepted the connection (MQTT-3.14.0-1).
    Connack(Connack<'static>),
    /// In every other case.
    Disconnect(Disconnect<'static>),
}

impl Refusal {
    fn connack(code: ReasonCode) -> Self {
        let reason_code = if code.is_failure() && code.fits_connack() {
            code
        } else {
            ReasonCode::PROTOCOL_ERROR
        };
        Self::Connack(Connack {
            reason_code,
            ..Connack::default()
        })
    }

    const fn disconnect(code: ReasonCode) -> Self {
        Self::Disconnect(Disconnect::new(
            if code.is_failure() && code.fits_disconnect() {
                code
            } else {
                ReasonCode::PROTOCOL_ERROR
            },
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Handshake {
    Start,
    Connect {
        limit: Option<ReceiveMaximum>,
        clean_start: bool,
    },
    Accepted,
    Refused,
}

impl Handshake {
    const fn of(connect: &Connect<'_>) -> Self {
        Self::Connect {
            limit: connect.receive_maximum,
            clean_start: connect.clean_start,
        }
    }
}

/// Opens both directions, or neither.
fn open<Tx: Storage, Rx: Storage>(
    (sender, theirs): (&mut Sender<Tx>, Option<ReceiveMaximum>),
    (receiver, ours): (&mut Receiver<Rx>, Option<ReceiveMaximum>),
    connack: &Connack<'_>,
    mut discarded: impl FnMut(Discarded),
) -> Result<Handshake, Misuse> {
    if connack.reason_code.is_failure() {
        return Ok(Handshake::Refused);
    }
    if sender.peer_limit().is_some() {
        return Err(Misuse::Handshake);
    }
    let session = if connack.session_present {
        Session::Resumed
    } else {
        Session::New
    };
    receiver.open(ours, session, |id| discarded(Discarded::Received(id)))?;
    sender.open(theirs, session, |id| discarded(Discarded::Sent(id)))?;
    Ok(Handshake::Accepted)
}

/// A client's flow control. The two directions are independent (3.1.2.11.3): its own CONNECT limits
/// the receiver, and the server's CONNACK limits the sender.
///
/// ```
/// use mqtt5_flow::{Client, Connack, Connect, Fixed, ReceiveMaximum};
///
/// let mut client = Client::<Fixed<32>, Fixed<4>>::new();
/// let ours = ReceiveMaximum::from_wire(4)?;
/// client.sent_connect(&Connect { receive_maximum: Some(ours), ..Connect::default() })?;
/// let theirs = ReceiveMaximum::from_wire(20)?;
/// client.on_connack(&Connack { receive_maximum: Some(theirs), ..Connack::default() }, |_| {})?;
/// assert_eq!((client.sender.allowance(), client.receiver.allowance()), (20, 4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Client<Tx: Storage, Rx: Storage = Tx> {
    /// Messages to the server. Put an imported session here before connecting.
    pub sender: Sender<Tx>,
    /// Messages from the server. Put an imported session here before connecting.
    pub receiver: Receiver<Rx>,
    handshake: Handshake,
}

impl<Tx: Storage, Rx: Storage> Client<Tx, Rx> {
    /// A client with no connection and no session.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            sender: Sender::disconnected(),
            receiver: Receiver::disconnected(),
            handshake: Handshake::Start,
        }
    }

    /// Our CONNECT goes out. Report it before writing it, as it may be refused.
    ///
    /// # Errors
    ///
    /// It is the connection's second, or its Receive Maximum is above the receiver's storage.
    pub fn sent_connect(&mut self, connect: &Connect<'_>) -> Result<(), Misuse> {
        if self.handshake != Handshake::Start {
            return Err(Misuse::Handshake);
        }
        Receiver::<Rx>::check_limit(connect.receive_maximum)?;
        self.sender.sent_connect();
        self.handshake = Handshake::of(connect);
        Ok(())
    }

    /// CONNACK came. If it accepts the connection without a session, `discarded` hears of each
    /// exchange that earlier connections left. If it refuses, the session is kept.
    ///
    /// # Errors
    ///
    /// It answers no CONNECT, or claims a session after Clean Start.
    pub fn on_connack(
        &mut self,
        connack: &Connack<'_>,
        discarded: impl FnMut(Discarded),
    ) -> Result<(), Violation> {
        let unexpected = Violation::new(ViolationKind::UnexpectedConnack);
        let Handshake::Connect { limit, clean_start } = self.handshake else {
            return Err(unexpected);
        };
        if clean_start && connack.session_present {
            return Err(Violation::new(ViolationKind::SessionAfterCleanStart));
        }
        let (sender, receiver) = (
            (&mut self.sender, connack.receive_maximum),
            (&mut self.receiver, limit),
        );
        self.handshake = open(sender, receiver, connack, discarded).map_err(|_| unexpected)?;
        Ok(())
    }

    /// The packet that reports the `code()` of a violation or a decoding error: DISCONNECT. A
    /// code that is no failure of that packet's becomes Protocol Error.
    pub const fn refusal(&self, code: ReasonCode) -> Refusal {
        Refusal::disconnect(code)
    }

    /// The connection ended, as in [`Sender::disconnect`] and [`Receiver::disconnect`].
    pub fn disconnect(&mut self, mut discarded: impl FnMut(Discarded)) {
        self.sender.disconnect();
        self.receiver
            .disconnect(|id| discarded(Discarded::Received(id)));
        self.handshake = Handshake::Start;
    }
}

impl<Tx: Storage, Rx: Storage> Default for Client<Tx, Rx> {
    fn default() -> Self {
        Self::new()
    }
}

/// A server's flow control for one session: the client's CONNECT limits the sender, and its own
/// CONNACK limits the receiver.
///
/// ```
/// use mqtt5_flow::{Connack, Connect, Fixed, ReceiveMaximum, Server};
///
/// let mut server = Server::<Fixed<16>>::new();
/// server.on_connect(&Connect::default())?;
/// let ours = ReceiveMaximum::from_wire(16)?;
/// server.sent_connack(&Connack { receive_maximum: Some(ours), ..Connack::default() }, |_| {})?;
/// assert_eq!((server.sender.allowance(), server.receiver.allowance()), (65_535, 16));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Server<Tx: Storage, Rx: Storage = Tx> {
    /// Messages to the client. Put an imported session here before CONNACK.
    pub sender: Sender<Tx>,
    /// Messages from the client. Put an imported session here before CONNACK.
    pub receiver: Receiver<Rx>,
    handshake: Handshake,
}

impl<Tx: Storage, Rx: Storage> Server<Tx, Rx> {
    /// A server with no connection and no session.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            sender: Sender::disconnected(),
            receiver: Receiver::disconnected(),
            handshake: Handshake::Start,
        }
    }

    /// CONNECT came. When it takes a session over, [`disconnect`](Self::disconnect) first.
    ///
    /// # Errors
    ///
    /// It is the connection's second.
    pub fn on_connect(&mut self, connect: &Connect<'_>) -> Result<(), Violation> {
        if self.handshake != Handshake::Start {
            return Err(Violation::new(ViolationKind::RepeatedConnect));
        }
        self.handshake = Handshake::of(connect);
        Ok(())
    }

    /// Our CONNACK goes out. Report it before writing it, as it may be refused. If it accepts the
    /// connection without a session, `discarded` hears of each exchange that earlier ones left.
    ///
    /// # Errors
    ///
    /// It answers no CONNECT, claims a session after Clean Start, or has a Receive Maximum above
    /// the receiver's storage.
    pub fn sent_connack(
        &mut self,
        connack: &Connack<'_>,
        discarded: impl FnMut(Discarded),
    ) -> Result<(), Misuse> {
        self.handshake = match self.handshake {
            // A CONNECT that did not decode was never reported.
            Handshake::Start if connack.reason_code.is_failure() => Handshake::Refused,
            Handshake::Connect {
                clean_start: true, ..
            } if connack.session_present => {
                return Err(Misuse::SessionAfterCleanStart);
            }
            Handshake::Connect { limit, .. } => open(
                (&mut self.sender, limit),
                (&mut self.receiver, connack.receive_maximum),
                connack,
                discarded,
            )?,
            _ => return Err(Misuse::Handshake),
        };
        Ok(())
    }

    /// The packet that reports the `code()` of a violation or a decoding error: CONNACK until the
    /// connection is accepted, then DISCONNECT. A code that is no failure of that packet's becomes
    /// Protocol Error.
    pub fn refusal(&self, code: ReasonCode) -> Refusal {
        if self.handshake == Handshake::Accepted {
            Refusal::disconnect(code)
        } else {
            Refusal::connack(code)
        }
    }

    /// The connection ended, as in [`Sender::disconnect`] and [`Receiver::disconnect`].
    pub fn disconnect(&mut self, mut discarded: impl FnMut(Discarded)) {
        self.sender.disconnect();
        self.receiver
            .disconnect(|id| discarded(Discarded::Received(id)));
        self.handshake = Handshake::Start;
    }
}

impl<Tx: Storage, Rx: Storage> Default for Server<Tx, Rx> {
    fn default() -> Self {
        Self::new()
    }
}
