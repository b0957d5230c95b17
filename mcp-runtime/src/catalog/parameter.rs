//! A function's parameters: a trait decides whether each is an argument or an extractor.

use std::any::{Any, TypeId, type_name};

use mcp_runtime_core::wire::Object;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Arguments, callback::Completer};
use crate::{
    base::Result,
    protocol::writer,
    request::{FromContext, Requirement},
    schema::{
        Describe, Mismatch, Reading, Shape, describe, field_names, is_double_option, is_path,
        left_out,
    },
};

/// Where a parameter's value comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Context(Requirement),
    Client(ArgumentType),
}

/// Where an argument's schema comes from.
#[derive(Clone, Copy)]
pub(crate) enum SchemaSource {
    Type {
        id: TypeId,
        describe: Describe,
        is_double_option: bool,
    },
    #[cfg(feature = "openapi")]
    Json(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct ArgumentType {
    pub(crate) schema: SchemaSource,
    /// Whether the type has a value for "left out", as `Option` has.
    pub(crate) is_optional: bool,
    /// The keys that serde takes, if the type is a struct.
    pub(crate) field_names: fn() -> &'static [&'static str],
    /// Whether the type is a `PathBuf`, alone or in a list.
    pub(crate) is_path: bool,
    pub(crate) accepts: TypeCheck,
}

/// Checks that a JSON text fits a shape, and is a value of a type.
pub(crate) type TypeCheck = fn(&mut Reading, &Shape, &str) -> Result<(), Mismatch>;

/// `M` keeps the two blanket impls apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of a tool, a resource or a prompt",
    label = "neither an argument nor an extractor",
    note = "if the server decides it for each request, as it must for a user or a tenant, implement `FromContext` for your type",
    note = "if the server has one for all requests, such as a database, take `State<T>`, with a `T` that is `Send` and `Sync`",
    note = "for the HTTP request's `Parts`, or what a layer has put in its extensions, take `Extension<T>`",
    note = "if the client may choose any value, as an argument or in `Meta<T>`, put `#[data]` on your type",
    note = "for a type of chrono, uuid, url or rust_decimal, turn on that crate's feature `serde`, and schemars' `chrono04`, `uuid1`, `url2` or `rust_decimal1`"
)]
pub trait Parameter<M>: Sized {
    fn slot() -> Slot<Self>;
}

pub struct AsArgument;
pub struct AsExtractor;

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> Parameter<AsArgument> for T {
    fn slot() -> Slot<Self> {
        let source = || {
            Source::Client(ArgumentType {
                schema: SchemaSource::Type {
                    id: TypeId::of::<T>(),
                    describe: describe::<T>,
                    is_double_option: is_double_option::<T>(),
                },
                is_optional: left_out::<T>().is_some(),
                field_names: field_names::<T>,
                is_path: is_path(type_name::<T>()),
                accepts: |reading, shape, json| reading.read::<T>(shape, json).map(drop),
            })
        };
        Slot { source, take: |arguments| arguments.next(), left_out: left_out::<T> }
    }
}

#[diagnostic::do_not_recommend]
impl<T: FromContext> Parameter<AsExtractor> for T {
    fn slot() -> Slot<Self> {
        Slot {
            source: || Source::Context(T::requirement()),
            take: |arguments| T::from_context(arguments.context()).map(Some),
            left_out: || None,
        }
    }
}

/// All that is needed of a parameter's type. It is made once, so a bad type is reported once.
pub struct Slot<T> {
    source: fn() -> Source,
    take: fn(&mut Arguments<'_>) -> Result<Option<T>>,
    left_out: fn() -> Option<T>,
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

pub fn slot<T: Parameter<M>, M>() -> Slot<T> {
    T::slot()
}

impl<T> Slot<T> {
    pub fn declare(&self, name: &str) -> Declared {
        Declared::new(name, (self.source)())
    }

    pub fn take(&self, arguments: &mut Arguments<'_>) -> Result<T> {
        (self.take)(arguments)?.or_else(self.left_out).ok_or_else(|| arguments.missing())
    }

    pub fn take_or(&self, arguments: &mut Arguments<'_>, default: fn() -> T) -> Result<T>
    where
        T: 'static,
    {
        Ok((self.take)(arguments)?.or_else(|| arguments.computed_default()).unwrap_or_else(default))
    }
}

pub(crate) enum ArgumentDefault {
    /// JSON that is read as if the client had sent it.
    Literal(&'static str),
    /// An expression in the shim that always has one value, with its JSON if it has any.
    Constant(Option<String>),
    /// Any other expression. The shim evaluates it, unless this has done so for the same call.
    Computed(Box<dyn Fn() -> ComputedDefault + Send + Sync>),
}

/// The value that a default has for one call.
pub(crate) struct ComputedDefault {
    pub(crate) json: Option<String>,
    /// Until the handler takes it.
    pub(crate) value: Option<Box<dyn Any + Send>>,
}

/// A parameter as the author wrote it. It is checked when the server is built.
#[must_use]
pub struct Declared {
    pub(crate) name: String,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) source: Source,
    pub(crate) title: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) default: Option<ArgumentDefault>,
    /// JSON Schema keywords. A length is `minLength` or `maxLength` until the type is known.
    pub(crate) keywords: Object,
    pub(crate) header: Option<&'static str>,
    pub(crate) complete: Option<Completer>,
    pub(crate) is_flattened: bool,
    pub(crate) is_any_path: bool,
}

impl Declared {
    fn new(name: &str, source: Source) -> Self {
        Self {
            name: name.to_owned(),
            aliases: &[],
            source,
            title: None,
            description: None,
            default: None,
            keywords: Object::new(),
            header: None,
            complete: None,
            is_flattened: false,
            is_any_path: false,
        }
    }

    /// An argument that has a JSON Schema, and no Rust type.
    #[cfg(feature = "openapi")]
    pub(crate) fn described(name: &str, schema: &'static str, is_required: bool) -> Self {
        let of_type = ArgumentType {
            schema: SchemaSource::Json(schema),
            is_optional: !is_required,
            field_names: || &[],
            is_path: false,
            accepts: Reading::check,
        };
        Self::new(name, Source::Client(of_type))
    }

    pub fn alias(mut self, names: &'static [&'static str]) -> Self {
        self.aliases = names;
        self
    }

    pub fn description(mut self, text: &str) -> Self {
        self.description = Some(text.to_owned());
        self
    }

    pub fn title(mut self, text: &str) -> Self {
        self.title = Some(text.to_owned());
        self
    }

    pub fn default_literal(mut self, json: &'static str) -> Self {
        self.default = Some(ArgumentDefault::Literal(json));
        self
    }

    pub fn default_constant(mut self, json: Option<String>) -> Self {
        self.default = Some(ArgumentDefault::Constant(json));
        self
    }

    /// `compute` gives the value, after its JSON.
    pub fn default_computed<T: Send + 'static>(
        mut self,
        compute: impl Fn() -> (Option<String>, T) + Send + Sync + 'static,
    ) -> Self {
        self.default = Some(ArgumentDefault::Computed(Box::new(move || {
            let (json, value) = compute();
            ComputedDefault { json, value: Some(Box::new(value)) }
        })));
        self
    }

    pub fn keyword(mut self, keyword: &str, value: impl Serialize) -> Self {
        self.keywords.insert(keyword.to_owned(), as_written(&value).unwrap_or_default());
        self
    }

    pub fn header(mut self, name: &'static str) -> Self {
        self.header = Some(name);
        self
    }

    pub fn complete(mut self, completer: Completer) -> Self {
        self.complete = Some(completer);
        self
    }

    pub fn flatten(mut self) -> Self {
        self.is_flattened = true;
        self
    }

    pub fn any_path(mut self) -> Self {
        self.is_any_path = true;
        self
    }
}

/// By way of text, an `f32` stays 0.1 and does not become 0.10000000149.
fn as_written(value: &impl Serialize) -> Option<Value> {
    serde_json::from_str(&serde_json::to_string(value).ok()?).ok()
}

/// Turns what `default = …` gives into the parameter's type.
#[diagnostic::on_unimplemented(
    message = "the default is of type `{D}`, but the parameter is of type `{Self}`",
    label = "expected `{Self}`"
)]
pub trait FromDefault<D> {
    fn from_default(default: D) -> Self;
}

macro_rules! from_default {
    ($([$($generics:tt)*] $from:ty => $to:ty = $convert:expr;)*) => {
        $(#[diagnostic::do_not_recommend]
        impl<$($generics)*> FromDefault<$from> for $to {
            fn from_default(default: $from) -> Self {
                $convert(default)
            }
        })*
    };
}

from_default! {
    [T] T => T = std::convert::identity;
    [T] T => Option<T> = Some;
    [] &str => String = String::from;
    [] &str => Option<String> = |text: &str| Some(text.to_owned());
}

/// A default can be shown if its type can be serialized. Method lookup on `&Advertise` finds
/// [`Shown`] first.
pub struct Advertise<T>(pub T);

pub trait Shown {
    fn json(&self) -> Option<String>;
}

impl<T: Serialize> Shown for Advertise<T> {
    fn json(&self) -> Option<String> {
        writer::to_json(&self.0).ok()
    }
}

pub trait Unshown {
    fn json(&self) -> Option<String> {
        None
    }
}

impl<T> Unshown for &Advertise<T> {}
