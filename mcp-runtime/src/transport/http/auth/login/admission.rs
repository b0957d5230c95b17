//! Who may sign in, and as which caller.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use mcp_runtime_core::invalid::quoted_list;
use serde::{Deserialize, Serialize};

use super::{Profile, provider::Denial};
use crate::{
    base::{BoxFuture, Cause, Error, Limits, Result, States, excerpt, workers::unless_panicking},
    request::{Caller, StateSource, user_token::ProviderKind},
    store::{Records, Stored, Table, WhenFull},
    transport::http::auth::Hierarchy,
};

type Naming = BoxFuture<'static, Result<Option<Caller>>>;
pub(super) type NameCaller = Box<dyn Fn(Profile, StateSource<'_>) -> Result<Naming> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RuleKind {
    Anyone,
    User,
    Organization,
    Email,
    Domain,
    Tenant,
}

impl RuleKind {
    /// Those that the provider can answer for, and how each is written.
    fn of(provider: ProviderKind) -> Vec<(Self, &'static str)> {
        let own: &[_] = match provider {
            ProviderKind::GitHub => &[(Self::User, "user:NAME"), (Self::Organization, "org:NAME")],
            ProviderKind::Oidc => &[(Self::User, "user:NAME")],
            // Its user names are not verified.
            ProviderKind::Entra => &[(Self::Tenant, "tenant:ID")],
            ProviderKind::Google => &[],
        };
        let common = [
            (Self::Email, "email:ADDRESS"),
            (Self::Domain, "domain:NAME"),
            (Self::Anyone, "anyone"),
        ];
        [own, &common].concat()
    }

    fn takes(self, value: &str) -> bool {
        let is_name = |extra: &str| {
            value.starts_with(|first: char| first.is_ascii_alphanumeric())
                && value.chars().all(|each| each.is_ascii_alphanumeric() || extra.contains(each))
        };
        match self {
            Self::Anyone => value.is_empty(),
            Self::User => !value.is_empty() && !value.starts_with('@') && !value.contains('*'),
            Self::Organization => is_name("-_"),
            Self::Email => value.find('@').is_some_and(|at| at > 0) && !value.contains('*'),
            Self::Domain => is_name("-."),
            Self::Tenant => is_name("-"),
        }
    }
}

struct AllowRule {
    kind: RuleKind,
    /// In lower case. Only ASCII is folded, since some other letters fold to ASCII ones.
    value: String,
}

impl AllowRule {
    fn parse(text: &str, provider: ProviderKind) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let (word, value) = lower.split_once(':').unwrap_or((&lower, ""));
        let kinds = RuleKind::of(provider);
        let found = kinds.iter().find(|(_, form)| form.split(':').next() == Some(word));
        match found.filter(|(kind, _)| kind.takes(value)) {
            Some((kind, _)) => Ok(Self { kind: *kind, value: value.to_owned() }),
            None => Err(Error::fault(format!(
                "`{}` is no rule for who may sign in with `{}`: in `MCP_LOGIN_ALLOW` and \
                 `Login::allow`, write one of {}, with no wildcard",
                excerpt(text),
                provider.word(),
                quoted_list(kinds.iter().map(|(_, form)| *form))
            ))),
        }
    }

    fn admits(&self, profile: &Profile, names: &PinnedNames) -> bool {
        let is_meant = |given: &String| given.eq_ignore_ascii_case(&self.value);
        match self.kind {
            RuleKind::Anyone => true,
            RuleKind::User => names.0.get(&self.value) == Some(&profile.id),
            RuleKind::Organization => profile.organizations.iter().any(is_meant),
            RuleKind::Email => profile.emails.iter().any(is_meant),
            RuleKind::Domain => profile.domains.iter().any(is_meant),
            RuleKind::Tenant => profile.tenant.iter().any(is_meant),
        }
    }
}

/// A user must meet one rule of each list.
pub(super) struct AllowRules(Vec<Vec<AllowRule>>);

impl AllowRules {
    pub(super) fn parse<'a>(
        lists: impl Iterator<Item = &'a Vec<String>>,
        provider: ProviderKind,
    ) -> Result<Self> {
        let parse = |list: &Vec<String>| match &list[..] {
            [] => Err(Error::fault("`MCP_LOGIN_ALLOW` and `Login::allow` need at least one rule")),
            list => list.iter().map(|text| AllowRule::parse(text, provider)).collect(),
        };
        lists.map(parse).collect::<Result<_>>().map(Self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn values(&self, kind: RuleKind) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().filter(move |rule| rule.kind == kind).map(|rule| &*rule.value)
    }

    pub(super) fn has(&self, kind: RuleKind) -> bool {
        self.values(kind).next().is_some()
    }

    /// The tenant, if nobody of another could be let in.
    pub(super) fn only_tenant(&self) -> Option<&str> {
        self.0.iter().find_map(|list| match &list[..] {
            [AllowRule { kind: RuleKind::Tenant, value }] => Some(value.as_str()),
            _ => None,
        })
    }
}

/// The id of the user who first signed in under each name of a `user:` rule. A name that is given up
/// can be registered by anyone.
#[derive(Default, Serialize, Deserialize)]
struct PinnedNames(BTreeMap<String, String>);

impl PinnedNames {
    /// Returns whether the name was free.
    fn pin(&mut self, name: &str, id: &str) -> bool {
        !self.0.contains_key(name) && self.0.insert(name.to_owned(), id.to_owned()).is_none()
    }
}

impl Stored for PinnedNames {
    const TABLE: Table = Table { name: "names", noun: "providers", when_full: WhenFull::RefuseNew };

    fn ttl(&self, _: &Limits) -> Duration {
        Duration::from_hours(100 * 365 * 24)
    }
}

pub(super) struct Admission {
    pub(super) rules: AllowRules,
    pub(super) caller: Option<NameCaller>,
    pub(super) hierarchy: Hierarchy,
    pub(super) states: Arc<States>,
    pub(super) store: Arc<Records>,
    /// The provider's URL, whose names and ids are its own.
    pub(super) realm: String,
}

impl Admission {
    /// The user's caller, with those of the `asked` scopes that they may have.
    pub(super) async fn admit(&self, profile: Profile, asked: &[String]) -> Result<Caller, Denial> {
        let mut names = PinnedNames::default();
        if self.rules.has(RuleKind::User) {
            names = self.store.load(&self.realm).await?.unwrap_or_default();
        }
        let (name, id) =
            (profile.username().unwrap_or_default().to_ascii_lowercase(), profile.id.clone());
        let is_listed = self.rules.values(RuleKind::User).any(|allowed| allowed == name);
        let is_first = is_listed && names.pin(&name, &id);
        let caller = self.judge(profile, &names, asked).await?;
        // Only now, so that a stranger who is refused keeps nobody out.
        if is_first {
            let pin = |names: Option<PinnedNames>| {
                let mut names = names.unwrap_or_default();
                if !names.pin(&name, &id) && names.0.get(&name) != Some(&id) {
                    return Err(Error::fault("another user has just signed in under this name"));
                }
                Ok(Some(names))
            };
            self.store.update(&self.realm, pin).await?;
        }
        Ok(caller)
    }

    async fn judge(
        &self,
        profile: Profile,
        names: &PinnedNames,
        asked: &[String],
    ) -> Result<Caller, Denial> {
        let not_allowed = format!("The account {} may not use this server.", profile.label());
        let admits = |list: &Vec<AllowRule>| list.iter().any(|rule| rule.admits(&profile, names));
        if !self.rules.0.iter().all(admits) {
            tracing::warn!(id = profile.id, account = profile.label(), "no rule lets this user in");
            let why =
                "It is not among the users, organizations or verified addresses that are allowed.";
            return Err(Denial::Refused(format!("{not_allowed} {why}")));
        }
        let Some(name) = &self.caller else { return Ok(profile.caller()) };
        self.states.make().await?;
        let named =
            unless_panicking(async { name(profile, StateSource(&self.states))?.await }).await;
        match named.unwrap_or_else(|| Err(Error::fault("`Login::caller` panicked"))) {
            Ok(Some(caller)) if caller.subject().is_empty() => {
                Err(Error::fault("`Login::caller` gave a caller without a subject").into())
            }
            Ok(Some(caller)) => Ok(self.hierarchy.widen(caller).within_scopes(asked)),
            Ok(None) => Err(Denial::Refused(not_allowed)),
            Err(error) => Err(match error.cause() {
                Cause::Fault | Cause::Internal | Cause::Unavailable | Cause::RateLimited(_) => {
                    error.into()
                }
                _ => Denial::Refused(error.message().to_owned()),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PinnedNames;
    use crate::store::{envelope, open_envelope};

    #[test]
    fn pinned_names_of_format_1_are_read_and_written_alike() {
        let sample = include_str!("samples/names-1.json").trim_end();
        let names: PinnedNames = open_envelope(sample).unwrap();
        assert_eq!(names.0["ada"], "1815");
        assert_eq!(envelope(&names), sample);
    }
}
