//! `Host` and `Origin` checks against DNS rebinding and foreign pages, and CORS for allowed ones.

use std::net::IpAddr;

use http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode, Uri,
    header::{self, HOST, ORIGIN},
    uri::Authority,
};

use super::{HttpBody, Refusal, respond};
use crate::base::{Error, Result, excerpt};

#[derive(Default)]
pub(super) struct Guard {
    /// `None` allows all.
    hosts: Option<Vec<Authority>>,
    origins: Option<Vec<WebOrigin>>,
}

#[derive(PartialEq, Eq)]
struct WebOrigin {
    scheme: String,
    host: String,
    /// `None` for the scheme's default.
    port: Option<u16>,
}

impl WebOrigin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.to_ascii_lowercase().parse().ok()?;
        let scheme = uri.scheme_str()?;
        let authority = uri.authority().filter(|authority| is_plain(authority))?;
        let is_default = |port: &u16| matches!((scheme, port), ("http", 80) | ("https", 443));
        let port = authority.port_u16().filter(|port| !is_default(port));
        let origin = Self { scheme: scheme.to_owned(), host: authority.host().to_owned(), port };
        (uri.path() == "/" && uri.query().is_none()).then_some(origin)
    }
}

/// Whether an authority is a host and perhaps a port, and no more.
fn is_plain(authority: &Authority) -> bool {
    let has_bad_port = authority.port().is_none() && authority.host() != authority.as_str();
    !authority.as_str().contains(['@', '*']) && !has_bad_port
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    address.map_or_else(|_| host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
}

/// Parses each entry, unless one of them is `*`.
fn allowed<T>(
    entries: &[String],
    parse: fn(&str) -> Option<T>,
    form: &str,
) -> Result<Option<Vec<T>>> {
    let refuse = |entry| Error::fault(format!("`{entry}` is not an allowed {form}, or `*`"));
    let named = entries.iter().filter(|entry| *entry != "*");
    let named = named.map(|entry| parse(entry).ok_or_else(|| refuse(entry)));
    Ok(Some(named.collect::<Result<Vec<_>>>()?).filter(|named| named.len() == entries.len()))
}

impl Guard {
    pub(super) fn new(hosts: &[String], origins: &[String]) -> Result<Self> {
        let host = |text: &str| text.parse().ok().filter(is_plain);
        Ok(Self {
            hosts: allowed(hosts, host, "host: write one like `mcp.example.com`")?,
            origins: allowed(
                origins,
                WebOrigin::parse,
                "origin: write one like `https://example.com`",
            )?,
        })
    }

    /// Gives the origin of a request that comes from an allowed web page.
    pub(super) fn admit<B>(
        &self,
        request: &Request<B>,
        own_host: Option<&str>,
    ) -> Result<Option<HeaderValue>, Refusal> {
        check_hosts(request, |host| self.allows_host(host, own_host))?;
        let origins = request.headers().get_all(ORIGIN);
        match origins.iter().find(|origin| !self.allows_origin(origin)) {
            Some(origin) => Err(refuse("origin", origin.as_bytes(), "MCP_ALLOWED_ORIGINS")),
            None => Ok(origins.iter().next().cloned()),
        }
    }

    /// The author's routes answer any page, as in another framework, but not under a name that may
    /// have been rebound. An address cannot have been.
    pub(super) fn admit_to_routes<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let is_address =
            |host: Authority| host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        check_hosts(request, |host| {
            self.allows_host(host, None) || Authority::try_from(host).is_ok_and(is_address)
        })
    }

    fn allows_host(&self, given: &[u8], listening: Option<&str>) -> bool {
        let Some(hosts) =
            self.hosts.as_ref().filter(|_| listening.map(str::as_bytes) != Some(given))
        else {
            return true;
        };
        Authority::try_from(given).ok().filter(is_plain).is_some_and(|given| {
            let matches = |allowed: &Authority| {
                allowed.host().eq_ignore_ascii_case(given.host())
                    && allowed.port_u16().is_none_or(|port| given.port_u16() == Some(port))
            };
            is_loopback(given.host()) || hosts.iter().any(matches)
        })
    }

    fn allows_origin(&self, given: &HeaderValue) -> bool {
        let Some(origins) = &self.origins else { return true };
        let given = given.to_str().ok().and_then(WebOrigin::parse);
        given.is_some_and(|given| is_loopback(&given.host) || origins.contains(&given))
    }
}

fn check_hosts<B>(request: &Request<B>, allows: impl Fn(&[u8]) -> bool) -> Result<(), Refusal> {
    // A request with neither comes from within the process, or from no browser.
    let target = request.uri().authority().map(|authority| authority.as_str().as_bytes());
    let hosts = request.headers().get_all(HOST).iter().map(HeaderValue::as_bytes);
    match hosts.chain(target).find(|host| !allows(host)) {
        Some(host) => Err(refuse("host", host, "MCP_ALLOWED_HOSTS")),
        None => Ok(()),
    }
}

fn refuse(what: &str, value: &[u8], variable: &str) -> Refusal {
    let value = excerpt(&String::from_utf8_lossy(value));
    let setting = if what == "origin" && WebOrigin::parse(&value).is_none() {
        format!(
            "an origin without a host, such as `null` or `file://`, cannot be allowed by name, only \
             by `{variable}=*`, which admits every page"
        )
    } else {
        format!("add it to `{variable}`, or to `.allowed_{what}s(…)`")
    };
    Refusal::new(StatusCode::FORBIDDEN, format!("the {what} `{value}` is not allowed: {setting}"))
}

/// The answer to `OPTIONS`. A browser sends no token with it.
pub(super) fn preflight(request: &HeaderMap, methods: HeaderValue) -> Response<HttpBody> {
    let mut response = respond::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ALLOW, methods.clone());
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, methods);
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    // The names of `Mcp-Param-*` headers depend on the tool.
    if let Some(wanted) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

/// Lets the page at `origin` read a response.
pub(super) fn share_with(origin: HeaderValue, response: &mut HeaderMap) {
    let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after");
    response.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    response.append(header::VARY, HeaderValue::from_static("origin"));
}
