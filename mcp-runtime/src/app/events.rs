//! The server's and the builder's methods for events.

use super::Server;
use crate::{
    base::{Error, Result},
    features::events::Emitter,
};

impl Server {
    /// An emitter for work beside the handlers. Fails if the server lists no event whose payload
    /// is `T`.
    ///
    /// ```
    /// use mcp_runtime::{event, prelude::*};
    ///
    /// #[data]
    /// struct Deployed {
    ///     version: String,
    /// }
    ///
    /// /// A version went live.
    /// #[event]
    /// fn deployed(_: &Deployed) -> bool {
    ///     true
    /// }
    ///
    /// # #[mcp_runtime::main] async fn main() -> mcp_runtime::Result<()> {
    /// let server = server![deployed].build()?;
    /// server.emitter()?.emit(Deployed { version: "1.2".into() }).await
    /// # }
    /// ```
    pub fn emitter<T: 'static>(&self) -> Result<Emitter<T>> {
        let events = self.transport.engine.service();
        Emitter::new(&*events.ok_or_else(|| Error::fault("the server has no events"))?)
    }
}
