//! The table of every flag and variable. The parser and `--help` are made from it, and a test holds
//! the docs to that help.

use crate::base::Error;
#[cfg(feature = "http")]
use crate::base::{Result, setting};

/// A flag, a variable, or both.
#[derive(PartialEq)]
pub(crate) struct Setting {
    /// With its dashes.
    pub(crate) flag: Option<&'static str>,
    pub(crate) short: Option<char>,
    pub(crate) variable: Option<&'static str>,
    /// What help calls the value. A switch has none.
    pub(crate) value: Option<&'static str>,
    pub(crate) help: &'static str,
    /// The feature that it needs, if that was not compiled in.
    pub(crate) missing_feature: Option<&'static str>,
}

macro_rules! settings {
    ($(#[doc = $help:literal] $name:ident { $($key:ident: $value:literal),* } $(needs $feature:literal $(or $other:literal)?)?;)*) => {
        $(pub(crate) const $name: Setting = Setting {
            help: $help.trim_ascii(),
            $($key: Some($value),)*
            $(missing_feature: if cfg!(any(feature = $feature $(, feature = $other)?)) { None } else { Some($feature) },)?
            ..Setting::BLANK
        };)*

        pub(crate) const ALL: &[Setting] = &[$($name),*];
    };
}

settings! {
    /// Serve Streamable HTTP at /mcp; a bare port is on loopback
    HTTP { flag: "--http", value: "ADDR" } needs "http";
    /// Listen beyond loopback though no caller is verified
    NO_LOGIN { flag: "--no-login", variable: "MCP_NO_LOGIN" } needs "http";
    /// Swap in this program whenever it is rebuilt, and keep the client
    RELOAD { flag: "--reload" };
    /// Offer only the tools that change nothing
    READ_ONLY { flag: "--read-only", variable: "MCP_READ_ONLY" };
    /// Offer only these toolsets, and the items of none
    TOOLSETS { flag: "--toolsets", variable: "MCP_TOOLSETS", value: "NAME,..." };
    /// Append every message to a file, as JSON lines
    TRACE { flag: "--trace", variable: "MCP_TRACE", value: "FILE" };
    /// Print the result as JSON, for scripts
    JSON { flag: "--json" };
    /// Set a key of the request's _meta
    META { flag: "--meta", value: "KEY=VALUE" };
    /// Give every confirmation that is asked for
    YES { flag: "--yes", short: 'y' };
    /// The saved manifest to compare with
    CHECK { flag: "--check", value: "FILE" };
    /// Have `config` name a server that listens at this URL
    REMOTE { flag: "--remote", value: "URL" };
    /// Show this help
    HELP { flag: "--help", short: 'h' };
    /// Show the version
    VERSION { flag: "--version", short: 'V' };

    /// For a client that cannot confirm: hide, refuse or proceed
    CONFIRM_FALLBACK { variable: "MCP_CONFIRM_FALLBACK" };
    /// The values of Host that are allowed beside loopback
    ALLOWED_HOSTS { variable: "MCP_ALLOWED_HOSTS" } needs "http";
    /// The web origins that are allowed beside loopback
    ALLOWED_ORIGINS { variable: "MCP_ALLOWED_ORIGINS" } needs "http";
    /// Who signs the access tokens
    OAUTH_ISSUER { variable: "MCP_OAUTH_ISSUER" } needs "oauth";
    /// This server's public URL
    OAUTH_RESOURCE { variable: "MCP_OAUTH_RESOURCE" } needs "oauth";
    /// Other audiences that a token may be for
    OAUTH_AUDIENCE { variable: "MCP_OAUTH_AUDIENCE" } needs "oauth";
    /// What the issuer puts before each scope
    OAUTH_SCOPE_PREFIX { variable: "MCP_OAUTH_SCOPE_PREFIX" } needs "oauth";
    /// Other claims that hold scopes
    OAUTH_SCOPE_CLAIMS { variable: "MCP_OAUTH_SCOPE_CLAIMS" } needs "oauth";
    /// The tenants whose tokens are accepted
    OAUTH_TENANTS { variable: "MCP_OAUTH_TENANTS" } needs "oauth";
    /// Say that the issuer has PKCE, though its metadata does not
    OAUTH_ASSUME_PKCE { variable: "MCP_OAUTH_ASSUME_PKCE" } needs "oauth";
    /// Where users sign in: github, google, entra or oidc
    LOGIN_PROVIDER { variable: "MCP_LOGIN_PROVIDER" } needs "login";
    /// The OIDC issuer, or the GitHub Enterprise Server
    LOGIN_PROVIDER_URL { variable: "MCP_LOGIN_PROVIDER_URL" } needs "login";
    /// The id of the app that is registered with the provider
    LOGIN_CLIENT_ID { variable: "MCP_LOGIN_CLIENT_ID" } needs "login";
    /// That app's secret
    LOGIN_CLIENT_SECRET { variable: "MCP_LOGIN_CLIENT_SECRET" } needs "login";
    /// Who may sign in, such as org:acme or domain:example.com
    LOGIN_ALLOW { variable: "MCP_LOGIN_ALLOW" } needs "login";
    /// The hosts without a public address that a client may name
    CALLBACK_HOSTS { variable: "MCP_CALLBACK_HOSTS" } needs "webhooks" or "login";
    /// Where tasks, sessions and events are kept
    STORE_URL { variable: "MCP_STORE_URL" };
    /// The keys that seal state, as 64 hex digits each
    STATE_KEY { variable: "MCP_STATE_KEY" };
    /// What is logged to stderr, such as info or mcp_runtime=debug
    LOG { variable: "RUST_LOG" };
}

impl Setting {
    const BLANK: Self = Self {
        flag: None,
        short: None,
        variable: None,
        value: None,
        help: "",
        missing_feature: None,
    };

    /// The variable's name, or else the flag.
    pub(crate) fn name(&self) -> &'static str {
        self.variable.or(self.flag).unwrap_or_default()
    }

    /// The variable's value.
    pub(crate) fn text(&self) -> Option<String> {
        variable(self.variable?)
    }

    #[cfg(feature = "http")]
    pub(crate) fn switch(&self) -> Result<Option<bool>> {
        self.text().map(|value| setting::switch(self.name(), &value)).transpose()
    }

    #[cfg(feature = "http")]
    pub(crate) fn list(&self) -> Option<Vec<String>> {
        Some(setting::list(&self.text()?).map(String::from).collect())
    }
}

/// An empty variable counts as not set.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// The refusal of a flag, a variable or a command that needs `feature`.
pub(crate) fn built_without(feature: &str, what: &str) -> Error {
    Error::fault(format!(
        "`{what}` cannot be used: this server was built without the `{feature}` feature of \
         mcp-runtime"
    ))
}
