//! The protected resource metadata. It is public: any page may read it, and no token is needed.

use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW},
};

use super::{Endpoint, HttpBody, Refusal, guard, respond};
use crate::base::BoxFuture;

const METHODS: HeaderValue = HeaderValue::from_static("GET, HEAD");

/// The answer to come, if the request is for the metadata.
pub(super) fn answer<'a, B>(
    endpoint: &'a Endpoint,
    request: &Request<B>,
) -> Option<BoxFuture<'a, Response<HttpBody>>> {
    let resource = endpoint.settings.resource.as_ref()?;
    let path = Some(request.uri().path()).filter(|path| resource.has_metadata_at(path))?.to_owned();
    let method = request.method().clone();
    let headers = request.headers().clone();
    Some(Box::pin(async move {
        let name = endpoint.server.info.display_name();
        let mut response = match method {
            Method::GET | Method::HEAD => {
                match resource.metadata(&path, name, &endpoint.registry).await {
                    Ok(metadata) => respond::typed(respond::JSON, HttpBody::small(metadata)),
                    Err(error) => Refusal::from(error).response(endpoint),
                }
            }
            Method::OPTIONS => guard::preflight(&headers, METHODS),
            _ => Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "read the metadata with GET")
                .with_header(ALLOW, METHODS)
                .response(endpoint),
        };
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        response
    }))
}
