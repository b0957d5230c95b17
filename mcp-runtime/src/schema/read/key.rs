//! An object's key as serde sees it: a string, or the number or boolean that is written in one.

use std::{borrow::Cow, fmt::Display, str::FromStr};

use serde::{
    Deserializer,
    de::{Error, IntoDeserializer, Unexpected, Visitor},
};

use super::{Result, containers::Member};
use crate::schema::Mismatch;

pub(super) struct KeyDeserializer<'r, 'a> {
    pub(super) member: &'r Member<'a>,
    /// Set if the key is asked for as a struct asks, which may buffer the member until its end.
    pub(super) is_held: &'r mut bool,
}

impl KeyDeserializer<'_, '_> {
    /// Only one spelling is taken, because a map would let `"07"` overwrite `"7"`.
    fn parse<T: FromStr + Display>(&self) -> Option<T> {
        self.member.key.parse().ok().filter(|parsed: &T| parsed.to_string() == self.member.key)
    }

    fn refuse(&self, expected: &str) -> Mismatch {
        Mismatch::invalid_value(Unexpected::Str(&self.member.key), &expected)
    }
}

impl<'a> KeyDeserializer<'_, 'a> {
    fn visit_integer<V: Visitor<'a>>(&self, visitor: V) -> Result<V::Value> {
        if let Some(unsigned) = self.parse() {
            return visitor.visit_u64(unsigned);
        }
        match (self.parse::<i128>(), self.parse()) {
            (Some(signed), _) if let Ok(small) = signed.try_into() => visitor.visit_i64(small),
            (_, Some(wide)) => visitor.visit_u128(wide),
            (Some(wide), _) => visitor.visit_i128(wide),
            _ => Err(self.refuse("an integer in plain digits")),
        }
    }
}

macro_rules! forward {
    ($($method:ident)* => $to:ident) => {
        $(fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        })*
    };
}

impl<'a> Deserializer<'a> for KeyDeserializer<'_, 'a> {
    type Error = Mismatch;

    /// If serde is buffering, it will not take a number out of a string later.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        *self.is_held = true;
        if self.member.is_integer_key {
            self.visit_integer(visitor)
        } else {
            self.deserialize_str(visitor)
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match &self.member.key {
            Cow::Borrowed(key) => visitor.visit_borrowed_str(key),
            Cow::Owned(key) => visitor.visit_str(key),
        }
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bytes(self.member.key.as_bytes())
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.parse().ok_or_else(|| self.refuse("true or false"))?)
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let float = self.member.key.parse().ok().filter(|float: &f64| float.is_finite());
        visitor.visit_f64(float.ok_or_else(|| self.refuse("a number"))?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum((*self.member.key).into_deserializer())
    }

    forward!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => visit_integer);
    forward!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => visit_integer);
    forward!(deserialize_char deserialize_string deserialize_ignored_any => deserialize_str);
    forward!(deserialize_byte_buf => deserialize_bytes);
    forward!(deserialize_f32 => deserialize_f64);

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        unit unit_struct seq tuple tuple_struct map struct identifier
    }
}
