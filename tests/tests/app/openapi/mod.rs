//! `openapi!` and `Upstream`, against an API on loopback that keeps what it is sent.

mod habits;
mod items;
mod requests;
mod responses;
mod secrets;

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::{Body, Bytes},
    http::{Response, request::Parts},
};
use mcp_runtime::{Upstream, prelude::*, testing::Client};
use serde_json::Value;
use tokio::net::TcpListener;

mcp_runtime::openapi!(Requests = "documents/requests.yaml");

struct Api {
    url: String,
    received: Arc<Mutex<Vec<(Parts, Bytes)>>>,
}

impl Api {
    async fn start() -> Self {
        Self::answering(|_| Response::new("done".into())).await
    }

    async fn answering(
        answer: impl Fn(&Parts) -> Response<Body> + Clone + Send + Sync + 'static,
    ) -> Self {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let kept = Arc::clone(&received);
        let app = Router::new().fallback(move |parts: Parts, body: Bytes| {
            let response = answer(&parts);
            kept.lock().unwrap().push((parts, body));
            async { response }
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, received }
    }

    fn upstream<S>(&self) -> Upstream<S> {
        Upstream::new(&self.url).unwrap()
    }

    fn client(&self) -> Client {
        client(self.upstream())
    }

    fn count(&self) -> usize {
        self.received.lock().unwrap().len()
    }

    fn last(&self) -> (Parts, Bytes) {
        self.received.lock().unwrap().pop().expect("a request has come")
    }

    /// The request that a call makes.
    async fn sent(&self, tool: &str, arguments: Value) -> (Parts, Bytes) {
        let result = self.client().call(tool, arguments).await.unwrap();
        assert_eq!((result.is_error(), &*result.text()), (false, "done"));
        self.last()
    }

    /// Why a call makes no request.
    async fn refused(&self, tool: &str, arguments: Value) -> String {
        let result = self.client().call(tool, arguments).await.unwrap();
        assert_eq!((result.is_error(), self.count()), (true, 0), "{}", result.text());
        result.text()
    }
}

fn client(upstream: Upstream<Requests>) -> Client {
    Client::new(server![Requests].state(upstream).build().unwrap())
}
