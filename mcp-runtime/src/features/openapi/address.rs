//! Puts together what a call gives and what `Upstream` sets. The second wins.

use http::{HeaderMap, HeaderValue, header::COOKIE};
use mcp_runtime_core::openapi::Place;
use reqwest::Url;

use super::{
    operation::{Operation, Server},
    request::{LONGEST_URL, Request},
    style::{escape, joined},
};
use crate::base::{Error, Result};

/// Whether the operation has a parameter of its own that is named like a credential which it does
/// not use. That credential is not sent to it.
fn is_shadowed(operation: &Operation, place: Place, key: &str) -> bool {
    let mut shadowing = operation.arguments.iter().filter(|it| it.shadows_key && it.place == place);
    shadowing.any(|argument| argument.key.eq_ignore_ascii_case(key))
}

/// The `own` pairs that go with `operation`. It takes those of the same keys out of `given`.
fn own_pairs<'a>(
    own: impl Iterator<Item = &'a str>,
    given: &mut Vec<(String, String)>,
    operation: &Operation,
    place: Place,
) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for pair in own.filter(|pair| !pair.is_empty()) {
        let key = pair.split('=').next().unwrap_or(pair);
        let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
        if !is_shadowed(operation, place, &key) {
            let key = escape(&key);
            // Many servers read `key[0]` as `key`.
            let is_own = |other: &str| other.eq_ignore_ascii_case(&key);
            given.retain(|(other, _)| !is_own(other) && !other.split("%5B").take(1).any(is_own));
            kept.push(pair);
        }
    }
    kept
}

/// What stands before the path of an operation that has these `servers` of its own.
fn base_path(base: &Url, servers: &[Server]) -> Result<String> {
    let path = base.path().trim_end_matches('/');
    let is_here = |server: &Server| {
        Url::parse(server.origin).is_ok_and(|origin| origin.origin() == base.origin())
    };
    let matched = |end: &str| path.ends_with(end).then_some(end.len());
    // Behind a gateway or a mock, only the path tells which of them the `Upstream` is.
    let possible = servers.iter().filter(|it| it.own.is_some() || is_here(it));
    let likeliest = possible.rev().max_by_key(|it| (is_here(it), matched(it.common)));
    let Some(Server { origin, common, own }) = likeliest else { return Ok(path.to_owned()) };
    let absent = || Error::fault(format!("the API does not have this operation at {origin}"));
    let own = own.ok_or_else(absent)?;
    if own == *common || !own.is_empty() && matched(own) > matched(common) {
        return Ok(path.to_owned());
    }
    // What stands before the document's own base, as a gateway's prefix does, stays.
    Ok(format!("{}{own}", path.strip_suffix(common).unwrap_or_default()))
}

pub(super) fn url(base: &Url, request: &mut Request) -> Result<Url> {
    let operation = request.operation;
    let mut url = base.clone();
    url.set_path(&format!("{}{}", base_path(base, operation.servers)?, request.path));
    let own = base.query().unwrap_or_default().split('&');
    let own = own_pairs(own, &mut request.query, operation, Place::Query);
    let given = joined(&request.query, "&");
    let mut parts = [vec![operation.query, &given], own].concat();
    parts.retain(|part| !part.is_empty());
    url.set_query(Some(&*parts.join("&")).filter(|query| !query.is_empty()));
    if url.as_str().len() > LONGEST_URL {
        let message = format!("the arguments make a URL of more than {LONGEST_URL} bytes");
        return Err(Error::invalid_params(message));
    }
    Ok(url)
}

/// The headers to send. `request` is left with those that are the call's own.
pub(super) fn headers(own: &HeaderMap, request: &mut Request) -> Result<HeaderMap> {
    let operation = request.operation;
    let own_cookies = own.get(COOKIE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let own_cookies = own_cookies.split(';').map(str::trim);
    let own_cookies = own_pairs(own_cookies, &mut request.cookies, operation, Place::Cookie);
    let mut headers = request.headers.clone();
    for (name, value) in own.iter().filter(|(name, _)| *name != COOKIE) {
        if !is_shadowed(operation, Place::Header, name.as_str()) {
            headers.insert(name, value.clone());
            request.headers.remove(name);
        }
    }
    let given = joined(&request.cookies, "; ");
    let mut cookies = [vec![&*given], own_cookies].concat();
    cookies.retain(|cookie| !cookie.is_empty());
    if !cookies.is_empty() {
        headers.insert(COOKIE, HeaderValue::try_from(cookies.join("; ")).map_err(Error::other)?);
        request.headers.insert(COOKIE, HeaderValue::try_from(given).map_err(Error::other)?);
    }
    Ok(headers)
}

/// Checks that the request has each required parameter that the tool leaves to `Upstream`.
pub(super) fn check_presets(operation: &Operation, sent: &reqwest::Request) -> Result<()> {
    for (place, key) in operation.presets {
        let cookies = sent.headers().get_all(COOKIE).iter().filter_map(|it| it.to_str().ok());
        let mut cookies = cookies.flat_map(|it| it.split(';')).filter_map(|it| it.split_once('='));
        let is_set = match place {
            Place::Query => sent.url().query_pairs().any(|(name, _)| name == *key),
            Place::Cookie => cookies.any(|(name, _)| name.trim() == *key),
            _ => sent.headers().contains_key(*key),
        };
        if !is_set {
            let problem = format!("it does not set `{key}`, which `openapi!` has as `preset`");
            return Err(Error::fault(format!("the server's `Upstream` is wrong: {problem}")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Server, Url, base_path};

    #[test]
    fn an_operation_is_not_sent_to_a_server_of_the_document_that_lacks_it() {
        let servers = [
            Server { origin: "https://live.invalid", common: "/v1", own: None },
            Server { origin: "https://test.invalid", common: "/v1", own: Some("/v1/helpers") },
        ];
        let at = |url| base_path(&Url::parse(url).unwrap(), &servers);
        assert_eq!(at("https://test.invalid/v1").unwrap(), "/v1/helpers");
        assert_eq!(at("https://gate.invalid/shop/v1").unwrap(), "/shop/v1/helpers");
        assert_eq!(
            at("https://live.invalid:443/v1").unwrap_err().message(),
            "the API does not have this operation at https://live.invalid"
        );
    }
}
