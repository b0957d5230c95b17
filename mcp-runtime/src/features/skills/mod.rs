//! The Skills extension. A skill's files are ordinary resources, and each method here describes
//! those of them that the request's view has.

#[doc(hidden)]
mod file;
mod tree;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mcp_runtime_core::{
    invalid::suggestion, revision::Revision, uri::equivalence_key, wire::Object,
};

pub use self::file::{Frontmatter, SkillFile};
use self::tree::Tree;
use crate::{
    base::{Error, Result, excerpt},
    catalog::{Entry, ItemSource, NewItem, SourcedItem},
    engine::{Era, Items, Pipeline, ProtocolExtension, Setup},
    protocol::{Caching, ItemKind, List, PageStart, Pager, Payload, json},
    request::RequestContext,
};

pub(super) struct SkillsExtension {
    /// What the server lists, among which are the tools that a skill links to.
    items: Entry,
    is_offered: AtomicBool,
}

impl SkillsExtension {
    pub(super) fn new(items: Entry) -> Self {
        Self { items, is_offered: false.into() }
    }
}

impl ProtocolExtension for SkillsExtension {
    fn id(&self) -> &'static str {
        "io.modelcontextprotocol/skills"
    }

    fn capabilities(&self, _: Revision) -> Option<Object> {
        let settings = || Object::from_iter([("directoryRead".to_owned(), true.into())]);
        self.is_offered.load(Relaxed).then(settings)
    }

    fn define(&self, NewItem(definition): &mut NewItem<'_>) -> Result<()> {
        let Some(file) = definition.slots.get::<SkillFile>() else { return Ok(()) };
        self.is_offered.store(true, Relaxed);
        for scope in file.linked_scopes(self.items) {
            if !definition.scopes.contains(&scope) {
                definition.scopes.push(scope);
            }
        }
        Ok(())
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        // Skills are compiled in, so all are known by now.
        if !self.is_offered.load(Relaxed) {
            return Ok(());
        }
        let pipeline = Arc::clone(&setup.pipeline);
        let items = pipeline.registry.all_items();
        let has_scopes =
            items.iter().any(|item| SkillFile::of(item).is_some() && !item.scopes.is_empty());
        let skills = &Arc::new(Skills { pipeline, has_scopes });
        setup.methods.add("skills/list", Era::Both, skills, Skills::list);
        setup.methods.add("skills/get", Era::Both, skills, Skills::get);
        setup.methods.add("resources/directory/read", Era::Both, skills, Skills::read_directory);
        setup.source(Headings(setup.items()));
        Ok(())
    }
}

/// A model follows a skill's link as it is written, and that may be to a heading.
struct Headings(Items);

impl ItemSource for Headings {
    fn kinds(&self) -> &[ItemKind] {
        &[]
    }

    async fn list(&self, _: ItemKind, _: &RequestContext) -> Result<Vec<SourcedItem>> {
        Ok(Vec::new())
    }

    async fn find(
        &self,
        kind: ItemKind,
        uri: &str,
        _: &RequestContext,
    ) -> Result<Vec<SourcedItem>> {
        let Some((uri, _)) = uri.split_once('#').filter(|_| kind == ItemKind::Resource) else {
            return Ok(Vec::new());
        };
        let found =
            self.0.pipeline()?.registry.local_view().listed(List::Resources, &equivalence_key(uri));
        let file = found.map(|(item, _)| item).filter(|item| SkillFile::of(item).is_some());
        Ok(file.map(SourcedItem::alias_of).into_iter().collect())
    }
}

struct Skills {
    pipeline: Arc<Pipeline>,
    has_scopes: bool,
}

#[expect(clippy::unused_async, reason = "the table of methods takes futures")]
impl Skills {
    async fn list(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let (tree, caching) = self.visible(&context);
        let skills = tree.skills().map(|skill| move || skill.entry());
        Ok(Payload::Json(self.page(&context, "skills", skills)?, Some(caching)))
    }

    async fn get(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let uri = context.exchange().request.string_param("uri")?;
        let (tree, caching) = self.visible(&context);
        let key = equivalence_key(&uri);
        // A caller who names a skill is told which scopes it needs, as by a read of it.
        if let Err(error) = self.pipeline.registry.view(&context).find(ItemKind::Resource, &key)
            && error.is_challenge()
        {
            return Err(error);
        }
        let Some(skill) = tree.skills().find(|skill| skill.uri == key) else {
            let within = format!("{}/SKILL.md", key.trim_end_matches('/'));
            let meant = if tree.has_file(&within) { &within } else { &*uri };
            let hint = suggestion(meant, tree.skills().map(|skill| skill.uri));
            return Err(Error::invalid_params(format!("no skill is at `{}`{hint}", excerpt(&uri))));
        };
        let result = json::object([("skill", skill.entry().as_str())]);
        Ok(Payload::Json(result.into(), Some(caching)))
    }

    async fn read_directory(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let uri = context.exchange().request.string_param("uri")?;
        let (tree, caching) = self.visible(&context);
        let key = equivalence_key(&uri);
        // A skill's text names a directory as `templates/`.
        let children = tree.children(key.strip_suffix('/').unwrap_or(&key));
        if children.is_empty() {
            let advice =
                if tree.has_file(&key) { ": read this file with `resources/read`" } else { "" };
            return Err(Error::invalid_params(format!(
                "no directory is at `{}`{advice}",
                excerpt(&uri)
            )));
        }
        let children = children.iter().map(|(uri, child)| move || child.resource(uri));
        Ok(Payload::Json(self.page(&context, "resources", children)?, Some(caching)))
    }

    /// The result with the page of `entries` that the request asks for.
    fn page(
        &self,
        context: &RequestContext,
        member: &str,
        entries: impl Iterator<Item = impl FnOnce() -> String>,
    ) -> Result<Arc<str>> {
        let mut pager = Pager::new(&context.exchange().request, self.pipeline.page_size)?;
        for (position, write) in (0..).zip(entries) {
            if pager.takes(&PageStart::at(position)) {
                pager.push(write());
            }
        }
        Ok(pager.result(member))
    }

    /// The files that the request may see, and how an answer about them may be cached.
    fn visible(&self, context: &RequestContext) -> (Tree, Caching) {
        let registry = &self.pipeline.registry;
        let mut caching =
            if registry.has_rules() { Caching::default() } else { registry.caching() };
        caching.is_public &= !self.has_scopes;
        (Tree::of(&registry.view(context)), caching)
    }
}
