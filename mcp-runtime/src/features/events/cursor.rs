//! A place in a log as clients keep it: the format (1), the number and the tag, with dots between.

use std::{fmt, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::store::log::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor(pub(super) Position);

impl Cursor {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (number, tag) = text.strip_prefix("1.")?.split_once('.')?;
        Some(Self(Position {
            number: number.parse().ok()?,
            tag: u64::from_str_radix(tag, 16).ok()?,
        }))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}.{:016x}", self.0.number, self.0.tag)
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(from)?).ok_or_else(|| de::Error::custom("not a cursor"))
    }
}

/// Where a request asks to begin.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Replay {
    pub(super) cursor: Option<String>,
    pub(super) max_age_ms: Option<Milliseconds>,
}

/// A length of time in a request. JavaScript's clocks give fractions.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Milliseconds(pub(super) Duration);

impl TryFrom<f64> for Milliseconds {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, &'static str> {
        if number < 0.0 {
            return Err("a number of milliseconds cannot be negative");
        }
        Ok(Self(Suggested::from(number).0))
    }
}

/// The milliseconds that a client suggests. The server clamps them, so no number is refused.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "f64")]
pub(super) struct Suggested(pub(super) Duration);

impl From<f64> for Suggested {
    fn from(number: f64) -> Self {
        Self(Duration::try_from_secs_f64(number.max(0.0) / 1000.0).unwrap_or(Duration::MAX))
    }
}
