//! `requestState`: a handler's transcript, sealed, and bound to one caller's one request.

use serde::{Deserialize, Serialize};

use super::{Questions, Transcript};
use crate::{
    base::{Error, Result, clock, crypto, milliseconds},
    protocol::{RpcRequest, json},
    request::Exchange,
    schema::{Policy, Reading, Shape},
};

/// Where the handler that made a state waits.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) id: String,
    /// Whether the item's own function had been started.
    pub(super) has_begun: bool,
}

/// An expiry in milliseconds, and the rest. A state of two members is always run again.
#[derive(Deserialize)]
struct Opened(u64, Transcript, #[serde(default)] Option<Kept>);

/// What a state belongs to. A client may write the same arguments in another order.
fn binding(questions: &Questions, exchange: &Exchange) -> Result<String> {
    let request = &exchange.request;
    Ok(crypto::digest(&[
        &questions.info.name,
        &exchange.origin.principal.fingerprint(),
        request.method_name(),
        request.subject()?,
        &in_one_order(request)?,
    ]))
}

/// The arguments with their keys sorted. A tree takes tens of times its text, so in a large request
/// only the outermost are.
fn in_one_order(request: &RpcRequest) -> Result<String> {
    const LARGEST_TREE: usize = 1 << 16;
    let mut members: Vec<_> = request.arguments().collect();
    members.sort_by_key(|(key, _)| *key);
    let text = json::object(members);
    if text.len() > LARGEST_TREE {
        return Ok(text);
    }
    let tree = Reading::new(Policy::PLAIN).tree(Shape::any(), &text);
    let mut tree = tree.map_err(|mismatch| Error::invalid_params(mismatch.describe("argument")))?;
    tree.sort_all_objects();
    Ok(tree.to_string())
}

pub(super) fn seal(
    questions: &Questions,
    exchange: &Exchange,
    transcript: &Transcript,
    kept: &Kept,
) -> Result<String> {
    let binding = binding(questions, exchange)?;
    let expiry = clock::now() + milliseconds(questions.limits.state_ttl);
    questions.keys.seal(&binding, &(expiry, transcript, kept))
}

pub(super) fn open(
    questions: &Questions,
    exchange: &Exchange,
    state: &str,
) -> Result<(Transcript, Option<Kept>)> {
    let refuse =
        |why| Error::invalid_params(format!("`requestState` {why}: call again without it"));
    match questions.keys.open(&binding(questions, exchange)?, state) {
        Some(Opened(expiry, transcript, kept)) if clock::now() <= expiry => Ok((transcript, kept)),
        Some(_) => Err(refuse("has expired")),
        None => Err(refuse("was altered, or belongs to another request, caller or server key")),
    }
}
