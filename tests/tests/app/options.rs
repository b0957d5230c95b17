//! An author's options, and the flags that choose items, on a real process.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_options");
const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

/// Runs a line as a shell would: `NAME=value` words first are the only variables. Gives stdout or,
/// after a failure, stderr; and how often the state was made.
fn run(line: &str) -> (Result<String, String>, usize) {
    let words: Vec<_> = line.split_whitespace().collect();
    let count = words.iter().take_while(|word| word.starts_with(char::is_uppercase)).count();
    let mut command = Command::new(PROGRAM);
    command.env_clear().envs(words[..count].iter().map(|pair| pair.split_once('=').unwrap()));
    command.args(&words[count..]).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that does not read its input may have ended by now.
    let _ = child.stdin.take().unwrap().write_all(PING.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let made = stderr.matches("connecting").count() + stdout.matches("connecting").count();
    (if output.status.success() { Ok(stdout) } else { Err(stderr) }, made)
}

#[track_caller]
fn succeed(line: &str) -> String {
    run(line).0.unwrap()
}

#[track_caller]
fn fail(line: &str, reason: &str) -> String {
    let stderr = run(line).0.unwrap_err();
    assert!(stderr.contains(reason), "{line}: {stderr}");
    stderr
}

#[test]
fn options_stand_anywhere_and_win_over_their_variables() {
    for line in [
        "--url a --pin 7 call show",
        "call --url=a show --pin 7",
        "APP_URL=a APP_PIN=7 call show",
        "APP_URL=b APP_PIN=8 call show -ua --pin=7",
        "mcp call show -u a --pin 7",
    ] {
        assert_eq!(run(line), (Ok("a 7 [] 0 false\n".to_owned()), 1), "{line}");
    }
    let line = "-vvu a --pin 7 --remote --tags x y call show";
    assert_eq!(succeed(line), "a 7 [\"x\", \"y\"] 2 true\n");
}

#[test]
fn options_without_a_command_serve_stdio_and_what_the_state_prints_stays_out_of_it() {
    for line in ["APP_URL=a APP_PIN=7", "--url a --pin 7", "APP_URL=a APP_PIN=7 --read-only"] {
        let reply: Value = serde_json::from_str(&succeed(line)).unwrap();
        assert_eq!(reply["result"], json!({}), "{line}");
    }
    fail("--url a --json", "`--json` needs a command");
}

#[test]
fn commands_that_describe_the_server_need_no_option_and_make_no_state() {
    for line in ["--help", "--version", "manifest", "config", "config --url down --pin 7"] {
        let (outcome, made) = run(line);
        assert_eq!((outcome.err(), made), (None, 0), "{line}");
    }
}

#[test]
fn help_shows_the_options_and_toolsets_but_no_secret() {
    let help = succeed("APP_PIN=4711 APP_URL=db://swordfish --help");
    for part in
        ["Server options:", "--url <URL>", "Where the back end is", "APP_PIN", "changing, looking"]
    {
        assert!(help.contains(part), "{part}: {help}");
    }
    assert!(!help.contains("4711") && !help.contains("swordfish"), "{help}");
    assert!(help.contains("[default: cache]"), "{help}");
    assert!(succeed("mcp --help").contains("Usage: mcp "));
}

#[test]
fn a_bad_option_or_a_failed_state_stops_every_start() {
    for command in ["", "list", "call show", "--http 127.0.0.1:0"] {
        fail(&format!("--pin 7 {command}"), "the server needs `--url` (or `APP_URL`)");
        fail(&format!("--url down --pin 7 {command}"), "the back end is down");
    }
    fail("--ulr a", "did you mean `--url`");
    fail("--pin 7 --url", "`--url` needs a value");
    for line in ["APP_PIN=hunter2 --url a", "config --pin hunter2"] {
        let stderr = fail(line, "the value of `--pin` (or `APP_PIN`) is not valid");
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn an_option_without_its_value_is_named_and_what_follows_is_not_quoted() {
    for (line, flag) in [
        ("--url --pin hunter2 list", "--url"),
        ("--offset --pin hunter2", "--offset"),
        ("--url a --pin 7 --key --hunter2", "--key"),
    ] {
        let stderr = fail(line, &format!("`{flag}` needs a value"));
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
    let line = "--url - --pin 7 --key=-k --offset -5 --extra --x call show";
    assert_eq!(succeed(line), "- 7 [] 0 false\n");
}

#[test]
fn the_command_line_suggests_nothing_that_a_rule_hides() {
    for command in ["call cleer", "read app://cach"] {
        let line = format!("APP_URL=a APP_PIN=7 {command}");
        fail(&line, "did you mean");
        let stderr = run(&format!("APP_HIDES=changing {line}")).0.unwrap_err();
        assert!(!stderr.contains("did you mean"), "{stderr}");
    }
}

#[test]
fn config_writes_options_with_absolute_paths_and_of_a_secret_only_its_variable() {
    let line = "config --url a --json --pin 4711 -vv --tags x y --read-only --toolsets looking";
    let text = succeed(line);
    assert!(!text.contains("4711"), "{text}");
    let all: Value = serde_json::from_str(&text).unwrap();
    let cache = std::env::current_dir().unwrap().join("cache");
    let cursor = &all["cursor"]["mcpServers"]["app"];
    let chosen = ["--read-only", "--toolsets", "looking"].map(Value::from);
    let given = json!(["--url", "a", "--cache", cache, "--tags", "x", "y", "-v", "-v"]);
    assert_eq!(cursor["args"], json!([&chosen, &given.as_array().unwrap()[..]].concat()));
    assert_eq!(cursor["env"], json!({ "APP_PIN": "${env:APP_PIN}" }));
    assert_eq!(all["opencode"]["mcp"]["app"]["environment"]["APP_PIN"], "{env:APP_PIN}");

    let codex = succeed("config codex");
    assert!(
        codex.ends_with(&format!(
            "args = {}\nenv_vars = [\"APP_PIN\"]\n",
            json!(["--cache", cache])
        ))
    );
    let claude = succeed("config claude-code -u it's");
    assert!(
        claude.starts_with("claude mcp add --env 'APP_PIN=${APP_PIN}' --transport stdio app -- ")
    );
    assert!(claude.contains(r"'--url' 'it'\''s'"), "{claude}");
}

#[test]
fn flags_and_variables_choose_items_and_leave_the_manifest_whole() {
    let manifest = succeed("manifest");
    for way in [
        "--read-only",
        "MCP_READ_ONLY=1",
        "MCP_READ_ONLY=0 --read-only",
        "--toolsets looking",
        "MCP_TOOLSETS=looking",
        "MCP_TOOLSETS=changing,looking --toolsets=looking",
        "MCP_TOOLSETS=looking --toolsets=changing,looking",
        "APP_LOCKS=tools MCP_READ_ONLY=0",
        "APP_LOCKS=toolsets MCP_TOOLSETS=changing,looking",
        "APP_LOCKS=toolsets --toolsets changing,looking",
        "--toolsets looking,changing --read-only",
    ] {
        let server = format!("APP_URL=a APP_PIN=7 {way}");
        let list = succeed(&format!("{server} list"));
        assert!(list.contains("show") && !list.contains("clear"), "{way}: {list}");
        for name in ["clear", "wipe", "cleer"] {
            let stderr = fail(&format!("{server} call {name}"), &format!("unknown tool `{name}`"));
            assert!(!stderr.contains("did you mean"), "{way}: {stderr}");
        }
        assert_eq!(succeed(&format!("{way} manifest")), manifest);
    }
    assert_eq!(succeed("APP_URL=a APP_PIN=7 MCP_READ_ONLY=false call wipe"), "cleared cache\n");
}

#[test]
fn a_choice_that_is_not_understood_stops_the_start() {
    for line in ["--toolsets loking", "MCP_TOOLSETS=looking,loking"] {
        let stderr = fail(line, "unknown toolset `loking`");
        assert!(stderr.contains("`changing`") && stderr.contains("`looking`"), "{stderr}");
    }
    fail("MCP_TOOLSETS=loking --toolsets looking", "`MCP_TOOLSETS`: unknown toolset `loking`");
    fail("MCP_READ_ONLY=maybe", "`MCP_READ_ONLY` must be `true` or `false`");
}

#[test]
fn config_refers_to_free_text_from_a_variable_and_writes_numbers_choices_and_paths() {
    let variables = "APP_URL=db://me:hunter2@host APP_OFFSET=3 APP_SPEED=fast APP_CACHE=/var/app";
    let text = succeed(&format!("{variables} config"));
    assert!(!text.contains("hunter2"), "{text}");
    let entry: Value =
        serde_json::from_str(&succeed(&format!("{variables} config cursor"))).unwrap();
    let entry = &entry["mcpServers"]["app"];
    assert_eq!(entry["env"]["APP_URL"], "${env:APP_URL}");
    assert_eq!(entry["args"], json!(["--cache", "/var/app", "--offset", "3", "--speed", "fast"]));

    let stderr = fail("APP_PEER=me:hunter2 config", "`--peer` (or `APP_PEER`) is not valid");
    assert!(!stderr.contains("hunter2"), "{stderr}");
    fail("APP_SPEED=quick config", "possible values: fast, slow");
}

#[test]
fn a_variable_does_not_loosen_the_builders_fallback() {
    let params = json!({ "name": "drop_all" });
    let call = tests::request(tests::STATELESS, &json!({}), 1, "tools/call", params);
    for (locks, runs) in [("", true), ("fallback", false)] {
        let mut command = Command::new(PROGRAM);
        command.env_clear().envs([("APP_LOCKS", locks), ("MCP_CONFIRM_FALLBACK", "proceed")]);
        command.args(["--url", "a", "--pin", "7"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        writeln!(child.stdin.take().unwrap(), "{call}").unwrap();
        let reply = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(reply.contains(if runs { "dropped" } else { "MCP_CONFIRM_FALLBACK" }), "{reply}");
    }
}
