//! Reading and writing JSON text in place.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Range};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        self, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor,
        value::{MapAccessDeserializer, MapDeserializer},
    },
};

use super::{
    scanner::{ScanError, Scanner},
    strings,
};
use crate::base::excerpt;

/// Where a JSON value lies in a message's text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    start: usize,
    end: usize,
}

impl Span {
    /// The place of `part`, which must be a slice of `whole`.
    pub(super) fn of(part: &str, whole: &str) -> Self {
        let start = part.as_ptr().addr() - whole.as_ptr().addr();
        Self { start, end: start + part.len() }
    }

    pub(super) fn after(self, offset: usize) -> Self {
        Self { start: self.start + offset, end: self.end + offset }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

/// Parses part of a message. Decoding has checked its depth against the server's own limit.
pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    let value = T::deserialize(&mut deserializer)?;
    deserializer.end().map(|()| value)
}

/// For `deserialize_with`: reads a struct or a map from an object, or from `[]`, which is how PHP
/// writes an empty one.
pub(crate) fn object_or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    struct ObjectVisitor<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(map))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<T, A::Error> {
            match items.next_element::<IgnoredAny>()? {
                None => T::deserialize(MapDeserializer::new(std::iter::empty::<((), ())>())),
                Some(_) => Err(de::Error::invalid_type(Unexpected::Seq, &self)),
            }
        }
    }

    from.deserialize_any(ObjectVisitor(PhantomData))
}

/// Like [`object_or_empty`], for a member that may be `null`.
pub(crate) fn optional_object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(bound = "T: Deserialize<'de>")]
    struct Present<T>(#[serde(deserialize_with = "object_or_empty")] T);

    Ok(Option::deserialize(from)?.map(|Present(object)| object))
}

/// The contents of a JSON string, or `None` if `raw` is another kind of value.
pub(crate) fn string(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if inner.as_bytes().contains(&b'\\') {
        strings::unescape(inner).map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

/// A string's contents, or the JSON of any other value.
pub(crate) fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The members of an object, in their order and with any that is repeated. `None` if the text is
/// anything else.
pub(crate) fn members(object: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    let mut members = Vec::new();
    each_member(object, |key, value| members.push((key, value))).map(|()| members)
}

/// The JSON text at `key` in `object`, unless it is given twice. Nothing is kept of the other members.
pub(crate) fn member<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let mut found = None;
    let mut is_repeated = false;
    each_member(object, |name, value| {
        is_repeated |= name == key && found.replace(value).is_some();
    })?;
    found.filter(|_| !is_repeated)
}

fn each_member<'a>(object: &'a str, mut visit: impl FnMut(Cow<'a, str>, &'a str)) -> Option<()> {
    let mut scanner = Scanner::new(object);
    scanner.object(|scanner, key| scanner.value().map(|value| visit(key, value))).ok()?;
    scanner.end().ok()
}

/// Whether arrays and objects in `text` nest more than `limit` deep, before any fault in its syntax.
pub(crate) fn is_deeper_than(text: &str, limit: usize) -> bool {
    let mut brackets = memchr::memchr2_iter(b'[', b'{', text.as_bytes());
    brackets.nth(limit).is_some()
        && Scanner::with_nesting(text, limit).value() == Err(ScanError::TooDeep)
}

/// Appends one of the framework's own values, all of which have a JSON form.
pub(crate) fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("wire types have string keys and do not fail");
}

/// Like [`write`], to a new string.
pub(crate) fn text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("wire types have string keys and do not fail")
}

/// Serializes an author's value on one line, even if it holds raw JSON that has line breaks.
pub(crate) fn one_line(value: &(impl Serialize + ?Sized)) -> serde_json::Result<String> {
    let text = serde_json::to_string(value)?;
    let has_breaks = memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
    Ok(if has_breaks { text.replace(['\n', '\r'], " ") } else { text })
}

/// The message of a parser's error without its position, which means nothing inside one value.
pub(crate) fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    excerpt(message.strip_suffix(&position).unwrap_or(&message))
}

/// The object with these keys and JSON texts.
pub(crate) fn object<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut object = String::with_capacity(256);
    object.push('{');
    members.into_iter().for_each(|(key, value)| push_member(&mut object, key, value));
    object + "}"
}

fn push_member(object: &mut String, key: &str, value: &str) {
    // With room for the brace, so that a long value is not moved for it.
    object.reserve(key.len() + value.len() + 8);
    if object.len() > 1 {
        object.push(',');
    }
    let plain = strings::plain_start(key.as_bytes());
    if key.as_bytes()[plain..].iter().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        object.push_str(&text(key));
    } else {
        object.push('"');
        object.push_str(key);
        object.push('"');
    }
    object.push(':');
    object.push_str(value);
}

/// A JSON object whose members keep their order, which a `Map` does not promise.
#[derive(Default)]
pub(crate) struct InOrder(pub(crate) Vec<(String, serde_json::Value)>);

impl Serialize for InOrder {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}
