//! The browser's way: the authorization request, the user's consent, and the provider's callback.
//!
//! What a step hands to the next is sealed, in the form and then in a cookie, so the server keeps
//! nothing until a user comes back. Consent is asked every time: a remembered one would let a
//! page, or any program on the user's machine, sign in unseen under a known client's id.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderMap, HeaderValue, Response, StatusCode,
    header::{LOCATION, ORIGIN},
};
use mcp_runtime_core::name::Scope;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::{
    browser::Cookies,
    callbacks::FLOW_LIFETIME,
    clients::OAuthClient,
    documents::{self, FetchFailure},
    from_now,
    grant::CODE_LIFETIME,
    grants::undecided,
    now,
    pages::{ConsentPage, ErrorPage},
    provider::{Denial, Proofs},
    server::{AuthorizationServer, OAuthError, Parameters},
};
use crate::{
    base::{Error, crypto, excerpt},
    outbound::is_loopback,
    transport::http::{HttpBody, respond},
};

const FORM_LIFETIME: Duration = Duration::from_mins(30);
/// With the rest of a flow, a request must fit in a cookie.
const LONGEST_REQUEST: usize = 2800;
pub(super) const CODE: &str = "code";

type Step = Result<Response<HttpBody>, ErrorPage>;

/// Where the client's answer goes.
#[derive(Clone, Serialize, Deserialize)]
struct ReturnAddress {
    /// As the client has written it.
    uri: String,
    state: Option<String>,
}

/// An authorization request that has passed every check.
#[derive(Serialize, Deserialize)]
struct AuthorizationRequest {
    /// The digest of the client's id.
    client: String,
    back: ReturnAddress,
    challenge: String,
    scopes: Vec<String>,
    expires: u64,
}

/// A sign-in that the user has allowed, while they are at the provider.
#[derive(Serialize, Deserialize)]
struct Flow {
    request: AuthorizationRequest,
    proofs: Proofs,
}

/// What an authorization code is the sealing of.
#[derive(Serialize, Deserialize)]
pub(super) struct Code {
    pub(super) family: String,
    pub(super) client: String,
    pub(super) redirect: String,
    pub(super) challenge: String,
    pub(super) expires: u64,
}

impl From<OAuthError> for ErrorPage {
    fn from(error: OAuthError) -> Self {
        Self { status: error.status, reason: error.description, back: None }
    }
}

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        OAuthError::from(error).into()
    }
}

impl AuthorizationServer {
    /// `GET /oauth/authorize`. `usual_scopes` stand in for a `scope` that is left out.
    pub(super) async fn authorize(
        &self,
        query: &Parameters,
        usual_scopes: Vec<String>,
        cookies: &mut Cookies<'_>,
    ) -> Step {
        let id = query.require("client_id")?;
        let document = documents::url_of(id);
        let client = self.client(id, document.as_ref()).await?;
        let unregistered = "The app has not registered the address that it wants its answer at.";
        let (uri, redirect) = client
            .redirect(query.get("redirect_uri")?)
            .ok_or_else(|| ErrorPage::bad_request(unregistered))?;
        let back =
            ReturnAddress { uri: uri.to_owned(), state: query.get("state")?.map(String::from) };
        let prepared = async {
            let request = self.check_request(query, id, back.clone(), usual_scopes)?;
            Ok::<_, OAuthError>((request, self.grants.provider.endpoints().await?))
        };
        let (request, endpoints) = match prepared.await {
            Ok(prepared) => prepared,
            Err(error) => {
                let url = self.failure(&back, error.code, &error.description)?;
                // Anyone can register any address, so only the user's own machine is told unasked.
                if is_loopback(&redirect) && error.status.is_client_error() {
                    return Ok(see_other(&url));
                }
                return Err(ErrorPage { back: Some(url.into()), ..error.into() });
            }
        };
        let browser = cookies.name_browser(FORM_LIFETIME);
        let sealed = self.keys.seal(&self.binding("form", &browser), &request)?;
        if sealed.len() > LONGEST_REQUEST {
            return Err(ErrorPage::bad_request("The app’s `state` and `scope` are too long."));
        }
        let page = ConsentPage {
            server: &self.title,
            client: client.name.as_deref(),
            document: document.as_ref(),
            redirect: &redirect,
            scopes: &request.scopes,
            provider: self.grants.provider.kind,
            provider_scopes: &endpoints.scopes,
            request: &sealed,
        };
        Ok(page.response())
    }

    async fn client(&self, id: &str, document: Option<&Url>) -> Result<OAuthClient, ErrorPage> {
        let Some(url) = document else {
            let unknown =
                "This server does not know the app. Remove the server from it, and add it again.";
            return self.registrations.find(id).ok_or_else(|| ErrorPage::bad_request(unknown));
        };
        self.documents.find(url).await.map_err(|failure| {
            let (status, why) = match failure {
                FetchFailure::Busy => {
                    (StatusCode::SERVICE_UNAVAILABLE, "the server is busy, so try again".to_owned())
                }
                FetchFailure::Passing(why) | FetchFailure::Final(why) => {
                    (StatusCode::BAD_REQUEST, why)
                }
            };
            let reason = format!("The app’s description at {url} cannot be used: {why}.");
            ErrorPage { status, reason, back: None }
        })
    }

    fn check_request(
        &self,
        query: &Parameters,
        client_id: &str,
        back: ReturnAddress,
        usual_scopes: Vec<String>,
    ) -> Result<AuthorizationRequest, OAuthError> {
        const CHALLENGE_LENGTH: usize = 43;

        if query.require("response_type")? != "code" {
            return Err(OAuthError::new(
                "unsupported_response_type",
                "`response_type` must be `code`",
            ));
        }
        let challenge = query.require("code_challenge")?;
        if query.get("code_challenge_method")? != Some("S256")
            || challenge.len() != CHALLENGE_LENGTH
        {
            return Err(OAuthError::invalid_request(
                "`code_challenge` must be of the method `S256`",
            ));
        }
        self.check_resource(query)?;
        let mut scopes = match query.get("scope")? {
            Some(asked) => asked.split_whitespace().map(String::from).collect(),
            None => usual_scopes,
        };
        // Every client gets a refresh token.
        scopes.retain(|scope| scope != "offline_access");
        scopes.sort();
        scopes.dedup();
        if scopes.iter().any(|scope| Scope::new(scope).is_err()) {
            return Err(OAuthError::new("invalid_scope", "`scope` must be of visible ASCII"));
        }
        Ok(AuthorizationRequest {
            client: crypto::sha256(client_id),
            back,
            challenge: challenge.to_owned(),
            scopes,
            expires: from_now(FORM_LIFETIME),
        })
    }

    /// `POST /oauth/consent`.
    pub(super) async fn consent(
        &self,
        form: &Parameters,
        headers: &HeaderMap,
        cookies: &mut Cookies<'_>,
    ) -> Step {
        let sealed = form.require("request")?;
        let is_own_page = headers.get_all(ORIGIN).iter().all(|origin| *origin == *self.issuer);
        let open = |browser| self.keys.open(&self.binding("form", browser), sealed);
        let request: Option<AuthorizationRequest> = cookies.browser().and_then(open);
        let Some(mut request) = request.filter(|request| is_own_page && now() < request.expires)
        else {
            let reason =
                "The form has expired, or was not opened in this browser. It needs cookies.";
            return Err(ErrorPage::bad_request(reason));
        };
        if form.get("decision")? != Some("allow") {
            return Ok(see_other(&self.failure(
                &request.back,
                "access_denied",
                "the user has said no",
            )?));
        }
        let endpoints = self.grants.provider.endpoints().await?;
        request.expires = from_now(FLOW_LIFETIME);
        let flow = Flow { request, proofs: Proofs::new() };
        let state = &flow.proofs.state;
        cookies.begin_flow(
            state,
            &self.keys.seal(&self.binding("flow", state), &flow)?,
            FLOW_LIFETIME,
        );
        Ok(see_other(&self.grants.provider.authorization_url(&endpoints, &flow.proofs)))
    }

    /// `GET /oauth/callback`.
    pub(super) async fn callback(&self, query: &Parameters, cookies: &mut Cookies<'_>) -> Step {
        let state = query.require("state")?;
        let open = |sealed| self.keys.open::<Flow>(&self.binding("flow", state), sealed);
        let Some(flow) = cookies.flow(state).and_then(open).filter(|it| now() < it.request.expires)
        else {
            let reason =
                "It has taken too long, has been finished, or was not begun in this browser.";
            return Err(ErrorPage::bad_request(reason));
        };
        cookies.end_flow(state);
        let back = flow.request.back.clone();
        if let Some(error) = query.get("error")? {
            let detail = excerpt(query.get("error_description")?.unwrap_or(error));
            tracing::info!(error = excerpt(error), detail, "the provider has not signed a user in");
            let is_passed_on = matches!(error, "access_denied" | "temporarily_unavailable");
            let code = if is_passed_on { error } else { "server_error" };
            return Ok(see_other(&self.failure(
                &back,
                code,
                &format!("the provider says: {detail}"),
            )?));
        }
        let providers_code = query.require("code")?.to_owned();
        let turn = self.callbacks.admit(state).await?;
        let turn = turn.ok_or_else(|| ErrorPage::bad_request("It has been finished already."))?;
        let begun = Arc::clone(&self.grants).detached(|grants| async move {
            let _turn = turn;
            let Flow { request, proofs } = flow;
            let AuthorizationRequest { client, back, challenge, scopes, .. } = request;
            let family = grants.begin(&client, &scopes, &proofs, &providers_code).await?;
            Ok(Code {
                family,
                client,
                redirect: back.uri,
                challenge,
                expires: from_now(CODE_LIFETIME),
            })
        });
        let (status, code, reason) = match begun.await {
            Ok(code) => {
                let code = self.keys.seal(&self.binding(CODE, ""), &code)?;
                return Ok(see_other(&self.answer_url(&back, &[("code", &code)])?));
            }
            Err(Denial::Refused(why)) => (StatusCode::FORBIDDEN, "access_denied", why),
            Err(Denial::Undecided(error)) => {
                (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable", undecided(&error))
            }
        };
        // The reason may name the account, which is for the user to see, and not for the client.
        let back = self.failure(&back, code, "the user could not be signed in")?;
        Err(ErrorPage { status, reason, back: Some(back.into()) })
    }

    fn failure(&self, back: &ReturnAddress, code: &str, description: &str) -> Result<Url, Error> {
        self.answer_url(back, &[("error", code), ("error_description", description)])
    }

    fn answer_url(&self, back: &ReturnAddress, answer: &[(&str, &str)]) -> Result<Url, Error> {
        let mut url = Url::parse(&back.uri).map_err(Error::other)?;
        let state = back.state.as_deref().map(|state| ("state", state));
        url.query_pairs_mut()
            .extend_pairs(answer)
            .extend_pairs(state)
            .append_pair("iss", &self.issuer);
        Ok(url)
    }
}

fn see_other(url: &Url) -> Response<HttpBody> {
    let mut response = respond::empty(StatusCode::SEE_OTHER);
    response.headers_mut().extend(HeaderValue::try_from(url.as_str()).map(|url| (LOCATION, url)));
    response
}

#[cfg(test)]
mod tests {
    use super::{Code, Flow};
    use crate::protocol::json;

    #[test]
    fn what_format_1_seals_is_read_and_written_alike() {
        let flow = concat!(
            r#"{"request":{"client":"c","back":{"uri":"http://127.0.0.1/back","state":"s"},"#,
            r#""challenge":"x","scopes":["read"],"expires":1},"#,
            r#""proofs":{"state":"t","verifier":"v","nonce":"n"}}"#
        );
        assert_eq!(json::text(&json::parse::<Flow>(flow).unwrap()), flow);
        let code = r#"{"family":"f","client":"c","redirect":"r","challenge":"x","expires":1}"#;
        assert_eq!(json::text(&json::parse::<Code>(code).unwrap()), code);
    }
}
