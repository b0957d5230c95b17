//! Takes a list, a completion or a subscription through the middleware, as `invoke` takes a call.

use std::sync::Arc;

use mcp_runtime_core::template::Captures;
use tokio::sync::oneshot;

use super::{Action, Call, Next, Outcome, Pipeline, middleware::Passage};
use crate::{
    base::{Error, Lock, Result},
    catalog::{Item, callback::Callback},
    request::RequestContext,
};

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
        let context = context.clone();
        let item = Arc::clone(&item.0);
        self.pass(async move {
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
        call.passage = Some(Box::new(Passage { action, body: Lock::new(Some(Box::pin(body))) }));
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

impl Passage {
    pub(super) async fn run(&self) -> Result<Outcome> {
        // `Next::run` consumes the call, so this comes once.
        let body = self.body.lock().take();
        if let Some(body) = body {
            body.await?;
        }
        Ok(Outcome::Passed)
    }
}
