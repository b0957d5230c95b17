//! The server `counter` as a process of its own, since only a variable can make it trust a test's
//! certificate authority.

use std::{
    process::Stdio,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tests::{STATELESS, wire::PATIENCE};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

pub(super) const EVENT: &str = "number.counted";

pub(super) struct Counter {
    pub(super) child: Child,
    pub(super) client: Client,
    pub(super) log: Arc<Mutex<String>>,
}

impl Counter {
    pub(super) async fn start(variables: &[(&str, &str)]) -> Self {
        Self::run(Command::new(env!("CARGO_BIN_EXE_counter")), variables).await
    }

    pub(super) async fn with_descriptors(limit: usize, variables: &[(&str, &str)]) -> Self {
        let mut shell = Command::new("/bin/sh");
        let script = format!(r#"ulimit -n {limit} && exec "$0" "$@""#);
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_counter")]);
        Self::run(shell, variables).await
    }

    async fn run(mut command: Command, variables: &[(&str, &str)]) -> Self {
        command.args(["--http", "0"]).env_clear().envs(variables.iter().copied());
        let mut child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let url = loop {
            let line = timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().unwrap();
            if let Some(at) = line.find("http://127.0.0.1") {
                break line[at..].split_whitespace().next().unwrap().to_owned();
            }
        };
        let log = Arc::<Mutex<String>>::default();
        let written = Arc::clone(&log);
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                written.lock().unwrap().push_str(&(line + "\n"));
            }
        });
        let http = reqwest::Client::builder().no_proxy().read_timeout(PATIENCE).build().unwrap();
        Self { child, client: Client { http, url, token: "ada".to_owned() }, log }
    }

    /// As a deployment stops it.
    pub(super) async fn stop(mut self) {
        let id = self.child.id().unwrap().to_string();
        assert!(Command::new("kill").arg(id).status().await.unwrap().success());
        assert!(timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().success());
    }
}

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
}

impl Client {
    pub(super) fn of(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// A request without the headers that repeat its name and its arguments.
    pub(super) fn bare(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        self.http
            .post(&self.url)
            .bearer_auth(&self.token)
            .header("content-type", "application/json")
            .header("mcp-protocol-version", STATELESS.as_str())
            .header("mcp-method", method)
            .body(tests::request(STATELESS, &json!({}), 1, method, params).to_string())
    }

    pub(super) fn request(&self, method: &str, params: &Value) -> reqwest::RequestBuilder {
        let request = self.bare(method, params.clone());
        let request = request.header("mcp-name", params["name"].as_str().unwrap_or_default());
        match params["arguments"].get("step") {
            Some(step) => request.header("mcp-param-step", step.to_string()),
            None => request,
        }
    }

    /// The whole reply, unless the server is gone.
    pub(super) async fn try_ask(&self, method: &str, params: &Value) -> Option<Value> {
        let request = self.request(method, params).header("accept", "application/json");
        serde_json::from_slice(&request.send().await.ok()?.bytes().await.ok()?).ok()
    }

    pub(super) async fn result(&self, method: &str, params: &Value) -> Value {
        let reply = self.try_ask(method, params).await.unwrap();
        reply.get("result").unwrap_or_else(|| panic!("expected a result: {reply}")).clone()
    }

    pub(super) async fn error(&self, method: &str, params: &Value) -> Value {
        let reply = self.try_ask(method, params).await.unwrap();
        reply.get("error").unwrap_or_else(|| panic!("expected an error: {reply}")).clone()
    }

    /// Returns whether `emit` acknowledged every one of the numbers.
    pub(super) async fn try_count(&self, from: u64, to: u64) -> bool {
        let call = json!({ "name": "count", "arguments": { "from": from, "to": to } });
        let reply = self.try_ask("tools/call", &call).await;
        reply.is_some_and(|it| it["result"].is_object() && it["result"]["isError"] != true)
    }

    pub(super) async fn count(&self, from: u64, to: u64) {
        assert!(self.try_count(from, to).await);
    }

    pub(super) async fn stream(&self, cursor: &Value) -> Stream {
        let request = self.request("events/stream", &json!({ "name": EVENT, "cursor": cursor }));
        Stream { response: request.send().await.unwrap(), unread: Vec::new() }
    }
}

pub(super) struct Stream {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Stream {
    /// The parameters of the next notification, until the connection ends.
    pub(super) async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if let Some(json) = line.strip_prefix(b"data: ") {
                    return serde_json::from_slice::<Value>(json).unwrap().get("params").cloned();
                }
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }
}
