//! Operations that have `servers` of their own. A set has one `Upstream`, whose credentials must
//! reach no other origin.

use super::{
    audit::{Audit, Object},
    document::{Flaw, Node},
    operation::Operation,
};

/// A server's URL, with the defaults of its variables and no slash at its end.
#[derive(Clone, PartialEq)]
struct Address {
    /// Empty in a relative URL.
    origin: String,
    path: String,
}

/// The servers that the set's `Upstream` stands for.
pub(super) struct Home {
    root: Vec<Address>,
    addresses: Vec<Address>,
}

/// One of the servers that the `Upstream` may be, and what an operation has in its place.
pub(super) struct Server {
    pub(super) origin: String,
    pub(super) common: String,
    /// The operation's base path. `None` if it is not at this origin.
    pub(super) own: Option<String>,
}

impl Home {
    /// The document's servers, unless every one of the `chosen` operations is at another origin.
    pub(super) fn of<'a: 'o, 'o>(
        root: Node<'_>,
        chosen: impl Iterator<Item = &'o Operation<'a>>,
        audit: &mut Audit,
    ) -> Self {
        let mut root = addresses(root.get("servers"), audit);
        if root.is_empty() {
            root.push(Address::parse("/"));
        }
        let mut home = Self { addresses: root.clone(), root };
        let mut unheard = audit.clone();
        let own: Vec<_> = chosen.map(|it| addresses(it.servers, &mut unheard)).collect();
        if let Some(first) = own.first()
            && own.iter().all(|own| home.find(own).is_err())
        {
            home.addresses.clone_from(first);
        }
        home
    }

    /// Empty if the operation is at the `Upstream`'s own URL, whichever of the servers that is.
    pub(super) fn servers_of(
        &self,
        operation: &Operation<'_>,
        audit: &mut Audit,
    ) -> Result<Vec<Server>, Flaw> {
        self.find(&addresses(operation.servers, audit))
    }

    fn find(&self, own: &[Address]) -> Result<Vec<Server>, Flaw> {
        let own = if own.is_empty() { &self.root } else { own };
        if self.addresses.iter().all(|home| own.contains(home)) {
            return Ok(Vec::new());
        }
        let server = |home: &Address| {
            let is_near = |it: &&Address| it.origin.is_empty() || it.origin == home.origin;
            let near = own.iter().filter(is_near).min_by_key(|it| it.path != home.path);
            let own = near.map(|address| address.path.clone());
            Server { origin: home.origin.clone(), common: home.path.clone(), own }
        };
        let servers: Vec<_> = self.addresses.iter().map(server).collect();
        if servers.iter().any(|server| server.own.is_some()) {
            return Ok(servers);
        }
        let Address { origin, path } = &own[0];
        Err(Flaw::Unservable(format!(
            "it is at another server, `{origin}{path}`, so it needs a set and an `Upstream` of its own"
        )))
    }
}

impl Address {
    fn parse(url: &str) -> Self {
        let authority = url.find("//").map(|at| at + 2);
        let end =
            authority.map_or(0, |start| url[start..].find('/').map_or(url.len(), |it| start + it));
        let (origin, path) = url.split_at(end);
        let steps = path.split('/').filter(|step| !matches!(*step, "" | "."));
        Self {
            origin: origin.to_ascii_lowercase(),
            path: steps.flat_map(|step| ["/", step]).collect(),
        }
    }
}

fn addresses(servers: Node<'_>, audit: &mut Audit) -> Vec<Address> {
    let mut addresses = Vec::new();
    for server in servers.json.items() {
        audit.check(Object::Server, server).ok();
        let mut url = server.get("url").text().unwrap_or_default().into_owned();
        for (name, variable) in server.get("variables").members() {
            audit.check(Object::ServerVariable, variable).ok();
            url = url.replace(
                &format!("{{{name}}}"),
                &variable.get("default").text().unwrap_or_default(),
            );
        }
        addresses.push(Address::parse(&url));
    }
    addresses
}
