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

/// The base path of one operation, and that which it replaces.
pub(super) struct Server {
    pub(super) common: String,
    pub(super) own: String,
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

    /// `None` if the operation is at the `Upstream`'s own URL.
    pub(super) fn server_of(
        &self,
        operation: &Operation<'_>,
        audit: &mut Audit,
    ) -> Result<Option<Server>, Flaw> {
        self.find(&addresses(operation.servers, audit))
    }

    fn find(&self, own: &[Address]) -> Result<Option<Server>, Flaw> {
        let own = if own.is_empty() { &self.root } else { own };
        if own.iter().any(|address| self.addresses.contains(address)) {
            return Ok(None);
        }
        for address in own {
            let is_near =
                |home: &&Address| address.origin.is_empty() || home.origin == address.origin;
            if let Some(home) = self.addresses.iter().find(is_near) {
                return Ok(Some(Server { common: home.path.clone(), own: address.path.clone() }));
            }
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
