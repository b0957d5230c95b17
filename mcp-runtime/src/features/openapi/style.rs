//! Writes a value in a parameter's `style`. All that comes from the client is escaped.

use mcp_runtime_core::openapi::Style;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::value::{Value, text};
use crate::base::{Error, Result, excerpt};

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What `allowReserved` leaves as it is: all that cannot end the value's place.
const RESERVED: &AsciiSet = &ESCAPED
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b'=')
    .remove(b'@');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'&').remove(b'\'').remove(b'+');
const RESERVED_IN_QUERY: &AsciiSet = &RESERVED.remove(b'?').remove(b'[').remove(b']');
/// Only what RFC 6265 forbids in a value, as many servers undo no escape there.
const IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub(super) fn escape_reserved_path(text: &str) -> String {
    utf8_percent_encode(text, RESERVED_IN_PATH).to_string()
}

fn escape_reserved_query(text: &str) -> String {
    utf8_percent_encode(text, RESERVED_IN_QUERY).to_string()
}

fn escape_cookie(text: &str) -> String {
    utf8_percent_encode(text, IN_COOKIE).to_string()
}

fn escape_cookie_name(text: &str) -> String {
    escape_cookie(text).replace('=', "%3D")
}

/// A parameter, or a field of a form.
#[derive(Clone, Copy)]
pub(super) struct Parameter<'a> {
    pub(super) key: &'a str,
    pub(super) style: Style,
    pub(super) explodes: bool,
}

impl Parameter<'_> {
    fn value(self, json: &str) -> Result<Value<'_>> {
        if self.style == Style::Json { Ok(Value::Scalar(json.into())) } else { Value::of(json) }
    }

    /// The value as it stands in a path or a header. `write` checks and escapes each text in it.
    pub(super) fn inline(
        self,
        json: &str,
        write: impl Fn(&str) -> Result<String>,
    ) -> Result<String> {
        let value = self.value(json)?;
        let has_own_keys = self.explodes && matches!(value, Value::Object(_));
        let assignment = if self.explodes { "=" } else { "," };
        let items: Vec<_> = match value {
            Value::Null => vec![write("")?],
            Value::Scalar(text) => vec![write(&text)?],
            Value::List(items) => {
                items.into_iter().map(|item| write(&text(item))).collect::<Result<_>>()?
            }
            Value::Object(members) => members
                .iter()
                .map(|(key, json)| Ok([write(key)?, write(&text(json))?].join(assignment)))
                .collect::<Result<_>>()?,
        };
        let prefix = match self.style {
            _ if items.is_empty() => return write(""),
            Style::Label => ".".to_owned(),
            Style::Matrix if has_own_keys => ";".to_owned(),
            Style::Matrix => format!(";{}=", escape(self.key)),
            _ => String::new(),
        };
        let separator = if self.explodes && !prefix.is_empty() { &prefix } else { "," };
        Ok(format!("{prefix}{}", items.join(separator)))
    }
}

/// What becomes of an empty list or object, of which a query or a form would show nothing.
#[derive(Clone, Copy)]
pub(super) enum Empty {
    LeftOut,
    /// A filter that vanishes makes a DELETE of some rows one of all.
    Refused,
}

impl Empty {
    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::LeftOut => Ok(()),
            Self::Refused => Err(refusal(
                "the API would take an empty value here for none at all: give one, or leave it out",
            )),
        }
    }
}

/// How a text is written into the request.
#[derive(Clone, Copy)]
pub(super) struct Escape {
    key: fn(&str) -> String,
    value: fn(&str) -> String,
}

impl Escape {
    pub(super) const ALL: Self = Self { key: escape, value: escape };
    pub(super) const RESERVED: Self = Self { key: escape, value: escape_reserved_query };
    pub(super) const COOKIE: Self = Self { key: escape_cookie_name, value: escape_cookie };
    pub(super) const NONE: Self = Self { key: str::to_owned, value: str::to_owned };
}

/// The keys and values of a query, a form or cookies.
pub(super) struct Pairs {
    pub(super) list: Vec<(String, String)>,
    pub(super) escape: Escape,
    empty: Empty,
    /// A long key that is repeated for each of many items could otherwise fill memory.
    room: usize,
}

impl Pairs {
    pub(super) fn new(escape: Escape, room: usize, empty: Empty) -> Self {
        Self { list: Vec::new(), escape, empty, room }
    }

    /// `is_taken` says which keys belong to others, so that the members of an object cannot set them.
    pub(super) fn add(
        &mut self,
        parameter: Parameter<'_>,
        json: &str,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let Parameter { key, style, explodes } = parameter;
        match parameter.value(json)? {
            _ if style == Style::DeepObject => self.add_nested(key, json),
            Value::Null => self.push(key, ""),
            Value::Scalar(text) => self.push(key, &text),
            Value::Object(_) if style == Style::Plain => self.push(key, json),
            value if value.is_empty() => self.empty.check(),
            Value::List(items) if explodes => {
                items.into_iter().try_for_each(|item| self.push(key, &text(item)))
            }
            Value::List(items) => self.add_joined(parameter, items.into_iter().map(text)),
            Value::Object(members) if explodes => members.iter().try_for_each(|(name, json)| {
                if is_taken(name) {
                    return Err(refusal(format!("cannot set the key {:?}", excerpt(name))));
                }
                self.add(Parameter { key: name, style: Style::Plain, explodes }, json, never_taken)
            }),
            Value::Object(members) => {
                let texts = members.iter().flat_map(|(name, json)| [name.into(), text(json)]);
                self.add_joined(parameter, texts)
            }
        }
    }

    fn add_joined(
        &mut self,
        Parameter { key, style, .. }: Parameter<'_>,
        items: impl Iterator<Item: AsRef<str>>,
    ) -> Result<()> {
        let (delimiter, written) = match style {
            Style::SpaceDelimited => (" ", (self.escape.value)(" ")),
            Style::TabDelimited => ("\t", (self.escape.value)("\t")),
            Style::PipeDelimited => ("|", (self.escape.value)("|")),
            _ => (",", ",".to_owned()),
        };
        let write = |item: &str| {
            let escaped = (self.escape.value)(item);
            if escaped.contains(&written) {
                let item = excerpt(item);
                return Err(refusal(format!("{item:?} has {delimiter:?}, which separates items")));
            }
            Ok(escaped)
        };
        let items = items.map(|item| write(item.as_ref())).collect::<Result<Vec<_>>>()?;
        let value = items.join(&written);
        // `[""]` would be read as an empty list.
        if value.is_empty() {
            self.empty.check()?;
        }
        self.push_escaped(key, value)
    }

    /// OpenAPI defines one level. Below it, this is how Stripe, Rails and PHP read a form.
    fn add_nested(&mut self, key: &str, json: &str) -> Result<()> {
        match Value::of(json)? {
            Value::Null => self.push(key, ""),
            Value::Scalar(text) => self.push(key, &text),
            value if value.is_empty() => self.empty.check(),
            Value::List(items) => (0..).zip(items).try_for_each(|(index, item): (usize, _)| {
                self.add_nested(&format!("{key}[{index}]"), item)
            }),
            Value::Object(members) => members.iter().try_for_each(|(name, json)| {
                if name.is_empty() || name.contains(['[', ']']) {
                    let name = excerpt(name);
                    return Err(refusal(format!("the key {name:?} cannot stand between brackets")));
                }
                self.spend(key.len())?;
                self.add_nested(&format!("{key}[{name}]"), json)
            }),
        }
    }

    fn push(&mut self, key: &str, value: &str) -> Result<()> {
        self.push_escaped(key, (self.escape.value)(value))
    }

    fn push_escaped(&mut self, key: &str, value: String) -> Result<()> {
        let key = (self.escape.key)(key);
        self.spend(key.len() + value.len() + 2)?;
        self.list.push((key, value));
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let full = || refusal("is too large once it is written into the request");
        self.room = self.room.checked_sub(bytes).ok_or_else(full)?;
        Ok(())
    }
}

/// `key=value&key=value`
pub(super) fn joined(pairs: &[(String, String)], separator: &str) -> String {
    pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(separator)
}

fn never_taken(_: &str) -> bool {
    false
}

/// What is wrong with a value. [`blame`] adds whose it is.
pub(super) fn refusal(problem: impl Into<String>) -> Error {
    Error::invalid_params(problem)
}

pub(super) fn blame(argument: &str) -> impl Fn(Error) -> Error {
    move |problem| Error::invalid_params(format!("argument `{}`: {problem}", excerpt(argument)))
}
