//! A view of checked JSON text, in which keys keep their order and numbers their digits.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::{
    base::{Error, Result},
    protocol::json,
};

/// One level of a value. Its items and members are JSON texts.
pub(super) enum Value<'a> {
    Null,
    Scalar(Cow<'a, str>),
    List(Vec<&'a str>),
    Object(Vec<(String, &'a str)>),
}

impl<'a> Value<'a> {
    pub(super) fn of(json: &'a str) -> Result<Self> {
        Ok(match json.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'[') => {
                let items: Vec<&RawValue> = json::parse(json)?;
                Self::List(items.into_iter().map(RawValue::get).collect())
            }
            Some(b'{') => Self::Object(members(json)?),
            _ => Self::Scalar(text(json)),
        })
    }

    /// Whether it is a list or an object with nothing in it.
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::List(items) => items.is_empty(),
            Self::Object(members) => members.is_empty(),
            Self::Null | Self::Scalar(_) => false,
        }
    }
}

/// A string's contents, nothing for `null`, and the JSON of anything else.
pub(super) fn text(json: &str) -> Cow<'_, str> {
    json::string(json).unwrap_or(Cow::Borrowed(if json == "null" { "" } else { json }))
}

pub(super) fn members(object: &str) -> Result<Vec<(String, &str)>> {
    let unreadable = || Error::invalid_params("expected an object whose keys are text");
    let members = json::members(object).ok_or_else(unreadable)?;
    Ok(members.into_iter().map(|(key, value)| (key.into_owned(), value)).collect())
}
