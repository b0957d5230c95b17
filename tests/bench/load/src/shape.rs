//! The calls of the benchmark of shapes, as Python's `json` and JavaScript's `JSON` write them.

use std::{io, sync::LazyLock};

use serde::Serialize;
use serde_json::{
    Serializer, Value, json,
    ser::{CompactFormatter, Formatter},
};
use shapes::{arguments, results};

#[derive(PartialEq)]
pub struct Shape {
    pub name: String,
    pub tool: &'static str,
    pub input: String,
    /// The result's text, or its structured content.
    expected: Value,
}

impl Shape {
    fn new(
        tool: &'static str,
        suffix: &str,
        input: &impl Serialize,
        style: impl Formatter,
        expected: &impl Serialize,
    ) -> Self {
        let mut text = Vec::new();
        input.serialize(&mut Serializer::with_formatter(&mut text, style)).expect("it is JSON");
        let input = String::from_utf8(text).expect("JSON is UTF-8");
        Self { name: format!("{tool}{suffix}"), tool, input, expected: json!(expected) }
    }

    pub fn is_answered_by(&self, result: &Value) -> bool {
        match &self.expected {
            Value::String(text) => result["content"][0]["text"] == *text,
            structured => crate::shop::structured(result) == Some(structured),
        }
    }
}

macro_rules! all {
    (arguments: $($argument:ident)*; texts: $($text:ident)*; structures: $($structure:ident)*;) => {
        pub static ALL: LazyLock<Vec<Shape>> = LazyLock::new(|| {
            let mut all = Vec::new();
            $(
                let input = arguments::$argument::input();
                let answer = arguments::$argument::answer(input.clone());
                all.push(Shape::new(stringify!($argument), "-js", &input, CompactFormatter, &answer));
                all.push(Shape::new(stringify!($argument), "-py", &input, Python, &answer));
            )*
            all!(all, $($text)* $($structure)*);
            all
        });
    };
    ($all:ident, $($result:ident)*) => {$(
        let input = results::$result::input();
        let answer = results::$result::answer(input);
        $all.push(Shape::new(stringify!($result), "", &input, CompactFormatter, &answer));
    )*};
}

shapes::with_shapes!(all);

/// A space after each comma and colon, and nothing but ASCII.
struct Python;

impl Formatter for Python {
    fn begin_array_value<W: ?Sized + io::Write>(
        &mut self,
        to: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        if is_first { Ok(()) } else { to.write_all(b", ") }
    }

    fn begin_object_key<W: ?Sized + io::Write>(
        &mut self,
        to: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(to, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b": ")
    }

    fn write_string_fragment<W: ?Sized + io::Write>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => to.write_all(&[byte]),
            _ => write!(to, r"\u{unit:04x}"),
        })
    }
}
