//! The two tools through which a model calls one that it has found by searching.
//!
//! Such a call becomes a call of the tool itself before anything else reads it. So scopes,
//! middleware, questions, tasks and telemetry see that tool alone, and once.

use mcp_runtime_core::invalid::suggestion;

use super::SearchExtension;
use crate::{
    base::{Result, excerpt},
    catalog::{Item, View},
    engine::{CallHook, Pipeline},
    protocol::{ItemKind, List, Method, Quirk, RpcRequest, ToolResult},
    request::RequestContext,
    schema::UnknownKeys,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relay {
    ReadOnly,
    Any,
}

impl Relay {
    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "call_read_only_tool",
            Self::Any => "call_tool",
        }
    }

    fn named(name: &str) -> Option<Self> {
        [Self::ReadOnly, Self::Any].into_iter().find(|relay| relay.name() == name)
    }

    /// Whether a tool can be called through a relay. One that is only for an app is not the model's
    /// to call, and no header that a proxy could act on would mirror an argument.
    pub(super) fn reaches(tool: &Item) -> bool {
        tool.only_for.is_none()
            && tool.signature.mirrored.is_empty()
            && Self::named(tool.name()).is_none()
    }
}

/// Redirects the calls of both relays.
impl CallHook for SearchExtension {
    /// A call that names no tool is left to the relay's own handler.
    fn redirect(&self, request: &mut RpcRequest) {
        let is_call = request.method == Method::Invoke(ItemKind::Tool);
        if !is_call || request.subject().ok().and_then(Relay::named).is_none() {
            return;
        }
        let only = |key: &str, absent| {
            let mut sent = request.arguments().filter(|(name, _)| *name == key).map(|(_, raw)| raw);
            let first = sent.next().unwrap_or(absent);
            sent.all(|other| other == first).then_some(first)
        };
        if let (Some(name), Some(arguments)) = (only("name", "null"), only("arguments", "{}"))
            && let Ok(call) = RpcRequest::call(name, arguments)
        {
            request.redirect(&call);
        }
    }

    /// The tool's name was an argument, so a wrong one is the model's to see.
    fn check_redirected(
        &self,
        pipeline: &Pipeline,
        context: &RequestContext,
    ) -> Result<Option<ToolResult>> {
        let request = &context.exchange().request;
        let Some((sent_name, mut keys)) = request.redirected_from() else { return Ok(None) };
        let Some(relay) = Relay::named(sent_name) else { return Ok(None) };
        let view = pipeline.registry.view(context);
        view.find(ItemKind::Tool, sent_name)?;
        let is_stray = |key: &&str| {
            !["name", "arguments"].contains(key) && !context.client_has(Quirk::AddsArgument(key))
        };
        let stray =
            keys.find(is_stray).filter(|_| pipeline.policy.unknown_keys == UnknownKeys::Refused);
        let mistake = match stray {
            Some(key) => Some(format!(
                "`{sent_name}` has no argument `{}`: put the tool's own arguments inside `arguments`",
                excerpt(key)
            )),
            None => relay.mistake(request.subject()?, &view)?,
        };
        Ok(mistake.map(ToolResult::error))
    }
}

impl Relay {
    /// What the model has to mend in a call of the tool `name`, if anything.
    fn mistake(self, name: &str, view: &View<'_>) -> Result<Option<String>> {
        Ok(match view.find(ItemKind::Tool, name) {
            Ok((tool, _)) if !Self::reaches(&tool) => {
                Some(format!("{tool} cannot be called through `{}`", self.name()))
            }
            Ok((tool, _)) if self == Self::ReadOnly && !tool.is_read_only() => {
                Some(format!("{tool} is not read-only: call it through `{}`", Self::Any.name()))
            }
            Ok(_) => None,
            Err(error) if error.is_challenge() => return Err(error),
            Err(_) => {
                let reachable = view.usable(List::Tools).filter(|tool| Self::reaches(tool));
                let hint = suggestion(name, reachable.map(|tool| tool.name()));
                Some(format!("`search_tools` has no tool `{}`{hint}", excerpt(name)))
            }
        })
    }
}
