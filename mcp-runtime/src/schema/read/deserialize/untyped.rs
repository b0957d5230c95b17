//! A `serde_json::Value` of which the schema says nothing. Only the limits hold for it, so its members
//! are not looked up or counted.

use std::borrow::Cow;

use serde::{
    Deserializer,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor, value::StrDeserializer},
};

use super::{ValueDeserializer, visit_small_integer};
use crate::schema::{
    Mismatch,
    notes::NullMeaning,
    read::{Level, Result, ValueReader, budget::Handling, wording},
    shape::ANY,
};

pub(super) struct UntypedDeserializer<'r, 'a>(pub(super) &'r mut ValueReader<'a>);

impl<'a> Deserializer<'a> for UntypedDeserializer<'_, 'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let reader = self.0;
        let first = reader.scanner.peek();
        if let b'[' | b'{' = first {
            reader.budget.keep(1)?;
            let level = reader.enter(first)?;
            return match first {
                b'[' => visitor.visit_seq(Items { reader, level, count: 0 }),
                _ => visitor.visit_map(Members { reader, level, key: "".into() }),
            };
        }
        if let Some(text) = reader.quick_text(ANY) {
            return reader.budget.keep(1).and_then(|()| visitor.visit_borrowed_str(text));
        }
        if let Some(integer) = reader.quick_integer(ANY) {
            return reader.budget.keep(1).and_then(|()| visit_small_integer(integer, visitor));
        }
        ValueDeserializer { reader, node: ANY, null: NullMeaning::Absent, load: Handling::DIRECT }
            .visit_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Items<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    level: Level<'a>,
    count: usize,
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.reader.has_member(&mut self.level, b']')? {
            return Ok(None);
        }
        self.count += 1;
        let item = seed.deserialize(UntypedDeserializer(self.reader));
        item.map(Some).map_err(|mismatch| mismatch.at(self.count - 1))
    }
}

struct Members<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    level: Level<'a>,
    /// The key that was read last.
    key: Cow<'a, str>,
}

impl<'a> MapAccess<'a> for Members<'_, 'a> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.reader.has_member(&mut self.level, b'}')? {
            return Ok(None);
        }
        self.reader.budget.keep(1)?;
        self.key = self.reader.key().ok_or_else(wording::half_character)?;
        seed.deserialize(StrDeserializer::new(&self.key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        let value = seed.deserialize(UntypedDeserializer(self.reader));
        value.map_err(|mismatch| mismatch.under(&self.key))
    }
}
