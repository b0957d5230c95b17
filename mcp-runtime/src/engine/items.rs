//! The server's items, for an extension that lists or calls them.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use serde::Serialize;

use super::{Pipeline, Running, invoke::invoke};
use crate::{
    base::{Error, Masking, Result},
    catalog::ItemInfo,
    protocol::{ItemKind, List, Payload, RpcRequest, ToolResult, json, writer},
    request::{Exchange, RequestContext},
};

/// Lists and calls a server's items on behalf of a request. It comes from
/// [`Setup::items`](crate::extend::Setup::items), and is cheap to clone.
#[derive(Clone)]
pub struct Items(pub(super) Weak<Pipeline>);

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
    /// ask the client, so one with `confirm` is refused.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
        ctx: &RequestContext,
    ) -> Result<ToolResult> {
        let call = RpcRequest::call(&json::text(name), &writer::to_json(&arguments)?)?;
        let mut request = own_request(ctx.exchange(), "tools/call", None)?;
        request.redirect(&call);
        let mut exchange = ctx.exchange().beside(request);
        exchange.capabilities = <_>::default();
        match self.pipeline()?.invoke_alone(ItemKind::Tool, exchange).await? {
            Payload::Tool(result) => Ok(result),
            _ => Err(Error::fault(format!("tool `{name}` gave no result"))),
        }
    }
}

impl fmt::Debug for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").finish_non_exhaustive()
    }
}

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
