//! The author's own routes, beside the endpoint.

use std::{
    error::Error as StdError,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tower_service::Service;

use super::{HttpBody, respond};
use crate::base::{BoxFuture, workers::unless_panicking};

type BoxError = Box<dyn StdError + Send + Sync>;

/// A tower service that [`routes`](crate::ServerBuilder::routes) takes, such as an axum `Router`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot serve routes",
    label = "needs a tower service of HTTP requests, such as an axum `Router`",
    note = "a `Router` that has state needs `.with_state(…)` first"
)]
pub trait Routes: Send + Sync + 'static {
    #[doc(hidden)]
    fn serve(&self, request: Request<Incoming>) -> BoxFuture<'static, Response<AnyBody>>;
}

#[diagnostic::do_not_recommend]
impl<S, B> Routes for S
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + Sync + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn serve(&self, request: Request<Incoming>) -> BoxFuture<'static, Response<AnyBody>> {
        let mut service = self.clone();
        let answer = async move {
            poll_fn(|cx| service.poll_ready(cx)).await.map_err(Into::into)?;
            service.call(request).await.map_err(Into::into)
        };
        Box::pin(async {
            let answer = unless_panicking(answer).await;
            match answer.unwrap_or_else(|| Err(BoxError::from("it panicked"))) {
                Ok(response) => response.map(|body| AnyBody::Foreign(Box::pin(body))),
                Err(error) => {
                    tracing::error!(%error, "a route failed");
                    respond::empty(StatusCode::INTERNAL_SERVER_ERROR).map(AnyBody::Own)
                }
            }
        })
    }
}

type NextFrame = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// A [`Body`] with any error.
pub trait ForeignBody: Send {
    fn poll_boxed(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame;
    fn length(&self) -> SizeHint;
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send> ForeignBody for B {
    fn poll_boxed(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        self.poll_frame(cx).map_err(Into::into)
    }

    fn length(&self) -> SizeHint {
        self.size_hint()
    }
}

/// The body of any response of a listener.
pub enum AnyBody {
    Own(HttpBody),
    Foreign(Pin<Box<dyn ForeignBody>>),
}

impl Body for AnyBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> NextFrame {
        match self.get_mut() {
            Self::Own(body) => Pin::new(body).poll_boxed(cx),
            Self::Foreign(body) => body.as_mut().poll_boxed(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Own(body) if body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Own(body) => body.size_hint(),
            Self::Foreign(body) => (**body).length(),
        }
    }
}
