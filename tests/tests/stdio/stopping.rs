//! What a server still owes when its input ends, or it is told to stop.

use std::{
    io::{Cursor, Read, Write},
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use mcp_runtime::prelude::*;
use serde_json::json;
use tests::{HANDSHAKE, STATELESS, wire::Wire};

use crate::{begin, pipes::Pipes};

/// Gives a text of this length.
#[tool]
async fn long_text(length: usize) -> String {
    "x".repeat(length)
}

/// Never returns.
#[tool(task)]
async fn endless() {
    std::future::pending::<()>().await;
}

/// Counts the client's roots.
#[tool]
async fn count_roots(ctx: RequestContext) -> mcp_runtime::Result<usize> {
    Ok(ctx.roots("roots").await?.len())
}

fn app(grace: Duration) -> Server {
    let server = server![long_text, endless, count_roots];
    server.limits(|limits| limits.shutdown_grace = grace).build().unwrap()
}

/// The reader takes three times the grace. The clock stands still during each blocking read.
#[tokio::test(start_paused = true)]
async fn a_slow_but_steady_reader_gets_every_reply() {
    const GRACE: Duration = Duration::from_secs(1);
    const PIECE: u64 = 64 * 1024;
    for (replies, length) in [(1, 60 * PIECE), (60, PIECE)] {
        let params = json!({ "name": "long_text", "arguments": { "length": length } });
        let call = |id| tests::request(STATELESS, &json!({}), id, "tools/call", params.clone());
        let input: Vec<_> = (0..replies).map(|id| call(id).to_string()).collect();
        let (pipe, sink) = std::io::pipe().unwrap();
        let serving = tokio::spawn(app(GRACE).serve_streams(Cursor::new(input.join("\n")), sink));
        let pipe = Arc::new(pipe);
        let mut output = String::new();
        loop {
            let pipe = Arc::clone(&pipe);
            let read = move || std::io::read_to_string((&*pipe).take(PIECE)).unwrap();
            let piece = tokio::task::spawn_blocking(read).await.unwrap();
            if piece.is_empty() {
                break;
            }
            output += &piece;
            tokio::time::advance(GRACE / 20).await;
        }
        serving.await.unwrap().unwrap();
        assert_eq!(output.matches("}\n").count(), replies);
        assert!(output.len() as u64 > 60 * PIECE);
    }
}

#[test]
fn a_server_that_gives_up_a_reply_says_so() {
    let mut pipes = Pipes::new(&app(Duration::from_millis(50)));
    pipes.call(1, "long_text", json!({ "length": 2 << 20 }));
    pipes.end_input();
    let error = pipes.outcome().unwrap_err();
    assert!(error.to_string().contains("replies were given up"), "{error}");
}

#[test]
fn a_process_that_gives_up_a_reply_does_not_exit_0() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_process"));
    command.env("GRACE_MS", "50").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let request =
        tests::request(STATELESS, &json!({}), "x".repeat(2 << 20), "tools/list", json!({}));
    child.stdin.take().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_running_task_is_finished_at_the_end_of_input() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);

    /// Outlasts the client's input.
    #[tool(task)]
    async fn export() {
        tokio::time::sleep(Duration::from_millis(500)).await;
        IS_DONE.store(true, Ordering::SeqCst);
    }

    let mut pipes = Pipes::new(&server![export].build().unwrap());
    pipes.call(1, "export", json!({}));
    pipes.end_input();
    assert!(pipes.receive().unwrap()["result"]["taskId"].is_string());
    pipes.outcome().unwrap();
    assert!(IS_DONE.load(Ordering::SeqCst));
}

#[test]
fn a_task_gets_no_more_than_the_grace() {
    let mut pipes = Pipes::new(&app(Duration::from_millis(50)));
    pipes.call(1, "endless", json!({}));
    assert_eq!(pipes.receive().unwrap()["result"]["status"], "working");
    pipes.end_input();
    pipes.outcome().unwrap();
}

#[test]
fn an_open_question_ends_its_call_with_one_error_when_the_server_stops() {
    let server = app(Duration::from_hours(1));
    let mut wire = Wire::declaring(&server, HANDSHAKE, json!({ "roots": {} }));
    let id = begin(&mut wire, "count_roots");
    assert_eq!(wire.receive()["method"], "roots/list");
    server.shutdown();
    let reply = wire.reply_to(id);
    assert!(reply["result"]["isError"] == true || reply["error"].is_object(), "{reply}");
    assert!(wire.finish().iter().all(|message| message.get("method").is_some()));
}
