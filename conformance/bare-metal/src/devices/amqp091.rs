//! A whole AMQP 0-9-1 client for a small device: one channel, one consumer, and confirmed publishes.
//!
//! It sits on the ledgers, `Receiver` and `Confirms`, and routes its own frames.

use amqp091_qos::wire::{self, DecodeErrorKind, Decoded, MaxSize};
use amqp091_qos::{
    Ack, AckMode, Allowance, Blocked, Cancel, Close, Confirms, Consume, ConsumerId, ContentHeader,
    Deliver, Delivery, DeliveryTag, Dialect, Fate, Fixed, Frame, Method, MethodId, Misuse, Other,
    Outcome, Prefetch, Qos, QueueKind, Receiver, Reject, ReplyCode, ShortStr, Ticket, Violation,
};

const CHANNEL: u16 = 1;
const CONSUMER: ConsumerId = ConsumerId::FIRST;
const PREFETCH: Prefetch = Prefetch::from_wire(16);
const CONFIRM_WINDOW: Allowance = Allowance::Limited(16);
/// The longest frame that the broker may send. RabbitMQ accepts no lower limit.
const FRAME_MAX: u32 = 8192;
/// In seconds.
const HEARTBEAT: u16 = 60;
/// The longest frame of ours, well within any broker's limit.
pub const FRAME_LEN: usize = 1024;
/// What is left of it beside the framing and a content header's own fields.
const FIELDS_LEN: usize = FRAME_LEN - 20;

/// What is around the client: a transport, and an application.
pub trait Board {
    /// Waits until the transport has room for [`FRAME_LEN`] bytes or more, and lends it.
    fn room(&mut self) -> &mut [u8];
    /// Sends the first `len` bytes of that room.
    fn write(&mut self, len: usize);
    /// Tells the application what happened.
    fn hear(&mut self, news: News<'_>);
}

/// What the application hears.
#[derive(Clone, Copy, Debug)]
pub enum News<'a> {
    /// The channel is open.
    Opened,
    /// A message begins.
    Delivery(&'a Deliver<'a>),
    /// Its size and its properties.
    Header(&'a ContentHeader<'a>),
    /// A piece of its body.
    Body(&'a [u8]),
    /// It is all there, and awaits [`Device::settle`].
    Completed(Ticket),
    /// The publish with this number has ended.
    Published(DeliveryTag, Fate),
    /// The consumer has ended.
    Cancelled,
    /// The connection is of no more use. Hang up once all is written.
    Closed(ReplyCode),
}

/// Whom to log in as, and what to consume.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// The arguments of `connection.start-ok`.
    pub login: &'a [u8],
    /// The arguments of `connection.open`.
    pub virtual_host: &'a [u8],
    /// The queue to consume.
    pub queue: ShortStr<'a>,
    /// The consumer's name, which must not be empty.
    pub consumer_tag: ShortStr<'a>,
}

/// A message to publish.
#[derive(Clone, Copy, Debug)]
pub struct Publish<'a> {
    /// The arguments of `basic.publish`, with `mandatory` off.
    pub route: &'a [u8],
    /// The property flags and the properties.
    pub properties: &'a [u8],
    /// The body, of any length.
    pub body: &'a [u8],
}

/// Why a message was not published. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsent {
    /// It may go after a later frame from the broker.
    Blocked(Blocked),
    /// Its route or its properties do not fit a frame, or the properties lack their flags.
    Illegal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    AwaitsStart,
    AwaitsTune,
    AwaitsOpenOk,
    AwaitsChannel,
    Open,
    /// Our `connection.close`, with this code, awaits its reply.
    Closing(ReplyCode),
    Closed,
}

/// The client. Call [`Self::connect`] on each new connection, and [`Self::disconnect`] at its end.
#[derive(Debug)]
#[repr(C)] // Storage goes last, as a small processor reaches a near field in less code.
pub struct Device<'a> {
    phase: Phase,
    blocked: bool,
    paused: bool,
    /// The message that is arriving.
    incoming: Option<Ticket>,
    /// The octets of its body that are still to come, or 0 before its header.
    left: u64,
    settings: Settings<'a>,
    receiver: Receiver<Fixed<16>>,
    confirms: Confirms<Fixed<16>>,
}

/// The code to close the connection with.
struct Fault(ReplyCode);

const OUT_OF_TURN: Fault = Fault(ReplyCode::COMMAND_INVALID);
const OUT_OF_PLACE: Fault = Fault(ReplyCode::UNEXPECTED_FRAME);

impl From<Violation> for Fault {
    fn from(violation: Violation) -> Self {
        Self(violation.code())
    }
}

impl From<Misuse> for Fault {
    fn from(_: Misuse) -> Self {
        Self(ReplyCode::NOT_ALLOWED)
    }
}

impl<'a> Device<'a> {
    /// A client with no connection, for a broker of this dialect.
    pub const fn new(dialect: Dialect, settings: Settings<'a>) -> Self {
        Self {
            phase: Phase::Closed,
            blocked: false,
            paused: false,
            incoming: None,
            left: 0,
            settings,
            receiver: Receiver::for_channel(dialect, CHANNEL),
            confirms: Confirms::new(CONFIRM_WINDOW),
        }
    }

    /// The transport is up. The tickets of earlier connections are refused from here on.
    pub fn connect(&mut self, board: &mut impl Board) {
        self.disconnect(board);
        self.receiver = self.receiver.successor();
        self.confirms = Confirms::new(CONFIRM_WINDOW);
        (self.phase, self.blocked, self.paused) = (Phase::AwaitsStart, false, false);
        send(Frame::ProtocolHeader, board);
    }

    /// Takes the frame at the start of `input`, and gives its length, or 0 if it is not all there.
    /// On any fault of the broker's it closes the connection.
    #[inline(never)] // Within a larger stack frame, each local takes more code to reach.
    pub fn receive(&mut self, input: &[u8], board: &mut impl Board) -> usize {
        let code = match &wire::decode(input, MaxSize::new(FRAME_MAX)) {
            _ if self.phase == Phase::Closed => return input.len(),
            Ok(Decoded::NeedMore(_)) => return 0,
            Ok(Decoded::Complete { value, used }) => {
                if let Err(Fault(code)) = self.on_frame(value, board) {
                    self.close(code, board);
                }
                return *used;
            }
            Err(error) => {
                // Section 4.2.3: what is not even a frame gets no close.
                use DecodeErrorKind::{BadFrameEnd, UnknownType, UnsupportedVersion};
                if !matches!(
                    error.kind(),
                    BadFrameEnd(_) | UnknownType(_) | UnsupportedVersion(_)
                ) {
                    self.close(error.code(), board);
                }
                error.code()
            }
        };
        self.hang_up(code, board);
        input.len()
    }

    /// Acknowledges or rejects a message, in any order.
    pub fn settle(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        board: &mut impl Board,
    ) -> Result<(), Misuse> {
        let tag = self.receiver.redeem(ticket)?;
        let method = if outcome == Outcome::Acked {
            let ack = Ack::single(tag);
            self.receiver.sent_ack(ack, forget)?;
            Method::Ack(ack)
        } else {
            let reject = Reject {
                delivery_tag: Some(tag),
                requeue: outcome == Outcome::Requeued,
            };
            self.receiver.sent_reject(reject, forget)?;
            Method::Reject(reject)
        };
        send(method.on_channel(CHANNEL), board);
        Ok(())
    }

    /// Publishes a message, and gives the number under which its fate will be heard.
    pub fn publish(
        &mut self,
        message: &Publish<'_>,
        board: &mut impl Board,
    ) -> Result<DeliveryTag, Unsent> {
        let Publish {
            route,
            properties,
            body,
        } = *message;
        if route.len() > FIELDS_LEN || !(2..=FIELDS_LEN).contains(&properties.len()) {
            return Err(Unsent::Illegal);
        }
        let number = match self.phase {
            Phase::Open if self.blocked => Err(Blocked::Connection),
            Phase::Open if self.paused => Err(Blocked::Paused),
            Phase::Open => self.confirms.sent_publish(),
            _ => Err(Blocked::Closed),
        }
        .map_err(Unsent::Blocked)?;
        send(
            other(MethodId::BASIC_PUBLISH, route).on_channel(CHANNEL),
            board,
        );
        let body_size = body.len().try_into().unwrap_or(u64::MAX);
        let header = ContentHeader {
            body_size,
            properties,
        };
        send(
            Frame::Header {
                channel: CHANNEL,
                header,
            },
            board,
        );
        for payload in body.chunks(FIELDS_LEN) {
            send(
                Frame::Body {
                    channel: CHANNEL,
                    payload,
                },
                board,
            );
        }
        Ok(number)
    }

    /// Ends the consumer. Messages may come until [`News::Cancelled`], and may be settled after it.
    pub fn cancel(&mut self, board: &mut impl Board) -> Result<(), Misuse> {
        if self.phase != Phase::Open {
            return Err(Misuse::Closed);
        }
        self.receiver.sent_cancel(CONSUMER)?;
        let cancel = Cancel {
            consumer_tag: self.settings.consumer_tag,
            no_wait: false,
        };
        send(Method::Cancel(cancel).on_channel(CHANNEL), board);
        Ok(())
    }

    /// Tells the broker that the device lives. Call it twice in each [`HEARTBEAT`].
    pub fn heartbeat(&self, board: &mut impl Board) {
        if self.phase == Phase::Open {
            send(Frame::Heartbeat, board);
        }
    }

    /// Closes the connection, and with it the channel.
    pub fn close(&mut self, reply_code: ReplyCode, board: &mut impl Board) {
        if let Phase::Closing(_) | Phase::Closed = self.phase {
            return;
        }
        self.end(Phase::Closing(reply_code), board);
        let close = Close {
            reply_code,
            reply_text: ShortStr::EMPTY,
            class_id: 0,
            method_id: 0,
        };
        send(Method::ConnectionClose(close).on_channel(0), board);
    }

    /// The transport is down.
    pub fn disconnect(&mut self, board: &mut impl Board) {
        self.end(Phase::Closed, board);
    }

    fn hang_up(&mut self, code: ReplyCode, board: &mut impl Board) {
        self.disconnect(board);
        board.hear(News::Closed(code));
    }

    fn end(&mut self, phase: Phase, board: &mut impl Board) {
        (self.phase, self.incoming) = (phase, None);
        self.receiver.on_close(forget);
        self.confirms.on_close(published(board));
    }

    fn on_frame(&mut self, frame: &Frame<'_>, board: &mut impl Board) -> Result<(), Fault> {
        match (frame, self.phase) {
            (Frame::Method { channel: 0, method }, _) => self.on_connection(method, board),
            // What crosses a close is discarded.
            (_, Phase::Closing(_)) | (Frame::Heartbeat, _) => Ok(()),
            _ if frame.channel() != CHANNEL => Err(Fault(ReplyCode::CHANNEL_ERROR)),
            (Frame::Method { method, .. }, _) => self.on_channel(method, board),
            _ => self.on_content(frame, board),
        }
    }

    fn on_connection(&mut self, method: &Method<'_>, board: &mut impl Board) -> Result<(), Fault> {
        match (method, self.phase) {
            (Method::ConnectionClose(close), _) => {
                send(Method::ConnectionCloseOk.on_channel(0), board);
                self.hang_up(close.reply_code, board);
            }
            (Method::ConnectionCloseOk, Phase::Closing(code)) => self.hang_up(code, board),
            (_, Phase::Closing(_)) => {}
            (Method::Other(Other { id, arguments }), phase) => match (*id, phase) {
                (MethodId::CONNECTION_START, Phase::AwaitsStart) => {
                    self.phase = Phase::AwaitsTune;
                    send(
                        other(MethodId::CONNECTION_START_OK, self.settings.login).on_channel(0),
                        board,
                    );
                }
                (MethodId::CONNECTION_TUNE, Phase::AwaitsTune) => {
                    self.phase = Phase::AwaitsOpenOk;
                    let tuned = tune(arguments).ok_or(Fault(ReplyCode::FRAME_ERROR))?;
                    send(
                        other(MethodId::CONNECTION_TUNE_OK, &tuned).on_channel(0),
                        board,
                    );
                    send(
                        other(MethodId::CONNECTION_OPEN, self.settings.virtual_host).on_channel(0),
                        board,
                    );
                }
                (MethodId::CONNECTION_OPEN_OK, Phase::AwaitsOpenOk) => {
                    self.phase = Phase::AwaitsChannel;
                    send(Method::ChannelOpen.on_channel(CHANNEL), board);
                }
                (MethodId::CONNECTION_BLOCKED, _) => self.blocked = true,
                (MethodId::CONNECTION_UNBLOCKED, _) => self.blocked = false,
                _ => return Err(OUT_OF_TURN),
            },
            _ => return Err(OUT_OF_TURN),
        }
        Ok(())
    }

    #[inline(never)] // As for `receive`.
    fn on_channel(&mut self, method: &Method<'_>, board: &mut impl Board) -> Result<(), Fault> {
        let was_consuming = self.is_consuming();
        match method {
            Method::ChannelClose(close) => {
                send(Method::ChannelCloseOk.on_channel(CHANNEL), board);
                self.close(close.reply_code, board);
            }
            Method::ChannelOpenOk if self.phase == Phase::AwaitsChannel => self.start(board)?,
            _ if self.phase != Phase::Open => return Err(OUT_OF_TURN),
            _ if self.incoming.is_some() => return Err(OUT_OF_PLACE),
            Method::QosOk => self.receiver.on_qos_ok(),
            Method::ConfirmSelectOk | Method::ConsumeOk { .. } => {}
            Method::Deliver(deliver) if deliver.consumer_tag == self.settings.consumer_tag => {
                self.receiver.on_deliver(CONSUMER, deliver.delivery_tag)?;
                (self.incoming, self.left) = (self.receiver.ticket(deliver.delivery_tag), 0);
                board.hear(News::Delivery(deliver));
            }
            Method::Ack(ack) => self.confirms.on_ack(*ack, published(board))?,
            Method::Nack(nack) => self.confirms.on_nack(*nack, published(board))?,
            Method::Flow(flow) => {
                self.paused = !flow.active;
                send(Method::FlowOk(*flow).on_channel(CHANNEL), board);
            }
            Method::Cancel(cancel) if cancel.consumer_tag == self.settings.consumer_tag => {
                self.receiver.on_cancel(CONSUMER);
                if !cancel.no_wait {
                    self.receiver.sent_cancel_ok(CONSUMER);
                    send(
                        Method::CancelOk {
                            consumer_tag: self.settings.consumer_tag,
                        }
                        .on_channel(CHANNEL),
                        board,
                    );
                }
            }
            Method::CancelOk { .. } => {
                self.receiver.on_cancel_ok(CONSUMER);
            }
            _ => return Err(OUT_OF_TURN),
        }
        // Two cancels may cross, and some brokers' only suspends.
        if was_consuming && !self.is_consuming() {
            board.hear(News::Cancelled);
        }
        Ok(())
    }

    fn is_consuming(&self) -> bool {
        self.receiver.prefetch(CONSUMER).is_some()
    }

    /// The broker takes these in order, so none waits for the last one's reply.
    fn start(&mut self, board: &mut impl Board) -> Result<(), Misuse> {
        let qos = Qos::new(PREFETCH);
        let consume = Consume {
            queue: self.settings.queue,
            consumer_tag: self.settings.consumer_tag,
            ..Consume::default()
        };
        _ = self.receiver.sent_qos(qos)?;
        _ = self
            .receiver
            .sent_consume(CONSUMER, AckMode::Manual, QueueKind::Unknown)?;
        send(
            Method::ConfirmSelect { no_wait: false }.on_channel(CHANNEL),
            board,
        );
        send(Method::Qos(qos).on_channel(CHANNEL), board);
        send(Method::Consume(consume).on_channel(CHANNEL), board);
        self.phase = Phase::Open;
        board.hear(News::Opened);
        Ok(())
    }

    /// Section 4.2.6: a header, then as many body frames as make up its size.
    fn on_content(&mut self, frame: &Frame<'_>, board: &mut impl Board) -> Result<(), Fault> {
        let ticket = self.incoming.ok_or(OUT_OF_PLACE)?;
        match (frame, self.left) {
            (Frame::Header { header, .. }, 0) => {
                self.left = header.body_size;
                board.hear(News::Header(header));
            }
            (Frame::Body { payload, .. }, left @ 1..) => {
                let len = payload.len().try_into().unwrap_or(u64::MAX);
                self.left = left.checked_sub(len).ok_or(OUT_OF_PLACE)?;
                board.hear(News::Body(payload));
            }
            _ => return Err(OUT_OF_PLACE),
        }
        if self.left == 0 {
            self.incoming = None;
            board.hear(News::Completed(ticket));
        }
        Ok(())
    }
}

/// The arguments of `tune-ok`: one channel, the lower limit on frames, and our heartbeat.
fn tune(offer: &[u8]) -> Option<[u8; 8]> {
    let [_, _, a, b, c, d, _, _] = *offer else {
        return None;
    };
    let [a, b, c, d] = match u32::from_be_bytes([a, b, c, d]) {
        offered @ 1..FRAME_MAX => offered,
        _ => FRAME_MAX,
    }
    .to_be_bytes();
    let [high, low] = HEARTBEAT.to_be_bytes();
    Some([0, 1, a, b, c, d, high, low])
}

const fn other(id: MethodId, arguments: &[u8]) -> Method<'_> {
    Method::Other(Other { id, arguments })
}

fn published(board: &mut impl Board) -> impl FnMut(DeliveryTag, Fate) {
    |number, fate| board.hear(News::Published(number, fate))
}

/// The application knows which messages it has settled, and that a close requeues the rest.
fn forget(_: Delivery, _: Outcome) {}

fn send(frame: Frame<'_>, board: &mut impl Board) {
    match frame.encode(board.room()) {
        Ok(len) => board.write(len),
        // Only the settings can make such a frame, as with a login that is too long.
        Err(_) => board.hear(News::Closed(ReplyCode::FRAME_ERROR)),
    }
}
