//! A task as it is stored, and as a client sees it.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use mcp_runtime_core::annotation::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    base::{Holder, Limits, Result, clock, crypto, milliseconds},
    features::questions::{ServerRequest, Transcript},
    protocol::{StateKeys, json},
    request::{Exchange, Identity, Principal, StoredRequest},
    store::{Stored, Table, WhenFull},
};

const POLL_INTERVAL_MS: u64 = 1000;

/// How long a running task's record is kept. However short `task_ttl` is, it lasts until its worker
/// next writes it.
pub(super) fn running_ttl(limits: &Limits) -> Duration {
    limits.task_ttl.max(Duration::from_mins(10))
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TaskStatus {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TaskRecord {
    pub(super) id: String,
    /// The fingerprint of the caller.
    pub(super) owner: String,
    pub(super) status: TaskStatus,
    pub(super) message: Option<String>,
    created_ms: u64,
    updated_ms: u64,
    /// How long the record is kept after its last change.
    kept_ms: u64,
    /// Counts the replicas that have begun the work. Only the latest may write.
    pub(super) attempt: u32,
    /// Where the first release kept what is now an [`Attachment`].
    pub(super) restart: Option<Restart>,
    #[serde(rename = "memory")]
    pub(super) transcript: Transcript,
    pub(super) questions: BTreeMap<String, ServerRequest>,
    /// The result, or the JSON-RPC error.
    outcome: Option<Box<RawValue>>,
}

impl Stored for TaskRecord {
    const TABLE: Table =
        Table { name: "tasks", noun: "stored tasks", when_full: WhenFull::RefuseNew };

    fn capacity(limits: &Limits) -> usize {
        limits.tasks
    }

    fn ttl(&self, limits: &Limits) -> Duration {
        if self.is_running() { running_ttl(limits) } else { limits.task_ttl }
    }

    fn holder(&self, _: &str) -> Holder {
        Holder::new(&self.owner)
    }

    fn keeps_attachments(&self) -> bool {
        self.is_running()
    }
}

/// What only a later attempt reads. It is kept beside the record, which so stays small.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Attachment<'a> {
    Restart(Restart),
    /// The JSON of a `once` step.
    Step {
        key: Cow<'a, str>,
        json: Cow<'a, str>,
    },
}

impl Attachment<'_> {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Restart(_) => "restart".to_owned(),
            Self::Step { key, .. } => format!("step {key}"),
        }
    }
}

/// What another replica needs to run an idempotent tool again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Restart {
    pub(super) request: StoredRequest,
    principal: StoredPrincipal,
    /// The caller's secrets, sealed with the state key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secrets: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredPrincipal {
    Local,
    Anonymous,
    Verified(Identity),
}

impl StoredPrincipal {
    fn restore(self) -> Principal {
        match self {
            Self::Local => Principal::Local,
            Self::Anonymous => Principal::Anonymous,
            Self::Verified(caller) => Principal::verified(caller.restore()),
        }
    }
}

impl Restart {
    pub(super) fn of(exchange: &Exchange, keys: &StateKeys) -> Result<Self> {
        let mut secrets = BTreeMap::new();
        let principal = match &exchange.origin.principal {
            Principal::Local => StoredPrincipal::Local,
            Principal::Anonymous => StoredPrincipal::Anonymous,
            Principal::Verified(caller, _) => {
                let mut caller = Identity::of(caller);
                secrets = std::mem::take(&mut caller.secrets.0);
                StoredPrincipal::Verified(caller)
            }
        };
        let request = StoredRequest(exchange.request.text().to_owned());
        let mut restart = Self { request, principal, secrets: None };
        if !secrets.is_empty() {
            restart.secrets = Some(keys.seal(&restart.binding(), &secrets)?);
        }
        Ok(restart)
    }

    /// Keeps sealed secrets from being moved to another caller's record, or another request's.
    fn binding(&self) -> String {
        let owner = self.principal.clone().restore().fingerprint();
        crypto::digest(&["secrets", &owner, &self.request.0])
    }

    /// The principal with its secrets, unless none of `keys` opens them.
    pub(super) fn unsealed(&self, keys: &StateKeys) -> Option<Principal> {
        let mut principal = self.principal.clone();
        if let (StoredPrincipal::Verified(caller), Some(sealed)) = (&mut principal, &self.secrets) {
            caller.secrets.0 = keys.open(&self.binding(), sealed)?;
        }
        Some(principal.restore())
    }
}

impl TaskRecord {
    pub(super) fn new(exchange: &Exchange, transcript: Transcript, limits: &Limits) -> Self {
        let time = clock::now();
        Self {
            id: crypto::random_id(),
            owner: exchange.origin.principal.fingerprint(),
            status: TaskStatus::Working,
            message: None,
            created_ms: time,
            updated_ms: time,
            kept_ms: milliseconds(limits.task_ttl),
            attempt: 1,
            restart: None,
            transcript,
            questions: BTreeMap::new(),
            outcome: None,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.status, TaskStatus::Working | TaskStatus::InputRequired)
    }

    /// The record, changed just now.
    pub(super) fn touched(self) -> Self {
        Self { updated_ms: clock::now().max(self.updated_ms), ..self }
    }

    pub(super) fn cancel(&mut self) {
        self.finish(TaskStatus::Cancelled, None, None);
    }

    /// Closes a question, and gives its digest if it was open.
    pub(super) fn withdraw(&mut self, key: &str) -> Option<String> {
        self.questions.remove(key)?;
        if self.questions.is_empty() {
            self.status = TaskStatus::Working;
        }
        self.transcript.asked.get(key).cloned()
    }

    /// Ends the task, and forgets what only its work needed.
    pub(super) fn finish(
        &mut self,
        status: TaskStatus,
        message: Option<String>,
        outcome: Option<&str>,
    ) {
        self.status = status;
        self.message = message;
        self.restart = None;
        self.transcript = Transcript::default();
        self.questions.clear();
        self.outcome = outcome.and_then(|json| RawValue::from_string(json.to_owned()).ok());
    }

    /// The task's members in a result or a notification.
    pub(super) fn wire(&self) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Task<'a> {
            #[serde(rename = "taskId")]
            id: &'a str,
            status: TaskStatus,
            #[serde(skip_serializing_if = "Option::is_none")]
            status_message: Option<&'a str>,
            created_at: Timestamp,
            last_updated_at: Timestamp,
            ttl_ms: u64,
            poll_interval_ms: u64,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            input_requests: &'a BTreeMap<String, ServerRequest>,
            #[serde(skip_serializing_if = "Option::is_none")]
            result: Option<&'a RawValue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a RawValue>,
        }

        let time = |millis| Timestamp::from(SystemTime::UNIX_EPOCH + Duration::from_millis(millis));
        let outcome = |status| self.outcome.as_deref().filter(|_| self.status == status);
        json::text(&Task {
            id: &self.id,
            status: self.status,
            status_message: self.message.as_deref(),
            created_at: time(self.created_ms),
            last_updated_at: time(self.updated_ms),
            // The protocol counts from the creation.
            ttl_ms: self.updated_ms.saturating_sub(self.created_ms) + self.kept_ms,
            poll_interval_ms: POLL_INTERVAL_MS,
            input_requests: &self.questions,
            result: outcome(TaskStatus::Completed),
            error: outcome(TaskStatus::Failed),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::{request::Caller, store::open_envelope};

    fn open(sample: &str) -> (TaskRecord, Value) {
        let record: TaskRecord = open_envelope(sample).unwrap();
        let wire = serde_json::from_str(&record.wire()).unwrap();
        (record, wire)
    }

    #[test]
    fn a_running_task_of_format_1_still_opens() {
        let (record, wire) = open(include_str!("samples/task-running-1.json"));
        assert_eq!(wire["status"], "input_required");
        assert_eq!(wire["inputRequests"]["guest"]["method"], "elicitation/create");
        let transcript = &record.transcript;
        assert_eq!(transcript.asked["guest"], record.questions["guest"].digest());
        let answer: Value = json::parse(transcript.answers["host"].answer.get()).unwrap();
        assert_eq!(answer["content"]["name"], "Ada");
        assert_eq!(transcript.steps["first"], r#""a""#);

        let principal = record.restart.unwrap().principal.restore();
        assert_eq!(principal.caller(), Some(&Caller::new("ada").with_scopes(["work"])));
        assert_eq!(principal.fingerprint(), record.owner);
    }

    #[test]
    fn attachments_of_format_1_still_open() {
        let sample = include_str!("samples/task-attachments-1.jsonl");
        let opened: Vec<Attachment<'_>> =
            sample.lines().map(|line| open_envelope(line).unwrap()).collect();
        let [Attachment::Restart(restart), Attachment::Step { key, json }] = &opened[..] else {
            panic!("the sample has a restart and a step");
        };
        assert_eq!(json::parse::<Value>(&restart.request.0).unwrap()["params"]["name"], "render");
        assert_eq!(
            restart.principal.clone().restore().caller(),
            Some(&Caller::new("ada").with_scopes(["work"]))
        );
        assert_eq!((&**key, &**json), ("first", r#""a""#));
    }

    #[test]
    fn a_restart_of_format_1_keeps_its_callers_tenant() {
        let sample = include_str!("samples/task-restart-tenant-1.json");
        let Attachment::Restart(restart) = open_envelope(sample).unwrap() else {
            panic!("the sample is a restart");
        };
        let caller = Caller::new("ada").with_tenant("blue");
        assert_eq!(restart.principal.clone().restore().caller(), Some(&caller));
    }

    #[test]
    fn sealed_secrets_of_format_1_open_only_with_their_key_and_request() {
        let sample = open_envelope(include_str!("samples/task-secrets-1.json")).unwrap();
        let Attachment::Restart(mut restart) = sample else { panic!("the sample is a restart") };
        let keys = |digit: &str| StateKeys::parse(&digit.repeat(64)).unwrap();
        let principal = restart.unsealed(&keys("a")).unwrap();
        assert_eq!(principal.caller().unwrap().secret("upstream"), Some("sample"));
        assert!(restart.unsealed(&keys("b")).is_none());
        restart.request.0.push(' ');
        assert!(restart.unsealed(&keys("a")).is_none());
    }

    #[test]
    fn a_completed_task_of_format_1_still_opens() {
        let (_, wire) = open(include_str!("samples/task-completed-1.json"));
        assert_eq!((&wire["taskId"], &wire["status"]), (&"sample".into(), &"completed".into()));
        assert_eq!(wire["result"]["content"][0]["text"], "Ada and Bo, begun by a, ended by a");
    }
}
