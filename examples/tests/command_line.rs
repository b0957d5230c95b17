//! The examples as programs, with no variables but those that a test gives.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use mcp_runtime::serde_json::{self, Value};
use tempfile::TempDir;

const TRACKER: &str = env!("CARGO_BIN_EXE_tracker");
const NOTES: &str = env!("CARGO_BIN_EXE_notes");
const FILES: &str = env!("CARGO_BIN_EXE_files");

fn run(program: &str, folder: &Path, variables: &[(&str, &str)], words: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().envs(variables.iter().copied()).args(words);
    let output = command.output()?;
    ensure!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs what `config` printed in `folder`, with `command` after it, as a desktop client would: in
/// another folder, and with only the variables that the entry refers to.
fn run_entry(
    program: &str,
    folder: &Path,
    variables: &[(&str, &str)],
    command: &[&str],
) -> Result<String> {
    let before = fs::read_dir(folder)?.count();
    let printed = run(program, folder, variables, &["config", "claude-desktop"])?;
    ensure!(fs::read_dir(folder)?.count() == before, "`config` created a file");
    let servers = &serde_json::from_str::<Value>(&printed)?["mcpServers"];
    let entry = servers.as_object().and_then(|all| all.values().next()).context("no entry")?;
    let arguments = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let words: Vec<_> = arguments.chain(command.iter().copied()).collect();
    let is_referred_to = |(name, _): &(&str, &str)| entry["env"][name] == format!("<{name}>");
    let filled_in: Vec<_> = variables.iter().copied().filter(is_referred_to).collect();
    let program = entry["command"].as_str().context("no command")?;
    run(program, TempDir::new()?.path(), &filled_in, &words)
}

#[test]
fn the_tracker_describes_itself_with_no_token_and_no_api() -> Result<()> {
    // This scheme is refused before anything is sent.
    let (here, no_api) = (Path::new("."), &[("TRACKER_URL", "none://api")]);
    for (command, part) in
        [("--help", "--token <TOKEN>"), ("manifest", "edit_issue"), ("config", "TRACKER_TOKEN")]
    {
        assert!(run(TRACKER, here, no_api, &[command])?.contains(part), "{command}");
    }
    let error = run(TRACKER, here, no_api, &["list", "--token", "demo"]).unwrap_err();
    assert!(error.to_string().contains("cannot use the tracker"), "{error}");
    Ok(())
}

#[test]
fn the_entry_of_notes_uses_the_same_file_from_any_folder() -> Result<()> {
    for (variables, file, author) in [
        (&[][..], "notes.db", "me"),
        (&[("NOTES_DB", "my.db"), ("NOTES_USER", "ada")], "my.db", "ada"),
    ] {
        let folder = TempDir::new()?;
        run_entry(
            NOTES,
            folder.path(),
            variables,
            &["call", "add_note", "title=Rye", "body=Salt."],
        )?;
        let note = run(NOTES, folder.path(), &[], &["--db", file, "call", "read_note", "id=1"])?;
        assert!(note.contains("Rye") && note.contains(&format!("\"{author}\"")), "{note}");
    }
    Ok(())
}

#[test]
fn the_entry_of_files_serves_the_same_folder_from_any_other() -> Result<()> {
    let folder = TempDir::new()?;
    fs::create_dir(folder.path().join("inner"))?;
    fs::write(folder.path().join("inner/a.txt"), "here")?;
    for (variables, uri) in
        [(&[][..], "file:///inner/a.txt"), (&[("FILES_ROOT", "inner")], "file:///a.txt")]
    {
        assert_eq!(run_entry(FILES, folder.path(), variables, &["read", uri])?, "here");
    }
    Ok(())
}

#[test]
fn notes_lists_its_skill_and_prints_it() -> Result<()> {
    let folder = TempDir::new()?;
    let notes = |words: &[&str]| run(NOTES, folder.path(), &[], words);
    let uri = "skill://tidy-notes/SKILL.md";
    let listed = notes(&["list"])?;
    assert!(
        listed.contains(&format!("Skills\n  {uri}  [2 files]\n      Find the user's")),
        "{listed}"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&notes(&["list", "--json"])?)?["skills"][0]["uri"],
        uri
    );
    assert_eq!(notes(&["read", uri])?, include_str!("../skills/notes/tidy-notes/SKILL.md"));
    Ok(())
}
