//! How an author describes another server.

use std::{collections::BTreeSet, ffi::OsStr, path::Path, sync::Arc, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue};
use mcp_runtime_core::{name::Scope, revision::Revision};
use tokio::time::timeout;

use crate::{
    base::{BoxFuture, Error, Limits, Quota, Result, opaque_debug},
    client::{
        ClientProfile, Connection,
        remote::{Endpoint, Location, Peer, Program},
    },
    request::RequestContext,
};

type Prepare =
    dyn Fn(HeaderMap, RequestContext) -> BoxFuture<'static, Result<HeaderMap>> + Send + Sync;

/// Another MCP server of any revision, to [`mount`](crate::ServerBuilder::mount) or to
/// [test](crate::testing::Client::connect). A mistake in a setting is reported by `build`.
///
/// ```
/// use mcp_runtime::{Remote, prelude::*};
///
/// let legacy = Remote::command("python3", ["legacy.py"]).env("REGION", "eu");
/// let wiki = Remote::url("https://wiki.example/mcp")?.bearer("key").only(["search"]);
/// let server = server![].mount("py", legacy).mount("wiki", wiki).build()?;
/// # Ok::<(), mcp_runtime::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Remote {
    pub(super) location: Location,
    pub(crate) revision: Option<Revision>,
    pub(super) timeout: Duration,
    pub(super) mistake: Option<Error>,
    pub(super) only: Option<BTreeSet<String>>,
    pub(super) scopes: Vec<Scope>,
    pub(super) hooks: Vec<Arc<Prepare>>,
}

impl Remote {
    fn at(location: Location) -> Self {
        Self {
            location,
            revision: None,
            timeout: Duration::from_mins(1),
            mistake: None,
            only: None,
            scopes: Vec::new(),
            hooks: Vec::new(),
        }
    }

    /// A child process on stdio. It gets `PATH`, `HOME` and their like, and no other variable of ours.
    pub fn command(
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(|word| word.as_ref().into()).collect();
        Self::at(Location::Child(Program {
            path: program.as_ref().into(),
            arguments,
            ..<_>::default()
        }))
    }

    /// A child process that takes no arguments.
    pub fn program(program: impl AsRef<OsStr>) -> Self {
        Self::command(program, [""; 0])
    }

    /// A server on Streamable HTTP. Fails unless it is an `http:` or `https:` URL.
    pub fn url(url: impl AsRef<str>) -> Result<Self> {
        Ok(Self::at(Location::Http(Endpoint::new(url.as_ref())?)))
    }

    fn checked(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if let Err(mistake) = change(&mut self) {
            self.mistake.get_or_insert(mistake);
        }
        self
    }

    fn child(&mut self, setting: &str) -> Result<&mut Program> {
        match &mut self.location {
            Location::Child(program) => Ok(program),
            Location::Http(_) => {
                Err(Error::fault(format!("`{setting}` needs a `Remote::command`")))
            }
        }
    }

    fn endpoint(&mut self, setting: &str) -> Result<&mut Endpoint> {
        match &mut self.location {
            Location::Http(endpoint) => Ok(endpoint),
            Location::Child(_) => Err(Error::fault(format!("`{setting}` needs a `Remote::url`"))),
        }
    }

    /// Sets a variable of the child.
    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let variable = (name.as_ref().into(), value.as_ref().into());
        self.checked(|this| this.child("env").map(|child| child.variables.push(variable)))
    }

    /// Sets the child's working directory.
    pub fn current_dir(self, directory: impl AsRef<Path>) -> Self {
        let directory = Some(directory.as_ref().into());
        self.checked(|this| this.child("current_dir").map(|child| child.directory = directory))
    }

    /// Sends `Authorization: Bearer <token>`.
    pub fn bearer(self, token: impl AsRef<str>) -> Self {
        self.header("Authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Sends this header with every request.
    pub fn header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.checked(|this| {
            let name = name.as_ref();
            let invalid =
                || Error::fault(format!("HTTP does not allow the header `{name}` as it is given"));
            let mut value = HeaderValue::try_from(value.as_ref()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            let name = HeaderName::try_from(name).map_err(|_| invalid())?;
            this.endpoint("header")?.headers.insert(name, value);
            Ok(())
        })
    }

    /// Has `hook` change the headers for each request, as for a caller's own credentials. Each caller
    /// then has lists of their own. Other headers make another connection, so set none that changes
    /// with every request. An `Err` fails a call, and leaves the server out of a list.
    ///
    /// ```
    /// use mcp_runtime::{Error, Remote};
    ///
    /// let wiki = Remote::url("https://wiki.example/mcp")?.prepare(|mut headers, ctx| async move {
    ///     let key = ctx.caller().and_then(|caller| caller.secret("wiki"));
    ///     let key = key.ok_or_else(|| Error::invalid_params("connect your wiki first"))?;
    ///     headers.insert("x-api-key", key.parse().map_err(Error::other)?);
    ///     Ok(headers)
    /// });
    /// # Ok::<(), Error>(())
    /// ```
    pub fn prepare<F, Fut>(mut self, hook: F) -> Self
    where
        F: Fn(HeaderMap, RequestContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<HeaderMap>> + Send + 'static,
    {
        self.hooks.push(Arc::new(move |headers, context| Box::pin(hook(headers, context))));
        self.checked(|this| this.endpoint("prepare").map(drop))
    }

    /// Offers only the items with these names, as the remote lists them, and the views of those tools.
    pub fn only(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.only.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds scopes that a caller must hold for any of its items.
    pub fn scopes(self, scopes: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.checked(|this| {
            for scope in scopes {
                this.scopes.push(Scope::new(scope.as_ref())?);
            }
            Ok(())
        })
    }

    /// Offers it this revision, in place of finding its newest.
    pub fn revision(mut self, revision: Revision) -> Self {
        self.revision = Some(revision);
        self
    }

    /// Sets how long it may take to start, to give a list, or to answer a ping during a call. Raise it for
    /// a server that answers nothing while a long call blocks it. Default: 60 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.checked(|this| {
            this.timeout = mcp_runtime_core::duration::check_timeout(timeout)?;
            Ok(())
        })
    }
}

impl Remote {
    /// Connects with no server behind the client, under the default limits.
    pub(crate) async fn connect_alone(&self, profile: ClientProfile) -> Result<Arc<Connection>> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        if self.only.is_some() || !self.scopes.is_empty() || !self.hooks.is_empty() {
            return Err(Error::fault("`only`, `scopes` and `prepare` are for a mount"));
        }
        let limits = Arc::<Limits>::default();
        let peer =
            Peer { label: "the server".into(), memory: Quota::new(limits.bytes_in_flight), limits };
        let connecting =
            timeout(self.timeout, self.location.connect(&peer, profile, self.revision));
        connecting.await.map_err(|_| peer.failure("does not answer"))?
    }
}

opaque_debug!(Remote);
