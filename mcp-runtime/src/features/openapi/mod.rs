//! The operations of an OpenAPI document as tools and resources.
//!
//! `openapi!` has read the document, and left an [`Operation`] for each. `request` writes a call's
//! arguments into a request, `upstream` adds its address and credentials, `exchange` sends it, and
//! `response` makes content of the answer.

mod address;
mod body;
mod decoding;
mod escapes;
mod exchange;
mod file;
mod head;
mod multipart;
#[doc(hidden)]
pub(crate) mod operation;
mod redirect;
mod request;
mod response;
mod secrets;
mod style;
mod upstream;
mod value;

use std::sync::Arc;

use mcp_runtime_core::{
    openapi::{Place, only_reads},
    wire::Content,
};
use operation::Operation;
use request::{Call, Request};
use response::Answer;
use style::Empty;
use upstream::Api;
pub use upstream::Upstream;

use crate::{
    base::{Limits, Result},
    catalog::{
        Arguments, Definition, Hint, Output, Work,
        parameter::{AsExtractor, Declared, slot},
        returns::Class,
    },
    protocol::ItemKind,
    request::{RequestContext, State},
};

/// The item for an operation of the set `S`.
pub fn define<S: 'static>(kind: ItemKind, operation: &'static Operation) -> Definition {
    let upstream = slot::<State<Upstream<S>>, AsExtractor>().declare("");
    let api = |context: &RequestContext| Ok(Arc::clone(&context.state::<Upstream<S>>()?.api));
    definition(kind, operation, upstream, api)
}

fn definition(
    kind: ItemKind,
    operation: &'static Operation,
    upstream: Declared,
    api: fn(&RequestContext) -> Result<Arc<Api>>,
) -> Definition {
    let mut definition = Definition::new(kind, operation.name, Class::Other);
    definition.description(operation.description);
    if let Some(toolset) = operation.toolset {
        definition.toolset(toolset);
    }
    if kind == ItemKind::Tool {
        hints(operation.method).iter().for_each(|(hint, holds)| definition.hint(*hint, *holds));
    }
    definition.parameters.reserve_exact(operation.arguments.len() + 2);
    definition.parameter(upstream);
    definition.parameter(slot::<RequestContext, AsExtractor>().declare(""));
    for argument in operation.arguments {
        let declared = Declared::described(argument.name, argument.schema, argument.is_required);
        let declared = declared.alias(argument.aliases);
        let is_flattened = argument.place == Place::OtherFields;
        definition.parameter(if is_flattened { declared.flatten() } else { declared });
    }
    definition.shim(move |arguments| start(kind, operation, api(arguments.context())?, arguments));
    definition
}

/// What RFC 9110 promises of a method. It promises nothing of a POST, so a client must assume the worst.
fn hints(method: &str) -> &'static [(Hint, bool)] {
    use Hint::{Destructive, Idempotent, ReadOnly};
    match method {
        _ if only_reads(method) => &[(ReadOnly, true), (Idempotent, true)],
        "PUT" | "DELETE" => &[(ReadOnly, false), (Destructive, true), (Idempotent, true)],
        "PATCH" => &[(ReadOnly, false), (Destructive, true)],
        _ => &[(ReadOnly, false)],
    }
}

/// Writes the request now, so that a value that has no place in it is refused before any `confirm`.
fn start(
    kind: ItemKind,
    operation: &'static Operation,
    api: Arc<Api>,
    given: &mut Arguments<'_>,
) -> Result<Work> {
    let context = given.context().clone();
    let limit = context.exchange().service::<Limits>()?.message_bytes;
    let mut values = Vec::new();
    for argument in operation.arguments {
        values.extend(given.next_json()?.map(|json| (argument, json)));
    }
    let empty = if operation.is_read_only { Empty::LeftOut } else { Empty::Refused };
    let request = Request::new(&Call { operation, values: &values, empty, limit })?;
    Ok(Work::future(async move {
        let Answer { content, head, is_partial } = api.send(request, context, limit).await?;
        // A resource is its body, unless that would pass for more than it is.
        let head = match head {
            Some(head) if kind != ItemKind::Resource => Some(Content::text(head)),
            Some(head) if is_partial => Some(Content::text(head).with_mime_type("text/plain")?),
            _ => None,
        };
        Ok(Output::Content([content].into_iter().chain(head).collect()))
    }))
}
