//! The extension's errors.

use serde_json::{Value, json};

use crate::base::{Cause, Error};

fn error(code: i32, message: impl Into<String>) -> Error {
    Error::new(Cause::Extension { code, scopes: Box::default() }, message)
}

/// `kind` is `event` or `subscription`.
pub(super) fn not_found(kind: &str, message: impl Into<String>) -> Error {
    error(-32023, message).with_data(json!({ "kind": kind }))
}

/// Keeps the scopes that `reason` asks for, so that a client can still get them from its user.
pub(super) fn forbidden(reason: &Error) -> Error {
    if *reason.cause() == Cause::Unauthorized {
        return reason.clone();
    }
    let message = reason.report();
    let mut data = json!({});
    let mut scopes = Box::<[_]>::default();
    if let Cause::InsufficientScope(needed) = reason.cause() {
        data["scopes"] = json!(needed);
        scopes.clone_from(needed);
    }
    data["reason"] = message.as_ref().into();
    Error::new(Cause::Extension { code: -32024, scopes }, message).with_data(data)
}

pub(super) fn exhausted(limit: &str, max: usize, message: impl Into<String>) -> Error {
    error(-32025, message).with_data(json!({ "limit": limit, "max": max }))
}

pub(super) fn unsupported_mode(mode: &str, message: impl Into<String>) -> Error {
    error(-32026, message).with_data(json!({ "feature": "deliveryMode", "value": mode }))
}

pub(super) fn no_webhooks() -> Error {
    unsupported_mode(
        "webhook",
        "this server sends no webhooks: use `events/poll` or `events/stream`",
    )
}

#[cfg(feature = "webhooks")]
pub(super) fn callback_failed(failure: super::webhooks::Failure) -> Error {
    let message = format!("the callback could not be verified: {}", failure.explanation());
    error(-32027, message).with_data(json!({ "reason": failure }))
}

/// A new release refuses the arguments that a subscription was made with.
#[cfg(feature = "webhooks")]
pub(super) fn arguments_changed(mismatch: &Error) -> Error {
    error(-32026, format!("the event's arguments have changed: {mismatch}"))
        .with_data(json!({ "feature": "inputSchema", "reason": "schema_changed" }))
}

/// The error as the end of a subscription carries it.
pub(super) fn to_json(error: &Error) -> Value {
    let mut json = json!({ "code": error.code(), "message": error.report() });
    if let Some(data) = error.data() {
        json["data"] = data.clone();
    }
    json
}
