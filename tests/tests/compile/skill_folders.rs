//! The folders that `mistakes/skills*.rs` name. They are made here, since git is no place for
//! symbolic links and huge files, and since trybuild compiles in a folder of the target directory.

use std::{fs, path::Path};

/// A path, and what is in the file.
const FILES: &[(&str, &[u8])] = &[
    ("no-frontmatter/a/SKILL.md", b"# A\n"),
    ("unclosed/a/SKILL.md", b"---\nname: a\ndescription: A.\n"),
    ("latin-1/a/SKILL.md", b"---\nname: a\ndescription: Caf\xe9.\n---\n"),
    ("yaml/a/SKILL.md", b"---\nname: a\ndescription: Use when: asked.\n---\n"),
    ("twice/a/SKILL.md", b"---\nname: a\ndescription: A.\nname: a\n---\n"),
    ("no-fields/a/SKILL.md", b"---\n---\n"),
    ("names/A/SKILL.md", b"---\nname: A\ndescription: A.\n---\n"),
    ("names/a--b/SKILL.md", b"---\nname: a--b\ndescription: A.\n---\n"),
    ("names/c/SKILL.md", b"\xef\xbb\xbf---\r\ndescription: A.\r\nname: d\r\n---\r\n"),
    (
        "fields/a/SKILL.md",
        b"---\nname: a\ndescription: ' '\ncompatibility:\nallowed-tools: [Read]\nmetadata:\n  by: ada\n  version: 1.0\n---\n",
    ),
    (
        "links/a/SKILL.md",
        b"---\nname: a\ndescription: A.\n---\n[ok](notes.md) [near](note.md)\n\n![dot](.logo.png)\n[sibling](../b/SKILL.md) [out](../../b.md)\n",
    ),
    ("links/a/notes.md", b"Text.\r\n\r\n[More][it]\r\n\r\n[it]: Notes.md\r\n"),
    (
        "links/c/SKILL.md",
        b"---\nname: c\ndescription: C.\n---\n[query](SKILL.md?plain=1)\n[example](url)\n",
    ),
    ("links/a/.logo.png", b""),
    ("whole/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n[whole](skill://a/SKIL.md)\n"),
    ("private/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n"),
    ("private/a/.env", b""),
    ("private/a/notes.md~", b""),
    ("private/.git/config", b""),
    ("links/b/SKILL.md", b"---\nname: b\ndescription: B.\n---\n"),
    ("lower-case/a/skill.md", b""),
    ("empty/a/notes.md", b""),
    ("tools/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n\nFirst [search](tool:search).\n"),
    ("symbolic/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n[inside](inside.md)\n"),
    ("symbolic/shared.md", b""),
    ("many/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n"),
    ("large/a/SKILL.md", b"---\nname: a\ndescription: A.\n---\n"),
];

/// Valid YAML that a client would not read as it was meant, by the name of its skill.
const UNREADABLE: &[(&str, &str)] = &[
    ("anchor", "x: &a 1\ny: *a"),
    ("binary", "x: 0b11"),
    ("braces", "argument-hint: {file}"),
    ("brackets", "x: [a,\n  b]"),
    ("comment", "when: Issue #12 and after"),
    ("dots", "..."),
    ("indentation", "x: |2\n    a"),
    ("key", "metadata:\n  2024: a"),
    ("pair", "x: [a: b]"),
    ("prototype", "__proto__: a"),
    ("quotes", "x: \"a\n  b\""),
    ("tag", "x: !!str 1"),
];

pub(crate) fn write() {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("skills");
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    let write = |path: &str, bytes: &[u8]| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), bytes).unwrap();
    };
    FILES.iter().for_each(|(path, bytes)| write(path, bytes));
    for (name, yaml) in UNREADABLE {
        let text = format!("---\nname: {name}\ndescription: A.\n{yaml}\n---\n");
        write(&format!("unreadable/{name}/SKILL.md"), text.as_bytes());
    }
    let long = format!("---\nname: {}\ndescription: {}\n---\n", "a".repeat(65), "é".repeat(1025));
    write("long/a/SKILL.md", long.as_bytes());
    (0..512).for_each(|number| write(&format!("many/a/{number}"), b""));
    fs::File::create(root.join("large/a/data")).unwrap().set_len(16 << 20).unwrap();
    #[cfg(unix)]
    for (link, target) in [
        ("inside.md", "../shared.md"),
        ("outside.md", "../../empty/a/notes.md"),
        ("outside", "../../empty"),
        ("circle", ".."),
        ("dangling", "nowhere"),
        (".dangling", "nowhere"),
    ] {
        std::os::unix::fs::symlink(target, root.join("symbolic/a").join(link)).unwrap();
    }
    #[cfg(unix)]
    for (link, target) in [("settings", ".env"), ("notes.md", "notes.md~"), ("git", "../.git")] {
        std::os::unix::fs::symlink(target, root.join("private/a").join(link)).unwrap();
    }
}
