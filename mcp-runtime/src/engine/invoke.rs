//! A call, a read or a prompt. The order is scopes, middleware, arguments, hooks, body.

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::{
    mime_type::MimeType,
    wire::{Body, Content, Message, Object, ResourceContents, internal},
};
use serde_json::json;

use super::{BoxedMiddleware, Call, CallHook, Next, Observer, Outcome, Runner};
use crate::{
    base::{Cause, Error, Masking, Result, pool},
    catalog::{Item, ItemDetails, Output, Registry, ResourceDetails, Work, not_found},
    protocol::{Caching, ItemKind, Method, Payload, ToolResult},
    request::{Exchange, RequestContext, Requirement},
    schema::Policy,
};

/// What a call passes through on its way to an item.
pub(crate) struct Pipeline {
    pub(crate) registry: Arc<Registry>,
    pub(crate) middleware: Vec<Box<dyn BoxedMiddleware>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) policy: Policy,
    /// Set once the features have added theirs.
    pub(crate) hooks: OnceLock<Vec<Arc<dyn CallHook>>>,
    /// How many entries a page of a list has. Without it a list is one page.
    pub(crate) page_size: Option<usize>,
    pub(crate) runner: Runner,
    /// `None` leaves it to where the client is.
    pub(crate) masking: Option<Masking>,
    pub(crate) result_bytes: Option<usize>,
}

impl Pipeline {
    pub(super) fn hooks(&self) -> &[Arc<dyn CallHook>] {
        self.hooks.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn masking(&self, exchange: &Exchange) -> Masking {
        let by_origin = if exchange.origin.is_local { Masking::Off } else { Masking::Foreign };
        self.masking.unwrap_or(by_origin)
    }
}

pub(super) async fn invoke(
    pipeline: Arc<Pipeline>,
    kind: ItemKind,
    context: RequestContext,
) -> Result<Payload> {
    let exchange = context.exchange();
    let subject = exchange.request.subject()?;
    if pipeline.registry.has_sources() {
        Box::pin(pipeline.registry.consult(kind, Some(subject), &context)).await?;
    }
    if exchange.request.is_redirected() {
        for hook in pipeline.hooks() {
            if let Some(refusal) = hook.check_redirected(&pipeline, &context)? {
                return Ok(Payload::Tool(refusal));
            }
        }
    }
    let (item, captures) = pipeline.registry.view(&context).find(kind, subject)?;
    if let Some(carrier) = &exchange.origin.carrier {
        carrier.check_mirrored(exchange, &item.signature.mirrored)?;
    }
    let call = Call::new(pipeline, context, item, captures);
    call.note_for_observers();
    for hook in call.pipeline.hooks() {
        if let Some(step) = hook.admit(&call)
            && let Some(answer) = step.await?
        {
            return Ok(answer);
        }
    }
    let may_share = !call.pipeline.registry.has_rules() && !call.pipeline.registry.is_sourced(kind);
    let limit = call.pipeline.result_bytes;
    if call.pipeline.middleware.is_empty() {
        return payload(handle(&call).await?, &call.item.0, &call.context, may_share, limit);
    }
    let (item, context) = (Arc::clone(&call.item.0), call.context.clone());
    payload(Box::pin(Next { position: 0 }.run(call)).await?, &item, &context, may_share, limit)
}

/// What lies inside the middleware.
pub(super) async fn handle(call: &Call) -> Result<Outcome> {
    call.context.provide(&call.item.0.requirements).await?;
    let output = match run(call).await {
        Ok(Output::Relayed(answer)) => return super::relayed::outcome(call, answer?),
        output => output,
    };
    match &call.item.0.details {
        ItemDetails::Tool(tool) => {
            let result = output.map(|output| tool_result(output, tool.is_wrapped));
            #[cfg(feature = "raw-schema")]
            let result = result.and_then(|result| check_output(result, tool.output.as_deref()));
            Ok(Outcome::Tool(match result {
                Ok(result) => result,
                // No model can mend this, but a client that sees the refusal can ask its user.
                Err(error) if error.is_challenge() => return Err(error),
                Err(error) => failure(&call.pipeline.masking(call.context.exchange()).apply(error)),
            }))
        }
        ItemDetails::Resource(resource) => {
            // The reply has the URI as the client wrote it.
            let uri = call.context.exchange().request.subject()?;
            let output = output.map_err(|error| {
                let lacks_uri = *error.cause() == Cause::NotFound && error.data().is_none();
                if lacks_uri { error.with_data(json!({ "uri": uri })) } else { error }
            });
            contents(output?, uri, resource, call.item.meta()).map(Outcome::Resource)
        }
        ItemDetails::Other(_) => Err(Error::fault(format!("{} cannot be called", call.item.0))),
        ItemDetails::Prompt => match output? {
            Output::Messages(messages) => Ok(Outcome::Prompt(messages)),
            Output::Content(blocks) => {
                Ok(Outcome::Prompt(blocks.into_iter().map(Message::user).collect()))
            }
            Output::Tool(failure) => Err(Error::text(failure.text())),
            Output::Json(_) | Output::Structured(..) | Output::Relayed(_) | Output::Nothing => {
                Err(Error::invalid_params("the prompt has nothing for these arguments"))
            }
        },
    }
}

async fn run(call: &Call) -> Result<Output> {
    /// Arguments of this size are nearly always read sooner than another thread could be woken.
    const LONGEST_READ_IN_PLACE: usize = 64 * 1024;

    let (pipeline, item, exchange) = (&*call.pipeline, &*call.item.0, call.context.exchange());
    // Slow work may be done on this thread if this is still the first poll, and if nothing needs to
    // be sent or noticed meanwhile.
    let mut may_block =
        exchange.may_block() && !item.holds_context() && pipeline.middleware.is_empty();
    let mut work = if call.is_quick_to_read() {
        prepare(call)?
    } else if may_block && exchange.request.text().len() <= LONGEST_READ_IN_PLACE {
        super::runner::unblock(|| prepare(call))?
    } else {
        may_block = false;
        Box::pin(prepare_aside(call)).await?
    };
    if let Err(error) = pipeline.hooks().iter().try_for_each(|hook| hook.check(call)) {
        return Err(Box::pin(exchange.refuse(error)).await);
    }
    let mut has_waited = false;
    for hook in pipeline.hooks() {
        if let Some(step) = hook.before(call) {
            (may_block, has_waited) = (false, true);
            step.await?;
        }
    }
    // A user may take so long to confirm that their token has been replaced.
    if has_waited && call.context.provide(&item.requirements).await? {
        work = Box::pin(prepare_aside(call)).await?;
    }
    exchange.begin_body();
    pipeline.runner.run(work, item, exchange, may_block).await
}

/// Reads the arguments into the handler, which is not started yet.
fn prepare(call: &Call) -> Result<Work> {
    (call.item.0.shim)(&mut call.read_arguments()?)
}

/// Like [`prepare`], where it delays no other request.
async fn prepare_aside(call: &Call) -> Result<Work> {
    // An author's extractor may read a task-local that middleware has set, so it stays on this task.
    if call.item.0.requirements.contains(&Requirement::Nothing) && super::runner::can_unblock() {
        return super::runner::unblock(|| prepare(call));
    }
    let Call { pipeline, context, item, captures, .. } = call;
    let call =
        Call::new(Arc::clone(pipeline), context.clone(), Arc::clone(&item.0), captures.clone());
    let holder = context.exchange().holder();
    pool::offload(holder, Arc::default(), Box::new(move || prepare(&call))).await
}

/// A tool's failure, with its data in a block that the model can read.
fn failure(error: &Error) -> ToolResult {
    let result = ToolResult::error(error.report());
    match error.data() {
        Some(data) => result.with_content(data.to_string()),
        None => result,
    }
}

fn tool_result(output: Output, is_wrapped: bool) -> ToolResult {
    match output {
        Output::Content(content) => ToolResult { content, ..ToolResult::default() },
        Output::Json(json) => ToolResult::from_json(json, is_wrapped),
        Output::Structured(json, content) => {
            ToolResult { content, ..ToolResult::from_json(json, is_wrapped) }
        }
        Output::Tool(result) => result,
        Output::Messages(messages) => {
            ToolResult::new(messages.into_iter().map(|message| message.content))
        }
        Output::Relayed(_) | Output::Nothing => ToolResult::new([Content::text("no result")]),
    }
}

/// A client refuses a success that breaks the tool's `outputSchema`, and says less about why.
#[cfg(feature = "raw-schema")]
fn check_output(
    result: ToolResult,
    schema: Option<&crate::schema::raw::RawSchema>,
) -> Result<ToolResult> {
    let Some(schema) = schema.filter(|_| !result.is_error) else { return Ok(result) };
    let broken =
        |why: &str| Error::text(format!("the result breaks the tool's `output_schema`: {why}"));
    let json = result.structured.as_deref().ok_or_else(|| broken("it is not structured"))?;
    let verdict = schema.check(json, &mut crate::schema::Reading::new(Policy::PLAIN));
    verdict.map_err(|mismatch| broken(&mismatch.describe("field")))?;
    Ok(result)
}

fn contents(
    output: Output,
    uri: &str,
    resource: &ResourceDetails,
    meta: &Object,
) -> Result<Vec<ResourceContents>> {
    let declared = resource.mime_type.as_ref();
    let mut contents: Vec<_> = match output {
        Output::Content(blocks) => {
            blocks.into_iter().map(|block| internal::into_contents(block, uri, declared)).collect()
        }
        Output::Json(json) if json != "null" => {
            let mime_type = declared.cloned().or(Some(MimeType::JSON));
            vec![internal::contents(uri.to_owned(), mime_type, Body::Text(json.into()))]
        }
        Output::Tool(failure) => return Err(Error::text(failure.text())),
        Output::Json(_)
        | Output::Structured(..)
        | Output::Messages(_)
        | Output::Relayed(_)
        | Output::Nothing => Vec::new(),
    };
    if contents.is_empty() {
        return Err(not_found(uri));
    }
    contents.iter_mut().for_each(|each| internal::inherit_meta(each, meta));
    Ok(contents)
}

/// `may_share` is false if a shared cache could give the answer to one from whom the item is hidden.
fn payload(
    outcome: Outcome,
    item: &Item,
    context: &RequestContext,
    may_share: bool,
    limit: Option<usize>,
) -> Result<Payload> {
    let exchange = context.exchange();
    let outcome = match super::relayed::pass_on(outcome, item.kind(), context, limit)? {
        ControlFlow::Break(payload) => return Ok(payload),
        ControlFlow::Continue(outcome) => outcome,
    };
    match (outcome, &item.details) {
        (Outcome::Tool(mut result), ItemDetails::Tool(_)) => {
            if let Some(limit) = limit {
                result = result.within(limit);
            }
            result.work_round(exchange.revision, |quirk| context.client_has(quirk));
            Ok(Payload::Tool(result))
        }
        (Outcome::Resource(contents), ItemDetails::Resource(resource)) => {
            let has_answers = exchange.request.has_input || exchange.was_suspended();
            let caching = if has_answers { Caching::default() } else { resource.caching };
            let is_public = caching.is_public && may_share;
            Ok(Payload::Read(contents, Caching { is_public, ..caching }))
        }
        (Outcome::Prompt(messages), ItemDetails::Prompt) => {
            Ok(Payload::Prompt(item.descriptor.description.clone(), messages))
        }
        _ => Err(Error::text(format!("middleware gave {item} an outcome of another kind"))),
    }
}

/// The answer to a request that the runtime has refused in mid-handler. A handshake client has no
/// code for a missing capability, so its model is told.
pub(super) fn refusal(exchange: &Exchange, error: Error) -> Result<Payload> {
    if exchange.request.method == Method::Invoke(ItemKind::Tool)
        && !exchange.revision.is_stateless()
    {
        return Ok(Payload::Tool(ToolResult::error(error.message())));
    }
    Err(error)
}
