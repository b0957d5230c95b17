//! The server's items, for an extension that lists or calls them.

use std::sync::{Arc, Weak};

use mcp_runtime_core::wire::Object;
use serde::Serialize;

use super::{Engine, Pipeline, Running, invoke::invoke};
use crate::{
    base::{Cause, Error, Masking, Result, opaque_debug},
    catalog::ItemInfo,
    protocol::{ItemKind, List, Payload, RpcRequest, ToolResult, json, writer},
    request::{Exchange, Origin, Principal, RequestContext},
};

/// Lists and calls a server's items on behalf of a request. It comes from
/// [`Setup::items`](crate::extend::Setup::items), and is cheap to clone.
#[derive(Clone)]
pub struct Items(pub(super) Weak<Pipeline>);

/// How many calls by [`Items::call_tool`] a request lies within. Each takes its caller's stack.
#[derive(Default)]
struct CallDepth(u8);

impl CallDepth {
    const MOST: u8 = 8;
}

impl Items {
    /// Weak, because the pipeline holds the extensions that hold this.
    pub(crate) fn pipeline(&self) -> Result<Arc<Pipeline>> {
        self.0.upgrade().ok_or_else(|| Error::unavailable("the server has stopped"))
    }

    /// The items of one kind that the request may use, whether or not they are in its lists.
    pub async fn list(&self, kind: ItemKind, ctx: &RequestContext) -> Result<Vec<ItemInfo>> {
        let registry = &self.pipeline()?.registry;
        registry.consult(kind, None, ctx).await?;
        let view = registry.view(ctx);
        let lists = List::ALL.into_iter().filter(|list| list.kind() == kind);
        Ok(lists.flat_map(|list| view.usable(list)).cloned().map(ItemInfo).collect())
    }

    /// Calls a tool as the request's caller, through its scopes and the middleware. The tool cannot
    /// ask the client, so one with `confirm` is refused. Such calls may nest eight deep.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
        ctx: &RequestContext,
    ) -> Result<ToolResult> {
        let depth = ctx.exchange().slot::<CallDepth>().lock().0 + 1;
        if depth > CallDepth::MOST {
            let most = CallDepth::MOST;
            return Err(Error::fault(format!(
                "calls of one tool by another nest over {most} deep"
            )));
        }
        let call = RpcRequest::call(&json::text(name), &writer::to_json(&arguments)?)?;
        let mut request = own_request(ctx.exchange(), "tools/call", None)?;
        request.redirect(&call);
        let mut exchange = ctx.exchange().beside(request);
        exchange.capabilities = <_>::default();
        exchange.slot::<CallDepth>().lock().0 = depth;
        match self.pipeline()?.invoke_alone(ItemKind::Tool, exchange).await {
            Ok(Payload::Tool(result)) => Ok(result),
            Ok(_) => Err(Error::fault(format!("tool `{name}` gave no result"))),
            // The client may well have declared it, and could not mend this.
            Err(error) if *error.cause() == Cause::MissingCapability => Err(Error::fault(format!(
                "tool `{name}` needs a client that calls it by name, so nothing was done"
            ))),
            Err(error) => Err(error),
        }
    }
}

opaque_debug!(Items);

/// A request with the `_meta` of `exchange`.
pub(super) fn own_request(
    exchange: &Exchange,
    method: &str,
    uri: Option<&str>,
) -> Result<RpcRequest> {
    let meta = json::object(exchange.request.meta());
    let uri = uri.map(json::text);
    let members = uri.as_deref().map(|uri| ("uri", uri)).into_iter().chain([("_meta", &*meta)]);
    RpcRequest::new(method, &json::object(members))
}

impl Engine {
    /// The tool that the user who started the process means by `name`, which a source may have.
    pub(crate) async fn local_tool(&self, name: &str, meta: &Object) -> Result<ItemInfo> {
        let registry = &self.pipeline.registry;
        let request =
            RpcRequest::new("tools/call", &json::object([("_meta", &*json::text(meta))]))?;
        let context = self.context(request, Origin::new(Principal::Local, None));
        if registry.is_sourced(ItemKind::Tool) {
            self.states().make().await?;
            registry.consult(ItemKind::Tool, Some(name), &context).await?;
        }
        Ok(ItemInfo(registry.local_view_for(&context).find(ItemKind::Tool, name)?.0))
    }
}

impl Pipeline {
    /// Serves a request of the server's own, whose messages nobody reads.
    pub(super) async fn invoke_alone(
        self: Arc<Self>,
        kind: ItemKind,
        exchange: Exchange,
    ) -> Result<Payload> {
        exchange.outbox().discard();
        let context = RequestContext::new(exchange);
        let handler = Box::pin(invoke(self, kind, context.clone()));
        let reply = Running::unobserved(context, handler, Masking::Off).await;
        reply.ok_or_else(|| Error::fault("the request was cancelled"))?.outcome
    }
}
