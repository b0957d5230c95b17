//! The server that `scale` measures. `ITEMS` says how many tools and templates it has.

use std::time::Duration;

use mcp_runtime::{DynamicResource, DynamicTool, prelude::*, tokio};

#[data(input)]
struct Key {
    id: u64,
}

/// Returns the text.
#[tool]
async fn echo(text: String) -> String {
    text
}

/// Waits.
#[tool]
async fn sleep(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

/// Blocks, as a plain function may.
#[tool]
fn block(ms: u64) {
    std::thread::sleep(Duration::from_millis(ms));
}

/// Blocks by mistake, at once or after its first await.
#[tool]
async fn block_async(ms: u64, later: bool) {
    if later {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    std::thread::sleep(Duration::from_millis(ms));
}

/// Asks, and waits for the answer.
#[tool]
async fn ask(ctx: RequestContext) -> mcp_runtime::Result<Option<String>> {
    Ok(ctx.choose("side", "Which side?", ["left", "right"]).await?.accepted())
}

/// Panics.
#[tool]
async fn boom() {
    std::panic::resume_unwind(Box::new("boom"));
}

#[mcp_runtime::main]
async fn main() -> mcp_runtime::Result<()> {
    let items = std::env::var("ITEMS").map_or(Ok(100), |text| text.parse());
    let mut server = server![echo, sleep, block, block_async, ask, boom];
    for n in 0..items.map_err(mcp_runtime::Error::internal)? {
        let show = |Key { id }, _| async move { format!("item {id}") };
        let uri = format!("bench://table{n}/{{id}}");
        server = server
            .tool(DynamicTool::new(&format!("get_{n}"), show).description("Fetches a row."))
            .resource(DynamicResource::new(&uri, &format!("table{n}"), show));
    }
    server.run().await
}
