//! An item as its author described it, by attribute or at run time. It is checked when it joins
//! the registry.

use std::time::Duration;

use mcp_runtime_core::{
    Invalid,
    annotation::Role,
    tool_link,
    wire::{Capability, Icon, Object},
};
use serde_json::{Value, json};

use super::{
    Arguments, Entry, Output,
    callback::{Lister, Subscriber, Timestamper},
    descriptor::{Hints, SecurityScheme},
    parameter::Declared,
    returns::Class,
};
use crate::{
    base::{BoxFuture, Gather, Result, TypeMap},
    protocol::ItemKind,
    schema::Describe,
};

/// A body that has its arguments and has not started.
pub enum Work<T = Output> {
    Future(BoxFuture<'static, Result<T>>),
    Blocking(Box<dyn FnOnce() -> Result<T> + Send>),
}

impl<T> Work<T> {
    pub fn future(body: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self::Future(Box::pin(body))
    }

    pub fn blocking(body: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self::Blocking(Box::new(body))
    }
}

/// Takes the parameters in the order of their declaration.
pub(crate) type Shim = Box<dyn Fn(&mut Arguments<'_>) -> Result<Work> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    ReadOnly,
    Destructive,
    Idempotent,
    OpenWorld,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskMode {
    /// A task for clients that declare the extension, and a normal call for others.
    Optional,
    Required,
    /// A normal call until the body asks for a task.
    Deferred,
}

pub(crate) enum Modified {
    At(String),
    Ask(Timestamper),
}

#[derive(Default)]
pub(crate) struct ToolKeys {
    pub(crate) hints: Hints,
    pub(crate) is_pinned: bool,
    pub(crate) is_rerunnable: bool,
    pub(crate) confirm: Option<String>,
    pub(crate) task: Option<TaskMode>,
    pub(crate) view: Option<String>,
    pub(crate) input_schema: Option<Value>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) hides_output_schema: bool,
    pub(super) security_schemes: Vec<SecurityScheme>,
}

#[derive(Default)]
pub(crate) struct ResourceKeys {
    pub(crate) uri: String,
    pub(crate) mime_type: Option<String>,
    pub(crate) size: Option<u64>,
    pub(crate) audience: Option<Vec<Role>>,
    pub(crate) priority: Option<f64>,
    pub(crate) last_modified: Option<Modified>,
    pub(crate) ttl: Duration,
    pub(crate) is_public: bool,
    pub(crate) list: Option<Lister>,
    pub(crate) on_subscribe: Option<Subscriber>,
    /// The key of a resource that hides this one wherever it is hidden itself.
    pub(crate) parent: Option<String>,
}

/// The keys of a kind of item that a protocol extension serves.
pub(crate) struct OtherKeys {
    /// The type of what it sends.
    pub(crate) payload: Describe,
    /// Further members of its entry in its list.
    pub(crate) members: Object,
}

#[must_use]
pub struct Definition {
    pub(crate) kind: ItemKind,
    pub(crate) name: String,
    pub(crate) aliases: Vec<String>,
    pub(crate) toolset: Option<String>,
    pub(crate) title: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) icon: Option<String>,
    /// Those that say more than their URL.
    pub(crate) icons: Vec<Result<Icon, Invalid>>,
    pub(crate) meta: Vec<(String, Value)>,
    /// Members for the `ui` object in `_meta`.
    pub(crate) ui: Vec<(&'static str, Value)>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) scopes: Vec<String>,
    pub(crate) is_anonymous: bool,
    /// The capabilities without which a client cannot use the item, as a manifest names them.
    pub(crate) client_needs: Vec<&'static str>,
    pub(crate) tool: ToolKeys,
    pub(crate) resource: ResourceKeys,
    pub(crate) other: Option<Box<OtherKeys>>,
    /// The entry in its list, in place of one that is made from the other keys.
    pub(crate) descriptor: Option<Object>,
    /// That entry as it is written, if its order and its numbers are to stay.
    pub(crate) listing: Option<String>,
    /// If not, it can be used by name all the same.
    pub(crate) is_listed: bool,
    /// A client that has not declared this is not shown the item, and cannot use it.
    pub(crate) only_for: Option<Capability>,
    /// What protocol extensions keep with the item.
    pub(crate) slots: TypeMap,
    pub(crate) parameters: Vec<Declared>,
    pub(crate) class: Class,
    pub(crate) shim: Option<Shim>,
}

impl Definition {
    pub fn new(kind: ItemKind, name: &str, class: Class) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            aliases: Vec::new(),
            toolset: None,
            title: None,
            description: None,
            icon: None,
            icons: Vec::new(),
            ui: Vec::new(),
            meta: Vec::new(),
            timeout: None,
            scopes: Vec::new(),
            is_anonymous: false,
            client_needs: Vec::new(),
            tool: ToolKeys::default(),
            resource: ResourceKeys::default(),
            other: None,
            descriptor: None,
            listing: None,
            is_listed: true,
            only_for: None,
            slots: TypeMap::default(),
            parameters: Vec::new(),
            class,
            shim: None,
        }
    }

    pub fn shim(
        &mut self,
        shim: impl Fn(&mut Arguments<'_>) -> Result<Work> + Send + Sync + 'static,
    ) {
        self.shim = Some(Box::new(shim));
    }

    pub fn parameters<const N: usize>(&mut self, parameters: [Declared; N]) {
        self.parameters = parameters.into();
    }

    pub(crate) fn parameter(&mut self, parameter: Declared) {
        self.parameters.push(parameter);
    }

    pub fn title(&mut self, title: &str) {
        self.title = Some(title.to_owned());
    }

    pub fn description(&mut self, description: &str) {
        self.description = Some(description.to_owned());
    }

    pub fn icon(&mut self, url: &str) {
        self.icon = Some(url.to_owned());
    }

    pub fn icons(&mut self, icons: impl IntoIterator<Item = Result<Icon, Invalid>>) {
        self.icons.extend(icons);
    }

    pub fn meta<const N: usize>(&mut self, entries: [(&str, Value); N]) {
        self.meta.extend(entries.map(|(key, value)| (key.to_owned(), value)));
    }

    pub fn timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout);
    }

    pub fn alias(&mut self, names: &[&str]) {
        self.aliases.extend(names.iter().copied().map(String::from));
    }

    /// Puts `prefix` before the name and the aliases of a tool or a prompt. Other kinds of item
    /// stay as they are.
    pub(super) fn prefixed(mut self, prefix: &str) -> Self {
        if matches!(self.kind, ItemKind::Tool | ItemKind::Prompt) {
            for name in self.aliases.iter_mut().chain([&mut self.name]) {
                *name = format!("{prefix}_{name}");
            }
        }
        self
    }

    /// Replaces each link to a tool in its description, and in those of its parameters.
    pub(crate) fn replace_links(&mut self, mut replacement: impl FnMut(&str) -> String) {
        let of_parameters = self.parameters.iter_mut().flat_map(|it| &mut it.description);
        for description in self.description.iter_mut().chain(of_parameters) {
            if let Some(replaced) = tool_link::replace(description, &mut replacement) {
                *description = replaced;
            }
        }
    }

    pub fn toolset(&mut self, name: &str) {
        self.toolset = Some(name.to_owned());
    }

    pub fn scopes(&mut self, scopes: &[&str]) {
        for scope in scopes {
            if self.scopes.iter().all(|known| known != scope) {
                self.scopes.push((*scope).to_owned());
            }
        }
    }

    pub fn anonymous(&mut self, holds: bool) {
        self.is_anonymous = holds;
    }

    pub fn hint(&mut self, hint: Hint, holds: bool) {
        let hints = &mut self.tool.hints;
        *match hint {
            Hint::ReadOnly => &mut hints.read_only,
            Hint::Destructive => &mut hints.destructive,
            Hint::Idempotent => &mut hints.idempotent,
            Hint::OpenWorld => &mut hints.open_world,
        } = Some(holds);
    }

    pub fn pinned(&mut self, holds: bool) {
        self.tool.is_pinned = holds;
    }

    pub fn rerunnable(&mut self, holds: bool) {
        self.tool.is_rerunnable = holds;
    }

    pub fn confirm(&mut self, question: &str) {
        self.tool.confirm = Some(question.to_owned());
    }

    pub fn task(&mut self, mode: TaskMode) {
        self.tool.task = Some(mode);
    }

    pub fn view(&mut self, resource: Option<Entry>) {
        if let Some(claim) = resource.and_then(Entry::claim) {
            self.tool.view = Some((claim.define)().resource.uri);
        }
    }

    pub fn visibility(&mut self, callers: &[&str]) {
        self.ui.push(("visibility", callers.into()));
    }

    pub fn csp(&mut self, lists: &[(&str, &[&str])]) {
        let lists = lists.iter().map(|(name, origins)| ((*name).to_owned(), (*origins).into()));
        self.ui.push(("csp", Value::Object(lists.gather())));
    }

    pub fn permissions(&mut self, names: &[&str]) {
        self.ui.push((
            "permissions",
            Value::Object(names.iter().map(|name| ((*name).to_owned(), json!({}))).gather()),
        ));
    }

    pub fn input_schema(&mut self, schema: impl Into<Value>) {
        self.tool.input_schema = Some(schema.into());
    }

    pub fn uri(&mut self, uri: &str) {
        uri.clone_into(&mut self.resource.uri);
    }

    pub fn mime_type(&mut self, mime_type: &str) {
        self.resource.mime_type = Some(mime_type.to_owned());
    }

    pub fn size(&mut self, bytes: u64) {
        self.resource.size = Some(bytes);
    }

    pub fn audience(&mut self, roles: &[Role]) {
        self.resource.audience = Some(roles.to_vec());
    }

    pub fn priority(&mut self, priority: f64) {
        self.resource.priority = Some(priority);
    }

    pub fn last_modified(&mut self, time: &str) {
        self.resource.last_modified = Some(Modified::At(time.to_owned()));
    }

    pub fn last_modified_by(&mut self, function: Timestamper) {
        self.resource.last_modified = Some(Modified::Ask(function));
    }

    pub fn ttl(&mut self, ttl: Duration) {
        self.resource.ttl = ttl;
    }

    pub fn cache_publicly(&mut self) {
        self.resource.is_public = true;
    }

    pub fn list(&mut self, function: Lister) {
        self.resource.list = Some(function);
    }
}
