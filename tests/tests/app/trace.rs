//! `--trace` and `MCP_TRACE`, on stdio and on the command line.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};
use tests::{HANDSHAKE, STATELESS, rebuilt::Running};

const PROGRAM: &str = env!("CARGO_BIN_EXE_rebuilt");

fn lines(file: &Path) -> Vec<Value> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn run(folder: &Path, variable: &str, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(PROGRAM);
    let output = command.current_dir(folder).env("MCP_TRACE", variable).args(arguments).output();
    let output = output.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn every_message_is_written_both_ways_in_order() {
    let (server, wire) = Running::start(PROGRAM, &["--trace", "t"], HANDSHAKE);
    let mut wire = wire.connect(json!({ "elicitation": {} }));
    let id = wire.begin("tools/call", json!({ "name": "ask" }));
    let question = wire.receive();
    let answer =
        json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "cancel" } });
    wire.send(&answer);
    let reply = wire.reply_to(id);

    let lines = lines(&server.path("t"));
    let directions: Vec<_> = lines.iter().map(|line| line["direction"].as_str().unwrap()).collect();
    assert_eq!(directions, ["in", "out", "in", "in", "out", "in", "out"]);
    let last: Vec<_> = lines[4..].iter().map(|line| &line["message"]).collect();
    assert_eq!(last, [&question, &answer, &reply]);
    assert!(lines.is_sorted_by_key(|line| line["time"].as_u64().unwrap()));
}

#[test]
fn secrets_are_blanked_however_a_message_is_written() {
    let (server, wire) = Running::start(PROGRAM, &["--trace", "t"], STATELESS);
    let mut wire = wire.connect(json!({ "elicitation": { "form": {} } }));
    let state = wire.call("ask", json!({}))["requestState"].as_str().unwrap().to_owned();
    wire.request("tools/call", json!({ "name": "ask", "requestState": state }));
    let delivery = json!({ "mode": "webhook", "url": "https://a.example", "secret": "whsec_1" });
    wire.request("events/subscribe", json!({ "name": "opened", "delivery": delivery }));
    for odd in [
        r#"[{"params":{"delivery":{"s\u0065cret":"whsec_2","secret":["whsec_3"]}}}]"#,
        r#"{"id":9,"params":{"delivery":{"secret":"whsec_4"#,
        r#"{"id":9,"\ud800":1,"params":{"requestState":"whsec_5"}}"#,
    ] {
        wire.write(format!("{odd}\n"));
    }
    wire.write(b"\xff\n");
    wire.request("tools/call", json!({ "name": "which", "arguments": { "secret": "kept" } }));

    let text = fs::read_to_string(server.path("t")).unwrap();
    assert!(!text.contains(&state) && !text.contains("whsec") && text.contains("kept"), "{text}");
    let lines = lines(&server.path("t"));
    assert_eq!(lines[1]["message"]["result"]["requestState"], "");
    assert_eq!(lines[2]["message"]["params"]["requestState"], "");
    let blanked = json!({ "mode": "webhook", "url": "https://a.example", "secret": "" });
    assert_eq!(lines[4]["message"]["params"]["delivery"], blanked);
    let texts: Vec<_> = lines.iter().filter_map(|line| line["text"].as_str()).collect();
    assert_eq!([texts[0], texts[2]], [r#"{"id":9,"params":{"delivery":{""#, "\u{fffd}"]);
}

#[test]
fn the_file_is_appended_to_and_only_its_owner_can_read_it() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    fs::write(&old, "{}\n").unwrap();
    fs::set_permissions(&old, fs::Permissions::from_mode(0o644)).unwrap();
    run(folder.path(), "old", &["call", "pid"]).unwrap();
    let before = lines(&old);
    assert_eq!(before[0], json!({}));
    assert!(before.iter().any(|line| line["message"]["method"] == "tools/call"));

    run(folder.path(), "old", &["call", "pid", "--trace", "new"]).unwrap();
    assert_eq!((lines(&new).len() + 1, lines(&old)), (before.len(), before));
    for file in [old, new] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_file_that_cannot_be_opened_stops_only_what_would_serve() {
    let folder = tempfile::tempdir().unwrap();
    for arguments in [&[][..], &["--http", "0"], &["list"]] {
        let refusal = run(folder.path(), "no/such/file", arguments).unwrap_err();
        assert!(refusal.contains("cannot trace to `no/such/file`"), "{refusal}");
    }
    run(folder.path(), "t", &["manifest"]).unwrap();
    let entry = run(folder.path(), "", &["config", "cursor", "--trace", "t"]).unwrap();
    assert!(entry.contains(folder.path().join("t").to_str().unwrap()), "{entry}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    let refusal = run(folder.path(), "", &["manifest", "--trace", "t"]).unwrap_err();
    assert!(refusal.contains("`--trace` does not go with `manifest`"), "{refusal}");
}

#[test]
fn a_switch_or_a_flag_is_not_taken_for_a_file() {
    let folder = tempfile::tempdir().unwrap();
    for (variable, arguments) in [
        ("1", &["list"][..]),
        ("False", &["list"]),
        ("", &["list", "--trace", "--json"]),
        ("", &["list", "--trace", "-"]),
    ] {
        let refusal = run(folder.path(), variable, arguments).unwrap_err();
        assert!(refusal.contains("it takes a file"), "{refusal}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    run(folder.path(), "./1", &["list"]).unwrap();
    assert!(!lines(&folder.path().join("1")).is_empty());
}

#[test]
fn a_line_that_was_cut_short_does_not_spoil_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t");
    fs::write(&file, r#"{"time":1,"dir"#).unwrap();
    run(folder.path(), "t", &["call", "pid"]).unwrap();
    let text = fs::read_to_string(file).unwrap();
    let (cut, rest) = text.split_once('\n').unwrap();
    assert_eq!(cut, r#"{"time":1,"dir"#);
    assert!(rest.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{rest}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_the_trace_and_not_the_server() {
    let (server, mut wire) = Running::start(PROGRAM, &["--trace", "/dev/full"], STATELESS);
    for _ in 0..2 {
        assert_eq!(wire.call("which", json!({}))["content"][0]["text"], "first");
    }
    assert!(server.says("has stopped").contains("No space left"));
}

#[test]
fn a_pipe_that_is_not_read_holds_up_no_call_and_then_stops_the_trace() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let _unread = fs::File::options().read(true).write(true).open(&pipe).unwrap();
    let (server, mut wire) =
        Running::start(PROGRAM, &["--trace", pipe.to_str().unwrap()], STATELESS);
    for _ in 0..36 {
        let params = json!({ "name": "which", "_meta": { "padding": "x".repeat(1 << 20) } });
        assert_eq!(wire.result("tools/call", params)["content"][0]["text"], "first");
    }
    assert!(server.says("has stopped").contains("too far behind"));
}
