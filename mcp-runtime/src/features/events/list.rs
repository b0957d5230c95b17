//! `events/list`, and the notification that it has changed.

use std::{future::ready, sync::Arc};

use mcp_runtime_core::wire::Object;

use super::Events;
use crate::{
    base::{BoxFuture, Result},
    engine::TopicSource,
    protocol::{List, Payload},
    request::{Exchange, RequestContext},
};

impl Events {
    pub(super) async fn list(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        self.pipeline()?.list(List::Events, &context).await
    }
}

pub(super) struct ListChanges;

impl TopicSource for ListChanges {
    fn kind(&self) -> &'static str {
        List::Events.member()
    }

    fn filter_key(&self) -> &'static str {
        "eventsListChanged"
    }

    fn is_list(&self) -> bool {
        true
    }

    fn notification(&self) -> &'static str {
        "notifications/events/list_changed"
    }

    fn check_client(&self, _: &Exchange) -> Result<()> {
        Ok(())
    }

    fn describe<'a>(
        &'a self,
        _: &'a Exchange,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Option<Object>>> {
        Box::pin(ready(Ok(Some(Object::new()))))
    }
}
