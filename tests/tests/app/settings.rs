//! The table of flags and variables, as `--help` shows it, against the docs and the parser.

use std::{collections::BTreeSet, process::Command};

fn output(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).env_clear().args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The flags and the variables that `text` names.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphabetic() && !"-_".contains(letter));
    let is_flag = |word: &str| word.starts_with("--") && !word.ends_with('-');
    words.filter(|word| is_flag(word) || word.starts_with("MCP_") || *word == "RUST_LOG").collect()
}

/// The first cell of each row of the tables between two headings.
fn first_cells(page: &str, from: &str, to: &str) -> String {
    let section = page.split(from).nth(1).unwrap().split(to).next().unwrap();
    section
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_docs_have_exactly_the_flags_and_variables_of_the_help() {
    // One server has toolsets, and the other has no flag of its own that replaces one of ours.
    let with_toolsets = output(env!("CARGO_BIN_EXE_options"), &["--help"]);
    let help = output(env!("CARGO_BIN_EXE_shell"), &["--help"])
        + with_toolsets.split("Server options:").next().unwrap();
    let flags =
        first_cells(include_str!("../../../docs/command-line.md"), "# Command line", "\n## ");
    let variables =
        first_cells(include_str!("../../../docs/server.md"), "## Environment variables", "\n## ");
    assert_eq!(names(&format!("{flags} {variables}")), names(&help));
}

#[test]
fn a_flag_counts_on_both_sides_of_the_command_and_its_value_may_be_a_commands_name() {
    let shell =
        |line: &str| output(env!("CARGO_BIN_EXE_shell"), &line.split(' ').collect::<Vec<_>>());
    assert_eq!(shell("--meta a=1 call meta key=a --meta b=2"), "1\n");
    assert_eq!(shell("--json list --json"), shell("list --json"));
    assert_eq!(shell("-- call echo text=list"), "list\n");

    let line =
        ["--url", "list", "--tags", "read", "x", "call", "--pin", "7", "show", "--tags", "config"];
    let shown = output(env!("CARGO_BIN_EXE_options"), &line);
    assert_eq!(shown, "list 7 [\"read\", \"x\", \"config\"] 0 false\n");
}
