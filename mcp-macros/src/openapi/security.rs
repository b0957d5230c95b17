//! Where the document's API keys go, and which of them an operation uses.

use mcp_runtime_core::openapi::Place;

use super::{
    audit::{Audit, Object},
    document::Resolver,
    json::Json,
    operation::Operation,
};

struct ApiKey {
    scheme: String,
    place: Place,
    name: String,
}

/// What a parameter has to do with the API keys.
#[derive(PartialEq, Eq)]
pub(super) enum Role {
    None,
    /// It is one that the operation uses, so it is for `Upstream` to give.
    Credential,
    /// It has the name of one, but the operation's `security` does not have that.
    Namesake,
}

pub(super) struct Security<'a> {
    keys: Vec<ApiKey>,
    /// What holds for an operation with no `security` of its own. `None` if the document has no word of it.
    common: Option<&'a Json>,
}

impl<'a> Security<'a> {
    pub(super) fn of(resolver: &Resolver<'a>, audit: &mut Audit) -> Self {
        let root = resolver.root();
        let follow = |node| resolver.follow(node).unwrap_or(node);
        let schemes = follow(follow(root.get("components")).get("securitySchemes"));
        let mut keys = Vec::new();
        for (scheme, node) in schemes.members().chain(root.get("securityDefinitions").members()) {
            let json = follow(node).json;
            audit.check(Object::SecurityScheme, json).ok();
            let place = match json.get("in").as_str() {
                Some("query") => Place::Query,
                Some("header") => Place::Header,
                Some("cookie") => Place::Cookie,
                _ => continue,
            };
            let name = json.get("name").text().map(String::from);
            keys.extend(name.map(|name| ApiKey { scheme: scheme.to_owned(), place, name }));
        }
        // Generators put `security` on each operation that needs it, and nothing on the others.
        let paths = follow(root.get("paths")).members();
        let mut operations = paths.flat_map(|(_, path)| follow(path).members());
        let is_stated = operations.any(|(_, it)| follow(it).json.find("security").is_some());
        Self { keys, common: root.json.find("security").or(is_stated.then_some(&Json::Null)) }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|key| &*key.name)
    }

    pub(super) fn role(&self, operation: &Operation<'_>, place: Place, name: &str) -> Role {
        let is_like = |key: &&ApiKey| key.place == place && key.name.eq_ignore_ascii_case(name);
        let like: Vec<_> = self.keys.iter().filter(is_like).collect();
        let stated = operation.node.json.find("security").or(self.common);
        // With no word of security, `Upstream` may well be meant to give it.
        let Some(stated) = stated.filter(|_| !like.is_empty()) else { return Role::None };
        let mut used = stated.items().iter().flat_map(Json::members);
        // From 3.2 a scheme may be named by a reference.
        let is_among =
            |used: &str| like.iter().any(|key| used.rsplit('/').next() == Some(&key.scheme));
        if used.any(|(scheme, _)| is_among(scheme)) { Role::Credential } else { Role::Namesake }
    }
}
