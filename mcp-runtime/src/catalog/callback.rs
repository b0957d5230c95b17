//! The functions that `complete`, `list` and `last_modified` name. Each may be plain or `async`,
//! may take extractors, and may return a `Result`.

use std::{convert::Infallible, fmt::Display, marker::PhantomData, sync::Arc, time::SystemTime};

use mcp_runtime_core::{annotation::Timestamp, wire::Resource};

use super::{Work, failure::ErrorType};
use crate::{
    base::{Error, Result},
    protocol::{Completion, Page},
    request::{FromContext, RequestContext, Requirement},
};

type Start<I, O> = dyn Fn(&I, &RequestContext) -> Result<Work<O>> + Send + Sync;

/// A function that is given an `I` and gives an `O`.
pub struct Callback<I, O> {
    pub(crate) start: Arc<Start<I, O>>,
    pub(crate) requirements: Vec<Requirement>,
}

impl<I, O> Callback<I, O> {
    /// What a method has returned, which may borrow from its `self`.
    pub fn owned<E>(returned: impl Gives<O, E>) -> Result<O, E> {
        returned.give()
    }
}

/// A callback whose errors, of the type `E`, have no conversion yet. Only generated code, which can
/// see the type, can find the one that the author wrote.
pub struct Unconverted<C, E>(Box<dyn FnOnce(Convert<E>) -> C>);

type Convert<E> = fn(E) -> Error;

impl<C, E> Unconverted<C, E> {
    #[expect(clippy::unused_self, reason = "generated code cannot name the type")]
    pub fn error_type(&self) -> ErrorType<E> {
        ErrorType(PhantomData)
    }

    pub fn converted(self, convert: Convert<E>) -> C {
        self.0(convert)
    }
}

pub type Completer = Callback<Completion, Vec<String>>;
/// Is given the cursor.
pub type Lister = Callback<Option<String>, Page>;
/// Is given the URI that a client subscribes to.
pub(crate) type Subscriber = Callback<String, ()>;
pub type Timestamper = Callback<(), Option<Timestamp>>;

/// Gives each kind of callback a constructor whose error says what the function must look like.
macro_rules! shapes {
    ($($name:ident $shape:ident($input:ty) -> $output:ty: $message:literal, $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "has the wrong shape", note = $note)]
        pub trait $shape<M, E> {
            fn erase(self) -> Unconverted<$name, E>;
        }

        #[diagnostic::do_not_recommend]
        impl<F: Function<$input, $output, M, E> + 'static, M, E> $shape<M, E> for F {
            fn erase(self) -> Unconverted<$name, E> {
                Unconverted(Box::new(|convert| self.callback(convert)))
            }
        }

        impl $name {
            pub fn of<M, E>(function: impl $shape<M, E>) -> Unconverted<Self, E> {
                function.erase()
            }
        }
    )*};
}

shapes! {
    Completer Completes(Completion) -> Vec<String>:
        "this function cannot complete an argument",
        "write `fn f(typed: String) -> Vec<String>`; it may take a `Completion` in place of the \
         `String`, take extractors such as `State<T>`, be `async`, and return a `Result`; it may take \
         `&self` if it is in the same `#[handlers]` block";
    Lister Lists(Option<String>) -> Page:
        "this function cannot list a template's resources",
        "write `fn f() -> Vec<Resource>` or `fn f(cursor: Option<String>) -> Page`; it may take \
         extractors such as `State<T>`, be `async`, and return a `Result`";
    Timestamper Dates(()) -> Option<Timestamp>:
        "this function cannot tell when a resource was modified",
        "write `fn f() -> SystemTime`; it may take extractors such as `State<T>`, be `async`, and \
         return a `Timestamp`, an `Option` or a `Result`";
}

/// A parameter of a callback that is given an `I`.
pub trait Takes<I, M>: Sized + Send + 'static {
    fn take(input: &I, context: &RequestContext) -> Result<Self>;

    fn requirement() -> Requirement {
        Requirement::Nothing
    }
}

pub struct Given;
pub struct Extracted;

impl<I, T: FromContext + Send + 'static> Takes<I, Extracted> for T {
    fn take(_: &I, context: &RequestContext) -> Result<Self> {
        T::from_context(context)
    }

    fn requirement() -> Requirement {
        T::requirement()
    }
}

impl Takes<Completion, Given> for Completion {
    fn take(input: &Completion, _: &RequestContext) -> Result<Self> {
        Ok(input.clone())
    }
}

impl Takes<Completion, Given> for String {
    fn take(input: &Completion, _: &RequestContext) -> Result<Self> {
        Ok(input.typed().to_owned())
    }
}

impl Takes<Option<String>, Given> for Option<String> {
    fn take(cursor: &Self, _: &RequestContext) -> Result<Self> {
        Ok(cursor.clone())
    }
}

/// A value that stands for an `O`, or for an error `E`.
#[diagnostic::on_unimplemented(
    message = "this method cannot return `{Self}`",
    label = "must return `{O}`, or a `Result` of that"
)]
pub trait Gives<O, E> {
    fn give(self) -> Result<O, E>;
}

macro_rules! gives {
    ($($from:ty => $to:ty = $convert:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Gives<$to, Infallible> for $from {
            fn give(self) -> Result<$to, Infallible> {
                Ok($convert(self))
            }
        }
    )*};
}

gives! {
    Vec<String> => Vec<String> = Vec::from;
    Vec<&str> => Vec<String> = |values: Vec<&str>| values.into_iter().map(String::from).collect();
    Page => Page = Page::from;
    Vec<Resource> => Page = Page::new;
    Timestamp => Option<Timestamp> = Some;
    SystemTime => Option<Timestamp> = |time: SystemTime| Some(time.into());
    Option<Timestamp> => Option<Timestamp> = Option::from;
    Option<SystemTime> => Option<Timestamp> = |time: Option<SystemTime>| time.map(Into::into);
}

#[diagnostic::do_not_recommend]
impl<O, T: Gives<O, Infallible>, E: Display + 'static> Gives<O, E> for Result<T, E> {
    fn give(self) -> Result<O, E> {
        let Ok(value) = self?.give();
        Ok(value)
    }
}

/// What a plain or an `async` function returns.
pub trait Finishes<O, M, E>: Sized {
    fn work(call: impl FnOnce() -> Self + Send + 'static, convert: Convert<E>) -> Work<O>;
}

pub struct Blocking;
pub struct Async;

impl<O, E: 'static, R: Gives<O, E>> Finishes<O, Blocking, E> for R {
    fn work(call: impl FnOnce() -> Self + Send + 'static, convert: Convert<E>) -> Work<O> {
        Work::blocking(move || call().give().map_err(convert))
    }
}

impl<O, E: 'static, F: Future<Output: Gives<O, E>> + Send> Finishes<O, Async, E> for F {
    fn work(call: impl FnOnce() -> Self + Send + 'static, convert: Convert<E>) -> Work<O> {
        Work::future(async move { call().await.give().map_err(convert) })
    }
}

pub trait Function<I, O, M, E> {
    fn callback(self, convert: Convert<E>) -> Callback<I, O>;
}

macro_rules! functions {
    ($(($($value:ident: $type:ident $marker:ident),*))*) => {$(
        impl<F, I, O, R, M, X: 'static, $($type, $marker),*> Function<I, O, (M, $($type, $marker),*), X> for F
        where
            F: Fn($($type),*) -> R + Clone + Send + Sync + 'static,
            R: Finishes<O, M, X>,
            $($type: Takes<I, $marker>,)*
        {
            fn callback(self, convert: Convert<X>) -> Callback<I, O> {
                let start = move |_input: &I, _context: &RequestContext| {
                    let function = self.clone();
                    $(let $value = $type::take(_input, _context)?;)*
                    Ok(R::work(move || function($($value),*), convert))
                };
                Callback { start: Arc::new(start), requirements: vec![$($type::requirement()),*] }
            }
        }
    )*};
}

functions! {
    ()
    (a: A MA)
    (a: A MA, b: B MB)
    (a: A MA, b: B MB, c: C MC)
    (a: A MA, b: B MB, c: C MC, d: D MD)
    (a: A MA, b: B MB, c: C MC, d: D MD, e: E ME)
}
