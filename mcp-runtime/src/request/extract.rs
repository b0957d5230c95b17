//! Parameters whose values come from the server or the request, and not from the arguments.

use std::{
    any::{TypeId, type_name},
    ops::Deref,
    sync::Arc,
};

use serde::de::DeserializeOwned;

use super::{Caller, RequestContext, StateSource};
use crate::{
    base::{Error, Result, TypeMap},
    protocol::json,
    schema::{Mismatch, Policy, Reading, Shape, field_names},
};

/// A type that a handler can take as a parameter, and that the client does not see.
///
/// An `Err` refuses the request before the handler starts: for a tool, as a result with `isError`.
///
/// ```
/// use mcp_runtime::{Error, FromContext, prelude::*};
///
/// struct Tenant(String);
///
/// impl FromContext for Tenant {
///     fn from_context(ctx: &RequestContext) -> mcp_runtime::Result<Self> {
///         let claim = ctx.caller().and_then(|caller| caller.claim("tenant")?.as_str());
///         claim.map(|name| Self(name.into())).ok_or_else(|| Error::invalid_params("no tenant"))
///     }
/// }
///
/// /// Say whose data this is.
/// #[tool]
/// fn whoami(Tenant(name): Tenant) -> String {
///     name
/// }
/// ```
pub trait FromContext: Sized {
    /// Makes the value for one request. It must not block.
    fn from_context(ctx: &RequestContext) -> Result<Self>;

    /// The value of an `Option<Self>`.
    #[doc(hidden)]
    fn if_present(ctx: &RequestContext) -> Result<Option<Self>> {
        Ok(Self::from_context(ctx).ok())
    }

    #[doc(hidden)]
    fn requirement() -> Requirement {
        Requirement::Context
    }
}

/// What the server must provide for an extractor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    Nothing,
    /// The value may hold on to the context, and send messages through it.
    Context,
    State(TypeId, &'static str),
    /// What a protocol extension provides for this type.
    Service(TypeId, &'static str),
    Notifier,
    Catalog,
    /// The user's token at the provider, which may have to be refreshed first.
    UserToken,
}

impl FromContext for RequestContext {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        Ok(ctx.clone())
    }
}

/// The value that `.state(value)` gave the server. Missing state is a compile error.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use mcp_runtime::prelude::*;
///
/// /// Count one up.
/// #[tool]
/// fn count(counter: State<AtomicU64>) -> u64 {
///     counter.fetch_add(1, Ordering::Relaxed) + 1
/// }
///
/// let server = server![count].state(AtomicU64::new(0)).build()?;
/// // The function stays an ordinary one.
/// assert_eq!(count(State::new(AtomicU64::new(6))), 7);
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct State<T>(pub Arc<T>);

impl<T> State<T> {
    /// Wraps a value, for calling a handler directly.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Send + Sync + 'static> FromContext for State<T> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        StateSource(&ctx.0.services.state).get()
    }

    fn requirement() -> Requirement {
        Requirement::State(TypeId::of::<T>(), type_name::<T>())
    }
}

/// The request's whole `_meta` object as a `T`. An absent one reads as `{}`, and a mismatch is
/// reported like a bad argument.
///
/// ```
/// use mcp_runtime::prelude::*;
///
/// #[data(input)]
/// struct Session {
///     session_id: Option<String>,
/// }
///
/// /// Say which session this is.
/// #[tool]
/// fn session(Meta(meta): Meta<Session>) -> Option<String> {
///     meta.session_id
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta<T>(pub T);

impl<T: DeserializeOwned> Meta<T> {
    fn read(object: &str) -> Result<Self, Mismatch> {
        Reading::new(Policy::PLAIN).read(Shape::any(), object).map(Self)
    }

    fn refusal(mismatch: &Mismatch) -> Error {
        Error::invalid_params(mismatch.describe("`_meta` entry"))
    }
}

impl<T: DeserializeOwned> FromContext for Meta<T> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        Self::read(&json::object(ctx.0.request.meta())).map_err(|why| Self::refusal(&why))
    }

    fn if_present(ctx: &RequestContext) -> Result<Option<Self>> {
        let mismatch = match Self::read(&json::object(ctx.0.request.meta())) {
            Ok(meta) => return Ok(Some(meta)),
            Err(mismatch) => mismatch,
        };
        let is_absent = match field_names::<T>() {
            // A type that serde buffers does not name its keys, so see if they made any difference.
            [] => Self::read("{}").is_err_and(|of_none| of_none == mismatch),
            names => {
                ctx.0.request.meta().all(|(key, json)| json == "null" || !names.contains(&key))
            }
        };
        if is_absent { Ok(None) } else { Err(Self::refusal(&mismatch)) }
    }

    fn requirement() -> Requirement {
        Requirement::Nothing
    }
}

/// A value that [middleware](crate::Call::insert) passed on, or that a tower layer put on the HTTP
/// request. `Extension<http::request::Parts>` is the head of that request. Without the value the
/// request fails; take an `Option` of this where it may be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extension<T>(pub T);

/// What middleware has passed on to a request's handler.
#[derive(Default)]
pub(crate) struct PassedValues(pub(crate) TypeMap);

/// Fails if the request has no verified caller, as over stdio.
impl FromContext for Caller {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        let missing = || Error::invalid_params("this needs a verified caller, and there is none");
        ctx.caller().cloned().ok_or_else(missing)
    }

    fn requirement() -> Requirement {
        Requirement::Nothing
    }
}

/// `None` where the extractor fails. For a [`Meta`], only if the client has sent none of it.
impl<T: FromContext> FromContext for Option<T> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        T::if_present(ctx)
    }

    fn requirement() -> Requirement {
        match T::requirement() {
            Requirement::State(..) | Requirement::Service(..) => Requirement::Nothing,
            other => other,
        }
    }
}

macro_rules! deref {
    ($($wrapper:ident)*) => {$(
        impl<T> Deref for $wrapper<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }
    )*};
}

deref!(State Meta Extension);
