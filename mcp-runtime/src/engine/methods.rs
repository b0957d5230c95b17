//! The table of methods. Features add theirs; the engine has only the three that invoke an item.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use mcp_runtime_core::revision::Revision;

use crate::{
    base::{BoxFuture, Error, Result, excerpt},
    protocol::{ItemKind, Payload, RpcRequest},
    request::RequestContext,
};

/// The clients that have a method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Both,
    Handshake,
    Stateless,
}

impl Era {
    pub(crate) fn includes(self, revision: Revision) -> bool {
        match self {
            Self::Both => true,
            Self::Handshake => !revision.is_stateless(),
            Self::Stateless => revision.is_stateless(),
        }
    }
}

type Serve = dyn Fn(RequestContext) -> BoxFuture<'static, Result<Payload>> + Send + Sync;

pub(super) enum Dispatch {
    /// Statically, because this is the hot path.
    Invoke(ItemKind),
    Dynamic(Box<Serve>),
}

pub(crate) struct MethodEntry {
    pub(super) name: &'static str,
    pub(crate) era: Era,
    /// The parameter that names what the method acts on.
    pub(super) subject_key: Option<&'static str>,
    /// Whether it is served even when the server's memory is overdrawn. Its reply must be small.
    pub(crate) is_urgent: bool,
    /// Whether it stays open for notifications, and so has a limit of its own.
    pub(crate) is_stream: bool,
    pub(super) dispatch: Dispatch,
}

impl MethodEntry {
    fn new(name: &'static str, era: Era, dispatch: Dispatch) -> Self {
        Self { name, era, subject_key: None, is_urgent: false, is_stream: false, dispatch }
    }

    pub(crate) fn with_subject(&mut self, key: &'static str) -> &mut Self {
        self.subject_key = Some(key);
        self
    }

    pub(crate) fn urgent(&mut self) {
        self.is_urgent = true;
    }

    pub(crate) fn stream(&mut self) {
        self.is_stream = true;
    }

    pub(crate) fn has_subject(&self) -> bool {
        self.subject_key.is_some()
    }

    /// The name, URI or id that `request` acts on.
    pub(crate) fn subject<'a>(&self, request: &'a RpcRequest) -> Option<Cow<'a, str>> {
        match self.dispatch {
            Dispatch::Invoke(_) => request.subject().ok().map(Cow::Borrowed),
            Dispatch::Dynamic(_) => request.string_param(self.subject_key?).ok(),
        }
    }

    /// The start of a name or a URI. Any other subject is an id, which may be all that a reader of
    /// the log needs to use it.
    pub(super) fn logged_subject(&self, request: &RpcRequest) -> Option<String> {
        self.subject_key.filter(|key| matches!(*key, "name" | "uri"))?;
        self.subject(request).as_deref().map(excerpt)
    }
}

/// There are few methods, and the most used come first, so a search beats a hash.
pub(crate) struct MethodTable(Vec<MethodEntry>);

impl Default for MethodTable {
    fn default() -> Self {
        let invoke = |name, key, kind| MethodEntry {
            subject_key: Some(key),
            ..MethodEntry::new(name, Era::Both, Dispatch::Invoke(kind))
        };
        Self(vec![
            invoke("tools/call", "name", ItemKind::Tool),
            invoke("resources/read", "uri", ItemKind::Resource),
            invoke("prompts/get", "name", ItemKind::Prompt),
        ])
    }
}

impl MethodTable {
    /// Adds a method that `serve` answers, with the help of `service`.
    pub(crate) fn add<S, F>(
        &mut self,
        name: &'static str,
        era: Era,
        service: &Arc<S>,
        serve: impl Fn(Arc<S>, RequestContext) -> F + Send + Sync + 'static,
    ) -> &mut MethodEntry
    where
        S: Send + Sync + 'static,
        F: Future<Output = Result<Payload>> + Send + 'static,
    {
        let service = Arc::clone(service);
        let serve: Box<Serve> =
            Box::new(move |context| Box::pin(serve(Arc::clone(&service), context)));
        self.0.push_mut(MethodEntry::new(name, era, Dispatch::Dynamic(serve)))
    }

    /// Fails if two methods have one name.
    pub(crate) fn check(&self) -> Result<()> {
        let mut names = HashSet::new();
        match self.0.iter().find(|entry| !names.insert(entry.name)) {
            Some(entry) => Err(Error::fault(format!("there is already a method `{}`", entry.name))),
            None => Ok(()),
        }
    }

    pub(super) fn find(&self, request: &RpcRequest) -> Option<&MethodEntry> {
        let name = request.method_name();
        self.0.iter().find(|entry| entry.name == name)
    }
}
