//! Serves the document that `DOCUMENT` names, in front of `UPSTREAM`. `run` builds it.
//!
//! Warnings are denied, so the build fails if an operation is left out.

use std::env::var;

use mcp_runtime::{Upstream, openapi, prelude::*};

macro_rules! large {
    ($set:ident = $path:expr, $(apart: $other:ident = $id:literal,)? only = $sample:tt,) => {
        #[cfg(whole)]
        openapi!($set = $path, except = [$($id)?]);
        #[cfg(sample)]
        openapi!($set = $path, only = $sample);
        // It is at another origin than the rest.
        $(openapi!($other = $path, only = [$id]);)?
    };
}

openapi!(Petstore = concat!(env!("MCP_SPEC_DIR"), "/openapi/petstore.yaml"));
openapi!(Museum = concat!(env!("MCP_SPEC_DIR"), "/openapi/museum.yaml"));
large!(
    Twilio = concat!(env!("MCP_SPEC_DIR"), "/openapi/twilio.json"),
    only = ["CreateCall", "ListCall", "DeleteCall", "CreateMessage"],
);
large!(
    Discord = concat!(env!("MCP_SPEC_DIR"), "/openapi/discord.json"),
    only = ["get_channel", "list_messages", "create_message", "create_guild_sticker"],
);
large!(
    Stripe = concat!(env!("MCP_SPEC_DIR"), "/openapi/stripe-2023.yaml"),
    apart: Files = "PostFiles",
    only = ["GetCharges", "PostCheckoutSessions", "PostPaymentIntents"],
);
large!(
    GitHub = env!("GITHUB_OPENAPI"),
    apart: Uploads = "repos/upload-release-asset",
    only = ["checks/create", "repos/create-repo-ruleset", "markdown/render-raw"],
);

fn upstream<S>() -> mcp_runtime::Result<Upstream<S>> {
    let upstream = Upstream::new(var("UPSTREAM").unwrap())?.header("api_key", "key");
    Ok(upstream.header("Authorization", var("AUTHORIZATION").unwrap()))
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    match &*var("DOCUMENT").unwrap() {
        "petstore.yaml" => server![Petstore].state(upstream::<Petstore>()?).run().await,
        "museum.yaml" => server![Museum].state(upstream::<Museum>()?).run().await,
        "twilio.json" => server![Twilio].state(upstream::<Twilio>()?).run().await,
        "discord.json" => server![Discord].state(upstream::<Discord>()?).run().await,
        "stripe-2023.yaml" => {
            let server = server![Stripe, Files].state(upstream::<Stripe>()?);
            server.state(upstream::<Files>()?).run().await
        }
        "github" => {
            let server = server![GitHub, Uploads].state(upstream::<GitHub>()?);
            server.state(upstream::<Uploads>()?).run().await
        }
        other => panic!("there is no document {other}"),
    }
}
