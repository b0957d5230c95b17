//! An array and an object, as serde's access to a sequence, a map, a struct or an enum's variant.

use std::{any::type_name, borrow::Cow, fmt::Display, ptr, str::FromStr};

use serde::{
    Deserializer,
    de::{
        DeserializeSeed, EnumAccess, Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected,
        VariantAccess, Visitor,
    },
};

use super::ValueDeserializer;
use crate::schema::{
    Mismatch,
    notes::NullMeaning,
    read::{
        Result, ValueReader,
        budget::Handling,
        containers::{ArrayReader, Member, ObjectReader},
        token::JsonToken,
        wording,
    },
    shape::{Branch, Node, NodeId, Property},
};

impl<'r, 'a> ValueDeserializer<'r, 'a> {
    pub(super) fn members(self, branch: &'a Branch) -> Result<ObjectAccess<'r, 'a>> {
        let Self { reader, node: id, load, .. } = self;
        let node = reader.node(id);
        let has_rivals = node.trials > 1 && !reader.is_chosen_by_first_key;
        let members = ObjectReader::open(reader, id, branch)?;
        let buffered = reader.budget.buffered;
        Ok(ObjectAccess {
            reader,
            members,
            node,
            load,
            has_rivals,
            buffered,
            is_key_held: load.is_buffered,
            tag: None,
            member: None,
        })
    }
}

pub(super) struct ObjectAccess<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    pub(super) members: ObjectReader<'a>,
    node: &'a Node,
    load: Handling,
    /// Whether other untagged variants will read the members too.
    has_rivals: bool,
    /// What serde held before this object.
    buffered: usize,
    is_key_held: bool,
    /// The field that has named an enum's variant, and is none of that variant's.
    pub(super) tag: Option<&'a Property>,
    /// The member whose key has been read.
    member: Option<Member<'a>>,
}

impl<'a> ObjectAccess<'_, 'a> {
    fn advance(&mut self) -> Result<()> {
        // A map lets go of what it buffered for each entry. A struct with flattened fields does not.
        if !self.is_key_held {
            self.reader.release(self.buffered);
        }
        self.next_member()?;
        match &self.member {
            Some(member) if self.load.is_buffered => {
                self.reader.buffer_key(self.node, &member.key, self.load)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn next_member(&mut self) -> Result<()> {
        loop {
            self.member = self.members.next(self.reader)?;
            let field = self.member.as_ref().and_then(|member| member.field);
            let Some((tag, _)) = self.tag.zip(field).filter(|(a, b)| ptr::eq(*a, *b)) else {
                return Ok(());
            };
            self.reader.check(tag.node).map_err(|mismatch| self.locate(mismatch))?;
        }
    }

    /// Pays for the members from here on as for those of an object that serde buffers.
    pub(super) fn begin_buffering(&mut self) -> Result<()> {
        let object = JsonToken::Object(self.members.branch);
        self.load = self.reader.buffer(self.node, &object, self.load)?;
        self.is_key_held = true;
        Ok(())
    }

    /// Notes a field that serde keeps in a `target` of its own, to read it later.
    fn note_buffered(&mut self, target: &str) -> Result<()> {
        let Some(field) = self.member.as_ref().and_then(|member| member.field) else {
            return Ok(());
        };
        if !(field.may_be_dropped
            && target.starts_with("serde")
            && !target.starts_with("serde_json"))
        {
            return Ok(());
        }
        let verdict = self.reader.meet(self.node, self.members.branch, field);
        verdict.map_err(|mismatch| self.locate(mismatch))
    }

    #[inline]
    fn value(&mut self) -> Result<ValueDeserializer<'_, 'a>> {
        let member = self.member.as_ref().ok_or_else(wording::half_read)?;
        let mut load = self.load;
        if self.has_rivals {
            load = load.times(self.reader.readers(self.node, Some(&member.key))?);
        }
        Ok(ValueDeserializer { reader: self.reader, node: member.node, null: member.null, load })
    }

    #[cold]
    fn locate(&self, mismatch: Mismatch) -> Mismatch {
        mismatch.under(self.member.as_ref().map_or("", |member| &member.key))
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        if self.members.is_over() {
            return Ok(());
        }
        self.next_member()?;
        match self.member {
            Some(_) => Err(self.locate(Mismatch::new("one key more than its type takes"))),
            None => Ok(()),
        }
    }
}

impl<'a> MapAccess<'a> for ObjectAccess<'_, 'a> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()?;
        let Some(member) = &self.member else { return Ok(None) };
        let key = seed.deserialize(KeyDeserializer { member, is_held: &mut self.is_key_held });
        key.map(Some).map_err(|mismatch| self.locate(mismatch))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        if self.reader.shape.may_drop_fields {
            self.note_buffered(type_name::<S::Value>())?;
        }
        self.value()?.read(seed).map_err(|mismatch| self.locate(mismatch))
    }

    fn size_hint(&self) -> Option<usize> {
        (!self.load.is_buffered).then(|| self.members.estimate(self.reader))?
    }
}

impl<'a> EnumAccess<'a> for &mut ObjectAccess<'_, 'a> {
    type Error = Mismatch;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        let variant = self.next_key_seed(seed)?;
        Ok((
            variant.ok_or_else(|| Mismatch::new("expected the name of a variant, found {}"))?,
            self,
        ))
    }
}

impl<'a> VariantAccess<'a> for &mut ObjectAccess<'_, 'a> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<()> {
        self.next_value()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        self.next_value_seed(seed)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.value()?.deserialize_seq(visitor).map_err(|mismatch| self.locate(mismatch))
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.value()?
            .deserialize_struct("", fields, visitor)
            .map_err(|mismatch| self.locate(mismatch))
    }
}

impl<'r, 'a> ValueDeserializer<'r, 'a> {
    pub(super) fn items(self, branch: &'a Branch) -> Result<ArrayAccess<'r, 'a>> {
        let Self { reader, node, load, .. } = self;
        let node = reader.node(node);
        let items = ArrayReader::open(reader, branch)?;
        let buffered = (!load.is_buffered).then_some(reader.budget.buffered);
        Ok(ArrayAccess { reader, items, node, load, buffered })
    }
}

pub(super) struct ArrayAccess<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    items: ArrayReader<'a>,
    node: &'a Node,
    load: Handling,
    /// What serde held before this array, if it lets go of the rest after each item.
    buffered: Option<usize>,
}

impl ArrayAccess<'_, '_> {
    /// The node of the next item, and the load on it.
    fn next(&mut self) -> Result<Option<(NodeId, Handling)>> {
        if let Some(buffered) = self.buffered {
            self.reader.release(buffered);
        }
        let Some(node) = self.items.next(self.reader)? else { return Ok(None) };
        let mut load = self.load;
        if self.node.trials > 1 {
            load = load.times(self.reader.readers(self.node, None)?);
        }
        Ok(Some((node, load)))
    }

    /// The node of the next item, if there is one and it needs no reckoning.
    #[inline]
    fn quick_next(&mut self) -> Option<NodeId> {
        let is_plain = self.buffered == Some(self.reader.budget.buffered) && self.node.trials <= 1;
        is_plain.then(|| self.items.quick_next(self.reader))?
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        match self.items.next(self.reader)? {
            Some(_) => Err(self.items.locate(Mismatch::new("one item more than its type takes"))),
            None => Ok(()),
        }
    }
}

impl<'a> SeqAccess<'a> for ArrayAccess<'_, 'a> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let next = match self.quick_next() {
            Some(node) => Some((node, self.load)),
            None => self.next()?,
        };
        let Some((node, load)) = next else { return Ok(None) };
        let item = ValueDeserializer { reader: self.reader, node, null: NullMeaning::Absent, load };
        item.read(seed).map(Some).map_err(|mismatch| self.items.locate(mismatch))
    }
}

/// An object's key as serde sees it: a string, or the number or boolean that is written in one.
struct KeyDeserializer<'r, 'a> {
    member: &'r Member<'a>,
    /// Set if the key is asked for as a struct asks, which may buffer the member until its end.
    is_held: &'r mut bool,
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
