//! Sets `has_spec`, so that tests which need `MCP_SPEC_DIR` show as ignored without it, and has the
//! manual's Rust compiled: the tutorial and the page on views each as one program, and every other page
//! as doctests.

use std::{env, fmt::Write, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=MCP_SPEC_DIR");
    println!("cargo::rustc-check-cfg=cfg(has_spec)");
    if env::var_os("MCP_SPEC_DIR").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=has_spec");
    }

    // trybuild compiles its cases in a package of its own, where a relative path would not do.
    println!("cargo::rustc-env=DOCUMENTS={}/documents", env::var("CARGO_MANIFEST_DIR")?);

    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![PathBuf::from("../README.md")];
    for entry in fs::read_dir("../docs")? {
        pages.push(entry?.path());
    }
    let (out, mut modules) = (PathBuf::from(env::var("OUT_DIR")?), String::new());
    for page in
        pages.iter().filter(|page| page.extension().is_some_and(|extension| extension == "md"))
    {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        if name == "tutorial" || name == "views" {
            let text = fs::read_to_string(page)?.replace("\r\n", "\n");
            let blocks =
                text.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next());
            fs::write(out.join(name + ".rs"), blocks.collect::<Vec<_>>().join("\n"))?;
            continue;
        }
        let path = page.canonicalize()?.display().to_string();
        writeln!(modules, "#[doc = include_str!({path:?})] mod {} {{}}", name.to_lowercase())?;
    }
    Ok(fs::write(out.join("manual.rs"), modules)?)
}
