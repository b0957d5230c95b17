//! Items that are listed and found anew for each request.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcp_runtime_core::rules::Address;

use super::{
    Definition, DynamicPrompt, DynamicResource, DynamicTool, Item, Offer, Registry,
    index::ItemIndex,
};
use crate::{
    base::{BoxFuture, Gather, Lock, Result, clock, opaque_debug},
    protocol::ItemKind,
    request::RequestContext,
};

/// Gives a server items that differ by request, such as each user's saved queries.
///
/// They are items like any other: scopes, read-only mode, `visible` and middleware apply to them.
/// The server's own items win a clash of names, and then the earlier source. An item that loses one,
/// or breaks a rule of its kind, is left out and logged.
///
/// ```
/// use mcp_runtime::{
///     DynamicTool, ItemKind, Result,
///     extend::{ItemSource, SourcedItem},
///     prelude::*,
/// };
///
/// struct Shortcuts;
///
/// impl ItemSource for Shortcuts {
///     async fn list(&self, _: ItemKind, ctx: &RequestContext) -> Result<Vec<SourcedItem>> {
///         let Some(caller) = ctx.caller() else { return Ok(Vec::new()) };
///         let name = format!("greet_{}", caller.subject());
///         let tool = DynamicTool::new(&name, |(), _| async { "Hello." }).description("Say hello.");
///         Ok(vec![tool.read_only(true).into()])
///     }
/// }
///
/// let server = server![].source(Shortcuts).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
pub trait ItemSource: Send + Sync + 'static {
    /// The kinds of item that it lists, which the server then declares. Default: tools.
    fn kinds(&self) -> &[ItemKind] {
        &[ItemKind::Tool]
    }

    /// The toolsets that its items may have, so that `--toolsets` and its like can name them.
    fn toolsets(&self) -> Vec<String> {
        Vec::new()
    }

    /// The scopes that its items may need, so that clients ask for them when their user signs in.
    fn scopes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Its items of one of those kinds. An `Err` fails the request, as does the server's
    /// [`timeout`](crate::ServerBuilder::timeout).
    fn list(
        &self,
        kind: ItemKind,
        ctx: &RequestContext,
    ) -> impl Future<Output = Result<Vec<SourcedItem>>> + Send;

    /// Those of its items that could answer to a name or a URI that the server itself lacks. By
    /// default that is all of them.
    fn find(
        &self,
        kind: ItemKind,
        name_or_uri: &str,
        ctx: &RequestContext,
    ) -> impl Future<Output = Result<Vec<SourcedItem>>> + Send {
        let _ = name_or_uri;
        async move {
            if self.kinds().contains(&kind) { self.list(kind, ctx).await } else { Ok(Vec::new()) }
        }
    }
}

type BoxedItems<'a> = BoxFuture<'a, Result<Vec<SourcedItem>>>;

/// An [`ItemSource`] in a form that can be boxed.
pub(crate) trait BoxedSource: Send + Sync {
    fn listed_kinds(&self) -> &[ItemKind];

    fn declared_toolsets(&self) -> Vec<String>;

    fn declared_scopes(&self) -> Vec<String>;

    fn items<'a>(
        &'a self,
        kind: ItemKind,
        subject: Option<&'a str>,
        ctx: &'a RequestContext,
    ) -> BoxedItems<'a>;
}

impl<S: ItemSource> BoxedSource for S {
    fn listed_kinds(&self) -> &[ItemKind] {
        self.kinds()
    }

    fn declared_toolsets(&self) -> Vec<String> {
        self.toolsets()
    }

    fn declared_scopes(&self) -> Vec<String> {
        self.scopes()
    }

    fn items<'a>(
        &'a self,
        kind: ItemKind,
        subject: Option<&'a str>,
        ctx: &'a RequestContext,
    ) -> BoxedItems<'a> {
        match subject {
            Some(subject) => Box::pin(self.find(kind, subject, ctx)),
            None => Box::pin(self.list(kind, ctx)),
        }
    }
}

/// A [`DynamicTool`], a [`DynamicResource`] or a [`DynamicPrompt`] from a source. It is checked when
/// it is first used, so a source that keeps it and gives out clones pays for that once.
#[derive(Clone)]
pub struct SourcedItem(Provenance);

#[derive(Clone)]
enum Provenance {
    New(Arc<Unchecked>),
    /// One of the server's own resources, under the URI that was asked for.
    Alias(Arc<Item>),
}

/// A definition, and once it has been checked its item, if it is sound.
type Unchecked = (Lock<Option<Definition>>, OnceLock<Option<Arc<Item>>>);

impl SourcedItem {
    pub(crate) fn of(definition: Definition) -> Self {
        Self(Provenance::New(Arc::new((Lock::new(Some(definition)), OnceLock::new()))))
    }

    #[allow(dead_code, reason = "only an extension's source has aliases")]
    pub(crate) fn alias_of(resource: Arc<Item>) -> Self {
        Self(Provenance::Alias(resource))
    }
}

macro_rules! sourced {
    ($($kind:ident)*) => {$(
        impl From<$kind> for SourcedItem {
            fn from(item: $kind) -> Self {
                Self::of(item.0)
            }
        }
    )*};
}

sourced!(DynamicTool DynamicResource DynamicPrompt);

opaque_debug!(SourcedItem);

/// What the sources have given a request. It is this module's slot.
#[derive(Default)]
struct Sourced(Option<Arc<ItemIndex>>);

pub(super) struct Sources {
    all: Vec<Box<dyn BoxedSource>>,
    timeout: Option<Duration>,
    /// Why items were left out. A source gives the same ones to every request.
    logged: Lock<HashSet<String>>,
}

impl Sources {
    fn log_once(&self, reason: &dyn fmt::Display) {
        const MOST_REMEMBERED: usize = 1024;
        let mut logged = self.logged.lock();
        if logged.len() == MOST_REMEMBERED {
            logged.clear();
        }
        if logged.insert(reason.to_string()) {
            tracing::warn!(error = %reason, "a source's item is left out");
        }
    }
}

impl Registry {
    /// Makes the toolsets of `sources` known, so that they can be chosen.
    pub(crate) fn add_toolsets_of(&self, sources: &[Box<dyn BoxedSource>]) {
        for name in sources.iter().flat_map(|source| source.declared_toolsets()) {
            self.items.write().change_selection().toolsets.entry(name).or_insert(true);
        }
    }

    pub(crate) fn set_sources(
        &self,
        sources: Vec<Box<dyn BoxedSource>>,
        timeout: Option<Duration>,
    ) {
        self.add_toolsets_of(&sources);
        for kind in sources.iter().flat_map(|source| source.listed_kinds()) {
            self.offers().add_kind(*kind);
            self.offers().add(Offer::Logging);
            if *kind != ItemKind::Tool {
                self.offers().add(Offer::Completions);
            }
        }
        self.sources.get_or_init(|| Sources { all: sources, timeout, logged: Lock::default() });
    }

    fn sources(&self) -> &[Box<dyn BoxedSource>] {
        self.sources.get().map_or(&[], |sources| &sources.all)
    }

    /// The scopes that any item needs, whether it is the server's own or a source's.
    pub(crate) fn all_scopes(&self) -> BTreeSet<String> {
        let items = self.all_items();
        let own = items.iter().flat_map(|item| &item.scopes).map(ToString::to_string);
        own.chain(self.sources().iter().flat_map(|source| source.declared_scopes())).gather()
    }

    pub(crate) fn has_sources(&self) -> bool {
        !self.sources().is_empty()
    }

    /// Whether a source adds to the list of this kind.
    pub(crate) fn is_sourced(&self, kind: ItemKind) -> bool {
        self.sources().iter().any(|source| source.listed_kinds().contains(&kind))
    }

    /// Asks the sources for a whole list, or for a `subject` that the server lacks. The request's
    /// [view](Self::view) then has what they gave.
    pub(crate) async fn consult(
        &self,
        kind: ItemKind,
        subject: Option<&str>,
        context: &RequestContext,
    ) -> Result<()> {
        let is_needed = match subject {
            Some(subject) => self.has_sources() && !self.has_own(kind, subject),
            None => self.is_sourced(kind),
        };
        let Some(sources) = self.sources.get().filter(|_| is_needed) else { return Ok(()) };
        let mut index = ItemIndex::default();
        for source in &sources.all {
            if subject.is_some() || source.listed_kinds().contains(&kind) {
                let items = source.items(kind, subject, context);
                for item in clock::within(sources.timeout, "a source of items", items).await? {
                    self.take_in(sources, item, subject, &mut index);
                }
            }
        }
        context.exchange().slot::<Sourced>().lock().0 = Some(Arc::new(index));
        Ok(())
    }

    /// Those of `items` that are sound, and that lose no clash.
    #[cfg(feature = "mount")]
    pub(crate) fn accept(&self, items: Vec<SourcedItem>) -> Vec<Arc<Item>> {
        let mut index = ItemIndex::default();
        if let Some(sources) = self.sources.get() {
            items.into_iter().for_each(|item| self.take_in(sources, item, None, &mut index));
        }
        index.items().cloned().collect()
    }

    fn has_own(&self, kind: ItemKind, subject: &str) -> bool {
        let own = self.items.read();
        match kind {
            ItemKind::Resource => own.resolve(subject).is_some(),
            _ => own.get(kind.list(), subject).is_some(),
        }
    }

    fn take_in(
        &self,
        sources: &Sources,
        item: SourcedItem,
        subject: Option<&str>,
        index: &mut ItemIndex,
    ) {
        let new = match item.0 {
            Provenance::New(new) => new,
            Provenance::Alias(resource) => {
                return index.alias(subject.unwrap_or_default(), resource);
            }
        };
        let (definition, checked) = &*new;
        let check = || {
            let definition = definition.lock().take()?;
            self.check(definition, &mut self.schemas())
                .inspect_err(|error| sources.log_once(error))
                .ok()
        };
        let Some(item) = checked.get_or_init(check) else { return };
        let (list, key) = item.list_and_key();
        let own = match item.address() {
            // One of the server's templates may answer to it.
            Some(Address::Fixed(uri)) => {
                self.items.read().resolve(uri.as_str()).map(|(own, _)| own)
            }
            _ => self.items.read().get(list, &key).cloned(),
        };
        if let Some(own) = own {
            sources.log_once(&format_args!("the server's own {own} answers in place of {item}"));
        } else if let Err(error) = index.insert(Arc::clone(item)) {
            sources.log_once(&error);
        }
    }

    pub(super) fn sourced(&self, context: &RequestContext) -> Option<Arc<ItemIndex>> {
        let slot = self.has_sources().then(|| context.exchange().used_slot::<Sourced>())??;
        slot.lock().0.clone()
    }
}
