//! A connection to a remote that is made again whenever it ends, and that knows why it is down.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use mcp_runtime_core::{
    revision::Revision,
    wire::{ClientCapabilities, internal},
};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{changes::Subscribed, links::MountSettings, lists::KeptLists, relay::declare};
use crate::{
    base::{Error, Lock, OnDrop, Result},
    client::{ClientProfile, ClientRequest, Connection, remote::Location},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
enum LinkState {
    Connecting {
        is_first: bool,
    },
    Up(Arc<Connection>),
    /// It has not answered a ping in time.
    Frozen(Arc<Connection>),
    Down(Error),
}

pub(super) struct MountLink {
    pub(super) mount: Arc<MountSettings>,
    /// The only one that it serves, if it is private.
    pub(super) party: Option<String>,
    pub(super) lists: KeptLists,
    pub(super) subscribed: Subscribed,
    pub(super) began: Instant,
    location: Location,
    revision: Option<Revision>,
    /// That of the last connection.
    last_revision: Lock<Option<Revision>>,
    state: watch::Sender<LinkState>,
    /// A request would like a server on HTTP to be tried again now.
    wanted: Notify,
    calls: AtomicUsize,
}

impl MountLink {
    pub(super) fn new(
        mount: &Arc<MountSettings>,
        location: Location,
        revision: Option<Revision>,
        party: Option<String>,
    ) -> Self {
        Self {
            mount: Arc::clone(mount),
            party,
            lists: KeptLists::default(),
            subscribed: Subscribed::default(),
            began: Instant::now(),
            location,
            revision,
            last_revision: Lock::default(),
            state: watch::Sender::new(LinkState::Connecting { is_first: true }),
            wanted: Notify::new(),
            calls: AtomicUsize::new(0),
        }
    }

    pub(super) fn silent(&self) -> Error {
        self.mount.peer.failure("does not answer")
    }

    pub(super) fn connected(&self) -> Option<Arc<Connection>> {
        match &*self.state.borrow() {
            LinkState::Up(connection) | LinkState::Frozen(connection) => {
                Some(Arc::clone(connection))
            }
            LinkState::Connecting { .. } | LinkState::Down(_) => None,
        }
    }

    /// The connection, for which this waits only until the link is `age` old.
    pub(super) async fn first_connection(&self, age: Duration) -> Option<Arc<Connection>> {
        let mut state = self.state.subscribe();
        let tried =
            state.wait_for(|state| !matches!(state, LinkState::Connecting { is_first: true }));
        drop(timeout_at(self.began + age, tried).await);
        self.connected()
    }

    pub(super) async fn last_revision(&self) -> Option<Revision> {
        self.first_connection(self.mount.first_wait).await;
        *self.last_revision.lock()
    }

    /// The connection for a caller's own request, which must not go to a session of everybody's.
    pub(super) async fn connection_for_call(&self) -> Result<Arc<Connection>> {
        let connection = self.connection().await?;
        let is_shared = self.party.is_none() && matches!(self.location, Location::Http(_));
        if is_shared && !connection.is_stateless() {
            return Err(self.mount.peer.failure("has only just been reached: try again"));
        }
        Ok(connection)
    }

    /// The connection, once an attempt that is under way has ended.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>> {
        let mut state = self.state.subscribe();
        let mut has_tried = matches!(self.location, Location::Child(_));
        loop {
            match &*state.borrow_and_update() {
                LinkState::Up(connection)
                    if connection.transport.closed().now_or_never().is_none() =>
                {
                    return Ok(Arc::clone(connection));
                }
                LinkState::Up(_) => {}
                LinkState::Frozen(_) => return Err(self.silent()),
                LinkState::Down(why) if has_tried => return Err(why.clone()),
                LinkState::Down(_) => {
                    has_tried = true;
                    self.wanted.notify_one();
                }
                LinkState::Connecting { .. } => has_tried = true,
            }
            // The link may have been closed meanwhile.
            let _ = timeout(self.mount.remote.timeout * 2, state.changed())
                .await
                .map_err(|_| self.silent())?;
        }
    }

    pub(super) fn has_calls(&self) -> bool {
        self.calls.load(Relaxed) > 0
    }

    /// Awaits `work`, unless the remote freezes.
    pub(super) async fn while_alive<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.calls.fetch_add(1, Relaxed);
        let _counted = OnDrop::new(|| {
            self.calls.fetch_sub(1, Relaxed);
        });
        let mut state = self.state.subscribe();
        let frozen =
            async { drop(state.wait_for(|state| matches!(state, LinkState::Frozen(_))).await) };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = frozen => Err(self.mount.peer.failure("has stopped answering, and may have acted")),
        }
    }

    pub(super) async fn run(self: Arc<Self>) {
        let _stopped = OnDrop::new(|| {
            self.state
                .send_replace(LinkState::Down(self.mount.peer.failure("is no longer connected")));
        });
        let mut pause = Duration::ZERO;
        let mut is_first = true;
        loop {
            let began = Instant::now();
            let connected = self.connect().await;
            let why = match connected {
                Ok(connection) => self.serve(&connection, is_first).await,
                Err(why) => {
                    pause = pause.max(FIRST_PAUSE);
                    why
                }
            };
            tracing::warn!("{why:#}");
            if began.elapsed() > LONGEST_PAUSE + self.mount.remote.timeout {
                pause = Duration::ZERO;
            }
            // Nobody may ever come back for a private link.
            let is_needed = self.party.is_none() || self.subscribed.any();
            if !pause.is_zero() || !is_needed {
                self.state.send_replace(LinkState::Down(why));
                tokio::select! {
                    () = sleep(pause), if is_needed => {}
                    () = self.wanted.notified() => {}
                }
            }
            is_first = false;
            self.state.send_replace(LinkState::Connecting { is_first });
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    async fn connect(&self) -> Result<Arc<Connection>> {
        let everything: ClientCapabilities =
            internal::from_bits(u32::MAX, mcp_runtime_core::revision::LATEST);
        let profile = ClientProfile {
            capabilities: declare(everything),
            log_level: None,
            ..ClientProfile::new(env!("CARGO_PKG_NAME"))
        };
        let peer = &self.mount.peer;
        let connecting = self.location.connect(peer, profile, self.revision);
        match timeout(self.mount.remote.timeout, connecting).await.map_err(|_| self.silent())? {
            Err(error) if !error.is_unavailable() => {
                Err(peer.failure(format_args!("refuses to connect: {error}")))
            }
            connected => connected,
        }
    }

    /// Gives the reason for the connection's end.
    async fn serve(self: &Arc<Self>, connection: &Arc<Connection>, is_first: bool) -> Error {
        *self.last_revision.lock() = Some(connection.revision());
        let _listening = OnDrop::new(|| self.subscribed.stop());
        let serving = async {
            let resumed =
                timeout(self.mount.remote.timeout, self.resume_subscriptions(connection)).await;
            if let Ok(Err(error)) = resumed {
                tracing::warn!(%error, "{} will not tell of its changes", self.mount.peer.label);
            }
            self.state.send_replace(LinkState::Up(Arc::clone(connection)));
            if !is_first {
                self.announce_everything();
            }
            self.check_pulse(connection).await
        };
        tokio::select! {
            why = connection.transport.closed() => why,
            why = serving => why,
            () = self.pass_on_changes(connection) => connection.transport.closed().await,
        }
    }

    /// Pings while there are calls. It ends if the remote stays frozen.
    async fn check_pulse(&self, connection: &Arc<Connection>) -> Error {
        let limit = self.mount.remote.timeout;
        let ping =
            ClientRequest::new(if connection.is_stateless() { "server/discover" } else { "ping" });
        loop {
            sleep(limit / 6).await;
            if !self.has_calls() {
                continue;
            }
            // An error is an answer too.
            let mut answer = std::pin::pin!(connection.fetch(&ping));
            if timeout(limit, &mut answer).await.is_err() {
                tracing::warn!("{}", self.silent());
                self.state.send_replace(LinkState::Frozen(Arc::clone(connection)));
                if timeout(limit * 4, answer).await.is_err() {
                    return self.silent();
                }
                self.state.send_replace(LinkState::Up(Arc::clone(connection)));
            }
        }
    }
}
