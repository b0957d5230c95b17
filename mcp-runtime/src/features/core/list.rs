//! The four lists, a page at a time where that is asked for.

use std::{borrow::Cow, sync::Arc};

use mcp_runtime_core::wire::{Annotations, Resource};
use serde::Deserialize;

use super::CoreMethods;
use crate::{
    base::{Error, Result},
    catalog::{Item, ListEntry, ListPart, Offer, ResourceDetails, callback::Dater},
    engine::{Action, Stopped},
    protocol::{List, Payload, json},
    request::RequestContext,
};

/// Where a page begins: at an item, and within the page of its function that `inner` names.
#[derive(Default)]
struct Cursor {
    position: u64,
    skip: usize,
    inner: Option<String>,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let (numbers, inner) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (position, skip) = numbers.split_once('.')?;
        let inner = inner.map(String::from);
        Some(Self { position: position.parse().ok()?, skip: skip.parse().ok()?, inner })
    }

    fn text(&self) -> String {
        let inner = self.inner.as_ref().map(|inner| format!(":{inner}")).unwrap_or_default();
        format!("{}.{}{inner}", self.position, self.skip)
    }
}

impl CoreMethods {
    pub(super) async fn list(
        self: Arc<Self>,
        context: RequestContext,
        list: List,
    ) -> Result<Payload> {
        #[derive(Deserialize)]
        struct Params {
            cursor: Option<String>,
        }

        let exchange = context.exchange();
        self.require(Offer::from(list), exchange)?;
        let cursor = exchange.request.params::<Params>()?.cursor.filter(|text| !text.is_empty());
        let invalid = || Error::invalid_params("invalid cursor: use the `nextCursor` of a page");
        let cursor = cursor.map(|text| Cursor::parse(&text).ok_or_else(invalid)).transpose()?;
        let (entries, caching) = {
            let view = self.registry.view(&context);
            if cursor.is_none()
                && self.page_size.is_none()
                && let Some(whole) = view.cached_list(list)
            {
                return Ok(Payload::Json(whole, Some(self.registry.caching())));
            }
            view.list(list)
        };
        let (texts, next) = self.page(&context, &entries, cursor.unwrap_or_default()).await?;
        let next = next.map(|cursor| cursor.text());
        Ok(Payload::Json(
            list.result(texts.iter().map(AsRef::as_ref), next.as_deref()),
            Some(caching),
        ))
    }

    /// The JSON of the entries from `start` on, and where the next page begins.
    async fn page<'a>(
        &self,
        context: &RequestContext,
        entries: &'a [ListEntry],
        start: Cursor,
    ) -> Result<(Vec<Cow<'a, str>>, Option<Cursor>)> {
        let (size, mut texts) = (self.page_size.unwrap_or(usize::MAX), Vec::new());
        for ListEntry { position, item, part } in entries {
            if *position < start.position {
                continue;
            }
            let mut here = Cursor { position: *position, ..Cursor::default() };
            if texts.len() == size {
                return Ok((texts, Some(here)));
            }
            let (details, lister) = match (part, item.as_resource()) {
                (
                    ListPart::Instances,
                    Some(details @ ResourceDetails { list: Some(lister), .. }),
                ) => (details, lister),
                (ListPart::DatedItem, Some(ResourceDetails { last_modified: Some(dater), .. })) => {
                    texts.push(self.dated(context, item, dater).await);
                    continue;
                }
                _ => {
                    texts.push(item.listing().into());
                    continue;
                }
            };
            if *position == start.position {
                (here.skip, here.inner) = (start.skip, start.inner.clone());
            }
            let gate = self.pipeline.gate(Action::List, item, context);
            let page = match gate.run(lister, here.inner.clone()).await {
                Ok(page) => page,
                Err(Stopped::Refused(_)) => continue,
                Err(Stopped::Failed(error)) => return Err(error),
            };
            for resource in page.resources.into_iter().skip(here.skip) {
                if texts.len() == size {
                    return Ok((texts, Some(here)));
                }
                texts.push(json::text(&inherit(resource, details)?).into());
                here.skip += 1;
            }
            if page.next_cursor.is_some() {
                return Ok((texts, Some(Cursor { skip: 0, inner: page.next_cursor, ..here })));
            }
        }
        Ok((texts, None))
    }

    /// The item's JSON, with the time that its function gives now.
    async fn dated<'a>(
        &self,
        context: &RequestContext,
        item: &'a Arc<Item>,
        dater: &Dater,
    ) -> Cow<'a, str> {
        match self.pipeline.gate(Action::List, item, context).run(dater, ()).await {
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
    let (mut annotations, shared): (Annotations, _) =
        (resource.annotations().clone(), &template.annotations);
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
