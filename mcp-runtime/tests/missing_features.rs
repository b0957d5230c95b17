//! A flag, a command or a variable is refused if, and only if, its feature was not compiled in.
//! `.ci/run` runs this with no features, with the default ones, and with all.

use std::process::Command;

use mcp_runtime::prelude::*;

const ARGUMENTS: &str = "TEST_ARGUMENTS";

/// Runs the test below in a child, because variables and stdio belong to a whole process.
fn check(variable: Option<(&str, &str)>, arguments: &str, feature: &str, is_compiled: bool) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--nocapture"]).env(ARGUMENTS, arguments).envs(variable);
    let stderr = String::from_utf8(child.output().unwrap().stderr).unwrap();
    let refusal = format!("built without the `{feature}` feature");
    assert!(stderr.contains("outcome: "), "{variable:?} {arguments}: {stderr}");
    assert_eq!(stderr.contains(&refusal), !is_compiled, "{variable:?} {arguments}: {stderr}");
}

#[mcp_runtime::test]
async fn what_needs_a_missing_feature_stops_the_start() {
    if let Ok(arguments) = std::env::var(ARGUMENTS) {
        let outcome = async {
            let server = server![].build()?;
            server.shutdown();
            server.run_from(["server"].into_iter().chain(arguments.split_whitespace())).await
        };
        return eprintln!("outcome: {:?}", outcome.await.map_err(|error| error.to_string()));
    }
    macro_rules! variables {
        ($($feature:literal: $($name:literal = $value:literal),*;)*) => {
            $($(check(Some(($name, $value)), "", $feature, cfg!(feature = $feature));)*)*
        };
    }
    variables! {
        "http": "MCP_ALLOWED_HOSTS" = "a.example", "MCP_ALLOWED_ORIGINS" = "*", "MCP_NO_LOGIN" = "1";
        "oauth": "MCP_OAUTH_ISSUER" = "a", "MCP_OAUTH_RESOURCE" = "a", "MCP_OAUTH_AUDIENCE" = "a";
        "oauth": "MCP_OAUTH_SCOPE_PREFIX" = "a", "MCP_OAUTH_SCOPE_CLAIMS" = "a", "MCP_OAUTH_TENANTS" = "a";
        "oauth": "MCP_OAUTH_ASSUME_PKCE" = "1";
        "webhooks": "MCP_CALLBACK_HOSTS" = "a.example";
        "sqlite": "MCP_STORE_URL" = "sqlite:";
        "redis": "MCP_STORE_URL" = "redis://127.0.0.1:1";
    }
    check(None, "--http 127.0.0.1:0 --no-login", "http", cfg!(feature = "http"));
    check(None, "list", "cli", cfg!(feature = "cli"));
    if cfg!(feature = "cli") {
        check(None, "watch opened", "events", cfg!(feature = "events"));
        check(None, "package markdown", "package", cfg!(feature = "package"));
    }
}
