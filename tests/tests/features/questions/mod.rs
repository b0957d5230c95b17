//! Questions that a handler asks of the client.

mod asking;
mod choices;
mod confirm;
mod forms;
mod kept;
mod sampling;
mod size;
mod state;
mod timeouts;
