//! Processes that keep their work in one `sqlite:` file, with no other setting.

use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tests::{HANDSHAKE, STATELESS};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::client::{Client, assert_mentions, soon};

/// A process of `src/bin/replica.rs`, and Ann's client of it.
struct Replica {
    process: Child,
    client: Client,
}

impl Replica {
    async fn start(name: &str, folder: &TempDir) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_replica"));
        command.args(["--http", "127.0.0.1:0"]).current_dir(folder).kill_on_drop(true);
        command.env("REPLICA", name).env("MCP_STORE_URL", "sqlite:store.db");
        let mut process =
            command.env_remove("MCP_STATE_KEY").stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.as_mut().unwrap()).lines();
        let line = soon(log.next_line()).await.unwrap().unwrap();
        let address = line.split_once("http://").and_then(|(_, url)| url.strip_suffix("/mcp"));

        let mut client = Client::new(address.expect(&line).parse().unwrap(), STATELESS);
        let extensions = json!({ "io.modelcontextprotocol/tasks": {} });
        client.capabilities = json!({ "elicitation": {}, "extensions": extensions });
        Self { process, client: client.with_token("ann") }
    }

    async fn begin(&self, tool: &str, gate: &str) -> Value {
        self.client.call(tool, json!({ "gate": gate })).await.result().await
    }

    /// The task, once its `key` has this value.
    async fn until(&self, task: &Value, key: &str, value: &str) -> Value {
        let filter = json!({ "notifications": { "taskIds": [task["taskId"]] } });
        let mut changes = self.client.request("subscriptions/listen", filter).await;
        soon(async {
            loop {
                let task = changes.next().await.unwrap()["params"].take();
                if task[key] == value {
                    return task;
                }
            }
        })
        .await
    }

    async fn text_of(&self, task: &Value) -> Value {
        self.until(task, "status", "completed").await["result"]["content"][0]["text"].take()
    }

    async fn answer(&self, task: &Value, key: &str, name: &str) {
        let params = json!({ "taskId": task["taskId"], "inputResponses": named(key, name) });
        self.client.request("tasks/update", params).await.result().await;
    }

    /// A handshake client of this process, in the session that `client` has.
    fn in_session_of(&self, client: &Client) -> Client {
        let mut moved = client.clone();
        moved.address = self.client.address;
        moved
    }

    async fn open_session(&self) -> Client {
        Client::new(self.client.address, HANDSHAKE).with_token("ann").connect().await
    }
}

fn named(key: &str, name: &str) -> Value {
    json!({ key: { "action": "accept", "content": { "name": name } } })
}

/// A gate of the replica's tools is open when there is a file of its name.
const OPEN: &str = "store.db";

#[tokio::test]
async fn the_successor_of_a_killed_process_has_all_of_its_work() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = Replica::start("first", &folder).await;
    let finished = first.begin("unrepeatable", OPEN).await;
    assert_eq!(first.text_of(&finished).await, "first");
    let [repeatable, unrepeatable] =
        [first.begin("repeatable", "gate").await, first.begin("unrepeatable", "gate").await];
    first.until(&repeatable, "statusMessage", "waiting on first").await;
    let cancelled = first.begin("repeatable", "gate").await;
    first.client.about_task("tasks/cancel", &cancelled).await.result().await;
    let interview = first.begin("interview", OPEN).await;
    first.until(&interview, "status", "input_required").await;
    first.answer(&interview, "host", "Hal").await;
    let round = first.client.call("greet", json!({})).await.result().await;
    let session = first.open_session().await;
    session.request("logging/setLevel", json!({ "level": "error" })).await.result().await;

    first.process.kill().await.unwrap();
    std::fs::write(folder.path().join("gate"), "").unwrap();
    let second = Replica::start("second", &folder).await;

    assert_eq!(second.text_of(&finished).await, "first");
    let stranger = second.client.with_token("bob").about_task("tasks/get", &finished);
    assert_mentions(&stranger.await.refused(200, -32602).await, &["unknown task"]);
    let retry =
        json!({ "requestState": round["requestState"], "inputResponses": named("guest", "Gus") });
    assert_eq!(second.client.call_with("greet", retry).await.text().await, "second greets Gus");
    let chat = second.in_session_of(&session).call("chat", json!({})).await.messages().await;
    assert_eq!((chat.len(), &chat[0]["params"]["data"]), (2, &json!("error")));

    assert_eq!(second.text_of(&repeatable).await, "begun by first, ended by second, for ann");
    let failed = second.until(&unrepeatable, "status", "failed").await;
    assert_mentions(&failed["error"].to_string(), &["not marked `idempotent`"]);
    second.until(&interview, "statusMessage", "waiting on second").await;
    second.until(&interview, "status", "input_required").await;
    second.answer(&interview, "guest", "Gus").await;
    assert_eq!(second.text_of(&interview).await, "Hal and Gus, begun by first, ended by second");
    let cancelled = second.client.about_task("tasks/get", &cancelled).await.result().await;
    assert_eq!(cancelled["status"], "cancelled");
}

#[tokio::test]
async fn processes_that_start_together_share_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) =
        tokio::join!(Replica::start("first", &folder), Replica::start("second", &folder));
    let interview = first.begin("interview", OPEN).await;
    for (key, name) in [("host", "Hal"), ("guest", "Gus")] {
        second.until(&interview, "status", "input_required").await;
        second.answer(&interview, key, name).await;
    }
    assert_eq!(second.text_of(&interview).await, "Hal and Gus, begun by first, ended by first");

    let round = first.client.call("greet", json!({})).await.result().await;
    let retry =
        json!({ "requestState": round["requestState"], "inputResponses": named("guest", "Gus") });
    assert_eq!(second.client.call_with("greet", retry).await.text().await, "first greets Gus");

    let (session, page) = (first.open_session().await, json!({ "uri": "wiki://pages/a" }));
    session.request("resources/subscribe", page.clone()).await.result().await;
    let mut stream = session.http(Method::GET).await;
    second.client.call("edit", json!({ "names": ["a"] })).await.result().await;
    assert_eq!(stream.next().await.unwrap()["params"], page);
}

#[cfg(unix)]
#[tokio::test]
async fn only_their_owner_can_read_the_files_of_the_store() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let replica = Replica::start("first", &folder).await;
    replica.begin("repeatable", OPEN).await;
    let files: Vec<_> = std::fs::read_dir(&folder).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty());
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

/// The shell commands of the manual's section on backups.
#[cfg(unix)]
fn from_manual() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/deploying.md");
    let (_, section) = manual.split_once("### Backing up and restoring").unwrap();
    section.split("```").filter_map(|block| block.strip_prefix("sh\n")).take(2).collect()
}

#[cfg(unix)]
#[tokio::test]
async fn a_backup_is_restored_as_the_manual_says_and_a_clean_stop_leaves_one_file() {
    let [back_up, restore] = from_manual()[..] else { panic!("the manual has two blocks") };
    let folder = tempfile::tempdir().unwrap();
    let mut first = Replica::start("first", &folder).await;
    let saved = first.begin("unrepeatable", OPEN).await;
    assert_eq!(first.text_of(&saved).await, "first");
    let sql = back_up.split('"').nth(1).unwrap();
    let sql = sql.replace("backup.db", folder.path().join("backup.db").to_str().unwrap());
    let other = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    other.execute_batch(&sql).unwrap();
    drop(other);
    let later = first.begin("unrepeatable", OPEN).await;
    first.process.kill().await.unwrap();

    let mut shell = Command::new("sh");
    assert!(shell.args(["-ec", restore]).current_dir(&folder).status().await.unwrap().success());
    let mut second = Replica::start("second", &folder).await;
    assert_eq!(second.text_of(&saved).await, "first");
    let lost = second.client.about_task("tasks/get", &later);
    assert_mentions(&lost.await.refused(200, -32602).await, &["unknown task"]);
    let last = second.begin("unrepeatable", OPEN).await;
    assert_eq!(second.text_of(&last).await, "second");

    let id = second.process.id().unwrap().to_string();
    assert!(Command::new("kill").arg(id).status().await.unwrap().success());
    assert!(soon(second.process.wait()).await.unwrap().success());
    let names = std::fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(names.filter(|name| name != "backup.db").collect::<Vec<_>>(), ["store.db"]);
    let elsewhere = tempfile::tempdir().unwrap();
    std::fs::copy(folder.path().join("store.db"), elsewhere.path().join("store.db")).unwrap();
    assert_eq!(Replica::start("third", &elsewhere).await.text_of(&last).await, "second");
}
