//! A child on stdio.

use std::{process::Command, time::Duration};

use mcp_runtime::{Caller, Remote, Result, prelude::*, testing::Client};
use serde_json::{Value, json};

use super::{ERAS, names, own, soon};

const UNRULY: &str = env!("CARGO_BIN_EXE_unruly");

fn gateway(remote: Remote) -> Result<Server> {
    server![own].mount("u", remote).limits(|limits| limits.message_bytes = 150_000).build()
}

async fn about(client: &Client) -> Result<Value> {
    client.call("u_about", ()).await?.structured_content()
}

async fn until_heard(client: &Client, word: &str) -> Result<()> {
    while !about(client).await?["heard"].as_array().unwrap().contains(&word.into()) {}
    Ok(())
}

#[tokio::test]
async fn every_page_and_every_unknown_field_arrives_and_what_breaks_a_rule_is_left_out()
-> Result<()> {
    let server = gateway(Remote::program(UNRULY))?;
    for era in ERAS {
        let client = Client::new(&server).with_revision(era);
        let tools = client.tools().await?;
        assert_eq!((tools.len(), tools[1].name(), tools[11].name()), (12, "u_echo", "u_refuse"));
        assert_eq!(tools[1].json()["x-new"], json!([1]));

        let arguments = json!({ "any": { "n": u64::MAX }, "blank": "", "none": null });
        let reply = client.call("u_echo", &arguments).meta("traceparent", "00-1-2-01").await?;
        assert_eq!(
            (&reply.json()["content"][0]["x-block"], &reply.meta()["x/y"]),
            (&json!(1), &json!(1))
        );
        let sent = &reply.json()["x-params"];
        assert_eq!((&sent["name"], &sent["arguments"]), (&json!("echo"), &arguments));
        let keys: Vec<_> = sent["_meta"].as_object().unwrap().keys().collect();
        assert!(keys.len() == 2 && sent["_meta"]["traceparent"] == "00-1-2-01", "{keys:?}");

        let error = client.call("u_refuse", ()).await.unwrap_err();
        assert_eq!((error.code(), error.message(), error.data()), (4711, "no", Some(&json!([1]))));
    }
    let heard = about(&Client::new(&server)).await?["heard"].clone();
    assert_eq!(heard.as_array().unwrap().iter().filter(|it| *it == "initialize").count(), 1);
    Ok(())
}

#[tokio::test]
async fn calls_that_overfill_the_childs_pipe_arrive_whole() -> Result<()> {
    let client = Client::new(gateway(Remote::program(UNRULY))?);
    let texts = ["é".repeat(50_000), "a".into(), "b".repeat(65_536), "c".repeat(100_000)];
    let calls = texts.map(|text| {
        let call = client.call("u_echo", json!({ "text": text }));
        (text, tokio::spawn(call.into_future()))
    });
    for (text, call) in calls {
        let reply = soon(call).await.unwrap()?;
        assert!(reply.json()["x-params"]["arguments"]["text"] == text, "{} bytes", text.len());
    }
    Ok(())
}

#[tokio::test]
async fn a_child_gets_only_the_usual_variables_and_its_own() -> Result<()> {
    let client = Client::new(gateway(Remote::program(UNRULY).env("GIVEN", "1"))?);
    let variables = about(&client).await?["variables"].to_string();
    assert!(variables.contains("PATH") && variables.contains("GIVEN"), "{variables}");
    assert!(std::env::var_os("CARGO_PKG_NAME").is_some() && !variables.contains("CARGO"));
    Ok(())
}

#[tokio::test]
async fn garbage_a_flood_and_messages_past_the_limits_harm_only_their_call() -> Result<()> {
    let client = Client::new(gateway(Remote::program(UNRULY))?);
    let pid = about(&client).await?["pid"].clone();
    for (tool, words) in [
        ("u_garbage", "done"),
        ("u_flood", "done"),
        ("u_huge", "the server `u` sent a message of over 150000 bytes"),
        ("u_deep", "the server `u` sent a message that nests too deep"),
    ] {
        assert_eq!(soon(client.call(tool, ()).into_future()).await?.text(), words);
    }
    for (form, words) in [
        ("reply", "not valid JSON"),
        ("suffix", "not valid JSON"),
        ("twice", "`result` twice"),
        ("error", "unreadable"),
    ] {
        let text = client.call("u_garbage", json!({ "as": form })).await?.text();
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(about(&client).await?["pid"], pid);
    Ok(())
}

#[tokio::test]
async fn a_mount_without_a_list_costs_the_others_nothing_and_its_calls_say_why() -> Result<()> {
    let server = server![own]
        .mount("gone", Remote::program("no-such-program"))
        .mount("endless", Remote::command(UNRULY, ["endless"]))
        .mount("u", Remote::command(UNRULY, ["fragile"]).only(["echo"]))
        .limits(|limits| limits.message_bytes = 150_000);
    let client = Client::new(server.build()?);
    assert_eq!(names(&client).await, ["own", "u_echo"]);
    for (tool, words) in [
        ("gone_echo", "the server `gone` cannot be started"),
        ("endless_echo", "`tools` are over 150000 bytes"),
        ("u_about", "unknown tool"),
    ] {
        let error = client.call(tool, ()).await.unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_child_that_dies_fails_its_call_and_is_started_again() -> Result<()> {
    let client = Client::new(gateway(Remote::program(UNRULY))?);
    let pid = about(&client).await?["pid"].clone();
    let reply = client.call("u_die", ()).await?;
    assert!(
        reply.is_error() && reply.text().starts_with("the server `u` has ended"),
        "{}",
        reply.text()
    );
    assert_ne!(about(&client).await?["pid"], pid);
    Ok(())
}

#[tokio::test]
async fn a_frozen_child_fails_its_calls_and_keeps_its_list() -> Result<()> {
    let client = Client::new(gateway(Remote::program(UNRULY).timeout(Duration::from_secs(3)))?);
    let listed = names(&client).await;
    let reply = soon(client.call("u_freeze", ()).into_future()).await?;
    assert_eq!(reply.text(), "the server `u` has stopped answering, and may have acted");
    assert_eq!(client.call("u_echo", ()).await?.text(), "the server `u` does not answer");
    assert_eq!((names(&client).await, listed.len()), (listed, 12));
    Ok(())
}

#[tokio::test]
async fn a_question_goes_only_to_a_call_that_it_must_belong_to() -> Result<()> {
    let server = gateway(Remote::program(UNRULY))?;
    let [ada, bo] = ["ada", "bo"].map(|name| Client::new(&server).with_caller(Caller::new(name)));
    let local = Client::new(&server);
    assert!(local.call("u_ask", ()).roots(["file:///a"]).await?.text().contains("file:///a"));
    assert!(ada.call("u_ask", ()).await?.text().contains("shared by several users"));

    let held = tokio::spawn(bo.call("u_hold", ()).into_future());
    soon(until_heard(&ada, "hold")).await?;
    assert!(ada.call("u_ask", ()).await?.text().contains("cannot be told to belong to one call"));
    held.abort();
    soon(until_heard(&ada, "notifications/cancelled")).await?;
    assert!(ada.call("u_ask", ()).await?.text().contains("cannot be told"));
    assert!(bo.call("u_ask", json!({ "model": true })).sample("tea").await?.text().contains("tea"));
    Ok(())
}

#[tokio::test]
async fn a_childs_log_is_passed_on_only_while_it_has_had_one_caller() -> Result<()> {
    let server = gateway(Remote::program(UNRULY))?;
    for (name, count) in [("ada", 1), ("ada", 1), ("bo", 0), ("ada", 0)] {
        let client = Client::new(&server).with_caller(Caller::new(name));
        client.call("u_echo", ()).await?;
        assert_eq!(client.take_logs().len(), count);
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_ends_with_the_server_even_if_it_reads_no_input() -> Result<()> {
    let server = gateway(Remote::program(UNRULY))?;
    let client = Client::new(&server);
    let process = format!("/proc/{}", about(&client).await?["pid"]);
    tokio::select! {
        _ = client.call("u_freeze", ()).into_future() => panic!("it has answered"),
        () = tokio::time::sleep(Duration::from_millis(100)) => {}
    }
    assert!(std::fs::exists(&process)?);
    server.shutdown();
    soon(server.stopped()).await;
    assert!(!std::fs::exists(&process)?);
    Ok(())
}

#[tokio::test]
async fn the_test_client_connects_to_any_server() -> Result<()> {
    let client = Client::connect(Remote::program(UNRULY)).await?;
    assert_eq!(names(&client).await[..3], ["echo", "has.dot", "odd"]);
    assert!(client.call("ask", ()).roots(["file:///a"]).await?.text().contains("file:///a"));
    assert!(client.with_caller(Caller::new("ada")).tools().await.is_err());
    let error = Client::connect(Remote::program("no-such-program")).await.unwrap_err();
    assert!(format!("{error:#}").contains("`no-such-program`"), "{error:#}");
    Ok(())
}

#[test]
fn the_command_line_sees_a_mount_and_starts_it_only_where_it_must() {
    let run = |remote: &str, words: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_relay"))
            .env("REMOTE", remote)
            .args(words)
            .output()
            .unwrap();
        let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.success(), text)
    };
    assert!(run(UNRULY, &["list"]).1[0].contains("echo"));
    assert_eq!(run(UNRULY, &["call", "garbage"]).1[0], "done\n");

    assert!(run(UNRULY, &["call", "die"]).1.concat().contains("out of luck"));

    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("manifest.json");
    let check = ["manifest", "--check", saved.to_str().unwrap()];
    let (_, [manifest, _]) = run(UNRULY, &["manifest"]);
    std::fs::write(&saved, &manifest).unwrap();
    assert!(run(UNRULY, &check).0);
    std::fs::write(&saved, manifest.replace("\"echo\"", "\"shout\"")).unwrap();
    let (has_passed, [report, _]) = run(UNRULY, &check);
    assert!(!has_passed && report.contains("shout"), "{report}");

    let (has_passed, [_, complaint]) = run("no-such-program", &["manifest"]);
    assert!(!has_passed && complaint.contains("cannot be started"), "{complaint}");
    for words in [&["--help"][..], &["config", "cursor"]] {
        let (has_passed, [_, complaint]) = run("no-such-program", words);
        assert!(has_passed && !complaint.contains("cannot be started"), "{complaint}");
    }
}
