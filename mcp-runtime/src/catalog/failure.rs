//! What the error in a function's return type means.
//!
//! An error needs only `Display`. Whether it has more, a `source()` or a conversion, can be learnt
//! only where its type is written, so generated code tries these [`tiers`] after those that read
//! the rest of the type.

use std::{fmt::Display, marker::PhantomData};

use super::{
    Work,
    returns::{Class, Output},
};
use crate::{
    base::{Error, Result},
    protocol::ToolResult,
};

#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` has no message to send",
    label = "does not implement `Display`",
    note = "implement `std::fmt::Display` for it, or return `anyhow::Result`"
)]
pub trait Failure {
    fn output(self) -> Result<Output>;
}

#[diagnostic::do_not_recommend]
impl<E: Display + 'static> Failure for E {
    fn output(self) -> Result<Output> {
        Err(Error::from_handler(self))
    }
}

#[diagnostic::do_not_recommend]
impl Failure for ToolResult {
    fn output(self) -> Result<Output> {
        Ok(Output::Tool(Self { is_error: true, ..self }))
    }
}

/// A return type with an error in it.
pub trait Fallible: Sized {
    type Error;
    fn split(self) -> Result<Self, Self::Error>;
}

impl<T, E> Fallible for Result<T, E> {
    type Error = E;

    fn split(self) -> Result<Self, E> {
        self.map(Ok)
    }
}

impl<T, E> Fallible for Option<Result<T, E>> {
    type Error = E;

    fn split(self) -> Result<Self, E> {
        self.transpose().map(|value| value.map(Ok))
    }
}

/// How an item of kind `K` sends values of the return type `R`.
pub struct Returns<K, R> {
    pub class: Class,
    convert: fn(R) -> Result<Output>,
    /// Takes out an error of which more is known than `convert` knows.
    catch: fn(R) -> Result<R>,
    kind: PhantomData<K>,
}

impl<K, R> Returns<K, R> {
    pub(super) fn new(class: Class, convert: fn(R) -> Result<Output>) -> Self {
        Self { class, convert, catch: Ok, kind: PhantomData }
    }

    fn catching(&self, catch: fn(R) -> Result<R>) -> Self {
        Self { catch, ..*self }
    }

    pub fn send(&self, value: R) -> Result<Output> {
        (self.convert)((self.catch)(value)?)
    }
}

impl<K, R: 'static> Returns<K, R> {
    pub fn future(&self, body: impl Future<Output = R> + Send + 'static) -> Work {
        let Self { convert, catch, .. } = *self;
        Work::future(async move { convert(catch(body.await)?) })
    }

    pub fn blocking(&self, body: impl FnOnce() -> R + Send + 'static) -> Work {
        let Self { convert, catch, .. } = *self;
        Work::blocking(move || convert(catch(body())?))
    }
}

/// The error type of a callback, or of `authorize`.
pub struct ErrorType<E>(pub(super) PhantomData<E>);

impl<E> ErrorType<E> {
    pub fn of(_: &Result<(), E>) -> Self {
        Self(PhantomData)
    }
}

/// The readings of an error type, first to last.
pub(crate) mod tiers {
    use std::{error::Error as StdError, fmt::Display};

    use super::{Error, ErrorType, Fallible, Returns, ToolResult};
    use crate::catalog::returns::Accepts;

    pub trait Convertible<K, R> {
        fn failures(&self) -> Returns<K, R>;
    }

    impl<K, R: Fallible<Error: Into<Error>>> Convertible<K, R> for &&&Returns<K, R> {
        fn failures(&self) -> Returns<K, R> {
            self.catching(|value| value.split().map_err(Into::into))
        }
    }

    pub trait Standard<K, R> {
        fn failures(&self) -> Returns<K, R>;
    }

    impl<K, R: Fallible<Error: StdError + 'static>> Standard<K, R> for &&Returns<K, R> {
        fn failures(&self) -> Returns<K, R> {
            self.catching(|value| value.split().map_err(|error| Error::from_standard(&error)))
        }
    }

    /// Its bound lets only a tool fail with a `ToolResult`.
    pub trait WholeResult<K, R> {
        fn failures(&self) -> Returns<K, R>
        where
            K: Accepts<ToolResult>;
    }

    impl<K, R: Fallible<Error = ToolResult>> WholeResult<K, R> for &Returns<K, R> {
        fn failures(&self) -> Returns<K, R> {
            self.catching(self.catch)
        }
    }

    pub trait AnyOther<K, R> {
        fn failures(&self) -> Returns<K, R>;
    }

    impl<K, R> AnyOther<K, R> for Returns<K, R> {
        fn failures(&self) -> Self {
            self.catching(self.catch)
        }
    }

    pub trait ConvertibleError<E> {
        fn conversion(&self) -> fn(E) -> Error;
    }

    impl<E: Into<Error>> ConvertibleError<E> for &&ErrorType<E> {
        fn conversion(&self) -> fn(E) -> Error {
            Into::into
        }
    }

    pub trait StandardError<E> {
        fn conversion(&self) -> fn(E) -> Error;
    }

    impl<E: StdError + 'static> StandardError<E> for &ErrorType<E> {
        fn conversion(&self) -> fn(E) -> Error {
            |error| Error::from_standard(&error)
        }
    }

    pub trait AnyOtherError<E> {
        fn conversion(&self) -> fn(E) -> Error;
    }

    impl<E: Display + 'static> AnyOtherError<E> for ErrorType<E> {
        fn conversion(&self) -> fn(E) -> Error {
            Error::from_handler
        }
    }
}
