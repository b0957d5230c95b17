//! An MCP client that has no opinions, over any [`Transport`]. It does the handshake, and follows
//! pages, rounds of questions and tasks. The test client and the command line are built on it.

mod connection;
mod conversation;
mod messages;
pub(crate) mod results;

pub(crate) use connection::{
    ClientRequest, Connection, Profile, Received, ResponseStream, RpcError, ServerMessage,
};
pub(crate) use conversation::ClientHandler;
pub(crate) use messages::text_lines;
pub use messages::{Log, Progress, Question};

use crate::base::{BoxFuture, Result};

/// Carries the JSON of messages to one server, and back.
pub(crate) trait Transport: Send + Sync {
    /// Sends a request. To drop what it gives cancels the request.
    fn request(&self, id: u64, message: String) -> Result<Box<dyn Responses>>;

    /// Sends a notification, or the answer to a question.
    fn send(&self, message: String) -> BoxFuture<'_, Result<()>>;

    /// The next message that belongs to no request, until the connection ends.
    fn receive(&self) -> BoxFuture<'_, Option<Vec<u8>>>;
}

/// What a server sends for one request: notifications and questions, and then the reply.
pub(crate) trait Responses: Send {
    /// No message is lost if the future is dropped.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Vec<u8>>>>;
}
