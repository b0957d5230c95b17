//! Learns about a type from what its `Deserialize` asks for.

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
};

/// The value for an argument that was left out. Only an optional type has one.
pub(crate) fn left_out<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(TypeProbe { somes: 0, fields: &mut &[][..] }).ok()
}

/// Whether the type is an `Option` in an `Option`.
pub(crate) fn is_double_option<T: DeserializeOwned>() -> bool {
    left_out::<T>().is_some()
        && T::deserialize(TypeProbe { somes: 1, fields: &mut &[][..] }).is_ok()
}

/// The keys that a struct, or an `Option` of one, takes: its fields in order, and their aliases.
/// There are none for a type that serde buffers.
pub(crate) fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields = &[][..];
    let _ = T::deserialize(TypeProbe { somes: 1, fields: &mut fields });
    fields
}

/// Whether the type of this name is, or holds, a path of the standard library or of camino.
pub(crate) fn is_path(type_name: &str) -> bool {
    type_name.contains("std::path::Path") || type_name.contains("camino::Utf8Path")
}

/// Holds nothing but a `None`, in as many `Some`s as it is told.
struct TypeProbe<'a> {
    somes: u8,
    fields: &'a mut &'static [&'static str],
}

impl<'de> Deserializer<'de> for TypeProbe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom(""))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.somes.checked_sub(1) {
            Some(somes) => visitor.visit_some(Self { somes, ..self }),
            None => visitor.visit_none(),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.fields = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
