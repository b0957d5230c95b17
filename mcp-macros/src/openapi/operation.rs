//! The operations that a document has, each with its name.

use std::collections::HashSet;

use super::{
    audit::Object,
    document::{Flaw, Node, Resolver},
    json::Json,
    names,
};

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

pub(super) struct Operation<'a> {
    pub(super) node: Node<'a>,
    /// Those that its path has for all of its methods.
    pub(super) shared_parameters: Node<'a>,
    /// Its own, or else those of its path.
    pub(super) servers: Node<'a>,
    pub(super) path_item: Node<'a>,
    pub(super) method: String,
    pub(super) path: &'a str,
    pub(super) id: Option<String>,
    pub(super) tags: Vec<String>,
    /// It does not depend on which operations are chosen, nor on their order in the document.
    pub(super) name: String,
}

impl Operation<'_> {
    /// `GET /pets/{id}`
    pub(super) fn route(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// What an author knows it by.
    pub(super) fn label(&self) -> String {
        self.id.clone().unwrap_or_else(|| self.route())
    }

    pub(super) fn is_known_as(&self, name: &str) -> bool {
        self.id.as_deref() == Some(name)
            || name.split_once(' ').is_some_and(|(method, path)| {
                path == self.path && method.eq_ignore_ascii_case(&self.method)
            })
    }
}

/// Every operation in the document's order, and each place whose operations cannot be read.
pub(super) fn all<'a>(resolver: &Resolver<'a>) -> (Vec<Operation<'a>>, Vec<(String, Flaw)>) {
    let (mut operations, mut unread) = (Vec::new(), Vec::new());
    let paths = resolver.root().get("paths");
    let paths = resolver
        .follow(paths)
        .map_err(|flaw| unread.push(("paths".to_owned(), flaw)))
        .unwrap_or(paths);
    for (path, written) in
        paths.members().filter(|(path, _)| !path.starts_with("x-") && *path != "$ref")
    {
        let item = resolver.follow(written).map_err(|flaw| unread.push((path.to_owned(), flaw)));
        // What stands beside a path's `$ref` adds to it.
        let referred = item.ok().filter(|_| written.reference().is_some());
        let members = written.members().chain(referred.into_iter().flat_map(Node::members));
        let shared = |wanted| {
            let found = members.clone().find(|(key, _)| *key == wanted);
            found.map_or(written.at(&Json::Null), |(_, node)| node)
        };
        let usual = members.clone().filter(|(key, _)| METHODS.contains(key));
        let usual = usual.map(|(key, node)| (key.to_ascii_uppercase(), node));
        let more = shared("additionalOperations").members().map(|(key, it)| (key.to_owned(), it));
        let mut seen = HashSet::new();
        // No operation of this path might be chosen, and so bring it to the audit.
        let strays = members.clone().filter(|(key, it)| is_stray(key, it.json));
        unread.extend(strays.map(|(key, _)| {
            let why = format!("`{key}` is none of OpenAPI's methods, which are in lower case");
            (format!("{key} {path}"), Flaw::Unservable(why))
        }));
        for (method, node) in usual.chain(more).filter(|(method, _)| seen.insert(method.clone())) {
            // Not OpenAPI, but common where a document is split into files.
            let Ok(node) =
                resolver.follow(node).map_err(|flaw| unread.push((path.to_owned(), flaw)))
            else {
                continue;
            };
            let id = node.json.get("operationId").text().filter(|id| !id.trim().is_empty());
            let tags = node.json.get("tags").items().iter().filter_map(Json::text);
            operations.push(Operation {
                node,
                shared_parameters: shared("parameters"),
                servers: if node.json.get("servers").items().is_empty() {
                    shared("servers")
                } else {
                    node.get("servers")
                },
                path_item: referred.unwrap_or(written),
                method,
                path,
                id: id.map(String::from),
                tags: tags.map(String::from).collect(),
                name: String::new(),
            });
        }
    }
    // Azure's documents have more operations there.
    if !resolver.root().json.get("x-ms-paths").members().is_empty() {
        unread.push(("x-ms-paths".to_owned(), Flaw::Unservable("only `paths` is read".to_owned())));
    }
    name(&mut operations);
    (operations, unread)
}

/// Whether a member of a path looks like an operation, under a key that is no method, such as `GET`.
fn is_stray(key: &str, value: &Json) -> bool {
    let has_operation = ["responses", "operationId"].iter().any(|it| value.find(it).is_some());
    has_operation && !key.starts_with("x-") && Object::PathItem.fate(key, false).is_none()
}

fn name(operations: &mut [Operation<'_>]) {
    for operation in &mut *operations {
        let id = operation.id.as_deref().filter(|id| names::is_mostly_ascii(id));
        operation.name = id.map_or_else(|| names::of_route(&operation.route()), names::word);
    }
    // An id that is a name as it stands has the first claim to it.
    let mut by_claim: Vec<_> = operations.iter_mut().collect();
    by_claim
        .sort_by_cached_key(|it| (it.id.as_ref() != Some(&it.name), it.id.is_none(), it.route()));
    let mut taken = HashSet::new();
    for operation in by_claim {
        operation.name = names::claim(operation.name.clone(), &operation.route(), &mut taken);
    }
}
