//! The MCP Apps extension: a tool names a `ui://` resource, which the client shows as its view.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mcp_runtime_core::{
    apps,
    revision::Revision,
    uri::Uri,
    wire::{Capability, Object},
};
use serde_json::json;

use crate::{
    base::{Error, Result},
    catalog::{Definition, NewItem},
    engine::{ProtocolExtension, Setup},
    protocol::ItemKind,
};

pub(super) struct AppsExtension {
    /// Whether any tool has had a view.
    pub(super) is_offered: AtomicBool,
}

impl ProtocolExtension for AppsExtension {
    fn id(&self) -> &'static str {
        Capability::Apps.name()
    }

    fn capabilities(&self, _: Revision) -> Option<Object> {
        self.is_offered.load(Relaxed).then(Object::new)
    }

    fn define(&self, NewItem(definition): &mut NewItem<'_>) -> Result<()> {
        write_meta(definition)?;
        // A client without Apps does not read `visibility`, and would offer the tool to its model.
        if is_only_for_views(definition) {
            definition.only_for = Some(Capability::Apps);
        }
        self.is_offered.fetch_or(definition.tool.view.is_some(), Relaxed);
        Ok(())
    }

    fn install(self: Arc<Self>, _: &mut Setup) -> Result<()> {
        Ok(())
    }
}

/// Whether the model is not among those who may call the tool.
fn is_only_for_views(definition: &Definition) -> bool {
    let ui = definition.meta.iter().rfind(|(key, _)| key == "ui");
    let callers = ui.and_then(|(_, ui)| ui["visibility"].as_array());
    definition.kind == ItemKind::Tool
        && callers.is_some_and(|callers| callers.iter().all(|caller| caller != "model"))
}

/// Puts the keys for views into the `ui` object of `_meta`.
fn write_meta(definition: &mut Definition) -> Result<()> {
    let mut members = std::mem::take(&mut definition.ui);
    if let Some(uri) = &definition.tool.view {
        if !Uri::new(uri)?.as_str().starts_with("ui://") {
            return Err(Error::fault(format!("a view has a `ui://` URI, and `{uri}` is none")));
        }
        members.push(("resourceUri", uri.as_str().into()));
    }
    if members.is_empty() {
        return Ok(());
    }
    let meta = &mut definition.meta;
    let at = meta.iter().rposition(|(key, _)| key == "ui").unwrap_or_else(|| {
        meta.push(("ui".to_owned(), json!({})));
        meta.len() - 1
    });
    let not_an_object = || Error::fault("`ui` in `meta` must be an object");
    let ui = meta[at].1.as_object_mut().ok_or_else(not_an_object)?;
    for (key, value) in members {
        for caller in value.as_array().filter(|_| key == "visibility").into_iter().flatten() {
            apps::visibility(caller.as_str().unwrap_or_default())?;
        }
        ui.insert(key.to_owned(), value);
    }
    Ok(())
}
