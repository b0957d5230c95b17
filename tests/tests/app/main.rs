//! What an author runs beside serving: the command line, the manifest and the test client.

mod choosing;
mod command_line;
mod late_state;
mod manifest;
mod mount;
mod openapi;
mod options;
mod package;
#[cfg(unix)]
mod reload;
mod settings;
mod test_client;
#[cfg(unix)]
mod trace;
