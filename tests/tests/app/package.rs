//! `package`. `tests/interop/package` has the formats' own validators.

use std::{io::Read, process::Command};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_shipped");

fn run(variables: &[(&str, &str)], arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(PROGRAM);
    let output = command.env_clear().envs(variables.iter().copied()).args(arguments).output();
    let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Packages the server where its options have values, none of which may be written.
fn package(arguments: &[&str]) -> String {
    let variables = [("SHIP_KEY", "hunter2"), ("SHIP_URL", "hunter3")];
    let output = run(&variables, &[&["--mode", "fast", "package"], arguments].concat()).unwrap();
    assert!(!output.contains("hunter") && !output.contains("swordfish"), "{output}");
    output
}

/// What a reader sees: a line for each block and row, with `#` before headings and `;` after cells.
fn rendered(markdown: &str) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Text(text) | Event::Code(text) => line += &text,
            Event::SoftBreak => line += " / ",
            Event::HardBreak => line += " // ",
            Event::Start(Tag::Heading { level, .. }) => line += &"#".repeat(level as usize),
            Event::End(TagEnd::TableCell) => line += ";",
            Event::End(_) => lines.push(std::mem::take(&mut line)),
            Event::Start(
                Tag::Paragraph
                | Tag::List(None)
                | Tag::Item
                | Tag::Table(_)
                | Tag::TableHead
                | Tag::TableRow
                | Tag::TableCell,
            ) => {}
            markup => panic!("{markup:?} in {markdown}"),
        }
    }
    lines.retain(|line| !line.is_empty());
    lines
}

#[test]
fn the_reference_has_every_item_and_option_and_text_stays_text() {
    let lines = rendered(&package(&["markdown"]));
    let headings: Vec<_> = lines.iter().filter(|line| line.starts_with("##")).collect();
    let expected = "##Tools ###order ###show ##Resources ###shop://terms ##Resource_templates \
                    ###shop://order/{id} ##Prompts ###complain ##Options";
    assert_eq!(
        headings.iter().map(|it| it.replace(' ', "_")).collect::<Vec<_>>().join(" "),
        expected
    );
    for line in [
        "#The <b>shop</b>",
        "<script>alert(1)</script> and [a link](https://example.com)",
        "# Not a heading // 1. not a list / ```",
        "Toolset: orders",
        r"zone;text;yes;;One | two \| three;",
        r#"mark;text;;"a|`b`\\|";;"#,
        "lines[].count;integer 0..=255;yes;;How many.;",
        "count;integer 0..=255;yes;How many.;",
        "text/plain, for user, priority 0.9",
        "about;yes;About *what*.;",
        "--url;SHIP_URL;text;yes;;Where the `back` end | is;",
        "--key;SHIP_KEY;text, secret;;;;",
        "--mode;;fast, safe;;safe;;",
    ] {
        assert!(lines.iter().any(|shown| shown == line), "{line}: {lines:#?}");
    }
}

#[test]
fn a_bare_address_does_not_become_a_link_with_backslashes_in_it() {
    let title = "https://example.com/~a?b&c#d www.example.com/#e";
    let page = run(&[("SHIP_TITLE", title)], &["package", "markdown"]).unwrap();
    assert_eq!(rendered(&page)[0], format!("#{title}"));
    assert!(!page.contains("https://") && !page.contains("www."), "{page}");
}

#[test]
fn the_registry_entry_has_the_package_and_its_options() {
    let entry: Value =
        serde_json::from_str(&package(&["server-json", "com.example/shop"])).unwrap();
    let about = "Where the `back` end | is";
    let expected = json!({
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        "name": "com.example/shop",
        "title": "The <b>shop</b>",
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "version": env!("CARGO_PKG_VERSION"),
        "websiteUrl": "https://example.com/shop",
        "icons": [{ "src": "https://example.com/a.png" }],
        "packages": [{
            "registryType": "cargo",
            "identifier": "tests",
            "version": env!("CARGO_PKG_VERSION"),
            "transport": { "type": "stdio" },
            "environmentVariables": [
                { "name": "SHIP_URL", "description": about, "format": "string", "isRequired": true },
                { "name": "SHIP_KEY", "format": "string", "isSecret": true },
                { "name": "SHIP_RETRIES", "format": "number", "default": "3" },
                { "name": "SHIP_SHELF", "format": "filepath" },
            ],
            "packageArguments": [
                { "type": "named", "name": "--cache", "format": "filepath" },
                { "type": "named", "name": "--mode", "format": "string", "default": "safe", "choices": ["fast", "safe"] },
                { "type": "positional", "valueHint": "dry-run", "choices": ["--dry-run"] },
            ],
        }],
    });
    assert_eq!(entry, expected);
}

#[test]
fn the_bundle_has_this_program_and_a_field_for_each_option() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("shop.mcpb");
    package(&["mcpb", file.to_str().unwrap()]);
    let mut bundle = zip::ZipArchive::new(std::fs::File::open(file).unwrap()).unwrap();
    let text = std::io::read_to_string(bundle.by_name("manifest.json").unwrap()).unwrap();
    assert!(!text.contains("hunter") && !text.contains("swordfish"), "{text}");
    let manifest: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(manifest["author"], json!({ "name": "The mcp-runtime contributors" }));
    assert_eq!(manifest["license"], "MIT OR Apache-2.0");
    let fields = &manifest["user_config"];
    assert_eq!([&fields["url"]["required"], &fields["key"]["sensitive"]], [true, true]);
    assert_eq!(
        [&fields["retries"]["default"], &fields["dry_run"]["default"]],
        [&json!(3), &json!(false)]
    );
    assert_eq!(fields["cache"]["type"], "directory");
    assert_eq!(
        [&fields["cache"]["multiple"], &fields["shelf"]["multiple"]],
        [&Value::Null, &json!(true)]
    );
    assert_eq!(manifest["privacy_policies"], json!(["https://example.com/privacy"]));
    let icon = bundle.by_name(manifest["icon"].as_str().unwrap()).unwrap().size();
    assert_eq!(icon, 67);

    let mut program = bundle.by_name(manifest["server"]["entry_point"].as_str().unwrap()).unwrap();
    let mut bytes = Vec::new();
    program.read_to_end(&mut bytes).unwrap();
    assert!(bytes == std::fs::read(PROGRAM).unwrap());
    assert_eq!(program.unix_mode().unwrap() & 0o777, 0o755);

    let show = |form: &[(&str, &str)]| {
        let launch = &manifest["server"]["mcp_config"];
        let filled = form.iter().fold(launch.to_string(), |text, (key, value)| {
            text.replace(&format!("${{user_config.{key}}}"), value)
        });
        let launch: Value = serde_json::from_str(&filled).unwrap();
        let variables = launch["env"].as_object().unwrap().iter();
        let variables: Vec<_> = variables.map(|(k, v)| (k.as_str(), v.as_str().unwrap())).collect();
        let words = launch["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        run(&variables, &words.chain(["call", "show"]).collect::<Vec<_>>())
    };
    let blank = [("url", "u"), ("retries", ""), ("mode", ""), ("dry_run", "false")];
    assert_eq!(show(&blank).unwrap(), "u swordfish 3 None [] safe false None\n");
    let full = [("url", "u"), ("key", "k"), ("cache", "-c"), ("mode", "fast"), ("dry_run", "true")];
    assert_eq!(show(&full).unwrap(), "u k 3 Some(\"-c\") [] fast true None\n");
    // A list becomes a word for each of its values.
    let shelves = show(&[("url", "u"), ("shelf", r#"/a","-b c"#)]).unwrap();
    assert!(shelves.contains(r#" ["/a", "-b c"] "#), "{shelves}");
    assert!(show(&[]).unwrap_err().contains("needs `--url`"));
}

#[test]
fn a_mistake_says_what_to_write() {
    let title = "é".repeat(101);
    let refusal = run(&[("SHIP_TITLE", &title)], &["package", "server-json", "shop"]).unwrap_err();
    for part in ["such as `io.github.you/notes`", "has 101 characters, and the registry takes 100"]
    {
        assert!(refusal.contains(part), "{refusal}");
    }
    for (line, reason) in [
        ("package", "needs `markdown`, `server-json NAME` or `mcpb FILE`"),
        ("package markdwn", "did you mean `markdown`"),
        ("package server-json a/b/c", "is no name for the registry"),
        ("package server-json io.github.ada/x", "at least two on each side"),
        ("package mcpb", "needs a file"),
        ("package markdown more", "one word too many"),
        ("package markdown --read-only", "`--read-only` does not go with `package`"),
    ] {
        let refusal = run(&[], &line.split(' ').collect::<Vec<_>>()).unwrap_err();
        assert!(refusal.contains(reason), "{line}: {refusal}");
    }
}

#[test]
fn an_authors_flag_wins_over_one_that_was_added_later() {
    let shown = run(&[], &["--url", "u", "--trace", "7", "call", "show"]).unwrap();
    assert!(shown.ends_with("Some(7)\n"), "{shown}");
    assert!(!run(&[], &["--help"]).unwrap().contains("--trace"));
}
