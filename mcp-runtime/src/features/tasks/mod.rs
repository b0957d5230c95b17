//! The Tasks extension: a call that is answered at once, and whose result is fetched later.
//!
//! The `record` in the store is the truth. `start` makes it, `methods` serves the client from it,
//! and a `worker` runs the handler and writes to it as an `attempt`. Its `questions` pass through
//! the record, and `recovery` takes over from a replica that has died.

mod attempt;
mod methods;
mod questions;
mod record;
mod recovery;
mod start;
mod worker;

use std::sync::Arc;

use mcp_runtime_core::{
    revision::{Feature, Revision},
    wire::{Capability, Object},
};
use record::{TaskRecord, TaskStatus};

use crate::{
    base::{Error, Lifecycle, Limits, Result, Signal, Workers, spawn},
    catalog::{NewItem, TaskMode},
    engine::{Era, ProtocolExtension, Setup, TopicSource},
    features::ExtensionInputs,
    protocol::{ServerInfo, StateKeys},
    request::{Event, Exchange, Feed, Hub, Topic},
    store::{Leases, Records},
};

/// The kind of a task's topic.
const TOPIC: &str = "task";

pub(super) struct Tasks {
    info: Arc<ServerInfo>,
    limits: Arc<Limits>,
    store: Arc<Records>,
    leases: Arc<Leases>,
    keys: StateKeys,
    hub: Arc<Hub>,
    workers: Arc<Workers>,
    lifecycle: Arc<Lifecycle>,
    /// Raised by the first tool that can be a task.
    offered: Signal,
}

impl Tasks {
    pub(super) fn new(inputs: &ExtensionInputs<'_>) -> Self {
        let offered = Signal::default();
        if inputs.has_mounts {
            offered.raise();
        }
        Self {
            info: Arc::clone(inputs.info),
            limits: Arc::clone(inputs.limits),
            store: Arc::clone(inputs.store),
            leases: Leases::new(inputs.backend, "leases"),
            keys: inputs.keys.clone(),
            hub: Arc::clone(inputs.hub),
            workers: Arc::clone(inputs.workers),
            lifecycle: Arc::clone(inputs.lifecycle),
            offered,
        }
    }
}

impl ProtocolExtension for Tasks {
    fn id(&self) -> &'static str {
        Capability::Tasks.name()
    }

    fn capabilities(&self, revision: Revision) -> Option<Object> {
        (self.offered.is_raised() && Feature::Tasks.is_in(revision)).then(Object::new)
    }

    fn define(&self, NewItem(definition): &mut NewItem<'_>) -> Result<()> {
        if definition.tool.task == Some(TaskMode::Required) {
            definition.client_needs.push("tasks");
        }
        if definition.tool.task.is_some() {
            self.offered.raise();
        }
        Ok(())
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        let era = Era::Stateless;
        setup.methods.add("tasks/get", era, &self, Self::get).with_subject("taskId");
        setup.methods.add("tasks/update", era, &self, Self::update).with_subject("taskId").urgent();
        setup.methods.add("tasks/cancel", era, &self, Self::cancel).with_subject("taskId").urgent();
        setup.hooks.push(Arc::new(start::StartHook(Arc::clone(&self))));
        setup.topics.push(TopicSource {
            kind: TOPIC,
            filter_key: "taskIds",
            notification: "notifications/tasks",
            by_id: Some(Arc::<Self>::clone(&self)),
        });
        setup
            .starters
            .push(Box::new(|engine| drop(spawn::future(recovery::recover(self, engine)))));
        Ok(())
    }
}

impl Tasks {
    /// Stores what `change` makes of a record to which it `applies`, and tells its listeners.
    async fn change(
        &self,
        id: &str,
        applies: impl Fn(&TaskRecord) -> bool,
        change: impl Fn(&mut TaskRecord),
    ) -> Result<Option<TaskRecord>> {
        let apply = |record: Option<TaskRecord>| {
            let Some(mut record) = record.filter(&applies) else { return Ok(None) };
            change(&mut record);
            Ok(Some(record.touched()))
        };
        let changed = self.store.update(id, apply).await?;
        match &changed {
            Some(record) if record.is_running() => self.hub.announce(Topic::extension(TOPIC, id)),
            Some(_) => self.conclude(id).await,
            None => {}
        }
        Ok(changed)
    }

    /// Tells every replica that a task is over, and only then releases its lease. If this replica
    /// dies or the store goes away first, the lease lapses, and whoever takes it comes here again.
    async fn conclude(&self, id: &str) {
        let concluded = async {
            self.hub.broadcast(&Event::Changed(Topic::extension(TOPIC, id))).await?;
            self.leases.release(id).await
        };
        if let Err(error) = concluded.await {
            tracing::warn!(%error, "the end of a task was not announced; it will be later");
        }
    }

    /// A feed that reports each change to a task.
    fn watch(&self, id: &str) -> Feed {
        let feed = Feed::open(&self.hub, None);
        feed.follow(Topic::extension(TOPIC, id));
        feed
    }
}

fn require_capability(exchange: &Exchange) -> Result<()> {
    if exchange.capabilities.tasks() {
        Ok(())
    } else {
        Err(Error::missing_capability(Capability::Tasks))
    }
}
