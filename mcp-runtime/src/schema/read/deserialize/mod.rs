//! The reader as a serde `Deserializer`.
//!
//! This is compiled again for every type that is read, so all judging is left to code that is not.
//! `access` hands serde the insides of arrays and objects. At the end of each value, `settle` holds it
//! to the schema if its type gave up, and `explain` adds to the type's errors. `tagged` and `untyped`
//! are shorter ways for two kinds of value.

mod access;
mod tagged;
mod untyped;

use std::{any::type_name, borrow::Cow, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IntoDeserializer, Visitor, value::SeqDeserializer},
};

pub use tagged::{Tagged, Underived, read_tagged};
use untyped::UntypedDeserializer;

use super::{
    Recipient, Result, ValueReader,
    budget::Handling,
    dropped,
    number::{Amount, Numeral},
    probe::is_path,
    token::{Blank, JsonToken},
    wording,
};
use crate::{
    protocol::{json, scanner::Scanner},
    schema::{
        Mismatch, Types,
        mismatch::Objector,
        notes::NullMeaning,
        shape::{ANY, Branch, NodeId},
    },
};

impl<'a> ValueReader<'a> {
    pub(super) fn deserialize<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let node = self.shape.root;
        let null = self.shape.null;
        let value = ValueDeserializer { reader: self, node, null, load: Handling::DIRECT }
            .read(PhantomData)?;
        self.finish().map(|()| value)
    }
}

/// The value that comes next, and the node that it must fit.
struct ValueDeserializer<'r, 'a> {
    reader: &'r mut ValueReader<'a>,
    node: NodeId,
    null: NullMeaning,
    load: Handling,
}

/// A number as it is handed to a visitor that did not say what it wants.
enum LooseNumber {
    Float(f64),
    /// A decimal takes its digits as text.
    Digits(String),
    /// As `serde_json` would hand it to a `Value`, whichever features it has.
    Json(serde_json::Number),
}

impl<'a> ValueDeserializer<'_, 'a> {
    #[inline]
    fn read<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        let Self { reader, node, null, load } = self;
        let start = reader.mark();
        match seed.deserialize(ValueDeserializer { reader, node, null, load }) {
            Ok(value) => reader.settle(node, start).map(|()| value),
            Err(mismatch) => Err(reader.explain(mismatch, node, start.scanner)),
        }
    }

    #[inline]
    fn open(&mut self) -> Result<JsonToken<'a>> {
        self.reader.open(self.node)
    }

    fn open_buffered(&mut self, is_for_value: bool) -> Result<JsonToken<'a>> {
        let token = self.open()?;
        self.load.is_blind = self.reader.shape.root == ANY && !is_for_value;
        self.load = self.reader.buffer(self.reader.node(self.node), &token, self.load)?;
        Ok(token)
    }

    /// Passes `null`, or the string `"null"` where that can only mean the same.
    fn take_null(&mut self) -> bool {
        let node = self.reader.node(self.node);
        let is_null = match Blank::peek(&mut self.reader.scanner) {
            Some(Blank::Null) => true,
            Some(Blank::Text(text @ "null")) => {
                self.reader.guesses_absence() && !node.takes_text(text)
            }
            _ => false,
        };
        let is_taken = is_null && node.types.meets(Types::NULL);
        if is_taken {
            self.reader.scanner.skip();
        }
        is_taken
    }

    /// Whether this is the `null` that makes an `Option<Option<T>>` a `Some(None)`. It says so once.
    #[inline]
    fn take_clearing(&mut self) -> bool {
        std::mem::take(&mut self.null) == NullMeaning::Clears && self.reader.scanner.peek() == b'n'
    }

    /// Whether `null` comes next for an `Option<Option<T>>` that has no note, because its struct has
    /// derives of the author's own.
    #[inline]
    fn clears_unnoted(&mut self, target: &str) -> bool {
        self.reader.scanner.peek() == b'n'
            && self.reader.policy.null_clears
            && target.starts_with("core::option::Option<core::option::Option<")
    }

    fn fits_float(&self, numeral: Numeral<'_>) -> bool {
        let mut floats = self.reader.node(self.node).taking(Types::FRACTION);
        floats.any(|branch| !branch.is_decimal && numeral.broken_rule(branch).is_none())
    }

    /// A number that is not an integer of 64 bits.
    fn loose(
        &mut self,
        numeral: Numeral<'a>,
        branch: &Branch,
        is_for_number: bool,
    ) -> Result<LooseNumber> {
        let is_wide = matches!(numeral.amount, Amount::Wide);
        if branch.is_decimal && numeral.is_too_fine_for_f64() {
            return Ok(LooseNumber::Digits(numeral.to_string()));
        }
        // When serde buffers, only the schema tells a `Number` from a float, which has a `format`.
        let may_be_number =
            is_for_number || branch.types.meets(Types::FRACTION) && branch.format.is_none();
        if branch.types == Types::ANY || is_wide && may_be_number {
            let number: serde_json::Number = numeral.text.parse().map_err(Mismatch::custom)?;
            if !is_wide
                || number.to_string() == numeral.text
                || self.reader.survives_as_f64(numeral)?
            {
                return Ok(LooseNumber::Json(number));
            }
        } else if branch.types.meets(Types::FRACTION) {
            return Ok(LooseNumber::Float(numeral.to_f64()));
        }
        Err(wording::too_wide(numeral.text))
    }

    /// Hands `token` to a visitor that knows what it wants.
    #[inline]
    fn visit<V: Visitor<'a>>(
        self,
        token: JsonToken<'a>,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match token {
            JsonToken::Null => visitor.visit_unit(),
            JsonToken::Bool(value) => visitor.visit_bool(value),
            JsonToken::Number(numeral, _) => visit_number(numeral, visitor),
            JsonToken::Text(text, _) => visit_text(text, visitor),
            JsonToken::Bytes(bytes) => {
                SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor)
            }
            JsonToken::Array(branch) => {
                let mut items = self.items(branch)?;
                let value = visitor.visit_seq(&mut items)?;
                items.finish().map(|()| value)
            }
            JsonToken::Object(branch) => {
                let mut members = self.members(branch)?;
                members.members.serde_fields = fields;
                let value = visitor.visit_map(&mut members)?;
                members.finish().map(|()| value)
            }
        }
    }

    fn visit_next<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        let token = self.open()?;
        self.visit(token, &[], visitor)
    }

    #[inline]
    fn visit_integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.reader.quick_integer(self.node) {
            Some(integer) => visit_small_integer(integer, visitor),
            None => self.visit_next(visitor),
        }
    }

    #[inline(never)]
    fn visit_f64<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        match self.open()? {
            JsonToken::Number(numeral, _) => visitor.visit_f64(numeral.to_f64()),
            token => self.visit(token, &[], visitor),
        }
    }

    #[inline(never)]
    fn visit_str<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        match self.open()? {
            JsonToken::Text(text, _) => {
                if self.reader.policy.recipient == Recipient::UriVariable
                    && is_path(type_name::<V::Value>())
                {
                    Mismatch::check_path(&text)?;
                }
                visit_text(text, visitor)
            }
            JsonToken::Number(numeral, branch) if branch.is_decimal => {
                visitor.visit_string(numeral.to_string())
            }
            token => self.visit(token, &[], visitor),
        }
    }

    /// Hands the next value to a visitor that takes whatever comes.
    fn visit_any<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        let target = type_name::<V::Value>();
        match self.open_buffered(target == type_name::<serde_json::Value>())? {
            JsonToken::Number(
                numeral @ Numeral { amount: Amount::Wide | Amount::Float(_), .. },
                branch,
            ) => match self.loose(numeral, branch, target == type_name::<serde_json::Number>())? {
                LooseNumber::Float(float) => visitor.visit_f64(float),
                LooseNumber::Digits(digits) => visitor.visit_string(digits),
                LooseNumber::Json(number) => {
                    number.deserialize_any(visitor).map_err(Mismatch::custom)
                }
            },
            // `serde_json` takes it for a float, since no integer keeps its sign.
            JsonToken::Number(zero @ Numeral { text: "-0", .. }, _) if self.fits_float(zero) => {
                visitor.visit_f64(-0.0)
            }
            token => self.visit(token, &[], visitor),
        }
    }

    /// The text of the next value, once it is known to fit.
    fn raw(self) -> Result<&'a str> {
        let mut start = self.reader.scanner;
        if self.reader.node(self.node).shortcuts.takes_all {
            return Ok(self.reader.scanner.skip());
        }
        self.reader.check(self.node).map(|()| start.skip())
    }
}

#[inline]
fn visit_text<'a, V: Visitor<'a>>(text: Cow<'a, str>, visitor: V) -> Result<V::Value> {
    match text {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

#[inline]
fn visit_small_integer<'a, V: Visitor<'a>>(integer: i64, visitor: V) -> Result<V::Value> {
    match integer.try_into() {
        Ok(unsigned) => visitor.visit_u64(unsigned),
        Err(_) => visitor.visit_i64(integer),
    }
}

#[inline]
fn visit_number<'a, V: Visitor<'a>>(numeral: Numeral<'a>, visitor: V) -> Result<V::Value> {
    match numeral.amount {
        Amount::Unsigned(amount) => visitor.visit_u64(amount),
        Amount::Negative(amount) => visitor.visit_i64(amount),
        Amount::Float(amount) => visitor.visit_f64(amount),
        Amount::Wide => match numeral.wide() {
            Some((false, magnitude)) => visitor.visit_u128(magnitude),
            Some((true, magnitude))
                if let Some(amount) = 0_i128.checked_sub_unsigned(magnitude) =>
            {
                visitor.visit_i128(amount)
            }
            _ => Err(wording::too_large(numeral.text)),
        },
    }
}

macro_rules! forward {
    ($($method:ident($($unused:ty),*))* => $to:ident) => {
        $(#[inline]
        fn $method<V: Visitor<'a>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        })*
    };
}

impl<'a> Deserializer<'a> for ValueDeserializer<'_, 'a> {
    type Error = Mismatch;

    /// The visitor takes whatever comes, which is how serde buffers and how a `Value` is built.
    fn deserialize_any<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        if self.reader.drop_check.take_spoiled() {
            self.reader.scanner.skip();
            return visitor.visit_bytes(dropped::SPOILED);
        }
        if self.take_clearing() {
            return visitor.visit_some(self);
        }
        if type_name::<V::Value>() == type_name::<serde_json::Value>()
            && self.reader.node(self.node).shortcuts.takes_all
            && !self.load.is_buffered
        {
            return UntypedDeserializer(self.reader).deserialize_any(visitor);
        }
        self.visit_any(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        let clears = self.take_clearing() || self.clears_unnoted(type_name::<V::Value>());
        if !clears && self.take_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// Read from its digits, because by way of an `f64` it could be rounded twice.
    fn deserialize_f32<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        if let Some(float) = self.reader.quick_f32(self.node) {
            return visitor.visit_f32(float);
        }
        match self.open()? {
            JsonToken::Number(numeral, _) => match numeral.text.parse::<f32>() {
                Ok(float) if float.is_finite() => visitor.visit_f32(float),
                _ => Err(wording::too_large(numeral.text)),
            },
            token => self.visit(token, &[], visitor),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.reader.quick_f64(self.node) {
            Some(float) => visitor.visit_f64(float),
            None => self.visit_f64(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.reader.policy.recipient != Recipient::UriVariable
            && let Some(text) = self.reader.quick_text(self.node)
        {
            return visitor.visit_borrowed_str(text);
        }
        self.visit_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'a>>(mut self, visitor: V) -> Result<V::Value> {
        match self.open()? {
            JsonToken::Bytes(bytes) => visitor.visit_byte_buf(bytes),
            JsonToken::Text(Cow::Borrowed(text), _) => {
                visitor.visit_borrowed_bytes(text.as_bytes())
            }
            JsonToken::Text(Cow::Owned(text), _) => visitor.visit_byte_buf(text.into_bytes()),
            token => self.visit(token, &[], visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if tagged::is_visitor::<V>() {
            return self.visit_variant(name, visitor);
        }
        // This is how a `RawValue` asks for its text, and only `serde_json` knows how to answer.
        if name.starts_with("$serde_json::") {
            let mut raw = serde_json::Deserializer::from_str(self.raw()?);
            let value = raw.deserialize_newtype_struct(name, visitor);
            return value.map_err(|error| Mismatch::custom(json::reason(&error)));
        }
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        mut self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let token = self.open()?;
        self.visit(token, fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        mut self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.open()? {
            JsonToken::Text(name, _) => visitor.visit_enum(name.into_deserializer()),
            JsonToken::Object(branch) => {
                let mut members = self.members(branch)?;
                let value = visitor.visit_enum(&mut members)?;
                members.finish().map(|()| value)
            }
            token => self.visit(token, &[], visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.raw()?;
        visitor.visit_unit()
    }

    forward!(deserialize_string() deserialize_char() deserialize_identifier() => deserialize_str);
    forward!(deserialize_byte_buf() => deserialize_bytes);
    forward! {
        deserialize_bool() deserialize_unit() deserialize_unit_struct(&str) deserialize_map()
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
        => visit_next
    }
    forward! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        => visit_integer
    }
}

impl<'a> ValueReader<'a> {
    fn finish(&mut self) -> Result<()> {
        if self.depth > 0 || self.scanner.peek() != 0 {
            return Err(wording::half_read());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn mark(&self) -> Mark<'a> {
        Mark { scanner: self.scanner, depth: self.depth, is_checked: self.is_checked }
    }

    /// Ends a value that its type has accepted. A type may drop an error, as `.ok()` in a
    /// `deserialize_with` does, which leaves the rest unread and must not overrule the schema.
    #[inline]
    fn settle(&mut self, id: NodeId, start: Mark<'a>) -> Result<()> {
        if self.has_refused.get() || self.depth != start.depth {
            return self.check_again(id, start);
        }
        Ok(())
    }

    #[cold]
    fn check_again(&mut self, id: NodeId, start: Mark<'a>) -> Result<()> {
        self.rewind(start);
        self.check(id)
    }

    pub(super) fn rewind(&mut self, start: Mark<'a>) {
        self.scanner = start.scanner;
        self.depth = start.depth;
        self.is_checked = start.is_checked;
        self.resume = None;
        self.has_refused.set(false);
    }

    /// Adds to an error of the type's own what the schema knows of the value at `start`.
    #[cold]
    fn explain(&mut self, mismatch: Mismatch, id: NodeId, start: Scanner<'_>) -> Mismatch {
        if mismatch.objector() != Objector::Type {
            return mismatch;
        }
        wording::explain(mismatch, self.node(id), start, &self.buffered_formats)
    }
}

/// Where the reader was before a value.
#[derive(Clone, Copy)]
pub(super) struct Mark<'a> {
    scanner: Scanner<'a>,
    depth: usize,
    is_checked: bool,
}
