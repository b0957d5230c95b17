//! What a user sees: the consent page, and the page that says why a sign-in has stopped.

use html_escape::encode_quoted_attribute as escaped;
use http::{HeaderValue, Response, StatusCode, header};
use reqwest::Url;

use crate::{
    outbound::is_loopback,
    request::user_token::ProviderKind,
    transport::http::{HttpBody, respond},
};

/// It has no `form-action`, which a browser would apply to each redirect after the form too.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct ConsentPage<'a> {
    pub(super) server: &'a str,
    pub(super) client: Option<&'a str>,
    /// Where the client's metadata document is.
    pub(super) document: Option<&'a Url>,
    pub(super) redirect: &'a Url,
    pub(super) scopes: &'a [String],
    pub(super) provider: ProviderKind,
    pub(super) provider_scopes: &'a [String],
    /// The sealed request, which the form sends back.
    pub(super) request: &'a str,
}

impl ConsentPage<'_> {
    pub(super) fn response(&self) -> Response<HttpBody> {
        let server = escaped(self.server);
        let client = escaped(self.client.unwrap_or("an unnamed app"));
        let provider = self.provider;
        let source = match self.document.and_then(Url::host_str) {
            Some(host) => format!("Its name is as <b>{}</b> publishes it.", escaped(host)),
            None => "It has chosen its own name, which nobody has checked.".to_owned(),
        };
        let host = escaped(self.redirect.host_str().unwrap_or_default());
        let redirect = escaped(self.redirect.as_str());
        let own_scopes = match self.scopes {
            [] => String::new(),
            scopes => format!("<dt>It asks this server for</dt><dd>{}</dd>", list(scopes)),
        };
        let provider_scopes = match self.provider_scopes {
            [] => "Only who you are".to_owned(),
            scopes => list(scopes),
        };
        let warning = if is_loopback(self.redirect) {
            "That address is on this computer, where any program could use the app’s name. Allow \
             this only if you have just started the sign-in yourself."
        } else {
            "Allow this only if you have just started the sign-in yourself, and know that address."
        };
        let request = escaped(self.request);
        let body = format!(
            r#"<h1>Allow <bdi>{client}</bdi> to use <bdi>{server}</bdi> as you?</h1>
<p>{source}</p>
<dl>
{own_scopes}
<dt>This server asks {provider} for</dt><dd>{provider_scopes}</dd>
<dt>Access is then sent to</dt><dd><b>{host}</b><small><code>{redirect}</code></small></dd>
</dl>
<p class="note">{warning}</p>
<form method="post" action="/oauth/consent">
<input type="hidden" name="request" value="{request}">
<button name="decision" value="deny">Deny</button>
<button name="decision" value="allow">Allow</button>
</form>"#
        );
        page(StatusCode::OK, self.server, "Allow access", &body)
    }
}

fn list(scopes: &[String]) -> String {
    let items = scopes.iter().map(|scope| format!("<li><code>{}</code></li>", escaped(scope)));
    format!("<ul>{}</ul>", items.collect::<Vec<_>>().concat())
}

/// Why a sign-in has stopped.
pub(super) struct ErrorPage {
    pub(super) status: StatusCode,
    pub(super) reason: String,
    /// Tells the client, if the user chooses to go there.
    pub(super) back: Option<Box<Url>>,
}

impl ErrorPage {
    pub(super) fn bad_request(reason: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, reason: reason.into(), back: None }
    }

    pub(super) fn response(&self, server: &str) -> Response<HttpBody> {
        let title = match self.status {
            StatusCode::FORBIDDEN => "You cannot sign in",
            StatusCode::SERVICE_UNAVAILABLE => "Sign-in is not available",
            _ => "This sign-in cannot go on",
        };
        let back = match &self.back {
            Some(url) => {
                let host = escaped(url.host_str().unwrap_or_default());
                format!(r#"<a href="{}">Go back to the app at {host}</a>"#, escaped(url.as_str()))
            }
            None => "Close this page, and start again from your app.".to_owned(),
        };
        let body = format!("<h1>{title}</h1>\n<p>{}</p>\n<p>{back}</p>", escaped(&self.reason));
        page(self.status, server, title, &body)
    }
}

fn page(status: StatusCode, server: &str, title: &str, body: &str) -> Response<HttpBody> {
    let server = escaped(server);
    let style = include_str!("pages.css");
    let html = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · {server}</title>
<style>{style}</style>
<main>
<header>{server}</header>
{body}
</main>
"#
    );
    let mut response = respond::typed(status, "text/html; charset=utf-8", HttpBody::small(html));
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
        (header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        // With `no-referrer`, the form would come with `Origin: null`.
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
    ]);
    response
}
