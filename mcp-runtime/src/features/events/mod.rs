//! The Events extension: what happens upstream, told to those who subscribe.
//!
//! An `emitter` appends each `occurrence` to its event's `channel`, which is a log in the store, and
//! a `cursor` is a place in that log. A `subscriber` is who asks, with which `arguments`. `poll` reads
//! the log once. A `stream` and `webhooks` follow it, by way of its shared `tail`, in `steps`.

#[doc(hidden)]
pub(crate) mod arguments;
mod channel;
mod cursor;
#[doc(hidden)]
pub(crate) mod definition;
mod emitter;
mod error;
mod occurrence;
mod poll;
mod steps;
mod stream;
mod subscriber;
mod tail;
#[cfg(feature = "webhooks")]
pub(crate) mod webhooks;

use std::{
    any::TypeId,
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use channel::Channel;
use definition::EventDetails;
use mcp_runtime_core::{revision::Revision, wire::Object};
use occurrence::PayloadType;

use crate::{
    base::{Error, Lifecycle, Limits, Result, SharedLock, Signal},
    catalog::{Item, NewItem},
    engine::{Era, Items, Pipeline, ProtocolExtension, Setup, TopicSource},
    features::ExtensionInputs,
    protocol::{List, Payload},
    request::{Hub, RequestContext, Requirement},
    store::Backend,
};

pub use emitter::Emitter;

pub(super) struct EventsExtension {
    events: Arc<Events>,
    #[cfg(feature = "webhooks")]
    webhooks: Arc<webhooks::Webhooks>,
}

pub(crate) struct Events {
    limits: Arc<Limits>,
    backend: Arc<dyn Backend>,
    hub: Arc<Hub>,
    lifecycle: Arc<Lifecycle>,
    items: OnceLock<Items>,
    has_webhooks: bool,
    /// By the type of the payload.
    channels: SharedLock<HashMap<TypeId, Arc<Channel>>>,
    /// Raised by the first event of a toolset. Only those can come and go, but for a reload.
    can_change: Signal,
}

impl EventsExtension {
    pub(super) fn new(inputs: &ExtensionInputs<'_>) -> Self {
        let events = Arc::new(Events {
            limits: Arc::clone(inputs.limits),
            backend: Arc::clone(inputs.backend),
            hub: Arc::clone(inputs.hub),
            lifecycle: Arc::clone(inputs.lifecycle),
            items: OnceLock::new(),
            has_webhooks: cfg!(feature = "webhooks") && inputs.has_verifier,
            channels: SharedLock::default(),
            can_change: Signal::default(),
        });
        if inputs.may_reload {
            events.can_change.raise();
        }
        Self {
            #[cfg(feature = "webhooks")]
            webhooks: Arc::new(webhooks::Webhooks::new(&events, inputs)),
            events,
        }
    }
}

impl ProtocolExtension for EventsExtension {
    fn id(&self) -> &'static str {
        "io.modelcontextprotocol/events"
    }

    fn capabilities(&self, revision: Revision) -> Option<Object> {
        let list_changed = self.events.can_change.is_raised().then(|| "listChanged".to_owned());
        (!self.events.channels.read().is_empty() && revision.is_stateless())
            .then(|| list_changed.into_iter().map(|key| (key, true.into())).collect())
    }

    fn define(&self, NewItem(definition): &mut NewItem<'_>) -> Result<()> {
        if let Some(keys) = &mut definition.other {
            let webhook = self.events.has_webhooks.then_some("webhook");
            keys.members.insert(
                "delivery".to_owned(),
                ["poll", "push"].into_iter().chain(webhook).collect(),
            );
        }
        Ok(())
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        let events = &self.events;
        events.items.get_or_init(|| setup.items());
        events.open_channels(&setup.pipeline.registry.all_items())?;
        setup.services.insert_shared(Arc::clone(events));
        if events.can_change.is_raised() {
            setup.topics.push(TopicSource {
                kind: List::Events.member(),
                filter_key: "eventsListChanged",
                notification: "notifications/events/list_changed",
                by_id: None,
            });
        }
        if events.channels.read().is_empty() {
            return Ok(());
        }
        let methods = &mut setup.methods;
        let era = Era::Stateless;
        methods.add("events/list", era, events, Events::list);
        methods.add("events/poll", era, events, Events::poll).with_subject("name");
        methods.add("events/stream", era, events, Events::stream).with_subject("name").stream();
        #[cfg(not(feature = "webhooks"))]
        for name in ["events/subscribe", "events/unsubscribe"] {
            let refuse = |_, _| async { Err(error::no_webhooks()) };
            methods.add(name, era, events, refuse).with_subject("name");
        }
        #[cfg(feature = "webhooks")]
        {
            self.webhooks.add_methods(methods);
            if events.has_webhooks {
                setup.starters.push(Box::new(move |engine| self.webhooks.start(engine)));
            }
        }
        Ok(())
    }
}

impl Events {
    /// Events are compiled in, so all of them are among the items that the server starts with.
    fn open_channels(self: &Arc<Self>, items: &[Arc<Item>]) -> Result<()> {
        for item in items {
            let Some(event) = item.slots.get::<EventDetails>() else { continue };
            let channel = Channel::new(self, item.name(), PayloadType::of(item, &event));
            self.channels.write().insert(event.payload, Arc::new(channel));
            if item.toolset.is_some() {
                self.can_change.raise();
            }
        }
        // The compiler finds an emitter without its event, unless a generic or a callback hides it.
        for requirement in items.iter().flat_map(|item| &item.requirements) {
            if let Requirement::Service(payload, name) = requirement {
                self.channel(*payload, name)?;
            }
        }
        Ok(())
    }

    async fn list(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        self.pipeline()?.list(List::Events, &context).await
    }

    fn pipeline(&self) -> Result<Arc<Pipeline>> {
        self.items.get().ok_or_else(|| Error::unavailable("the server is not built"))?.pipeline()
    }

    fn channel(&self, payload: TypeId, type_name: &str) -> Result<Arc<Channel>> {
        self.channels.read().get(&payload).cloned().ok_or_else(|| {
            Error::fault(format!(
                "there is no `Emitter<{type_name}>`, because the server lists no `#[event]` with \
                 that payload: add one to `server![…]`"
            ))
        })
    }
}
