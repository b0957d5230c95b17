//! The handlers of the simulation, which wait until their episode releases them.

use std::collections::BTreeSet;

use mcp_runtime::{LogLevel, Result, prelude::*};
use tokio::sync::watch;

registry!(pub(super) Tools = [plain, work, work_as_task]);

#[derive(Clone, Default)]
pub(super) struct Handlers {
    released: watch::Sender<BTreeSet<u32>>,
    /// The episodes whose handlers are running.
    running: watch::Sender<Vec<u32>>,
}

struct Running<'a>(&'a Handlers, u32);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.send_modify(|all| {
            all.swap_remove(all.iter().position(|episode| *episode == self.1).unwrap());
        });
    }
}

impl Handlers {
    pub(super) fn release(&self, episode: u32) {
        self.released.send_modify(|all| assert!(all.insert(episode)));
    }

    pub(super) async fn all_ended(&self) {
        self.running.subscribe().wait_for(Vec::is_empty).await.unwrap();
    }

    fn enter(&self, episode: u32) -> Running<'_> {
        self.running.send_modify(|all| all.push(episode));
        Running(self, episode)
    }
}

/// What the handler of an episode gives.
pub(super) fn text(episode: u32, length: usize) -> String {
    format!("{episode}:{}", "x".repeat(length))
}

#[data(form)]
struct Echo {
    episode: u32,
}

/// Answer from a thread.
#[tool]
fn plain(episode: u32, length: usize, handlers: State<Handlers>) -> String {
    let _running = handlers.enter(episode);
    text(episode, length)
}

/// Report, log, perhaps ask, and wait to be released.
#[tool(idempotent)]
async fn work(
    episode: u32,
    length: usize,
    asks: bool,
    handlers: State<Handlers>,
    ctx: RequestContext,
) -> Result<String> {
    let _running = handlers.enter(episode);
    ctx.progress(1.0, None);
    ctx.log(LogLevel::Info, "x".repeat(length.min(100_000)));
    if asks {
        let answer = ctx.elicit::<Echo>("echo", episode.to_string()).await?.accepted();
        assert_eq!(answer.map(|answer| answer.episode), Some(episode));
    }
    handlers.released.subscribe().wait_for(|all| all.contains(&episode)).await.unwrap();
    Ok(text(episode, length))
}

/// The same, as a task.
#[tool(task, idempotent)]
async fn work_as_task(
    episode: u32,
    length: usize,
    asks: bool,
    handlers: State<Handlers>,
    ctx: RequestContext,
) -> Result<String> {
    work(episode, length, asks, handlers, ctx).await
}
