//! A server without a login stays on loopback, unless it is told otherwise.

use std::process::Stdio;

use mcp_runtime::{Caller, Result, prelude::*};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::Command,
};

use crate::client::{assert_mentions, soon};

/// The first line that the process writes to stderr.
async fn start(arguments: &str, variable: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_process"));
    command.args(arguments.split(' ')).env("MCP_NO_LOGIN", variable);
    let mut server = command.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    soon(log.next_line()).await.unwrap().unwrap()
}

#[tokio::test]
async fn every_interface_needs_the_flag_or_the_variable() {
    for (arguments, variable, outcome) in [
        ("--http 0.0.0.0:0", "", "has no login"),
        ("--http [::]:0", "", "has no login"),
        ("--http 0.0.0.0:0 --no-login", "", "serves MCP"),
        ("--http 0.0.0.0:0", "1", "serves MCP"),
        ("--http 0.0.0.0:0 --no-login", "0", "has no login"),
        ("--http 0.0.0.0:0", "sure", "`MCP_NO_LOGIN` must be"),
        ("--http 127.0.0.1:0", "0", "serves MCP"),
        ("--no-login list", "", "`--no-login` needs `--http`"),
    ] {
        assert_mentions(&start(arguments, variable).await, &[outcome]);
    }
    if cfg!(unix) {
        assert_mentions(&start("--http 0.0.0.0:0 --reload", "").await, &["has no login"]);
    }
}

#[tokio::test]
async fn a_listener_on_every_interface_needs_a_verifier_or_the_method() -> Result<()> {
    async fn nobody(_: String) -> Result<Option<Caller>> {
        Ok(None)
    }

    let serve = async |server: Server| {
        server.shutdown();
        server.serve_listener(TcpListener::bind("0.0.0.0:0").await?).await
    };
    let error = serve(server![].build()?).await.unwrap_err();
    assert_mentions(error.message(), &["--no-login", "MCP_NO_LOGIN=1", ".without_login()"]);
    serve(server![].without_login().build()?).await?;
    serve(server![].verifier(nobody).build()?).await
}
