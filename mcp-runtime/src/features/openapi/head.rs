//! What a model is told of an answer's headers.

use http::{HeaderName, header::LINK};
use reqwest::Response;

/// With these a model can find what it has made, go to the next page, or make its change conditional.
pub(super) const OF_A_SUCCESS: &[&str] =
    &["Location", "Link", "ETag", "Content-Range", "Retry-After", "X-Total-Count", "X-Next-Page"];
/// The answer to a HEAD has nothing else.
pub(super) const OF_A_HEAD: &[&str] = &["Content-Type", "Content-Length", "Last-Modified"];
pub(super) const OF_A_FAILURE: &[&str] = &["Location", "Retry-After"];

/// `Name: value` for each of `names` that the response has. The same name gives no second line.
pub(super) fn lines(response: &Response, names: &[&[&str]]) -> Vec<String> {
    let mut seen = Vec::new();
    let mut lines = Vec::new();
    for written in names.iter().copied().flatten() {
        let Ok(name) = HeaderName::try_from(*written) else { continue };
        if !seen.contains(&name) {
            let values = values(response, &name).filter(|value| !value.is_empty());
            lines.extend(values.map(|value| format!("{written}: {value}")));
            seen.push(name);
        }
    }
    lines
}

fn values<'a>(response: &'a Response, name: &HeaderName) -> impl Iterator<Item = String> + use<'a> {
    let values = response.headers().get_all(name).iter();
    values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Whether a `Link` has the relation `next`.
pub(super) fn has_next_page(response: &Response) -> bool {
    let is_next = |parameter: &str| {
        let (name, relations) = parameter.split_once('=').unwrap_or_default();
        name.trim().eq_ignore_ascii_case("rel")
            && relations.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next"))
    };
    values(response, &LINK).any(|links| {
        let after_urls = links.split('<').filter_map(|link| link.split_once('>'));
        after_urls.flat_map(|(_, parameters)| parameters.split(';')).any(is_next)
    })
}
