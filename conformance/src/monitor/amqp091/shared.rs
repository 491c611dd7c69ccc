//! What the channels of a connection share.

use alloc::{collections::BTreeMap, string::String};

use amqp091_qos::{ConnectionBudget, Dialect, QueueKind, Support};

use crate::monitor::options::PerSide;

/// What a queue's declaration said.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declared {
    pub kind: QueueKind,
    pub single_active: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Shared {
    /// `None` until `connection.start` or the caller says.
    pub dialect: Option<Dialect>,
    pub budget: ConnectionBudget,
    pub queues: BTreeMap<String, Declared>,
    /// Which sides have had frames go unread.
    pub lost: PerSide<bool>,
}

impl Shared {
    /// The dialect for a ledger. It refuses no method, since a broker that does will be seen to
    /// close the channel.
    pub fn ledger_dialect(&self) -> Dialect {
        let mut dialect = self.dialect.unwrap_or(Dialect::RABBITMQ);
        dialect.prefetch_size = Support::Supported;
        dialect.pause = Support::Supported;
        dialect.recover_without_requeue = Support::Supported;
        dialect
    }
}
