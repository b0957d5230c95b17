//! Which redirects are followed. None leaves the request's origin, so credentials stay there.

use std::collections::HashSet;

use http::{
    Method, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
};
use reqwest::{Request, Response, Url};

use super::secrets::decoded;

pub(super) const MOST_REDIRECTS: usize = 10;

pub(super) fn location(response: &Response) -> Option<Url> {
    let written = String::from_utf8_lossy(response.headers().get(LOCATION)?.as_bytes());
    response.url().join(&written).ok()
}

/// The pairs that `Upstream` and its hooks have added to the `given` query.
pub(super) fn added_pairs(sent: &Url, given: &str) -> Vec<String> {
    let given: HashSet<_> = given.split('&').collect();
    pairs(sent).filter(|pair| !given.contains(pair)).map(String::from).collect()
}

fn pairs(url: &Url) -> impl Iterator<Item = &str> {
    url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty())
}

/// An API key or a version in the query goes with each request, as one in a header does.
fn restore(target: &mut Url, added: &[String]) {
    let key = |pair: &str| decoded(pair.split('=').next().unwrap_or(pair));
    let present: HashSet<_> = pairs(target).map(key).collect();
    let missing: Vec<_> =
        added.iter().map(String::as_str).filter(|pair| !present.contains(&key(pair))).collect();
    if !missing.is_empty() {
        let query = pairs(target).chain(missing).collect::<Vec<_>>().join("&");
        target.set_query(Some(&query));
    }
}

/// Makes `request` the one that its `response` redirects to. Returns whether that is to be sent.
pub(super) fn follow(request: &mut Request, response: &Response, added: &[String]) -> bool {
    let target = location(response).filter(|it| it.origin() == request.url().origin());
    let Some(mut target) = target else { return false };
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    match response.status() {
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {}
        // After another method, these may mean "send it there" or "done, now look there". To repeat
        // a DELETE could delete the parent, and the answer to a GET would pass for that of a POST.
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND if only_reads => {}
        StatusCode::SEE_OTHER => {
            if !only_reads {
                *request.method_mut() = Method::GET;
            }
            *request.body_mut() = None;
            request.headers_mut().remove(CONTENT_TYPE);
            request.headers_mut().remove(CONTENT_LENGTH);
        }
        _ => return false,
    }
    restore(&mut target, added);
    *request.url_mut() = target;
    true
}
