//! What a client has begun with one worker, and must find again after a reload.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json, value::RawValue};

use super::pool::WorkerId;
use crate::protocol::{RequestId, RpcRequest, encode, json, meta_key};

/// Each list that can change: its key in the filter of a listen, and its notification.
const LISTS: [(&str, &str); 3] = [
    ("toolsListChanged", "notifications/tools/list_changed"),
    ("promptsListChanged", "notifications/prompts/list_changed"),
    ("resourcesListChanged", "notifications/resources/list_changed"),
];

/// The same for the list that only a listen hears of.
const EVENTS: (&str, &str) = ("eventsListChanged", "notifications/events/list_changed");

/// What tells a handshake client of a reload.
pub(super) fn list_changes() -> impl Iterator<Item = Vec<u8>> {
    LISTS.into_iter().map(|(_, method)| encode::message(None, method, &json!({})))
}

/// What a request of a handshake client sets, if a new worker must be sent it again. A later request
/// replaces one with the same name.
pub(super) fn setting(request: &RpcRequest) -> Option<String> {
    match request.method_name() {
        _ if request.is_stateless() => None,
        name @ ("initialize" | "logging/setLevel") => Some(name.to_owned()),
        "resources/subscribe" | "resources/unsubscribe" => {
            Some(format!("subscription {}", request.string_param("uri").ok()?))
        }
        _ => None,
    }
}

/// A JSON object with `value` at `key`, and its other members as they were written.
pub(super) fn with_member(object: &str, key: &str, value: &str) -> String {
    let members = json::members(object).unwrap_or_default();
    let others = members.iter().map(|(name, value)| (&**name, *value));
    json::object(others.filter(|(name, _)| *name != key).chain([(key, value)]))
}

/// A message of a worker's.
#[derive(Default)]
pub(super) struct WorkerMessage<'a> {
    id: Option<&'a str>,
    method: Option<&'a str>,
    params: Option<&'a str>,
    result: Option<&'a str>,
}

impl<'a> WorkerMessage<'a> {
    /// The members of a batch, or the one message.
    pub(super) fn all_in(text: &'a str) -> Vec<Self> {
        match json::parse::<Vec<&RawValue>>(text) {
            Ok(batch) => batch.into_iter().filter_map(|one| Self::of(one.get())).collect(),
            Err(_) => Self::of(text).into_iter().collect(),
        }
    }

    fn of(text: &'a str) -> Option<Self> {
        let mut sent = Self::default();
        for (key, value) in json::members(text)? {
            match &*key {
                "id" => sent.id = Some(value),
                "method" => sent.method = Some(value),
                "params" => sent.params = Some(value),
                "result" => sent.result = Some(value),
                _ => {}
            }
        }
        Some(sent)
    }

    /// The request that this is the reply to.
    pub(super) fn replies_to(&self) -> Option<RequestId> {
        RequestId::parse(self.id.filter(|_| self.method.is_none())?)
    }

    pub(super) fn is_result(&self) -> bool {
        self.result.is_some()
    }

    /// The request whose stream this is a part of.
    pub(super) fn subscription(&self) -> Option<RequestId> {
        RequestId::parse(json::member(self.param("_meta")?, meta_key::SUBSCRIPTION)?)
    }

    fn has_method(&self, method: &str) -> bool {
        self.method.and_then(json::string).as_deref() == Some(method)
    }

    fn param(&self, key: &str) -> Option<&'a str> {
        json::member(self.params?, key)
    }
}

/// A request that stays open. Each new worker is sent it again, and the client sees one stream.
pub(super) struct CarriedStream {
    /// The request that goes on from where the stream is.
    pub(super) request: String,
    is_listen: bool,
    is_acknowledged: bool,
    /// The last worker that told of a gap. It does not have the logs of those before it.
    gap_at: Option<WorkerId>,
}

impl CarriedStream {
    pub(super) fn of(request: &RpcRequest) -> Option<Self> {
        let is_listen = match request.method_name() {
            "subscriptions/listen" => true,
            "events/stream" => false,
            _ => return None,
        };
        Some(Self {
            request: request.text().to_owned(),
            is_listen,
            is_acknowledged: false,
            gap_at: None,
        })
    }

    /// What the client gets for a notification `from` a worker, when `latest` was sent the request
    /// last. An earlier worker still tells of what its calls and tasks change and emit.
    pub(super) fn pass_on(
        &mut self,
        text: &str,
        sent: &WorkerMessage<'_>,
        from: WorkerId,
        latest: WorkerId,
    ) -> Vec<Vec<u8>> {
        let is_acknowledgement = sent.has_method("notifications/subscriptions/acknowledged");
        if is_acknowledgement && std::mem::replace(&mut self.is_acknowledged, true) {
            let param = |key| sent.param(key).and_then(|text| json::parse(text).ok());
            let [granted, meta]: [Value; 2] =
                ["notifications", "_meta"].map(|key| param(key).unwrap_or_default());
            let lists = LISTS.into_iter().chain([EVENTS]).filter(|(key, _)| granted[key] == true);
            return lists
                .map(|(_, method)| encode::message(None, method, &json!({ "_meta": meta })))
                .collect();
        }
        if self.is_listen {
            return vec![text.into()];
        }
        let params = json::member(&self.request, "params").unwrap_or_default();
        if from != latest {
            let is_only_here =
                sent.has_method("notifications/events/event") && self.gap_at > Some(from);
            // Its own cursor would lead the client astray, in a log that is about to be gone.
            let cursor = json::member(params, "cursor").unwrap_or("null");
            let event = with_member(sent.params.unwrap_or_default(), "cursor", cursor);
            return Vec::from_iter(
                is_only_here.then(|| with_member(text, "params", &event).into()),
            );
        }
        if let Some(cursor) = sent.param("cursor").filter(|cursor| *cursor != "null") {
            let params = with_member(params, "cursor", cursor);
            self.request = with_member(&self.request, "params", &params);
        }
        if sent.param("truncated") == Some("true") {
            self.gap_at = Some(from);
        }
        vec![text.into()]
    }
}

/// The worker that has each task, for as long as a client may ask for it. A store in memory is one
/// worker's own.
pub(super) struct TaskOwners {
    by_id: HashMap<String, (WorkerId, Instant)>,
    ttl: Duration,
}

impl TaskOwners {
    pub(super) fn new(ttl: Duration) -> Self {
        Self { by_id: HashMap::new(), ttl }
    }

    pub(super) fn note(&mut self, from: WorkerId, sent: &WorkerMessage<'_>) {
        /// A client that has seen a task's end may still ask once more.
        const AFTER_END: Duration = Duration::from_secs(10);

        let text = |key| json::string(json::member(sent.result?, key)?);
        let Some(id) = text("taskId") else { return };
        let is_over =
            matches!(text("status").as_deref(), Some("completed" | "failed" | "cancelled"));
        let wait = if is_over { AFTER_END } else { self.ttl.min(Duration::from_hours(24)) };
        self.by_id.insert(id.into_owned(), (from, Instant::now() + wait));
    }

    /// The worker that has the task which `request` is about.
    pub(super) fn owner(&self, request: &RpcRequest) -> Option<WorkerId> {
        let id =
            request.method_name().starts_with("tasks/").then(|| request.string_param("taskId"));
        Some(self.by_id.get(&*id?.ok()?)?.0)
    }

    pub(super) fn has_any_on(&self, worker: WorkerId) -> bool {
        self.by_id.values().any(|(owner, _)| *owner == worker)
    }

    pub(super) fn forget(&mut self, worker: WorkerId) {
        self.by_id.retain(|_, (owner, _)| *owner != worker);
    }

    pub(super) fn tidy(&mut self) {
        let now = Instant::now();
        self.by_id.retain(|_, (_, until)| now < *until);
    }
}
