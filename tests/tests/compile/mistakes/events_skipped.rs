use std::collections::HashMap;

use mcp_runtime::{event, prelude::*};

#[data] struct Secretive { #[serde(skip)] is_private: bool }

#[event]
fn secretive(event: &Secretive) -> bool { !event.is_private } //~

#[data] struct Seat { #[serde(skip_serializing, default)] price: u8 }
type Seats = Vec<Seat>;
#[data] enum Place { Nowhere, Hall(Box<Place>, Option<Seats>) }
#[data] struct Pair<T> { left: T }
#[data] struct Booked { places: HashMap<String, (u8, Pair<Place>)> }

#[event]
fn booked(_: &Booked) -> bool { true } //~

#[derive(mcp_runtime::serde::Serialize, mcp_runtime::serde::Deserialize, mcp_runtime::schemars::JsonSchema)]
#[serde(crate = "mcp_runtime::serde")] #[schemars(crate = "mcp_runtime::schemars")]
struct Derived { #[serde(skip)] is_private: bool }
#[data] struct Holder { inner: std::collections::VecDeque<Derived> }

#[event]
fn derived(event: &Derived) -> bool { !event.is_private } //~

#[event]
fn holder(_: &Holder) -> bool { true } //~

fn main() {}
