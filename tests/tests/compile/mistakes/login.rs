use mcp_runtime::{
    Caller, Result, Upstream,
    login::{GitHub, Google, Login, Profile, Token},
    prelude::*,
};

struct Database;

/// List repositories.
#[tool]
fn repositories(_token: Token<GitHub>) {}

async fn by_key(_token: String, _database: State<Database>) -> Result<Option<Caller>> {
    Ok(None)
}

async fn by_profile(_profile: Profile, _database: State<Database>) -> Result<Option<Caller>> {
    Ok(None)
}

fn main() {
    let _ = server![repositories].build(); //~
    let _ = server![repositories].login(Login::new(Google)).build(); //~
    let _ = server![].verifier(by_key).build(); //~
    let _ = server![].login(Login::new(GitHub).caller(by_profile)).build(); //~
    let _ = server![].verifier(|| async {}); //~
    let _ = Login::new(GitHub).caller(by_key); //~
    let _ = Upstream::<()>::new("").unwrap().as_user::<Database>(); //~
}
