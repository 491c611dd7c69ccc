//! What a mapping under test gives back.

use core::fmt;

use crate::mapping::{Mapped, Value};

/// A mapping's answer for one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// Give the target this setting.
    Set(Value),
    /// The mapping declines the value.
    Refuse,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(value) => value.fmt(f),
            Self::Refuse => f.write_str("refuse"),
        }
    }
}

impl From<i64> for Answer {
    fn from(number: i64) -> Self {
        Self::Set(Value::Number(number))
    }
}

impl From<i32> for Answer {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<u32> for Answer {
    fn from(number: u32) -> Self {
        i64::from(number).into()
    }
}

impl From<u16> for Answer {
    fn from(number: u16) -> Self {
        i64::from(number).into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Answer {
    /// `None` leaves the setting absent.
    fn from(number: Option<T>) -> Self {
        number.map_or(Self::Set(Value::Absent), Into::into)
    }
}

impl<T: Into<Self>, E> From<Result<T, E>> for Answer {
    /// `Err` refuses the value.
    fn from(result: Result<T, E>) -> Self {
        result.map_or(Self::Refuse, Into::into)
    }
}

impl<T: Into<Self>> From<Mapped<T>> for Answer {
    fn from(mapped: Mapped<T>) -> Self {
        mapped.value().into()
    }
}
