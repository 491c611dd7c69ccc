//! Makes whole frames of the bare methods of a consumer that is alone on its channel.

use amqp091_qos::{Cancel, Consume, ContentHeader, Deliver, Frame, Method, ShortStr};

pub const CHANNEL: u16 = 1;

/// Ends a message whose content the caller does not report.
pub const NO_CONTENT: Frame<'static> = Frame::Header {
    channel: CHANNEL,
    header: ContentHeader {
        body_size: 0,
        properties: &[0, 0],
    },
};

/// Callers may report a method with its consumer tag or without, so the machine sees one tag always.
pub fn frame(mut method: Method<'_>) -> Frame<'_> {
    if let Method::Consume(Consume { consumer_tag, .. })
    | Method::Cancel(Cancel { consumer_tag, .. })
    | Method::Deliver(Deliver { consumer_tag, .. })
    | Method::ConsumeOk { consumer_tag }
    | Method::CancelOk { consumer_tag } = &mut method
    {
        *consumer_tag = ShortStr::new("c").unwrap_or_default();
    }
    method.on_channel(CHANNEL)
}
