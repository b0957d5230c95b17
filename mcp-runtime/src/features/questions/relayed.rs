//! Another server's question, put to our client.

use mcp_runtime_core::{
    revision::Feature,
    wire::{Capability, Object, internal},
};
use serde_json::{Value, value::RawValue};

use super::ServerRequest;
use crate::{
    base::{Error, Result, crypto, excerpt},
    protocol::json,
    request::RequestContext,
};

impl RequestContext {
    /// The client's answer, unchecked. If the client cannot be asked, the request goes on.
    pub(crate) async fn ask_for_another(
        &self,
        key: &str,
        method: &str,
        params: &RawValue,
    ) -> Result<Value> {
        let has = |key| json::member(params.get(), key).is_some_and(|value| value != "null");
        let needs = match method {
            "elicitation/create" if has("url") => Capability::Urls,
            "elicitation/create" => Capability::Forms,
            "sampling/createMessage" if has("tools") => Capability::SamplingTools,
            "sampling/createMessage" => Capability::Sampling,
            "roots/list" => Capability::Roots,
            other => return Err(Error::fault(format!("a server asked for `{}`", excerpt(other)))),
        };
        if self.is_access_check() || !internal::supports(self.client_capabilities(), needs) {
            return Err(Error::missing_capability(needs));
        }
        self.require(needs).await?;
        let lacks_id = Feature::ElicitationIds.is_in(self.revision()) && !has("elicitationId");
        let question = if needs == Capability::Urls && lacks_id {
            let mut params: Object = json::parse(params.get())?;
            params.insert("elicitationId".to_owned(), crypto::random_id().into());
            ServerRequest::new(needs, method, &params)
        } else {
            ServerRequest::new(needs, method, &params)
        };
        self.ask(key, &question?, Ok).await
    }
}
