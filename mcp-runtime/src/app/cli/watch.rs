//! `watch`: prints an event's occurrences as they happen.

use serde_json::json;

use super::{
    arguments,
    command::Options,
    output::{Stdout, remark},
};
use crate::{
    app::{
        Server,
        event_stream::{EventStream, Streamed},
    },
    base::Result,
    client::ClientRequest,
    protocol::{ItemKind, json},
};

pub(super) async fn run(
    server: &Server,
    event: &str,
    words: &[String],
    options: &Options,
) -> Result<()> {
    let mut output = Stdout::take()?;
    let (item, _) = server.registry.local_view().find(ItemKind::Event, event)?;
    let schema = &serde_json::to_value(&item.descriptor)?["inputSchema"];
    let request = ClientRequest::new("events/stream")
        .with_meta(&options.meta)
        .with("name", event)
        .with_json("arguments", arguments::object(words, schema)?);

    let connection = super::connect(server, json!({})).await?;
    let mut stream = EventStream::open(&connection, request, None)?;
    let reach = if server.transport.lifecycle.has_successors {
        ""
    } else {
        " in this process: to see a running server's, give both the same `MCP_STORE_URL`"
    };
    let print = async {
        while !output.is_closed {
            match stream.next().await? {
                Streamed::Occurrence(params) => output.text(&line(&params, options))?,
                Streamed::Active { is_truncated: true } => {
                    remark("some occurrences were skipped\n");
                }
                Streamed::Active { .. } => remark(&format!("watching `{event}`{reach}\n")),
                Streamed::Ended => break,
            }
        }
        Ok(())
    };
    server.until_signalled(Box::pin(print)).await
}

fn line(params: &serde_json::value::RawValue, options: &Options) -> String {
    if options.is_json {
        let members = json::members(params.get()).unwrap_or_default();
        let shown = members.iter().filter(|(key, _)| key != "_meta");
        return json::object(shown.map(|(key, value)| (&**key, *value)));
    }
    let member = |key| json::member(params.get(), key).unwrap_or_default();
    format!("{} {}", json::string(member("timestamp")).unwrap_or_default(), member("data"))
}
