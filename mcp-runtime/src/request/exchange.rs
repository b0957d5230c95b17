//! One request from its admission to its reply: what its handler, its driver and its transport
//! share. It knows no feature. Each keeps its state in a [slot](Exchange::slot), and steers the
//! request with an [`Interrupt`].

use std::{
    any::type_name,
    collections::VecDeque,
    pin::pin,
    sync::{
        Arc, MutexGuard, OnceLock,
        atomic::{AtomicU8, Ordering::SeqCst},
    },
    task::Waker,
};

use mcp_runtime_core::{
    revision::Revision,
    wire::{ClientCapabilities, Object},
};
use tokio::sync::{Notify, oneshot};

use super::{Origin, Outbox, RequestContext, Session};
use crate::{
    base::{
        BoxFuture, Error, Holder, Lock, OnDrop, Permit, Quota, Result, SMALL_MESSAGE, States,
        TypeMap, wake,
    },
    protocol::{Payload, RpcReply, RpcRequest},
};

/// What a server offers to all of its requests, by type.
pub(crate) struct Services {
    /// What the author gave to `.state(…)`.
    pub(crate) state: Arc<States>,
    /// What features need in their extractors and their methods on the context.
    pub(crate) features: TypeMap,
    /// The bytes that the server holds for its clients.
    pub(crate) memory: Arc<Quota>,
}

/// The handler is to stop.
const STOPPED: u8 = 1;
/// The client wants no reply.
const CANCELLED: u8 = 2;
/// The handler has returned, or was dropped.
const OVER: u8 = 4;
/// The first poll runs on a thread that may be held up.
const MAY_BLOCK: u8 = 8;
/// The request has its reply, and the handler goes on without it.
const DETACHED: u8 = 16;
/// The item's own function has been started.
const BEGUN: u8 = 32;
/// The handler has been kept from one request to the next.
const SUSPENDED: u8 = 64;
/// The server itself tries whether the request would succeed, so there is no client to ask.
const TRIAL: u8 = 128;
const ENDED: u8 = STOPPED | OVER;

pub(crate) struct Exchange {
    pub(super) services: Arc<Services>,
    pub(crate) request: RpcRequest,
    pub(crate) origin: Origin,
    pub(crate) revision: Revision,
    pub(crate) capabilities: ClientCapabilities,
    pub(super) meta: OnceLock<Object>,
    flags: AtomicU8,
    /// Most requests end in their first poll and never need this.
    lazy: OnceLock<Box<LazyParts>>,
}

#[derive(Default)]
struct LazyParts {
    control: Lock<Control>,
    outbox: Lock<Outbox>,
    slots: Lock<TypeMap>,
    flags_changed: Notify,
    /// Counts the request's text until it is freed.
    text: OnceLock<Permit>,
}

/// What the driver is to do when the handler next waits.
#[derive(Default)]
struct Control {
    driver: Option<Waker>,
    interrupts: VecDeque<Interrupt>,
    /// The handler is suspended with this, once nothing holds that off.
    keep: Option<Keep>,
    /// The later request in which a suspended handler goes on.
    round: Option<RequestContext>,
    holds: usize,
}

/// Keeps a suspended handler, and gives the answer to the request that it was serving.
pub(crate) type Keep = fn(&RequestContext, Remainder) -> Result<Payload>;

/// A reason to answer a request while its handler is still waiting. It reaches the driver without
/// passing through the author's error type.
pub(crate) enum Interrupt {
    /// Drop the handler, and answer with this error.
    Refuse(Error),
    /// Answer now, and let the handler go on elsewhere.
    Detach { reply: Payload, worker: oneshot::Sender<Remainder> },
}

/// The rest of a detached or suspended handler's work. To drop it is to cancel it.
pub(crate) type Remainder = BoxFuture<'static, Option<RpcReply>>;

/// What the driver finds when the handler waits.
pub(crate) enum Parked {
    Waiting,
    Cancelled,
    Interrupted(Interrupt),
    Suspended(Keep),
}

impl Exchange {
    pub(crate) fn new(
        services: Arc<Services>,
        request: RpcRequest,
        origin: Origin,
        revision: Revision,
        capabilities: ClientCapabilities,
    ) -> Self {
        let (meta, flags, lazy) = (OnceLock::new(), AtomicU8::new(0), OnceLock::new());
        Self { services, request, origin, revision, capabilities, meta, flags, lazy }
    }

    /// Another request of the same client.
    pub(crate) fn beside(&self, request: RpcRequest) -> Self {
        let services = Arc::clone(&self.services);
        Self::new(services, request, self.origin.clone(), self.revision, self.capabilities)
    }

    /// The session, unless the request is stateless.
    pub(crate) fn session(&self) -> Option<&Arc<Session>> {
        self.origin.session.as_ref().filter(|_| !self.revision.is_stateless())
    }

    /// What a feature has registered with the server.
    pub(crate) fn service<T: Send + Sync + 'static>(&self) -> Result<Arc<T>> {
        let missing = || Error::fault(format!("the server has no `{}`", type_name::<T>()));
        self.services.features.get().ok_or_else(missing)
    }

    /// A feature's state for this request, which begins as the default.
    pub(crate) fn slot<T: Default + Send + 'static>(&self) -> Arc<Lock<T>> {
        let mut slots = self.lazy().slots.lock();
        slots.get().unwrap_or_else(|| {
            let slot = Arc::default();
            slots.insert_shared(Arc::clone(&slot));
            slot
        })
    }

    /// [`Self::slot`], if anything has used it.
    pub(crate) fn used_slot<T: Send + 'static>(&self) -> Option<Arc<Lock<T>>> {
        self.lazy.get()?.slots.lock().get()
    }

    pub(crate) fn outbox(&self) -> MutexGuard<'_, Outbox> {
        let mut outbox = self.lazy().outbox.lock();
        outbox.permit.get_or_insert_with(|| self.services.memory.permit(self.holder()));
        outbox
    }

    /// [`Self::outbox`], unless it is surely empty.
    pub(crate) fn used_outbox(&self) -> Option<MutexGuard<'_, Outbox>> {
        self.lazy.get().map(|lazy| lazy.outbox.lock())
    }

    fn lazy(&self) -> &LazyParts {
        self.lazy.get_or_init(Box::default)
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        self.lazy().control.lock()
    }
}

/// The server's memory.
impl Exchange {
    pub(crate) fn memory(&self) -> &Arc<Quota> {
        &self.services.memory
    }

    pub(crate) fn holder(&self) -> &Holder {
        self.origin.principal.holder()
    }

    /// Counts the request's text, from now until it is freed. A request that ends in its first poll
    /// need not be counted.
    pub(crate) fn count_text(&self) {
        let charge = || self.services.memory.charge(self.request.text().len(), self.holder());
        self.lazy().text.get_or_init(charge);
    }

    /// Checks that there is room for a request that will stay for long, and counts it.
    pub(crate) fn claim_room(&self) -> Result<()> {
        self.count_text();
        let memory = &self.services.memory;
        if self.request.text().len() > SMALL_MESSAGE && memory.is_overdrawn(self.holder()) {
            return Err(out_of_memory(memory));
        }
        Ok(())
    }
}

pub(crate) fn out_of_memory(memory: &Quota) -> Error {
    Error::unavailable(format!(
        "the server is at its limit of {} bytes in flight, for large requests and unread replies: \
         try later",
        memory.limit
    ))
}

/// Interrupts.
impl Exchange {
    /// Tells the driver what to do while the handler waits, or wakes it when there is something.
    pub(crate) fn park(&self, driver: &Waker) -> Parked {
        let mut control = self.control();
        if self.is_cancelled() {
            return Parked::Cancelled;
        }
        if let Some(interrupt) = control.interrupts.pop_front() {
            return Parked::Interrupted(interrupt);
        }
        if let Some(keep) = control.keep.filter(|_| control.holds == 0 && !self.is_detached()) {
            self.flags.fetch_or(SUSPENDED, SeqCst);
            return Parked::Suspended(keep);
        }
        control.driver = Some(driver.clone());
        Parked::Waiting
    }

    pub(crate) fn interrupt(&self, interrupt: Interrupt) {
        let mut control = self.control();
        control.interrupts.push_back(interrupt);
        wake(&mut control.driver);
    }

    /// Has `keep` take the handler and answer the request, once the handler waits and there is no
    /// [hold](Self::hold). Nothing comes of it if the handler is detached first. `None` calls it
    /// off.
    pub(crate) fn suspend_when_idle(&self, keep: Option<Keep>) {
        let mut control = self.control();
        control.keep = keep;
        wake(&mut control.driver);
    }

    /// Says in which request a suspended handler goes on, if in any.
    pub(crate) fn resume_in(&self, round: Option<RequestContext>) {
        self.control().round = round;
    }

    /// The request whose client is listening now, if that is not this one.
    pub(super) fn round(&self) -> Option<RequestContext> {
        self.was_suspended().then(|| self.control().round.clone())?
    }

    /// Keeps the handler from being [suspended](Self::suspend_when_idle) while the guard lives.
    pub(crate) fn hold(&self) -> OnDrop<impl FnOnce()> {
        self.control().holds += 1;
        OnDrop::new(move || {
            let mut control = self.control();
            control.holds -= 1;
            wake(&mut control.driver);
        })
    }

    /// Leaves the answer to the driver, which drops the handler. Only work that the handler has
    /// spawned outlives that, and gets the error.
    pub(crate) async fn refuse(&self, error: Error) -> Error {
        self.interrupt(Interrupt::Refuse(error.clone()));
        self.ended().await;
        error
    }
}

/// How far the request has come.
impl Exchange {
    fn raise(&self, flags: u8) {
        self.flags.fetch_or(flags, SeqCst);
        if let Some(lazy) = self.lazy.get() {
            lazy.flags_changed.notify_waiters();
        }
    }

    fn has_any(&self, flags: u8) -> bool {
        self.flags.load(SeqCst) & flags != 0
    }

    async fn until_any(&self, flags: u8) {
        loop {
            let changed = pin!(self.lazy().flags_changed.notified());
            // Pairs with `raise`, which must either be seen here or see the `Notify`.
            if self.flags.fetch_or(0, SeqCst) & flags != 0 {
                return;
            }
            changed.await;
        }
    }

    /// Stops the handler, and withholds the reply. A detached handler is no longer the request's
    /// to cancel.
    pub(crate) fn cancel(&self) {
        let mut control = self.control();
        if !self.is_detached() {
            self.raise(STOPPED | CANCELLED);
            wake(&mut control.driver);
        }
    }

    /// Parts the handler from its request, and returns true, unless it was stopped first.
    pub(crate) fn detach(&self) -> bool {
        let _excludes_cancel = self.control();
        if !self.is_stopped() {
            self.raise(DETACHED);
        }
        self.is_detached()
    }

    /// Tells the handler to stop. The request is still answered.
    pub(crate) fn stop(&self) {
        self.raise(STOPPED);
    }

    pub(crate) fn close(&self) {
        self.raise(OVER);
    }

    /// Lets a plain `fn` run within the first poll. It must come before that poll.
    pub(crate) fn allow_blocking(&self) {
        self.flags.fetch_or(MAY_BLOCK, SeqCst);
    }

    pub(crate) fn begin_body(&self) {
        self.flags.fetch_or(BEGUN, SeqCst);
    }

    pub(crate) fn has_begun_body(&self) -> bool {
        self.has_any(BEGUN)
    }

    pub(crate) fn was_suspended(&self) -> bool {
        self.has_any(SUSPENDED)
    }

    pub(crate) fn make_trial(&self) {
        self.flags.fetch_or(TRIAL, SeqCst);
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.has_any(TRIAL)
    }

    pub(crate) fn may_block(&self) -> bool {
        self.has_any(MAY_BLOCK)
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.has_any(STOPPED)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.has_any(CANCELLED)
    }

    pub(crate) fn is_detached(&self) -> bool {
        self.has_any(DETACHED)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_any(ENDED)
    }

    /// Whether the request has its reply, or will get none.
    pub(crate) fn is_settled(&self) -> bool {
        self.has_any(ENDED | DETACHED)
    }

    /// Completes when the handler is told to stop, or is over.
    pub(crate) async fn ended(&self) {
        self.until_any(ENDED).await;
    }

    /// Completes when [`Self::is_settled`] becomes true.
    pub(crate) async fn settled(&self) {
        self.until_any(ENDED | DETACHED).await;
    }
}
