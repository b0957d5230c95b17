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

use std::sync::{Arc, Weak};

use mcp_runtime_core::{
    revision::{Feature, Revision},
    wire::{Capability, Object},
};
use record::{TaskRecord, TaskStatus};

use crate::{
    base::{Error, Lifecycle, Limits, Result, Signal, Workers},
    catalog::{Definition, Item, ItemHook, TaskMode},
    engine::{CallHook, Engine, Era, MethodTable, ProtocolExtension, TopicSource},
    features::ExtensionInputs,
    protocol::{ServerInfo, StateKeys},
    request::{Event, Exchange, Feed, Hub, Topic},
    store::{Leases, Records},
};

/// The kind of a task's topic.
const TOPIC: &str = "task";

pub(super) struct TasksExtension(Arc<Tasks>);

struct Tasks {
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

impl TasksExtension {
    pub(super) fn new(inputs: &ExtensionInputs<'_>) -> Self {
        Self(Arc::new(Tasks {
            info: Arc::clone(inputs.info),
            limits: Arc::clone(inputs.limits),
            store: Arc::clone(inputs.store),
            leases: Leases::new(inputs.backend, "leases"),
            keys: inputs.keys.clone(),
            hub: Arc::clone(inputs.hub),
            workers: Arc::clone(inputs.workers),
            lifecycle: Arc::clone(inputs.lifecycle),
            offered: Signal::default(),
        }))
    }
}

impl ItemHook for TasksExtension {
    fn define(&self, definition: &mut Definition) -> Result<()> {
        if definition.tool.task == Some(TaskMode::Required) {
            definition.client_needs.push("tasks");
        }
        Ok(())
    }

    fn note(&self, item: &Item) {
        if item.as_tool().is_some_and(|tool| tool.task.is_some()) {
            self.0.offered.raise();
        }
    }
}

impl ProtocolExtension for TasksExtension {
    fn id(&self) -> &'static str {
        Capability::Tasks.name()
    }

    fn capabilities(&self, revision: Revision) -> Option<Object> {
        (self.0.offered.is_raised() && Feature::Tasks.is_in(revision)).then(Object::new)
    }

    fn add_methods(&self, methods: &mut MethodTable) {
        methods.add("tasks/get", Era::Stateless, &self.0, Tasks::get).with_subject("taskId");
        methods
            .add("tasks/update", Era::Stateless, &self.0, Tasks::update)
            .with_subject("taskId")
            .urgent();
        methods
            .add("tasks/cancel", Era::Stateless, &self.0, Tasks::cancel)
            .with_subject("taskId")
            .urgent();
    }

    fn call_hook(&self) -> Option<Arc<dyn CallHook>> {
        Some(Arc::new(start::StartHook(Arc::clone(&self.0))))
    }

    fn topics(&self) -> Option<Arc<dyn TopicSource>> {
        Some(Arc::<Tasks>::clone(&self.0))
    }

    fn start(&self, engine: Weak<Engine>) {
        tokio::spawn(recovery::recover(Arc::clone(&self.0), engine));
    }
}

impl Tasks {
    /// Stores what `change` makes of a record if it returns true, and tells everyone who listens.
    async fn change(
        &self,
        id: &str,
        change: impl Fn(&mut TaskRecord) -> bool,
    ) -> Result<Option<TaskRecord>> {
        let apply = |record: Option<TaskRecord>| {
            Ok(record.and_then(|mut record| change(&mut record).then(|| record.touched())))
        };
        let changed = self.store.update(id, apply).await?;
        match &changed {
            Some(record) if record.status.is_final() => self.conclude(id).await,
            Some(_) => self.hub.announce(Topic::extension(TOPIC, id)),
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
