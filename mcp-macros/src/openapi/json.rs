//! A JSON or YAML value. Unlike `serde_json::Value`, it keeps the order of keys without a feature
//! that would change every other crate in the build.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Number;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Json {
    Null,
    Bool(bool),
    Number(Number),
    /// `5.0`, which is 5 as a number, but not as a text that YAML has left unquoted.
    Whole(i64),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// The member at `key`, or `Null`.
    pub(super) fn get(&self, key: &str) -> &Self {
        self.find(key).unwrap_or(&Self::Null)
    }

    pub(super) fn find(&self, key: &str) -> Option<&Self> {
        self.members().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub(super) fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(super) fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A name or a text, which YAML may have left unquoted: `2024`, `true`.
    pub(super) fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Bool(_) | Self::Number(_) => Some(self.to_string().into()),
            Self::Whole(number) => Some(format!("{number}.0").into()),
            Self::Null | Self::List(_) | Self::Object(_) => None,
        }
    }

    /// Some generators quote their booleans, and YAML 1.1 has more words for them.
    pub(super) fn flag(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            other => match &*other.as_str()?.to_ascii_lowercase() {
                "true" | "yes" | "on" => Some(true),
                "false" | "no" | "off" => Some(false),
                _ => None,
            },
        }
    }

    pub(super) fn is_true(&self) -> bool {
        self.flag() == Some(true)
    }

    pub(super) fn as_f64(&self) -> Option<f64> {
        self.number()?.as_f64()
    }

    pub(super) fn as_u64(&self) -> Option<u64> {
        self.number()?.as_u64()
    }

    fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::Whole(number) => Some((*number).into()),
            _ => None,
        }
    }

    /// The number that it is, or that a generator has put in quotes.
    pub(super) fn as_number(&self) -> Option<Self> {
        let unquoted = self.as_str().and_then(|text| serde_json::from_str::<Self>(text).ok());
        unquoted.as_ref().unwrap_or(self).number().map(Self::Number)
    }

    /// A copy in which `5.0` equals `5`.
    pub(super) fn by_value(&self) -> Self {
        self.number().map_or_else(|| self.clone(), Self::Number)
    }

    /// Whether it was written with a point or an exponent, and so has lost its spelling.
    pub(super) fn is_decimal(&self) -> bool {
        matches!(self, Self::Whole(_)) || self.number().is_some_and(|number| number.is_f64())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(flag) => to.serialize_bool(*flag),
            Self::Number(number) => number.serialize(to),
            Self::Whole(number) => to.serialize_i64(*number),
            Self::Text(text) => to.serialize_str(text),
            Self::List(items) => to.collect_seq(items),
            Self::Object(members) => to.collect_map(members.iter().map(|(key, it)| (key, it))),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    #[expect(clippy::cast_precision_loss, reason = "as a JSON parser reads it")]
    fn visit_i128<E: de::Error>(self, number: i128) -> Result<Json, E> {
        self.visit_f64(number as f64)
    }

    #[expect(clippy::cast_precision_loss, reason = "as a JSON parser reads it")]
    fn visit_u128<E: de::Error>(self, number: u128) -> Result<Json, E> {
        self.visit_f64(number as f64)
    }

    /// `maximum: 5.0` is `maximum: 5`.
    #[expect(clippy::cast_possible_truncation, reason = "it is whole, and in range")]
    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        if number.fract() == 0.0 && number.abs() < 1e15 {
            return Ok(Json::Whole(number as i64));
        }
        Ok(Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        /// How `serde_json` gives a number if any crate in the build turns on `arbitrary_precision`.
        const NUMBER: &str = "$serde_json::private::Number";
        let mut members = Vec::new();
        while let Some(member) = map.next_entry::<String, Json>()? {
            members.push(member);
        }
        match &members[..] {
            [(key, Json::Text(digits))] if key == NUMBER => match digits.parse() {
                Ok(integer) => self.visit_i64(integer),
                Err(_) => self.visit_f64(digits.parse().map_err(de::Error::custom)?),
            },
            _ => Ok(Json::Object(members)),
        }
    }
}
