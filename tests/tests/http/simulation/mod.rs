//! Clients of both eras and both transports share one server with small limits. They call, start
//! tasks, answer, cancel, stop reading and leave, as a seed dictates. Each request must have one
//! outcome, and afterwards each limit must be free in full.
//!
//! The seed fixes what the clients do, and the scheduler how that interleaves. `SIMULATION_SEEDS`
//! sets how many seeds are tried.

mod episode;
mod link;
mod tools;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use episode::{Episode, Performance, admitted, any_episode, result};
use link::Link;
use mcp_runtime::{Limits, Revision};
use proptest::{
    collection::vec,
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;
use tests::{ERAS, HANDSHAKE, STATELESS};
use tokio::{
    runtime::{Builder, Handle},
    task::JoinSet,
};
use tools::{Handlers, Tools};

use crate::{
    app::{Served, app, by_name, serve},
    client::{Draft, Reply, soon},
    pressure::{once_there_is_room, skip},
};

const BYTES: usize = 1 << 20;
const REQUESTS: usize = 48;
const STREAMS: usize = 2;
const SESSIONS: usize = 1;
/// Each client makes this many connections in turn, with lanes of episodes side by side on each.
const VISITS: usize = 2;
const LANES: usize = 4;
const EPISODES: usize = 4;
/// Finished tasks stay, so there is room for all that the two stateless clients could start.
const TASKS: usize = 2 * VISITS * LANES * EPISODES;

fn limits(limits: &mut Limits) {
    (limits.bytes_in_flight, limits.connections, limits.streams) = (BYTES, REQUESTS, STREAMS);
    (limits.sessions, limits.tasks, limits.requests_in_flight) = (SESSIONS, TASKS, LANES - 1);
    // A handler whose question is left unanswered holds its part of the budget for this long.
    limits.state_ttl = Duration::from_secs(2);
    limits.shutdown_grace = Duration::from_millis(500);
}

/// What a client does on one connection, and whether it then vanishes.
type Visit = (Vec<Vec<Episode>>, bool);

struct World {
    served: Served,
    handlers: Handlers,
    /// The server has threads of its own.
    runtime: Handle,
    episodes: AtomicU32,
}

impl World {
    async fn visit(self: &Arc<Self>, is_http: bool, revision: Revision, (lanes, vanishes): Visit) {
        let link = Arc::new(if is_http {
            Link::over_http(self.served.client(revision).with_token(revision.as_str())).await
        } else {
            Link::over_stdio(&self.served.server, &self.runtime, revision).await
        });
        if !revision.is_stateless() {
            result(&link, "logging/setLevel", &json!({ "level": "debug" })).await;
        }
        let perform = |lane: Vec<Episode>| {
            let (world, link) = (Arc::clone(self), Arc::clone(&link));
            async move {
                for episode in lane {
                    let (number, handlers) =
                        (world.episodes.fetch_add(1, Relaxed), &world.handlers);
                    Performance { episode, number, link: &link, handlers }.run().await;
                }
            }
        };
        lanes.into_iter().map(perform).collect::<JoinSet<_>>().join_all().await;

        let mut running = Vec::new();
        for _ in 0..2 {
            let episode = self.episodes.fetch_add(1, Relaxed);
            let arguments = json!({ "episode": episode, "length": 0, "asks": false });
            let params = json!({ "name": "work", "arguments": arguments });
            running.push(admitted(&link, "tools/call", &params).await.0);
        }
        Arc::into_inner(link).unwrap().close(running, vanishes).await;
    }
}

/// Takes the whole of a limit, and is refused the one more that shows that it was reached.
async fn take_all(limit: usize, request: impl Fn() -> Draft) -> Vec<Reply> {
    let mut held = Vec::new();
    for _ in 0..limit {
        held.push(once_there_is_room(&request).await);
        assert_eq!(held.last().unwrap().status, 200);
    }
    assert_eq!(request().await.status, 503);
    held
}

async fn assert_all_is_free(served: &Served) {
    let client = served.connect_as("auditor", STATELESS).await;
    assert_eq!(once_there_is_room(|| client.echo().padded(BYTES)).await.text().await, "hi");
    assert_eq!(client.echo().padded(BYTES + 1).await.status, 503);
    take_all(STREAMS, || client.listen()).await;
    take_all(REQUESTS, || client.hold()).await;
    for status in [200; SESSIONS].into_iter().chain([503]) {
        let session = served.client(HANDSHAKE).with_token("auditor");
        let hello = || session.request("initialize", tests::hello(HANDSHAKE, &json!({})));
        let opened = once_there_is_room(hello).await;
        let set_level = session.request("logging/setLevel", json!({ "level": "error" }));
        assert_eq!(
            set_level.header("mcp-session-id", opened.header("mcp-session-id")).await.status,
            status
        );
    }
    // Finished tasks stay for their hour, which passes on this runtime's clock alone.
    skip(Duration::from_mins(61)).await;
    let later = serve(Ok(served.server.clone())).await.connect_as("auditor", STATELESS).await;
    take_all(TASKS, || later.call("job", json!({}))).await;
}

async fn simulate(seed: u64, runtime: Handle) {
    let handlers = Handlers::default();
    let server = app!(Tools).state(handlers.clone()).verifier(by_name).limits(limits).build();
    let served = runtime.spawn(serve(server)).await.unwrap();
    let world = Arc::new(World { served, handlers, runtime, episodes: AtomicU32::new(0) });

    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let any_visits = vec((vec(vec(any_episode(), EPISODES), LANES), any::<bool>()), VISITS);
    let mut clients = JoinSet::new();
    for (is_http, revision) in
        [true, false].into_iter().flat_map(|is_http| ERAS.map(|era| (is_http, era)))
    {
        let (world, visits) = (world.clone(), any_visits.new_tree(&mut runner).unwrap().current());
        clients.spawn(async move {
            for visit in visits {
                world.visit(is_http, revision, visit).await;
            }
        });
    }
    clients.join_all().await;
    soon(world.handlers.all_ended()).await;
    assert_all_is_free(&world.served).await;
}

#[test]
fn each_request_has_one_outcome_and_every_budget_returns_to_zero() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let server = Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let clients = Builder::new_current_thread().enable_all().build().unwrap();
        clients.block_on(simulate(seed, server.handle().clone()));
    }
}
