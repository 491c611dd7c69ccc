//! One frame as it is shown, whatever its protocol.

use serde_json::Value as Json;

/// A frame's name and fields, and how many bytes it took.
pub struct Shown {
    pub name: String,
    pub fields: Json,
    pub used: usize,
}

/// Why the frames end before the input does.
pub enum Fault {
    Truncated {
        missing: usize,
    },
    Invalid {
        message: String,
        field: String,
        code: Json,
    },
}

/// The fields of two objects, in order.
pub fn join(mut first: Json, second: Json) -> Json {
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
