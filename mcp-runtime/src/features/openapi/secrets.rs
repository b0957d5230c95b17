//! Keeps a request's credentials from the client, where the API's answer repeats them.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName,
    header::{AUTHORIZATION, PROXY_AUTHORIZATION},
};
use percent_encoding::percent_decode_str;

use super::{escapes, redirect};

const HIDDEN: &str = "[hidden]";
/// A shorter value is too likely to be a word of the answer's own.
const SHORTEST: usize = 8;
/// A text of fewer bytes is hidden only where it is no part of a longer word.
const SHORTEST_IN_A_WORD: usize = 5;
/// How the names of credentials end, for documents that do not declare theirs.
const ENDINGS: [&str; 16] = [
    "appid",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "key",
    "pass",
    "passwd",
    "password",
    "secret",
    "session",
    "sig",
    "signature",
    "token",
];

/// All that `Upstream` and its hooks have added to a request. Any of it may be a credential.
#[derive(Default)]
pub(super) struct Secrets(Vec<Secret>);

struct Secret {
    text: String,
    /// The `key=` with which `text` begins, and which stays.
    key: String,
    /// Whether it is hidden in a success too.
    is_credential: bool,
}

/// What a call's own arguments have put in a request.
pub(super) struct Given<'a> {
    pub(super) path: &'a str,
    pub(super) query: &'a str,
    pub(super) headers: &'a HeaderMap,
}

impl Secrets {
    /// What `sent` has besides what is `given`. `declared` are the names of the document's API keys.
    pub(super) fn of(sent: &reqwest::Request, given: &Given<'_>, declared: &[&str]) -> Self {
        let is_credential = |name: &str| {
            let name = name.to_ascii_lowercase();
            declared.iter().any(|key| key.eq_ignore_ascii_case(&name))
                || ENDINGS.iter().any(|end| name.ends_with(end)) && !name.contains("idempotency")
        };
        let mut secrets = Self::default();
        secrets.add_path(&decoded(sent.url().path()), &decoded(given.path));
        for pair in &redirect::added_pairs(sent.url(), given.query) {
            let (key, value) = pair.split_once('=').unwrap_or(("", pair));
            secrets.add_pair(&decoded(key), value, is_credential(key));
        }
        for (name, value) in sent.headers() {
            let own = given.headers.get(name).map(|own| String::from_utf8_lossy(own.as_bytes()));
            let value = String::from_utf8_lossy(value.as_bytes());
            // The call's cookies come before those that are added.
            let added = value.strip_prefix(own.as_deref().unwrap_or_default()).unwrap_or(&value);
            secrets.add_header(name, added, is_credential(name.as_str()));
        }
        secrets
    }

    fn add(&mut self, text: &str, is_credential: bool) {
        if text.len() >= SHORTEST {
            self.add_at_any_length(text, is_credential);
        }
    }

    fn add_at_any_length(&mut self, text: &str, is_credential: bool) {
        if !text.is_empty() && !self.0.iter().any(|it| it.text == text && it.is_credential) {
            let is_credential = is_credential && text.len() >= SHORTEST;
            self.0.push(Secret { text: text.to_owned(), key: String::new(), is_credential });
        }
    }

    /// Some APIs take a token in the base path.
    fn add_path(&mut self, sent: &str, given: &str) {
        let base = sent.strip_suffix(given).unwrap_or(sent).trim_matches('/');
        self.add(base, false);
        for segment in base.split('/').filter(|it| !it.chars().all(char::is_lowercase)) {
            self.add(segment, false);
        }
    }

    fn add_pair(&mut self, key: &str, escaped: &str, is_credential: bool) {
        // A `+` may stand for itself or for a space.
        for value in [decoded(escaped), decoded(&escaped.replace('+', " "))] {
            if value.len() >= SHORTEST {
                self.add(&value, is_credential);
            } else if !key.is_empty() && !value.is_empty() {
                let key = format!("{key}=");
                self.0.push(Secret { text: format!("{key}{value}"), key, is_credential });
            }
        }
    }

    fn add_header(&mut self, name: &HeaderName, value: &str, is_credential: bool) {
        if name == AUTHORIZATION || name == PROXY_AUTHORIZATION {
            let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
            self.add_at_any_length(token.trim(), true);
            if scheme.eq_ignore_ascii_case("basic") {
                self.add_login(token.trim());
            }
        } else {
            self.add(value, is_credential);
        }
        // `Token <token>`, or `a=<token>; b="<token>"`.
        for word in value.split([' ', ';', ',']).skip(usize::from(name == AUTHORIZATION)) {
            let word = word.trim_end_matches('=');
            let value = word.split_once('=').map_or(word, |(_, value)| value);
            self.add(value.trim_matches('"'), is_credential);
        }
    }

    fn add_login(&mut self, base64: &str) {
        let login = BASE64_STANDARD.decode(base64).unwrap_or_default();
        let login = String::from_utf8_lossy(&login);
        let (user, password) = login.split_once(':').unwrap_or((&login, ""));
        // An API key goes as the user, with no password or with `X`.
        self.add_at_any_length(user, password.len() <= 1);
        self.add_at_any_length(password, true);
    }

    /// The most bytes that one of them takes in an answer.
    pub(super) fn longest(&self) -> usize {
        self.0.iter().map(|secret| secret.text.len()).max().unwrap_or(0) * escapes::GROWTH
    }

    /// An error page may repeat the URL, or the token that it refuses.
    pub(super) fn hide_in_failure(&self, text: String) -> String {
        hide(text, self.0.iter())
    }

    /// Data stays as it is, but for credentials, such as an API key in the link to the next page.
    pub(super) fn hide_in_success(&self, text: String) -> String {
        hide(text, self.0.iter().filter(|secret| secret.is_credential))
    }
}

impl Secret {
    /// Whether the spelling of it at `place` is to be hidden.
    fn stands_at(&self, text: &str, place: &Range<usize>) -> bool {
        if self.key.is_empty() && self.text.len() >= SHORTEST_IN_A_WORD {
            return true;
        }
        let before = &text[..place.start];
        // `%20` and `\u0026` end in a digit, and are no part of a word.
        let follows_escape = [("%", 3), ("\\", 2), ("\\u", 6)].iter().any(|(mark, length)| {
            let start = before.len().checked_sub(*length);
            start.and_then(|start| before.get(start..)).is_some_and(|end| end.starts_with(mark))
        });
        (follows_escape || !before.ends_with(char::is_alphanumeric))
            && !text[place.end..].starts_with(char::is_alphanumeric)
    }
}

fn hide<'a>(text: String, secrets: impl Iterator<Item = &'a Secret>) -> String {
    let mut found = Vec::new();
    for secret in secrets {
        let places = escapes::find_all(&text, &secret.text);
        found.extend(places.filter(|it| secret.stands_at(&text, it)).map(|it| (it, &secret.key)));
    }
    if found.is_empty() {
        return text;
    }
    found.sort_by_key(|(place, _)| place.start);
    let mut shown = String::new();
    let mut done = 0;
    for (place, key) in found {
        if place.start >= done {
            shown.extend([&text[done..place.start], key, HIDDEN]);
        }
        done = done.max(place.end);
    }
    shown + &text[done..]
}

pub(super) fn decoded(escaped: &str) -> String {
    percent_decode_str(escaped).decode_utf8_lossy().into_owned()
}
