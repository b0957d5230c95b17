//! A server whose users sign in, and which asks the provider about them with their own tokens.

use mcp_runtime::{
    Caller, Result, Upstream,
    login::{GitHub, Login, Oidc, Profile, Provider},
    prelude::*,
};

mcp_runtime::openapi!(Api = "documents/user.yaml");

/// Name the caller.
#[tool(read_only)]
fn whoami(caller: Caller) -> String {
    format!("{} [{}]", caller.subject(), caller.scopes().collect::<Vec<_>>().join(" "))
}

/// Pretend to write.
#[tool(scopes = ["notes:write"])]
fn write() -> &'static str {
    "written"
}

async fn with_all_scopes(profile: Profile) -> Result<Caller> {
    Ok(profile.caller().with_scopes(["notes:read", "notes:write"]))
}

async fn serve<P: Provider>(provider: P) -> Result<()> {
    let url = std::env::var("MCP_LOGIN_PROVIDER_URL").unwrap_or_default();
    server![whoami, write, Api]
        .title("Team notes")
        .state(Upstream::<Api>::new(url)?.as_user::<P>())
        .login(Login::new(provider).scopes(["notes:read"]).caller(with_all_scopes))
        .show_scoped_items()
        .run()
        .await
}

#[mcp_runtime::main]
async fn main() -> Result<()> {
    match std::env::var("MCP_LOGIN_PROVIDER").as_deref() {
        Ok("oidc") => serve(Oidc).await,
        _ => serve(GitHub).await,
    }
}
