//! The two connections to the store: one for commands, and one that is subscribed to the channel.
//!
//! They are opened, watched and replaced together, and never by a request. So while the store is
//! away a request fails at once, and whenever commands work, no message is being missed.
//!
//! On the channel, a message follows its sender's id and a space.

use std::{future::poll_fn, io, pin::Pin, sync::Arc, time::Duration};

use futures_core::Stream;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ErrorKind, FromRedisValue,
    IntoConnectionInfo, RedisError, RedisResult, ScriptInvocation, ServerErrorKind,
    aio::{MultiplexedConnection, PubSub, PubSubSink, PubSubStream},
    io::tcp::TcpSettings,
};
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider, crypto::aws_lc_rs},
};

use crate::{
    base::{Error, Result, Signal, crypto},
    store::{Inbox, bus::RESYNC},
};

/// How long the store has to answer.
const TIMEOUT: Duration = Duration::from_secs(2);
const BETWEEN_PINGS: Duration = Duration::from_secs(1);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(250);

pub(super) struct Link {
    client: Client,
    channel: String,
    /// What this replica's messages begin with.
    sender: String,
    /// A write that changes nothing. A node that has become a replica still answers `PING`, and
    /// takes messages that it passes to nobody, but it refuses this.
    probe: Cmd,
    state: watch::Sender<LinkState>,
}

enum LinkState {
    /// The first attempt to connect, or to connect again, is worth waiting for.
    Opening,
    Up(Arc<Commands>),
    Down,
}

struct Commands {
    connection: MultiplexedConnection,
    broken: Signal,
}

impl Link {
    pub(super) fn new(url: &str, prefix: &str) -> Result<Self> {
        // The URL may hold a password, so no message quotes any part of it.
        let malformed = |_| {
            Error::fault(
                "`MCP_STORE_URL` must be like `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or \
                 `rediss://…` for TLS, with any special character of the password percent-encoded",
            )
        };
        let info = url.into_connection_info().map_err(malformed)?;
        Ok(Self {
            // Keys belong to a database, but channels do not.
            channel: format!("{prefix}events:{}", info.redis_settings().db()),
            sender: format!("{} ", crypto::random_id()),
            probe: Cmd::del(format!("{prefix}probe")),
            client: Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
                .map_err(malformed)?,
            state: watch::Sender::new(LinkState::Opening),
        })
    }

    pub(super) fn publish(&self, message: &str) -> Cmd {
        Cmd::publish(&self.channel, format!("{}{message}", self.sender))
    }

    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.trip(|mut store| async move { command.query_async(&mut store).await }).await
    }

    pub(super) async fn run<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        self.trip(|mut store| async move { script.invoke_async(&mut store).await }).await
    }

    /// Makes one trip to the store, or fails within [`TIMEOUT`].
    pub(super) async fn trip<T, F: Future<Output = RedisResult<T>>>(
        &self,
        send: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T> {
        let trip = async {
            let commands = self.commands().await.ok_or(io::ErrorKind::NotConnected);
            let commands = commands.map_err(io::Error::from)?;
            send(commands.connection.clone()).await.inspect_err(|error| {
                if is_demoted(error) || error.is_unrecoverable_error() {
                    commands.broken.raise();
                }
            })
        };
        in_time(trip).await.map_err(|error| match error.code() {
            Some(code) => {
                tracing::warn!(reason = reason(&error), "the shared store refused a command");
                Error::unavailable(format!("the shared store refused ({code}): try later"))
            }
            None => Error::unavailable("the shared store cannot be reached: try later"),
        })
    }

    async fn commands(&self) -> Option<Arc<Commands>> {
        let mut state = self.state.subscribe();
        match &*state.wait_for(|state| !matches!(state, LinkState::Opening)).await.ok()? {
            LinkState::Up(commands) => Some(Arc::clone(commands)),
            LinkState::Opening | LinkState::Down => None,
        }
    }

    /// Keeps the link up, for as long as it is polled.
    pub(super) async fn maintain(self: Arc<Self>, inbox: Inbox) {
        let mut is_first = true;
        loop {
            match in_time(self.open(is_first)).await {
                Ok((connection, sink, stream)) => {
                    tracing::info!("connected to the shared store");
                    let commands = Arc::new(Commands { connection, broken: Signal::default() });
                    self.state.send_replace(LinkState::Up(Arc::clone(&commands)));
                    if !is_first {
                        inbox.resync();
                    }
                    let ended = self.serve(&commands, sink, stream, &inbox).await;
                    self.state.send_replace(LinkState::Opening);
                    let reason = ended.as_ref().err().map_or("the connection broke".into(), reason);
                    tracing::warn!(reason, "lost the shared store");
                }
                Err(error) => {
                    if !matches!(self.state.send_replace(LinkState::Down), LinkState::Down) {
                        let reason = reason(&error);
                        tracing::warn!(reason, "the shared store cannot be reached; trying on");
                    }
                }
            }
            is_first = false;
            sleep(BETWEEN_ATTEMPTS).await;
        }
    }

    async fn open(
        &self,
        is_first: bool,
    ) -> RedisResult<(MultiplexedConnection, PubSubSink, PubSubStream)> {
        let (mut commands, subscriber) = self.connect().await?;
        // A store that is still loading its data refuses this too.
        self.probe.exec_async(&mut commands).await.or_else(unless_only_refused)?;
        let (mut sink, stream) = subscriber.split();
        sink.subscribe(&self.channel).await?;
        if !is_first {
            // The last messages may have gone to a node that the others had already left.
            self.publish(RESYNC).exec_async(&mut commands).await?;
        }
        Ok((commands, sink, stream))
    }

    async fn connect(&self) -> RedisResult<(MultiplexedConnection, PubSub)> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let info = self.client.get_connection_info();
        let ConnectionAddr::TcpTls { host, port, .. } = info.addr() else {
            let commands = self.client.get_multiplexed_async_connection_with_config(&config);
            return Ok((commands.await?, self.client.get_async_pubsub().await?));
        };
        let tls = tls_connector().map_err(io::Error::other)?;
        let stream = connect_tls(&tls, host, *port).await?;
        let (commands, driver) =
            MultiplexedConnection::new_with_config(info.redis_settings(), stream, config).await?;
        tokio::spawn(driver);
        let stream = connect_tls(&tls, host, *port).await?;
        Ok((commands, PubSub::new(info.redis_settings(), stream).await?))
    }

    /// Delivers the messages of the other replicas, until either connection fails.
    async fn serve(
        &self,
        commands: &Commands,
        sink: PubSubSink,
        mut stream: PubSubStream,
        inbox: &Inbox,
    ) -> RedisResult<()> {
        let receive = async {
            while let Some(message) = poll_fn(|cx| Pin::new(&mut stream).poll_next(cx)).await {
                let text = str::from_utf8(message.get_payload_bytes()).unwrap_or_default();
                match text.split_once(' ') {
                    _ if text.starts_with(&self.sender) => {}
                    Some((_, message)) => inbox.deliver(message),
                    None => inbox.resync(),
                }
            }
        };
        tokio::select! {
            () = receive => Ok(()),
            () = commands.broken.raised() => Ok(()),
            failed = self.watch(commands.connection.clone(), sink) => failed,
        }
    }

    /// Finds a store that is frozen, cut off or demoted, none of which closes a connection.
    async fn watch(
        &self,
        mut commands: MultiplexedConnection,
        mut sink: PubSubSink,
    ) -> RedisResult<()> {
        loop {
            sleep(BETWEEN_PINGS).await;
            in_time(self.probe.exec_async(&mut commands)).await.or_else(unless_only_refused)?;
            in_time(sink.ping::<()>()).await?;
        }
    }
}

/// A primary that refuses writes, as for a full disk, still serves reads and carries messages.
fn unless_only_refused(error: RedisError) -> RedisResult<()> {
    let is_only_refused = matches!(error.code(), Some("MISCONF" | "NOREPLICAS"));
    if is_only_refused { Ok(()) } else { Err(error) }
}

/// The redis crate's own TLS needs a default provider for the whole process, which is the author's
/// to choose.
fn tls_connector() -> Result<TlsConnector, tokio_rustls::rustls::Error> {
    let chosen = CryptoProvider::get_default().cloned();
    let provider = chosen.unwrap_or_else(|| aws_lc_rs::default_provider().into());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

async fn connect_tls(
    tls: &TlsConnector,
    host: &str,
    port: u16,
) -> io::Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    tls.connect(host.to_owned().try_into().map_err(io::Error::other)?, stream).await
}

async fn in_time<T>(trip: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    timeout(TIMEOUT, trip).await.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))?
}

/// Whether the store has become a replica, so that its address may now lead to a new primary.
/// Before Redis 7, a script's error has the code `ERR`, and quotes the one that caused it.
fn is_demoted(error: &RedisError) -> bool {
    error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly)
        || error.detail().is_some_and(|detail| detail.contains("-READONLY "))
}

/// The store's own words are left out, because they can quote a command, and with it the password.
fn reason(error: &RedisError) -> String {
    if error.is_io_error() {
        return error.to_string();
    }
    match error.code() {
        _ if is_demoted(error) => "READONLY: it has become a replica".to_owned(),
        Some("NOPERM") => {
            "NOPERM: its user needs the keys `~mcp:*` and the channels `&mcp:*`".to_owned()
        }
        code => code.unwrap_or(error.category()).to_owned(),
    }
}
