//! What the protocol has beyond one request and its reply, on one process.

mod client;
mod events;
mod extending;
mod gate;
mod masking;
mod paused;
mod questions;
mod read_check;
mod search;
mod skills;
mod stores;
mod subscriptions;
mod tasks;
