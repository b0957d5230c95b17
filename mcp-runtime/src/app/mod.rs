//! What an author holds: the server and its builder, the command line, the manifest, the test
//! client, and what generated code names.

mod assemble;
mod builder;
#[cfg(feature = "cli")]
mod cli;
#[doc(hidden)]
pub(crate) mod codegen;
#[cfg(feature = "events")]
mod event_stream;
#[cfg(feature = "http")]
mod http;
mod late_state;
pub(crate) mod macros;
mod manifest;
mod package;
mod run;
mod server;
mod settings;
pub mod testing;

pub use builder::ServerBuilder;
pub use late_state::MakeState;
pub use server::Server;
