//! An internally tagged enum with `#[data]`, read straight into its variant.
//!
//! Serde buffers such an object to find its tag. The reader has found the variant by the schema
//! already, and hands it over as that of an externally tagged enum.

use std::{any::type_name, fmt, marker::PhantomData};

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, EnumAccess, IgnoredAny, VariantAccess, Visitor,
        value::{EnumAccessDeserializer, StrDeserializer},
    },
};

use super::{ValueDeserializer, access::ObjectAccess};
use crate::schema::{
    Mismatch,
    read::{Result, token::JsonToken},
};

/// The two ways to read an internally tagged enum. `#[data]` has serde derive both.
pub trait Tagged<'de>: Sized {
    /// The key of the tag.
    const TAG: &'static str;

    /// Reads it as it is declared.
    fn buffered<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error>;

    /// Reads it as if it had no `tag`.
    fn by_variant<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error>;
}

/// The `Deserialize` of such an enum. To any deserializer but the reader it is serde's own.
pub fn read_tagged<'de, T: Tagged<'de>, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<T, D::Error> {
    if type_name::<D>() != type_name::<ValueDeserializer<'_, '_>>() {
        return T::buffered(from);
    }
    from.deserialize_newtype_struct(T::TAG, TaggedVisitor(PhantomData))
}

/// Stands in for a derive that has failed, so that its own error is the only one.
pub trait Underived {
    /// No program that calls it compiles.
    fn deserialize<T, D>(_: D) -> T {
        unreachable!("serde's derive has reported an error")
    }
}

impl<T> Underived for T {}

struct TaggedVisitor<T>(PhantomData<T>);

#[inline]
pub(super) fn is_visitor<V>() -> bool {
    type_name::<V>().starts_with(concat!(module_path!(), "::TaggedVisitor<"))
}

impl<'de, T: Tagged<'de>> Visitor<'de> for TaggedVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object with `{}`", T::TAG)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> std::result::Result<T, A::Error> {
        T::by_variant(EnumAccessDeserializer::new(variant))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(
        self,
        from: D,
    ) -> std::result::Result<T, D::Error> {
        T::buffered(from)
    }
}

impl<'a> ValueDeserializer<'_, 'a> {
    pub(super) fn visit_variant<V: Visitor<'a>>(
        mut self,
        tag: &str,
        visitor: V,
    ) -> Result<V::Value> {
        let start = self.reader.mark();
        if let JsonToken::Object(branch) = self.open()?
            && let Some(field) = branch.property(tag).map(|at| &branch.properties[at])
            && let Some(choices) = self.reader.node(field.node).tag()
            && let Some(name) = choices.listed[0].as_str().filter(|_| field.is_required)
        {
            let mut members = self.members(branch)?;
            members.tag = Some(field);
            // If the variant's type drops an error, `settle` sees to the members that are left.
            return visitor.visit_enum(Variant { name, members: &mut members });
        }
        // The schema is not the enum's own, or there is none.
        self.reader.rewind(start);
        visitor.visit_newtype_struct(self)
    }
}

/// The members of an object but for its tag, which says `name`.
struct Variant<'m, 'r, 'a> {
    name: &'a str,
    members: &'m mut ObjectAccess<'r, 'a>,
}

impl<'a> EnumAccess<'a> for Variant<'_, '_, 'a> {
    type Error = Mismatch;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self))
    }
}

impl<'a> VariantAccess<'a> for Variant<'_, '_, 'a> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<()> {
        IgnoredAny.visit_map(self.members).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.members.members.serde_fields = fields;
        visitor.visit_map(self.members)
    }
}

/// What a newtype variant holds.
impl<'a> Deserializer<'a> for Variant<'_, '_, 'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.members.begin_buffering()?;
        visitor.visit_map(self.members)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.members)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.struct_variant(fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let value = visitor.visit_enum(&mut *self.members)?;
        self.members.finish().map(|()| value)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.unit_variant()?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf seq
        tuple tuple_struct identifier ignored_any
    }
}
