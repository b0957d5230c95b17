//! Tasks and webhooks on two servers, whose store is slow, refuses, hangs and loses replies, as a
//! seed dictates. `SIMULATION_SEEDS` sets how many seeds are tried.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_runtime::{Caller, prelude::*};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::json;
use tests::STATELESS;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    receiver::Receiver,
    retries::{Counted, Outage, arrived, counted, in_own_process, trusted},
};
use crate::{
    paused::DirectClient,
    stores::shelf::{Fault, Shelf},
};

const TROUBLE: Duration = Duration::from_mins(3);

/// How often each task's handler has begun.
type Runs = Arc<Mutex<HashMap<u64, u32>>>;

/// Work that must not be done twice.
#[tool(task)]
async fn pay(number: u64, seconds: u64, runs: State<Runs>) -> u64 {
    *runs.lock().unwrap().entry(number).or_default() += 1;
    sleep(Duration::from_secs(seconds)).await;
    number
}

#[derive(Clone, Copy)]
enum Spell {
    Calm,
    Flaky,
    Refusing,
    /// Calls wait until it is over, and then succeed, as behind a lock.
    Hanging,
}

/// The state of the store, which is the same for both servers.
struct Weather {
    random: TestRng,
    spell: Spell,
    changes: Instant,
    ends: Instant,
}

impl Weather {
    fn below(&mut self, bound: u64) -> u64 {
        self.random.next_u64() % bound
    }

    fn fault(&mut self) -> Fault {
        let now = Instant::now();
        if now >= self.changes {
            self.spell = match (self.spell, self.below(3)) {
                _ if now >= self.ends => Spell::Calm,
                (Spell::Calm, 0) => Spell::Refusing,
                (Spell::Calm, 1) => Spell::Hanging,
                (Spell::Calm | Spell::Refusing, 2) => Spell::Flaky,
                _ => Spell::Calm,
            };
            self.changes = now + Duration::from_secs(8 + self.below(10));
        }
        let delay = Duration::from_millis(self.below(900));
        let none = Fault::default();
        match (self.spell, self.below(10)) {
            (Spell::Refusing, _) | (Spell::Flaky, 0) => Fault { is_refused: true, ..none },
            (Spell::Hanging, _) => Fault { before: self.changes - now + delay, ..none },
            (Spell::Flaky, 1 | 2) => Fault { loses_reply: true, ..none },
            (Spell::Flaky, 3) => Fault { before: delay, ..none },
            (Spell::Flaky, 4) => Fault { after: delay, ..none },
            (Spell::Calm | Spell::Flaky, _) => none,
        }
    }
}

async fn simulate(seed: u8, receiver: &mut Receiver) {
    let ends = Instant::now() + TROUBLE;
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let weather = Weather { random, spell: Spell::Flaky, changes: Instant::now(), ends };
    let weather = Arc::new(Mutex::new(weather));
    let shelf = Shelf::new();
    let runs = Runs::default();
    let servers = [(); 2].map(|()| {
        let weather = Arc::clone(&weather);
        server![pay, counted]
            .state(Arc::clone(&runs))
            .state(Outage::default())
            .verifier(async |token: String| Ok(Some(Caller::new(token))))
            .allowed_callback_hosts(["127.0.0.1"])
            .store(shelf.replica(move || weather.lock().unwrap().fault()))
            .state_key("a".repeat(64))
            .build()
            .unwrap()
    });
    let mut clients = Vec::new();
    for server in &servers {
        clients.push(DirectClient::connect(server, STATELESS).await);
    }
    let subscribed = clients[0].request("events/subscribe", receiver.subscription("/")).await;
    assert!(subscribed["result"].is_object(), "{subscribed}");

    let mut tasks = Vec::new();
    let mut emitted = BTreeSet::new();
    let mut refusals = 0;
    let mut serving = 0..2;
    for number in (0..).take_while(|_| Instant::now() < ends) {
        // Halfway, the server that delivers the webhook is stopped. Its tasks run to their ends.
        if Instant::now() > ends - TROUBLE / 2 {
            servers[0].shutdown();
            serving = 1..2;
        }
        let at = usize::try_from(number % 2).unwrap().max(serving.start);
        let arguments = json!({ "number": number, "seconds": weather.lock().unwrap().below(60) });
        let call = json!({ "name": "pay", "arguments": arguments });
        let reply = clients[at].request("tools/call", call).await;
        match reply["result"].get("taskId") {
            Some(id) => tasks.push((number, id.clone())),
            None => refusals += 1,
        }
        if servers[at].emitter().unwrap().emit(Counted { n: number }).await.is_ok() {
            emitted.insert(number);
        }
        sleep(Duration::from_millis(700)).await;
    }
    sleep_until(ends + Duration::from_mins(2)).await;

    assert!(refusals > 0 && tasks.len() > 20 && emitted.len() > 20, "the weather was one-sided");
    for (number, id) in tasks {
        let task = clients[1].request("tasks/get", json!({ "taskId": id })).await;
        assert_eq!(task["result"]["result"]["content"][0]["text"], number.to_string(), "{task}");
    }
    assert!(runs.lock().unwrap().values().all(|runs| *runs == 1));
    let delivered = arrived(receiver).iter().map(|it| it["data"]["n"].as_u64().unwrap()).collect();
    assert_eq!(emitted.difference(&delivered).next(), None);
    servers[1].shutdown();
}

#[test]
fn nothing_acknowledged_is_lost_or_run_twice_and_no_live_task_fails() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(4, |count| count.parse().unwrap());
    in_own_process("nothing_acknowledged_is_lost_or_run_twice", async {
        let mut receiver = trusted(|_| 200).await;
        for seed in 0..seeds {
            println!("seed {seed}");
            simulate(seed, &mut receiver).await;
        }
    });
}
