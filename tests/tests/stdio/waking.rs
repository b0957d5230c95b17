//! A handler that waits has no task until it is first woken.

use std::{
    io::{BufRead, BufReader, Write, pipe},
    sync::mpsc::{Sender, channel},
    thread,
};

use mcp_runtime::prelude::*;
use serde_json::json;
use tests::{STATELESS, wire::Wire};
use tokio::sync::oneshot;

use crate::{Basics, Gate, text};

type Errand = (usize, oneshot::Sender<usize>);

/// Has another thread count.
#[tool]
async fn count(to: usize, counter: State<Sender<Errand>>) -> usize {
    let (reply, counted) = oneshot::channel();
    counter.send((to, reply)).unwrap();
    counted.await.unwrap()
}

#[test]
fn a_handler_is_answered_however_soon_another_thread_wakes_it() {
    let (counter, errands) = channel::<Errand>();
    thread::spawn(move || {
        for (to, reply) in errands {
            reply.send((0..to).map(std::hint::black_box).count()).unwrap();
        }
    });
    let mut wire = Wire::new(&server![count].state(counter).build().unwrap(), STATELESS);
    for to in 0..2000 {
        assert_eq!(text(&wire.call("count", json!({ "to": to }))), to.to_string());
    }
}

#[test]
fn a_handler_that_was_never_woken_is_dropped_with_the_runtime() {
    let (gate, (requests, mut input), (output, replies)) =
        (Gate::new(), pipe().unwrap(), pipe().unwrap());
    let server = server![Basics].state(gate.clone()).build().unwrap();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_all().build().unwrap();
    runtime.spawn(server.serve_streams(requests, replies));
    for (id, method, params) in
        [(1, "tools/call", json!({ "name": "wait" })), (2, "tools/list", json!({}))]
    {
        writeln!(input, "{}", tests::request(STATELESS, &json!({}), id, method, params)).unwrap();
    }
    // The reader has dealt with the call by the time that it answers the list.
    assert!(BufReader::new(&output).lines().next().unwrap().unwrap().contains("tools"));
    assert_eq!((gate.entered.get(), gate.left.get()), (1, 0));
    drop(runtime);
    assert_eq!(gate.left.get(), 1);
}
