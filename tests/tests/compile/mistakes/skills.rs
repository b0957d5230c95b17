// `skill_folders.rs` makes the folders.
#![deny(deprecated)]

use mcp_runtime::{server, skills};

skills!(Missing = "../../../tmp/skills/missing"); //~
skills!(Empty = "../../../tmp/skills/empty"); //~
skills!(Unknown = "../../../tmp/skills/tools", only = ["b"]); //~
skills!(Both = "../../../tmp/skills/tools", only = ["a"], except = ["a"]); //~
skills!(Scopes = "../../../tmp/skills/tools", scopes = "admin"); //~
skills!(LowerCase = "../../../tmp/skills/lower-case"); //~
skills!(NoFrontmatter = "../../../tmp/skills/no-frontmatter"); //~
skills!(Unclosed = "../../../tmp/skills/unclosed"); //~
skills!(Latin = "../../../tmp/skills/latin-1"); //~
skills!(Yaml = "../../../tmp/skills/yaml"); //~
skills!(Unreadable = "../../../tmp/skills/unreadable"); //~ //~ //~ //~ //~ //~ //~ //~ //~ //~ //~ //~
skills!(Twice = "../../../tmp/skills/twice"); //~
skills!(NoFields = "../../../tmp/skills/no-fields"); //~ //~
skills!(Names = "../../../tmp/skills/names"); //~ //~ //~
skills!(Long = "../../../tmp/skills/long"); //~ //~
skills!(Fields = "../../../tmp/skills/fields"); //~ //~ //~ //~
skills!(Links = "../../../tmp/skills/links"); //~ //~ //~ //~ //~ //~
skills!(Whole = "../../../tmp/skills/whole"); //~
skills!(Private = "../../../tmp/skills/private"); //~ //~ //~
skills!(Symbolic = "../../../tmp/skills/symbolic"); //~ //~ //~ //~
skills!(Many = "../../../tmp/skills/many"); //~
skills!(Large = "../../../tmp/skills/large"); //~
skills!("skills"); //~

fn main() {
    let _ = server![Missing, Whole].build();
}
