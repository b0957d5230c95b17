//! Who subscribes to which event, with which arguments: whether they may, and what they get.

use std::{sync::Arc, time::Duration};

use mcp_runtime_core::template::Captures;
use tokio::time::timeout;

use super::{
    Events,
    channel::Channel,
    definition::EventDetails,
    error,
    occurrence::{Entry, Occurrence},
};
use crate::{
    base::{Error, Result, workers::unless_panicking},
    catalog::{Arguments, Item, Work},
    engine::{Action, Pipeline},
    protocol::ItemKind,
    request::RequestContext,
};

const LARGEST_REQUEST: usize = 64 * 1024;
/// With more arguments than this, a batch of decisions could hold a thread for long.
const QUICK_REQUEST: usize = 1024;
/// Together these are the five minutes for which delivery can go on without a verdict.
pub(super) const BETWEEN_CHECKS: Duration = Duration::from_mins(4);
const LONGEST_CHECK: Duration = Duration::from_mins(1);
/// How soon a check that gave no verdict is made again. Nothing is delivered meanwhile.
pub(super) const AFTER_NO_VERDICT: Duration = Duration::from_secs(5);
/// Without it, one payload on which the function hangs would stop a subscription there for good.
const LONGEST_DECISION: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Subscriber {
    pub(super) context: RequestContext,
    pub(super) channel: Arc<Channel>,
    item: Arc<Item>,
    event: Arc<EventDetails>,
    pipeline: Arc<Pipeline>,
    /// An event has no URI, so these are empty.
    captures: Captures,
}

/// What an entry of the log is to one subscriber.
pub(super) enum Verdict<'a> {
    Wanted(&'a Occurrence),
    Unwanted,
    /// There is no telling, so the subscriber is told of a gap.
    Lost,
}

impl Subscriber {
    /// The subscriber that a request stands for, if the request may see its event.
    pub(super) fn new(events: &Events, context: &RequestContext) -> Result<Self> {
        let exchange = context.exchange();
        let request = &exchange.request;
        if request.text().len() > LARGEST_REQUEST {
            let message = format!("a subscription is over the limit of {LARGEST_REQUEST} bytes");
            return Err(Error::invalid_params(message));
        }
        let pipeline = events.pipeline()?;
        let item = find(&pipeline, context, &request.string_param("name")?)?;
        if let Some(carrier) = &exchange.origin.carrier {
            carrier.check_mirrored(exchange, &item.signature.mirrored)?;
        }
        let event = item
            .slots
            .get::<EventDetails>()
            .ok_or_else(|| Error::fault(format!("{item} is no event")))?;
        let channel = events.channel(event.payload, item.name())?;
        Ok(Self {
            context: context.clone(),
            channel,
            item,
            event,
            pipeline,
            captures: Captures::default(),
        })
    }

    pub(super) fn name(&self) -> &str {
        self.item.name()
    }

    fn arguments(&self) -> Result<Arguments<'_>> {
        Arguments::new(&self.item, &self.context, &self.captures, self.pipeline.policy)
    }

    fn masked(&self, error: Error) -> Error {
        self.pipeline.masking(self.context.exchange()).apply(error)
    }

    /// Checks that the event is still there for this subscriber. A toolset can be switched off.
    pub(super) fn check_view(&self) -> Result<()> {
        find(&self.pipeline, &self.context, self.name()).map(drop)
    }

    /// Reads the arguments and the extractors into the event's `authorize`, which is not started.
    pub(super) fn prepare(&self) -> Result<Work> {
        let work = (self.item.shim)(&mut self.arguments()?);
        work.map_err(|error| self.masked(error))
    }

    /// Takes a new subscription through the middleware, and inside that through `authorize`.
    pub(super) async fn authorize(&self) -> Result<()> {
        let gate = self.pipeline.gate(Action::Subscribe, &self.item, &self.context);
        let this = self.clone();
        Ok(gate.pass(async move { this.run_authorize().await }).await?)
    }

    async fn run_authorize(&self) -> Result<()> {
        let Self { item, pipeline, .. } = self;
        self.context.provide(&item.requirements).await?;
        let verdict = pipeline.runner.run(self.prepare()?, item, self.context.exchange(), false);
        let reason = match timeout(LONGEST_CHECK, unless_panicking(verdict)).await {
            Ok(Some(Ok(_))) => return Ok(()),
            Ok(Some(Err(reason))) => self.masked(reason),
            Ok(None) => Error::unavailable("`authorize` panicked; see the server's log"),
            Err(_) => Error::unavailable("`authorize` gave no answer within a minute"),
        };
        Err(if reason.is_transient() { reason } else { error::forbidden(&reason) })
    }

    pub(super) async fn check_again(&self) -> Result<()> {
        self.check_view()?;
        self.run_authorize().await
    }

    pub(super) async fn judge<'a>(&self, entry: &'a Entry) -> Verdict<'a> {
        let Some(occurrence) = &entry.occurrence else {
            return Verdict::Lost;
        };
        if self.context.exchange().request.text().len() > QUICK_REQUEST {
            tokio::task::yield_now().await;
        }
        let decide = async {
            let decision =
                (self.event.filter)(&mut self.arguments()?, Arc::clone(&occurrence.payload))?;
            Ok::<_, Error>(decision.await)
        };
        // One payload that makes the author's code panic must not stop a subscription for good.
        let error = match timeout(LONGEST_DECISION, unless_panicking(decide)).await {
            Ok(Some(Ok(true))) => return Verdict::Wanted(occurrence),
            Ok(Some(Ok(false))) => return Verdict::Unwanted,
            Ok(Some(Err(error))) => error,
            Ok(None) => Error::fault("it panicked"),
            Err(_) => Error::fault("it took over 30 seconds"),
        };
        tracing::error!(event = self.name(), %error, "an event's function gave no answer");
        Verdict::Lost
    }
}

fn find(pipeline: &Pipeline, context: &RequestContext, name: &str) -> Result<Arc<Item>> {
    match pipeline.registry.view(context).find(ItemKind::Event, name) {
        Ok((item, _)) => Ok(item),
        Err(error) if error.is_challenge() => Err(error::forbidden(&error)),
        Err(error) => Err(error::not_found("event", error.message())),
    }
}
