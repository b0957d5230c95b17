//! Puts the variables over the builder's settings. A variable replaces what a method has set or
//! allowed, and lifts nothing that a method has restricted.

use mcp_runtime_core::invalid::quoted_list;

use super::{Settings, table};
use crate::{
    base::{Error, Result, excerpt},
    catalog::{Fallback, Registry},
    request::Choice,
};

/// The strictest first.
const FALLBACKS: [(&str, Fallback); 3] =
    [("hide", Fallback::Hide), ("refuse", Fallback::Refuse), ("proceed", Fallback::Proceed)];

impl Settings {
    pub(super) fn read_variables(&mut self) -> Result<()> {
        // Whoever sets a variable relies on it, so one that would be ignored stops the start.
        for setting in table::ALL {
            if let Some(feature) = setting.missing_feature.filter(|_| setting.text().is_some()) {
                return Err(table::built_without(feature, setting.name()));
            }
        }
        let fallback =
            |word: String| one_of(&table::CONFIRM_FALLBACK, &word, FALLBACKS.into_iter());
        let chosen =
            [self.confirm_fallback, table::CONFIRM_FALLBACK.text().map(fallback).transpose()?];
        let mut by_strictness = FALLBACKS.into_iter().map(|(_, fallback)| Some(fallback));
        self.confirm_fallback = by_strictness.find(|each| chosen.contains(each)).flatten();
        self.trace = table::TRACE.text().map(Into::into);
        self.store_url = table::STORE_URL.text().or(self.store_url.take());
        self.state_key = table::STATE_KEY.text().or(self.state_key.take());
        #[cfg(any(feature = "login", feature = "webhooks"))]
        replace(&mut self.callback_hosts, table::CALLBACK_HOSTS.list());
        #[cfg(feature = "http")]
        {
            replace(&mut self.http.hosts, table::ALLOWED_HOSTS.list());
            replace(&mut self.http.origins, table::ALLOWED_ORIGINS.list());
            replace(&mut self.http.no_login, table::NO_LOGIN.switch()?.map(Into::into));
        }
        #[cfg(feature = "login")]
        if self.read_login()? {
            return Ok(());
        }
        #[cfg(feature = "oauth")]
        self.read_oauth()?;
        Ok(())
    }

    /// Returns whether the server has a login.
    #[cfg(feature = "login")]
    fn read_login(&mut self) -> Result<bool> {
        use crate::{
            request::user_token::ProviderKind, transport::http::auth::login::LoginSettings,
        };

        let kinds = ProviderKind::ALL.iter().map(|kind| (kind.word(), *kind));
        if let Some(word) = table::LOGIN_PROVIDER.text() {
            let kind = one_of(&table::LOGIN_PROVIDER, &word, kinds)?;
            // Its handlers would send one provider's tokens to another.
            let built_for =
                self.http.login.get_or_insert_with(|| LoginSettings::new(kind)).provider;
            if built_for != kind {
                let built_for = built_for.word();
                let message = format!(
                    "`MCP_LOGIN_PROVIDER` is `{word}`, but the server is for `{built_for}`"
                );
                return Err(Error::fault(message));
            }
        }
        let Some(login) = &mut self.http.login else {
            let Some(name) = set_among("MCP_LOGIN_").next() else { return Ok(false) };
            return Err(Error::fault(format!(
                "`{name}` is set, but a login needs `MCP_LOGIN_PROVIDER`"
            )));
        };
        if let Some(name) =
            set_among("MCP_OAUTH_").find(|name| *name != table::OAUTH_RESOURCE.name())
        {
            let message =
                format!("`{name}` is for another issuer's tokens, and this server has a login");
            return Err(Error::fault(message));
        }
        replace(&mut login.client_id, table::LOGIN_CLIENT_ID.text().map(Some));
        replace(&mut login.client_secret, table::LOGIN_CLIENT_SECRET.text().map(Some));
        replace(&mut login.provider_url, table::LOGIN_PROVIDER_URL.text().map(Some));
        replace(&mut login.resource, table::OAUTH_RESOURCE.text().map(Some));
        login.allow_by_variable = table::LOGIN_ALLOW.list();
        if login.allow.is_none() && login.allow_by_variable.is_none() {
            login.lost_rules = stray_login_variable();
        }
        Ok(true)
    }

    #[cfg(feature = "oauth")]
    fn read_oauth(&mut self) -> Result<()> {
        use table::{OAUTH_ISSUER, OAUTH_RESOURCE};

        use crate::transport::http::auth::oauth::OAuth;

        if let Some((issuer, resource)) = OAUTH_ISSUER.text().zip(OAUTH_RESOURCE.text()) {
            self.http.oauth.get_or_insert_with(|| OAuth::new(issuer, resource));
        }
        let Some(oauth) = &mut self.http.oauth else {
            let Some(name) = set_among("MCP_OAUTH_").next() else { return Ok(()) };
            return Err(Error::fault(format!(
                "`{name}` is set, but OAuth needs both `MCP_OAUTH_ISSUER` (who signs the tokens) and \
                 `MCP_OAUTH_RESOURCE` (this server's public URL)"
            )));
        };
        replace(&mut oauth.issuer, OAUTH_ISSUER.text());
        replace(&mut oauth.resource, OAUTH_RESOURCE.text());
        replace(&mut oauth.audiences, table::OAUTH_AUDIENCE.list());
        replace(&mut oauth.scope_prefix, table::OAUTH_SCOPE_PREFIX.text());
        replace(&mut oauth.scope_claims, table::OAUTH_SCOPE_CLAIMS.list());
        replace(&mut oauth.assumes_pkce, table::OAUTH_ASSUME_PKCE.switch()?);
        replace(&mut oauth.tenants, table::OAUTH_TENANTS.list().map(Some));
        Ok(())
    }
}

/// The variables with this prefix that are set. Whoever sets one believes that the server is protected.
#[cfg(feature = "oauth")]
fn set_among(prefix: &str) -> impl Iterator<Item = &'static str> {
    let named = table::ALL.iter().filter(move |setting| setting.name().starts_with(prefix));
    named.filter(|setting| setting.text().is_some()).map(table::Setting::name)
}

/// A variable that may have been meant to hold the rules: a blank one, or one that we do not know.
#[cfg(feature = "login")]
fn stray_login_variable() -> Option<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_known = |name: &str| table::ALL.iter().any(|setting| setting.name() == name);
    names
        .filter(|name| name.starts_with("MCP_LOGIN_"))
        .find(|name| name == table::LOGIN_ALLOW.name() || !is_known(name))
}

#[cfg(feature = "http")]
fn replace<T>(setting: &mut T, variable: Option<T>) {
    if let Some(value) = variable {
        *setting = value;
    }
}

/// The choice that `word`, the value of a variable, names.
fn one_of<T>(
    setting: &table::Setting,
    word: &str,
    choices: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T> {
    let found = choices.clone().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|(_, choice)| choice).ok_or_else(|| {
        let names = quoted_list(choices.map(|(name, _)| name));
        Error::fault(format!(
            "`{}` must be one of {names}, not `{}`",
            setting.name(),
            excerpt(word)
        ))
    })
}

/// The items that the variables choose.
pub(crate) fn choice() -> Result<Choice> {
    let mut choice = Choice::default();
    if let Some(value) = table::READ_ONLY.text() {
        choice.set_read_only(table::READ_ONLY.name(), &value)?;
    }
    if let Some(names) = table::TOOLSETS.text() {
        choice.add_toolsets(&names);
    }
    Ok(choice)
}

/// Narrows the items by the variables. This needs the items, to know their toolsets.
pub(crate) fn choose(registry: &Registry) -> Result<()> {
    let named = |error| Error::invalid_params(format!("`{}`: {error}", table::TOOLSETS.name()));
    registry.choose(choice()?).map_err(named)
}
