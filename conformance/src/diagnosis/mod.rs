//! Names the cause of a stuck, slow or flooded consumer, whose move it is, and what to do.
//!
//! The rules read the facts in the [`monitor`](crate::monitor)'s reports, and never a frame, so
//! each is written once for all protocols. Each [`Cause`] states its rule. Healthy traffic has an
//! empty diagnosis.
//!
//! Three terms recur in the rules. The *patience* is
//! [`Options::stall_after`](crate::monitor::Options::stall_after), one second by default. A lane's
//! *pace* is the longest wait of the same kind that it has come through before, or for credit and
//! drains the second longest. A wait is *overdue* once it has lasted both the patience and three
//! times the pace. Time in which the connection was blocked, or a TCP window was zero, is not
//! counted against anyone who had to wait for it. Nor is time in which the receiver was
//! acknowledging deliveries that came before the capture.
//!
//! ```
//! use core::time::Duration;
//! use flow_conformance::diagnosis::{Cause, diagnose};
//! use flow_conformance::monitor::{Monitor, Options, Side, Stamp};
//!
//! let at = |seconds| Stamp { packet: None, time: Some(Duration::from_secs(seconds)) };
//! let mut monitor = Monitor::new(Options::default());
//!
//! // CONNECT, CONNACK, and a QoS 1 PUBLISH that has no PUBACK a minute later.
//! monitor.feed(Side::Client, b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x01\0\0", at(0));
//! monitor.feed(Side::Server, b"\x20\x03\0\0\0\x32\x06\0\x01t\0\x01\0", at(0));
//!
//! let causes = diagnose(&[&monitor.finish(at(60))?]);
//! assert_eq!((causes[0].cause, causes[0].by), (Cause::NotAcknowledging, Some(Side::Client)));
//! # Ok::<(), flow_conformance::monitor::Unreadable>(())
//! ```

mod case;
mod cause;
mod closures;
mod connection;
mod limits;
mod loops;
mod rank;
mod waiting;

pub use cause::{Cause, Diagnosis};
pub use rank::{diagnose, whose_move};
