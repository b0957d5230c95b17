//! The core protocol, as a client sees it: arguments, results, resources, the catalog and revisions.

#![expect(clippy::needless_pass_by_value, reason = "handlers own their arguments")]
#![expect(clippy::unused_async, reason = "`async` chooses where a handler runs")]

mod arguments;
mod catalog;
mod client;
mod errors;
mod fields;
mod files;
mod foreign_results;
mod generate;
mod messages;
mod own_results;
mod resources;
mod results;
mod rich;
mod structured;
