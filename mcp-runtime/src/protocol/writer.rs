//! The JSON of results, on one line.
//!
//! It is what `serde_json` would write, but for two things. Text is escaped many bytes at a time. A
//! NaN or an infinity is refused with its place, since the `null` of `serde_json` would break an
//! `outputSchema`.

use std::fmt::{self, Display, Write as _};

use serde::ser::{self, Error as _, Serialize, Serializer};

use super::json;
use crate::base::{self, Error, excerpt};

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> base::Result<String> {
    to_json_of("the result", value)
}

/// `what` is what an error calls the value.
pub(crate) fn to_json_of(what: &str, value: &(impl Serialize + ?Sized)) -> base::Result<String> {
    let mut writer = JsonWriter { out: Vec::with_capacity(512), is_raw: false };
    let written = value.serialize(&mut writer);
    writer.finish(what, written)
}

/// Appends one of the framework's own values, all of which have a JSON form.
pub(super) fn append(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let mut writer = JsonWriter { out: std::mem::take(out), is_raw: false };
    value.serialize(&mut writer).expect("wire types have string keys and finite numbers");
    *out = writer.out;
}

#[derive(Debug)]
struct WriteError(Box<WriteErrorParts>);

#[derive(Debug)]
struct WriteErrorParts {
    /// It is written as the error passes outwards, so success costs nothing.
    path: String,
    reason: String,
}

type Result<T = ()> = std::result::Result<T, WriteError>;

impl WriteError {
    #[cold]
    fn inside(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.path.insert_str(0, &step.to_string());
        self
    }
}

impl Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl std::error::Error for WriteError {}

impl ser::Error for WriteError {
    fn custom<T: Display>(reason: T) -> Self {
        Self(Box::new(WriteErrorParts { path: String::new(), reason: reason.to_string() }))
    }
}

struct JsonWriter {
    out: Vec<u8>,
    /// Whether the next string is JSON already.
    is_raw: bool,
}

impl JsonWriter {
    fn finish(self, what: &str, written: Result) -> base::Result<String> {
        let Err(WriteError(failure)) = written else {
            return super::strings::into_text(self.out).map_err(Error::internal);
        };
        let WriteErrorParts { path, reason } = *failure;
        Err(Error::internal(match path.strip_prefix('.').unwrap_or(&path) {
            "" => format!("{what} has no JSON form: {reason}"),
            path => format!("{what} has no JSON form: `{}`: {reason}", excerpt(path)),
        }))
    }

    fn string(&mut self, text: &str) {
        if self.is_raw {
            self.is_raw = false;
            self.out.extend_from_slice(text.replace(['\n', '\r'], " ").as_bytes());
        } else {
            json_escape_simd::escape_into(text, &mut self.out);
        }
    }

    /// A name is a constant, so the compiler can settle that it needs no escapes.
    #[inline]
    fn name(&mut self, name: StaticStr) {
        if name.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
            self.out.push(b'"');
            self.out.extend_from_slice(name.as_bytes());
            self.out.push(b'"');
        } else {
            self.string(name);
        }
    }

    /// Opens the object that holds a variant's data under its name.
    fn variant(&mut self, name: StaticStr) -> &mut Self {
        self.out.push(b'{');
        self.name(name);
        self.out.push(b':');
        self
    }

    #[inline]
    fn open(&mut self, opening: u8, closing: StaticStr) -> Compound<'_> {
        self.out.push(opening);
        Compound { writer: self, closing, count: 0, key: 0..0 }
    }
}

/// Continues the string that the output ends in.
impl fmt::Write for JsonWriter {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        // The piece is written with quotes, of which the first is overwritten and the last cut off.
        let last = self.out.pop().ok_or(fmt::Error)?;
        let at = self.out.len();
        json_escape_simd::escape_into(piece, &mut self.out);
        self.out[at] = last;
        self.out.pop();
        Ok(())
    }
}

type StaticStr = &'static str;

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Result {
            json::write(&mut self.out, &value);
            Ok(())
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Result {
            if !value.is_finite() {
                return Err(WriteError::custom(format_args!("{value} is not a finite number")));
            }
            json::write(&mut self.out, &value);
            Ok(())
        }
    )*};
}

impl<'a> Serializer for &'a mut JsonWriter {
    type Ok = ();
    type Error = WriteError;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars! {
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128),
        serialize_bool(bool), serialize_char(char), serialize_bytes(&[u8])
    }

    floats!(serialize_f32(f32), serialize_f64(f64));

    #[inline]
    fn serialize_str(self, text: &str) -> Result {
        self.string(text);
        Ok(())
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result {
        self.out.push(b'"');
        write!(self, "{value}").map_err(WriteError::custom)?;
        self.out.push(b'"');
        Ok(())
    }

    fn serialize_unit(self) -> Result {
        self.out.extend_from_slice(b"null");
        Ok(())
    }

    fn serialize_none(self) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: StaticStr) -> Result {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: StaticStr, _: u32, variant: StaticStr) -> Result {
        self.name(variant);
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: StaticStr, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: StaticStr,
        _: u32,
        variant: StaticStr,
        value: &T,
    ) -> Result {
        let mut object = self.open(b'{', "}");
        object.field(variant, value)?;
        object.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        Ok(self.open(b'[', "]"))
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        Ok(self.open(b'[', "]"))
    }

    fn serialize_tuple_struct(self, _: StaticStr, _: usize) -> Result<Compound<'a>> {
        Ok(self.open(b'[', "]"))
    }

    fn serialize_tuple_variant(
        self,
        _: StaticStr,
        _: u32,
        name: StaticStr,
        _: usize,
    ) -> Result<Compound<'a>> {
        Ok(self.variant(name).open(b'[', "]}"))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        Ok(self.open(b'{', "}"))
    }

    #[inline]
    fn serialize_struct(self, name: StaticStr, _: usize) -> Result<Compound<'a>> {
        if is_raw_json(name) {
            return Ok(Compound { writer: self, closing: "", count: 0, key: 0..0 });
        }
        Ok(self.open(b'{', "}"))
    }

    fn serialize_struct_variant(
        self,
        _: StaticStr,
        _: u32,
        name: StaticStr,
        _: usize,
    ) -> Result<Compound<'a>> {
        Ok(self.variant(name).open(b'{', "}}"))
    }
}

/// A `RawValue`, and a `Number` of arbitrary precision, give their text as the one field of a struct
/// with such a name.
#[inline]
fn is_raw_json(name: StaticStr) -> bool {
    name.starts_with("$serde_json::private::")
}

/// An array or an object that is being written.
struct Compound<'a> {
    writer: &'a mut JsonWriter,
    closing: StaticStr,
    count: usize,
    /// Where a map's latest key lies in the output.
    key: std::ops::Range<usize>,
}

impl Compound<'_> {
    #[inline]
    fn separate(&mut self) {
        if self.count > 0 {
            self.writer.out.push(b',');
        }
        self.count += 1;
    }

    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.separate();
        let written = value.serialize(&mut *self.writer);
        written.map_err(|failure| failure.inside(format_args!("[{}]", self.count - 1)))
    }

    #[expect(clippy::inline_always, reason = "only where it is called is the name a constant")]
    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: StaticStr, value: &T) -> Result {
        if self.closing.is_empty() {
            self.writer.is_raw = true;
        } else {
            self.separate();
            self.writer.name(name);
            self.writer.out.push(b':');
        }
        value
            .serialize(&mut *self.writer)
            .map_err(|failure| failure.inside(format_args!(".{name}")))
    }

    /// Makes a key of the value that was written from `start` on.
    fn end_key(&mut self, start: usize) -> Result {
        let out = &mut self.writer.out;
        match out[start] {
            b'"' => {}
            b'[' | b'{' | b'n' => return Err(WriteError::custom("key must be a string")),
            _ => {
                out.insert(start, b'"');
                out.push(b'"');
            }
        }
        self.key = start + 1..out.len() - 1;
        out.push(b':');
        Ok(())
    }

    #[inline]
    #[expect(clippy::unnecessary_wraps, reason = "it is the end of each of serde's compounds")]
    fn close(self) -> Result {
        self.writer.out.extend_from_slice(self.closing.as_bytes());
        Ok(())
    }
}

/// Implements a compound's trait, given the methods that differ.
macro_rules! compound {
    ($name:ident { $($methods:tt)* }) => {
        impl ser::$name for Compound<'_> {
            type Ok = ();
            type Error = WriteError;

            $($methods)*

            #[inline]
            fn end(self) -> Result {
                self.close()
            }
        }
    };
}

macro_rules! lists {
    ($($name:ident::$method:ident),*) => {$(compound!($name {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
            self.element(value)
        }
    });)*};
}

macro_rules! structs {
    ($($name:ident),*) => {$(compound!($name {
        #[inline(always)]
        fn serialize_field<T: Serialize + ?Sized>(&mut self, name: StaticStr, value: &T) -> Result {
            self.field(name, value)
        }
    });)*};
}

lists!(SerializeSeq::serialize_element, SerializeTuple::serialize_element);
lists!(SerializeTupleStruct::serialize_field, SerializeTupleVariant::serialize_field);
structs!(SerializeStruct, SerializeStructVariant);

compound!(SerializeMap {
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.separate();
        let start = self.writer.out.len();
        key.serialize(&mut *self.writer)?;
        self.end_key(start)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(&mut *self.writer).map_err(|failure| {
            let key = String::from_utf8_lossy(&self.writer.out[self.key.clone()]);
            failure.inside(format_args!(".{key}"))
        })
    }
});
