//! `--reload` on stdio.

use std::{
    fs,
    io::{Read, Write},
    process::{Command, Stdio},
};

use mcp_runtime::Revision;
use serde_json::{Value, json};
use tests::{
    ERAS, HANDSHAKE, STATELESS,
    rebuilt::Running,
    wire::{PATIENCE, Wire},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_rebuilt");

fn start(revision: Revision) -> (Running, Wire) {
    let (server, wire) = Running::start(PROGRAM, &["--reload", "--trace", "trace"], revision);
    let tasks = json!({ "io.modelcontextprotocol/tasks": {} });
    let mut wire = wire.connect(json!({ "elicitation": { "form": {} }, "extensions": tasks }));
    assert_eq!(call(&mut wire, "which"), "first");
    wire.others.clear();
    (server, wire)
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text: {result}"))
}

fn call(wire: &mut Wire, tool: &str) -> String {
    text(&wire.call(tool, json!({}))).to_owned()
}

/// Takes the next message with this method.
fn next(wire: &mut Wire, method: &str) -> Value {
    loop {
        if let Some(at) = wire.others.iter().position(|message| message["method"] == method) {
            return wire.others.remove(at);
        }
        let message = wire.receive();
        wire.others.push(message);
    }
}

/// Begins a call that runs until the file `gate` is made.
fn begin_waiting(wire: &mut Wire) -> u64 {
    let params =
        json!({ "name": "wait", "arguments": { "gate": "gate" }, "_meta": { "progressToken": 1 } });
    let id = wire.begin("tools/call", params);
    next(wire, "notifications/progress");
    id
}

fn signal(name: &str, pid: &str) -> bool {
    Command::new("sh").args(["-c", "kill -$0 $1", name, pid]).output().unwrap().status.success()
}

fn await_end(pid: &str) {
    let start = std::time::Instant::now();
    while signal("0", pid) {
        assert!(start.elapsed() < PATIENCE, "the process {pid} runs on");
        std::thread::sleep(PATIENCE / 2000);
    }
}

#[test]
fn a_new_tool_is_callable_and_a_running_call_finishes_on_the_old_build() {
    for revision in ERAS {
        let (mut server, mut wire) = start(revision);
        let (old, waiting) = (call(&mut wire, "pid"), begin_waiting(&mut wire));
        server.rebuild("second");
        assert_eq!([call(&mut wire, "which"), call(&mut wire, "added")], ["second", "new"]);
        fs::write(server.path("gate"), "").unwrap();
        assert_eq!(text(&wire.reply_to(waiting)["result"]), "first");
        await_end(&old);

        let last = wire.begin("tools/call", json!({ "name": "which" }));
        let replies: Vec<_> = wire.finish().into_iter().filter(|it| !it["id"].is_null()).collect();
        assert_eq!(replies.iter().map(|reply| &reply["id"]).collect::<Vec<_>>(), [last]);
        assert!(server.child.wait().unwrap().success());
        // The trace has what the client saw, once.
        let trace = fs::read_to_string(server.path("trace")).unwrap();
        assert_eq!((trace.matches("\"added\"").count(), trace.contains("reload")), (1, false));
    }
}

#[test]
fn a_session_keeps_its_terms_and_settings_and_hears_of_each_list() {
    let (server, mut wire) = start(HANDSHAKE);
    wire.result("logging/setLevel", json!({ "level": "debug" }));
    wire.error("logging/setLevel", json!({ "level": "loud" }));
    wire.result("resources/subscribe", json!({ "uri": "wiki://page" }));
    let asking = wire.begin("tools/call", json!({ "name": "ask" }));
    let question = next(&mut wire, "elicitation/create");
    server.rebuild("second");
    for list in ["tools", "prompts", "resources"] {
        next(&mut wire, &format!("notifications/{list}/list_changed"));
    }
    assert_eq!(call(&mut wire, "which"), "second");
    assert_eq!(next(&mut wire, "notifications/message")["params"]["level"], "debug");
    wire.call("edit", json!({}));
    next(&mut wire, "notifications/resources/updated");

    let mut confirm = |id: u64, question: Option<Value>| {
        let question = question.unwrap_or_else(|| next(&mut wire, "elicitation/create"));
        let yes = json!({ "action": "accept", "content": { "confirm": true } });
        wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes }));
        let reply = wire.reply_to(id);
        (text(&reply["result"]).to_owned(), wire.begin("tools/call", json!({ "name": "ask" })))
    };
    let (build, asking) = confirm(asking, Some(question));
    assert_eq!([build, confirm(asking, None).0], ["first", "second"]);
}

#[test]
fn a_listen_stays_one_stream_and_hears_of_the_lists_that_it_asked_for() {
    let (server, mut wire) = start(STATELESS);
    let filter = json!({ "toolsListChanged": true, "eventsListChanged": true, "resourceSubscriptions": ["wiki://page"] });
    let id = wire.begin("subscriptions/listen", json!({ "notifications": filter }));
    next(&mut wire, "notifications/subscriptions/acknowledged");
    assert_eq!(wire.result("tools/list", json!({}))["ttlMs"], 0);
    for build in ["second", "third"] {
        let old = call(&mut wire, "pid");
        server.rebuild(build);
        let change = next(&mut wire, "notifications/tools/list_changed");
        assert_eq!(change["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
        next(&mut wire, "notifications/events/list_changed");
        await_end(&old);
        wire.call("edit", json!({}));
        next(&mut wire, "notifications/resources/updated");
    }
    let rest = wire.finish();
    assert!(matches!(&rest[..], [end] if end["id"] == id && end["result"].is_object()), "{rest:?}");
}

#[test]
fn a_stream_of_events_goes_on_and_has_a_gap_unless_the_store_lasts() {
    let (server, mut wire) = start(STATELESS);
    let id = wire.begin("events/stream", json!({ "name": "rung" }));
    let has_gap =
        |wire: &mut Wire| next(wire, "notifications/events/active")["params"]["truncated"] == true;
    let heard = |wire: &mut Wire| {
        next(wire, "notifications/events/event")["params"]["data"]["build"].clone()
    };
    assert!(!has_gap(&mut wire));
    server.rebuild("stored");
    assert!(has_gap(&mut wire));
    wire.call("ring", json!({ "gate": "." }));
    assert_eq!(heard(&mut wire), "stored");

    let params =
        json!({ "name": "ring", "arguments": { "gate": "gate" }, "_meta": { "progressToken": 1 } });
    let ringing = wire.begin("tools/call", params);
    next(&mut wire, "notifications/progress");
    server.rebuild("stored again");
    assert!(!has_gap(&mut wire));
    wire.call("ring", json!({ "gate": "." }));
    fs::write(server.path("gate"), "").unwrap();
    wire.reply_to(ringing);
    assert_eq!([heard(&mut wire), heard(&mut wire)], ["stored again", "stored"]);
    let rest = wire.finish();
    assert!(matches!(&rest[..], [end] if end["id"] == id && end["result"].is_object()), "{rest:?}");
}

#[test]
fn a_round_of_questions_and_a_task_go_on_across_a_reload() {
    let (server, mut wire) = start(STATELESS);
    let round = wire.call("ask", json!({}));
    let task = json!({ "taskId": wire.call("work", json!({ "gate": "gate" }))["taskId"] });
    server.rebuild("second");

    let key = round["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({ key: { "action": "accept", "content": { "confirm": true } } });
    let retry = json!({ "name": "ask", "arguments": {}, "requestState": round["requestState"], "inputResponses": answers });
    assert_eq!(text(&wire.result("tools/call", retry)), "second");

    assert_eq!(wire.result("tasks/get", task.clone())["status"], "working");
    fs::write(server.path("gate"), "").unwrap();
    let mut polls = std::iter::repeat_with(|| wire.result("tasks/get", task.clone())).take(100_000);
    assert_eq!(text(&polls.find(|task| task["status"] != "working").unwrap()["result"]), "first");
}

#[test]
fn a_cancellation_finds_the_old_build() {
    let (server, mut wire) = start(HANDSHAKE);
    let (old, id) = (call(&mut wire, "pid"), begin_waiting(&mut wire));
    server.rebuild("second");
    let params = json!({ "requestId": id });
    wire.send(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
    await_end(&old);
    assert!(wire.finish().iter().all(|message| message["id"].is_null()));
}

#[test]
fn a_build_that_does_not_start_leaves_the_last_good_one_serving() {
    let (server, mut wire) = start(STATELESS);
    for length in [0, 100, 100_000] {
        server.replace(|bytes| bytes.truncate(length));
        assert!(server.says("did not start").ends_with("so the last good one serves on"));
        assert_eq!(call(&mut wire, "which"), "first");
    }
    server.build("failing");
    server.says("this build is broken");
    server.says("exit status: 1");
    server.build("hanging");
    server.says("hanging");
    server.says("is not ready after 3 seconds, and the last good one serves until it is");
    assert_eq!(call(&mut wire, "which"), "first");
    fs::remove_file(server.path("server")).unwrap();
    server.rebuild("second");
    assert_eq!(call(&mut wire, "which"), "second");
}

#[test]
fn a_crash_fails_only_its_calls_and_a_build_that_keeps_crashing_gives_way() {
    for revision in ERAS {
        let (server, mut wire) = start(revision);
        server.rebuild("second");
        for build in ["second", "second", "first"] {
            let error = wire.error("tools/call", json!({ "name": "crash" }));
            assert!(error["message"].as_str().unwrap().contains("ended before"), "{error}");
            server.says("exit status: 7");
            assert_eq!(call(&mut wire, "which"), build);
        }
        let names = fs::read_dir(server.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.count(), 2, "only the program and the trace are left");
    }
}

#[test]
fn bad_lines_get_the_replies_of_any_server() {
    let replies = |arguments: &[&str]| {
        let (_server, wire) = Running::start(PROGRAM, arguments, Revision::V2025_03_26);
        let mut wire = wire.connect(json!({}));
        wire.write(b"{\"id\":7,\n\xff\n[]\n{\"jsonrpc\":\"2.0\",\"id\":8,\"method\":\"no\"}\n");
        wire.write("[{\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"ping\"},5]\n");
        wire.write(format!("{{\"id\":10,\"x\":\"{}\"}}\n", "x".repeat(17 << 20)));
        let mut replies: Vec<_> = wire.finish().iter().map(Value::to_string).collect();
        replies.sort();
        replies
    };
    let plain = replies(&[]);
    assert_eq!((replies(&["--reload"]), plain.len()), (plain, 6));
}

#[test]
fn sigterm_answers_a_running_call_and_leaves_no_process() {
    let (mut server, mut wire) = start(STATELESS);
    let (worker, id) = (call(&mut wire, "pid"), begin_waiting(&mut wire));
    assert!(signal("TERM", &server.child.id().to_string()));
    assert_eq!(wire.reply_to(id)["error"]["code"], 503);
    assert!(server.child.wait().unwrap().success());
    assert!(!signal("0", &worker));
}

#[test]
fn a_first_start_that_fails_ends_the_process() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_options"));
    let output = command.env_clear().arg("--reload").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && stderr.contains("the server needs `--url`"), "{stderr}");
}

#[test]
fn without_a_store_a_stream_gets_what_the_old_build_emits_after_the_gap() {
    let (server, mut wire) = start(STATELESS);
    wire.begin("events/stream", json!({ "name": "rung" }));
    next(&mut wire, "notifications/events/active");
    let params =
        json!({ "name": "ring", "arguments": { "gate": "gate" }, "_meta": { "progressToken": 1 } });
    wire.begin("tools/call", params);
    next(&mut wire, "notifications/progress");
    server.rebuild("second");
    let gap = next(&mut wire, "notifications/events/active")["params"].take();
    assert_eq!(gap["truncated"], true);

    fs::write(server.path("gate"), "").unwrap();
    let late = next(&mut wire, "notifications/events/event")["params"].take();
    assert_eq!(late["data"]["build"], "first");
    assert_eq!(late["cursor"], gap["cursor"]);
}

/// Starts a server whose replies will not fit the pipe to its client.
fn with_unread_replies(grace_ms: &str) -> std::process::Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_process"));
    command.arg("--reload").env("GRACE_MS", grace_ms).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let request =
        tests::request(STATELESS, &json!({}), "x".repeat(4 << 20), "tools/list", json!({}));
    writeln!(child.stdin.take().unwrap(), "{request}").unwrap();
    child
}

/// The reader takes at least twice the grace, in pauses of a thirtieth of it.
#[test]
fn a_slow_but_steady_reader_gets_every_reply_after_the_end_of_input() {
    let mut child = with_unread_replies("3000");
    let mut stdout = child.stdout.take().unwrap();
    let mut output = String::new();
    while (&mut stdout).take(64 << 10).read_to_string(&mut output).unwrap() > 0 {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(output.len() > 4 << 20 && output.ends_with("}\n"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn sigterm_does_not_wait_out_the_grace_for_a_client_that_does_not_read() {
    let mut child = with_unread_replies("3600000");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert!(signal("TERM", &child.id().to_string()));
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
