//! The items that a server has: their checks at start-up, lists, changes and completions.

mod completion;
mod dynamic;
mod links;
mod listing;
mod startup;
