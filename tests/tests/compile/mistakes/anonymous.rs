use mcp_runtime::{
    Caller,
    login::{GitHub, Token},
    prelude::*,
};

/// Needs a scope.
#[tool(anonymous, scopes = ["notes:read"])] //~
fn scoped() {}

/// Needs a caller.
#[tool(anonymous)]
fn known(_caller: Caller) {} //~

/// Needs a token.
#[prompt(anonymous)]
fn signed_in(_token: Token<GitHub>) -> String { //~
    String::new()
}

/// Needs neither.
#[tool(anonymous)]
fn open(_caller: Option<Caller>, _token: Option<Token<GitHub>>) {}

fn main() {
    let _ = server![known, signed_in, open];
}
