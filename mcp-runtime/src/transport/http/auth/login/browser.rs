//! The cookies that tie a sign-in to one browser.

use std::time::Duration;

use http::{
    HeaderMap, HeaderValue,
    header::{COOKIE, SET_COOKIE},
};

use crate::base::crypto;

/// Tells the browser that was shown a consent form from any other.
const BROWSER: &str = "mcp-browser";
/// Begins the name of the cookie of each sign-in that is at the provider.
const FLOW: &str = "mcp-flow-";
/// How much of those a browser is left with, since proxies refuse long headers.
const MOST_FLOW_BYTES: usize = 4000;

/// The cookies of one request, and those of its response.
pub(super) struct Cookies<'a> {
    /// If not, the server is on loopback, where not every browser takes a `Secure` cookie.
    is_secure: bool,
    sent: Vec<(&'a str, &'a str)>,
    changes: Vec<String>,
}

impl<'a> Cookies<'a> {
    pub(super) fn of(headers: &'a HeaderMap, is_secure: bool) -> Self {
        let prefix = if is_secure { "__Host-" } else { "" };
        // Another program's cookie for this host need not be text.
        let values = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes);
        let pairs = values.flat_map(|value| value.split(|byte| *byte == b';'));
        let ours = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(prefix));
        let sent = ours.filter_map(|pair| pair.split_once('=')).collect();
        Self { is_secure, sent, changes: Vec::new() }
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.sent.iter().find(|(sent, _)| *sent == name).map(|(_, value)| *value)
    }

    /// `Lax`, because a `Strict` cookie would not come back from the provider.
    fn set(&mut self, name: &str, value: &str, lifetime: Duration) {
        let (prefix, secure) = if self.is_secure { ("__Host-", "; Secure") } else { ("", "") };
        let seconds = lifetime.as_secs();
        let rules = format!("Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        self.changes.push(format!("{prefix}{name}={value}; {rules}"));
    }

    pub(super) fn browser(&self) -> Option<&'a str> {
        let is_ours = |id: &&str| {
            id.len() == 22 && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        self.get(BROWSER).filter(is_ours)
    }

    /// The browser's id. It keeps the one that it has, so that a reload spoils no open form.
    pub(super) fn name_browser(&mut self, lifetime: Duration) -> String {
        let id = self.browser().map_or_else(crypto::random_id, String::from);
        self.set(BROWSER, &id, lifetime);
        id
    }

    pub(super) fn flow(&self, state: &str) -> Option<&'a str> {
        self.get(&format!("{FLOW}{state}"))
    }

    /// Drops the oldest other flows, which a browser sends first, if there is no room for them.
    pub(super) fn begin_flow(&mut self, state: &str, value: &str, lifetime: Duration) {
        let others: Vec<_> =
            self.sent.iter().copied().filter(|(it, _)| it.starts_with(FLOW)).collect();
        let mut bytes = value.len();
        for (name, value) in others.into_iter().rev() {
            bytes += name.len() + value.len();
            if bytes > MOST_FLOW_BYTES {
                self.set(name, "", Duration::ZERO);
            }
        }
        self.set(&format!("{FLOW}{state}"), value, lifetime);
    }

    pub(super) fn end_flow(&mut self, state: &str) {
        self.set(&format!("{FLOW}{state}"), "", Duration::ZERO);
    }

    pub(super) fn write(self, response: &mut HeaderMap) {
        for value in self.changes.into_iter().filter_map(|it| HeaderValue::try_from(it).ok()) {
            response.append(SET_COOKIE, value);
        }
    }
}
