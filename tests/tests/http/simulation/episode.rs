//! One thing that a client does, from its first request to its last.

use std::time::Duration;

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    link::{Link, Pending},
    tools::{self, Handlers},
};
use crate::client::soon;

#[derive(Clone, Copy, Debug)]
enum Work {
    Plain,
    Call,
    Task,
    Listen,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Finish,
    /// The client reads nothing while the handler ends.
    Stall,
    Cancel,
    /// The handler is released just as it is cancelled.
    Race,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Episode {
    work: Work,
    fate: Fate,
    asks: bool,
    request_bytes: usize,
    result_bytes: usize,
    pause: Duration,
}

prop_compose! {
    pub(super) fn any_episode()(
        work in select(&[Work::Plain, Work::Call, Work::Call, Work::Task, Work::Listen][..]),
        fate in select(&[Fate::Finish, Fate::Stall, Fate::Cancel, Fate::Race][..]),
        asks in any::<bool>(),
        request_bytes in select(&[0, 0, 10_000, 100_000][..]),
        result_bytes in prop_oneof![30 => Just(0), 9 => Just(300_000), 1 => Just(5 << 20)],
        pause in (0..20_u64).prop_map(Duration::from_millis),
    ) -> Episode {
        Episode { work, fate, asks, request_bytes, result_bytes, pause }
    }
}

/// Sends a request until the server has room for it, and gives its first message.
pub(super) async fn admitted(link: &Link, method: &str, params: &Value) -> (Pending, Value) {
    soon(async {
        loop {
            let mut request = link.send(method, params.clone()).await;
            let first = request.next().await;
            if first["error"]["code"] != 503 {
                return (request, first);
            }
            sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}

pub(super) async fn result(link: &Link, method: &str, params: &Value) -> Value {
    let (_, mut reply) = admitted(link, method, params).await;
    assert!(reply["result"].is_object(), "{reply}");
    reply["result"].take()
}

/// An episode with its number, on a link.
pub(super) struct Performance<'a> {
    pub(super) episode: Episode,
    pub(super) number: u32,
    pub(super) link: &'a Link,
    pub(super) handlers: &'a Handlers,
}

impl Performance<'_> {
    pub(super) async fn run(&self) {
        match (self.episode.work, self.link.revision.is_stateless()) {
            (Work::Plain, _) => {
                let mut params = self.call_of("plain");
                params["arguments"].as_object_mut().unwrap().remove("asks");
                self.assert_is_right(&result(self.link, "tools/call", &params).await);
            }
            (Work::Task, true) => self.task().await,
            (Work::Listen, true) => self.listen().await,
            (Work::Task, false) => self.call("work_as_task").await,
            (Work::Call, _) | (Work::Listen, false) => self.call("work").await,
        }
    }

    fn padded(&self, mut params: Value) -> Value {
        params["_meta"]["example.com/padding"] = "x".repeat(self.episode.request_bytes).into();
        params
    }

    fn call_of(&self, tool: &str) -> Value {
        let Episode { asks, result_bytes, .. } = self.episode;
        let arguments = json!({ "episode": self.number, "length": result_bytes, "asks": asks });
        self.padded(json!({ "name": tool, "arguments": arguments }))
    }

    fn answer(&self) -> Value {
        json!({ "action": "accept", "content": { "episode": self.number } })
    }

    fn assert_is_right(&self, result: &Value) {
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let expected = tools::text(self.number, self.episode.result_bytes);
        assert!(text == expected, "{:?} gave {:.200}", self.episode, result.to_string());
    }

    /// Lets the handler end, unless its fate is to be cancelled. Says whether to cancel it.
    async fn meet_fate(&self) -> bool {
        let Episode { fate, pause, .. } = self.episode;
        if fate != Fate::Stall {
            sleep(pause).await;
        }
        if fate != Fate::Cancel {
            self.handlers.release(self.number);
        }
        if fate == Fate::Stall {
            self.link.stall(pause * 10).await;
        }
        matches!(fate, Fate::Cancel | Fate::Race)
    }

    async fn call(&self, tool: &str) {
        let mut params = self.call_of(tool);
        let (mut request, mut message) = admitted(self.link, "tools/call", &params).await;
        if self.meet_fate().await {
            return self.link.cancel(request).await;
        }
        loop {
            if message["method"] == "elicitation/create" {
                let (id, answer) = (&message["id"], self.answer());
                self.link.tell(&json!({ "jsonrpc": "2.0", "id": id, "result": answer })).await;
            } else if let Some(state) = message["result"].get("requestState") {
                params["requestState"] = state.clone();
                params["inputResponses"] = json!({ "echo": self.answer() });
                (request, message) = admitted(self.link, "tools/call", &params).await;
                continue;
            } else if message["error"]["message"]
                .as_str()
                .is_some_and(|why| why.contains("expired"))
            {
                params = self.call_of(tool);
                (request, message) = admitted(self.link, "tools/call", &params).await;
                continue;
            } else if message.get("method").is_none() {
                return self.assert_is_right(message.get("result").unwrap_or(&message));
            }
            message = request.next().await;
        }
    }

    async fn task(&self) {
        let task = result(self.link, "tools/call", &self.call_of("work_as_task")).await;
        let id = json!({ "taskId": task["taskId"] });
        let is_cancelled = self.meet_fate().await;
        if is_cancelled {
            result(self.link, "tasks/cancel", &id).await;
        }
        let outcome = soon(self.follow(&id)).await;
        if outcome["status"] == "cancelled" {
            assert!(is_cancelled);
        } else {
            assert_ne!(self.episode.fate, Fate::Cancel);
            self.assert_is_right(outcome.get("result").unwrap_or(&outcome));
        }
        result(self.link, "tasks/cancel", &id).await;
        assert_eq!(result(self.link, "tasks/get", &id).await["status"], outcome["status"]);
    }

    /// Answers a task's questions until it has ended.
    async fn follow(&self, id: &Value) -> Value {
        loop {
            let task = result(self.link, "tasks/get", id).await;
            match task["status"].as_str().unwrap() {
                "working" => sleep(Duration::from_millis(5)).await,
                "input_required" => {
                    let open = task["inputRequests"].as_object().unwrap().keys();
                    let mut params = id.clone();
                    params["inputResponses"] = open.map(|key| (key, self.answer())).collect();
                    result(self.link, "tasks/update", &params).await;
                }
                _ => return task,
            }
        }
    }

    async fn listen(&self) {
        let params = self.padded(json!({ "notifications": {} }));
        let (request, first) = admitted(self.link, "subscriptions/listen", &params).await;
        assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
        self.meet_fate().await;
        self.link.cancel(request).await;
    }
}
