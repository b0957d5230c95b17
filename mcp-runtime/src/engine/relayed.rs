//! Another server's result is passed on as its text, unless middleware changes it or the client needs
//! it in another form.

use std::{ops::ControlFlow, time::Duration};

use mcp_runtime_core::revision::Feature;

use super::{Call, Outcome};
use crate::{
    base::{Error, Result},
    client::messages,
    protocol::{Caching, ItemKind, Payload, Quirk, json, meta_key},
    request::RequestContext,
};

/// The JSON of the result. It is this module's slot.
#[derive(Default)]
struct RelayedResult(Option<String>);

/// What middleware is shown of `result`. Without any, it is not read.
pub(super) fn outcome(call: &Call, result: String) -> Result<Outcome> {
    let is_seen = !call.pipeline.middleware.is_empty();
    let outcome = if is_seen { read(call.kind(), &result)? } else { Outcome::Passed };
    call.context.exchange().slot::<RelayedResult>().lock().0 = Some(result);
    Ok(outcome)
}

fn read(kind: ItemKind, result: &str) -> Result<Outcome> {
    let outcome = match kind {
        ItemKind::Resource => messages::read_contents(result).map(Outcome::Resource),
        ItemKind::Prompt => messages::read_messages(result).map(Outcome::Prompt),
        _ => messages::read_tool_result(result).map(Outcome::Tool),
    };
    outcome.map_err(|why| Error::fault(format!("the {kind}'s own server gave a bad result: {why}")))
}

/// The payload of a relayed result that can go as it is, or else the outcome to make one of.
pub(super) fn pass_on(
    outcome: Outcome,
    kind: ItemKind,
    context: &RequestContext,
    limit: Option<usize>,
) -> Result<ControlFlow<Payload, Outcome>> {
    let exchange = context.exchange();
    let Some(result) = exchange.used_slot::<RelayedResult>().and_then(|it| it.lock().0.take())
    else {
        return Ok(ControlFlow::Continue(outcome));
    };
    if outcome != Outcome::Passed && outcome != read(kind, &result)? {
        return Ok(ControlFlow::Continue(outcome));
    }
    let no_object =
        || Error::fault(format!("the {kind}'s own server gave a result that is no object"));
    let mut kept = Vec::new();
    let mut caching = Caching::default();
    let members = json::members(&result).ok_or_else(no_object)?;
    let wrapped;
    for (key, value) in &members {
        match &**key {
            "_meta" => {
                let meta = json::members(value).unwrap_or_default();
                for (key, value) in meta.into_iter().filter(|(key, _)| key != meta_key::SERVER) {
                    if let Ok(value) = json::parse(value) {
                        exchange.add_result_meta(key.into_owned(), value);
                    }
                }
            }
            "ttlMs" => caching.ttl = Duration::from_millis(value.parse().unwrap_or_default()),
            // Whatever the other server says, this one may show its items only to some.
            "resultType" | "cacheScope" => {}
            "structuredContent" if *value == "null" && !exchange.revision.is_stateless() => {}
            key => kept.push((key, *value)),
        }
    }
    // Only a stateless client takes structured output that is no object.
    if let Some((_, structured)) = kept.iter_mut().find(|(key, _)| *key == "structuredContent")
        && !structured.starts_with('{')
        && !exchange.revision.is_stateless()
    {
        wrapped = json::object([("result", *structured)]);
        *structured = &wrapped;
    }
    let is_error = kind == ItemKind::Tool && kept.contains(&("isError", "true"));
    let object = json::object(kept);
    let lacks_blocks = kind != ItemKind::Resource && !Feature::Links.is_in(exchange.revision);
    let is_reworked = kind == ItemKind::Tool
        && (limit.is_some_and(|limit| object.len() > limit)
            || Quirk::OF_RESULTS.into_iter().any(|quirk| context.client_has(quirk)));
    if lacks_blocks || is_reworked {
        return read(kind, &object).map(ControlFlow::Continue);
    }
    if exchange.request.has_input || exchange.was_suspended() {
        caching = Caching::default();
    }
    let caching = (kind == ItemKind::Resource).then_some(caching);
    Ok(ControlFlow::Break(Payload::Relayed { object, is_error, caching }))
}
