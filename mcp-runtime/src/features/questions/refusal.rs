//! The answer to a call of a `confirm` tool by a client that cannot ask its user.

use mcp_runtime_core::wire::Capability;

use crate::{
    base::{Error, Result},
    request::RequestContext,
};

pub(super) async fn cannot_confirm(context: &RequestContext) -> Result<()> {
    let advice = "Whoever runs the server can set `MCP_CONFIRM_FALLBACK` to `proceed`, to rely on the \
                  client's own approval, or to `hide`";
    refuse(context, advice).await
}

/// No fallback lets such a call go on, because the client has approved only the relay.
pub(super) async fn cannot_confirm_relayed(context: &RequestContext) -> Result<()> {
    let advice = "The client's own approval counts only for a tool that it calls by name: such a \
                  tool must be `pinned`, with `MCP_CONFIRM_FALLBACK` set to `proceed`";
    refuse(context, advice).await
}

async fn refuse(context: &RequestContext, advice: &str) -> Result<()> {
    let missing = Error::missing_capability(Capability::Forms);
    let message = format!("{}, so nothing was done. {advice}", missing.message());
    Err(context.exchange().refuse(missing.reworded(message)).await)
}
