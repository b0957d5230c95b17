//! An entry of a remote's list, as an item of ours.

use std::sync::{Arc, Weak};

use mcp_runtime_core::{name::Name, template::UriTemplate, wire::Object};
use serde_json::{Value, json};

use super::{link::MountLink, relay};
use crate::{
    base::{Error, Result, excerpt},
    catalog::{
        Definition, SourcedItem, TaskMode, Work,
        callback::Callback,
        describe,
        parameter::{AsArgument, AsExtractor, slot},
        returns::Class,
    },
    protocol::{ItemKind, List, json},
    request::RequestContext,
};

pub(super) struct Entry {
    /// The name of a tool or a prompt without the prefix, or a resource's URI or template.
    pub(super) key: String,
    pub(super) item: SourcedItem,
    /// The URI of a tool's view.
    pub(super) view: Option<String>,
    pub(super) template: Option<UriTemplate>,
    written: String,
    is_stateless: bool,
}

/// `None` if the author has not chosen it.
pub(super) fn entry(
    link: &Arc<MountLink>,
    list: List,
    written: &str,
    is_stateless: bool,
) -> Result<Option<Entry>> {
    let text = |key| json::member(written, key).and_then(json::string).map(String::from);
    let lacks = |key| Error::fault(format!("`{}` has no `{key}`", excerpt(written)));
    let name = text("name").ok_or_else(|| lacks("name"))?;
    if link.mount.remote.only.as_ref().is_some_and(|names| !names.contains(&name)) {
        return Ok(None);
    }
    let key = match list {
        List::Resources => text("uri").ok_or_else(|| lacks("uri"))?,
        List::Templates => text("uriTemplate").ok_or_else(|| lacks("uriTemplate"))?,
        // Others allow any text as the name of a prompt.
        List::Prompts => {
            name.replace(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it), "_")
        }
        _ => name,
    };
    if list.kind() == ItemKind::Resource && key.contains('{') != (list == List::Templates) {
        return Err(Error::fault(format!("`{}` is not in the list of its kind", excerpt(&key))));
    }
    let definition = define(link, list.kind(), &key, written, is_stateless)?;
    let view = definition.descriptor.as_ref().and_then(|descriptor| {
        let meta = descriptor.get("_meta")?;
        let spellings =
            [&meta["ui"]["resourceUri"], &meta["ui/resourceUri"], &meta["openai/outputTemplate"]];
        spellings.into_iter().find_map(Value::as_str).map(String::from)
    });
    let template = (list == List::Templates).then(|| UriTemplate::new(&key).ok()).flatten();
    let item = SourcedItem::of(definition);
    Ok(Some(Entry { key, item, view, template, written: written.to_owned(), is_stateless }))
}

/// A tool that also answers to the remote's name for it.
pub(super) fn under_own_name(link: &Arc<MountLink>, entry: &Entry) -> Result<SourcedItem> {
    let mut definition =
        define(link, ItemKind::Tool, &entry.key, &entry.written, entry.is_stateless)?;
    definition.alias(&[&entry.key]);
    Ok(SourcedItem::of(definition))
}

/// A template for all that the remote has under the scheme of `uri`. Any listed resource outranks it.
pub(super) fn unlisted(link: &Arc<MountLink>, uri: &str) -> Option<SourcedItem> {
    let (_, rest) = uri.split_once(':')?;
    let template = format!("{}{{+path}}", uri.strip_suffix(rest.trim_start_matches('/'))?);
    UriTemplate::new(&template).ok()?;
    let written = json!({ "name": "unlisted", "uriTemplate": template }).to_string();
    define(link, ItemKind::Resource, &template, &written, false).ok().map(SourcedItem::of)
}

fn define(
    link: &Arc<MountLink>,
    kind: ItemKind,
    key: &str,
    written: &str,
    is_stateless: bool,
) -> Result<Definition> {
    let mount = &link.mount;
    let descriptor: Object = json::parse(written)?;
    let own_name = descriptor["name"].as_str().unwrap_or_default().to_owned();
    let (name, own_key) = match (kind, &*mount.prefix) {
        (ItemKind::Resource, _) => (own_name, key.to_owned()),
        (_, "") => (key.to_owned(), own_name),
        (_, prefix) => (format!("{prefix}_{key}"), own_name),
    };
    let mut definition = Definition::new(kind, &name, Class::Other);
    let has_object = |key| descriptor.get(key).is_some_and(|schema| schema["type"] == "object");
    if kind == ItemKind::Tool {
        let no_object =
            || "clients refuse an `inputSchema` whose `type` is not `object`".to_owned();
        let flaw =
            Name::new(&name)?.hazard().or_else(|| (!has_object("inputSchema")).then(no_object));
        flaw.map_or(Ok(()), |flaw| Err(Error::fault(format!("tool `{name}`: {flaw}"))))?;
        definition.task(TaskMode::Deferred);
        // Its rounds are kept in our state, and the remote judges one that is sent again.
        definition.rerunnable(is_stateless);
    }
    let quoted_name = json::text(&name);
    let members = json::members(written).unwrap_or_default();
    let members = members.iter().filter_map(|(key, value)| match &**key {
        "name" => Some(("name", &*quoted_name)),
        // A client with a handshake would refuse the whole list for it.
        "outputSchema" if !has_object("outputSchema") => None,
        key => Some((key, *value)),
    });
    definition.listing = Some(json::object(members));
    describe(&mut definition, descriptor);
    definition.toolset = Some(mount.prefix.clone()).filter(|prefix| !prefix.is_empty());
    definition.scopes = mount.remote.scopes.iter().map(ToString::to_string).collect();
    add_handlers(&mut definition, Arc::downgrade(link), &own_key);
    Ok(definition)
}

/// The link is weak, because it keeps its items.
fn add_handlers(definition: &mut Definition, link: Weak<MountLink>, key: &str) {
    let kind = definition.kind;
    let link = move || link.upgrade().ok_or_else(|| Error::unavailable("the server has stopped"));
    let mut arguments = slot::<Object, AsArgument>().declare("arguments").flatten();
    if kind != ItemKind::Tool {
        let reference = match kind {
            ItemKind::Prompt => json!({ "type": "ref/prompt", "name": key }),
            _ => json!({ "type": "ref/resource", "uri": key }),
        };
        let link = link.clone();
        arguments = arguments.complete(callback(move |_, context| {
            Ok(Work::future(relay::complete(link()?, reference.clone(), context.clone())))
        }));
    }
    if kind == ItemKind::Resource {
        definition.uri(key);
        let link = link.clone();
        definition.resource.on_subscribe = Some(callback(move |uri: &String, _| {
            let (link, uri) = (link()?, uri.clone());
            Ok(Work::future(async move { link.while_alive(link.subscribe(uri)).await }))
        }));
    }
    definition.parameter(slot::<RequestContext, AsExtractor>().declare(""));
    definition.parameter(arguments);
    let name = key.to_owned();
    definition.shim(move |arguments| {
        let request = relay::request(kind, &name, arguments)?;
        Ok(Work::future(relay::invoke(link()?, request, arguments.context().clone())))
    });
}

fn callback<I, O>(
    start: impl Fn(&I, &RequestContext) -> Result<Work<O>> + Send + Sync + 'static,
) -> Callback<I, O> {
    Callback { start: Arc::new(start), requirements: Vec::new() }
}
