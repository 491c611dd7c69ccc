//! What a step carries, and what a check compares.

use alloc::{string::String, vec::Vec};
use core::fmt;

/// A step's argument, or something seen in what an implementation wrote.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Not there, which is not the same as 0.
    Absent,
    /// Yes or no.
    Flag(bool),
    /// A count, an identifier or a code.
    Number(u64),
    /// A name, such as an AMQP 1.0 error condition.
    Text(String),
    /// Identifiers or codes, in the order they were written.
    List(Vec<u64>),
}

pub(super) fn count<T>(items: impl IntoIterator<Item = T>) -> u64 {
    items.into_iter().fold(0, |n, _| n.saturating_add(1))
}

impl Value {
    pub(super) fn count<T>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Number(count(items))
    }

    pub(super) fn list<T: Into<u64>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

macro_rules! from_numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::Number(number.into())
            }
        }
    )*};
}
from_numbers!(u8, u16, u32, u64);

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{}", text.escape_debug()),
            Self::List(numbers) => write!(f, "{numbers:?}"),
        }
    }
}

/// The values that pass a check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expected {
    /// This one.
    Equals(Value),
    /// This number or a lower one.
    AtMost(u64),
    /// This number or a higher one.
    AtLeast(u64),
}

impl Expected {
    pub(super) fn admits(&self, actual: &Value) -> bool {
        match (self, actual) {
            (Self::Equals(expected), _) => expected == actual,
            (Self::AtMost(most), Value::Number(number)) => number <= most,
            (Self::AtLeast(least), Value::Number(number)) => number >= least,
            _ => false,
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equals(value) => value.fmt(f),
            Self::AtMost(most) => write!(f, "at most {most}"),
            Self::AtLeast(least) => write!(f, "at least {least}"),
        }
    }
}
