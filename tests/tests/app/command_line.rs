//! The command line, on a real process whose streams are pipes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Command, Output, Stdio},
};

use serde_json::{Value, json};

const SHELL: &str = env!("CARGO_BIN_EXE_shell");

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(SHELL);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(arguments: &[&str]) -> Output {
    command(arguments).output().unwrap()
}

fn run_with_input(arguments: &[&str], input: &str) -> Output {
    let mut child = command(arguments).stdin(Stdio::piped()).spawn().unwrap();
    // A command that does not read its input may have ended by now.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_owned()).unwrap()
}

/// The stdout of a command that must succeed.
#[track_caller]
fn succeed(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{arguments:?}: {}", text(&output.stderr));
    text(&output.stdout)
}

/// Checks that a command fails, and says `reason` on stderr alone.
#[track_caller]
fn fail(arguments: &[&str], reason: &str) {
    let Output { status, stdout, stderr } = run(arguments);
    assert_eq!((status.code(), text(&stdout).as_str()), (Some(1), ""), "{arguments:?}");
    assert!(text(&stderr).contains(reason), "{arguments:?}: {}", text(&stderr));
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

#[test]
fn a_sources_tool_is_called_like_any_other() {
    assert_eq!(succeed(&["call", "rummage", "boxes=3", "--yes"]), "{\"boxes\":3}\n");
    fail(&["call", "rummage", "boxes=3"], "add `--yes` to confirm");
}

#[test]
fn no_arguments_serve_stdio() {
    let output = run_with_input(&[], "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
    assert_eq!(parse(&text(&output.stdout)), json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
}

#[test]
fn http_takes_its_address_in_either_form() {
    for arguments in [&["--http", "127.0.0.1:0"][..], &["--http=127.0.0.1:0"]] {
        let mut child = command(arguments).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next();
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(line.unwrap().unwrap().contains("http://127.0.0.1:"));
    }
}

#[test]
fn help_and_version_name_the_server() {
    assert_eq!(succeed(&["--version"]), "My shell 1.2.3\n");
    let help = succeed(&["call", "-h"]);
    assert!(help.starts_with("My shell 1.2.3") && help.contains("manifest --check FILE"), "{help}");
}

#[test]
fn list_shows_hints_arguments_annotations_and_sizes() {
    let all = parse(&succeed(&["list", "--json"]));
    let size = |tool: &Value| tool.to_string().len();
    let list = succeed(&["list"]);
    let echo = format!(
        "  echo  [read-only, not open-world, {} bytes]
      Say it back.
      text=<text>                    What to say.
      [times=<integer 1..=1000000>]  (default 1)\n",
        size(&all["tools"][0])
    );
    let total: usize = all["tools"].as_array().unwrap().iter().map(size).sum();
    for part in [
        &echo,
        &format!("Tools ({total} bytes"),
        "[tags=<list of text>]",
        "[color=<red|green>]",
        "  shell://bytes  [for user and assistant, priority 0.9]",
        "  shell://word/{word}",
        "      code=<text>",
    ] {
        assert!(list.contains(part), "{part} is not in {list}");
    }
}

#[test]
fn values_take_the_type_of_their_argument() {
    for word in ["007", "true", "null", "[1]", "\"a\"", "a=b", "-1"] {
        assert_eq!(succeed(&["call", "echo", &format!("text={word}")]), format!("{word}\n"));
    }
    for (words, expected) in [
        (
            &["ratio=.5", "flag=true", "from=+7"][..],
            json!({ "ratio": 0.5, "flag": true, "from": 7 }),
        ),
        (&["label=12", "color=red"], json!({ "label": "12", "color": "red" })),
        (&["tags=1", "counts=1", "counts=-2"], json!({ "tags": ["1"], "counts": [1, -2] })),
        (&[r#"tags=["a", "b"]"#, "counts=[]"], json!({ "tags": ["a", "b"], "counts": [] })),
        (&[r#"anything={"a":1}"#], json!({ "anything": { "a": 1 } })),
        (&["anything=007"], json!({ "anything": "007" })),
        (&[r#"{"from": 3}"#], json!({ "from": 3 })),
    ] {
        assert_eq!(parse(&succeed(&[&["call", "typed"], words].concat())), expected);
    }
}

#[test]
fn structured_output_is_indented_with_its_order_and_digits() {
    let shown = succeed(&["call", "increment", &format!("n={}", u128::MAX - 1)]);
    assert_eq!(shown, format!("{{\n  \"total\": {},\n  \"exact\": true\n}}\n", u128::MAX));
}

#[test]
fn arguments_can_come_from_stdin() {
    let output = run_with_input(&["call", "echo", "-"], "{\n\"text\": \"piped\"\n}\n");
    assert_eq!(text(&output.stdout), "piped\n");
}

#[test]
fn meta_is_json_or_else_text() {
    for (pair, seen) in [("a=7", "7\n"), ("a=007", "\"007\"\n"), (r#"a={"b":1}"#, "{\"b\":1}\n")] {
        assert_eq!(succeed(&["--meta", pair, "call", "meta", "key=a"]), seen);
    }
}

#[test]
fn a_prompt_shows_who_says_what() {
    let shown = succeed(&["prompt", "agent", "code=007", "words=5"]);
    assert_eq!(shown, "user: Who is 007, in Some(5) words?\n\nassistant: Well,\n");
    assert_eq!(succeed(&["prompt", "agent", r#"{"code": "007", "words": 5}"#]), shown);
}

#[test]
fn a_typo_gets_the_nearest_name() {
    fail(&["lsit"], "did you mean `list`?");
    fail(&["list", "--jsno"], "did you mean `--json`?");
    fail(&["call", "ecoh"], "did you mean `echo`?");
    fail(&["call", "echo", "txet=a"], "did you mean `text`?");
    fail(&["prompt", "agnet"], "did you mean `agent`?");
    fail(&["read", "shell://bites"], "did you mean `shell://bytes`?");
    fail(&["config", "vs-code"], "did you mean `vscode`?");
}

#[test]
fn misuse_fails_and_names_its_cause() {
    fail(&["call"], "`call` needs the name of a tool");
    fail(&["--json"], "a command is missing");
    fail(&["--http"], "--http");
    fail(&["--http", "0", "list"], "`--http` does not go with `list`");
    fail(&["list", "--check", "x"], "`--check` does not go with `list`");
    fail(&["read", "a://b", "c"], "`c` is one word too many");
    fail(&["list", "--meta", "a"], "`--meta` takes `key=value`");
    fail(&["call", "echo", "hello"], "`hello` is not `key=value`");
    fail(&["call", "echo", "{oops"], "not a JSON object");
    fail(&["call", "echo", "text=a", "text=b"], "`text` is given twice");
    fail(&["call", "echo", "text=a", "times=many"], "`times`");
    fail(&["call", "ponder"], "the command line has no model");
}

#[test]
fn json_is_printed_for_failures_too() {
    let failed = run(&["call", "echo", "--json"]);
    assert_eq!(
        (failed.status.code(), &parse(&text(&failed.stdout))["isError"]),
        (Some(1), &json!(true))
    );
    let missing = run(&["read", "shell://none", "--json"]);
    assert_eq!(missing.status.code(), Some(1));
    assert_eq!(parse(&text(&missing.stdout))["error"]["code"], -32602);
}

#[cfg(unix)]
#[test]
fn what_a_handler_prints_goes_to_stderr() {
    let output = run(&["call", "echo", "text=hi", "--json"]);
    assert_eq!(parse(&text(&output.stdout))["content"][0]["text"], "hi");
    assert_eq!(text(&output.stderr), "a handler's own print\n");
}

#[test]
fn a_pipe_gets_exact_bytes() {
    let every: Vec<u8> = (0..=255).collect();
    assert_eq!(run(&["read", "shell://bytes"]).stdout, every);
    assert_eq!(run(&["call", "dump"]).stdout, every);
    let word = succeed(&["read", "shell://word/end"]);
    assert!(word.starts_with("\u{1b}[2J") && word.ends_with("\r\u{202e}end"), "{word:?}");
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let mut child = command(&["call", "echo", "text=line", "times=1000000"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
}

#[test]
fn a_servers_text_cannot_command_the_terminal() {
    for arguments in [
        &["list"][..],
        &["call", "rude", "fail=false"],
        &["call", "rude", "fail=true"],
        &["call", "rude", "fail=false", "--json"],
        &["call", "delete", "table=\u{1b}[2J"],
    ] {
        let output = run(arguments);
        let all = text(&[output.stdout, output.stderr].concat());
        assert!(all.contains(r"\u001b["), "{all}");
        assert!(!all.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']), "{all:?}");
    }
    let exact = parse(&succeed(&["call", "rude", "fail=false", "--json"]));
    assert!(exact["content"][0]["text"].as_str().unwrap().ends_with("\u{9b}1m\r\u{202e}"));
}

#[test]
fn without_a_terminal_only_yes_confirms() {
    fail(&["call", "delete", "table=users"], r#"asks "Delete users?": add `--yes`"#);
    assert!(!run_with_input(&["call", "delete", "table=users"], "y\n").status.success());
    assert_eq!(succeed(&["call", "delete", "table=users", "--yes"]), "deleted users\n");
    fail(&["call", "greet"], "in a terminal");
    fail(&["call", "greet", "--yes"], "in a terminal");
}

#[test]
fn yes_does_not_answer_for_ever() {
    fail(&["call", "nag", "--yes"], "the server still asks after");
}

#[test]
fn logs_go_to_stderr_and_a_task_is_waited_for() {
    let output = run(&["call", "count", "to=1"]);
    assert_eq!(
        (text(&output.stdout), text(&output.stderr)),
        ("1\n".into(), "info: counted\n".into())
    );
    assert_eq!(succeed(&["call", "build"]), "built\n");
}

#[test]
fn the_root_is_the_current_directory() {
    let directory = tempfile::Builder::new().suffix("a b#é").tempdir().unwrap();
    let uri = text(&command(&["call", "root"]).current_dir(&directory).output().unwrap().stdout);
    assert!(uri.starts_with("file:///") && uri.ends_with("a%20b%23%C3%A9\n"), "{uri}");
}

#[test]
fn a_check_fails_only_on_a_breaking_change() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("manifest.json");
    let check = ["manifest", "--check", path.to_str().unwrap()];
    fail(&check, "manifest.json");
    let saved = succeed(&["manifest"]);
    std::fs::write(&path, &saved).unwrap();
    assert_eq!(succeed(&check), "no changes\n");

    std::fs::write(&path, saved.replace("1000000", "10")).unwrap();
    let widened = "tool `echo`: argument `times`: the maximum went from 10 to 1000000";
    assert_eq!(succeed(&check), format!("harmless: {widened}\n"));

    std::fs::write(&path, saved.replace("\"ponder\"", "\"think\"")).unwrap();
    let output = run(&[&check[..], &["--json"]].concat());
    let expected =
        json!({ "breaking": ["tool `think`: removed"], "harmless": ["tool `ponder`: added"] });
    assert_eq!((output.status.code(), parse(&text(&output.stdout))), (Some(1), expected));
}

#[test]
fn config_prints_each_clients_own_format() {
    let program = std::fs::canonicalize(SHELL).unwrap();
    for (client, table) in [
        ("claude-desktop", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
        ("copilot", "mcpServers"),
        ("gemini", "mcpServers"),
    ] {
        let entry = succeed(&["config", client]);
        let path = parse(&entry)[table]["My-shell"]["command"].take();
        assert_eq!(Path::new(path.as_str().unwrap()).canonicalize().unwrap(), program);
        assert!(succeed(&["config"]).contains(&entry));
    }
    assert_eq!(parse(&succeed(&["config", "vscode"]))["servers"]["My-shell"]["type"], "stdio");
    let local = json!({ "type": "local", "command": [program] });
    assert_eq!(parse(&succeed(&["config", "opencode"])), json!({ "mcp": { "My-shell": local } }));
}

#[test]
fn config_with_remote_gives_a_url_and_no_program() {
    let url = "https://example.com/mcp?a=1&b=2";
    let entry = |client| succeed(&["config", client, "--remote", url]);
    for (client, table, server) in [
        ("cursor", "mcpServers", json!({ "url": url })),
        ("vscode", "servers", json!({ "type": "http", "url": url })),
        ("gemini", "mcpServers", json!({ "type": "http", "url": url })),
        ("copilot", "mcpServers", json!({ "type": "http", "url": url, "tools": ["*"] })),
        ("opencode", "mcp", json!({ "type": "remote", "url": url })),
    ] {
        assert_eq!(parse(&entry(client)), json!({ table: { "My-shell": server } }));
    }
    assert_eq!(entry("codex"), format!("[mcp_servers.My-shell]\nurl = \"{url}\"\n"));
    assert_eq!(entry("claude-desktop"), format!("{url}\n"));
    #[cfg(unix)]
    assert_eq!(entry("claude-code"), format!("claude mcp add --transport http My-shell '{url}'\n"));
    assert_eq!(succeed(&["config", "--remote", url]).matches(url).count(), 8);
}

#[test]
fn remote_takes_an_http_url_and_goes_only_with_config() {
    for wrong in ["example.com/mcp", "localhost:8080", "ftp://example.com", "http://", "http:///x"]
    {
        fail(&["config", "--remote", wrong], "takes a URL such as");
    }
    fail(&["config", "--remote", "http://example.com/my mcp"], "`--remote`");
    for wrong in ["http://example.com:99999/mcp", "http://example.com:0", "http://[::1]:65536"] {
        fail(&["config", "--remote", wrong], "a port that is not from 1 to 65535");
    }
    fail(&["config", "--remote", "https://ada@/mcp"], "has no host");
    succeed(&["config", "--remote", "http://[::1]:65535/mcp"]);
    fail(&["list", "--remote", "http://example.com/mcp"], "`--remote` does not go with `list`");
}

#[test]
fn the_fallback_for_confirm_is_checked_at_the_start_and_hides_nothing_from_the_shell() {
    let list = |value| command(&["list"]).env("MCP_CONFIRM_FALLBACK", value).output().unwrap();
    assert_eq!(text(&list("Hide").stdout), succeed(&["list"]));
    let Output { status, stderr, .. } = list("skip");
    assert!(!status.success() && text(&stderr).contains("`MCP_CONFIRM_FALLBACK` must be one of"));
}

#[test]
fn config_passes_on_the_fallback_for_confirm() {
    let entry = |client| {
        let mut config = command(&["config", client]);
        text(&config.env("MCP_CONFIRM_FALLBACK", "proceed").output().unwrap().stdout)
    };
    let variables = json!({ "MCP_CONFIRM_FALLBACK": "proceed" });
    assert_eq!(parse(&entry("gemini"))["mcpServers"]["My-shell"]["env"], variables);
    assert_eq!(parse(&entry("opencode"))["mcp"]["My-shell"]["environment"], variables);
    assert!(entry("codex").ends_with("\nenv = { MCP_CONFIRM_FALLBACK = \"proceed\" }\n"));
    assert!(entry("claude-code").contains(" --env MCP_CONFIRM_FALLBACK=proceed --transport "));
}

#[test]
fn the_shell_lists_and_calls_a_tool_that_is_only_for_views() {
    assert!(succeed(&["list"]).contains("Serve a view, and not the model."));
    assert_eq!(succeed(&["call", "refresh"]), "refreshed\n");
}

#[cfg(unix)]
#[test]
fn config_quotes_any_path() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let directory = directory.path().canonicalize().unwrap();
    let program = directory.join(r#"it's "$HOME" \ `id`"#);
    std::fs::hard_link(SHELL, &program).unwrap();
    let entry =
        |client| text(&Command::new(&program).args(["config", client]).output().unwrap().stdout);

    assert_eq!(parse(&entry("cursor"))["mcpServers"]["My-shell"]["command"], json!(program));
    let quoted = format!(r#""{}/it's \"$HOME\" \\ `id`""#, directory.display());
    assert_eq!(entry("codex"), format!("[mcp_servers.My-shell]\ncommand = {quoted}\n"));
    let script = format!("claude() {{ printf '%s|' \"$@\"; }}; {}", entry("claude-code"));
    let words = text(&Command::new("sh").args(["-c", &script]).output().unwrap().stdout);
    assert_eq!(words, format!("mcp|add|--transport|stdio|My-shell|--|{}|", program.display()));
}
