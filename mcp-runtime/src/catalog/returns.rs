//! What a function's return type means.
//!
//! `String` is both text and serializable, and so is a `Result`, so no set of impls can tell the
//! cases apart. Method lookup can: it tries the [`tiers`] in order, one `&` at a time.

use std::{borrow::Cow, fmt::Display, marker::PhantomData, sync::Arc};

use bytes::Bytes;
use mcp_runtime_core::wire::{self, Content, Message, ResourceContents};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::failure::{Failure, Returns};
use crate::{
    base::Result,
    protocol::{Structured, ToolResult, writer},
    schema::describe,
};

/// What a handler gave, before the kind of its item gives it a form.
pub enum Output {
    Content(Vec<Content>),
    Json(String),
    /// JSON, and the blocks that stand for it.
    Structured(String, Vec<Content>),
    Tool(ToolResult),
    Messages(Vec<Message>),
    /// Another server's answer: the JSON of its result, or its error.
    Relayed(Result<String>),
    /// `None`.
    Nothing,
}

/// What the return type says about every value, for the listing.
#[derive(Clone, Copy)]
pub enum Class {
    Text,
    Json(fn(&mut SchemaGenerator) -> Schema),
    Other,
}

pub struct ToolKind;
pub struct ResourceKind;
pub struct PromptKind;

/// A type that is sent as it is, not as JSON: text, bytes, content, and options and results of them.
#[diagnostic::on_unimplemented(
    message = "an item made at run time cannot return `{Self}`",
    note = "return text, bytes, content or messages, or `Structured::new(value)`"
)]
pub trait Returned {
    /// The type inside any `Option` and `Result`.
    type Inner;
    const CLASS: Class;
    /// The class of an `Option` of the type.
    const OPTIONAL: Class = Self::CLASS;
    fn output(self) -> Result<Output>;
}

/// A type that a tool can return, and that decides what the client gets.
///
/// It works wherever a [`ToolResult`] does: alone, in an `Option` or a `Result`, and from a
/// [`DynamicTool`](crate::DynamicTool). It wins over the type's `Serialize`. The tool has no
/// `outputSchema`; for one, return [`Structured`].
///
/// ```
/// use mcp_runtime::{extend::IntoToolResult, prelude::*, testing::Client};
///
/// /// What a command has printed, and how it ended.
/// struct Finished {
///     output: String,
///     status: i32,
/// }
///
/// impl IntoToolResult for Finished {
///     fn into_tool_result(self) -> mcp_runtime::Result<ToolResult> {
///         Ok(match self.status {
///             0 => ToolResult::new([Content::text(self.output)]),
///             status => ToolResult::error(format!("exit status {status}")).with_content(self.output),
///         })
///     }
/// }
///
/// /// Run the tests.
/// #[tool]
/// fn run_tests() -> std::io::Result<Finished> {
///     Ok(Finished { output: "1 failed".into(), status: 101 })
/// }
///
/// # #[mcp_runtime::main]
/// # async fn main() -> mcp_runtime::Result<()> {
/// let result = Client::new(server![run_tests].build()?).call("run_tests", ()).await?;
/// assert!(result.is_error());
/// assert_eq!(result.text(), "exit status 101\n1 failed");
/// # Ok(())
/// # }
/// ```
pub trait IntoToolResult {
    /// Makes the result. An `Err` is reported as if the tool had returned it.
    fn into_tool_result(self) -> Result<ToolResult>;
}

impl IntoToolResult for ToolResult {
    fn into_tool_result(self) -> Result<ToolResult> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoToolResult> Returned for T {
    type Inner = Self;
    const CLASS: Class = Class::Other;

    fn output(self) -> Result<Output> {
        self.into_tool_result().map(Output::Tool)
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoToolResult> FromTool for T {}

/// Holds if an item of kind `K` that is made at run time may return the type.
#[diagnostic::on_unimplemented(
    message = "this kind of item cannot return `{Self}`",
    note = "only a tool returns `()` or a `ToolResult`, and only a prompt returns messages",
    note = "a prompt returns no number and no bytes"
)]
pub trait Suits<K, M> {}

pub struct AsItIs;

#[diagnostic::do_not_recommend]
impl<T, K: Accepts<T>> Suits<K, AsItIs> for T {}

/// A kind of item that may return a `T` as it is.
pub trait Accepts<T> {}

/// Gives each kind of item a trait of its own, whose error says what that kind may return. The
/// compiler only shows that error if the bound that led to it is on another type: the kind.
macro_rules! suits {
    ($($kind:ident $name:ident: $message:literal, $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "cannot be sent", note = $note)]
        pub trait $name: Returned {}

        impl<T: $name> Accepts<T> for $kind {}
    )*};
}

suits! {
    ToolKind FromTool:
        "a tool cannot return `{Self}`",
        "return text, a number, bytes, content, `()`, or a type with `#[data]`";
    ResourceKind FromResource:
        "a resource cannot return `{Self}`",
        "return what a client is to read: text, a number, bytes, content, or a type with `#[data]`";
    PromptKind FromPrompt:
        "a prompt cannot return `{Self}`",
        "return text, content, a `Message` or a `Vec<Message>`";
}

macro_rules! returned {
    ($class:ident, $kinds:tt, $convert:expr => $([$($generics:tt)*] $type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Returned for $type {
            type Inner = Self;
            const CLASS: Class = Class::$class;

            fn output(self) -> Result<Output> {
                Ok($convert(self))
            }
        }
        returned!(@suits $kinds [$($generics)*] $type);
    )*};
    (@suits [$($kind:ident),*] $generics:tt $type:ty) => { $(returned!(@one $kind, $generics $type);)* };
    (@one $kind:ident, [$($generics:tt)*] $type:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $kind for $type {}
    };
}

fn text(text: impl Into<String>) -> Output {
    Output::Content(vec![Content::text(text)])
}

fn shown(value: impl Display) -> Output {
    text(value.to_string())
}

fn bytes(bytes: impl Into<Bytes>) -> Output {
    Output::Content(vec![Content::bytes(bytes)])
}

fn copied(slice: impl AsRef<[u8]>) -> Output {
    bytes(slice.as_ref().to_vec())
}

fn blocks(blocks: impl IntoIterator<Item: Into<Content>>) -> Output {
    Output::Content(blocks.into_iter().map(Into::into).collect())
}

fn messages(messages: impl Into<Vec<Message>>) -> Output {
    Output::Messages(messages.into())
}

returned!(Text, [FromTool, FromResource, FromPrompt], text => [] String, [] &str, [] &String, [] Box<str>, [] Cow<'_, str>);
returned!(Text, [FromTool, FromResource, FromPrompt], shown => [] Arc<str>, [] char);
returned!(Text, [FromTool, FromResource], shown => [] bool, [] f32, [] f64, [] isize, [] usize);
returned!(Text, [FromTool, FromResource], shown => [] i8, [] i16, [] i32, [] i64, [] i128);
returned!(Text, [FromTool, FromResource], shown => [] u8, [] u16, [] u32, [] u64, [] u128);
returned!(Other, [FromTool, FromResource], bytes => [] Vec<u8>, [] Bytes, [] Box<[u8]>);
returned!(Other, [FromTool, FromResource], copied => [] &[u8], [] &Vec<u8>, [] Cow<'_, [u8]>, [] Arc<[u8]>);
returned!(Other, [FromTool, FromResource], copied => [const N: usize] &[u8; N], [const N: usize] [u8; N]);
returned!(Other, [FromTool, FromResource, FromPrompt], |one| blocks([one]) => [] Content, [] wire::Resource, [] ResourceContents);
returned!(Other, [FromTool, FromResource, FromPrompt], blocks => [] Vec<Content>, [const N: usize] [Content; N]);
returned!(Other, [FromTool, FromResource, FromPrompt], blocks => [] Vec<wire::Resource>, [] Vec<ResourceContents>);
returned!(Other, [FromTool], |()| Output::Content(Vec::new()) => [] ());
returned!(Other, [FromPrompt], |one| messages([one]) => [] Message);
returned!(Other, [FromPrompt], messages => [] Vec<Message>, [const N: usize] [Message; N]);

#[diagnostic::do_not_recommend]
impl<T: Json> Returned for Structured<T> {
    type Inner = Self;
    const CLASS: Class = Class::Json(describe::<T>);
    const OPTIONAL: Class = Class::Json(describe::<Option<T>>);

    fn output(self) -> Result<Output> {
        let json = writer::to_json(&self.value)?;
        Ok(if self.content.is_empty() {
            Output::Json(json)
        } else {
            Output::Structured(json, self.content)
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Json> FromTool for Structured<T> {}

#[diagnostic::do_not_recommend]
impl<T: Returned> Returned for Option<T> {
    type Inner = T::Inner;
    const CLASS: Class = T::OPTIONAL;

    fn output(self) -> Result<Output> {
        match (self, Self::CLASS) {
            (Some(value), _) => value.output(),
            (None, Class::Json(_)) => Ok(Output::Json("null".to_owned())),
            (None, Class::Text | Class::Other) => Ok(Output::Nothing),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Returned, E: Failure> Returned for Result<T, E> {
    type Inner = T::Inner;
    const CLASS: Class = T::CLASS;
    const OPTIONAL: Class = T::OPTIONAL;

    fn output(self) -> Result<Output> {
        self.map_or_else(E::output, T::output)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to a client",
    label = "has no JSON form, or no schema",
    note = "put `#[data]` or `#[data(output)]` on your type"
)]
pub trait Json: Serialize + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> Json for T {}

/// How a kind of item sends a `T` that is not [`Returned`].
pub trait Sends<T> {
    const CLASS: Class;
    /// The class of an `Option` of the type.
    const OPTIONAL: Class;
    fn send(value: T) -> Result<Output>;
}

macro_rules! as_json {
    ($($kind:ident),*) => {$(
        impl<T: Json> Sends<T> for $kind {
            const CLASS: Class = Class::Json(describe::<T>);
            const OPTIONAL: Class = Class::Json(describe::<Option<T>>);

            fn send(value: T) -> Result<Output> {
                writer::to_json(&value).map(Output::Json)
            }
        }
    )*};
}

as_json!(ToolKind, ResourceKind);

/// Never used: a prompt sends no JSON, and this bound makes the compiler say what it may return.
impl<T: FromPrompt> Sends<T> for PromptKind {
    const CLASS: Class = T::CLASS;
    const OPTIONAL: Class = T::CLASS;

    fn send(value: T) -> Result<Output> {
        value.output()
    }
}

/// Stands for the return type `R` of an item of kind `K`.
pub struct Probe<K, R>(PhantomData<fn(K, R)>);

impl<K, R> Probe<K, R> {
    pub const NEW: Self = Self(PhantomData);
}

/// The readings of a return type, first to last. The bounds of an impl choose the tier, and those
/// of its method blame the part of the type that is at fault.
pub(crate) mod tiers {
    use super::{Accepts, Failure, Output, Probe, Returned, Returns, Sends};

    pub trait Plain<K, R: Returned> {
        fn returns(&self) -> Returns<K, R>
        where
            K: Accepts<R::Inner>,
        {
            Returns::new(R::CLASS, R::output)
        }
    }

    impl<K, R: Returned> Plain<K, R> for &&&&Probe<K, R> {}

    /// Only reached if `E` is at fault.
    pub trait PlainResult<K, T: Returned, E> {
        fn returns(&self) -> Returns<K, Result<T, E>>
        where
            E: Failure,
        {
            Returns::new(T::CLASS, Returned::output)
        }
    }

    impl<K, T: Returned, E> PlainResult<K, T, E> for &&&Probe<K, Result<T, E>> {}

    pub trait NestedResult<K, T, E, F> {
        fn returns(&self) -> Returns<K, Result<Result<T, E>, F>>
        where
            K: Sends<T>,
            E: Failure,
            F: Failure,
        {
            let convert = |outer: Result<Result<T, E>, F>| {
                outer.map_or_else(F::output, |inner| inner.map_or_else(E::output, K::send))
            };
            Returns::new(K::CLASS, convert)
        }
    }

    impl<K, T, E, F> NestedResult<K, T, E, F> for &&Probe<K, Result<Result<T, E>, F>> {}

    pub trait OptionalResult<K, T, E> {
        fn returns(&self) -> Returns<K, Option<Result<T, E>>>
        where
            K: Sends<T>,
            E: Failure,
        {
            let convert = |outer: Option<Result<T, E>>| match outer {
                Some(inner) => inner.map_or_else(E::output, K::send),
                None => Ok(Output::Json("null".to_owned())),
            };
            Returns::new(K::OPTIONAL, convert)
        }
    }

    impl<K, T, E> OptionalResult<K, T, E> for &&Probe<K, Option<Result<T, E>>> {}

    pub trait DataResult<K, T, E> {
        fn returns(&self) -> Returns<K, Result<T, E>>
        where
            K: Sends<T>,
            E: Failure,
        {
            Returns::new(K::CLASS, |result| result.map_or_else(E::output, K::send))
        }
    }

    impl<K, T, E> DataResult<K, T, E> for &Probe<K, Result<T, E>> {}

    pub trait AnyData<K, T> {
        fn returns(&self) -> Returns<K, T>
        where
            K: Sends<T>,
        {
            Returns::new(K::CLASS, K::send)
        }
    }

    impl<K, T> AnyData<K, T> for Probe<K, T> {}
}
