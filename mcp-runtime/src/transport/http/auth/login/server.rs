//! The authorization server's parts, its paths, and what all of them read and answer.

use std::{fmt, sync::Arc};

use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{self, ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW, CACHE_CONTROL},
    request::Parts,
};
use http_body::Body;
use reqwest::Url;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    LoginSettings,
    admission::Admission,
    browser::Cookies,
    callbacks::Callbacks,
    clients::Registrations,
    documents::Documents,
    grants::{GrantStore, Grants, undecided},
    pages::ErrorPage,
    provider::{App, ProviderClient},
};
use crate::{
    base::{Error, Lifecycle, Result, States, crypto},
    outbound::CallbackHosts,
    protocol::{StateKeys, json},
    request::Hub,
    store::Records,
    transport::http::{
        Endpoint, HttpBody,
        auth::{
            Hierarchy,
            oauth::{
                ProtectedResource,
                settings::{RESOURCE, checked_scopes, identifier},
            },
        },
        guard, post, respond,
    },
};

const LONGEST_QUERY: usize = 8 * 1024;

/// What a login needs of its server.
pub(crate) struct LoginServices<'a> {
    pub(crate) title: &'a str,
    pub(crate) keys: &'a StateKeys,
    pub(crate) store: &'a Arc<Records>,
    pub(crate) hub: &'a Arc<Hub>,
    pub(crate) lifecycle: &'a Arc<Lifecycle>,
    pub(crate) states: &'a Arc<States>,
    pub(crate) document_hosts: &'a CallbackHosts,
}

pub(crate) struct AuthorizationServer {
    /// The server's origin.
    pub(super) issuer: String,
    resource: Url,
    pub(super) title: String,
    /// They need the app's secret as well as the state key, which a store may hold.
    pub(super) keys: StateKeys,
    pub(super) registrations: Registrations,
    pub(super) documents: Documents,
    pub(super) callbacks: Callbacks,
    pub(crate) grants: Arc<Grants>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Metadata,
    Register,
    Token,
    Revoke,
    Authorize,
    Consent,
    Callback,
}

impl Route {
    pub(crate) fn at(path: &str) -> Option<Self> {
        Some(match path {
            "/.well-known/oauth-authorization-server" => Self::Metadata,
            "/oauth/register" => Self::Register,
            "/oauth/token" => Self::Token,
            "/oauth/revoke" => Self::Revoke,
            "/oauth/authorize" => Self::Authorize,
            "/oauth/consent" => Self::Consent,
            "/oauth/callback" => Self::Callback,
            _ => return None,
        })
    }

    fn method(self) -> &'static str {
        if matches!(self, Self::Metadata | Self::Authorize | Self::Callback) {
            "GET"
        } else {
            "POST"
        }
    }

    /// Whether a user's browser comes to it. The others read no cookie, so any page may call them.
    fn is_page(self) -> bool {
        matches!(self, Self::Authorize | Self::Consent | Self::Callback)
    }
}

impl AuthorizationServer {
    /// Checks settings that [lack](LoginSettings::lack) nothing. Nothing is fetched yet, so a server
    /// starts while its provider is away.
    pub(crate) fn new(
        settings: LoginSettings,
        hierarchy: &Hierarchy,
        services: &LoginServices<'_>,
    ) -> Result<(Self, ProtectedResource)> {
        let rules = settings.rules()?;
        let LoginSettings { provider, provider_url, provider_scopes, .. } = settings;
        let resource = settings.resource.unwrap_or_default();
        let url = identifier(&resource, "resource", RESOURCE)?;
        let issuer = url.origin().ascii_serialization();
        checked_scopes(&provider_scopes)?;
        let scopes = settings.first_scopes.as_deref().map(checked_scopes).transpose()?;
        let app = App {
            id: settings.client_id.unwrap_or_default().trim().to_owned(),
            // A secret that was read from a file ends in a line break.
            secret: settings.client_secret.unwrap_or_default().trim().to_owned(),
            callback: format!("{issuer}/oauth/callback"),
        };
        let keys = services.keys.with_secret(&app.secret);
        let registrations = Registrations(StateKeys::of_secret(&app.secret));
        let provider = ProviderClient::new(provider, provider_url, app, provider_scopes, &rules)?;
        let store = GrantStore::new(services, keys.clone(), format!("{url} {}", provider.realm));
        let admission = Admission {
            rules,
            caller: settings.caller,
            hierarchy: hierarchy.clone(),
            states: Arc::clone(services.states),
            store: Arc::clone(services.store),
            realm: provider.realm.clone(),
        };
        let server = Self {
            issuer: issuer.clone(),
            resource: url.clone(),
            title: services.title.to_owned(),
            keys,
            registrations,
            documents: Documents::new(services.document_hosts.clone()),
            callbacks: Callbacks::new(Arc::clone(services.store)),
            grants: Arc::new(Grants { store, provider, admission }),
        };
        Ok((server, ProtectedResource::new(resource, url, issuer, None, scopes, String::new())))
    }

    /// Says what an operator should know when the server starts.
    pub(crate) fn warn(&self, endpoint: &Endpoint) {
        if !endpoint.server.lifecycle.has_successors {
            tracing::warn!(
                "there is no store, so a restart signs everybody out: set `MCP_STORE_URL`"
            );
        }
        let has_scopes = !endpoint.registry.all_scopes().is_empty();
        if has_scopes && self.grants.admission.caller.is_none() {
            tracing::warn!(
                "nobody can use the items that have `scopes`: grant them in `Login::caller`"
            );
        }
    }

    pub(crate) async fn answer<B: Body<Error: fmt::Display>>(
        &self,
        endpoint: &Endpoint,
        route: Route,
        request: Request<B>,
    ) -> Response<HttpBody> {
        let (parts, body) = request.into_parts();
        let method = HeaderValue::from_static(route.method());
        let mut response = if parts.method == Method::OPTIONS && !route.is_page() {
            guard::preflight(&parts.headers, method)
        } else if parts.method != route.method() {
            let mut response = respond::empty(StatusCode::METHOD_NOT_ALLOWED);
            response.headers_mut().insert(ALLOW, method);
            response
        } else {
            match post::read_small(endpoint, body).await {
                Ok(body) => self.serve(endpoint, route, &parts, &body).await,
                Err(refusal) => refusal.response(endpoint),
            }
        };
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if !route.is_page() {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        }
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("5"));
        }
        response
    }

    async fn serve(
        &self,
        endpoint: &Endpoint,
        route: Route,
        parts: &Parts,
        body: &[u8],
    ) -> Response<HttpBody> {
        let query = parts.uri.query().unwrap_or_default();
        if query.len() > LONGEST_QUERY {
            let page = ErrorPage::bad_request("The address is too long.");
            return ErrorPage { status: StatusCode::URI_TOO_LONG, ..page }.response(&self.title);
        }
        let given =
            Parameters::parse(if parts.method == Method::GET { query.as_bytes() } else { body });
        let headers = &parts.headers;
        let scopes = || endpoint.settings.first_scopes(&endpoint.registry);
        let mut cookies = Cookies::of(headers, self.resource.scheme() == "https");
        let page = match route {
            Route::Metadata => return answer(StatusCode::OK, Ok(self.metadata(scopes()))),
            Route::Register => {
                return answer(StatusCode::CREATED, self.registrations.register(body));
            }
            Route::Token => return answer(StatusCode::OK, self.token(&given, headers).await),
            Route::Revoke => {
                return answer(
                    StatusCode::OK,
                    self.revoke(&given, headers).await.map(|()| json!({})),
                );
            }
            Route::Authorize => self.authorize(&given, scopes(), &mut cookies).await,
            Route::Consent => self.consent(&given, headers, &mut cookies).await,
            Route::Callback => self.callback(&given, &mut cookies).await,
        };
        let mut response = page.unwrap_or_else(|page| page.response(&self.title));
        cookies.write(response.headers_mut());
        response
    }

    /// Under RFC 8414.
    fn metadata(&self, mut scopes: Vec<String>) -> Value {
        let at = |path| format!("{}/oauth/{path}", self.issuer);
        let methods = ["none", "client_secret_basic", "client_secret_post"];
        // Some clients keep a refresh token only if they could ask for this.
        scopes.push("offline_access".to_owned());
        json!({
            "issuer": self.issuer,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "revocation_endpoint": at("revoke"),
            "scopes_supported": scopes,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": methods,
            "revocation_endpoint_auth_methods_supported": methods,
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
        })
    }

    /// What a sealed value opens with: its purpose, this server, and whose it is.
    pub(super) fn binding(&self, purpose: &str, owner: &str) -> String {
        crypto::digest(&[purpose, self.resource.as_str(), owner])
    }

    /// Checks that tokens are wanted for this server alone. Some clients name none, or add a query.
    pub(super) fn check_resource(&self, given: &Parameters) -> Result<(), OAuthError> {
        let place = |url: &Url| (url.origin(), url.path().trim_end_matches('/').to_owned());
        let is_ours =
            |text: &str| Url::parse(text).is_ok_and(|url| place(&url) == place(&self.resource));
        if given.all("resource").all(is_ours) {
            return Ok(());
        }
        Err(OAuthError::new("invalid_target", format!("`resource` must be {}", self.resource)))
    }
}

fn answer(status: StatusCode, outcome: Result<impl Serialize, OAuthError>) -> Response<HttpBody> {
    let (status, json) = match outcome {
        Ok(body) => (status, json::text(&body)),
        Err(error) => (error.status, json::text(&error)),
    };
    let mut response = respond::typed(status, respond::JSON, HttpBody::small(json));
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="clients""#);
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

/// A failure in the terms of RFC 6749.
#[derive(Serialize)]
pub(super) struct OAuthError {
    #[serde(skip)]
    pub(super) status: StatusCode,
    #[serde(rename = "error")]
    pub(super) code: &'static str,
    #[serde(rename = "error_description")]
    pub(super) description: String,
}

impl OAuthError {
    pub(super) fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, code, description: description.into() }
    }

    pub(super) fn invalid_request(description: impl Into<String>) -> Self {
        Self::new("invalid_request", description)
    }
}

/// A failure of the provider or the store is never `invalid_grant`, on which a client signs out.
impl From<Error> for OAuthError {
    fn from(error: Error) -> Self {
        let failure = Self::new("temporarily_unavailable", undecided(&error));
        Self { status: StatusCode::SERVICE_UNAVAILABLE, ..failure }
    }
}

/// A query or a form. An empty value counts as absent.
pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn parse(text: &[u8]) -> Self {
        Self(
            form_urlencoded::parse(text)
                .into_owned()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        )
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn get(&self, name: &'static str) -> Result<Option<&str>, OAuthError> {
        let first = self.all(name).next();
        if self.all(name).any(|value| Some(value) != first) {
            return Err(OAuthError::invalid_request(format!("`{name}` is given twice")));
        }
        Ok(first)
    }

    pub(super) fn require(&self, name: &'static str) -> Result<&str, OAuthError> {
        let missing =
            || OAuthError::invalid_request(format!("the query or the form has no `{name}`"));
        self.get(name)?.ok_or_else(missing)
    }
}
