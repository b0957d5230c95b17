//! Servers that keep their tasks and sessions in a shared store.

mod custom;
mod settings;
pub(crate) mod shelf;
