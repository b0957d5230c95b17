//! One request on its way to a remote, and all that comes back for it.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures_util::future::try_join_all;
use mcp_runtime_core::wire::{Capability, ClientCapabilities, Object, internal};
use serde::Deserialize;
use serde_json::{Value, json};

use super::link::MountLink;
use crate::{
    base::{Cause, Error, Result, crypto},
    catalog::{Arguments, Output},
    client::{
        ClientHandler, ClientRequest, Connection, InputRequired, Log, MOST_ROUNDS, Progress,
        RoundEnd, ServerMessage,
    },
    engine::MoreValues,
    protocol::{ItemKind, json, meta_key},
    request::{Principal, RequestContext, party},
};

/// The keys of `_meta` that describe one hop. Any other, such as a trace's, is passed on.
const OF_ONE_HOP: [&str; 6] = [
    meta_key::VERSION,
    meta_key::CLIENT,
    meta_key::CAPABILITIES,
    meta_key::LOG_LEVEL,
    meta_key::SUBSCRIPTION,
    meta_key::PROGRESS_TOKEN,
];

pub(super) fn party_of(context: &RequestContext) -> String {
    let exchange = context.exchange();
    party(exchange.holder(), exchange.session().map(|session| session.key()))
}

/// The JSON of capabilities.
pub(super) fn declare(capabilities: ClientCapabilities) -> Value {
    use Capability::{Apps, Forms, Roots, Sampling, SamplingContext, SamplingTools, Tasks, Urls};
    let mut declared = json!({});
    let all = [Forms, Urls, Sampling, SamplingTools, SamplingContext, Roots, Tasks, Apps];
    for capability in all.into_iter().filter(|it| internal::supports(capabilities, *it)) {
        let Value::Object(groups) = internal::required(capability) else { continue };
        for (group, members) in groups {
            match (&mut declared[&group], members) {
                (Value::Object(known), Value::Object(members)) => known.extend(members),
                (slot, members) => *slot = members,
            }
        }
    }
    declared
}

fn with_meta(method: &'static str, context: &RequestContext) -> ClientRequest {
    let mut request = ClientRequest::new(method);
    for (key, value) in context.exchange().request.meta() {
        if !OF_ONE_HOP.contains(&key) {
            request.meta.extend(json::parse(value).map(|value| (key.to_owned(), value)));
        }
    }
    request
}

/// The request for the remote's item `name`, with the arguments as they were sent.
pub(super) fn request(
    kind: ItemKind,
    name: &str,
    arguments: &Arguments<'_>,
) -> Result<ClientRequest> {
    let context = arguments.context();
    let sent = &context.exchange().request;
    let (json, mirrored) = arguments.as_sent();
    let mut request = match kind {
        ItemKind::Resource => with_meta("resources/read", context).with("uri", sent.subject()?),
        ItemKind::Prompt => with_meta("prompts/get", context).with("name", name),
        _ => with_meta("tools/call", context).with("name", name),
    };
    for (path, header) in mirrored {
        let value = path.iter().try_fold(&*json, |object, names| json::member(object, &names[0]));
        if let Some(value) = value.filter(|value| *value != "null") {
            let text = json::string(value).map_or_else(|| value.to_owned(), String::from);
            request.mirrored.push((header.to_string(), text));
        }
    }
    if sent.meta_json(meta_key::PROGRESS_TOKEN).is_some() {
        request.meta.insert(meta_key::PROGRESS_TOKEN.to_owned(), crypto::random_id().into());
    }
    request.party = Some(party_of(context));
    // A line break would end the message for a child.
    let json = if json.contains(['\n', '\r']) { json.replace(['\n', '\r'], " ") } else { json };
    Ok(if kind == ItemKind::Resource { request } else { request.with_json("arguments", json) })
}

pub(super) async fn invoke(
    link: Arc<MountLink>,
    mut request: ClientRequest,
    context: RequestContext,
) -> Result<Output> {
    let is_local = matches!(context.exchange().origin.principal, Principal::Local);
    let may_give_roots = is_local || link.party.is_some();
    let mut client = OurClient { context: &context, may_give_roots, progress: 0.0, lacking: None };
    let outcome = {
        let conversation = async {
            let outcome = client.converse(&link.connection_for_call().await?, &mut request).await;
            match outcome {
                // The remote has forgotten the session, and so has done nothing.
                Err(error) if *error.cause() == Cause::NotFound => {
                    client.converse(&link.connection_for_call().await?, &mut request).await
                }
                outcome => outcome,
            }
        };
        link.while_alive(pin!(conversation)).await
    };
    let has_failed = |result: &String| json::member(result, "isError") == Some("true");
    if let Some(lacking) = client.lacking.filter(|_| outcome.as_ref().map_or(true, has_failed)) {
        return Err(context.exchange().refuse(lacking).await);
    }
    let error = match outcome {
        Ok(result) => return Ok(Output::Relayed(Ok(result))),
        Err(error) => error,
    };
    let Cause::Custom(code) = *error.cause() else { return Err(error) };
    let with_cause = |cause| {
        let translated = Error::new(cause, error.message());
        error.data().cloned().into_iter().fold(translated, Error::with_data)
    };
    let is_read = context.exchange().request.method_name() == "resources/read";
    match code {
        -32021 => Err(context.exchange().refuse(with_cause(Cause::MissingCapability)).await),
        // These are about our own message, and our client would take them for a word on its own.
        -32700 | -32600 | -32020 | -32022 => {
            Err(link.mount.peer.failure(format_args!("refuses the request: {error}")))
        }
        -32602 if is_read && error.data().is_some_and(|data| data["uri"].is_string()) => {
            Ok(Output::Relayed(Err(with_cause(Cause::NotFound))))
        }
        _ => Ok(Output::Relayed(Err(error))),
    }
}

pub(super) async fn complete(
    link: Arc<MountLink>,
    reference: Value,
    context: RequestContext,
) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Params {
        argument: Value,
        context: Option<Value>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Suggested {
        values: Vec<String>,
        total: Option<u64>,
        has_more: Option<bool>,
    }

    let Params { argument, context: filled } = context.exchange().request.params()?;
    let request = with_meta("completion/complete", &context)
        .with("ref", &reference)
        .with("argument", &argument);
    let request = filled.iter().fold(request, |request, filled| request.with("context", filled));
    let fetch =
        || link.while_alive(async { link.connection_for_call().await?.fetch(&request).await });
    let outcome = match fetch().await {
        // The remote has forgotten the session.
        Err(error) if *error.cause() == Cause::NotFound => fetch().await,
        outcome => outcome,
    };
    let result = match outcome {
        // We declare completions, whether or not it does.
        Err(error) if error.code() == -32601 => return Ok(Vec::new()),
        result => result?,
    };
    let Suggested { values, total, has_more } =
        crate::client::messages::read_member(&result, "completion")?;
    if has_more == Some(true) {
        context.exchange().slot::<MoreValues>().lock().total = total;
    }
    Ok(values)
}

/// Our own client, in the place of the remote's.
struct OurClient<'a> {
    context: &'a RequestContext,
    /// A server with a handshake keeps them for its session, so not if others share that.
    may_give_roots: bool,
    /// The last that was reported.
    progress: f64,
    /// Says that the client lacks a capability that the remote has asked for.
    lacking: Option<Error>,
}

/// A round that is not kept for another run of the handler.
enum LastRound {
    Ended(RoundEnd),
    Failed(Error),
}

impl From<Error> for LastRound {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl OurClient<'_> {
    async fn converse(
        &mut self,
        connection: &Arc<Connection>,
        first: &mut ClientRequest,
    ) -> Result<String> {
        let context = self.context;
        let mut later = None;
        for _ in 0..MOST_ROUNDS {
            let request = later.as_mut().unwrap_or(&mut *first);
            let end = if connection.is_stateless() {
                self.kept_round(connection, request).await?
            } else {
                connection.round(request, self).await?
            };
            match end {
                RoundEnd::Result(result) => return Ok(result),
                // What is rare is boxed, so that the future of an ordinary call stays small.
                RoundEnd::InputRequired(asked) => {
                    later = Some(Box::pin(asked.answered(first, self)).await?);
                }
                RoundEnd::Task(id) => {
                    return Box::pin(connection.follow(id, context.start_task(), self)).await;
                }
            }
        }
        Err(Error::fault(format!("the server still asks after {MOST_ROUNDS} rounds")))
    }

    /// A round that ends in questions is a `once` step. So the remote's state is sealed inside ours,
    /// and any replica can go on from there.
    async fn kept_round(
        &mut self,
        connection: &Connection,
        request: &mut ClientRequest,
    ) -> Result<RoundEnd> {
        let context = self.context;
        request
            .meta
            .insert(meta_key::CAPABILITIES.to_owned(), declare(context.client_capabilities()));
        request.meta.extend(
            context.log_level().map(|level| (meta_key::LOG_LEVEL.to_owned(), json!(level))),
        );
        let round = pin!(async {
            match connection.round(request, self).await? {
                RoundEnd::InputRequired(asked) => Ok(asked),
                end => Err(LastRound::Ended(end)),
            }
        });
        match context.try_once::<InputRequired, _>("mcp-runtime/round", round).await {
            Ok(asked) => Ok(RoundEnd::InputRequired(asked)),
            Err(LastRound::Ended(end)) => Ok(end),
            Err(LastRound::Failed(error)) => Err(error),
        }
    }

    fn note_lack<T>(&mut self, answer: Result<T>) -> Result<T> {
        answer.inspect_err(|error| {
            if *error.cause() == Cause::MissingCapability {
                self.lacking = Some(error.clone());
            }
        })
    }
}

impl ClientHandler for OurClient<'_> {
    fn progress(&mut self, Progress { done, total, message }: Progress) {
        self.progress = self.progress.max(done);
        match message {
            Some(message) => self.context.progress_with_message(done, total, message),
            None => self.context.progress(done, total),
        }
    }

    fn log(&mut self, Log { level, data, logger }: Log) {
        match logger {
            Some(logger) => self.context.log_as(&logger, level, data),
            None => self.context.log(level, data),
        }
    }

    fn status(&mut self, message: &str) {
        self.progress += 1.0;
        self.context.progress_with_message(self.progress, None, message);
    }

    async fn answer(&mut self, question: &ServerMessage) -> Result<Value> {
        if question.method == "roots/list" && !self.may_give_roots {
            let why = "this session is shared by several users, so it has no roots";
            return Err(Error::new(Cause::MissingCapability, why));
        }
        let answer =
            self.context.ask_for_another("question", &question.method, &question.params).await;
        self.note_lack(answer)
    }

    async fn answer_all(&mut self, questions: BTreeMap<String, ServerMessage>) -> Result<Object> {
        let context = self.context;
        let answers = questions.into_iter().map(|(key, question)| async move {
            let answer = context.ask_for_another(&key, &question.method, &question.params).await?;
            Ok((key, answer))
        });
        let answers = try_join_all(answers.collect::<Vec<_>>()).await;
        self.note_lack(answers).map(Object::from_iter)
    }
}
