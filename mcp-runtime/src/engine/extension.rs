//! The seam for protocol extensions, an author's and the framework's own: what they add their parts
//! to, and how they list and call the server's items.

use std::{
    any::TypeId,
    sync::{Arc, Weak},
};

use mcp_runtime_core::{revision::Revision, wire::Object};
use serde::{Serialize, de::DeserializeOwned};

use super::{Call, Engine, Era, MethodTable, Pipeline, Running, invoke::invoke};
use crate::{
    base::{BoxFuture, Cause, Error, Masking, Result, TypeMap, clock, opaque_debug},
    catalog::{BoxedSource, DynamicTool, ItemInfo, ItemSource, NewItem},
    protocol::{ItemKind, List, Payload, RpcRequest, ToolResult, json, writer},
    request::{Exchange, Origin, Principal, RequestContext},
};

/// Adds methods and a capability to the protocol. Its limits and settings are its own fields.
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_runtime::{
///     ItemKind, Result,
///     extend::{ProtocolExtension, Setup},
///     prelude::*,
///     serde_json::json,
/// };
///
/// struct Census;
///
/// #[data(input)]
/// struct Wanted {
///     prefix: String,
/// }
///
/// impl ProtocolExtension for Census {
///     fn id(&self) -> &'static str {
///         "com.example/census"
///     }
///
///     fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
///         let items = setup.items();
///         setup.method("census/count", move |Wanted { prefix }, ctx| {
///             let items = items.clone();
///             async move {
///                 let tools = items.list(ItemKind::Tool, &ctx).await?;
///                 let count = tools.iter().filter(|tool| tool.name().starts_with(&prefix)).count();
///                 Ok(json!({ "count": count }))
///             }
///         })
///     }
/// }
///
/// let server = server![].extension(Census).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub trait ProtocolExtension: Send + Sync + 'static {
    /// Its key in the `extensions` of capabilities, such as `com.example/census`.
    fn id(&self) -> &'static str;

    /// What the server declares of it to a client of `revision`. `None` leaves it out. Default: `{}`.
    fn capabilities(&self, revision: Revision) -> Option<Object> {
        let _ = revision;
        Some(Object::new())
    }

    /// Sees each item before it is checked and added. An `Err` refuses the item.
    fn define(&self, item: &mut NewItem<'_>) -> Result<()> {
        let _ = item;
        Ok(())
    }

    /// Adds its parts to a server that is being built, and has its listed items. An `Err` stops the
    /// start.
    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()>;
}

/// What an extension adds its parts to.
pub struct Setup {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) methods: MethodTable,
    /// What extractors and the context's methods need.
    pub(crate) services: TypeMap,
    /// They run in this order.
    pub(crate) hooks: Vec<Arc<dyn CallHook>>,
    pub(crate) topics: Vec<TopicSource>,
    pub(crate) sources: Vec<Box<dyn BoxedSource>>,
    /// What runs beside the requests. Each is called once, within the runtime.
    pub(crate) starters: Vec<Starter>,
}

pub(crate) type Starter = Box<dyn FnOnce(Weak<Engine>) + Send>;

impl Setup {
    /// Adds a method, for clients of every revision. `serve` takes its parameters, and gives a result
    /// that is a JSON object. Either may be `()`, for none. Fails if the name is taken, or is not that
    /// of a request.
    ///
    /// On a server with a login it needs a token, and the server's [`timeout`](crate::ServerBuilder::timeout) binds
    /// it. Middleware does not run: that is for items.
    pub fn method<P, R, F>(
        &mut self,
        name: &'static str,
        serve: impl Fn(P, RequestContext) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: DeserializeOwned + 'static,
        R: Serialize,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        if name.is_empty() || name.starts_with("notifications/") || name.starts_with("rpc.") {
            return Err(Error::fault(format!("`{name}` cannot be the method of a request")));
        }
        let limit = self.pipeline.runner.timeout;
        let needs_caller = self.pipeline.registry.has_verifier();
        self.methods.add(name, Era::Both, &Arc::new(serve), move |serve, context| async move {
            let exchange = context.exchange();
            if needs_caller && matches!(exchange.origin.principal, Principal::Anonymous) {
                return Err(Error::unauthorized(format!(
                    "`{name}` needs a user who has signed in"
                )));
            }
            let takes_none = TypeId::of::<P>() == TypeId::of::<()>();
            let answer = serve(
                if takes_none { json::parse("null")? } else { exchange.request.params()? },
                context.clone(),
            );
            let json = writer::to_json(&clock::within(limit, name, answer).await?)?;
            payload(name, &json, exchange)
        });
        self.methods.check()
    }

    /// Adds a tool. Fails as [`Catalog::add_tool`](crate::Catalog::add_tool) does.
    pub fn tool(&mut self, tool: DynamicTool) -> Result<()> {
        let registry = &self.pipeline.registry;
        registry.add(tool.0, &mut registry.schemas()).map(drop)
    }

    /// Adds a source of items, after the author's.
    pub fn source(&mut self, source: impl ItemSource) {
        self.sources.push(Box::new(source));
    }

    /// A way to list and call the server's items from a method or a tool.
    pub fn items(&self) -> Items {
        Items(Arc::downgrade(&self.pipeline))
    }
}

/// What the method `name` gave, without the members that the encoder writes too.
fn payload(name: &str, result: &str, exchange: &Exchange) -> Result<Payload> {
    let refuse = |why| Error::fault(format!("the result of `{name}` {why}"));
    let members = if result == "null" { Some(Vec::new()) } else { json::members(result) };
    let members = members.ok_or_else(|| refuse("is not a JSON object"))?;
    let mut kept = Vec::new();
    for (key, value) in &members {
        match &**key {
            "resultType" => {
                return Err(refuse("has a `resultType`, which is the server's to write"));
            }
            "_meta" => {
                for (key, value) in json::parse::<Option<Object>>(value)?.unwrap_or_default() {
                    exchange.add_result_meta(key, value);
                }
            }
            key => kept.push((key, *value)),
        }
    }
    Ok(Payload::Json(json::object(kept).into(), None))
}

opaque_debug!(Setup);

/// A feature's part in a call, a read or a prompt. Each step runs for every hook before the next
/// step runs for any.
pub(crate) trait CallHook: Send + Sync {
    /// May [turn](RpcRequest::redirect) a request into a call of another item, before anything else
    /// reads it.
    fn redirect(&self, _request: &mut RpcRequest) {}

    /// The result of a redirected call that must not go on. It comes before the item is looked for.
    fn check_redirected(&self, _: &Pipeline, _: &RequestContext) -> Result<Option<ToolResult>> {
        Ok(None)
    }

    /// What must be done before the middleware, if anything. If that gives a payload or an `Err`, it
    /// is the answer.
    fn admit<'a>(&'a self, _call: &'a Call) -> Option<BoxFuture<'a, Result<Option<Payload>>>> {
        None
    }

    /// Runs once the arguments are read. An `Err` refuses the request, whatever middleware says.
    fn check(&self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// What must be done before the body starts, if anything. An `Err` counts as the body's.
    fn before<'a>(&'a self, _call: &'a Call) -> Option<BoxFuture<'a, Result<()>>> {
        None
    }
}

/// A service that gives paragraphs for after the server's own instructions.
pub(crate) struct MoreInstructions(
    pub(crate) Box<dyn Fn() -> BoxFuture<'static, Vec<String>> + Send + Sync>,
);

/// The slot in which a completion's function says that there are more values than it gives.
#[derive(Default)]
pub(crate) struct MoreValues {
    pub(crate) total: Option<u64>,
}

/// Something of an extension's that a listener can follow.
pub(crate) struct TopicSource {
    /// The [kind](crate::request::ExtensionTopic::kind) of its topics.
    pub(crate) kind: &'static str,
    /// The member of a listener's filter that lists ids.
    pub(crate) filter_key: &'static str,
    /// The method of its notifications.
    pub(crate) notification: &'static str,
    /// `None` if it is one list. Its member of a filter is then `true`, and its id is empty.
    pub(crate) by_id: Option<Arc<dyn TopicsById>>,
}

/// Things with ids that a listener can follow.
pub(crate) trait TopicsById: Send + Sync {
    /// Checks that the request's client may follow any at all.
    fn check_client(&self, exchange: &Exchange) -> Result<()>;

    /// A notification's parameters as they are now. `None` if the request knows no such id.
    fn describe<'a>(
        &'a self,
        exchange: &'a Exchange,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Option<Object>>>;
}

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
            Ok(Payload::Relayed { object, .. }) => Ok(json::parse(&object)?),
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
