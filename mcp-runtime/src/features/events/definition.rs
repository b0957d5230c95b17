//! What only an event has: its payload, and the function that chooses who gets an occurrence.
//!
//! An event's shim reads the subscription's arguments, and its work is the `authorize` function.

use std::{
    any::{Any, TypeId},
    fmt::Display,
    sync::Arc,
};

use mcp_runtime_core::wire::Object;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    base::{BoxFuture, Error, Result},
    catalog::{
        Arguments, Definition, EventClaim, Output, Work, definition::OtherKeys, returns::Class,
    },
    protocol::{ItemKind, json, writer},
    schema::{Describe, describe},
};

pub(crate) type AnyPayload = Arc<dyn Any + Send + Sync>;
pub(crate) type ParsePayload = fn(&str) -> serde_json::Result<AnyPayload>;
/// Reads a payload, and writes it as this release would have.
pub(crate) type RewritePayload = fn(&str) -> Result<String>;

type Filter =
    Box<dyn Fn(&mut Arguments<'_>, AnyPayload) -> Result<BoxFuture<'static, bool>> + Send + Sync>;

pub(crate) struct EventDetails {
    pub(crate) payload: TypeId,
    pub(crate) parse: ParsePayload,
    pub(crate) rewrite: RewritePayload,
    pub(crate) filter: Filter,
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the payload of an event",
    label = "needs `Serialize`, `Deserialize` and `JsonSchema`",
    note = "put `#[data]` on your struct: an occurrence is written to the log, and read from it again"
)]
pub trait EventPayload: Send + Sync + 'static {
    const DESCRIBE: Describe;
    const PARSE: ParsePayload;
    const REWRITE: RewritePayload;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> EventPayload for T {
    const DESCRIBE: Describe = describe::<T>;
    const PARSE: ParsePayload = |text| Ok(Arc::new(json::parse::<T>(text)?));
    const REWRITE: RewritePayload = |text| writer::to_json(&json::parse::<T>(text)?);
}

/// `#[event]` implements it, so a type that two events take is a conflict.
pub trait PayloadOfOnlyOneEvent {
    const EVENT: EventClaim;
}

#[diagnostic::on_unimplemented(
    message = "an event's function returns `bool`, not `{Self}`",
    label = "must say whether this subscriber gets this occurrence",
    note = "to refuse a whole subscription with an error, add `authorize = f`"
)]
pub trait Decision {
    fn into_bool(self) -> bool;
}

#[diagnostic::do_not_recommend]
impl Decision for bool {
    fn into_bool(self) -> bool {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "this function cannot authorize a subscription",
    label = "has the wrong shape",
    note = "write `async fn f(…) -> Result<()>`, with the event's parameters after the payload"
)]
pub trait Authorization<E> {
    fn outcome(self) -> impl Future<Output = Result<(), E>>;
}

#[diagnostic::do_not_recommend]
impl<F: Future<Output = Result<(), E>>, E: Display + 'static> Authorization<E> for F {
    fn outcome(self) -> impl Future<Output = Result<(), E>> {
        self
    }
}

impl Work {
    pub fn authorization(verdict: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self::future(async { verdict.await.map(|()| Output::Nothing) })
    }
}

impl Definition {
    pub fn event<T, F>(
        name: &str,
        filter: impl Fn(&mut Arguments<'_>, Arc<T>) -> Result<F> + Send + Sync + 'static,
    ) -> Self
    where
        T: EventPayload,
        F: Future<Output = bool> + Send + 'static,
    {
        let filter: Filter = Box::new(move |arguments, payload| {
            let other = |_| Error::fault("an event was given the payload of another");
            Ok(Box::pin(filter(arguments, payload.downcast().map_err(other)?)?))
        });
        let event = EventDetails {
            payload: TypeId::of::<T>(),
            parse: T::PARSE,
            rewrite: T::REWRITE,
            filter,
        };
        let mut definition = Self::new(ItemKind::Event, name, Class::Other);
        definition.other =
            Some(Box::new(OtherKeys { payload: T::DESCRIBE, members: Object::new() }));
        definition.slots.insert(event);
        definition
    }
}
