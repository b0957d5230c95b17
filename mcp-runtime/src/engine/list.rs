//! A list of items as one request may see it, a page at a time where that is asked for.

use std::{borrow::Cow, sync::Arc};

use mcp_runtime_core::wire::Resource;

use super::{Action, Pipeline, middleware::Stopped};
use crate::{
    base::Result,
    catalog::{Item, ListEntry, ListPart, ResourceDetails, callback::Timestamper},
    protocol::{List, PageStart, Pager, Payload, json},
    request::RequestContext,
};

impl Pipeline {
    pub(crate) async fn list(
        self: &Arc<Self>,
        list: List,
        context: &RequestContext,
    ) -> Result<Payload> {
        let entries;
        let mut pager = Pager::new(&context.exchange().request, self.page_size)?;
        self.registry.consult(list.kind(), None, context).await?;
        let caching = {
            let view = self.registry.view(context);
            if let Some(whole) = pager.is_whole_list().then(|| view.cached_list(list)).flatten() {
                return Ok(Payload::Json(whole, Some(self.registry.caching())));
            }
            let (listed, caching) = view.list(list);
            entries = listed;
            caching
        };
        for ListEntry { position, item, part } in &entries {
            if !pager.takes(&PageStart::at(*position)) {
                continue;
            }
            match (part, item.as_resource()) {
                (ListPart::Instances, _) => {
                    self.instances(context, item, *position, &mut pager).await?;
                }
                (
                    ListPart::DatedItem,
                    Some(ResourceDetails { last_modified: Some(timestamper), .. }),
                ) => {
                    pager.push(self.dated(context, item, timestamper).await);
                }
                _ => pager.push(item.listing()),
            }
        }
        Ok(Payload::Json(pager.result(list.member()), Some(caching)))
    }

    /// Adds the resources that a template's function gives.
    async fn instances(
        self: &Arc<Self>,
        context: &RequestContext,
        item: &Arc<Item>,
        position: u64,
        pager: &mut Pager<'_>,
    ) -> Result<()> {
        let Some(details @ ResourceDetails { list: Some(lister), .. }) = item.as_resource() else {
            return Ok(());
        };
        let is_resumed = position == pager.start.position;
        let mut here = if is_resumed { pager.start.clone() } else { PageStart::at(position) };
        let page =
            match self.gate(Action::List, item, context).run(lister, here.inner.clone()).await {
                Ok(page) => page,
                Err(Stopped::Refused(_)) => return Ok(()),
                Err(Stopped::Failed(error)) => return Err(error),
            };
        for resource in page.resources.into_iter().skip(here.skip) {
            if !pager.takes(&here) {
                return Ok(());
            }
            pager.push(json::text(&inherit(resource, details)?));
            here.skip += 1;
        }
        if page.next_cursor.is_some() {
            pager.next = Some(PageStart { position, skip: 0, inner: page.next_cursor });
        }
        Ok(())
    }

    /// The item's JSON, with the time that its function gives now.
    async fn dated<'a>(
        self: &Arc<Self>,
        context: &RequestContext,
        item: &'a Arc<Item>,
        timestamper: &Timestamper,
    ) -> Cow<'a, str> {
        match self.gate(Action::List, item, context).run(timestamper, ()).await {
            Ok(Some(time)) => return json::text(&item.descriptor.dated(time)).into(),
            Ok(None) | Err(Stopped::Refused(_)) => {}
            // A hint is not worth the whole list.
            Err(Stopped::Failed(error)) => tracing::warn!(%item, %error, "`last_modified` failed"),
        }
        item.listing().into()
    }
}

fn inherit(mut resource: Resource, template: &ResourceDetails) -> Result<Resource> {
    match (resource.mime_type(), &template.mime_type) {
        (None, Some(declared)) => resource = resource.with_mime_type(declared.as_str())?,
        (None, None) if template.is_text => resource = resource.with_type_of_text(),
        _ => {}
    }
    let mut annotations = resource.annotations().clone();
    let shared = &template.annotations;
    if annotations.audience().is_empty() && !shared.audience().is_empty() {
        annotations = annotations.with_audience(shared.audience().iter().copied())?;
    }
    if let (None, Some(priority)) = (annotations.priority(), shared.priority()) {
        annotations = annotations.with_priority(priority)?;
    }
    if let (None, Some(time)) = (annotations.last_modified(), shared.last_modified()) {
        annotations = annotations.with_last_modified(time.clone());
    }
    Ok(resource.with_annotations(annotations))
}
