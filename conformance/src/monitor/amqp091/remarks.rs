//! What 0-9-1's methods say besides flow control: why something was closed or blocked, and
//! whether a queue's consumers compete.

use amqp091_qos::{
    Close, Table,
    wire::{FieldValue, MethodId, Other},
};

use crate::monitor::{journal::Journal, options::Side, report::Scope};

/// RabbitMQ's pseudo-queue for direct reply-to. Each consumer of it has replies of its own.
pub(super) const REPLY_QUEUE: &str = "amq.rabbitmq.reply-to";

pub(super) fn close(by: Side, scope: Scope, close: &Close<'_>, journal: &mut Journal) {
    // Success is 200, though many clients send 0.
    if close.reply_code.to_wire() < 300 {
        journal.close(by, scope, None);
    } else {
        let (code, text) = (close.reply_code.to_wire(), close.reply_text);
        journal.close(by, scope, Some(&format_args!("{code} {text}")));
    }
}

pub(super) fn blocking(method: &Other<'_>, journal: &mut Journal) {
    if let Ok(Some(reason)) = method.blocked_reason() {
        journal.block(&reason);
    } else if method.id == MethodId::CONNECTION_UNBLOCKED {
        journal.unblock();
    }
}

/// Whether a `queue.declare` asks for a single active consumer.
pub(super) fn is_single_active(declare: &Other<'_>, queue: &str) -> bool {
    // Before the table's entries: a reserved short, the name, the flags and the table's length.
    let entries = declare.arguments.get(queue.len().saturating_add(8)..);
    let value = entries.map(|entries| Table(entries).get("x-single-active-consumer"));
    matches!(value, Some(Ok(Some(FieldValue::Bool(true)))))
}
