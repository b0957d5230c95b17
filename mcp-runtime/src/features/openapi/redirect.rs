//! Which redirects are followed. None leaves the request's origin, so credentials stay there.

use http::{
    Method, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
};
use reqwest::{Request, Response, Url};

pub(super) const MOST_REDIRECTS: usize = 10;

pub(super) fn location(response: &Response) -> Option<Url> {
    let written = String::from_utf8_lossy(response.headers().get(LOCATION)?.as_bytes());
    response.url().join(&written).ok()
}

/// Makes `request` the one that its `response` redirects to. Returns whether that is to be sent.
pub(super) fn follow(request: &mut Request, response: &Response) -> bool {
    let Some(target) = location(response).filter(|it| it.origin() == request.url().origin()) else {
        return false;
    };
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
    *request.url_mut() = target;
    true
}
