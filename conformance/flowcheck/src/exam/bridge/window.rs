//! The window that a bridge asks of its source.

use flow_conformance::Window;
use flow_conformance::mapping::{System, Value, ValueError};

/// The most that MQTT 5 and AMQP 0-9-1 can state, and what MQTT 5 takes when nothing is stated. A
/// window this wide is a way to write "no limit".
const NO_LIMIT: u32 = 65_535;

/// What one or more consumers ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Asked {
    pub system: System,
    /// The setting on the wire: the widest, if the consumers differ. `None` is for a consumer that
    /// asks for each message, with `basic.get`.
    pub value: Option<Value>,
    pub consumers: u32,
    /// False for no-ack, QoS 0 and pre-settled deliveries.
    pub acknowledges: bool,
}

impl Asked {
    pub fn by_one(system: System, value: Value, acknowledges: bool) -> Self {
        Self {
            system,
            value: Some(value),
            consumers: 1,
            acknowledges,
        }
    }

    /// What the setting means, by our mapping.
    pub fn window(&self) -> Result<Window, ValueError> {
        match self.value {
            // Link credit is the only window that counts a delivery without an acknowledgement.
            Some(_) if !self.acknowledges && self.system != System::Amqp10 => Ok(Window::Unlimited),
            Some(value) => self.system.read(value),
            None => Ok(Window::OnDemand),
        }
    }

    /// How many messages all the consumers let the source send ahead, unless that is no limit.
    pub fn limit(&self) -> Option<u32> {
        let each = self.window().map_or(Some(0), |window| window.ahead())?;
        Some(each.saturating_mul(self.consumers)).filter(|all| *all < NO_LIMIT)
    }

    pub fn wider(self, other: Self) -> Self {
        let width = |asked: &Self| (asked.limit().unwrap_or(u32::MAX), asked.consumers);
        std::cmp::max_by_key(self, other, width)
    }

    /// Both sets of consumers together.
    pub fn and(self, other: Self) -> Self {
        Self {
            consumers: self.consumers + other.consumers,
            ..std::cmp::max_by_key(self, other, |asked| asked.window().ok())
        }
    }

    /// As in "prefetch-count 10, which lets 10 through".
    pub fn describe(&self) -> String {
        let setting = match self.value {
            Some(value) => format!("{} {value}", self.system.setting()),
            None => "one message at a time".to_owned(),
        };
        let mode = if self.acknowledges {
            ""
        } else {
            " without acknowledgements"
        };
        let meaning = match self.window() {
            Ok(Window::Stopped) => ", which lets nothing through".to_owned(),
            Ok(Window::OnDemand) => String::new(),
            Ok(Window::Bounded(count)) => format!(", which lets {count} through"),
            Ok(Window::Unlimited) => ", which lets everything through".to_owned(),
            Err(error) => format!(", which {error}"),
        };
        match self.consumers {
            1 => format!("{setting}{mode}{meaning}"),
            count => format!("{setting}{mode}{meaning}, at the widest of {count} consumers"),
        }
    }
}
