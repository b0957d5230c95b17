use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Output, Stdio},
    sync::mpsc::channel,
};

use serde_json::{Value, json};
use tests::{STATELESS, wire::PATIENCE};

use crate::text;

const AN_HOUR: u64 = 3_600_000;

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_process"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn call(child: &mut Child, id: u64, name: &str, ms: impl Into<Option<u64>>) {
    let arguments = ms.into().map_or(json!({}), |ms| json!({ "ms": ms }));
    let params = json!({ "name": name, "arguments": arguments });
    let request = tests::request(STATELESS, &json!({}), id, "tools/call", params);
    writeln!(child.stdin.as_mut().unwrap(), "{request}").unwrap();
}

fn receive(child: &mut Child) -> Value {
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    serde_json::from_str(&line).unwrap()
}

/// Closes stdin, unless it was taken, and gives the replies in the order of their ids.
fn finish(child: Child) -> (Vec<Value>, String) {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let Output { status, stdout, stderr } =
        receiver.recv_timeout(PATIENCE).expect("the server exits");
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{status}: {stderr}");
    let parse = |line: std::io::Result<String>| serde_json::from_str(&line.unwrap()).unwrap();
    let mut replies: Vec<Value> = stdout.lines().map(parse).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    (replies, stderr)
}

#[test]
fn whatever_is_printed_goes_to_stderr() {
    let mut child = command().spawn().unwrap();
    call(&mut child, 1, "noisy", None);
    let (replies, stderr) = finish(child);
    assert_eq!(replies.len(), 1);
    assert_eq!(stderr, "a line\nhalf a linea child\n");
}

#[test]
fn a_child_reads_nothing_of_the_protocol() {
    let mut child = command().spawn().unwrap();
    call(&mut child, 1, "cat", None);
    assert_eq!(text(&receive(&mut child)["result"]), "0");
    assert!(finish(child).0.is_empty());
}

#[test]
fn every_request_is_answered_before_the_end_of_input_ends_the_server() {
    let mut child = command().spawn().unwrap();
    (1..=5).for_each(|id| call(&mut child, id, "block", 400 / id));
    let (replies, _) = finish(child);
    assert_eq!(replies.iter().map(|reply| text(&reply["result"])).collect::<Vec<_>>(), ["done"; 5]);
}

#[test]
fn the_wait_at_the_end_of_input_is_bounded() {
    let mut child = command().env("GRACE_MS", "50").spawn().unwrap();
    call(&mut child, 1, "block", AN_HOUR);
    let (replies, _) = finish(child);
    assert_eq!(replies[0]["error"]["message"], "the server stopped before this request was done");
}

#[test]
fn sigterm_ends_the_server_while_stdin_is_open_and_a_tool_blocks() {
    let mut child = command().spawn().unwrap();
    call(&mut child, 1, "block", AN_HOUR);
    call(&mut child, 2, "block", 0);
    assert_eq!(receive(&mut child)["id"], 2);
    let _open = child.stdin.take();
    assert!(
        Command::new("sh")
            .args(["-c", "kill -TERM $0", &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(finish(child).0[0]["error"]["code"], 503);
}

#[test]
fn a_closed_stdout_ends_an_idle_server() {
    let mut child = command().spawn().unwrap();
    let _open = child.stdin.take();
    drop(child.stdout.take());
    assert_eq!(finish(child).1, "");
}

#[test]
fn a_panic_goes_to_the_log() {
    let mut child = command().spawn().unwrap();
    call(&mut child, 1, "boom", None);
    let (replies, stderr) = finish(child);
    assert_eq!(replies[0]["error"]["code"], -32603);
    assert!(stderr.contains("a handler panicked") && stderr.contains("a secret"), "{stderr}");
}

#[test]
fn a_panics_text_forges_no_line_of_the_log() {
    let mut child = command().spawn().unwrap();
    call(&mut child, 1, "forge", None);
    let (replies, stderr) = finish(child);
    assert_eq!(replies[0]["error"]["code"], -32603);
    assert!(stderr.contains(r"bad name\nINFO all is well"), "{stderr}");
    assert!(!stderr.contains("\nINFO all") && !stderr.contains('\u{1b}'), "{stderr}");
}

#[test]
fn a_bad_setting_stops_the_start_and_names_its_variable() {
    let output = command().env("MCP_STATE_KEY", "hunter2").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && stderr.contains("`MCP_STATE_KEY` must be 64 hex digits"),
        "{stderr}"
    );
    assert!(!stderr.contains("hunter2"));
}

#[test]
fn a_masked_error_is_on_stderr_though_the_program_has_set_up_no_log() {
    let mut child = command().env("MASKED", "1").spawn().unwrap();
    let request = tests::request(STATELESS, &json!({}), 1, "tools/call", json!({ "name": "fail" }));
    writeln!(child.stdin.as_mut().unwrap(), "{request}").unwrap();
    let (replies, stderr) = finish(child);
    let message = text(&replies[0]["result"]);
    assert_eq!(tests::without_id(message), tests::MASKED);
    let id = message.split(' ').nth(3).unwrap();
    let line = stderr.lines().find(|line| line.contains(id)).unwrap();
    assert!(line.contains("no ledger: disk full") && line.contains("`.mask_errors()`"), "{line}");
}

#[test]
fn instructions_that_a_client_would_cut_give_a_warning_at_the_start() {
    for (length, is_cut) in [(4096, false), (4097, true)] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_process"));
        let output = command.env("INSTRUCTIONS", "é".repeat(length)).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            log.contains("Claude Code gives its model only the first 4096"),
            is_cut,
            "{log}"
        );
    }
}
