//! A user, as the provider knows them.

use mcp_runtime_core::wire::Object;
use serde_json::Value;

use crate::{base::opaque_debug, request::Caller};

/// A user as the provider knows them now, for [`Login::caller`](super::Login::caller).
#[derive(Clone, Default)]
pub struct Profile {
    pub(super) id: String,
    pub(super) username: Option<String>,
    pub(super) tenant: Option<String>,
    /// Only verified ones, with the primary one first.
    pub(super) emails: Vec<String>,
    /// The domains of those addresses, as far as the provider vouches that the user is of them.
    pub(super) domains: Vec<String>,
    /// Those of the organizations in the rules that the user is a member of.
    pub(super) organizations: Vec<String>,
    pub(super) claims: Object,
    pub(super) token: String,
    pub(super) provider_scopes: Vec<String>,
}

impl Profile {
    /// The provider's lasting id of the user: GitHub's number, Entra's `oid`, or else the `sub`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// GitHub's login, or the `preferred_username`. It can change, and pass to another user.
    pub fn username(&self) -> Option<&str> {
        self.username.as_deref()
    }

    /// The user's name, for people to read.
    pub fn name(&self) -> Option<&str> {
        self.claim("name")?.as_str()
    }

    /// The addresses that the provider has verified. GitHub gives them only with its scope
    /// `user:email`, and Entra only with the optional claim `xms_edov`.
    pub fn emails(&self) -> impl Iterator<Item = &str> {
        self.emails.iter().map(String::as_str)
    }

    /// The id of the user's Entra tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Those organizations of the `org:` rules that the user is a member of, in lower case.
    pub fn organizations(&self) -> impl Iterator<Item = &str> {
        self.organizations.iter().map(String::as_str)
    }

    /// A member of GitHub's `/user`, or a claim of the ID token or the user info.
    pub fn claim(&self, name: &str) -> Option<&Value> {
        self.claims.get(name)
    }

    /// The user's access token, with which the provider can be asked more.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// The scopes of that token, as the provider spells them. A user may grant fewer than were asked for.
    pub fn provider_scopes(&self) -> impl Iterator<Item = &str> {
        self.provider_scopes.iter().map(String::as_str)
    }

    /// The caller that the user is by default: the [`id`](Self::id) in its [`tenant`](Self::tenant),
    /// with the claims `username`, `name` and `email` where they are known, and no scopes.
    pub fn caller(&self) -> Caller {
        let known =
            [("username", self.username()), ("name", self.name()), ("email", self.emails().next())];
        let mut caller = Caller::new(&self.id).in_tenant(self.tenant.clone());
        for (name, value) in known {
            if let Some(value) = value {
                caller = caller.with_claim(name, value);
            }
        }
        caller
    }

    /// What the user would know their account by.
    pub(super) fn label(&self) -> &str {
        self.username().or(self.emails().next()).or(self.name()).unwrap_or(&self.id)
    }
}

opaque_debug!(Profile, id: id, username: username);

pub(super) fn domain_of(address: &str) -> Option<String> {
    address.rsplit_once('@').map(|(_, domain)| domain.to_owned())
}
