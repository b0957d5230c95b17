//! The README's server on `rmcp`, for `tests/bench/build-time`.

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    handler::server::wrapper::Parameters,
    model::{
        ListResourceTemplatesResult, PaginatedRequestParams, ReadResourceRequestParams,
        ReadResourceResponse, ReadResourceResult, ResourceContents, ResourceTemplate,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    tool, tool_handler, tool_router,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Repeat {
    word: String,
    #[schemars(range(min = 1, max = 10))]
    times: Option<usize>,
}

struct App;

#[tool_router]
impl App {
    /// Repeat a word.
    #[tool(annotations(read_only_hint = true))]
    fn repeat(&self, Parameters(Repeat { word, times }): Parameters<Repeat>) -> String {
        word.repeat(times.unwrap_or(2))
    }
}

#[tool_handler]
impl ServerHandler for App {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_resources().build())
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let greeting = ResourceTemplate::new("greeting://{name}", "greeting");
        Ok(ListResourceTemplatesResult::with_all_items(vec![greeting]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let Some(name) = request.uri.strip_prefix("greeting://") else {
            return Err(ErrorData::resource_not_found("unknown resource", None));
        };
        let text = format!("Hello, {name}!");
        Ok(ReadResourceResult::new(vec![ResourceContents::text(text, request.uri)]).into())
    }
}

#[cfg(feature = "options")]
#[derive(clap::Parser)]
struct Options {
    /// Where to serve HTTP.
    #[arg(long)]
    http: Option<String>,
    /// The file with the message of the day.
    #[arg(long, env = "MOTD_FILE", default_value = "motd.txt")]
    file: std::path::PathBuf,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(all(feature = "http", not(feature = "options")))]
    let address = std::env::args().nth(1);
    #[cfg(feature = "options")]
    let address = {
        let options = <Options as clap::Parser>::parse();
        std::fs::read_to_string(options.file)?;
        options.http
    };
    #[cfg(feature = "http")]
    if let Some(address) = address {
        use rmcp::transport::streamable_http_server::{
            StreamableHttpService, session::local::LocalSessionManager,
        };

        let sessions = std::sync::Arc::new(LocalSessionManager::default());
        let service = StreamableHttpService::new(|| Ok(App), sessions, Default::default());
        let listener = tokio::net::TcpListener::bind(address).await?;
        return Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?);
    }
    App.serve(rmcp::transport::io::stdio()).await?.waiting().await?;
    Ok(())
}
