//! Streamable HTTP, authorization, middleware and telemetry, against servers on loopback.

mod app;
mod client;
mod issuer;
mod pressure;

mod callers;
mod connections;
mod exposure;
mod guards;
mod guests;
mod headers;
mod limits;
mod login;
mod memory;
mod middleware;
mod oauth;
mod observing;
mod operations;
mod process;
mod refusals;
#[cfg(unix)]
mod reload;
mod restart;
mod scopes;
mod secrets;
mod sessions;
mod shares;
#[cfg(unix)]
mod simulation;
mod slow_store;
mod stalled;
mod stopping;
mod store_traffic;
mod streams;
mod telemetry;
mod trace;
