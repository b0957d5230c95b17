//! A client for tests on tokio's paused clock.
//!
//! It calls the HTTP service directly, so the server runs on the test's runtime and reads its clock.
//! Over stdio, a server moves to a runtime with more threads. Handlers must be `async`, because the
//! clock would not wait for one that runs on another thread.

use std::{future::poll_fn, pin::Pin};

use axum::{
    body::{Bytes, HttpBody as _},
    http::Request,
};
use mcp_runtime::{HttpBody, HttpService, Revision, Server};
use serde_json::{Value, json};
use tower_service::Service;

pub(crate) struct DirectClient {
    service: HttpService,
    revision: Revision,
    capabilities: Value,
    session: Option<String>,
    next_id: u64,
}

impl DirectClient {
    /// Connects as a client that can be asked and that takes tasks.
    pub(crate) async fn connect(server: &Server, revision: Revision) -> Self {
        let capabilities =
            json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        let service = server.http_service().unwrap();
        let mut client = Self { service, revision, capabilities, session: None, next_id: 0 };
        if !revision.is_stateless() {
            client.request("initialize", tests::hello(revision, &client.capabilities)).await;
        }
        client
    }

    pub(crate) fn with_revision(self, revision: Revision) -> Self {
        Self { revision, ..self }
    }

    pub(crate) async fn send(&mut self, message: &Value) -> Messages {
        let name = ["name", "taskId"].iter().find_map(|key| message["params"][key].as_str());
        let mut request = Request::post("/mcp");
        for (header, value) in [
            ("host", Some("localhost")),
            ("accept", Some("application/json, text/event-stream")),
            ("content-type", Some("application/json")),
            ("mcp-protocol-version", Some(self.revision.as_str())),
            ("mcp-session-id", self.session.as_deref()),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", name),
            ("authorization", Some("Bearer ada")),
        ] {
            request =
                value.into_iter().fold(request, |request, value| request.header(header, value));
        }
        let Ok(response) = self.service.call(request.body(message.to_string()).unwrap()).await;
        if let Some(session) = response.headers().get("mcp-session-id") {
            self.session = Some(session.to_str().unwrap().to_owned());
        }
        Messages { body: response.into_body(), unread: String::new() }
    }

    pub(crate) async fn begin(&mut self, method: &str, params: Value) -> Messages {
        self.next_id += 1;
        let request =
            tests::request(self.revision, &self.capabilities, self.next_id, method, params);
        self.send(&request).await
    }

    /// Opens a handshake client's stream of notifications.
    pub(crate) async fn open_stream(&mut self) -> Messages {
        let request = Request::get("/mcp")
            .header("host", "localhost")
            .header("accept", "text/event-stream")
            .header("authorization", "Bearer ada")
            .header("mcp-session-id", self.session.as_deref().unwrap());
        let Ok(response) = self.service.call(request.body(String::new()).unwrap()).await;
        Messages { body: response.into_body(), unread: String::new() }
    }

    /// Sends a request, and gives the whole reply.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params).await.next().await
    }
}

/// The body of a response: one message, or a stream of them.
pub(crate) struct Messages {
    body: HttpBody,
    unread: String,
}

impl Messages {
    /// Waits for the body to end.
    pub(crate) async fn end(mut self) {
        while self.frame().await.is_some() {}
    }

    /// The next piece of the body, as a connection takes it.
    pub(crate) async fn frame(&mut self) -> Option<Bytes> {
        let frame = poll_fn(|cx| Pin::new(&mut self.body).poll_frame(cx)).await?;
        Some(frame.unwrap().into_data().unwrap())
    }

    pub(crate) async fn next(&mut self) -> Value {
        loop {
            if let Some(end) = self.unread.find('\n') {
                let line: String = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix("data: ") {
                    return serde_json::from_str(data).unwrap();
                }
            } else if let Some(frame) = self.frame().await {
                self.unread += str::from_utf8(&frame).unwrap();
            } else {
                return serde_json::from_str(&self.unread).expect("one more message");
            }
        }
    }
}
