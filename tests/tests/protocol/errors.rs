//! What a client learns of an error, and of its causes.

use std::{error::Error as StdError, fmt, time::Duration};

use mcp_runtime::{Caller, Error, Result, prelude::*};
use serde_json::json;
use tests::{HANDSHAKE, MASKED, wire::Wire, without_id};

use crate::client::{Client, connect};

/// An error with a source, as thiserror makes them.
#[derive(Debug)]
struct Failed(&'static str, Option<Box<Failed>>);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl StdError for Failed {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.1.as_deref().map(|source| source as _)
    }
}

fn chain(messages: &[&'static str]) -> Failed {
    Failed(messages[0], (messages.len() > 1).then(|| Box::new(chain(&messages[1..]))))
}

fn refused() -> Failed {
    chain(&["no reply", "connection refused"])
}

/// Fails in the way that it is told to.
#[resource(uri = "fail://{how}")]
fn failure(how: String) -> Result<String> {
    Err(match how.as_str() {
        "down" => Error::unavailable("the tracker is down").with_source(refused()),
        "busy" => Error::rate_limited(Duration::from_millis(1500)),
        "other" => Error::other(refused()),
        code => Error::custom(code.parse().map_err(Error::other)?, "custom"),
    })
}

#[test]
fn a_source_reaches_the_client_unless_errors_are_masked() {
    let mut open = connect(server![failure].build());
    assert_eq!(
        open.read_error("fail://down"),
        json!({ "code": 503, "message": "the tracker is down: no reply: connection refused" })
    );
    assert_eq!(open.read_error("fail://other")["message"], "no reply: connection refused");
    assert_eq!(open.read_error("fail://x")["message"], "invalid digit found in string");

    let mut masked = connect(server![failure].mask_errors().build());
    let down = masked.read_error("fail://down");
    assert_eq!(without_id(&down["message"]), "the tracker is down (see ID in the server's log)");
    assert_eq!(without_id(&masked.read_error("fail://other")["message"]), MASKED);
}

#[test]
fn a_cause_that_the_message_quotes_is_not_repeated() {
    let error = Error::other(chain(&["saving: disk full", "disk full", "quota"]));
    assert_eq!(error.message(), "saving: disk full: quota");
}

#[test]
fn a_source_is_kept_apart_from_the_message() {
    let error = Error::not_found("no such issue").with_source(refused());
    assert_eq!(error.to_string(), "no such issue");
    assert_eq!(format!("{error:#}"), "no such issue: no reply: connection refused");
    assert!(error.clone().source().unwrap().is::<Failed>());
}

#[test]
fn a_rate_limit_says_how_long_to_wait() {
    let error = connect(server![failure].build()).read_error("fail://busy");
    assert_eq!((&error["code"], &error["data"]), (&json!(429), &json!({ "retryAfterMs": 1500 })));
}

#[test]
fn what_is_not_a_scope_never_reaches_a_challenge() {
    assert_eq!(Error::insufficient_scope(["issues:write"]).code(), 403);
    assert_eq!(Error::insufficient_scope(["a\", b"]).code(), -32603);
    assert_eq!(Error::insufficient_scope([""; 0]).code(), -32603);
}

#[test]
fn a_code_that_the_revision_forbids_is_not_sent() {
    let server = server![failure].build().unwrap();
    let (mut old, mut new) = (Wire::new(&server, HANDSHAKE), connect(Ok(server)));
    for (code, sent) in [(-32042, -32603), (-32002, -32602), (-32099, -32603), (-32001, -32001)] {
        assert_eq!(old.read_error(&format!("fail://{code}"))["code"], code);
        assert_eq!(new.read_error(&format!("fail://{code}"))["code"], sent);
        assert_eq!(Error::custom(code, "").code(), code);
    }
}

#[test]
fn a_callers_secret_is_never_printed() {
    let caller = Caller::new("ada").with_secret("tracker", "hunter2");
    assert_eq!((caller.secret("tracker"), caller.secret("wiki")), (Some("hunter2"), None));
    let printed = format!("{caller:?} {caller:#?}");
    assert!(printed.contains("tracker") && !printed.contains("hunter2"), "{printed}");
}

/// An API's error, which chooses how it is sent.
#[derive(Debug)]
struct ApiError(Failed);

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the API failed")
    }
}

impl StdError for ApiError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.0)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::not_found("no such issue").with_source(error.0)
    }
}

/// It has only `Display` and a conversion, and cannot leave its thread.
struct Local(std::rc::Rc<str>);

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Local> for Error {
    fn from(error: Local) -> Self {
        Self::custom(7, format!("converted {error}"))
    }
}

#[data]
struct Issue {
    number: u64,
}

/// Fails with causes.
#[tool]
async fn plain() -> Result<Issue, Failed> {
    Err(refused())
}

/// Fails with causes, and borrows.
#[tool]
#[allow(clippy::unnecessary_wraps, reason = "the type is what is tested")]
fn borrowing(name: &str) -> Option<Result<&str, Failed>> {
    Some(name.strip_prefix('#').ok_or_else(refused))
}

/// Fails with a boxed error.
#[tool]
fn boxed() -> Result<(), Box<dyn StdError>> {
    Err(refused().into())
}

/// Fails with anyhow's error.
#[tool]
fn any() -> anyhow::Result<()> {
    Err(refused().into())
}

/// Fails with the API's error.
#[tool]
fn close() -> Result<(), ApiError> {
    Err(ApiError(refused()))
}

#[resource(uri = "api://issue")]
async fn issue() -> Result<Issue, ApiError> {
    Err(ApiError(refused()))
}

#[prompt]
fn local() -> Result<String, Local> {
    Err(Local("here".into()))
}

#[test]
fn the_causes_of_any_error_type_reach_the_client() {
    let mut wire = connect(server![plain, borrowing, boxed, any].build());
    for tool in ["plain", "boxed", "any"] {
        assert_eq!(wire.refusal(tool, json!({})), "no reply: connection refused", "{tool}");
    }
    assert_eq!(wire.refusal("borrowing", json!({ "name": "4" })), "no reply: connection refused");
    assert_eq!(wire.text("borrowing", json!({ "name": "#4" })), "4");
}

fn locals() -> Result<Vec<Resource>, Local> {
    Err(Local("in a list".into()))
}

async fn numbers(_typed: String) -> Result<Vec<String>, ApiError> {
    Err(ApiError(refused()))
}

fn caused(_typed: String) -> Result<Vec<String>, Failed> {
    Err(refused())
}

#[resource(uri = "api://{repo}/{number}", list = locals)]
fn listed(
    #[arg(complete = caused)] repo: String,
    #[arg(complete = numbers)] number: u64,
) -> String {
    format!("{repo}{number}")
}

#[test]
fn a_conversion_is_used_for_every_function_that_a_macro_sees() {
    let mut wire = connect(server![issue, local, listed].build());
    let error = wire.read_error("api://issue");
    assert_eq!(error["code"], -32602);
    assert_eq!(error["message"], "no such issue: no reply: connection refused");
    let error = wire.error("prompts/get", json!({ "name": "local" }));
    assert_eq!(error, json!({ "code": 7, "message": "converted here" }));
    let error = wire.error("resources/list", json!({}));
    assert_eq!(error, json!({ "code": 7, "message": "converted in a list" }));

    let mut complete = |name: &str| {
        let reference = json!({ "type": "ref/resource", "uri": "api://{repo}/{number}" });
        let argument = json!({ "name": name, "value": "" });
        wire.error("completion/complete", json!({ "ref": reference, "argument": argument }))
    };
    assert_eq!(complete("number")["code"], -32602);
    assert_eq!(complete("repo")["message"], "no reply: connection refused");
}

#[test]
fn a_converted_error_chooses_its_code_and_whether_it_is_masked() {
    let server = server![issue, local, close, plain].mask_errors();
    let mut wire = connect(server.build());
    let error = wire.read_error("api://issue");
    let with_cause = "no such issue (see ID in the server's log)";
    assert_eq!(error["code"], -32602);
    assert_eq!(without_id(&error["message"]), with_cause);
    let error = wire.error("prompts/get", json!({ "name": "local" }));
    assert_eq!(error, json!({ "code": 7, "message": "converted here" }));
    assert_eq!(without_id(&wire.refusal("close", json!({}))), with_cause);
    assert_eq!(without_id(&wire.refusal("plain", json!({}))), MASKED);
}

/// Finds only the first issue.
#[tool]
fn find(number: u64) -> Result<Issue, ToolResult> {
    if number == 1 {
        return Ok(Issue { number });
    }
    Err(ToolResult::new([Content::text("no such issue"), Content::text("try 1")]))
}

#[test]
fn a_tool_can_fail_with_a_whole_result() {
    let mut wire = connect(server![find].mask_errors().build());
    assert_eq!(wire.listed("tools/list", "find")["outputSchema"]["required"], json!(["number"]));
    assert_eq!(wire.json("find", json!({ "number": 1 })), json!({ "number": 1 }));
    let failed = wire.call("find", json!({ "number": 2 }));
    assert_eq!(
        (&failed["isError"], &failed["content"][1]["text"]),
        (&json!(true), &json!("try 1"))
    );
}

#[tokio::test]
async fn a_librarys_error_gets_words_for_the_client_and_stays_on_the_server() {
    /// Read a port.
    #[tool]
    fn port(text: &str) -> mcp_runtime::Result<u16> {
        let port: u16 = text.parse().or_invalid_params("that is no port")?;
        let known = [80, 443].into_iter().find(|known| *known == port).or_fail("it is closed")?;
        Ok(anyhow::Context::context(u8::try_from(known), "a secret")?.into())
    }

    let client = mcp_runtime::testing::Client::new(server![port].build().unwrap());
    for (text, said) in
        [("80", "80"), ("x", "that is no port"), ("22", "it is closed"), ("443", "internal error")]
    {
        let text = client.call("port", json!({ "text": text })).await.unwrap().text();
        assert!(
            text.starts_with(said) && !text.contains("digit") && !text.contains("secret"),
            "{text}"
        );
    }
    assert_eq!(
        format!("{:#}", port("x").unwrap_err()),
        "that is no port: invalid digit found in string"
    );
}
