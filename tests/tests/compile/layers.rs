//! The runtime's imports go one way through its layers. `docs/architecture.md` has the layers.

use std::{collections::BTreeSet, fs, path::Path};

const LAYERS: [&str; 12] = [
    "base",
    "protocol",
    "schema",
    "store",
    "outbound",
    "client",
    "request",
    "catalog",
    "engine",
    "features",
    "transport",
    "app",
];

/// The layers whose folders must not import one another.
const SEPARATE: [&str; 2] = ["features", "transport"];

/// The imports between such folders that are allowed, and why.
const EXCEPTIONS: &[(&str, &str, &str)] =
    &[("features/tasks", "features/questions", "a task is the mailbox of its handler's questions")];

/// Each feature beyond the core methods: its folder, the words that name it, and the files below
/// `features` that may use them, because a key, a limit or a public kind is declared there.
const FEATURES: [(&str, &[&str], &[&str]); 11] = [
    ("features/core", &["CoreMethods"], &[]),
    ("features/questions", &["Questions", "Transcript", "Mailbox"], &[]),
    ("features/subscriptions", &["Subscriptions"], &[]),
    ("features/rate_limit", &["RateLimit"], &[]),
    ("features/mount", &["Mounts", "Remote", "MountLink"], &[]),
    ("features/openapi", &["Upstream"], &[]),
    (
        "features/tasks",
        &["Task", "Tasks", "TaskMode", "tasks", "task", "task_ttl", "taskId"],
        &[
            "base/limits.rs",
            "catalog/mod.rs",
            "catalog/definition.rs",
            "catalog/dynamic.rs",
            "catalog/item.rs",
            "client/",
        ],
    ),
    ("features/apps", &["Apps", "apps", "AppsExtension"], &[]),
    ("features/search", &["search_tools", "Relay", "has_search", "SearchExtension"], &[]),
    ("features/skills", &["skill", "skills", "Skill", "Skills", "SkillFile"], &[]),
    (
        "features/events",
        &["Events", "Emitter", "EventDetails", "Webhooks", "webhooks", "event_ttl", "event_bytes"],
        &["base/limits.rs", "protocol/kind.rs", "store/mod.rs"],
    ),
];

/// The cargo features for which no layer below `features` may have a switch.
const SWITCHES: [&str; 5] = ["events", "webhooks", "search", "skills", "rate-limit"];

/// `source` without its comments and its unit tests.
fn code(source: &str) -> String {
    let source = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

/// Words, and each other character that is not white space. `::` counts as one.
fn tokens(code: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut rest, mut tokens) = (code.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            ':' if rest.starts_with("::") => 2,
            _ if is_word(first) => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

/// Adds each path that the tree at the start of `tokens` names, and gives the tokens after it.
fn expand<'a, 'b>(
    mut path: Vec<&'a str>,
    mut tokens: &'b [&'a str],
    paths: &mut Vec<Vec<&'a str>>,
) -> &'b [&'a str] {
    loop {
        match tokens {
            ["{", rest @ ..] => {
                tokens = rest;
                while tokens[0] != "}" {
                    tokens = expand(path.clone(), tokens, paths);
                    let end = tokens.iter().position(|token| [",", "}"].contains(token)).unwrap();
                    tokens = &tokens[end + usize::from(tokens[end] == ",")..];
                }
                return &tokens[1..];
            }
            [segment, rest @ ..] => {
                match *segment {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    name => path.push(name),
                }
                let ["::", rest @ ..] = rest else {
                    paths.push(path);
                    return rest;
                };
                tokens = rest;
            }
            [] => return tokens,
        }
    }
}

/// What a file names in its crate, as paths from the root.
fn imports<'a>(file: &'a str, tokens: &[&'a str]) -> Vec<Vec<&'a str>> {
    let module: Vec<_> = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let (mut rest, mut paths) = (tokens, Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| matches!(pair, ["crate" | "super", "::"]))
    {
        rest = expand(module.clone(), &rest[at..], &mut paths);
    }
    paths
}

/// The rules that a file of the runtime breaks. `folders` are the parts of the [`SEPARATE`] layers.
fn violations(file: &str, source: &str, folders: &[String]) -> Vec<String> {
    let rank = |layer: &str| LAYERS.iter().position(|known| *known == layer);
    let Some(layer) = rank(file.split('/').next().unwrap()) else {
        return vec![format!("{file} is in no layer")];
    };
    let (code, mut found) = (code(source), Vec::new());
    let tokens = tokens(&code);
    let folder_of = |path: &str| {
        folders.iter().find(|folder| format!("{path}/").starts_with(&format!("{folder}/")))
    };
    let home = folder_of(file.trim_end_matches(".rs"));
    for path in imports(file, &tokens).iter().map(|path| path.join("/")) {
        match rank(path.split('/').next().unwrap()) {
            None => found.push(format!("{file} imports {path} through the root")),
            Some(other) if other > layer => {
                found.push(format!("{file} imports {path} from a higher layer"));
            }
            Some(other) => {
                if let Some((from, to)) = home.zip(folder_of(&path))
                    && other == layer
                    && from != to
                    && !EXCEPTIONS.iter().any(|(a, b, _)| a == from && b == to)
                {
                    found.push(format!("{file} imports {path} from a neighbour"));
                }
            }
        }
    }
    if layer < rank("transport").unwrap() && code.contains(r#"feature = "http""#) {
        found.push(format!("{file} depends on the feature `http` below the transport"));
    }
    if layer >= rank("features").unwrap() {
        return found;
    }
    for switch in SWITCHES.iter().filter(|name| code.contains(&format!(r#"feature = "{name}""#))) {
        found.push(format!("{file} has a switch for `{switch}` below the features"));
    }
    for (folder, words, allowed) in FEATURES {
        let is_allowed = allowed.iter().any(|place| file.starts_with(place));
        // `tokio::task` and `std::task` are not the protocol's.
        let names_it = |pair: &&[&str]| words.contains(&pair[0]) && !matches!(pair, ["task", "::"]);
        if let Some([word, _]) = tokens.windows(2).find(names_it).filter(|_| !is_allowed) {
            found.push(format!("{file} names `{word}` outside {folder}"));
        }
    }
    found
}

fn rust_files(root: &Path, folder: &Path, files: &mut Vec<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            rust_files(root, &path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path.strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/"));
        }
    }
}

#[test]
fn the_runtime_keeps_to_its_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../mcp-runtime/src");
    let mut files = Vec::new();
    rust_files(&root, &root, &mut files);
    files.retain(|file| file != "lib.rs");
    let folder = |file: &String| match file.trim_end_matches(".rs").split('/').collect::<Vec<_>>()[..]
    {
        [layer, part, ..] if SEPARATE.contains(&layer) && part != "mod" => {
            Some(format!("{layer}/{part}"))
        }
        _ => None,
    };
    let folders: Vec<_> = files.iter().filter_map(folder).collect();
    let features =
        folders.iter().map(String::as_str).filter(|folder| folder.starts_with("features/"));
    assert_eq!(features.collect::<BTreeSet<_>>(), FEATURES.map(|(folder, ..)| folder).into());

    let check =
        |file: &String| violations(file, &fs::read_to_string(root.join(file)).unwrap(), &folders);
    assert_eq!(files.iter().flat_map(check).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_way_out_of_the_layers_is_found() {
    let folders = [
        "features/core",
        "features/questions",
        "features/tasks",
        "transport/http",
        "transport/stdio",
    ]
    .map(String::from);
    for (file, source, complaint) in [
        ("store/a.rs", "use crate::{base::Error, engine::{Job, Next}};", "from a higher layer"),
        ("base/a.rs", "fn f() { crate::app::run(); }", "from a higher layer"),
        ("base/mod.rs", "use super::store::Store;", "from a higher layer"),
        ("engine/a.rs", "use crate::{base::Lock, Error};", "through the root"),
        ("features/core/a.rs", "use crate::features::questions::Form;", "from a neighbour"),
        ("features/questions/mod.rs", "use super::core::X;", "from a neighbour"),
        ("transport/stdio/a.rs", "use super::super::http::Endpoint;", "from a neighbour"),
        ("request/a.rs", r#"#[cfg(feature = "http")] fn f() {}"#, "below the transport"),
        ("engine/a.rs", "let x = Payload::Task(1);", "outside features/tasks"),
        ("catalog/a.rs", "fn f(file: SkillFile) {}", "outside features/skills"),
        ("engine/a.rs", r#"#[cfg(feature = "search")] fn f() {}"#, "a switch for `search`"),
        ("helpers.rs", "", "in no layer"),
    ] {
        let found = violations(file, source, &folders);
        assert!(
            !found.is_empty() && found.iter().all(|one| one.contains(complaint)),
            "{file}: {found:?}"
        );
    }
    let fine =
        "use std::task::Poll;\nuse crate::{engine::Job, features::questions::Form};\n// crate::app";
    assert_eq!(violations("features/tasks/a.rs", fine, &folders), [""; 0]);
}
