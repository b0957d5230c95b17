//! Serves the documents that the apps of `live.py` have generated. `live` builds it.

use std::env::var;

use mcp_runtime::{Upstream, openapi, prelude::*};

openapi!(Zoo = concat!(env!("SCRATCH"), "/fastapi.json"));
openapi!(Library = concat!(env!("SCRATCH"), "/django.json"));

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    server![Zoo, Library]
        .state(Upstream::<Zoo>::new(var("ZOO").unwrap())?)
        .state(Upstream::<Library>::new(var("LIBRARY").unwrap())?)
        .run()
        .await
}
