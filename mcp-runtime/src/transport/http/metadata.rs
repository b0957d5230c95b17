//! The protected resource metadata. It is public: any page may read it, and no token is needed.

use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{ACCESS_CONTROL_ALLOW_ORIGIN, ALLOW},
    request::Parts,
};

use super::{Endpoint, HttpBody, Refusal, auth::oauth::ProtectedResource, guard, respond};

const METHODS: HeaderValue = HeaderValue::from_static("GET, HEAD");

pub(super) async fn answer(
    endpoint: &Endpoint,
    resource: &ProtectedResource,
    request: &Parts,
) -> Response<HttpBody> {
    let name = endpoint.server.info.display_name();
    let mut response = match request.method {
        Method::GET | Method::HEAD => {
            match resource.metadata(request.uri.path(), name, &endpoint.registry).await {
                Ok(json) => respond::typed(StatusCode::OK, respond::JSON, HttpBody::small(json)),
                Err(error) => Refusal::from(error).response(endpoint),
            }
        }
        Method::OPTIONS => guard::preflight(&request.headers, METHODS),
        _ => Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "read the metadata with GET")
            .with_header(ALLOW, METHODS)
            .response(endpoint),
    };
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response
}
