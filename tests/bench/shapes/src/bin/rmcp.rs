//! The twin of `ours.rs`, on rmcp.

use std::error::Error;

use rmcp::{
    Json, ServerHandler, ServiceExt,
    handler::server::{
        router::tool::{CallToolHandlerExt, ToolRouter},
        wrapper::Parameters,
    },
    model::{ServerCapabilities, ServerConfig},
    tool_handler,
    transport::io::stdio_pipes,
};
use schemars::JsonSchema;
use serde::Deserialize;
use shapes::{arguments, results};

struct Bench {
    tools: ToolRouter<Self>,
}

#[derive(Deserialize, JsonSchema)]
struct Call<T> {
    input: T,
}

macro_rules! tools {
    (arguments: $($argument:ident)*; texts: $($text:ident)*; structures: $($structure:ident)*;) => {
        fn shapes() -> ToolRouter<Bench> {
            ToolRouter::new()
                $(.with_route(tools!(arguments::$argument, std::convert::identity)))*
                $(.with_route(tools!(results::$text, std::convert::identity)))*
                $(.with_route(tools!(results::$structure, Json)))*
        }
    };
    ($module:ident::$name:ident, $wrap:path) => {
        (|Parameters(Call { input }): Parameters<Call<$module::$name::Input>>| {
            $wrap($module::$name::answer(input))
        })
        .name(stringify!($name))
        .description("Takes or gives a large value.")
        .parameters::<Call<$module::$name::Input>>()
    };
}

shapes::with_shapes!(tools);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Closed,
}

macro_rules! documented {
    ($($name:ident)*) => {
        /// Each adds one tool, which has a type of its own for its arguments.
        const DOCUMENTED: &[fn(ToolRouter<Bench>) -> ToolRouter<Bench>] = &[$(|tools| {
            #[derive(Deserialize, JsonSchema)]
            struct Search {
                /// The words to look for.
                query: String,
                /// How many records to give at most.
                #[schemars(range(min = 1, max = 100))]
                limit: Option<u32>,
                /// Only records with all of these labels.
                labels: Option<Vec<String>>,
                /// Only records in this state.
                status: Option<Status>,
            }

            fn search(Parameters(Search { query, limit, labels, status }): Parameters<Search>) -> String {
                format!("{query} {limit:?} {labels:?} {}", status.is_some())
            }

            let description = "Searches one collection for records, and gives the best matches first.";
            tools.with_route(search.name(stringify!($name)).description(description).parameters::<Search>())
        }),*];
    };
}

shapes::with_many_names!(documented);

#[tool_handler(router = self.tools)]
impl ServerHandler for Bench {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let tools = match std::env::var("BENCH_TOOLS") {
        Ok(count) => {
            DOCUMENTED[..count.parse()?].iter().fold(ToolRouter::new(), |all, add| add(all))
        }
        Err(_) => shapes(),
    };
    Bench { tools }.serve(stdio_pipes()).await?.waiting().await?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    // The multi-threaded runtime is what `#[tokio::main]` builds.
    let mut runtime = match std::env::var_os("PEER_ONE_THREAD") {
        Some(_) => tokio::runtime::Builder::new_current_thread(),
        None => tokio::runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(serve())
}
