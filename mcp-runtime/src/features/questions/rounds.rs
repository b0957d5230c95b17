//! Questions for a stateless client. Each round is a request of its own. Between two, the handler is
//! `waiting`. In case it is gone by the next, its transcript also travels in `requestState`: sealed,
//! and bound to one caller's one request.

use std::collections::BTreeMap;

use mcp_runtime_core::wire::internal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use tokio::sync::oneshot;

use super::{
    Conversation, Questions, RecordedAnswer, ServerRequest, Transcript,
    conversation::OpenQuestion,
    waiting::{self, SuspendedHandler},
};
use crate::{
    base::{Error, Gather, OnDrop, Result, clock, crypto, milliseconds},
    engine::{Call, Ending},
    protocol::{ItemKind, Method, Payload, RpcRequest, ToolResult, json},
    request::{Exchange, Remainder, RequestContext},
    schema::{Policy, Reading, Shape},
};

/// A round's answers, by the keys of their questions.
pub(super) type Answers = BTreeMap<String, RecordedAnswer>;

/// Takes a request's answers to the handler that asked, and gives what that says next. `None` means
/// that the call is to be run from the top.
pub(super) async fn resume(questions: &Questions, call: &Call) -> Result<Option<Payload>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Params {
        #[serde(default, deserialize_with = "json::optional_object")]
        input_responses: Option<BTreeMap<String, Box<RawValue>>>,
        request_state: Option<String>,
    }

    let round = call.context();
    let exchange = round.exchange();
    let Params { input_responses, request_state } = exchange.request.params()?;
    let mut responses = input_responses.unwrap_or_default();
    let Some(state) = request_state else {
        exchange.slot::<Conversation>().lock().unasked = responses;
        return Ok(None);
    };
    let (mut transcript, kept) = open(questions, exchange, &state)?;
    let mut answers = Answers::new();
    for (key, question) in std::mem::take(&mut transcript.asked) {
        if let Some(answer) = responses.remove(&key) {
            answers.insert(key, RecordedAnswer { question, answer });
        }
    }
    if let Some(HandlerRef { id, .. }) = &kept {
        // A round is a part of the call that is kept, which is reported when it ends.
        exchange.omit_report(true);
        if let Some(handler) = questions.waiting.take(id).await {
            return handler.resume(round, answers).await.map(Some);
        }
        if let Some(payload) = waiting::forward(questions, id, exchange, &answers).await? {
            return Ok(Some(payload));
        }
        exchange.omit_report(false);
    }
    if kept.as_ref().is_some_and(|kept| kept.has_begun) && !call.item().0.is_rerunnable() {
        return Ok(Some(gone(call)));
    }
    transcript.answers.extend(answers);
    {
        let slot = exchange.slot::<Conversation>();
        let mut conversation = slot.lock();
        conversation.transcript = transcript;
        conversation.earlier_id = kept.map(|kept| kept.id);
    }
    questions.restore_defaults(exchange);
    Ok(None)
}

fn gone(call: &Call) -> Payload {
    tracing::error!(
        tool = call.name(),
        "an answer came for a handler that is gone; if the tool asks before it acts, or uses \
         `once`, give it the key `rerunnable`, and it will be run again"
    );
    Payload::Tool(ToolResult::error(
        "the call that asked is no longer waiting for this answer, and part of it may have been \
         done: check that before you call again",
    ))
}

impl Conversation {
    /// Hands each answer to whoever waits for it.
    pub(super) fn deliver(&mut self, exchange: &Exchange, answers: Answers) {
        self.objection = None;
        for (key, RecordedAnswer { question, answer }) in answers {
            // A client that has lost a reply sends its last round again.
            if let Some(earlier) = self.transcript.answer(&key, &question) {
                let tree = |raw: &RawValue| json::parse::<Value>(raw.get()).ok();
                if tree(earlier) != tree(&answer) {
                    let message = format!("`{key}` has been answered already, and otherwise");
                    self.objection = Some(Error::invalid_params(message));
                }
            } else if let Some(open) = self.open.remove(&key) {
                drop(open.asker.send(answer));
            }
        }
        self.suspend_while_open(exchange);
    }

    fn suspend_while_open(&self, exchange: &Exchange) {
        exchange.suspend_when_idle((!self.open.is_empty()).then_some(end_round));
    }
}

/// What `read` makes of the answer, which this round or a later one brings. `None` means that the
/// handler was detached instead, or that this is work which it had spawned and has left behind.
/// `may_come_unasked` admits an answer from a request without state.
pub(super) async fn ask<T>(
    exchange: &Exchange,
    key: &str,
    question: &ServerRequest,
    may_come_unasked: bool,
    read: impl Fn(&RawValue) -> Result<T>,
) -> Option<Result<T>> {
    let digest = question.digest();
    let slot = exchange.slot::<Conversation>();
    let mut brought = {
        let mut conversation = slot.lock();
        let may_be_unasked = may_come_unasked && !exchange.is_detached();
        let unasked = may_be_unasked.then(|| conversation.unasked.remove(key)).flatten();
        unasked.or_else(|| conversation.transcript.answer(key, &digest).map(RawValue::to_owned))
    };
    // The client is to be sent the question until it is answered, or this is dropped.
    let _asking = OnDrop::new(|| {
        let mut conversation = slot.lock();
        conversation.open.remove(key);
        conversation.suspend_while_open(exchange);
    });
    loop {
        let objection = match brought.take().map(|answer| (read(&answer), answer)) {
            None => None,
            // The answer of a round is part of the request, so the request is what is wrong.
            Some((Err(error), _)) if !exchange.is_detached() => Some(error),
            Some((verdict, answer)) => {
                let recorded = RecordedAnswer { question: digest, answer };
                slot.lock().transcript.answers.insert(key.to_owned(), recorded);
                return Some(verdict);
            }
        };
        // Without an id, no later round could bring a better answer to this run.
        if let Some(error) = objection.clone().filter(|_| slot.lock().id.is_none()) {
            let error = exchange.refuse(error).await;
            return Some(Err(error));
        }
        if exchange.is_detached() {
            return None;
        }
        let (asker, answer) = oneshot::channel();
        {
            let mut conversation = slot.lock();
            conversation
                .open
                .insert(key.to_owned(), OpenQuestion { request: question.clone(), asker });
            conversation.objection = objection.or(conversation.objection.take());
            conversation.suspend_while_open(exchange);
        }
        tokio::select! {
            biased;
            answer = answer => brought = answer.ok(),
            () = exchange.settled() => return None,
        }
    }
}

/// Keeps the handler, and gives the result that ends the round.
fn end_round(context: &RequestContext, remainder: Remainder) -> Result<Payload> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct InputRequired {
        input_requests: BTreeMap<String, ServerRequest>,
        request_state: String,
    }

    let exchange = context.exchange();
    let questions = exchange.service::<Questions>()?;
    let room = questions.waiting.make_room(exchange);
    let slot = exchange.slot::<Conversation>();
    let mut conversation = slot.lock();
    let id = conversation.id.get_or_insert_with(crypto::random_id).clone();
    let open = conversation.open.iter();
    let input_requests: BTreeMap<_, _> =
        open.map(|(key, open)| (key.clone(), open.request.clone())).gather();
    let mut transcript = conversation.transcript.clone();
    transcript.asked =
        input_requests.iter().map(|(key, request)| (key.clone(), request.digest())).gather();
    let objection = conversation.objection.take();
    drop(conversation);
    let declared = context.client_capabilities();
    let can_rerun = !exchange.has_begun_body() || questions.is_rerunnable(context);

    let kept = HandlerRef { id: id.clone(), has_begun: exchange.has_begun_body() };
    let request_state = seal(&questions, exchange, &transcript, &kept)?;
    let needed = next_round_bytes(exchange, &request_state);
    let limit = questions.limits.message_bytes;
    if needed > limit {
        return cannot_ask(
            exchange,
            &format!(
                "with what this call has kept so far, its answer would have over {needed} bytes, and \
             the limit of a message is {limit}"
            ),
        );
    }
    match room {
        Some(room) => {
            let handler = SuspendedHandler { context: context.clone(), remainder };
            questions.keep(id, handler, room, can_rerun);
        }
        None if can_rerun => exchange.omit_report(true),
        None => {
            let why = "too many calls wait for answers, and part of this one may have been done";
            return cannot_ask(exchange, why);
        }
    }
    let mut needs = input_requests.values().filter_map(|request| request.needs);
    let missing = needs.find(|needed| !internal::supports(declared, *needed));
    match objection.or(missing.map(Error::missing_capability)) {
        Some(error) => Err(error),
        None => {
            Ok(Payload::InputRequired(json::text(&InputRequired { input_requests, request_state })))
        }
    }
}

fn cannot_ask(exchange: &Exchange, why: &str) -> Result<Payload> {
    exchange.report_as(Ending::Failed);
    let message = format!("cannot ask the client: {why}");
    if exchange.request.method == Method::Invoke(ItemKind::Tool) {
        Ok(Payload::Tool(ToolResult::error(message)))
    } else {
        Err(Error::fault(message))
    }
}

/// The least size of the request that would bring `state` back, with a short answer.
fn next_round_bytes(exchange: &Exchange, state: &str) -> usize {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Replaced<'a> {
        #[serde(borrow)]
        input_responses: Option<&'a RawValue>,
        request_state: Option<&'a RawValue>,
    }

    const SHORT_ANSWER: &str =
        r#","requestState":"","inputResponses":{"":{"action":"accept","content":{}}}"#;
    let Replaced { input_responses, request_state } = exchange.request.params().unwrap_or_default();
    let replaced = input_responses.into_iter().chain(request_state).map(|raw| raw.get().len());
    exchange.request.text().len() - replaced.sum::<usize>() + state.len() + SHORT_ANSWER.len()
}

/// Where the handler that made a state waits.
#[derive(Serialize, Deserialize)]
struct HandlerRef {
    id: String,
    /// Whether the item's own function had been started.
    has_begun: bool,
}

/// An expiry in milliseconds, and the rest. A state of two members is always run again.
#[derive(Deserialize)]
struct OpenedState(u64, Transcript, #[serde(default)] Option<HandlerRef>);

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

fn seal(
    questions: &Questions,
    exchange: &Exchange,
    transcript: &Transcript,
    kept: &HandlerRef,
) -> Result<String> {
    let binding = binding(questions, exchange)?;
    let expiry = clock::now() + milliseconds(questions.limits.state_ttl);
    questions.keys.seal(&binding, &(expiry, transcript, kept))
}

fn open(
    questions: &Questions,
    exchange: &Exchange,
    state: &str,
) -> Result<(Transcript, Option<HandlerRef>)> {
    let refuse =
        |why| Error::invalid_params(format!("`requestState` {why}: call again without it"));
    match questions.keys.open(&binding(questions, exchange)?, state) {
        Some(OpenedState(expiry, transcript, kept)) if clock::now() <= expiry => {
            Ok((transcript, kept))
        }
        Some(_) => Err(refuse("has expired")),
        None => Err(refuse("was altered, or belongs to another request, caller or server key")),
    }
}
