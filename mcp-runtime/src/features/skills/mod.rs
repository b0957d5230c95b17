//! The Skills extension. A skill's files are ordinary resources, and each method here describes
//! those of them that the request's view has.

mod tree;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mcp_runtime_core::{
    invalid::suggestion, revision::Revision, uri::equivalence_key, wire::Object,
};
use serde::Deserialize;

use self::tree::Tree;
use crate::{
    base::{Cause, Error, Result, excerpt},
    catalog::{Catalog, Definition, Item, ItemHook},
    engine::{Era, MethodTable, ProtocolExtension},
    protocol::{Caching, ItemKind, Payload, json},
    request::RequestContext,
};

pub(super) struct SkillsExtension(Arc<Skills>);

struct Skills {
    is_offered: AtomicBool,
    has_scopes: AtomicBool,
    page_size: Option<usize>,
}

impl SkillsExtension {
    pub(super) fn new(page_size: Option<usize>) -> Self {
        Self(Arc::new(Skills { is_offered: false.into(), has_scopes: false.into(), page_size }))
    }
}

impl ItemHook for SkillsExtension {
    fn define(&self, _: &mut Definition) -> Result<()> {
        Ok(())
    }

    fn note(&self, item: &Item) {
        if item.as_skill_file().is_some() {
            self.0.is_offered.store(true, Relaxed);
            self.0.has_scopes.fetch_or(!item.scopes.is_empty(), Relaxed);
        }
    }
}

impl ProtocolExtension for SkillsExtension {
    fn id(&self) -> &'static str {
        "io.modelcontextprotocol/skills"
    }

    fn capabilities(&self, _: Revision) -> Option<Object> {
        let settings = || Object::from_iter([("directoryRead".to_owned(), true.into())]);
        self.0.is_offered.load(Relaxed).then(settings)
    }

    fn add_methods(&self, methods: &mut MethodTable) {
        // Skills are compiled in, so all are known by now.
        if self.0.is_offered.load(Relaxed) {
            methods.add("skills/list", Era::Both, &self.0, Skills::list);
            methods.add("skills/get", Era::Both, &self.0, Skills::get);
            methods.add("resources/directory/read", Era::Both, &self.0, Skills::read_directory);
        }
    }
}

#[expect(clippy::unused_async, reason = "the table of methods takes futures")]
impl Skills {
    async fn list(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let (tree, caching) = self.visible(&context)?;
        let skills = tree.skills().map(|skill| (skill.uri, move || skill.entry()));
        Ok(Payload::Json(self.page(&context, "skills", skills)?, Some(caching)))
    }

    async fn get(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let uri = context.exchange().request.string_param("uri")?;
        let ((tree, caching), key) = (self.visible(&context)?, equivalence_key(&uri));
        check_scopes(&context, &key)?;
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
        let ((tree, caching), key) = (self.visible(&context)?, equivalence_key(&uri));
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
        let children = children.iter().map(|(uri, child)| (*uri, move || child.resource(uri)));
        Ok(Payload::Json(self.page(&context, "resources", children)?, Some(caching)))
    }

    /// The result with the page of `entries` that the request asks for. They come in the order of
    /// their URIs, and a cursor is the URI at which its page begins.
    fn page<'a>(
        &self,
        context: &RequestContext,
        member: &str,
        entries: impl Iterator<Item = (&'a str, impl FnOnce() -> String)>,
    ) -> Result<Arc<str>> {
        #[derive(Deserialize)]
        struct Params {
            cursor: Option<String>,
        }

        let start = context.exchange().request.params::<Params>()?.cursor.unwrap_or_default();
        if !start.is_empty() && !start.starts_with(tree::SCHEME) {
            return Err(Error::invalid_params("invalid cursor: use the `nextCursor` of a page"));
        }
        let mut rest = entries.skip_while(|(uri, _)| **uri < *start);
        let page = rest.by_ref().take(self.page_size.unwrap_or(usize::MAX));
        let page = format!("[{}]", page.map(|(_, write)| write()).collect::<Vec<_>>().join(","));
        let next = rest.next().map(|(uri, _)| json::text(uri));
        let members = [(member, page.as_str())]
            .into_iter()
            .chain(next.as_deref().map(|it| ("nextCursor", it)));
        Ok(json::object(members).into())
    }

    /// The files that the request may see, and how an answer about them may be cached.
    fn visible(&self, context: &RequestContext) -> Result<(Tree, Caching)> {
        let catalog = context.exchange().service::<Catalog>()?;
        let registry = catalog.registry();
        let mut caching =
            if registry.has_rules() { Caching::default() } else { registry.caching() };
        caching.is_public &= !self.has_scopes.load(Relaxed);
        Ok((Tree::of(&registry.view(context)), caching))
    }
}

/// Tells a caller who names a skill which scopes it needs, as a read of it would.
fn check_scopes(context: &RequestContext, uri: &str) -> Result<()> {
    let catalog = context.exchange().service::<Catalog>()?;
    match catalog.registry().view(context).find(ItemKind::Resource, uri) {
        Err(error) if matches!(error.cause(), Cause::InsufficientScope(_)) => Err(error),
        _ => Ok(()),
    }
}
