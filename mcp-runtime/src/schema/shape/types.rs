//! Sets of JSON types.

use std::ops::{BitAnd, BitOr};

use serde_json::Value;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(2);
    pub(crate) const INTEGER: Self = Self(4);
    pub(crate) const FRACTION: Self = Self(8);
    pub(crate) const NUMBER: Self = Self(4 | 8);
    pub(crate) const STRING: Self = Self(16);
    pub(crate) const ARRAY: Self = Self(32);
    pub(crate) const OBJECT: Self = Self(64);
    pub(crate) const CONTAINER: Self = Self(32 | 64);
    pub(crate) const ANY: Self = Self(127);

    /// Each type, its keyword, and its name in a message.
    const NAMES: [(Self, &str, &str); 7] = [
        (Self::STRING, "string", "a string"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "true or false"),
        (Self::ARRAY, "array", "an array"),
        (Self::OBJECT, "object", "an object"),
        (Self::NULL, "null", "null"),
    ];

    /// The types that the value of a `type` keyword names.
    pub(super) fn named(name: &Value) -> Self {
        if let Value::Array(names) = name {
            return names.iter().map(Self::named).fold(Self::NONE, Self::bitor);
        }
        let known = Self::NAMES.iter().find(|(_, keyword, _)| name == keyword);
        known.map_or(Self::ANY, |(types, ..)| *types)
    }

    /// The keyword of a single type.
    pub(crate) fn keyword(self) -> &'static str {
        Self::NAMES.iter().find(|(types, ..)| *types == self).map_or("", |(_, keyword, _)| keyword)
    }

    /// The types in which a value that equals `value` can be written.
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether every value is of one of the `others`, or null.
    pub(crate) fn is_within(self, others: Self) -> bool {
        self.0 & !(others | Self::NULL).0 == 0
    }

    /// Such as "a string or an integer".
    pub(crate) fn phrase(self) -> String {
        let is_shown = |kind: Self| match kind {
            Self::NULL => self == Self::NULL,
            Self::INTEGER => self.meets(kind) && !self.meets(Self::FRACTION),
            _ => self & kind == kind,
        };
        let shown = Self::NAMES.into_iter().filter(|(kind, ..)| is_shown(*kind));
        match self {
            Self::ANY => "any value".to_owned(),
            Self::NONE => "no value".to_owned(),
            _ => shown.map(|(.., phrase)| phrase).collect::<Vec<_>>().join(" or "),
        }
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
