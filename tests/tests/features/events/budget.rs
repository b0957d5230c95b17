//! What a subscription costs: the memory of one that is not read, and the reading of its arguments.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcp_runtime::{FromContext, Result, event, prelude::*, testing::Client};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tests::STATELESS;
use tokio::{task::JoinSet, time::sleep};

use crate::paused::{DirectClient, Messages};

const PAGE: usize = 200_000;
const BUDGET: usize = 5 * PAGE;
const STREAMS: usize = 10;

#[data]
struct Scanned {
    number: u64,
    page: String,
}

type Decisions = Arc<AtomicUsize>;

#[event]
fn scanned(_: &Scanned, decisions: State<Decisions>) -> bool {
    decisions.fetch_add(1, SeqCst);
    true
}

struct Scanner {
    server: Server,
    client: DirectClient,
    decisions: Decisions,
}

impl Scanner {
    async fn new(budget: usize) -> Self {
        let decisions = Decisions::default();
        let server = server![scanned].state(Arc::clone(&decisions));
        let server = server.limits(|limits| limits.bytes_in_flight = budget).build().unwrap();
        let client = DirectClient::connect(&server, STATELESS).await;
        Self { server, client, decisions }
    }

    async fn stream(&mut self) -> Messages {
        self.client.begin("events/stream", json!({ "name": "scanned" })).await
    }

    async fn emit(&self, number: u64, length: usize) {
        let page = "x".repeat(length);
        self.server.emitter().unwrap().emit(Scanned { number, page }).await.unwrap();
    }

    /// The clock moves only once the server has done all that it can.
    async fn is_refusing(&mut self) -> bool {
        sleep(Duration::from_secs(1)).await;
        self.client.request("events/list", json!({})).await["error"]["code"] == 503
    }
}

/// Reads all of the streams together, each of which must have `count` occurrences and no gap.
async fn assert_whole(streams: Vec<Messages>, count: u64) {
    let mut readers = JoinSet::new();
    for mut stream in streams {
        readers.spawn(async move {
            assert_eq!(stream.next().await["params"]["truncated"], false);
            for number in 0..count {
                assert_eq!(stream.next().await["params"]["data"]["number"], number);
            }
        });
    }
    readers.join_all().await;
}

#[tokio::test(start_paused = true)]
async fn unread_streams_take_no_more_from_the_log_than_the_budget_has_room_for() {
    // Two pages stay among the recent ones that streams share, and seven do not.
    for pages in [2, 7] {
        let mut scanner = Scanner::new(BUDGET).await;
        let mut streams = Vec::new();
        for _ in 0..STREAMS {
            streams.push(scanner.stream().await);
        }
        for number in 0..pages {
            scanner.emit(number, PAGE).await;
        }
        assert!(scanner.is_refusing().await);
        let taken = scanner.decisions.load(SeqCst);
        assert!(taken <= BUDGET / PAGE + 1, "{taken} pages were taken");

        assert_whole(streams, pages).await;
        assert!(!scanner.is_refusing().await);
    }
}

#[tokio::test(start_paused = true)]
async fn an_occurrence_that_is_larger_than_the_budget_is_still_sent() {
    let mut scanner = Scanner::new(PAGE / 4).await;
    let stream = scanner.stream().await;
    for number in 0..7 {
        scanner.emit(number, PAGE).await;
    }
    assert_whole(vec![stream], 7).await;
}

#[tokio::test(start_paused = true)]
async fn what_a_connection_has_taken_counts_until_it_is_written() {
    let mut scanner = Scanner::new(PAGE / 2).await;
    let mut stream = scanner.stream().await;
    stream.next().await;
    scanner.emit(0, PAGE).await;
    let unwritten = stream.frame().await;
    assert!(scanner.is_refusing().await);
    drop(unwritten);
    assert!(!scanner.is_refusing().await);
}

#[tokio::test(start_paused = true)]
async fn old_occurrences_count_while_a_stalled_stream_keeps_them() {
    const SMALL: usize = 5000;
    let mut scanner = Scanner::new(12 * SMALL).await;
    let _stalled = scanner.stream().await;
    assert!(!scanner.is_refusing().await);
    for number in 0..6 {
        scanner.emit(number, SMALL).await;
    }
    assert!(!scanner.is_refusing().await);
    for number in 6..12 {
        scanner.emit(number, PAGE).await;
    }
    assert!(scanner.is_refusing().await);
}

thread_local! {
    static READINGS: AtomicUsize = const { AtomicUsize::new(0) };
    static EXTRACTIONS: AtomicUsize = const { AtomicUsize::new(0) };
}

fn counted<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    READINGS.with(|count| count.fetch_add(1, SeqCst));
    String::deserialize(from)
}

#[derive(Clone, Deserialize, schemars::JsonSchema)]
struct Cloned {
    #[serde(deserialize_with = "counted")]
    word: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Unique {
    #[serde(deserialize_with = "counted")]
    word: String,
}

#[derive(Clone)]
struct Fresh;

impl FromContext for Fresh {
    fn from_context(_: &RequestContext) -> Result<Self> {
        EXTRACTIONS.with(|count| count.fetch_add(1, SeqCst));
        Ok(Self)
    }
}

#[data]
struct Said {
    words: String,
}

#[event]
fn said(event: &Said, first: Cloned, _: Fresh, second: &Unique, third: Option<Unique>) -> bool {
    let third = third.map(|it| it.word).unwrap_or_default();
    event.words == format!("{}{}{third}", first.word, second.word)
}

/// How often an argument was read, and an extractor made, for each of many occurrences.
async fn cost(arguments: Value, words: &str, budget: usize) -> Result<[usize; 2]> {
    const OCCURRENCES: usize = 50;
    let server = server![said].limits(|limits| limits.bytes_in_flight = budget).build()?;
    let mut stream = Client::new(&server).subscribe("said", arguments).await?;
    let take = || [&READINGS, &EXTRACTIONS].map(|count| count.with(|it| it.swap(0, SeqCst)));
    take();
    for _ in 0..OCCURRENCES {
        server.emitter()?.emit(Said { words: words.to_owned() }).await?;
        assert_eq!(stream.next().await?.data::<Said>()?.words, words);
    }
    Ok(take().map(|count| count / OCCURRENCES))
}

#[tokio::test(start_paused = true)]
async fn arguments_are_read_once_and_extractors_are_made_for_each_occurrence() -> Result<()> {
    let mut arguments = json!({ "first": { "word": "a" }, "second": { "word": "b" } });
    assert_eq!(cost(arguments.clone(), "ab", BUDGET).await?, [0, 1]);
    // What is taken by value and cannot be cloned has to be read again.
    arguments["third"] = json!({ "word": "c" });
    assert_eq!(cost(arguments, "abc", BUDGET).await?, [1, 1]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn large_arguments_are_kept_only_while_the_budget_has_room_to_spare() -> Result<()> {
    let long = "a".repeat(30_000);
    let arguments = json!({ "first": { "word": long }, "second": { "word": "" } });
    assert_eq!(cost(arguments.clone(), &long, 2 * BUDGET).await?, [0, 1]);
    assert_eq!(cost(arguments, &long, BUDGET / 2).await?, [2, 1]);
    Ok(())
}
