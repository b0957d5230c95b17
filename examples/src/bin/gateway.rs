//! The examples `notes` and `files` behind one address. They are children here, as a server in Python or
//! TypeScript would be.
//!
//! ```text
//! cargo build -p examples --features gateway
//! target/debug/gateway call notes_add_note title=Bread body="Rye, water and salt."
//! target/debug/gateway --http 8080
//! ```

use std::env;

use mcp_runtime::{Remote, prelude::*};

/// The example of this name, with those of our variables that are its own.
fn example(name: &str) -> mcp_runtime::Result<Remote> {
    let program =
        env::current_exe()?.with_file_name(name).with_extension(env::consts::EXE_EXTENSION);
    let prefix = format!("{}_", name.to_uppercase());
    let own =
        env::vars_os().filter(|(variable, _)| variable.to_string_lossy().starts_with(&prefix));
    Ok(own.fold(Remote::program(program), |remote, (variable, value)| remote.env(variable, value)))
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    server![]
        .name("gateway")
        .mount("notes", example("notes")?)
        .mount("files", example("files")?)
        .run()
        .await
}
