//! Suggestions for a prompt's argument or a template's variable.

use std::{collections::BTreeMap, sync::Arc};

use mcp_runtime_core::rules::Address;
use serde::Deserialize;
use serde_json::{Value, json};

use super::CoreMethods;
use crate::{
    base::{Error, Result, excerpt},
    catalog::{Access, Item, Offer, View, list_and_key},
    engine::Action,
    protocol::{Completion, ItemKind, List, Payload, json},
    request::RequestContext,
    schema::Mismatch,
};

/// The protocol allows no more values in one reply.
const MOST: usize = 100;

#[derive(Deserialize)]
struct CompleteParams {
    r#ref: Reference,
    argument: Typed,
    #[serde(default, deserialize_with = "json::optional_object")]
    context: Option<Filled>,
}

#[derive(Deserialize)]
struct Reference {
    r#type: String,
    name: Option<String>,
    uri: Option<String>,
}

#[derive(Deserialize)]
struct Typed {
    name: String,
    value: Option<String>,
}

#[derive(Deserialize)]
struct Filled {
    #[serde(default, deserialize_with = "json::optional_object")]
    arguments: Option<BTreeMap<String, Value>>,
}

impl CoreMethods {
    pub(super) async fn complete(self: Arc<Self>, context: RequestContext) -> Result<Payload> {
        let exchange = context.exchange();
        self.require(Offer::Completions, exchange)?;
        let CompleteParams { r#ref, argument: Typed { name, value }, context: filled } =
            exchange.request.params()?;
        let kind = if r#ref.r#type == "ref/prompt" { ItemKind::Prompt } else { ItemKind::Resource };
        self.registry.consult(kind, None, &context).await?;
        let (item, access) = find(&self.registry.view(&context), &r#ref)?;
        let Some(argument) = item.signature.owner(&name).map(|at| &item.signature.arguments[at])
        else {
            let mismatch = Mismatch::unknown_key(&name, item.signature.names());
            return Err(Error::invalid_params(mismatch.describe("argument")));
        };
        let typed = value.unwrap_or_default();
        let gate = self.pipeline.gate(Action::Complete, &item, &context);
        let mut values = match &argument.complete {
            // Showing a scoped item for step-up must not give away its data.
            _ if access != Access::Full => Vec::new(),
            Some(completer) => {
                let filled = filled.and_then(|filled| filled.arguments).unwrap_or_default();
                let arguments =
                    filled.into_iter().map(|(key, value)| (key, json::plain(&value))).collect();
                gate.run(completer, Completion { typed, arguments }).await?
            }
            None => {
                gate.pass(async { Ok(()) }).await?;
                let typed = typed.to_lowercase();
                let all = argument.suggestions(&name).into_iter();
                all.filter(|choice| choice.to_lowercase().starts_with(&typed)).collect()
            }
        };
        let total = values.len();
        values.truncate(MOST);
        let completion = json!({ "values": values, "total": total, "hasMore": total > MOST });
        Ok(Payload::json(&json!({ "completion": completion })))
    }
}

fn find(view: &View<'_>, reference: &Reference) -> Result<(Arc<Item>, Access)> {
    match (reference.r#type.as_str(), &reference.name, &reference.uri) {
        ("ref/prompt", Some(name), _) => {
            view.listed(List::Prompts, name).ok_or_else(|| view.unknown(List::Prompts, name))
        }
        ("ref/resource", _, Some(uri)) => Address::new(uri)
            .ok()
            .map(|address| list_and_key(&address))
            .and_then(|(list, key)| view.listed(list, &key))
            .ok_or_else(|| Error::invalid_params(format!("unknown template `{}`", excerpt(uri)))),
        _ => Err(Error::invalid_params(
            "`ref` must be a `ref/prompt` with a `name`, or a `ref/resource` with a `uri`",
        )),
    }
}
