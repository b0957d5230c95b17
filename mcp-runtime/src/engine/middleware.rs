//! Code that runs around every use of an item. `invoke` takes a call through it, and a [`Gate`] takes a
//! list, a completion or a subscription.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use mcp_runtime_core::{
    template::Captures,
    wire::{Message, Object, ResourceContents},
};
use tokio::sync::oneshot;

use super::Pipeline;
use crate::{
    base::{BoxFuture, Error, Lock, Result},
    catalog::{Arguments, Item, ItemInfo, callback::Callback},
    protocol::{ItemKind, ToolResult, json},
    request::{PassedValues, RequestContext, Requirement},
};

/// Runs around every [use](Action) of a tool, a resource, a prompt or an event, on every transport.
/// It can pass values on, refuse, or change the result. The first one added is the outermost.
///
/// It runs after scopes are checked, and before arguments are. An `Err` is a JSON-RPC error; to
/// refuse a tool call in a way that the model sees, return a [`ToolResult::error`]. A call's
/// questions are asked inside it, and a task finishes inside it.
///
/// ```
/// use mcp_runtime::{Call, Next, Outcome, prelude::*};
///
/// async fn audit(call: Call, next: Next) -> mcp_runtime::Result<Outcome> {
///     let name = call.name().to_owned();
///     let outcome = next.run(call).await;
///     eprintln!("{name}: {}", if outcome.is_ok() { "served" } else { "refused" });
///     outcome
/// }
///
/// let server = server![].middleware(audit).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub trait Middleware: Send + Sync + 'static {
    /// Serves `call`, usually by way of `next.run(call)`.
    fn handle(&self, call: Call, next: Next) -> impl Future<Output = Result<Outcome>> + Send;
}

impl<F, Fut> Middleware for F
where
    F: Fn(Call, Next) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Outcome>> + Send,
{
    fn handle(&self, call: Call, next: Next) -> impl Future<Output = Result<Outcome>> + Send {
        self(call, next)
    }
}

/// [`Middleware`] in a form that can be boxed.
pub(crate) trait BoxedMiddleware: Send + Sync {
    fn run(&self, call: Call, next: Next) -> BoxFuture<'_, Result<Outcome>>;
}

impl<M: Middleware> BoxedMiddleware for M {
    fn run(&self, call: Call, next: Next) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(self.handle(call, next))
    }
}

/// What a request does with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Calls a tool, reads a resource or gets a prompt.
    Invoke,
    /// Runs a resource's `list` or `last_modified` function, for `resources/list`. To refuse it
    /// leaves out what the function would have given.
    List,
    /// Completes an argument of a prompt or a variable of a template.
    Complete,
    /// Subscribes to a resource or an event, or polls an event.
    Subscribe,
}

/// A request on its way to an item.
pub struct Call {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) context: RequestContext,
    pub(super) item: ItemInfo,
    pub(super) captures: Captures,
    /// `None` for an [`Action::Invoke`].
    pub(super) passage: Option<Box<Passage>>,
    uri: OnceLock<Option<String>>,
}

/// What lies inside the middleware, where that is not the item's handler.
pub(super) struct Passage {
    pub(super) action: Action,
    /// The lock only makes a [`Call`] `Sync`.
    pub(super) body: Lock<BoxFuture<'static, Result<()>>>,
}

impl Call {
    pub(super) fn new(
        pipeline: Arc<Pipeline>,
        context: RequestContext,
        item: Arc<Item>,
        captures: Captures,
    ) -> Self {
        Self {
            pipeline,
            context,
            item: ItemInfo(item),
            captures,
            passage: None,
            uri: OnceLock::new(),
        }
    }

    pub(super) fn read_arguments(&self) -> Result<Arguments<'_>> {
        Arguments::new(&self.item.0, &self.context, &self.captures, self.pipeline.policy)
    }

    /// Whether reading the arguments is sure to delay no other request.
    pub(super) fn is_quick_to_read(&self) -> bool {
        /// `Meta<T>` has no schema to judge by. What clients put in `_meta` nests less than this.
        const PLAIN_META_DEPTH: usize = 6;
        let request = &self.context.exchange().request;
        self.item.0.signature.is_quick_to_read(request.text().len())
            && !(self.item.0.requirements.contains(&Requirement::Nothing)
                && request.meta().any(|(_, value)| json::is_deeper_than(value, PLAIN_META_DEPTH)))
    }

    /// What the request does with the item.
    pub fn action(&self) -> Action {
        self.passage.as_ref().map_or(Action::Invoke, |passage| passage.action)
    }

    /// The tool, resource, prompt or event.
    pub fn item(&self) -> &ItemInfo {
        &self.item
    }

    /// The item's kind.
    pub fn kind(&self) -> ItemKind {
        self.item.kind()
    }

    /// The item's name.
    pub fn name(&self) -> &str {
        self.item.name()
    }

    /// The URI that is read or subscribed to, in its normal form: a fixed one as it was declared, or
    /// the template with the values that the handler gets. Only what must be escaped is.
    pub fn uri(&self) -> Option<&str> {
        let normal = || self.has_arguments().then(|| self.item.0.normal_uri(&self.captures))?;
        self.uri.get_or_init(normal).as_deref()
    }

    fn has_arguments(&self) -> bool {
        matches!(self.action(), Action::Invoke | Action::Subscribe)
    }

    /// The arguments or URI variables as the handler will get them: checked, repaired where a
    /// model sent `"7"` for 7, and with their defaults. Bytes are in base64. If this fails, the call
    /// is refused.
    /// It is empty for a list or a completion.
    pub fn arguments(&self) -> Result<Object> {
        if !self.has_arguments() {
            return Ok(Object::new());
        }
        let read = || self.read_arguments()?.into_object();
        if self.is_quick_to_read() { read() } else { super::runner::unblock(read) }
    }

    /// The request's `_meta`, caller, headers and state.
    pub fn context(&self) -> &RequestContext {
        &self.context
    }

    /// Passes a value on. A handler takes it as an [`Extension<T>`](crate::Extension).
    pub fn insert<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.context.exchange().slot::<PassedValues>().lock().0.insert(value);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Call");
        fields.field("action", &self.action()).field("item", &self.item).finish_non_exhaustive()
    }
}

/// The rest of the middleware, and the handler.
#[derive(Debug)]
pub struct Next {
    pub(super) position: usize,
}

impl Next {
    /// Serves `call`. A tool's failure is an `Ok` whose result [is an error](ToolResult::is_error).
    pub async fn run(self, call: Call) -> Result<Outcome> {
        let pipeline = Arc::clone(&call.pipeline);
        match pipeline.middleware.get(self.position) {
            Some(layer) => layer.run(call, Self { position: self.position + 1 }).await,
            None => match call.passage {
                None => super::invoke::handle(&call).await,
                Some(passage) => passage.body.into_inner().await.map(|()| Outcome::Passed),
            },
        }
    }
}

/// What an item gave. For an [`Action::Invoke`], middleware must return the variant of the call's
/// [kind](Call::kind).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// A tool's result.
    Tool(ToolResult),
    /// A resource's contents.
    Resource(Vec<ResourceContents>),
    /// A prompt's messages.
    Prompt(Vec<Message>),
    /// A list, a completion or a subscription was let through.
    Passed,
}

/// Why something did not get through.
pub(crate) enum Stopped {
    /// By middleware.
    Refused(Error),
    /// By its own failure.
    Failed(Error),
}

impl From<Stopped> for Error {
    fn from(stopped: Stopped) -> Self {
        let (Stopped::Refused(error) | Stopped::Failed(error)) = stopped;
        error
    }
}

/// One use of an item that the request's view has granted.
pub(crate) struct Gate(Call, Action);

impl Pipeline {
    pub(crate) fn gate(
        self: &Arc<Self>,
        action: Action,
        item: &Arc<Item>,
        context: &RequestContext,
    ) -> Gate {
        let call =
            Call::new(Arc::clone(self), context.clone(), Arc::clone(item), Captures::default());
        Gate(call, action)
    }
}

impl Gate {
    /// Says which of a template's resources is meant.
    pub(crate) fn at(mut self, captures: Captures) -> Self {
        self.0.captures = captures;
        self
    }

    /// Runs one of the item's functions inside the middleware, whose values its extractors may take.
    pub(crate) async fn run<I: Send + 'static, O: Send + 'static>(
        self,
        function: &Callback<I, O>,
        input: I,
    ) -> Result<O, Stopped> {
        let Call { pipeline, context, item, .. } = &self.0;
        let runner = pipeline.runner.clone();
        let start = Arc::clone(&function.start);
        let requirements = function.requirements.clone();
        let context = context.clone();
        let item = Arc::clone(&item.0);
        self.pass(async move {
            context.provide(&requirements).await?;
            let work = start(&input, &context)?;
            runner.run(work, &item, context.exchange(), false).await
        })
        .await
    }

    /// Awaits `body` inside the middleware.
    pub(crate) async fn pass<T: Send + 'static>(
        self,
        body: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T, Stopped> {
        let Self(mut call, action) = self;
        let item = Arc::clone(&call.item.0);
        let (sender, mut receiver) = oneshot::channel();
        let body = async move {
            let result = body.await;
            let verdict = result.as_ref().map(drop).map_err(Error::clone);
            drop(sender.send(result));
            verdict
        };
        call.passage = Some(Box::new(Passage { action, body: Lock::new(Box::pin(body)) }));
        let outcome = Next { position: 0 }.run(call).await;
        match (outcome, receiver.try_recv()) {
            (Ok(Outcome::Passed), Ok(result)) => result.map_err(Stopped::Failed),
            (Err(error), Ok(Err(_))) => Err(Stopped::Failed(error)),
            (Err(error), _) => Err(Stopped::Refused(error)),
            (Ok(Outcome::Tool(result)), _) if result.is_error() => {
                Err(Stopped::Refused(Error::invalid_params(result.text())))
            }
            (Ok(_), _) => {
                Err(Stopped::Refused(Error::fault(format!("middleware did not let {item} pass"))))
            }
        }
    }
}
