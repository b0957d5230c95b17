//! Issuers that serve many tenants from one address, and write `{tenantid}` in their metadata.

use super::settings::TENANTS;
use crate::base::{Error, Result, excerpt};

pub(super) const PLACEHOLDER: &str = "{tenantid}";

/// The tenants whose tokens are accepted. A list has at least one, and `None` is every tenant.
pub(super) struct Tenants(Option<Vec<String>>);

impl Tenants {
    /// For a login, whose own rules then choose among them.
    #[cfg(feature = "login")]
    pub(super) const ALL: Self = Self(None);

    pub(super) fn new(ids: Vec<String>) -> Result<Self> {
        let refuse =
            |problem: &str| Error::fault(format!("the OAuth tenants (`{TENANTS}`) {problem}"));
        let is_id = |id: &str| {
            !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        match ids.iter().find(|id| !is_id(id)) {
            Some(wrong) => Err(refuse(&format!(
                "must each be the `tid` of a tenant's tokens, with no wildcard or domain: found `{}`",
                excerpt(wrong)
            ))),
            None if ids.is_empty() => Err(refuse("must name at least one tenant")),
            None => Ok(Self(Some(ids))),
        }
    }

    /// Ids are GUIDs, which people write in either case.
    pub(super) fn contains(&self, id: &str) -> bool {
        let has_id = |ids: &Vec<String>| ids.iter().any(|listed| listed.eq_ignore_ascii_case(id));
        !id.is_empty() && self.0.as_ref().is_none_or(has_id)
    }
}

/// Whether `template` is `identifier` with the placeholder for one of its path's segments.
pub(super) fn is_template_of(template: &str, identifier: &str) -> bool {
    let segment = template
        .split_once(PLACEHOLDER)
        .and_then(|(before, after)| identifier.strip_prefix(before)?.strip_suffix(after));
    segment.is_some_and(|segment| !segment.is_empty() && !segment.contains('/'))
}

/// Whether `issuer` is what `template` gives for this tenant, and names it.
pub(super) fn is_issuer_of(tenant: &str, issuer: &str, template: &str) -> bool {
    issuer == template.replace(PLACEHOLDER, tenant) && issuer.split('/').any(|part| part == tenant)
}
